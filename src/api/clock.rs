//! The time, and timers.

use std::collections::BTreeSet;
use std::time::{Duration, Instant, SystemTime};

pub struct Clock {
    now: Instant,
    wall: SystemTime,
    pub(super) timers: BTreeSet<Instant>,
    /// Whether anyone can see the screen, in a terminal or in a preview.
    pub(super) is_watched: bool,
    /// When the session last got a terminal.
    pub(super) attached_at: Instant,
}

impl Clock {
    pub(super) fn new() -> Self {
        let now = Instant::now();
        Self { now, wall: SystemTime::now(), timers: BTreeSet::new(), is_watched: true, attached_at: now }
    }

    /// Returns whether a timer has run out.
    pub(super) fn advance(&mut self, now: Instant) -> bool {
        (self.now, self.wall) = (now, SystemTime::now());
        let before = self.timers.len();
        self.timers.retain(|at| *at > now);
        self.timers.len() < before
    }

    /// When the current batch of events began.
    pub fn now(&self) -> Instant {
        self.now
    }

    pub fn wall(&self) -> SystemTime {
        self.wall
    }

    /// Sends every feature [`Event::Wake`](super::Event::Wake) at this time, and draws again.
    pub fn wake_at(&mut self, at: Instant) {
        const SAME_TICK: Duration = Duration::from_millis(2);
        if self.timers.range(at - SAME_TICK..at + SAME_TICK).next().is_none() {
            self.timers.insert(at + SAME_TICK / 2);
        }
    }

    /// Wakes when the clock next reaches a multiple of `period`, and returns the number of the period
    /// that is running. All that repeats uses this, so that it shares its wake-ups. With nobody looking there are none.
    pub fn tick(&mut self, period: Duration) -> u64 {
        let elapsed = self.wall.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_micros();
        let period = period.as_micros().max(1_000);
        if self.is_watched {
            self.wake_at(self.now + Duration::from_micros((period - elapsed % period) as u64 + 1_000));
        }
        (elapsed / period) as u64
    }
}
