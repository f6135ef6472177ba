//! Runs a command of the model's as pi's own bash would, and gives pi only its redacted output.
//!
//! The bridge connects twice to a socket that only this command has. The first connection carries the output as
//! plain bytes, no faster than pi reads them. On the second, a byte or a hang-up kills the command, and we send
//! its [`Exit`].

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use rustix::process::Signal;
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::unix::pipe;
use tokio::net::{UnixListener, UnixStream};
use tokio::time::sleep;

use super::{CallContext, Piece};
use crate::base::child::{Child, Cleanup, Options, Setup};
use crate::base::leftovers::Temporary;
use crate::base::log::LogError;
use crate::base::runtime;
use crate::pi::gate::{Exit, Spawn};
use crate::pi::link;

/// What a pipe holds.
const LARGEST_PIECE: usize = 64 << 10;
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
        runtime::block_on(serve(listener, folder, spawn, &context)).or_log("cannot report a command's end")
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
    control.write_all(json!(exit).to_string().as_bytes()).await
}

async fn run(
    spawn: Spawn,
    mut output: UnixStream,
    control: &mut UnixStream,
    context: &CallContext,
) -> Result<Exit> {
    let filter = context.steps.iter().find_map(|step| step.redact_output(&spawn.tool_call_id, context));
    let mut filter = filter.context("nothing can redact the command's output")?;
    // One pipe for both streams keeps them in the order in which they were written.
    let (reader, writer) = io::pipe()?;
    let mut reader = pipe::Receiver::from_owned_fd(reader.into())?;
    let mut command = Command::new(&spawn.shell);
    command.arg("-c").arg(spawn.command).current_dir(spawn.cwd).env_clear().envs(spawn.env);
    command.stdin(Stdio::null()).stdout(writer.try_clone()?).stderr(writer);
    let options = Options { cleanup: Cleanup::Group, setup: Setup::AsFromNode, lock: None };
    let child = Child::spawn_with(command, options)
        .with_context(|| format!("cannot run {}", spawn.shell.display()))?;
    // On macOS a shell can see its child killed, and go on to the next command, before it is killed itself.
    let kill = || [Signal::STOP, Signal::KILL].map(|signal| child.signal(signal));

    let (started, mut exiting) = (Instant::now(), std::pin::pin!(child.wait()));
    let (mut exit, mut piece, mut order) = (None, Vec::with_capacity(LARGEST_PIECE), [0]);
    let (mut is_open, mut is_killed, mut may_pause) = (true, false, false);
    while is_open || exit.is_none() {
        piece.clear();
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
            length = reader.read_buf(&mut piece), if is_open => {
                (is_open, may_pause) = (length? > 0, true);
                filter(Piece::Output(&piece))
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
