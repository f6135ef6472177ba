//! The interactive loop: one thread moves bytes between the terminal and pi, and runs the engine.

mod input;

use std::ffi::OsString;
use std::io::ErrorKind;
use std::os::unix::process::ExitStatusExt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::ExitStatus;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use libc::{SIGCHLD, SIGCONT, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGWINCH};
use rustix::process::Signal;

use self::input::HostInput;
use super::driver::EngineDriver;
use super::launch::Launch;
use super::recovery::{self, Crash};
use super::signals::{self, Signals};
use crate::api::{Draft, Output};
use crate::base::outbox::Outbox;
use crate::base::paths;
use crate::base::poll::{Interest, wait};
use crate::base::waker::WakePipe;
use crate::term::input::{InputHandler, Router};
use crate::term::output::{MarkerTag, Screen};
use crate::term::pty::{Change, PtyChild};
use crate::term::tty::{self, Tty};

/// The most that one turn of the loop reads from either side, so that a flood cannot starve the keys.
const TURN: usize = 64 * 1024;
/// pi draws at least this often while it streams.
const FRAME_GAP: Duration = Duration::from_millis(25);
/// Keys that come this close together are part of one burst of typing.
pub const TYPING_GAP: Duration = Duration::from_millis(400);

/// Hosts pi until it ends, and again each time the user resumes after a crash.
pub fn run(launch: &Launch, args: &[OsString]) -> Result<ExitStatus> {
    let mut signals = Signals::catch()?;
    let mut tty = Tty::open().context("cannot use the terminal")?;
    let (mut args, mut draft) = (args.to_vec(), None);
    loop {
        let mut host = Host::start(launch, &args, &mut tty, &mut signals)?;
        if let Some(rescued) = draft.take() {
            host.driver.engine.context().editor.edit(move |draft, _| draft.append(&Draft::of(rescued)));
        }
        let status = host.serve();
        tracing::debug!("pi {}", crate::base::process::describe(status));
        let Some(crash) = host.finish(status) else { return Ok(status) };
        let Some(resumed) = recovery::offer(crash, launch, &mut tty, &mut signals) else { return Ok(status) };
        (args, draft) = (resumed.args, resumed.draft);
    }
}

struct Host<'a> {
    tty: &'a mut Tty,
    signals: &'a mut Signals,
    pi: PtyChild,
    screen: Screen,
    router: Router,
    driver: EngineDriver,
    to_pi: Outbox,
    buffer: Box<[u8]>,
    last_key: Option<Instant>,
    last_output: Option<Instant>,
    /// pi was told to end, so its ending is no crash.
    was_told_to_end: bool,
    has_terminal: bool,
    /// After a panic of ours, bytes are only copied.
    is_plain_relay: bool,
}

impl<'a> Host<'a> {
    fn start(launch: &Launch, args: &[OsString], tty: &'a mut Tty, signals: &'a mut Signals) -> Result<Self> {
        let (mut pi, link) = launch.bridged(args)?;
        tty.enter_raw_mode().context("cannot use the terminal")?;
        let pi = PtyChild::spawn(&mut pi, tty.cooked(), tty::window())
            .with_context(|| format!("cannot run {}", paths::display(&launch.program.path)))?;
        // All the rest happens while Node is starting.
        let (wake_pipe, tag) = (WakePipe::new()?, MarkerTag::new(fastrand::u64(..)));
        let size = tty::size();
        let engine = launch.engine(true, &wake_pipe, tag.clone(), size);
        Ok(Self {
            screen: Screen::new(size, tag),
            router: Router::new(escape_timeout()),
            driver: EngineDriver { engine, link, wake_pipe },
            to_pi: Outbox::default(),
            buffer: vec![0; TURN].into(),
            last_key: None,
            last_output: None,
            was_told_to_end: false,
            has_terminal: true,
            is_plain_relay: false,
            tty,
            signals,
            pi,
        })
    }

    fn serve(&mut self) -> ExitStatus {
        loop {
            match catch_unwind(AssertUnwindSafe(|| self.turn())) {
                Ok(Some(status)) => return status,
                Ok(None) => {}
                // Even copying fails. Dropping the PTY hangs pi up.
                Err(_) if self.is_plain_relay => return ExitStatus::from_raw(SIGHUP),
                Err(_) => self.fall_back(),
            }
        }
    }

