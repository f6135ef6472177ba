//! The running total of tokens over the last few minutes, from which any rate can be read.

use std::collections::VecDeque;
use std::time::Duration;

/// More than the widest chart shows.
const KEPT: Duration = Duration::from_secs(120);
/// Tokens this close together came in one of the bridge's batches.
const SAME_BATCH: Duration = Duration::from_millis(25);

#[derive(Clone, Copy)]
struct Point {
    at: Duration,
    total: f64,
}

/// Between two points the total rises evenly. So what arrives in one lump after a silence counts
/// for the whole silence, which is when the model wrote it.
#[derive(Default)]
pub struct Ring(VecDeque<Point>);

impl Ring {
    /// Says that nothing before `at` belongs to what comes next.
    pub fn mark(&mut self, at: Duration) {
        if self.0.back().is_none_or(|last| last.at < at) {
            self.0.push_back(Point { at, total: self.0.back().map_or(0.0, |last| last.total) });
        }
        while self.0.get(1).is_some_and(|next| next.at + KEPT < at) {
            self.0.pop_front();
        }
    }

    /// Returns the time of the batch that the tokens joined.
    pub fn add(&mut self, at: Duration, tokens: f64) -> Duration {
        let mut newest = self.0.iter().rev();
        let batch = newest.next().zip(newest.next()).filter(|(last, before)| last.total > before.total);
        if batch.is_none_or(|(last, _)| last.at + SAME_BATCH <= at) {
            self.mark(at);
        }
        self.0.back_mut().map_or(at, |last| {
            last.total += tokens;
            last.at
        })
    }

    /// Tokens a second in the `window` that ends at `end`.
    pub fn rate(&self, end: Duration, window: Duration) -> f64 {
        (self.total(end) - self.total(end.saturating_sub(window))).max(0.0) / window.as_secs_f64()
    }

    fn total(&self, at: Duration) -> f64 {
        let next = self.0.partition_point(|point| point.at <= at);
        match (next.checked_sub(1).map(|index| self.0[index]), self.0.get(next)) {
            (Some(from), Some(to)) => {
                from.total + (to.total - from.total) * (at - from.at).div_duration_f64(to.at - from.at)
            }
            (from, to) => from.or(to.copied()).map_or(0.0, |point| point.total),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    const fn ms(millis: u64) -> Duration {
        Duration::from_millis(millis)
    }

    fn ring_of(steps: impl IntoIterator<Item = (u64, f64)>) -> (Ring, Duration) {
        let (mut ring, mut at) = (Ring::default(), Duration::ZERO);
        ring.mark(at);
        for (gap, tokens) in steps {
            at += ms(gap);
            ring.add(at, tokens);
        }
        (ring, at)
    }

    #[test]
    fn a_long_stream_takes_bounded_room() {
        let (ring, end) = ring_of(std::iter::repeat_n((1, 0.1), 300_000));
        assert!(ring.0.len() < 5_000, "{}", ring.0.len());
        assert_eq!(ring.rate(end - ms(100_000), ms(1_000)).round(), 100.0);
    }

    proptest! {
        #![proptest_config(seeded(200))]

        #[test]
        fn a_steady_stream_reads_the_same_however_it_is_cut(
            gaps in prop::collection::vec(25..3_000u64, 1..30),
            window in 500..=5_000u64,
            rate in 1.0..2_000.0f64,
        ) {
            let (ring, end) = ring_of(gaps.iter().chain([&5_000]).map(|gap| (*gap, rate * *gap as f64 / 1e3)));
            prop_assert!((ring.rate(end, ms(window)) - rate).abs() < 1e-6);
            prop_assert_eq!(ring.rate(end + ms(window), ms(window)), 0.0);
        }

        #[test]
        fn no_token_is_lost_or_counted_twice(steps in prop::collection::vec((0..400u64, 0.0..500.0f64), 0..80)) {
            let (ring, end) = ring_of([(1, 0.0)].into_iter().chain(steps.iter().copied()));
            let counted: f64 = (1..=end.as_secs() + 1).map(|second| ring.rate(ms(second * 1_000), ms(1_000))).sum();
            prop_assert!((counted - steps.iter().map(|(_, tokens)| tokens).sum::<f64>()).abs() < 1e-6);
        }
    }
}
