//! What other terminals, other sessions and scripts ask of this session.

use std::time::{Duration, Instant};

use rustix::process::Signal;

use super::Host;
use crate::api::events::{NotificationReceived, PromptReceived};
use crate::app::attachment::Attachment;
use crate::services::sessions::{Connection, Incoming, Release, Reply, Request};
use crate::term::output::{Screen, Snapshot};

/// A preview is sent no more often than this.
const PREVIEW_GAP: Duration = Duration::from_millis(100);

impl Host<'_> {
    pub(super) fn answer(&mut self, Incoming { request, mut connection, peer }: Incoming) {
        let is_ending = self.has_hung_up || self.driver.engine.session().has_quit;
        let reply = match (request, connection.take_tty()) {
            (Request::Stop, _) => {
                self.end_pi(Signal::HUP);
                return self.session.stoppers.push(connection);
            }
            (Request::Watch { has_overlay }, _) => return self.watchers.add(connection, has_overlay),
            _ if is_ending => Reply::Refused("the session is ending".into()),
            (Request::Attach { env, arrival }, Some(tty)) => {
                self.release(Release::TakenOver { id: self.session.registration.id() });
                let mut terminal = Attachment::new(tty, connection, peer);
                terminal.greeting = Some((env, arrival));
                return self.session.terminal = Some(terminal);
            }
            _ if self.driver.link.is_closed() => {
                Reply::Refused("the session runs as bare pi; attach to it".into())
            }
            (Request::Send { text }, _) => {
                self.driver.engine.context().emit(PromptReceived(text));
                // A `wait` that follows must find the session at work.
                self.apply_outputs();
                Reply::Done
            }
            (Request::Notify { title, body }, _) => {
                self.driver.engine.context().emit(NotificationReceived { title, body });
                Reply::Done
            }
            (Request::Attach { .. } | Request::Wait, _) => {
                Reply::Refused("the request has no terminal".into())
            }
        };
        let _ = connection.send(&reply);
    }
}

/// Those who are shown the screen after each change.
#[derive(Default)]
pub struct Watchers {
    all: Vec<Watcher>,
    has_changed: bool,
    sent_at: Option<Instant>,
}

struct Watcher {
    connection: Connection,
    has_overlay: bool,
    sent: Option<Snapshot>,
}

impl Watchers {
    fn add(&mut self, connection: Connection, has_overlay: bool) {
        self.all.push(Watcher { connection, has_overlay, sent: None });
        (self.has_changed, self.sent_at) = (true, None);
    }

    pub fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    pub fn note_change(&mut self, has_changed: bool) {
        self.has_changed |= has_changed;
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.sent_at.filter(|_| self.has_changed && !self.is_empty()).map(|at| at + PREVIEW_GAP)
    }

    pub fn update(&mut self, screen: &mut Screen, now: Instant) {
        if self.is_empty() || !self.has_changed || self.deadline().is_some_and(|at| now < at) {
            return;
        }
        (self.has_changed, self.sent_at) = (false, Some(now));
        self.all.retain_mut(|watcher| {
            let is_reading =
                watcher.connection.try_receive::<()>().and(watcher.connection.flush()).unwrap_or(false);
            let snapshot = screen.snapshot(watcher.has_overlay);
            let is_new = watcher.sent.replace(snapshot.clone()).as_ref() != Some(&snapshot);
            is_reading && (!is_new || watcher.connection.send(&Reply::Screen(snapshot)).is_ok())
        });
    }
}
