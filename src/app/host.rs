//! The interactive loop: one thread moves bytes between the terminal and pi, and runs the engine.

mod early_editor;
mod input;
mod requests;
mod stage;
mod startup;
mod terminal;

use std::ffi::OsString;
use std::os::unix::process::ExitStatusExt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::ExitStatus;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use libc::{SIGCHLD, SIGCONT, SIGHUP, SIGWINCH};
use rustix::process::Signal;

use self::input::HostInput;
use self::requests::Watchers;
use self::stage::Stage;
use self::startup::Startup;
use self::terminal::KeyHold;
use super::attachment::{Attachment, IS_STDERR_TERMINAL};
use super::driver::EngineDriver;
use super::launch::Launch;
use super::recovery::Crash;
use super::session::SessionProcess;
use crate::api::events::Crashed;
use crate::api::{Draft, Loss, Output};
use crate::base::outbox::Outbox;
use crate::base::poll::{Interest, wait};
use crate::base::process::describe;
use crate::base::waker::WakePipe;
use crate::base::{paths, runtime, text};
use crate::term::input::{InputHandler, Router};
use crate::term::output::{MarkerTag, Screen};
use crate::term::pty::{Change, PtyChild};
use crate::term::tty;

/// The most that one turn of the loop reads from either side, so that a flood cannot starve the keys.
const TURN: usize = 64 * 1024;
/// pi draws at least this often while it streams.
const FRAME_GAP: Duration = Duration::from_millis(25);
/// Keys that come this close together are part of one burst of typing.
pub const TYPING_GAP: Duration = Duration::from_millis(400);

pub struct Host<'a> {
    session: &'a mut SessionProcess,
    pi: PtyChild,
    screen: Screen,
    stage: Stage,
    router: Router,
    driver: EngineDriver,
    /// Until pi's editor has what was typed before it was there.
    startup: Option<Startup>,
    watchers: Watchers,
    to_pi: Outbox,
    /// While there is one, `to_pi` is not written.
    key_hold: Option<KeyHold>,
    /// A terminal of this session has answered a query, so later ones are expected to.
    has_answers: bool,
    typed_after_release: String,
    buffer: Vec<u8>,
    last_key: Option<Instant>,
    last_output: Option<Instant>,
    is_pi_stopped: bool,
    /// pi was told to end, so its ending is no crash.
    was_told_to_end: bool,
    /// And with a signal that it cannot ignore.
    has_hung_up: bool,
    /// After a panic of ours, bytes are only copied.
    is_plain_relay: bool,
}

impl<'a> Host<'a> {
    /// `rescued` is the draft of a pi that has crashed.
    pub fn start(
        launch: &Launch,
        args: &[OsString],
        rescued: Option<String>,
        session: &'a mut SessionProcess,
    ) -> Result<Self> {
        let (mut pi, link) = launch.bridged(args)?;
        let pi = PtyChild::spawn(&mut pi, &session.modes, session.window, *IS_STDERR_TERMINAL)
            .with_context(|| format!("cannot run {}", paths::display(&launch.program.path)))?;
        // All the rest happens while Node is starting.
        let (wake_pipe, tag) = (WakePipe::new()?, MarkerTag::new(fastrand::u64(..)));
        let size = tty::size(session.window);
        let mut engine = launch.engine(true, &wake_pipe, tag.clone(), size);
        engine.postpone_edits();
        if let Some(rescued) = rescued {
            engine.context().editor.edit(move |draft, _| draft.append(&Draft::of(rescued)));
        }
        session.terminal.iter_mut().for_each(|terminal| terminal.follow_directory(&launch.folder));
        Ok(Self {
            screen: Screen::new(size, tag),
            stage: Stage::default(),
            router: Router::default(),
            startup: Some(Startup::new(engine.context())),
            driver: EngineDriver { engine, link, wake_pipe },
            watchers: Watchers::default(),
            to_pi: Outbox::default(),
            key_hold: None,
            has_answers: false,
            typed_after_release: String::new(),
            buffer: vec![0; TURN],
            last_key: None,
            last_output: None,
            is_pi_stopped: false,
            was_told_to_end: false,
            has_hung_up: false,
            is_plain_relay: false,
            session,
            pi,
        })
    }

    pub fn serve(&mut self) -> ExitStatus {
        // A panic here comes again in the loop, which deals with it.
        let _ = catch_unwind(AssertUnwindSafe(|| self.write_output(Instant::now())));
        self.session.server.start(&self.session.registration);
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
        self.driver.engine.disconnect();
        // Our copy of the draft would go stale, since pi no longer reports changes.
        self.driver.engine.take_draft();
        self.stage.lift_at(Instant::now());
        self.screen.stop_painting();
        self.buffer.resize(TURN, 0);
    }

