use std::time::Duration;

use crate::api::segment::{Priority, Reading, SegmentSpec};
use crate::api::{Clock, Context, Front};
use crate::base::text;
use crate::pi::activity::Phase;
use crate::ui::look::{Look, MotionLevel};

pub fn segments() -> Vec<SegmentSpec> {
    vec![
        SegmentSpec::plain(
            "activity",
            "What the agent is doing, and for how long. It always has the middle lane",
            activity,
        )
        .priority(Priority::Vital),
    ]
}

fn activity(look: &Look, cx: &mut Context) -> Option<Reading> {
    if cx.session().opened.is_none() || matches!(cx.terminal.front(), Front::EarlyEditor { .. }) {
        return Some(Reading::of(format!("{} starting", look.glyphs().idle.at(0)), look.muted));
    }
    let activity = &cx.session().activity;
    let (phase, started, last_run) = (activity.phase(), activity.run_started(), activity.last_run);
    let (glyphs, is_busy, waiting_for) = (look.glyphs(), phase.is_busy(), cx.session().waiting_for());
    let (mark, color) = match phase {
        _ if waiting_for.is_some() => (spinner(look, &mut cx.clock), look.warning),
        Phase::Idle => (glyphs.idle.at(0), look.muted),
        Phase::Waiting { .. } => (glyphs.waiting.at(0), look.warning),
        Phase::Done => (glyphs.done.at(0), look.success),
        Phase::Stopped => (glyphs.failed.at(0), look.muted),
        Phase::Failed { .. } => (glyphs.failed.at(0), look.error),
        Phase::Retrying { .. } => (spinner(look, &mut cx.clock), look.warning),
        _ => (spinner(look, &mut cx.clock), look.primary),
    };
    let elapsed = match started {
        Some(started) if is_busy && look.motion_level < MotionLevel::Off => {
            cx.clock.tick(Duration::from_secs(1));
            Some(cx.clock.now() - started)
        }
        _ => (phase == Phase::Done && waiting_for.is_none()).then_some(last_run),
    };
    let elapsed = elapsed
        .filter(|elapsed| elapsed.as_secs() > 0)
        .map(|elapsed| format!(" {}", text::duration(elapsed)));
    let (label, detail) = waiting_for.unwrap_or_else(|| phase.words());
    let detail = detail.strip_prefix(&format!("{}/", cx.session().facts.cwd.display())).unwrap_or(&detail);
    let detail = if detail.is_empty() {
        String::new()
    } else {
        format!(" {}", text::clip(detail, 60, look.ellipsis()))
    };
    let reading = Reading::of(format!("{mark} {label}"), color).and(Priority::Vital, detail, look.text);
    Some(reading.and(Priority::Normal, elapsed.unwrap_or_default(), look.muted))
}

fn spinner(look: &Look, clock: &mut Clock) -> char {
    let frames = &look.theme.motion.spinner;
    match look.motion_level {
        MotionLevel::Full => frames.at(clock.tick(2 * MotionLevel::FRAME) as usize),
        MotionLevel::Reduced => frames.at(clock.tick(Duration::from_millis(500)) as usize),
        MotionLevel::Functional | MotionLevel::Off => look.glyphs().mark.at(0),
    }
}
