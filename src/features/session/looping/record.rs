//! A loop as .pi/loop.local.md holds it.

use std::time::Duration;

use jiff::Timestamp;

#[derive(Clone, Debug, PartialEq)]
pub struct Record {
    pub task: String,
    /// How many have been started.
    pub iteration: u32,
    pub max: u32,
    pub interval: Option<Duration>,
    pub next_run: Option<Timestamp>,
    pub session: String,
    pub started: Timestamp,
}

impl Record {
    pub fn to_text(&self) -> String {
        let fields = [
            ("active", Some("true".into())),
            ("mode", Some(if self.interval.is_some() { "timed" } else { "until-done" }.into())),
            ("iteration", Some(self.iteration.to_string())),
            ("maxIterations", Some(self.max.to_string())),
            ("intervalMs", self.interval.map(|interval| interval.as_millis().to_string())),
            ("nextRunAt", self.next_run.map(|at| format!("{at:.3}"))),
            ("sessionId", Some(self.session.clone())),
            ("startedAt", Some(format!("{:.3}", self.started))),
        ];
        let head: String =
            fields.into_iter().filter_map(|(key, value)| Some(format!("{key}: {}\n", value?))).collect();
        format!("---\n{head}---\n\n{}\n", self.task)
    }

    /// `None` for anything but an active loop.
    pub fn parse(text: &str) -> Option<Self> {
        let (head, task) = crate::base::yaml::frontmatter(text)?;
        let field = |name: &str| {
            let pairs = head.lines().filter_map(|line| line.split_once(':'));
            let (_, value) = pairs.into_iter().find(|(key, _)| key.trim().eq_ignore_ascii_case(name))?;
            Some(value.trim().trim_matches(['"', '\'']))
        };
        field("active").filter(|active| active.eq_ignore_ascii_case("true"))?;
        Some(Self {
            task: Some(task.trim().to_owned()).filter(|task| !task.is_empty())?,
            iteration: field("iteration")?.parse().ok()?,
            max: field("maxIterations")?.parse().ok()?,
            interval: field("intervalMs")
                .and_then(|millis| millis.parse::<u32>().ok())
                .filter(|millis| *millis > 0)
                .map(|millis| Duration::from_millis(millis.into())),
            next_run: field("nextRunAt").and_then(|at| at.parse().ok()),
            session: field("sessionId")?.into(),
            started: field("startedAt")?.parse().ok()?,
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    proptest! {
        #![proptest_config(seeded(200))]

        #[test]
        fn a_record_reads_back_with_either_line_ending(
            task in "[a-z](---|\n|: | |é|[a-z]){0,12}[a-z]",
            (iteration, max, seconds) in (0..999u32, 1..999u32, prop::option::of(1..2_678_400u64)),
            millis in 0..4_000_000_000_000i64,
        ) {
            let started = Timestamp::from_millisecond(millis).unwrap();
            let (interval, next_run) = (seconds.map(Duration::from_secs), seconds.map(|_| started));
            let record = Record { task, iteration, max, interval, next_run, session: "01-ab".into(), started };
            for text in [record.to_text(), record.to_text().replace('\n', "\r\n")] {
                prop_assert_eq!(Record::parse(&text), Some(record.clone()));
            }
            prop_assert_eq!(Record::parse(&record.to_text().replacen("true", "false", 1)), None);
        }
    }
}