    fn turn(&mut self) -> Option<ExitStatus> {
        let (now, wants_keys, wants_output) = (Instant::now(), self.wants_keys(), !self.is_backed_up());
        let is_capturing = HostInput::new(self, now).is_capturing();
        let key_deadline = self.router.deadline(is_capturing).filter(|_| wants_keys && !self.is_plain_relay);
        let terminal = self.session.terminal.as_ref();
        let of_terminal =
            |interest: &dyn Fn(&Attachment) -> Interest| terminal.map_or(Interest::NONE, interest);
        let [keys, pi, _, signals, link, wake_pipe, client, requests] = wait(
            [
                of_terminal(&|terminal| Interest::new(&terminal.tty.input, wants_keys, false)),
                Interest::new(&self.pi.pty, wants_output, !self.to_pi.is_empty() && self.key_hold.is_none()),
                of_terminal(&Attachment::output_interest),
                Interest::read(&self.session.signals),
                self.driver.link.interest(),
                Interest::new(&self.driver.wake_pipe, !self.is_plain_relay, false),
                of_terminal(&|terminal| terminal.client.interest()),
                self.session.server.interest(),
            ],
            key_deadline.into_iter().chain(self.deadline(now)).min(),
        );
        let now = Instant::now();
        self.driver.receive(now, link.is_readable(), wake_pipe.is_readable());
        // Before the keys, which may follow a change of size.
        if client.is_readable() {
            self.serve_client(now);
        }
        if (keys.is_readable() || key_deadline.is_some_and(|deadline| deadline <= now)) && self.wants_keys() {
            self.read_keys(keys.is_readable(), now);
        }
        self.end_key_hold(now);
        if self.key_hold.is_none() && self.to_pi.flush(&self.pi.pty).is_err() {
            self.to_pi.clear();
        }
        if requests.is_readable() {
            self.session.server.take().into_iter().for_each(|incoming| self.answer(incoming));
        }
        let status = signals.is_readable().then(|| self.handle_signals()).flatten();
        // pi's frame should end with our latest paint, so the engine goes first.
        self.apply_outputs();
        if pi.is_readable() && !self.is_backed_up() {
            self.read_pi();
            self.last_output = Some(now);
        }
        self.write_output(now);
        if link.is_readable() && self.driver.engine.is_live() {
            let directory = &self.driver.engine.session().facts.cwd;
            self.session.terminal.iter_mut().for_each(|terminal| terminal.follow_directory(directory));
        }
        status
    }

    fn deadline(&self, now: Instant) -> Option<Instant> {
        // While pi is drawing, its next frame will wake us soon enough for a timer of ours.
        let is_drawing = self.last_output.is_some_and(|at| now < at + FRAME_GAP);
        let deadlines = [
            self.driver.engine.deadline().map(|at| if is_drawing { at + FRAME_GAP } else { at }),
            self.driver.engine.has_work().then_some(now),
            self.session.terminal.as_ref().and_then(Attachment::stall_deadline),
            self.startup.as_ref().and_then(|startup| startup.deadline(now)),
            self.stage.deadline(),
            self.watchers.deadline(),
            self.key_hold.as_ref().map(|hold| hold.until),
        ];
        deadlines.into_iter().flatten().min()
    }

    fn write_output(&mut self, now: Instant) {
        if !self.is_backed_up() {
            self.screen.paint();
        }
        self.present(now);
        self.flush_terminal(now);
        self.watchers.update(&mut self.screen, now);
        let is_shown = self.session.terminal.as_ref().is_some_and(Attachment::is_shown);
        self.driver.engine.set_watched(is_shown || !self.watchers.is_empty());
    }

    /// Once pi has quit and put its interface away, what is typed waits in the terminal for the shell.
    fn wants_keys(&mut self) -> bool {
        let Some(terminal) = &mut self.session.terminal else { return false };
        if self.driver.engine.session().has_quit && !self.screen.is_pi_in_front() {
            terminal.leave_keyboard();
        }
        terminal.has_keyboard() && !self.to_pi.is_full()
    }

