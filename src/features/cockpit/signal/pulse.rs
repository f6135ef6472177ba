//! What drives the motion: the agent's events, and the rate at which its text arrives.

use std::time::Instant;

use super::motion::Moment;
use crate::api::Context;
use crate::pi::activity::Phase;
use crate::pi::protocol::PiEvent;
use crate::ui::look::{Look, MotionLevel};

/// About a hundred tokens a second fills the rail.
const FULL_CHARS_PER_SECOND: f32 = 400.0;

#[derive(Default)]
pub struct Pulse {
    phase: Phase,
    /// When the agent got busy, and when it last changed what it was doing.
    marks: Option<(Instant, Instant)>,
    /// Recent characters, fading over about a second, and when that was last worked out.
    flow: Option<(f32, Instant)>,
}

impl Pulse {
    pub fn follow(&mut self, event: &PiEvent, cx: &Context) {
        let (now, phase) = (cx.clock.now(), cx.session().activity.phase());
        if let PiEvent::MessageUpdate { assistant_message_event: update } = event {
            self.flow = Some((self.flow_at(now) + update.delta.len() as f32, now));
        }
        if phase != self.phase {
            self.marks = phase.is_busy().then(|| (self.marks.map_or(now, |(began, _)| began), now));
            self.phase = phase;
        }
    }

    fn flow_at(&self, now: Instant) -> f32 {
        self.flow.map_or(0.0, |(chars, at)| chars * (-(now - at).as_secs_f32()).exp())
    }

    /// Asks for the next frame. When the agent is idle there is none, and no timer either.
    pub fn moment(&self, look: &Look, cx: &mut Context) -> Option<Moment> {
        let (began, changed) = self.marks.filter(|_| look.motion_level == MotionLevel::Full)?;
        cx.clock.tick(MotionLevel::FRAME);
        let periods = |since: Instant| {
            (cx.clock.now() - since).as_millis() as f32 / look.theme.motion.period_ms.max(250) as f32
        };
        Some(Moment {
            cycles: periods(began),
            since_event: periods(changed),
            energy: (self.flow_at(cx.clock.now()) / FULL_CHARS_PER_SECOND).min(1.0),
        })
    }
}
