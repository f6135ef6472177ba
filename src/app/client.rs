//! The process that the shell started. It lends the terminal to a session, and stays the shell's job.
//!
//! It owns raw mode, passes on signals and sizes, and exits as pi did. Keys and output never pass through it.

use std::ffi::OsString;
use std::io::{self, IsTerminal};
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Command, ExitCode, ExitStatus};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail, ensure};
use libc::{SIGCHLD, SIGCONT, SIGHUP, SIGWINCH};
use rustix::process::{self, Pid, WaitOptions};

use super::launch::Launch;
use super::signals::{self, Signals};
use super::{CANNOT_RUN, print_error, session};
use crate::base::outbox::Outbox;
use crate::base::poll::{Interest, wait};
use crate::base::process::{describe, exit_like, own_path};
use crate::base::{paths, terminal_env, text};
use crate::services::sessions::{Arrival, Connection, FromClient, Leftover, Release, Reply, Request};
use crate::sys;
use crate::term::ansi::ATTRIBUTES_QUERY;
use crate::term::input::KeyReader;
use crate::term::output::reset_all;
use crate::term::tty::{self, RawMode, Tty};

/// How long to wait for the answer of a terminal that gives them, and of one that seems not to.
const ANSWER_WAIT: [Duration; 2] = [Duration::from_millis(1000), Duration::from_millis(50)];
const WRITE_PATIENCE: Duration = Duration::from_secs(2);

pub struct Client {
    pub tty: Tty,
    pub raw_mode: RawMode,
    pub signals: Signals,
    /// The session that we forked, and how it has ended.
    child: Option<(Pid, Option<ExitStatus>)>,
    has_lent_terminal: bool,
    /// The last signal that asked us to end.
    ending_signal: Option<i32>,
}

/// Starts a new session on this terminal. No thread may exist yet.
pub fn start(launch: Launch, args: &[OsString]) -> Result<ExitCode> {
    let raw_mode = RawMode::new().context("cannot use the terminal")?;
    let tty = Tty::open().context("cannot use the terminal")?;
    let (ours, theirs) = UnixStream::pair()?;
    let client_id = process::getpid();
    // SAFETY: this process has a single thread, so the child may do anything.
    let forked = unsafe { libc::fork() };
    ensure!(forked >= 0, "cannot start a session: {}", io::Error::last_os_error());
    let Some(child) = Pid::from_raw(forked) else {
        drop(ours);
        session::run(
            launch,
            args,
            session::Origin { tty, client: theirs, client_id, modes: raw_mode.cooked() },
        )
    };
    drop(theirs);
    let client = Client { child: Some((child, None)), ..Client::with(tty, raw_mode)? };
    client.serve(Connection::new(ours)?)
}

impl Client {
    pub fn new() -> Result<Self> {
        ensure!(io::stdin().is_terminal() && io::stdout().is_terminal(), "attaching needs a terminal");
        Self::with(Tty::open()?, RawMode::new()?).context("cannot use the terminal")
    }

    fn with(tty: Tty, raw_mode: RawMode) -> io::Result<Self> {
        let signals = Signals::catch()?;
        Ok(Self { tty, raw_mode, signals, child: None, has_lent_terminal: false, ending_signal: None })
    }

    pub fn attach(self, id: &str, arrival: Arrival) -> Result<ExitCode> {
        let session = self.connect(id, arrival)?;
        self.serve(session)
    }

    fn connect(&self, id: &str, arrival: Arrival) -> Result<Connection> {
        Connection::open(id, &Request::Attach { env: terminal_env::current(), arrival }, Some(&self.tty))
    }

    fn serve(mut self, mut session: Connection) -> Result<ExitCode> {
        loop {
            let Some((release, leftover)) = self.follow(&mut session)? else { return self.report_loss() };
            let typed = match release {
                Release::Exited(_) | Release::Failed { .. } if !leftover.is_dirty => String::new(),
                _ => self.take_back(leftover),
            };
            if let Release::Switch { id, mut arrival } = release {
                arrival.text += &typed;
                self.has_lent_terminal = false;
                session = self.connect(&id, arrival)?;
                continue;
            }
            self.raw_mode.leave();
            if !typed.trim().is_empty() {
                eprintln!("Typed meanwhile: {}", text::printable_lines(typed.trim_end()));
            }
            return self.leave(release);
        }
    }

