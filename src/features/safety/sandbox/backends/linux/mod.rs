//! Confining a command with bubblewrap.
//!
//! The first process inside is wishcraft again. It fetches its [`Task`] over a socket that only this command
//! knows, opens the proxy's port, hands the listener back over the same socket, and runs the shell.

mod bubblewrap;
mod excludes;
mod filter;
mod init;

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::net::TcpListener;
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage,
    SendFlags, recvmsg, sendmsg,
};
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncWriteExt, Interest};

pub use self::bubblewrap::probe;
pub use self::init::step;
use crate::base::runtime::lock;
use crate::base::store;
use crate::features::safety::sandbox::calls::running::RunningCommand;
use crate::features::safety::sandbox::filesystem::layout::Layout;
use crate::features::safety::sandbox::network::proxy;
use crate::features::safety::sandbox::rules::Switch;
use crate::features::safety::sandbox::rules::policy::Policy;
use crate::pi::gate::Spawn;

pub const MECHANISM: &str = "bubblewrap";
/// One message can carry 253 descriptors.
const MOST_FORWARDS: usize = 200;
const DESCRIPTOR_SPACE: [MaybeUninit<u8>; rustix::cmsg_space!(ScmRights(MOST_FORWARDS + 1))] =
    [MaybeUninit::uninit(); _];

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
    let (task, permissions) = (postcard::to_allocvec(&task).map_err(io::Error::other)?, run.clone());
    listener.set_nonblocking(true)?;
    run.serve(async move {
        let _open_until_the_end = listing;
        let (mut stream, _) = tokio::net::UnixListener::from_std(listener)?.accept().await?;
        drop(folder);
        stream.write_all(&task).await?;
        stream.shutdown().await?;
        let listeners = stream.async_io(Interest::READABLE, || receive_listeners(&stream)).await?;
        proxy::serve(listeners, permissions).await
    });
    Ok(())
}

fn send_listeners(stream: impl AsFd, listeners: &[TcpListener]) -> io::Result<()> {
    let (mut space, fds) = (DESCRIPTOR_SPACE, Vec::from_iter(listeners.iter().map(AsFd::as_fd)));
    let mut control = SendAncillaryBuffer::new(&mut space);
    control.push(SendAncillaryMessage::ScmRights(&fds));
    sendmsg(stream, &[IoSlice::new(&[0])], &mut control, SendFlags::NOSIGNAL)?;
    Ok(())
}

/// They come before the command has started, so it has had no hand in them.
fn receive_listeners(stream: impl AsFd) -> io::Result<Vec<TcpListener>> {
    let mut space = DESCRIPTOR_SPACE;
    let mut control = RecvAncillaryBuffer::new(&mut space);
    recvmsg(stream, &mut [IoSliceMut::new(&mut [0])], &mut control, RecvFlags::CMSG_CLOEXEC)?;
    match control.drain().next() {
        Some(RecvAncillaryMessage::ScmRights(fds)) => Ok(fds.map(TcpListener::from).collect()),
        _ => Err(io::ErrorKind::UnexpectedEof.into()),
    }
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
