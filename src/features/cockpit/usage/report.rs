//! The sums: by period, by model and by day.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::Range;

use foldhash::fast::FixedState;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use jiff::{Timestamp, ToSpan, ZonedDateTime};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::summary::FileSummary;
use crate::base::text;
use crate::pi::session::Totals;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Period {
    Session,
    Today,
    Week,
    Month,
    AllTime,
}

impl Period {
    pub const ALL: [Self; 5] = [Self::Session, Self::Today, Self::Week, Self::Month, Self::AllTime];

    /// As `/usage` takes it.
    pub fn word(self) -> &'static str {
        ["session", "today", "week", "month", "all"][self as usize]
    }

    pub fn title(self) -> &'static str {
        ["Session", "Today", "This week", "This month", "All time"][self as usize]
    }

    /// A week starts on Monday, as in ISO 8601.
    pub fn includes(self, day: Date, today: Date) -> bool {
        let first = match self {
            Self::Session => return false,
            Self::Today => today,
            Self::Week => today.saturating_sub(today.weekday().to_monday_zero_offset().days()),
            Self::Month => today.first_of_month(),
            Self::AllTime => return true,
        };
        (first..=today).contains(&day)
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ByModel(pub BTreeMap<String, Totals>);

impl ByModel {
    pub fn add(&mut self, model: Option<&str>, spent: Totals) {
        let name = text::printable(model.unwrap_or("(tools and summaries)"));
        *self.0.entry(name.into()).or_default() += spent;
    }

    pub fn total(&self) -> Totals {
        let mut total = Totals::default();
        self.0.values().for_each(|spent| total += *spent);
        total
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Report {
    /// The day that it calls today.
    pub date: Date,
    pub models: BTreeMap<Period, ByModel>,
    pub days: BTreeMap<Date, Totals>,
    /// Files that could not be counted, in whole or in part.
    pub problems: Vec<String>,
}

impl Report {
    /// An entry counts once, however many of the files hold a copy of it.
    pub fn new(summaries: &[&FileSummary], session: Option<&FileSummary>, now: &ZonedDateTime) -> Self {
        let models = Period::ALL.map(|period| (period, ByModel::default())).into();
        let mut report = Self { date: now.date(), models, days: BTreeMap::new(), problems: Vec::new() };
        for ((day, model), spent) in sum_by_day(summaries, now.time_zone()) {
            *report.days.entry(day).or_default() += spent;
            let periods = report.models.iter_mut().filter(|(period, _)| period.includes(day, now.date()));
            periods.for_each(|(_, by_model)| by_model.add(model, spent));
        }
        for ((_, model), spent) in sum_by_day(session.as_slice(), now.time_zone()) {
            report.models.entry(Period::Session).or_default().add(model, spent);
        }
        report
    }

    pub fn total(&self, period: Period) -> Totals {
        self.models.get(&period).map(ByModel::total).unwrap_or_default()
    }

    /// Its own fields, after the totals and hit rates that follow from them.
    pub fn to_json(&self) -> Value {
        let totals = BTreeMap::from(Period::ALL.map(|period| (period, self.total(period))));
        let rates: BTreeMap<_, _> = totals.iter().map(|(period, total)| (period, total.hit_rate())).collect();
        let mut whole = Value::Object(Map::new());
        for part in [json!(totals), json!({ "hitRate": rates }), json!(self)] {
            crate::config::merge(&mut whole, &part);
        }
        whole
    }
}

fn sum_by_day<'a>(
    summaries: &[&'a FileSummary],
    zone: &TimeZone,
) -> BTreeMap<(Date, Option<&'a str>), Totals> {
    let groups = || summaries.iter().flat_map(|summary| &summary.by_model);
    let count = groups().map(|(_, charges)| charges.len()).sum();
    let mut seen = HashSet::with_capacity_and_hasher(count, FixedState::default());
    let mut sums = HashMap::<_, Totals, _>::with_hasher(FixedState::default());
    let mut day = Day { date: Date::ZERO, span: 0..0 };
    for (model, charges) in groups() {
        // A day's charges lie together, so the calendar and the map are asked once for all of them.
        let mut rest = &charges[..];
        while let Some(first) = rest.first() {
            if !day.span.contains(&first.at) {
                day = Day::around(first.at, zone);
            }
            let length = 1 + rest[1..].iter().take_while(|charge| day.span.contains(&charge.at)).count();
            let sum = sums.entry((day.date, model.as_deref())).or_default();
            for charge in
                rest[..length].iter().filter(|charge| seen.insert(u64::from_le_bytes(charge.fingerprint)))
            {
                *sum += charge.spent;
            }
            rest = &rest[length..];
        }
    }
    sums.into_iter().filter(|(_, sum)| *sum != Totals::default()).collect()
}

/// A local day, which is not always 24 hours long.
pub struct Day {
    pub date: Date,
    /// In milliseconds since the epoch.
    pub span: Range<i64>,
}

impl Day {
    pub fn around(millisecond: i64, zone: &TimeZone) -> Self {
        let date = zone.to_datetime(Timestamp::from_millisecond(millisecond).unwrap_or_default()).date();
        Self::of(date, zone)
    }

    pub fn of(date: Date, zone: &TimeZone) -> Self {
        let start = |date: Date| zone.to_timestamp(date.into()).map(Timestamp::as_millisecond);
        let span = start(date).and_then(|first| Ok(first..start(date.tomorrow()?)?));
        Self { date, span: span.unwrap_or_default() }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::super::entry::tests::spending;
    use super::*;
    use crate::testing::seeded;

    #[test]
    fn weeks_start_on_monday_even_across_a_new_year() {
        let periods = |day: &str| {
            let includes =
                |period: &Period| period.includes(day.parse().unwrap(), jiff::civil::date(2027, 1, 3));
            Period::ALL.into_iter().filter(includes).map(Period::word).collect::<Vec<_>>().join(" ")
        };
        let days = ["2026-12-27", "2026-12-28", "2027-01-01", "2027-01-03", "2027-01-04"];
        assert_eq!(days.map(periods), ["all", "week all", "week month all", "today week month all", "all"]);
    }

    proptest! {
        #![proptest_config(seeded(100))]

        /// The clocks go back in this zone within the month that the entries span.
        #[test]
        fn copies_count_once_on_their_local_day(mut all in prop::collection::vec(spending(), 1..60), forks: [prop::sample::Index; 2]) {
            all.sort_by_key(|spending| spending.at);
            let now = Timestamp::UNIX_EPOCH.to_zoned_datetime(TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").unwrap());
            let summaries = [forks[0].index(all.len()), all.len(), forks[1].index(all.len())].map(|length| {
                let mut summary = FileSummary::default();
                summary.by_model.push((None, all[..length].iter().map(|spending| spending.charge()).collect()));
                summary
            });
            let mut days = BTreeMap::<Date, Totals>::new();
            for spending in &all {
                *days.entry(now.time_zone().to_datetime(spending.at).date()).or_default() += spending.spent;
            }
            prop_assert_eq!(Report::new(&summaries.each_ref(), None, &now).days, days);
        }
    }
}
