//! Confining a command with bubblewrap.
//!
//! pi starts wishcraft in the place of the shell. That process fetches its [`Plan`] over a socket that only
//! this command knows, and becomes bubblewrap. The first process inside is wishcraft again: it opens the
//! proxy's port, hands the listener back over the same socket, and runs the shell.

mod bubblewrap;
mod filter;
mod steps;

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::io::{self, Read, Write};
use std::net::TcpListener;
use std::os::fd::{FromRawFd, RawFd};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use uds::UnixStreamExt;

pub use self::bubblewrap::probe;
pub use self::steps::step;
use super::layout::Layout;
use super::network::proxy::{self, Door};
use super::rules::Switch;
use super::run::Run;
use super::terms::Terms;
use crate::base::process::{Interest, wait};
use crate::pi::gate::Spawn;

pub const MECHANISM: &str = "bubblewrap";
/// One message can carry 253 descriptors.
const MOST_FORWARDS: usize = 200;

#[derive(Serialize, Deserialize)]
struct Plan {
    bubblewrap: PathBuf,
    args: Vec<OsString>,
}

/// What runs inside.
#[derive(Serialize, Deserialize)]
struct Task {
    shell: PathBuf,
    command: String,
    env: BTreeMap<String, String>,
    /// Ports of the machine's loopback that appear on the sandbox's.
    forwards: Vec<u16>,
    allows_unix_sockets: bool,
}

fn send(mut stream: &UnixStream, message: &impl Serialize) -> io::Result<()> {
    let bytes = postcard::to_allocvec(message).map_err(io::Error::other)?;
    stream.write_all(&[&(bytes.len() as u32).to_le_bytes(), &bytes[..]].concat())
}

fn receive<T: DeserializeOwned>(mut stream: &UnixStream) -> io::Result<T> {
    let mut length = [0; 4];
    stream.read_exact(&mut length)?;
    let mut bytes = vec![0; u32::from_le_bytes(length) as usize];
    stream.read_exact(&mut bytes)?;
    postcard::from_bytes(&bytes).map_err(io::Error::other)
}

pub fn confine(
    spawn: &mut Spawn,
    program: &Path,
    layout: &Layout,
    terms: &Terms,
    run: Arc<Run>,
) -> io::Result<()> {
    let mut args = bubblewrap::args(layout, terms.rules())?;
    args.extend(["--chdir".into(), spawn.cwd.clone().into()]);
    let plan = Plan { bubblewrap: program.into(), args };
    let task = Task {
        // This very program, even if a command has since replaced its file.
        shell: std::mem::replace(&mut spawn.shell, format!("/proc/{}/exe", std::process::id()).into()),
        command: spawn.command.clone(),
        // Variables such as LD_PRELOAD must have no say in what runs outside.
        env: std::mem::take(&mut spawn.env),
        forwards: forwards(terms),
        allows_unix_sockets: terms.rules().has(Switch::UnixSockets),
    };
    // An abstract name is not a file, and belongs to our network namespace, so no sandbox can reach it.
    let name = format!("wishcraft-{:032x}", fastrand::u128(..));
    let listener = UnixListener::bind_addr(&SocketAddr::from_abstract_name(&name)?)?;
    spawn.env.insert(steps::OUTSIDE.into(), name);
    let bell = run.bell()?;
    let serve = move || -> io::Result<()> {
        let stream = loop {
            match wait([Interest::read(&listener), Interest::read(&bell)], None).map(|fd| fd.is_readable()) {
                [_, true] => return Ok(()),
                [true, _] => match listener.accept()? {
                    (stream, _)
                        if stream.initial_peer_credentials()?.euid()
                            == rustix::process::geteuid().as_raw() =>
                    {
                        break stream;
                    }
                    _ => {}
                },
                _ => {}
            }
        };
        drop(listener);
        send(&stream, &plan).and_then(|()| send(&stream, &task))?;
        let doors = receive_doors(&stream)?;
        // The first process inside holds the other end for as long as anything runs there.
        proxy::serve(&doors, &[&stream, &bell], run);
        Ok(())
    };
    std::thread::Builder::new().spawn(serve).map(drop)
}

/// The first is the proxy's. They come before the command has started, so it has had no hand in them.
fn receive_doors(stream: &UnixStream) -> io::Result<Vec<Door>> {
    let mut fds: [RawFd; MOST_FORWARDS + 1] = [-1; _];
    let (_, count) = stream.recv_fds(&mut [0], &mut fds)?;
    // SAFETY: the kernel has just made these descriptors for us.
    let listeners: Vec<_> = fds[..count].iter().map(|fd| unsafe { TcpListener::from_raw_fd(*fd) }).collect();
    let door = |(index, listener): (usize, TcpListener)| {
        Ok(Door { forward: (index > 0).then_some(listener.local_addr()?.port()), listener })
    };
    listeners.into_iter().enumerate().map(door).collect()
}

/// Clients pass a proxy by for `localhost`, so the allowed ports of the machine are opened inside as well.
fn forwards(terms: &Terms) -> Vec<u16> {
    let listening = || {
        let sockets = [procfs::net::tcp(), procfs::net::tcp6()].into_iter().flatten().flatten();
        let sockets = sockets.filter(|socket| socket.state == procfs::net::TcpState::Listen);
        sockets.map(|socket| socket.local_address.port()).collect()
    };
    let ports = terms
        .compiled()
        .domains
        .local_ports()
        .flat_map(|port| port.map_or_else(listening, |port| vec![port]));
    ports.collect::<BTreeSet<u16>>().into_iter().take(MOST_FORWARDS).collect()
}