    fn read_keys(&mut self, is_readable: bool, now: Instant) {
        let Some(terminal) = &mut self.session.terminal else { return };
        if is_readable && terminal.is_client_stopped(now) {
            return self.hide();
        }
        let Some(read) = (if is_readable { terminal.tty.read(&mut self.buffer) } else { Some(0) }) else {
            terminal.close();
            return self.lose_terminal(Loss::HangUp);
        };
        let mut buffer = std::mem::take(&mut self.buffer);
        let typed_ahead = read.min(self.session.typed_ahead);
        self.session.typed_ahead -= typed_ahead;
        buffer[..typed_ahead].iter_mut().filter(|byte| **byte == b'\n').for_each(|byte| *byte = b'\r');
        if buffer[..read].first().is_some_and(|first| *first >= b' ') {
            self.last_key = Some(now);
        }
        self.route(&buffer[..read], now);
        self.buffer = buffer;
    }

    fn route(&mut self, bytes: &[u8], now: Instant) {
        if self.is_plain_relay {
            return self.to_pi.push(bytes);
        }
        let mut router = std::mem::replace(&mut self.router, Router::new(Duration::ZERO));
        router.route(bytes, now, &mut HostInput::new(self, now));
        self.router = router;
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
        let (screen, startup, mut release, mut ends) = (&mut self.screen, &mut self.startup, None, false);
        self.driver.send(|output| match output {
            Output::Slot(slot, content) => {
                startup
                    .iter_mut()
                    .for_each(|startup| drop(startup.editor.slots.insert(slot, content.clone())));
                screen.set_slot(slot, content)
            }
            Output::Overlay(layer) => screen.set_overlay(layer),
            Output::Ghost(cells, is_for_next_frame) => screen.set_ghost(cells, is_for_next_frame),
            Output::Announce(sequence) => screen.queue_sequence(sequence.as_bytes()),
            Output::Hold(name, value) => screen.set_override(name, value),
            Output::WatchFocus(watch) => screen.watch_focus(watch),
            Output::Depth(depth) => screen.set_depth(depth),
            Output::TitlePrefix(prefix) => screen.set_title_prefix(prefix),
            Output::Release(how) => release = Some(how),
            Output::End => ends = true,
            Output::Bridge(_) => {}
        });
        if let Some(release) = release {
            self.release(release);
        }
        if ends {
            self.end_pi(Signal::HUP);
        }
    }

    fn handle_signals(&mut self) -> Option<ExitStatus> {
        for signal in self.session.signals.take() {
            if !matches!(signal, SIGCHLD | SIGCONT | SIGWINCH) {
                self.pass_signal(signal);
            }
        }
        match self.pi.change()? {
            Change::Exited(status) => return Some(status),
            Change::Stopped => self.suspend(),
        }
        None
    }

    /// pi's output is still read, or it could block instead of leaving.
    fn end_pi(&mut self, signal: Signal) {
        self.was_told_to_end = true;
        self.driver.engine.dismiss();
        self.pi.signal(signal);
        self.continue_pi();
        if signal == Signal::HUP && !std::mem::replace(&mut self.has_hung_up, true) {
            let registration = self.session.registration.clone();
            runtime::spawn_blocking(move || registration.withdraw());
        }
    }

    /// Relays what pi wrote last. Something that it left running could write for ever, hence the limit.
    fn drain(&mut self) {
        const MOST_TURNS: usize = 64;
        for _ in 0..MOST_TURNS {
            let has_more = self.read_pi();
            self.drain_terminal();
            if !has_more {
                break;
            }
        }
    }

    /// Restores the terminal. Returns the crash, if that is how pi ended.
    pub fn finish(mut self, status: ExitStatus) -> Option<Crash> {
        self.driver.receive(Instant::now(), true, false);
        self.drain();
        let engine = &mut self.driver.engine;
        let was_meant = status.success() || engine.session().has_quit || self.was_told_to_end;
        let has_crashed = !was_meant && engine.session().opened.is_some();
        let screen = has_crashed.then(|| self.screen.snapshot(false));
        self.screen.restore();
        if let Some(mut startup) = self.startup.take().filter(|startup| !startup.editor.is_empty()) {
            let lines = startup::give_back(startup.editor.take_all(), engine.context());
            lines.iter().for_each(|line| {
                self.screen.outbox().push(format!("{}\r\n", text::printable(line)).as_bytes())
            });
        }
        self.drain_terminal();
        let (screen, engine) = (screen?, &mut self.driver.engine);
        if self.session.terminal.is_none() {
            engine.context().emit(Crashed(format!("pi {}", describe(status))));
            engine.finish();
        }
        Some(Crash {
            status,
            project: engine.session().facts.cwd.clone(),
            session_file: engine.session().facts.session_file.clone().filter(|file| file.exists()),
            draft: engine.take_draft().expanded(),
            is_mid_typing: self.last_key.is_some_and(|at| at.elapsed() < TYPING_GAP),
            screen,
        })
    }
}
