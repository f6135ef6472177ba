//! Follows each answer from its request to its end, and says how fast it goes.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use super::estimate::{self, Scale};
use super::ring::Ring;
use crate::pi::protocol::{Delta, Usage};
use crate::pi::session::Totals;

/// Over less time than this, a rate says more about batching than about the model.
pub const SHORTEST_WINDOW: Duration = Duration::from_millis(500);
/// A silence this short is the gap between two chunks, and does not pull the rate down.
const GRACE: Duration = Duration::from_millis(400);
/// A shorter wait is mostly the time that events take to reach us.
const SHORTEST_WAIT: Duration = Duration::from_millis(50);

/// Tokens a second.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rates {
    pub output: f64,
    /// The prompt, over the wait for the first token.
    pub input: Option<f64>,
}

#[derive(Clone, Copy, Debug)]
pub struct Answer {
    pub rates: Rates,
    pub tokens: f64,
    /// Whether `tokens` is the provider's count rather than ours.
    pub is_counted: bool,
    pub wait: Duration,
    pub writing: Duration,
}

struct Request {
    sent: Instant,
    model: String,
    prompt_tokens: Option<f64>,
    stream: Option<Stream>,
}

/// Times are on the meter's clock, and tokens are guesses before any scale.
#[derive(Default)]
struct Stream {
    first: Duration,
    latest: Duration,
    tokens: f64,
    in_first_batch: f64,
    thinking: f64,
}

/// Its clock runs only while a request is open, so the ring holds answers and not the pauses between.
#[derive(Default)]
pub struct Meter {
    pub ring: Ring,
    pub last: Option<Answer>,
    /// The clock when the open request was sent, or where it stands without one.
    elapsed: Duration,
    request: Option<Request>,
    scales: BTreeMap<String, Scale>,
}

impl Meter {
    pub fn clock(&self, now: Instant) -> Duration {
        self.elapsed + self.request.as_ref().map_or(Duration::ZERO, |request| now - request.sent)
    }

    pub fn begin(&mut self, model: &str, prompt_tokens: Option<f64>, now: Instant) {
        self.end(None, now);
        self.ring.mark(self.elapsed);
        self.request = Some(Request { sent: now, model: model.into(), prompt_tokens, stream: None });
    }

    pub fn add(&mut self, update: &Delta, now: Instant) {
        let (at, tokens) = (self.clock(now), estimate::tokens(&update.delta));
        let Some(request) = self.request.as_mut().filter(|_| tokens > 0.0) else { return };
        let scale = self.scales.get(&request.model).copied().unwrap_or_default();
        let batch = self.ring.add(at, scale.apply(tokens)).max(self.elapsed);
        let stream = request.stream.get_or_insert(Stream { first: batch, ..Stream::default() });
        stream.latest = batch;
        stream.tokens += tokens;
        if batch == stream.first {
            stream.in_first_batch += tokens;
        }
        if update.kind.starts_with("thinking") {
            stream.thinking += tokens;
        }
    }

    /// The usage corrects this answer's average and later guesses. It never enters the ring.
    pub fn end(&mut self, usage: Option<Usage>, now: Instant) {
        let sent = self.elapsed;
        self.elapsed = self.clock(now);
        let Some(Request { model, prompt_tokens, stream: Some(stream), .. }) = self.request.take() else {
            return;
        };
        let usage = usage.unwrap_or_default();
        // Thinking is often hidden or summarised, so where it is counted apart, only the rest compares.
        let reasoning = usage.reasoning.unwrap_or(0.0);
        let left_out = if reasoning > 0.0 { stream.thinking } else { 0.0 };
        let reported = usage.output.unwrap_or(0.0) - reasoning;
        let scale = self.scales.entry(model).or_default();
        let is_credible = scale.learn(stream.tokens - left_out, reported);
        let tokens = if is_credible { reported + scale.apply(left_out) } else { scale.apply(stream.tokens) };

        // The first batch took time to write too: as much as the rest suggests, and at most the wait.
        let (wait, span) = (stream.first - sent, stream.latest - stream.first);
        let lead = span.as_secs_f64() * stream.in_first_batch / (stream.tokens - stream.in_first_batch);
        let writing = span + Duration::try_from_secs_f64(lead).map_or(wait, |lead| lead.min(wait));
        let spent = Totals::from(usage);
        let prompt = Some((spent.tokens() - spent.output) as f64).filter(|tokens| *tokens > 0.0);
        let rates = Rates {
            output: tokens / writing.max(SHORTEST_WINDOW).as_secs_f64(),
            input: input_rate(prompt.or(prompt_tokens), wait),
        };
        self.last = Some(Answer { rates, tokens, is_counted: is_credible && left_out == 0.0, wait, writing });
    }

