//! A report as lines of text, for the Deck and for the command line.

use ratatui::style::{Style, Stylize};
use ratatui::text::{Line, Span};

use super::budget::Budget;
use super::chart::{Chart, Measure};
use super::report::{Period, Report};
use crate::api::views::heading;
use crate::base::text;
use crate::pi::session::Totals;
use crate::ui::draw;
use crate::ui::look::Look;

/// The pointer and the longest title of a period.
const LABEL_WIDTH: usize = 12;
const MOST_PROBLEMS: usize = 5;

struct Column {
    title: &'static str,
    width: usize,
    show: fn(&Totals) -> String,
}

/// Where these do not fit, the chosen period's stand under the table.
const PARTS: [Column; 4] = [
    Column { title: "Input", width: 6, show: |spent| text::count(spent.input) },
    Column { title: "Output", width: 8, show: |spent| text::count(spent.output) },
    Column { title: "Read", width: 7, show: |spent| text::count(spent.cache_read) },
    Column { title: "Write", width: 7, show: |spent| text::count(spent.cache_write) },
];

const SUMS: [Column; 3] = [
    Column { title: "Tokens", width: 8, show: |spent| text::count(spent.tokens()) },
    Column {
        title: "Hits",
        width: 6,
        show: |spent| spent.hit_rate().map_or("-".into(), |rate| format!("{rate:.0}%")),
    },
    Column { title: "Cost", width: 10, show: |spent| text::money("$", spent.cost) },
];

fn width_of(columns: &[Column]) -> usize {
    columns.iter().map(|column| column.width).sum()
}

/// A figure too long for its column pushes the row along, rather than lose a digit.
fn cells(columns: &[Column], content: impl Fn(&Column) -> String) -> String {
    columns.iter().map(|column| format!(" {:>1$}", content(column), column.width - 1)).collect()
}

fn figures(columns: &[Column], spent: &Totals, style: impl Into<Style>) -> Span<'static> {
    Span::styled(cells(columns, |column| (column.show)(spent)), style)
}

pub struct Sheet<'a> {
    pub report: &'a Report,
    pub budget: Option<Budget>,
    /// The one whose models are listed.
    pub period: Period,
    pub measure: Measure,
    pub look: &'a Look,
    pub width: usize,
    pub chart_height: usize,
}

impl Sheet<'_> {
    pub fn lines(&self) -> Vec<Line<'static>> {
        let Self { report, period, measure, look, .. } = *self;
        let mut lines = self.periods();
        if let Some(budget) = self.budget {
            lines.extend([Line::default(), self.gauge(budget)]);
        }
        heading(&mut lines, if measure == Measure::Cost { "Cost per day" } else { "Tokens per day" }, look);
        lines.extend(Chart { report, measure, period, look }.lines(self.width, self.chart_height));
        heading(&mut lines, &format!("By model{}{}", look.dot(), period.title().to_lowercase()), look);
        lines.extend(self.models());
        if !report.problems.is_empty() {
            heading(&mut lines, "Problems", look);
            lines.extend(self.problems());
        }
        lines
    }

    fn periods(&self) -> Vec<Line<'static>> {
        let look = self.look;
        let is_wide = self.width >= LABEL_WIDTH + width_of(&PARTS) + width_of(&SUMS);
        let parts = if is_wide { &PARTS[..] } else { &[] };
        let label_width = self.width.saturating_sub(width_of(parts) + width_of(&SUMS)).max(LABEL_WIDTH);
        let titles = [parts, &SUMS].map(|columns| cells(columns, |column| column.title.into())).concat();
        let mut lines = vec![Line::styled(format!("{:label_width$}{titles}", ""), look.muted)];
        for period in Period::ALL {
            let (spent, is_chosen) = (self.report.total(period), period == self.period);
            let label = format!("{} {}", if is_chosen { look.pointer() } else { " " }, period.title());
            let line = Line::from(vec![
                draw::column(&label, label_width, "", if is_chosen { look.primary } else { look.text }),
                figures(parts, &spent, if is_chosen { look.text } else { look.muted }),
                figures(&SUMS, &spent, look.text),
            ]);
            let chosen = Style { bg: look.selection, ..Style::new().bold() };
            lines.push(if is_chosen { line.style(chosen) } else { line });
        }
        if !is_wide {
            let spent = self.report.total(self.period);
            let indent = " ".repeat(self.width.saturating_sub(width_of(&PARTS)));
            lines.extend([
                Line::default(),
                Line::styled(indent.clone() + &cells(&PARTS, |column| column.title.into()), look.muted),
                Line::from(vec![indent.into(), figures(&PARTS, &spent, look.text)]),
            ]);
        }
        lines
    }

    fn gauge(&self, budget: Budget) -> Line<'static> {
        const LABEL: &str = "Budget  ";
        let look = self.look;
        let color = [look.primary, look.warning, look.error][budget.pressure() as usize];
        let summary = format!(" {}", budget.summary(look));
        let room = self.width.saturating_sub(LABEL.len() + text::width(&summary));
        let [full, empty] = look.meter(budget.used as f64 / budget.daily as f64, room);
        Line::from(vec![
            Span::styled(LABEL, look.primary).bold(),
            Span::styled(full, color),
            Span::styled(empty, look.dim),
            Span::styled(summary, color),
        ])
    }

    fn models(&self) -> Vec<Line<'static>> {
        let Self { report, period, measure, look, .. } = *self;
        let mut models: Vec<_> =
            report.models.get(&period).into_iter().flat_map(|models| &models.0).collect();
        models.sort_by(|(_, one), (_, other)| measure.of(other).total_cmp(&measure.of(one)));
        let Some(longest) = models.iter().map(|(name, _)| text::width(name)).max() else {
            return vec![Line::styled("  Nothing spent", look.muted)];
        };
        let room = self.width.saturating_sub(2 + width_of(&SUMS));
        // The name matters more than its share.
        let meter = Some(room.saturating_sub(longest + 2).min(24)).filter(|cells| *cells >= 6).unwrap_or(0);
        let whole = measure.of(&report.total(period)).max(f64::MIN_POSITIVE);
        let mut lines = Vec::new();
        for (name, spent) in models {
            let [full, empty] = look.meter(measure.of(spent) / whole, meter);
            let is_alone = text::width(name) > room && room < 2 * LABEL_WIDTH;
            lines.extend(is_alone.then(|| Line::styled(format!("  {name}"), look.text)));
            lines.push(Line::from(vec![
                Span::raw("  "),
                draw::column(if is_alone { "" } else { name }, room - meter, look.ellipsis(), look.text),
                Span::styled(full, look.secondary),
                Span::styled(empty, look.dim),
                figures(&SUMS, spent, look.text),
            ]));
        }
        lines
    }

    fn problems(&self) -> Vec<Line<'static>> {
        let (shown, rest) = self.report.problems.split_at(self.report.problems.len().min(MOST_PROBLEMS));
        let more = (!rest.is_empty()).then(|| format!("{} more in wishcraft ctl usage --json", rest.len()));
        let mark = Span::styled("! ", self.look.warning);
        let lines =
            |problem: &String| draw::labelled(mark.clone(), problem, self.look.muted, self.width as u16);
        shown.iter().chain(&more).flat_map(lines).collect()
    }
}
