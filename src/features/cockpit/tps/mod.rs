//! Tokens a second: the `tps` segment, its status and its chart, all read from one meter.

mod chart;
mod estimate;
mod meter;
mod page;
mod ring;

use std::rc::Rc;
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, de};

use self::meter::{Meter, Rates};
use crate::api::segment::{Priority, Reading, SegmentSpec, SharedOptions};
use crate::api::{Completion, Context, Declare, Event, Feature, Finding, Level, Severity};
use crate::base::text;
use crate::pi::protocol::PiEvent;
use crate::ui::look::{Look, MotionLevel};

const ID: &str = "tps";
const VARIABLE: &str = "POWERLINE_TPS";
/// Each change of a status makes pi draw.
const STATUS_GAP: Duration = Duration::from_secs(1);
const SHORTEST_WINDOW_MS: u64 = meter::SHORTEST_WINDOW.as_millis() as u64;
const LONGEST_WINDOW_MS: u64 = 5_000;

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct Options {
    /// How many milliseconds of the stream the live rate averages.
    #[serde(deserialize_with = "window_ms")]
    #[schemars(range(min = SHORTEST_WINDOW_MS, max = LONGEST_WINDOW_MS))]
    window_ms: u64,
}

impl Default for Options {
    fn default() -> Self {
        Self { window_ms: 1_000 }
    }
}