    pub fn is_streaming(&self) -> bool {
        self.request.as_ref().is_some_and(|request| request.stream.is_some())
    }

    /// The rates of the answer that is streaming, once there is enough of it to measure.
    pub fn live(&self, window: Duration, now: Instant) -> Option<Rates> {
        let request = self.request.as_ref()?;
        let (stream, at) = (request.stream.as_ref()?, self.clock(now));
        let end = stream.latest.max(at.saturating_sub(GRACE));
        let age = Some(end - stream.first).filter(|age| *age >= GRACE)?;
        // A young answer is measured over its own length, and never together with the one before.
        let window = window.min(age.max(SHORTEST_WINDOW));
        let own = window.min(end - self.elapsed);
        Some(Rates {
            output: self.ring.rate(end, own) * own.div_duration_f64(window),
            input: input_rate(request.prompt_tokens, stream.first - self.elapsed),
        })
    }
}

fn input_rate(prompt_tokens: Option<f64>, wait: Duration) -> Option<f64> {
    Some(prompt_tokens? / wait.max(SHORTEST_WAIT).as_secs_f64())
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    struct Run {
        meter: Meter,
        now: Instant,
    }

    impl Run {
        fn new() -> Self {
            Self { meter: Meter::default(), now: Instant::now() }
        }

        fn ask(&mut self, model: &str, wait: Duration) -> &mut Self {
            self.meter.begin(model, Some(3_000.0), self.now);
            self.now += wait;
            self
        }

        /// Guessed at 40 tokens a second.
        fn stream(&mut self, kind: &str, seconds: u32) -> &mut Self {
            for _ in 0..seconds * 20 {
                self.now += SECOND / 20;
                self.meter.add(&Delta { kind: kind.into(), delta: "日本".into() }, self.now);
            }
            self
        }

        fn live(&self) -> Option<f64> {
            self.meter.live(SECOND, self.now).map(|rates| rates.output.round())
        }

        fn end(&mut self, output: f64, reasoning: Option<f64>) -> Answer {
            let usage = Usage { input: Some(8_000.0), output: Some(output), reasoning, ..Usage::default() };
            self.meter.end(Some(usage), self.now);
            self.meter.last.unwrap()
        }
    }

    #[test]
    fn a_stream_reads_its_rate_and_a_stall_reads_zero() {
        let mut run = Run::new();
        assert_eq!(run.ask("a", SECOND).live(), None);
        assert_eq!(run.stream("text_delta", 2).live(), Some(40.0));
        run.now += GRACE;
        assert_eq!(run.live(), Some(40.0));
        run.now += SECOND;
        assert_eq!(run.live(), Some(0.0));
    }

    #[test]
    fn usage_calibrates_that_model_and_leaves_the_ring_alone() {
        let mut run = Run::new();
        let answer = run.ask("a", SECOND * 39 / 20).stream("text_delta", 30).end(1_800.0, None);
        assert_eq!((answer.rates.output.round(), answer.rates.input), (60.0, Some(4_000.0)));
        assert_eq!(run.meter.ring.rate(run.meter.clock(run.now), SECOND).round(), 40.0);
        assert_eq!(run.ask("a", SECOND).stream("toolcall_delta", 2).live(), Some(59.0));
        assert_eq!(run.ask("b", SECOND).stream("thinking_delta", 2).live(), Some(40.0));
    }

    #[test]
    fn hidden_thinking_does_not_count_as_speed() {
        for (reasoning, is_counted) in [(Some(5_000.0), true), (None, false)] {
            let answer = Run::new().ask("a", 60 * SECOND).stream("text_delta", 2).end(5_080.0, reasoning);
            assert_eq!((answer.rates.output.round(), answer.is_counted), (40.0, is_counted));
        }
    }

    #[test]
    fn an_answer_in_one_lump_counts_for_its_whole_wait() {
        let mut run = Run::new();
        let now = run.ask("a", 20 * SECOND).now;
        run.meter.add(&Delta { kind: "toolcall_delta".into(), delta: "日".repeat(2_000) }, now);
        run.now += 2 * GRACE;
        // Only the first fifth of the window still reaches back to the wait.
        assert_eq!(run.live().map(f64::round), Some(20.0));
        assert_eq!(run.end(2_000.0, None).rates.output, 100.0);
    }

    #[test]
    fn the_clock_stands_still_between_answers() {
        let mut run = Run::new();
        run.ask("a", SECOND).stream("text_delta", 1).end(40.0, None);
        assert_eq!(run.meter.clock(run.now + 600 * SECOND), 2 * SECOND);
    }
}
