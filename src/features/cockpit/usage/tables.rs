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

/// The table fits the Deck at 80 columns. In less, the first four stand under it, for the chosen period.
const COLUMNS: [Column; 7] = [
    Column { title: "Input", width: 5, show: |spent| text::count(spent.input) },
    Column { title: "Output", width: 6, show: |spent| text::count(spent.output) },
    Column { title: "Read", width: 4, show: |spent| text::count(spent.cache_read) },
    Column { title: "Write", width: 5, show: |spent| text::count(spent.cache_write) },
    Column { title: "Tokens", width: 6, show: |spent| text::count(spent.tokens()) },
    Column { title: "Hits", width: 4, show: hits },
    Column { title: "Cost", width: 8, show: cost },
];

fn hits(spent: &Totals) -> String {
    spent.hit_rate().map_or("-".into(), |rate| format!("{rate:.0}%"))
}

fn cost(spent: &Totals) -> String {
    if spent.cost < 9_999.0 { text::money("$", spent.cost) } else { format!("${:.0}", spent.cost) }
}

/// Some columns, each with `gap` spaces before it.
#[derive(Clone, Copy)]
struct Columns {
    columns: &'static [Column],
    gap: usize,
}

impl Columns {
    /// The parts and the sums, as far apart as `width` allows, and whether they fit side by side.
    fn fit(width: usize) -> (Self, Self, bool) {
        let fits = |gap: &usize| LABEL_WIDTH + Self { columns: &COLUMNS, gap: *gap }.width() <= width;
        let widest = (1..=3).rfind(fits);
        let (gap, (parts, sums)) = (widest.unwrap_or(2), COLUMNS.split_at(4));
        (Self { columns: parts, gap }, Self { columns: sums, gap }, widest.is_some())
    }

    fn width(self) -> usize {
        self.columns.iter().map(|column| self.gap + column.width).sum()
    }

    fn cells(self, content: impl Fn(&Column) -> String) -> String {
        self.columns
            .iter()
            .map(|column| format!("{:>1$}", content(column), self.gap + column.width))
            .collect()
    }

    fn titles(self) -> String {
        self.cells(|column| column.title.into())
    }

    fn figures(self, spent: &Totals, style: impl Into<Style>) -> Span<'static> {
        Span::styled(self.cells(|column| (column.show)(spent)), style)
    }
}

pub struct Tables<'a> {
    pub report: &'a Report,
    pub budget: Option<Budget>,
    /// The one whose models are listed.
    pub period: Period,
    pub measure: Measure,
    pub look: &'a Look,
    pub width: usize,
    pub chart_height: usize,
}

impl Tables<'_> {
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
        let (parts, sums, is_wide) = Columns::fit(self.width);
        let beside = if is_wide { parts } else { Columns { columns: &[], ..parts } };
        let label_width = self.width.saturating_sub(beside.width() + sums.width()).max(LABEL_WIDTH);
        let titles = beside.titles() + &sums.titles();
        let mut lines = vec![Line::styled(format!("{:label_width$}{titles}", ""), look.muted)];
        for period in Period::ALL {
            let (spent, is_chosen) = (self.report.total(period), period == self.period);
            let label = format!("{} {}", if is_chosen { look.pointer() } else { " " }, period.title());
            let line = Line::from(vec![
                draw::column(&label, label_width, "", if is_chosen { look.primary } else { look.text }),
                beside.figures(&spent, if is_chosen { look.text } else { look.muted }),
                sums.figures(&spent, look.text),
            ]);
            let chosen = Style { bg: look.selection, ..Style::new().bold() };
            lines.push(if is_chosen { line.style(chosen) } else { line });
        }
        if !is_wide {
            let spent = self.report.total(self.period);
            let indent = " ".repeat(self.width.saturating_sub(parts.width()));
            lines.extend([
                Line::default(),
                Line::styled(indent.clone() + &parts.titles(), look.muted),
                Line::from(vec![indent.into(), parts.figures(&spent, look.text)]),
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
        let (_, sums, _) = Columns::fit(self.width);
        let room = self.width.saturating_sub(2 + sums.width());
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
                sums.figures(spent, look.text),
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
