//! This machine's sockets, from `netstat`, which sees every user's.

use std::process::Command;

use anyhow::Result;

use crate::sys::{Owner, Protocol, Socket};

pub fn listening_sockets(
    with_udp: bool,
    with_owners: bool,
    read_listing: fn(Command) -> Result<Vec<Socket>>,
) -> Result<Vec<Socket>> {
    let only_tcp = ["-p", "tcp"].into_iter().filter(|_| !with_udp);
    let mut netstat = Command::new("/usr/sbin/netstat");
    netstat.arg("-an").args(only_tcp);
    let mut sockets = read_listing(netstat)?;
    for held in with_owners.then(listeners::get_all).and_then(Result::ok).unwrap_or_default() {
        let protocol = match (held.protocol, held.state) {
            (listeners::Protocol::UDP, _) => Protocol::Udp,
            (_, listeners::SocketState::Listen) => Protocol::Tcp,
            _ => continue,
        };
        if let Some(socket) =
            sockets.iter_mut().find(|each| (each.protocol, each.port) == (protocol, held.socket.port()))
        {
            socket.owners.push(Owner {
                pid: held.process.pid,
                name: held.process.name,
                command: held.process.path,
            });
        }
    }
    Ok(sockets)
}
