//! Terminals come and go: showing pi on one, keeping it fed, and letting go of it.

use std::time::{Duration, Instant};

use libc::SIGHUP;
use portable_pty::PtySize;
use rustix::process::Signal;

use super::Host;
use super::input::HostInput;
use super::stage::{REDRAW_WAIT, Stage};
use super::startup::Phase;
use crate::api::{Front, Loss};
use crate::app::attachment::{Attachment, State, point_stderr};
use crate::app::signals;
use crate::base::outbox::Outbox;
use crate::base::runtime;
use crate::base::terminal_env::{self, Changes};
use crate::pi::protocol::{Redraw, ToBridge};
use crate::services::sessions::{FromClient, Leftover, Release, Reply};
use crate::term::output::{Cue, Screen, reset_all};
use crate::term::tty;

/// What a VT220 says of itself. With no terminal, a program that waits for the answer gets this.
const ATTRIBUTES: &[u8] = b"\x1b[?62c";
/// How long a terminal may take nothing of pi's last output.
const LAST_OUTPUT_PATIENCE: Duration = Duration::from_secs(30);

/// Keys wait while pi restarts its interface, since its PTY would echo them. They also wait for the terminal's
/// answers to pi, which ctrl+z or ctrl+g would otherwise hand to the shell or the editor.
pub struct KeyHold {
    pub until: Instant,
    has_drawn: bool,
}

