use std::time::Duration;

use jiff::ZonedDateTime;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::api::segment::{NoOptions, Priority, Reading, Segment, SegmentSpec};
use crate::api::{Context, Event};
use crate::base::text;
use crate::pi::protocol::PiEvent;
use crate::ui::look::Look;

#[derive(Default, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct Clock {
    /// The clock's hours.
    format: Hours,
    /// Show seconds too, which wakes wishcraft every second.
    show_seconds: bool,
}

#[derive(Default, Deserialize, Serialize, JsonSchema)]
enum Hours {
    #[serde(rename = "12h")]
    Twelve,
    #[default]
    #[serde(rename = "24h")]
    TwentyFour,
}

pub fn segments() -> Vec<SegmentSpec> {
    vec![
        SegmentSpec::new(
            "time_spent",
            "How long the session had been open at the agent's last activity",
            |NoOptions {}| Spent::default(),
        )
        .icon("\u{f252}", "◷", "up")
        .priority(Priority::Low),
        SegmentSpec::new("time", "The time of day", |clock: Clock| clock)
            .icon("\u{f017}", "", "")
            .priority(Priority::Low),
    ]
}

impl Segment for Clock {
    fn read(&mut self, look: &Look, cx: &mut Context) -> Option<Reading> {
        cx.clock.tick(Duration::from_secs(if self.show_seconds { 1 } else { 60 }));
        let format = match (&self.format, self.show_seconds) {
            (Hours::TwentyFour, false) => "%H:%M",
            (Hours::TwentyFour, true) => "%H:%M:%S",
            (Hours::Twelve, false) => "%-I:%M%P",
            (Hours::Twelve, true) => "%-I:%M:%S%P",
        };
        Some(Reading::of(
            ZonedDateTime::try_from(cx.clock.wall()).ok()?.strftime(format).to_string(),
            look.muted,
        ))
    }
}

/// It stands still while the agent does, because an idle wishcraft sets no timer.
#[derive(Default)]
struct Spent(Option<Duration>);

impl Segment for Spent {
    fn handle(&mut self, event: &Event, _: &mut Context) {
        if let Event::Pi(PiEvent::SessionStart { .. } | PiEvent::AgentSettled { .. }) = event {
            self.0 = None;
        }
    }

    fn read(&mut self, look: &Look, cx: &mut Context) -> Option<Reading> {
        let open_for = cx.clock.now() - cx.session().opened?;
        if cx.session().activity.run_started().is_some() {
            self.0 = None;
        }
        let spent = *self.0.get_or_insert(open_for);
        (spent.as_secs() > 0).then(|| Reading::of(text::duration(spent), look.muted))
    }
}
