//! The session's process. It hosts pi, belongs to no terminal, and so can outlive the one that started it.

use std::ffi::OsString;
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use anyhow::{Context, Result};
use libc::SIGHUP;
use portable_pty::PtySize;
use rustix::process::Pid;
use rustix::termios::Termios;
use tokio::task::JoinHandle;

use super::attachment::{self, Attachment, State};
use super::host::Host;
use super::launch::Launch;
use super::signals::{self, Signals};
use super::{CANNOT_RUN, recovery};
use crate::base::process::exit_like;
use crate::base::runtime;
use crate::services::sessions::{
    Connection, FromClient, Leftover, Record, Registration, Release, Reply, Server,
};
use crate::term::tty::Tty;

/// What the client that forked us hands over.
pub struct Origin<'a> {
    pub tty: Tty,
    pub client: UnixStream,
    pub client_id: Pid,
    pub modes: &'a Termios,
}

/// What lasts from one pi to the next, after a crash.
pub struct SessionProcess {
    pub terminal: Option<Attachment>,
    pub signals: Signals,
    pub server: Server,
    pub registration: Registration,
    /// Those that pi's PTY starts with.
    pub modes: Termios,
    /// The size of the latest terminal.
    pub window: PtySize,
    /// How many of the bytes that wait in the terminal were typed before raw mode.
    pub typed_ahead: usize,
    /// Those who asked it to stop. They learn that it has when their connections close.
    pub stoppers: Vec<Connection>,
    /// Terminals that are being given back.
    pub releases: Vec<JoinHandle<()>>,
}

pub fn run(mut launch: Launch, args: &[OsString], origin: Origin) -> ! {
    let Ok(mut client) = Connection::new(origin.client) else { exit_like(ExitStatus::from_raw(1 << 8)) };
    // Still a part of the job, so that ctrl+c ends a checkout that takes long.
    let prepared = launch.enter_worktree().map_err(|error| failure(&error, 1));
    let mut session =
        match prepared.and_then(|()| SessionProcess::new(&launch, origin.modes).map_err(cannot_run)) {
            Ok(session) => session,
            Err(release) => {
                let _ = client.send(&Reply::Released(release, Leftover::default()));
                exit_like(ExitStatus::default())
            }
        };
    launch.registration = Some(session.registration.clone());
    session.terminal = Some(Attachment::new(origin.tty, client, origin.client_id));
    let status = match session.await_resume() {
        Ok(()) => session.host(&launch, args),
        Err(signal) => Ok(ExitStatus::from_raw(signal)),
    };
    session.registration.withdraw();
    session.releases.drain(..).for_each(|release| drop(runtime::block_on(release)));
    if let Some(terminal) = session.terminal.take() {
        let release = status.map_or_else(cannot_run, |status| Release::Exited(status.into_raw()));
        terminal.release(release, Leftover::default());
    }
    exit_like(ExitStatus::default())
}

fn failure(error: &anyhow::Error, code: u8) -> Release {
    Release::Failed { cause: format!("{error:#}"), code }
}

fn cannot_run(error: anyhow::Error) -> Release {
    failure(&error, CANNOT_RUN)
}

impl SessionProcess {
    fn new(launch: &Launch, modes: &Termios) -> Result<Self> {
        rustix::process::setsid().context("cannot leave the terminal's session")?;
        let null = attachment::null().context("cannot open /dev/null")?;
        rustix::stdio::dup2_stdin(&null).and(rustix::stdio::dup2_stdout(&null))?;
        let mut record = Record {
            cwd: launch.folder.clone(),
            attached: true,
            agent_dir: launch.paths.agent.clone(),
            options: launch.args.option_hashes().into_iter().map(|(_, hash)| hash).collect(),
            ..Record::default()
        };
        record.name = record.project();
        Ok(Self {
            terminal: None,
            signals: Signals::catch()?,
            server: Server::new()?,
            registration: Registration::new(record),
            modes: modes.clone(),
            window: PtySize::default(),
            typed_ahead: 0,
            stoppers: Vec::new(),
            releases: Vec::new(),
        })
    }

    /// Blocks until the client has the terminal in raw mode, which in the background it cannot.
    /// It fails with the signal that has ended the client.
    pub fn await_resume(&mut self) -> Result<(), i32> {
        let terminal = self.terminal.as_mut().ok_or(SIGHUP)?;
        loop {
            match terminal.client.receive(None).map_err(|_| SIGHUP)? {
                FromClient::Resume { window, typed_ahead } => {
                    (self.window, self.typed_ahead, terminal.state) =
                        (window.into(), typed_ahead, State::Active);
                    return Ok(());
                }
                FromClient::Signal(signal) if signals::is_ending(signal) => return Err(signal),
                _ => {}
            }
        }
    }

    /// Hosts pi until it ends, and again each time the user resumes after a crash.
    fn host(&mut self, launch: &Launch, args: &[OsString]) -> Result<ExitStatus> {
        let (mut args, mut draft) = (args.to_vec(), None);
        loop {
            let mut host = Host::start(launch, &args, draft.take(), self)?;
            let status = host.serve();
            tracing::debug!("pi {}", crate::base::process::describe(status));
            let Some(crash) = host.finish(status) else { return Ok(status) };
            let Some(resumed) = recovery::offer(crash, launch, self) else { return Ok(status) };
            (args, draft) = (resumed.args, resumed.draft);
        }
    }
}
