//! A terminal that a client has lent to the session.

use std::io::{self, IsTerminal};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use rustix::process::Pid;

use crate::base::outbox::Outbox;
use crate::base::poll::Interest;
use crate::base::terminal_env::Variables;
use crate::services::sessions::{Arrival, Connection, Leftover, Release, Reply};
use crate::sys::StopProbe;
use crate::term::tty::Tty;

/// A terminal that takes nothing for this long no longer holds the run up.
const STALL: Duration = Duration::from_secs(2);
/// A flood asks whether the client is stopped only this often.
const PROBE_GAP: Duration = Duration::from_millis(10);

/// Standard error was not sent elsewhere, so it is the terminal of the moment.
pub static IS_STDERR_TERMINAL: LazyLock<bool> = LazyLock::new(|| io::stderr().is_terminal());

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum State {
    Active,
    /// pi has stopped, as on ctrl+z, and so has the job.
    Suspended,
    /// The client has yet to resume. The terminal is not ours, and misses the output.
    Hidden,
    /// It has ceased to take output, and misses all that follows until it has caught up.
    Stalled,
    /// The client waits only for pi's exit status.
    Closed,
}

pub struct Attachment {
    pub tty: Tty,
    pub client: Connection,
    pub state: State,
    pub out: Outbox,
    /// What the client has brought, until it first resumes.
    pub greeting: Option<(Variables, Arrival)>,
    probe: StopProbe,
    probed_at: Instant,
    /// Since when the outbox has been full with nothing taken.
    blocked_since: Option<Instant>,
    directory: PathBuf,
    is_quitting: bool,
}

impl Attachment {
    /// Tells the client to resume.
    pub fn new(tty: Tty, mut client: Connection, client_id: Pid) -> Self {
        let _ = client.send(&Reply::Attached);
        point_stderr(Some(&tty));
        Self {
            tty,
            client,
            state: State::Hidden,
            out: Outbox::default(),
            greeting: None,
            probe: StopProbe::new(client_id),
            probed_at: Instant::now(),
            blocked_since: None,
            directory: PathBuf::new(),
            is_quitting: false,
        }
    }

    pub fn is_shown(&self) -> bool {
        matches!(self.state, State::Active | State::Suspended)
    }

    pub fn has_keyboard(&self) -> bool {
        matches!(self.state, State::Active | State::Stalled) && !self.is_quitting
    }

    /// The shell takes the terminal back from a stopped job, and nothing tells the session.
    pub fn is_client_stopped(&mut self, now: Instant) -> bool {
        self.probed_at = now;
        self.state == State::Active && self.probe.is_stopped()
    }

    pub fn is_probe_due(&self, now: Instant) -> bool {
        now > self.probed_at + PROBE_GAP
    }

    pub fn output_interest(&self) -> Interest {
        Interest::new(&self.tty.output, false, !self.out.is_empty())
    }

    pub fn stall_deadline(&self) -> Option<Instant> {
        self.blocked_since.filter(|_| self.is_shown()).map(|since| since + STALL)
    }

    /// It fails once the terminal has closed.
    pub fn flush(&mut self, now: Instant) -> io::Result<()> {
        let before = self.out.len();
        self.out.flush(&self.tty.output)?;
        let since = self.blocked_since.filter(|_| self.out.len() == before).unwrap_or(now);
        self.blocked_since = self.out.is_full().then_some(since);
        Ok(())
    }

    pub fn close(&mut self) {
        self.state = State::Closed;
        self.out.clear();
    }

    pub fn tell(&mut self, reply: &Reply) {
        // Reading finds out that the client has gone.
        let _ = self.client.send(reply);
    }

    pub fn follow_directory(&mut self, directory: &Path) {
        if self.directory.as_os_str() != directory.as_os_str() {
            self.directory = directory.into();
            self.tell(&Reply::Directory(directory.to_string_lossy().into_owned().into()));
        }
    }

    /// From now on, what is typed waits in the terminal for the shell.
    pub fn leave_keyboard(&mut self) {
        if !std::mem::replace(&mut self.is_quitting, true) {
            self.tell(&Reply::Quitting);
        }
    }

    /// Writes the last output, and gives the terminal back. It blocks.
    pub fn release(mut self, release: Release, mut leftover: Leftover) {
        leftover.is_dirty |= self.out.drain(&self.tty.output, STALL).is_err() || self.state == State::Stalled;
        self.tell(&Reply::Released(release, leftover));
        let _ = self.client.drain();
    }
}

/// A session must hold no terminal open that it has let go of.
pub fn point_stderr(tty: Option<&Tty>) {
    if *IS_STDERR_TERMINAL {
        let _ = match tty {
            Some(tty) => rustix::stdio::dup2_stderr(tty.output.as_fd()),
            None => null().and_then(rustix::stdio::dup2_stderr),
        };
    }
}

pub fn null() -> rustix::io::Result<impl AsFd> {
    use rustix::fs::{Mode, OFlags};
    rustix::fs::open("/dev/null", OFlags::RDWR | OFlags::CLOEXEC, Mode::empty())
}