    /// Returns how the session let go of the terminal, or `None` if it has died.
    fn follow(&mut self, session: &mut Connection) -> Result<Option<(Release, Leftover)>> {
        let (mut should_resume, mut is_quitting) = (false, false);
        loop {
            loop {
                match session.try_receive() {
                    Err(_) => return Ok(None),
                    Ok(None) => break,
                    Ok(Some(Reply::Refused(reason))) => bail!(reason),
                    Ok(Some(Reply::Released(release, leftover))) => return Ok(Some((release, leftover))),
                    Ok(Some(Reply::Attached)) => (self.has_lent_terminal, should_resume) = (true, true),
                    // tmux and terminals open new panes in the directory of the foreground job.
                    Ok(Some(Reply::Directory(path))) => drop(std::env::set_current_dir(path)),
                    Ok(Some(Reply::Suspend)) => {
                        self.raw_mode.leave();
                        signals::suspend_job();
                        should_resume = true;
                    }
                    Ok(Some(Reply::Quitting)) => {
                        self.raw_mode.leave();
                        is_quitting = true;
                    }
                    Ok(Some(_)) => {}
                }
            }
            for signal in self.signals.take() {
                let message = match signal {
                    SIGCHLD => self.reap(WaitOptions::NOHANG).and(None),
                    SIGCONT => {
                        should_resume |= self.has_lent_terminal;
                        None
                    }
                    SIGWINCH => tty::window().map(|window| FromClient::Resize(window.into())),
                    other => Some(FromClient::Signal(other)),
                };
                if signals::is_ending(signal) {
                    self.ending_signal = Some(signal);
                    // A session that does not answer must not make us impossible to interrupt.
                    if !self.has_lent_terminal && self.child.is_none() {
                        self.raw_mode.leave();
                        exit_like(ExitStatus::from_raw(signal));
                    }
                }
                message.inspect(|message| drop(session.send(message)));
            }
            // `kill %1` continues a job only so that it can end. Asking for the terminal would stop it again.
            let is_only_ending = self.ending_signal.is_some() && tty::is_in_background();
            if std::mem::take(&mut should_resume) && !is_quitting && !is_only_ending {
                let _ = session.send(&self.resume().unwrap_or(FromClient::Signal(SIGHUP)));
            }
            let _ = session.flush();
            wait([session.interest(), Interest::read(&self.signals)], None);
        }
    }

    /// `None` once the terminal has closed.
    fn resume(&mut self) -> Option<FromClient> {
        self.raw_mode.enter().ok()?;
        let typed_ahead = rustix::io::ioctl_fionread(&self.tty.input).unwrap_or(0) as usize;
        Some(FromClient::Resume { window: tty::window()?.into(), typed_ahead })
    }

    /// Returns how the session that we forked has ended, if it has.
    fn reap(&mut self, options: WaitOptions) -> Option<ExitStatus> {
        let (child, status) = self.child.as_mut()?;
        if status.is_none() {
            let ended = rustix::io::retry_on_intr(|| process::waitpid(Some(*child), options));
            *status = ended.ok().flatten().map(|(_, status)| ExitStatus::from_raw(status.as_raw()));
        }
        *status
    }

    pub fn write(&self, bytes: &[u8]) {
        let mut out = Outbox::default();
        out.push(bytes);
        let _ = out.drain(&self.tty.output, WRITE_PATIENCE);
    }

    /// Takes what is still on its way to pi, such as a key's release or a reply, so that the shell does not get it.
    /// A terminal answers in order, so nothing follows its answer to one more query. Returns what was typed.
    fn take_back(&mut self, Leftover { is_dirty, answers_due, mut typed }: Leftover) -> String {
        if tty::is_in_background() || self.raw_mode.enter().is_err() {
            return typed;
        }
        if is_dirty {
            self.write(&reset_all());
        }
        self.write(ATTRIBUTES_QUERY);
        let deadline = Instant::now() + ANSWER_WAIT[usize::from(answers_due.is_none())];
        let mut keys = KeyReader::default();
        while keys.attribute_reports() <= answers_due.unwrap_or(0)
            && Instant::now() < deadline
            && keys.wait(&self.tty, [Interest::NONE; 3], Some(deadline))
        {
            std::iter::from_fn(|| keys.take()).for_each(|key| key.type_into(&mut typed));
        }
        typed
    }

    fn leave(mut self, release: Release) -> Result<ExitCode> {
        match release {
            Release::Exited(status) => {
                self.reap(WaitOptions::NOHANG);
                exit_like(ExitStatus::from_raw(status))
            }
            Release::Failed { cause, code } => Ok(print_error(&anyhow!(cause), code)),
            Release::Start { folder, args } => restart(&folder, &args),
            _ if self.ending_signal == Some(SIGHUP) || self.tty.has_closed() => {
                exit_like(ExitStatus::from_raw(SIGHUP))
            }
            Release::TakenOver { id } => {
                self.point_back("Another terminal has taken this session over.", &id)
            }
            Release::Detached { id } | Release::Switch { id, .. } => self.point_back("Detached.", &id),
        }
    }

    fn point_back(&self, news: &str, id: &str) -> Result<ExitCode> {
        self.write(format!("{news} To return: wishcraft ctl attach {}\n", text::printable(id)).as_bytes());
        Ok(ExitCode::SUCCESS)
    }

    /// The session has died without a word, so nothing is known of the terminal's modes.
    fn report_loss(mut self) -> Result<ExitCode> {
        if self.has_lent_terminal {
            self.take_back(Leftover { is_dirty: true, answers_due: Some(0), typed: String::new() });
        }
        self.raw_mode.leave();
        let Some(status) = self.reap(WaitOptions::empty()) else { bail!("the session has ended") };
        if self.has_lent_terminal {
            self.write(format!("\nwishcraft: the session {}.\n", describe(status)).as_bytes());
        }
        exit_like(status)
    }
}

/// Becomes the client of a new session.
fn restart(folder: &Path, args: &[String]) -> Result<ExitCode> {
    let mut command = Command::new(own_path()?);
    let error =
        sys::restore_descriptor_limit(&mut command).args(args).current_dir(folder).env("PWD", folder).exec();
    let error = anyhow!(error).context(format!("cannot start a session in {}", paths::display(folder)));
    Ok(print_error(&error, CANNOT_RUN))
}
