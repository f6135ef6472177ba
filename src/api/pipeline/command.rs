//! Runs a command of the model's as pi's own bash would, and gives pi only its redacted output.
//!
//! The bridge connects twice to a socket that only this command has. The first connection carries the output as
//! plain bytes, no faster than pi reads them. On the second, a byte or a hang-up kills the command, and we send
//! its [`Exit`].

use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use rustix::net::sockopt;
use rustix::process::Signal;
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{UnixListener, UnixStream};
use tokio::sync::mpsc;
use tokio::time::sleep;

use super::{CallContext, Piece};
use crate::base::child::{Child, Cleanup, Options, Setup};
use crate::base::leftovers::Temporary;
use crate::base::log::LogError;
use crate::base::runtime;
use crate::pi::gate::{Exit, Spawn};
use crate::pi::link;

const LARGEST_PIECE: usize = 64 << 10;
/// More than pi's streams hold. Node drops what has not fitted when a program calls `process.exit`.
const STREAM_BUFFER: usize = 256 << 10;
/// After this long without output, the command may be waiting for someone to read its unfinished line.
const PAUSE: Duration = Duration::from_millis(150);
/// Once the shell has exited, pi reads what it left in the background until that is silent for this long.
const BACKGROUND_SILENCE: Duration = Duration::from_millis(100);

/// Returns the socket. The command starts once the bridge has connected.
pub fn start(mut spawn: Spawn, context: &CallContext) -> Result<PathBuf, String> {
    context.steps.iter().try_for_each(|step| step.spawn(&mut spawn, context))?;
    let (folder, listener) =
        link::listen().ok_or("The command did not run: no temporary folder takes a socket.")?;
    let (socket, context) = (folder.path().join(link::SOCKET), context.clone());
    // Redaction computes and reads files. And bubblewrap dies with the thread that started it.
    runtime::spawn_blocking(move || {
        runtime::block_on(serve(listener, folder, spawn, &context)).or_log("cannot start a command")
    });
    Ok(socket)
}

async fn serve(
    listener: std::os::unix::net::UnixListener,
    folder: Temporary,
    spawn: Spawn,
    context: &CallContext,
) -> io::Result<()> {
    let accept = async move {
        let (listener, _folder) = (UnixListener::from_std(listener)?, folder);
        io::Result::Ok((listener.accept().await?.0, listener.accept().await?.0))
    };
    let Some(accepted) = context.run_end.run_until_cancelled(accept).await else { return Ok(()) };
    let (output, mut control) = accepted?;
    let exit = run(spawn, output, &mut control, context).await.map_err(|error| format!("{error:#}"));
    // It fails only if pi has gone.
    let _ = control.write_all(json!(exit).to_string().as_bytes()).await;
    Ok(())
}

async fn run(
    spawn: Spawn,
    mut output: UnixStream,
    control: &mut UnixStream,
    context: &CallContext,
) -> Result<Exit> {
    let filter = context.steps.iter().find_map(|step| step.redact_output(&spawn.tool_call_id, context));
    let mut filter = filter.context("nothing can redact the command's output")?;
    let (sender, mut pieces) = mpsc::channel(2);
    let (stdout, stderr) = (open_stream(sender.clone())?, open_stream(sender)?);
    let mut command = Command::new(&spawn.shell);
    command.arg("-c").arg(spawn.command).current_dir(spawn.cwd).env_clear().envs(spawn.env);
    command.stdin(Stdio::null()).stdout(stdout).stderr(stderr);
    let options = Options { cleanup: Cleanup::Group, setup: Setup::AsFromNode, lock: None };
    let child = Child::spawn_with(command, options)
        .with_context(|| format!("cannot run {}", spawn.shell.display()))?;
    // On macOS a shell can see its child killed, and go on to the next command, before it is killed itself.
    let kill = || [Signal::STOP, Signal::KILL].map(|signal| child.signal(signal));

    let (started, mut exiting) = (Instant::now(), std::pin::pin!(child.wait()));
    let (mut exit, mut order) = (None, [0]);
    let (mut is_open, mut is_killed, mut may_pause) = (true, false, false);
    while is_open || exit.is_none() {
        let shown = tokio::select! {
            biased;
            _ = control.read(&mut order), if !is_killed => {
                kill();
                is_killed = true;
                continue;
            }
            status = &mut exiting, if exit.is_none() => {
                let code = status.map(|status| status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or(0)))?;
                exit = Some(Exit { code, seconds: (!is_killed).then(|| started.elapsed().as_secs_f64()) });
                continue;
            }
            piece = pieces.recv(), if is_open => {
                (is_open, may_pause) = (piece.is_some(), true);
                filter(Piece::Output(&piece.unwrap_or_default()))
            }
            () = sleep(BACKGROUND_SILENCE), if exit.is_some() => break,
            () = sleep(PAUSE), if may_pause => {
                may_pause = false;
                filter(Piece::Pause)
            }
        };
        output.write_all(&shown).await.inspect_err(|_| _ = kill())?;
    }
    output.write_all(&filter(Piece::End)).await?;
    exit.context("the command has not exited")
}

/// The command's end of a socket, whose output goes to `pieces`.
///
/// As under pi, each stream has its own, because Node makes its standard error non-blocking and that would
/// break whoever shared it. A task for each keeps the pieces in the order in which they arrive.
fn open_stream(pieces: mpsc::Sender<Vec<u8>>) -> io::Result<OwnedFd> {
    let (ours, theirs) = std::os::unix::net::UnixStream::pair()?;
    sockopt::set_socket_send_buffer_size(&theirs, STREAM_BUFFER)?;
    sockopt::set_socket_recv_buffer_size(&ours, STREAM_BUFFER)?;
    ours.set_nonblocking(true)?;
    let mut ours = UnixStream::from_std(ours)?;
    runtime::spawn(async move {
        let mut buffer = Vec::with_capacity(LARGEST_PIECE);
        loop {
            let read = tokio::select! {
                read = ours.read_buf(&mut buffer) => read,
                () = pieces.closed() => return,
            };
            if !matches!(read, Ok(1..)) || pieces.send(buffer.clone()).await.is_err() {
                return;
            }
            buffer.clear();
        }
    });
    Ok(theirs.into())
}
