//! Guessing tokens from text, and learning from the counts that providers report.

use std::ops::RangeInclusive;

use unicode_width::UnicodeWidthChar;

/// Tokenizers differ by this much. A count further off includes something that was never streamed.
const CREDIBLE: RangeInclusive<f64> = 0.4..=2.5;
/// An answer of this many tokens moves the scale half of the way to its own.
const HALF_WEIGHT: f64 = 100.0;

/// Each character has a weight of its own, so it does not matter where a stream is cut.
pub fn tokens(text: &str) -> f64 {
    let weight = |c: char| match c {
        'a'..='z' | 'A'..='Z' | ' ' => 0.22,
        _ if c.is_ascii() => 0.55,
        // CJK and emoji.
        _ if c.width() == Some(2) => 1.0,
        _ => 0.4,
    };
    text.chars().map(weight).sum()
}

/// One model's real tokens for each guessed one.
#[derive(Clone, Copy)]
pub struct Scale(f64);

impl Default for Scale {
    fn default() -> Self {
        Self(1.0)
    }
}

impl Scale {
    pub fn apply(self, guessed: f64) -> f64 {
        guessed * self.0
    }

    /// Returns whether the report was credible. If not, nothing is learned.
    pub fn learn(&mut self, guessed: f64, reported: f64) -> bool {
        let ratio = reported / guessed;
        let is_credible = CREDIBLE.contains(&ratio);
        if is_credible {
            self.0 += (ratio - self.0) * reported / (reported + HALF_WEIGHT);
        }
        is_credible
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    #[test]
    fn a_word_or_a_cjk_character_is_about_a_token() {
        assert_eq!(tokens("The quick brown fox jumps over the lazy dog.").round(), 10.0);
        assert_eq!(tokens("日本語の文章です한국"), 10.0);
    }

    proptest! {
        #![proptest_config(seeded(200))]

        #[test]
        fn cutting_a_text_keeps_its_tokens(head in ".{0,20}", tail in ".{0,20}") {
            prop_assert!((tokens(&(head.clone() + &tail)) - tokens(&head) - tokens(&tail)).abs() < 1e-9);
        }

        #[test]
        fn no_report_makes_the_scale_absurd(reports in prop::collection::vec((0..400u32, -10..2_000i32), 0..20)) {
            let mut scale = Scale::default();
            for (guessed, reported) in reports {
                scale.learn(guessed.into(), reported.into());
                prop_assert!(CREDIBLE.contains(&scale.apply(1.0)));
            }
        }
    }
}
