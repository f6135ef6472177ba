//! Print, JSON and RPC runs. wishcraft becomes pi, and a sidecar process serves the bridge.

use std::ffi::OsString;
use std::io::{self, PipeWriter};
use std::os::fd::{AsFd, FromRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::process::{ExitCode, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, bail};
use rustix::io::FdFlags;

use super::driver::EngineDriver;
use super::launch::Launch;
use crate::base::leftovers::Temporary;
use crate::base::poll::{Interest, wait};
use crate::base::process::{detach, this_program};
use crate::base::waker::WakePipe;
use crate::pi::link::Link;
use crate::pi::program::Program;
use crate::term::Size;
use crate::term::output::MarkerTag;

pub const ROLE: &str = "wishcraft-sidecar";

/// Starts the sidecar. It lives until the returned pipe, which pi inherits, or the bridge is closed.
pub fn start(launch: &Launch, link: Link) -> Result<PipeWriter> {
    let (listener, folder) = link.release().context("the link is already in use")?;
    let (watched, lifeline) = io::pipe()?;
    let mut sidecar = this_program(ROLE)?;
    sidecar.arg(folder).arg(&launch.program.path).arg(launch.briefing.clone().unwrap_or_default());
    sidecar.arg(&launch.origin).arg("--agent-dir").arg(&launch.paths.agent);
    sidecar.args(launch.args.is_approved.then_some("--approve"));
    sidecar.args((!launch.args.has_context_files).then_some("--no-context-files"));
    sidecar.args((!launch.args.has_skills()).then_some("--no-skills"));
    sidecar.args(launch.args.sandbox.map(|is_on| if is_on { "--sandbox" } else { "--no-sandbox" }));
    // It must hold none of pi's streams open, so its own two carry what it needs.
    sidecar.stdin(watched).stdout(OwnedFd::from(listener)).stderr(Stdio::null());
    detach(&mut sidecar).spawn().context("cannot start the sidecar")?;
    rustix::io::fcntl_setfd(&lifeline, FdFlags::empty())?;
    Ok(lifeline)
}

pub fn serve(args: &[OsString]) -> Result<ExitCode> {
    let [folder, pi, briefing, origin, args @ ..] = args else {
        bail!("the sidecar is started by wishcraft itself")
    };
    let link =
        Link::adopt(io::stdout().as_fd().try_clone_to_owned()?.into(), Temporary::adopt(folder.into()));
    let mut launch = Launch::new(Program { path: pi.into(), node: None }, args);
    launch.briefing = (!briefing.is_empty()).then(|| briefing.into());
    launch.origin = origin.into();
    let mut driver = driver(&launch, link)?;
    run_until(&mut driver, io::stdin(), None, |_| false);
    Ok(ExitCode::SUCCESS)
}

/// The guardrails of a process in which another extension runs agents. That process has started us, with the
/// link as descriptor 3.
pub fn serve_guests(args: &[OsString]) -> Result<ExitCode> {
    let [pi, args @ ..] = args else { bail!("the sidecar is started by wishcraft itself") };
    // SAFETY: nothing has been opened yet, so the descriptor is the one that we were started with.
    let stream = unsafe { UnixStream::from_raw_fd(3) };
    rustix::io::fcntl_setfd(&stream, FdFlags::CLOEXEC)?;
    let launch = Launch::new(Program { path: pi.into(), node: None }, args);
    let mut driver = driver(&launch, Link::connected(stream)?)?;
    let (never_ready, _writer) = io::pipe()?;
    run_until(&mut driver, never_ready, None, |_| false);
    Ok(ExitCode::SUCCESS)
}

pub fn driver(launch: &Launch, link: Link) -> Result<EngineDriver> {
    let wake_pipe = WakePipe::new()?;
    let engine = launch.engine(false, &wake_pipe, MarkerTag::new(0), Size::default());
    Ok(EngineDriver { engine, link, wake_pipe })
}

/// Serves the bridge until it closes, `lifeline` ends, `deadline` passes or `is_done` says so.
pub fn run_until(
    driver: &mut EngineDriver,
    lifeline: impl AsFd,
    deadline: Option<Instant>,
    is_done: impl Fn(&EngineDriver) -> bool,
) {
    while !driver.link.is_closed()
        && !is_done(driver)
        && deadline.is_none_or(|deadline| Instant::now() < deadline)
    {
        let wake_at = driver.engine.deadline().into_iter().chain(deadline).min();
        let [link, wake_pipe, line] = wait(
            [driver.link.interest(), Interest::read(&driver.wake_pipe), Interest::read(&lifeline)],
            wake_at,
        );
        driver.receive(Instant::now(), link.is_readable() || line.is_readable(), wake_pipe.is_readable());
        driver.send(drop);
        if line.is_readable() && rustix::io::read(&lifeline, &mut [0; 4096]).unwrap_or(0) == 0 {
            break;
        }
    }
}
