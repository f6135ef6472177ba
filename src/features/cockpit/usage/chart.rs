//! One bar a day, up to today.

use jiff::ToSpan;
use jiff::civil::Date;
use ratatui::text::{Line, Span};

use super::report::{Period, Report};
use crate::base::text;
use crate::pi::session::Totals;
use crate::ui::look::Look;

const MOST_DAYS: usize = 31;

#[derive(Clone, Copy, PartialEq)]
pub enum Measure {
    Tokens,
    Cost,
}

impl Measure {
    pub fn of(self, spent: &Totals) -> f64 {
        if self == Self::Cost { spent.cost } else { spent.tokens() as f64 }
    }

    fn show(self, amount: f64) -> String {
        if self == Self::Cost { text::money("$", amount) } else { text::count(amount as u64) }
    }
}

pub struct Chart<'a> {
    pub report: &'a Report,
    pub measure: Measure,
    /// Its days are underlined.
    pub period: Period,
    pub look: &'a Look,
}

impl Chart<'_> {
    /// `height` rows of bars, then the axis and the dates.
    pub fn lines(&self, width: usize, height: usize) -> Vec<Line<'static>> {
        let Self { report, measure, period, look } = *self;
        let amount = |day: &Date| report.days.get(day).map_or(0.0, |spent| measure.of(spent));
        let peak_of = |days: &[Date]| days.iter().map(amount).fold(0.0, f64::max);
        let days: Vec<Date> =
            (0..MOST_DAYS as i64).rev().map(|ago| report.date.saturating_sub(ago.days())).collect();
        let margin = measure.show(peak_of(&days)).len().max(6) + 1;
        let room = width.saturating_sub(margin);
        let pitch = if room >= 3 * 24 { 3 } else { 2 };
        let days = &days[MOST_DAYS - ((room + 1) / pitch).clamp(1, MOST_DAYS)..];
        let peak = peak_of(days);
        let label = |text: &str| Span::styled(format!("{text:>0$} ", margin - 1), look.muted);

        let steps: Vec<char> = look.pick(" ▁▂▃▄▅▆▇█", " .:#").chars().collect();
        let per_row = steps.len() - 1;
        let level = |day: &Date| match amount(day) {
            ..=0.0 => 0,
            amount => ((amount / peak * (height * per_row) as f64).round() as usize).max(1),
        };
        let mut lines = Vec::new();
        for row in (0..height).rev() {
            let bar = |day: &Date| {
                steps[level(day).saturating_sub(row * per_row).min(per_row)].to_string().repeat(pitch - 1)
            };
            let bars = days.iter().map(bar).collect::<Vec<_>>().join(" ");
            let color =
                if look.has_tints() { look.hue(row as f32 / height as f32).into() } else { look.primary };
            let scale = if row + 1 == height && peak > 0.0 { measure.show(peak) } else { String::new() };
            lines.push(Line::from(vec![label(&scale), Span::styled(bars, color)]));
        }

        let rule = |day: &Date| {
            let length = pitch - usize::from(*day == report.date);
            match period.includes(*day, report.date) {
                true => Span::styled(look.pick("━", "=").repeat(length), look.text),
                false => Span::styled(look.pick("─", "-").repeat(length), look.dim),
            }
        };
        lines.push(std::iter::once(label("")).chain(days.iter().map(rule)).collect());
        lines.push(Line::from(vec![label(""), Span::styled(dates(days, pitch), look.muted)]));
        lines
    }
}

/// Each Monday's date under its bar, and `today` under the last.
fn dates(days: &[Date], pitch: usize) -> String {
    const LAST: &str = "today";
    let room = (days.len() * pitch - 1).saturating_sub(LAST.len());
    let mut row = String::new();
    for (index, day) in days.iter().enumerate().filter(|(_, day)| day.weekday().to_monday_zero_offset() == 0)
    {
        let date = day.strftime("%b %-d").to_string();
        if index * pitch + date.len() < room {
            row = format!("{row:<0$}{date}", index * pitch);
        }
    }
    format!("{row:<room$}{LAST}")
}