    /// Leaves pi running as bare pi. The bridge gives its rows back when the link closes.
    fn fall_back(&mut self) {
        self.is_plain_relay = true;
        self.driver.link.close();
        self.driver.engine.detach();
        // Our copy of the draft would go stale, since pi no longer reports changes.
        self.driver.engine.take_draft();
        self.screen.stop_painting();
    }

    fn turn(&mut self) -> Option<ExitStatus> {
        let wants_keys = self.wants_keys();
        let is_capturing = self.input().is_capturing();
        let key_deadline = self.router.deadline(is_capturing).filter(|_| wants_keys && !self.is_plain_relay);
        // While pi is drawing, its next frame will wake us soon enough for a timer of ours.
        let slack = if self.last_output.is_some_and(|at| at.elapsed() < FRAME_GAP) {
            FRAME_GAP
        } else {
            Duration::ZERO
        };
        let [keys, pi, _, signals, link, wake_pipe] = wait(
            [
                Interest::new(self.tty.input(), wants_keys, false),
                Interest::new(&self.pi.pty, !self.screen.outbox().is_full(), !self.to_pi.is_empty()),
                Interest::new(self.tty.output(), false, !self.screen.outbox().is_empty()),
                Interest::read(&*self.signals),
                self.driver.link.interest(),
                Interest::new(&self.driver.wake_pipe, !self.is_plain_relay, false),
            ],
            key_deadline.into_iter().chain(self.driver.engine.deadline().map(|at| at + slack)).min(),
        );
        let now = Instant::now();
        self.driver.receive(now, link.is_readable(), wake_pipe.is_readable());
        if (keys.is_readable() || key_deadline.is_some_and(|deadline| deadline <= now)) && self.wants_keys() {
            self.read_keys(keys.is_readable(), now);
        }
        if self.to_pi.flush(&self.pi.pty).is_err() {
            self.to_pi.take();
        }
        let status = signals.is_readable().then(|| self.handle_signals()).flatten();
        // pi's frame should end with our latest paint, so the engine goes first.
        self.apply_outputs();
        if pi.is_readable() && !self.screen.outbox().is_full() {
            self.read_pi();
            self.last_output = Some(now);
        }
        if !self.screen.outbox().is_full() {
            self.screen.paint();
        }
        if !self.has_terminal || self.screen.outbox().flush(self.tty.output()).is_err() {
            self.hang_up();
        }
        status
    }

    /// Once pi has quit and put its interface away, what is typed waits in the terminal for the shell.
    fn wants_keys(&mut self) -> bool {
        let is_leaving = self.driver.engine.session().has_quit && !self.screen.is_pi_in_front();
        if is_leaving {
            self.tty.leave_raw_mode();
        }
        self.has_terminal && !self.to_pi.is_full() && !is_leaving
    }

