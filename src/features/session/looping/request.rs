//! What the words after `/loop` ask for, and what ends a loop.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use jiff::{Span, SpanRelativeTo};

use crate::base::markdown;

use crate::base::text::first_word;

pub const PROMISE: &str = "<promise>DONE</promise>";
const DEFAULT_MAX: u32 = 100;
const INTERVALS: std::ops::RangeInclusive<Duration> =
    Duration::from_secs(1)..=Duration::from_secs(31 * 86_400);

#[derive(Debug, PartialEq)]
pub enum Request {
    Status,
    Stop,
    Pause,
    Resume,
    /// An empty task stands for the default one.
    Start {
        task: String,
        max: u32,
        interval: Option<Duration>,
    },
}

pub fn parse(args: &str) -> Result<Request> {
    let mut rest = args.trim();
    match &*rest.to_lowercase() {
        "status" => return Ok(Request::Status),
        "stop" | "cancel" => return Ok(Request::Stop),
        "pause" => return Ok(Request::Pause),
        "resume" | "continue" => return Ok(Request::Resume),
        _ => {}
    }
    let (mut max, mut interval) = (None, None);
    let last = rest
        .rsplit_once(" --max")
        .and_then(|(task, value)| Some((task, value.strip_prefix([' ', '='])?.trim().parse().ok()?)));
    if let Some((task, number @ 1..)) = last {
        (rest, max) = (task.trim_end(), Some(number));
    }
    loop {
        let (first, after) = first_word(rest);
        if let Some(value) =
            first.strip_prefix("--max").filter(|value| value.is_empty() || value.starts_with('='))
        {
            let (value, after) =
                value.strip_prefix('=').map_or_else(|| first_word(after), |value| (value, after));
            let number = value.parse().ok().filter(|max| *max > 0);
            (max, rest) = (
                Some(number.with_context(|| format!("--max needs a number above 0, not {value:?}"))?),
                after,
            );
        } else if let Some((found, after)) = leading_interval(rest).filter(|_| interval.is_none()) {
            ensure!(INTERVALS.contains(&found), "A loop's interval is from 1 second to 31 days");
            (interval, rest) = (Some(found), after);
        } else {
            return Ok(Request::Start { task: rest.into(), max: max.unwrap_or(DEFAULT_MAX), interval });
        }
    }
}

/// `5m`, or after `every` also `2 hours` and `minute`. Without `every`, `2 days of logs` is a task.
fn leading_interval(text: &str) -> Option<(Duration, &str)> {
    let (first, rest) = first_word(text);
    if !first.eq_ignore_ascii_case("every") {
        return Some((duration(first)?, rest));
    }
    let (second, after_second) = first_word(rest);
    let (third, after_third) = first_word(after_second);
    let spellings = [
        (second.into(), after_second),
        (format!("{second} {third}"), after_third),
        (format!("1 {second}"), after_second),
    ];
    spellings.into_iter().find_map(|(spelling, rest)| Some((duration(&spelling)?, rest)))
}

fn duration(text: &str) -> Option<Duration> {
    let text = text.trim_end_matches([',', ':']).to_lowercase();
    let is_plain = text.starts_with(|c: char| c.is_ascii_digit()) && text.ends_with(char::is_alphabetic);
    let span: Span = text.parse().ok().filter(|_| is_plain)?;
    span.to_duration(SpanRelativeTo::days_are_24_hours()).ok()?.try_into().ok()
}

/// Whether an answer makes the promise, rather than speaks of it: on a line of its own, or as its last words.
pub fn is_promised(answer: &str) -> bool {
    let plain =
        |text: &str| text.trim_matches(|c: char| c.is_whitespace() || "*`.".contains(c)).replace(' ', "");
    let stands_alone = markdown::lines(answer)
        .any(|(line, is_fenced)| !is_fenced && plain(line).eq_ignore_ascii_case(PROMISE));
    stands_alone || answer.trim_end().ends_with(PROMISE)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    fn start(task: &str, max: u32, seconds: u64) -> Request {
        Request::Start {
            task: task.into(),
            max,
            interval: (seconds > 0).then(|| Duration::from_secs(seconds)),
        }
    }

    #[test]
    fn options_are_read_only_where_they_cannot_be_the_task() {
        let cases = [
            (" Status ", Request::Status),
            ("status page is broken", start("status page is broken", 100, 0)),
            ("stop the leak", start("stop the leak", 100, 0)),
            ("", start("", 100, 0)),
            ("5m check it --max 2", start("check it", 2, 300)),
            ("5m", start("", 100, 300)),
            ("1h30m --max=3 look", start("look", 3, 5400)),
            ("--max 25 every 2 Hours, check\n  twice", start("check\n  twice", 25, 7200)),
            ("every 1.5 hours check", start("check", 100, 5400)),
            ("every day check", start("check", 100, 86_400)),
            ("every 30s 5m is too slow", start("5m is too slow", 100, 30)),
            ("every test must pass", start("every test must pass", 100, 0)),
            ("2 days of logs", start("2 days of logs", 100, 0)),
            ("12:30:00 is when it fails", start("12:30:00 is when it fails", 100, 0)),
            ("make it poll every 5 minutes", start("make it poll every 5 minutes", 100, 0)),
        ];
        for (args, request) in cases {
            assert_eq!(parse(args).unwrap(), request, "{args}");
        }
        for args in ["--max", "--max 0 x", "--max many x", "0s x", "500ms x", "every 90 days x"] {
            assert!(parse(args).is_err(), "{args}");
        }
    }

    #[test]
    fn speaking_of_the_promise_is_not_making_it() {
        for answer in [
            "All green.\n\n<promise>DONE</promise>\n",
            "Fixed. <promise>DONE</promise>",
            "**<promise>DONE</promise>**\nBye",
        ] {
            assert!(is_promised(answer), "{answer}");
        }
        for answer in [
            "I will say <promise>DONE</promise> later.",
            "I cannot say `<promise>DONE</promise>`.",
            "```\n<promise>DONE</promise>\n```\nis the format",
            "~~~\n<promise>DONE</promise>\n~~~",
            "````md\n```\n<promise>DONE</promise>\n```\n````",
        ] {
            assert!(!is_promised(answer), "{answer}");
        }
    }

    proptest! {
        #![proptest_config(seeded(500))]

        #[test]
        fn the_task_is_always_as_it_was_typed(args in "((--max|every|5m|2|hours|=|é|x)[ \n]?){0,6}") {
            if let Ok(Request::Start { task, max, .. }) = parse(&args) {
                prop_assert!(args.contains(&task) && max > 0);
            }
        }
    }
}
