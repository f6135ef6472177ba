//! Confining a command with bubblewrap.
//!
//! The first process inside is wishcraft again. It fetches its [`Task`] over a socket that only this command
//! knows, opens the proxy's port, hands the listener back over the same socket, and runs the shell.

mod bubblewrap;
mod excludes;
mod filter;
mod init;

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Read, Write};
use std::net::TcpListener;
use std::os::fd::{AsRawFd, FromRawFd, RawFd};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use uds::UnixStreamExt;

pub use self::bubblewrap::probe;
pub use self::init::step;
use crate::base::process::{Interest, wait};
use crate::base::runtime::lock;
use crate::base::store;
use crate::features::safety::sandbox::calls::running::RunningCommand;
use crate::features::safety::sandbox::filesystem::layout::Layout;
use crate::features::safety::sandbox::network::proxy::{self, Listener};
use crate::features::safety::sandbox::rules::Switch;
use crate::features::safety::sandbox::rules::policy::Policy;
use crate::pi::gate::Spawn;

pub const MECHANISM: &str = "bubblewrap";
/// One message can carry 253 descriptors.
const MOST_FORWARDS: usize = 200;

/// Every path is opened out here, where none is hidden, and none is shell syntax. The program is this very one,
/// even if a command has since replaced its file.
const START: &str = r#"exec "$BWRAP" --args 3 /proc/self/fd/4 3<"$ARGS" 4<"$PROGRAM" 5<"$FOLDER""#;
const SOCKET: &str = "socket";

/// What runs inside.
#[derive(Serialize, Deserialize)]
struct Task {
    shell: PathBuf,
    command: String,
    env: BTreeMap<String, String>,
    /// Ports of the machine's loopback that appear on the sandbox's.
    forwards: Vec<u16>,
    allows_unix_sockets: bool,
    /// The notes of its placeholders. Removing one would take the mount on it away from a command that still runs.
    claims: Vec<PathBuf>,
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
    policy: &Policy,
    run: Arc<RunningCommand>,
) -> io::Result<()> {
    let listening =
        store::private_folder(|folder| Ok((UnixListener::bind(folder.path().join(SOCKET))?, folder)));
    let (listener, folder) =
        listening.ok_or_else(|| io::Error::other("no temporary folder takes a socket"))?;
    let overlays = excludes::write(layout, folder.path())?;
    let mut args = bubblewrap::args(layout, &overlays, policy.rules())?;
    args.extend(["--chdir".into(), spawn.cwd.clone().into()]);
    let listing = store::unnamed(
        &args.iter().flat_map(|arg| [arg.as_encoded_bytes(), b"\0"]).collect::<Vec<_>>().concat(),
    )?;
    let task = Task {
        shell: std::mem::replace(&mut spawn.shell, "/bin/sh".into()),
        command: std::mem::replace(&mut spawn.command, START.into()),
        // Variables such as LD_PRELOAD must have no say in what runs outside.
        env: std::mem::take(&mut spawn.env),
        forwards: forwards(policy),
        allows_unix_sockets: policy.rules().has(Switch::UnixSockets),
        claims: lock(&run.placeholders).notes(),
    };
    let process = format!("/proc/{}", std::process::id());
    let variables = [
        ("BWRAP", program.to_string_lossy().into()),
        ("ARGS", format!("{process}/fd/{}", listing.as_raw_fd())),
        ("PROGRAM", format!("{process}/exe")),
        ("FOLDER", folder.path().to_string_lossy().into()),
        (init::SOCKET_VARIABLE, format!("/proc/self/fd/5/{SOCKET}")),
    ];
    spawn.env.extend(variables.map(|(name, value)| (name.into(), value)));
    let bell = run.bell()?;
    let serve = move || -> io::Result<()> {
        let stream = loop {
            match wait([Interest::read(&listener), Interest::read(&bell)], None).map(|fd| fd.is_readable()) {
                [_, true] => return Ok(()),
                [true, _] => break listener.accept()?.0,
                _ => {}
            }
        };
        send(&stream, &task)?;
        drop((listener, folder));
        let listeners = receive_listeners(&stream)?;
        // The first process inside holds the other end for as long as anything runs there.
        proxy::serve(&listeners, &[&stream, &bell], run);
        drop(listing);
        Ok(())
    };
    std::thread::Builder::new().spawn(serve).map(drop)
}

/// The first is the proxy's. They come before the command has started, so it has had no hand in them.
fn receive_listeners(stream: &UnixStream) -> io::Result<Vec<Listener>> {
    let mut fds: [RawFd; MOST_FORWARDS + 1] = [-1; _];
    let (_, count) = stream.recv_fds(&mut [0], &mut fds)?;
    // SAFETY: the kernel has just made these descriptors for us.
    let listeners: Vec<_> = fds[..count].iter().map(|fd| unsafe { TcpListener::from_raw_fd(*fd) }).collect();
    let door = |(index, listener): (usize, TcpListener)| {
        Ok(Listener { forward: (index > 0).then_some(listener.local_addr()?.port()), listener })
    };
    listeners.into_iter().enumerate().map(door).collect()
}

/// The machine's own.
pub fn listening_ports() -> Option<Vec<u16>> {
    let sockets = [procfs::net::tcp(), procfs::net::tcp6()].into_iter().flatten().flatten();
    let sockets = sockets.filter(|socket| socket.state == procfs::net::TcpState::Listen);
    Some(sockets.map(|socket| socket.local_address.port()).collect())
}

/// Clients pass a proxy by for `localhost`, so the allowed ports of the machine are opened inside as well.
fn forwards(policy: &Policy) -> Vec<u16> {
    let listening = || listening_ports().unwrap_or_default();
    let ports = policy
        .compiled()
        .domains
        .local_ports()
        .flat_map(|port| port.map_or_else(listening, |port| vec![port]));
    ports.collect::<BTreeSet<u16>>().into_iter().take(MOST_FORWARDS).collect()
}