fn window_ms<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u64, D::Error> {
    match u64::deserialize(deserializer)? {
        millis @ SHORTEST_WINDOW_MS..=LONGEST_WINDOW_MS => Ok(millis),
        other => Err(de::Error::custom(format!(
            "expected {SHORTEST_WINDOW_MS} to {LONGEST_WINDOW_MS}, not {other}"
        ))),
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Source {
    Live,
    LastAnswer,
    Override,
}

/// The meter at one moment.
#[derive(Clone, Copy)]
struct Sample {
    clock: Duration,
    shown: Option<(Rates, Source)>,
}

#[derive(Default)]
pub struct Tps {
    meter: Meter,
    options: SharedOptions<Options>,
    /// What `/tps` has chosen, which outranks the variable. `Some(None)` is the measured rate.
    chosen: Option<Option<f64>>,
    from_variable: Option<f64>,
    /// What shows during a beat of the stream.
    held: Option<(u64, Sample)>,
    status: Option<(String, Instant)>,
}

impl Feature for Tps {
    fn declare(declare: &mut Declare<Self>) {
        let build = |options| {
            let options = Rc::new(options);
            move |look: &Look, cx: &mut Context| cx.state::<Self>().borrow_mut().read(&options, look, cx)
        };
        let about = "Tokens a second, out and in: live while an answer streams, then its average";
        declare.segment(SegmentSpec::new(ID, about, build).icon("\u{f0e7}", "tps", "tps").page(ID));
        declare
            .command("tps [<rate>|auto]", "Chart tokens a second, or show a fixed rate", Self::run)
            .completion(|_, typed, _| {
                // With nothing typed, Enter should open the chart and not pick a suggestion.
                let auto = Completion::new("auto", "Show the measured rate again");
                (!typed.trim().is_empty()).then_some(auto).into_iter().collect()
            });
        declare
            .page(ID, "Tokens/s", 't', "A live chart of the model's speed", |_, _, _| Box::new(page::Page));
        declare.status("powerline.tps", Self::status);
        declare.check(|_, _| {
            let finding = |error| Finding::new(Severity::Warning, ID, format!("{error:#}"));
            variable().err().map(finding).into_iter().collect()
        });
    }

    fn handle(&mut self, event: &Event, cx: &mut Context) {
        match event {
            Event::Settings => {
                self.options.configure(ID, cx);
                self.from_variable = variable().unwrap_or_default();
            }
            Event::Pi(event) => self.follow(event, cx),
            _ => {}
        }
    }
}

impl Tps {
    fn follow(&mut self, event: &PiEvent, cx: &Context) {
        let (session, now) = (cx.session(), cx.clock.now());
        match event {
            PiEvent::TurnStart => {
                let model = session.facts.model.as_ref().map_or("", |model| &model.id);
                // Before the first answer, pi's figure for the context rests on no real count.
                let prompt = session.last_answer.as_ref().and_then(|_| session.facts.context?.tokens);
                self.meter.begin(model, prompt, now);
            }
            PiEvent::MessageUpdate { assistant_message_event: update } => self.meter.add(update, now),
            PiEvent::MessageEnd { message } if message.role == "assistant" => {
                self.meter.end(message.usage, now)
            }
            PiEvent::AgentEnd | PiEvent::SessionShutdown { .. } => self.meter.end(None, now),
            _ => {}
        }
        self.held.take_if(|_| !self.meter.is_streaming());
    }

    fn run(&mut self, args: &str, cx: &mut Context) -> Result<()> {
        let rate = match &*args.to_lowercase() {
            "" => {
                cx.ui.show_page(ID, "");
                return Ok(());
            }
            "auto" | "clear" | "off" => None,
            _ => Some(parse_rate(args).context("/tps takes a rate, or auto")?),
        };
        (self.chosen, self.held) = (Some(rate), None);
        let news = rate.map_or("The token rate is measured again".into(), |rate| {
            format!("The token rate shows {} until /tps auto", figure(rate))
        });
        cx.ui.notify(Level::Info, &news);
        Ok(())
    }

    fn window(&self) -> Duration {
        Duration::from_millis(self.options.get().window_ms)
    }

    fn measure(&self, now: Instant) -> Sample {
        let fixed = self.chosen.unwrap_or(self.from_variable);
        let shown = (fixed.map(|output| (Rates { output, input: None }, Source::Override)))
            .or_else(|| Some((self.meter.live(self.window(), now)?, Source::Live)))
            .or_else(|| Some((self.meter.last?.rates, Source::LastAnswer)));
        Sample { clock: self.meter.clock(now), shown }
    }

    /// What to show now. It changes on a beat slow enough to read, and only a stream sets a timer.
    fn sample(&mut self, cx: &mut Context) -> Sample {
        let fresh = self.measure(cx.clock.now());
        if !self.meter.is_streaming() {
            return fresh;
        }
        let frames = match cx.ui.look().motion_level {
            MotionLevel::Full => 2,
            MotionLevel::Reduced => 4,
            MotionLevel::Functional | MotionLevel::Off => 8,
        };
        let beat = cx.clock.tick(frames * MotionLevel::FRAME);
        self.held.take_if(|(held_for, _)| *held_for != beat);
        self.held.get_or_insert((beat, fresh)).1
    }

    fn read(&mut self, options: &Rc<Options>, look: &Look, cx: &mut Context) -> Option<Reading> {
        self.options.show(options);
        let (rates, source) = self.sample(cx).shown?;
        let color = if source == Source::LastAnswer { look.muted } else { look.primary };
        let output = format!("{}{}", look.pick("↓", "out "), figure(rates.output));
        let input = rates.input.map(|rate| format!(" {}{}", look.pick("↑", "in "), figure(rate)));
        Some(Reading::of(output, color).and(Priority::Low, input.unwrap_or_default(), color))
    }

    fn status(&mut self, cx: &mut Context) -> Option<String> {
        let now = cx.clock.now();
        if self.meter.is_streaming() {
            cx.clock.tick(STATUS_GAP);
        }
        let current = format!("{:.0}", self.measure(now).shown.map_or(0.0, |(rates, _)| rates.output));
        match &self.status {
            Some((published, _)) if *published == current => {}
            Some((_, since)) if now < *since + STATUS_GAP => cx.clock.wake_at(*since + STATUS_GAP),
            _ => self.status = Some((current, now)),
        }
        self.status.as_ref().map(|(published, _)| published.clone())
    }
}

fn variable() -> Result<Option<f64>> {
    let written = std::env::var(VARIABLE).ok().filter(|written| !written.trim().is_empty());
    written.map(|written| parse_rate(&written).with_context(|| format!("{VARIABLE} is ignored"))).transpose()
}

fn parse_rate(written: &str) -> Result<f64> {
    let rate = written.trim().parse().ok().filter(|rate| (0.0..=1e9).contains(rate)).map(f64::abs);
    rate.with_context(|| format!("{:?} is not a number from 0 to a billion", text::headline(written)))
}

/// A rate in at most four columns.
fn figure(rate: f64) -> String {
    match (rate * 10.0).round() as u64 {
        tenths @ ..100 if tenths % 10 != 0 => format!("{}.{}", tenths / 10, tenths % 10),
        _ => text::count(rate.round() as u64),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    #[test]
    fn figures_keep_a_decimal_only_where_it_matters() {
        assert_eq!([0.0, 0.44, 2.0, 9.96, 42.4, 1_234.0].map(figure), ["0", "0.4", "2", "10", "42", "1.2k"]);
    }

    proptest! {
        #![proptest_config(seeded(300))]

        #[test]
        fn an_override_is_short_or_refused_by_name(written in "-?[0-9]{0,11}(\\.[0-9]|e[0-9]{1,3})?|inf|NaN|[a-z]{1,4}") {
            match parse_rate(&written) {
                Ok(rate) => prop_assert!(rate.is_sign_positive() && figure(rate).len() <= 4),
                Err(error) => prop_assert!(error.to_string().contains(&written)),
            }
        }
    }
}