    fn input(&mut self) -> HostInput<'_> {
        HostInput { engine: &mut self.driver.engine, screen: &mut self.screen, to_pi: &mut self.to_pi }
    }

    fn read_keys(&mut self, is_readable: bool, now: Instant) {
        let read = match is_readable.then(|| rustix::io::read(self.tty.input(), &mut *self.buffer)) {
            None => 0,
            Some(Ok(read @ 1..)) => read,
            Some(Err(error)) if matches!(error.kind(), ErrorKind::Interrupted | ErrorKind::WouldBlock) => 0,
            Some(_) => return self.hang_up(),
        };
        let bytes = &self.buffer[..read];
        if bytes.first().is_some_and(|first| *first >= b' ') {
            self.last_key = Some(now);
        }
        if self.is_plain_relay {
            return self.to_pi.push(bytes);
        }
        let mut input =
            HostInput { engine: &mut self.driver.engine, screen: &mut self.screen, to_pi: &mut self.to_pi };
        self.router.route(bytes, now, &mut input);
        if self.driver.engine.has_overlay() {
            crate::base::panic::on_request("relay");
        }
    }

    /// Returns whether there was anything. The kernel hands over a frame in small pieces, and taking
    /// all that is there lets the terminal have it in one write.
    fn read_pi(&mut self) -> bool {
        const LARGE_PIECE: usize = 1024;
        let mut total = 0;
        loop {
            let read = self.pi.pty.read(&mut self.buffer);
            if read > 0 && self.driver.engine.has_ghost() {
                // The draft that this frame shows was reported just before it, perhaps since we last looked.
                self.driver.receive(Instant::now(), true, false);
                self.apply_outputs();
            }
            self.screen.relay(&self.buffer[..read]);
            total += read;
            if read == 0 || total >= TURN || (read < LARGE_PIECE && !self.screen.is_mid_frame()) {
                return total > 0;
            }
        }
    }

    fn apply_outputs(&mut self) {
        let screen = &mut self.screen;
        self.driver.send(|output| match output {
            Output::Slot(slot, content) => screen.set_slot(slot, content),
            Output::Overlay(layer) => screen.set_overlay(layer),
            Output::Ghost(cells, is_for_next_frame) => screen.set_ghost(cells, is_for_next_frame),
            Output::Announce(sequence) => screen.queue_sequence(sequence.as_bytes()),
            Output::Hold(name, value) => screen.set_override(name, value),
            Output::WatchFocus(watch) => screen.watch_focus(watch),
            Output::Depth(depth) => screen.set_depth(depth),
            Output::Bridge(_) => {}
        });
    }

    fn handle_signals(&mut self) -> Option<ExitStatus> {
        for signal in self.signals.take() {
            match signal {
                SIGCHLD => {}
                SIGWINCH => self.resize(),
                SIGCONT => self.take_terminal(),
                SIGHUP => self.end_pi(Signal::HUP),
                SIGINT | SIGQUIT | SIGTERM => self.end_pi(Signal::from_named_raw(signal)?),
                other => self.pi.signal(Signal::from_named_raw(other)?),
            }
        }
        match self.pi.change()? {
            Change::Exited(status) => Some(status),
            Change::Stopped => {
                self.drain();
                self.tty.leave_raw_mode();
                signals::suspend_job();
                self.take_terminal();
                self.pi.signal(Signal::CONT);
                None
            }
        }
    }

    /// After a stop, during which the shell had the terminal and it may have been resized.
    fn take_terminal(&mut self) {
        // It fails when the terminal has closed, which also sends SIGCONT.
        let _ = self.tty.enter_raw_mode();
        self.resize();
    }

    fn resize(&mut self) {
        self.pi.pty.resize(tty::window());
        let size = tty::size();
        self.screen.resize(size);
        self.driver.engine.resize(size);
    }

    fn end_pi(&mut self, signal: Signal) {
        self.was_told_to_end = true;
        self.driver.engine.dismiss();
        self.pi.signal(signal);
    }

    /// The terminal has closed. pi's output is still read, or it could block instead of leaving.
    fn hang_up(&mut self) {
        self.screen.outbox().take();
        if std::mem::take(&mut self.has_terminal) {
            self.end_pi(Signal::HUP);
        }
    }

    /// Relays what pi wrote last. Something that it left running could write for ever, hence the limit.
    fn drain(&mut self) {
        const MOST_TURNS: usize = 64;
        for _ in 0..MOST_TURNS {
            let has_more = self.read_pi();
            self.tty.drain(self.screen.outbox());
            if !has_more {
                break;
            }
        }
    }

    /// Restores the terminal. Returns the crash, if that is how pi ended.
    fn finish(mut self, status: ExitStatus) -> Option<Crash> {
        self.driver.receive(Instant::now(), true, false);
        self.drain();
        self.screen.restore();
        self.tty.drain(self.screen.outbox());
        let session = self.driver.engine.session();
        let was_meant = status.success() || session.has_quit || self.was_told_to_end;
        let (has_crashed, session_file) =
            (!was_meant && session.opened.is_some(), session.facts.session_file.clone());
        has_crashed.then(|| Crash {
            status,
            project: self.driver.engine.session().facts.cwd.clone(),
            session_file: session_file.filter(|file| file.exists()),
            draft: self.driver.engine.take_draft().expanded(),
            is_mid_typing: self.last_key.is_some_and(|at| at.elapsed() < TYPING_GAP),
        })
    }
}

/// How long pi waits after ESC for the rest of an alt key.
pub fn escape_timeout() -> Duration {
    let is_set = |name| std::env::var_os(name).is_some_and(|value| !value.is_empty());
    let chosen = std::env::var("PI_TUI_ESC_TIMEOUT")
        .ok()
        .and_then(|millis| millis.trim().parse().ok())
        .filter(|millis| *millis > 0);
    Duration::from_millis(chosen.unwrap_or(if is_set("SSH_CONNECTION") || is_set("SSH_TTY") {
        100
    } else {
        10
    }))
}