impl Host<'_> {
    pub(super) fn end_key_hold(&mut self, now: Instant) {
        let awaits_answers = self.has_answers && self.screen.unanswered_queries > 0;
        self.key_hold.take_if(|hold| hold.until <= now || hold.has_drawn && !awaits_answers);
    }

    fn state(&self) -> Option<State> {
        self.session.terminal.as_ref().map(|terminal| terminal.state)
    }

    fn set_state(&mut self, state: State) {
        self.session.terminal.iter_mut().for_each(|terminal| terminal.state = state);
    }

    /// Runs `write` on the terminal's outbox, or on one that goes nowhere.
    fn with_outbox<T>(&mut self, write: impl FnOnce(&mut Stage, &mut Screen, &mut Outbox) -> T) -> T {
        let mut nowhere = Outbox::default();
        let terminal = self.session.terminal.as_mut().filter(|terminal| terminal.is_shown());
        write(&mut self.stage, &mut self.screen, terminal.map_or(&mut nowhere, |terminal| &mut terminal.out))
    }

    /// Whether more of pi's output would only pile up.
    pub(super) fn is_backed_up(&mut self) -> bool {
        let terminal = self.session.terminal.as_ref().filter(|terminal| terminal.is_shown());
        terminal.is_some_and(|terminal| terminal.out.is_full()) || self.screen.outbox().is_full()
    }

    /// Moves what the screen has to the terminal's outbox.
    pub(super) fn present(&mut self, now: Instant) {
        if !self.holds_question(now) {
            self.pass_output(now);
        }
        self.advance_startup(now);
        if self.stage.is_curtain_down() {
            self.pass_output(now);
            self.with_outbox(|stage, screen, out| stage.settle(screen, out, now));
        }
        if self.session.terminal.as_ref().is_none_or(|terminal| !terminal.is_shown()) {
            self.to_pi.push(&ATTRIBUTES.repeat(std::mem::take(&mut self.screen.unanswered_queries)));
        }
        let front = if self.screen.is_pi_in_front() { Front::Pi } else { Front::Program };
        self.driver.engine.set_front(self.startup.as_ref().map_or(front, |startup| startup.front()));
        if self.startup.is_some() {
            self.apply_outputs();
            self.draw_early_editor();
        }
    }

    fn pass_output(&mut self, now: Instant) {
        self.watchers.note_change(!self.screen.outbox().is_empty());
        for cue in self.with_outbox(|stage, screen, out| stage.pass(screen, out, now)) {
            match (cue, &mut self.startup) {
                (Cue::Opening { .. }, Some(startup)) => startup.phase = Phase::Opening,
                (Cue::Ready, Some(startup)) => {
                    startup.phase = Phase::Ready;
                    // What has the keyboard was reported just before the cue.
                    self.driver.receive(now, true, false);
                }
                (Cue::Ready, None) => self.stage.lift_at(now),
                (Cue::Drawn, _) if self.key_hold.is_some() => {
                    self.key_hold = Some(KeyHold { until: now + REDRAW_WAIT, has_drawn: true });
                    self.end_key_hold(now);
                }
                _ => {}
            }
        }
    }

    pub(super) fn flush_terminal(&mut self, now: Instant) {
        let Some(terminal) = &mut self.session.terminal else { return };
        if !terminal.out.is_empty() && terminal.is_probe_due(now) && terminal.is_client_stopped(now) {
            self.hide();
        }
        let Some(terminal) = &mut self.session.terminal else { return };
        if terminal.flush(now).is_err() {
            terminal.close();
            self.lose_terminal(Loss::HangUp);
        } else if terminal.stall_deadline().is_some_and(|at| at <= now) {
            terminal.state = State::Stalled;
        } else if terminal.state == State::Stalled && terminal.out.is_empty() {
            terminal.out.push(&reset_all());
            self.show(Changes::new(), Redraw::Replace, now);
        }
    }

    /// Blocks until the terminal has all the output.
    pub(super) fn drain_terminal(&mut self) {
        let now = Instant::now();
        self.pass_output(now);
        self.with_outbox(|stage, screen, out| stage.clear(screen, out, now));
        if let Some(terminal) = self.session.terminal.as_mut().filter(|terminal| terminal.is_shown())
            && terminal.out.drain(&terminal.tty.output, LAST_OUTPUT_PATIENCE).is_err()
        {
            terminal.state = State::Stalled;
        }
    }

    /// Leaves the terminal fit for a shell. pi goes on drawing, for nobody.
    pub(super) fn hide(&mut self) {
        let now = Instant::now();
        // After ctrl+z, pi has tidied up and the shell is writing.
        if self.state() == Some(State::Active) {
            self.pass_output(now);
            self.with_outbox(|stage, screen, out| {
                stage.clear(screen, out, now);
                screen.restore();
                out.append(screen.outbox());
            });
        }
        if self.session.terminal.as_ref().is_some_and(Attachment::is_shown) {
            self.set_state(State::Hidden);
        }
    }

    /// Brings a terminal up to date that has missed output.
    fn show(&mut self, env: Changes, redraw: Redraw, now: Instant) {
        self.set_state(State::Active);
        self.stage = Stage::default();
        self.screen.replay_modes();
        let can_redraw = self.driver.engine.is_live() && self.screen.is_pi_in_front() && !self.is_plain_relay;
        // In regular mode pi writes the whole conversation below the prompt, and a picture would stay above it.
        let awaits_pi = can_redraw && !self.screen.is_fullscreen();
        if !awaits_pi {
            self.screen.replay_rows();
        }
        self.with_outbox(|stage, screen, out| {
            out.append(screen.outbox());
            if awaits_pi {
                stage.await_redraw(screen, now);
            }
        });
        self.key_hold = can_redraw.then_some(KeyHold { until: now + REDRAW_WAIT, has_drawn: false });
        self.driver.link.send(&ToBridge::Terminal { env, redraw: can_redraw.then_some(redraw) });
        self.driver.link.flush();
    }

    pub(super) fn serve_client(&mut self, now: Instant) {
        while let Some(terminal) = &mut self.session.terminal {
            match terminal.client.try_receive() {
                Ok(None) => return drop(terminal.client.flush()),
                Ok(Some(FromClient::Resume { window, typed_ahead })) => {
                    self.resume(window.into(), typed_ahead, now)
                }
                Ok(Some(FromClient::Resize(window))) if terminal.greeting.is_none() => {
                    self.resize(window.into())
                }
                Ok(Some(FromClient::Resize(_))) => {}
                // An attach that is given up leaves the session as it was.
                Ok(Some(FromClient::Signal(_))) | Err(_) if terminal.greeting.is_some() => self.detach(),
                Ok(Some(FromClient::Signal(SIGHUP))) => self.lose_terminal(Loss::HangUp),
                Ok(Some(FromClient::Signal(signal))) => self.pass_signal(signal),
                Err(_) => {
                    let loss = if terminal.tty.has_closed() { Loss::HangUp } else { Loss::ClientKilled };
                    self.lose_terminal(loss);
                    self.detach();
                }
            }
        }
    }

    pub(super) fn pass_signal(&mut self, signal: i32) {
        match Signal::from_named_raw(signal) {
            Some(named) if signals::is_ending(signal) => self.end_pi(named),
            Some(named) => self.pi.signal(named),
            None => {}
        }
    }

    fn resume(&mut self, window: PtySize, typed_ahead: usize, now: Instant) {
        self.resize(window);
        let Some(terminal) = &mut self.session.terminal else { return };
        match (terminal.state, terminal.greeting.take()) {
            (State::Hidden, Some((env, arrival))) => {
                let changes = terminal_env::replace(env);
                (self.router, self.session.typed_ahead) = (Default::default(), typed_ahead);
                self.session.registration.update(|record| record.attached = true);
                self.driver.engine.attach(arrival, !changes.is_empty());
                self.show(changes, Redraw::Append, now);
            }
            (State::Hidden, None) => self.show(Changes::new(), Redraw::Replace, now),
            (State::Suspended, _) => terminal.state = State::Active,
            _ => {}
        }
        self.continue_pi();
    }

    pub(super) fn resize(&mut self, window: PtySize) {
        self.session.window = window;
        self.pi.pty.resize(window);
        let size = tty::size(window);
        self.screen.resize(size);
        self.driver.engine.resize(size);
    }

    /// pi has stopped, and so must the shell's job.
    pub(super) fn suspend(&mut self) {
        self.is_pi_stopped = true;
        if self.session.terminal.as_ref().is_some_and(|terminal| terminal.has_keyboard()) {
            self.drain();
            self.session.terminal.iter_mut().for_each(|terminal| terminal.tell(&Reply::Suspend));
            self.set_state(if self.state() == Some(State::Active) {
                State::Suspended
            } else {
                State::Hidden
            });
        }
    }

    pub(super) fn continue_pi(&mut self) {
        if std::mem::take(&mut self.is_pi_stopped) {
            self.pi.signal(Signal::CONT);
        }
    }

    pub(super) fn lose_terminal(&mut self, loss: Loss) {
        let Some(terminal) = &mut self.session.terminal else { return };
        let is_unused = terminal.greeting.is_some();
        if terminal.tty.has_closed() {
            terminal.close();
        }
        if self.has_hung_up {
            return;
        }
        let can_keep = !self.was_told_to_end
            && !self.is_plain_relay
            && self.session.registration.ensure_listed().is_ok();
        if is_unused || can_keep && self.driver.engine.lose_terminal(loss) {
            self.detach();
        } else {
            self.end_pi(Signal::HUP);
        }
    }

    fn detach(&mut self) {
        self.release(Release::Detached { id: self.session.registration.id() });
    }

    /// Lets go of the terminal, and goes on without.
    pub(super) fn release(&mut self, mut release: Release) {
        if let (Release::Switch { arrival, .. }, Some(startup)) = (&mut release, &mut self.startup) {
            startup.move_into(arrival);
        }
        let (router, mut input) = (std::mem::take(&mut self.router), HostInput::new(self, Instant::now()));
        router.finish(&mut input);
        self.hide();
        self.driver.engine.detach();
        self.continue_pi();
        let Some(terminal) = self.session.terminal.take() else { return };
        let leftover = Leftover {
            is_dirty: false,
            answers_due: (self.has_answers || self.startup.is_some())
                .then_some(self.screen.unanswered_queries),
            typed: std::mem::take(&mut self.typed_after_release),
        };
        point_stderr(None);
        let registration = self.session.registration.clone();
        registration.update(|record| record.attached = false);
        self.session.releases.retain(|release| !release.is_finished());
        self.session.releases.push(runtime::spawn_blocking(move || {
            // `pi -c` may be the shell's very next command.
            registration.flush();
            terminal.release(release, leftover);
        }));
    }
}
