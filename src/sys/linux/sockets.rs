//! This machine's sockets, from the kernel's tables, which hold every user's.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::process::Command;

use anyhow::{Context, Result};
use procfs::net::{self, TcpState, UdpState};
use procfs::process::{FDTarget, Process, all_processes};
use procfs::{ProcError, ProcResult};

use crate::sys::{Owner, Protocol, Socket};

/// `read_listing` runs `netstat` and parses it, on a system that has no other way.
pub fn listening_sockets(
    with_udp: bool,
    with_owners: bool,
    _read_listing: fn(Command) -> Result<Vec<Socket>>,
) -> Result<Vec<Socket>> {
    let mut by_inode = listening(with_udp).context("cannot read the kernel's socket tables")?;
    if with_owners {
        all_processes()
            .into_iter()
            .flatten()
            .flatten()
            .for_each(|process| add_owner(&process, &mut by_inode));
    }
    Ok(by_inode.into_values().collect())
}

fn listening(with_udp: bool) -> ProcResult<HashMap<u64, Socket>> {
    let mut by_inode = HashMap::new();
    let mut add = |inode, protocol, local: SocketAddr| {
        by_inode.insert(
            inode,
            Socket { protocol, address: local.ip().to_string(), port: local.port(), owners: Vec::new() },
        );
    };
    for entry in both(net::tcp(), net::tcp6())?.filter(|entry| entry.state == TcpState::Listen) {
        add(entry.inode, Protocol::Tcp, entry.local_address);
    }
    if with_udp {
        // The kernel calls a UDP socket without a peer closed.
        for entry in both(net::udp(), net::udp6())?.filter(|entry| entry.state == UdpState::Close) {
            add(entry.inode, Protocol::Udp, entry.local_address);
        }
    }
    Ok(by_inode)
}

/// A kernel without IPv6 has no table for it.
fn both<T>(v4: ProcResult<Vec<T>>, v6: ProcResult<Vec<T>>) -> ProcResult<impl Iterator<Item = T>> {
    let v6 = match v6 {
        Err(ProcError::NotFound(_)) => Vec::new(),
        table => table?,
    };
    Ok(v4?.into_iter().chain(v6))
}

/// Another user's descriptors cannot be read, so their sockets stay without an owner.
fn add_owner(process: &Process, by_inode: &mut HashMap<u64, Socket>) {
    for descriptor in process.fd().into_iter().flatten().flatten() {
        if let FDTarget::Socket(inode) = descriptor.target
            && let Some(socket) = by_inode.get_mut(&inode)
            && let Ok(stat) = process.stat()
        {
            let command = process.cmdline().unwrap_or_default().join(" ");
            socket.owners.push(Owner { pid: process.pid.unsigned_abs(), name: stat.comm, command });
        }
    }
}
