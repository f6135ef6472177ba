//! The doctor's table: one row for each skill, with the selected one in full below it.

use anyhow::Result;
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::style::{Color, Stylize};
use ratatui::text::{Line, Span};

use super::diagnosis::{Diagnosis, Row};
use super::evidence::EvidenceCollector;
use super::panes::Panes;
use super::preview::wrapped;
use crate::api::{Context, Severity};
use crate::base::{paths, text};
use crate::term::input::Input;
use crate::ui::draw;
use crate::ui::look::Look;
use crate::ui::view::{Hint, Outcome, View};

/// Narrower than this, the table leaves the verdict to the text below it.
const ROOMY: u16 = 48;

#[derive(Default)]
pub struct Doctor {
    /// Started when the table is first shown.
    collector: Option<EvidenceCollector>,
    outcome: Option<Result<Diagnosis>>,
    panes: Panes,
}

impl Doctor {
    fn advance(&mut self, cx: &mut Context) {
        let collector = self.collector.get_or_insert_with(|| EvidenceCollector::start(cx));
        let Some(outcome) = collector.advance(cx).transpose() else { return };
        let rows = outcome.iter().flat_map(|diagnosis| &diagnosis.rows);
        self.panes.picker.set_detailed_items(rows.map(|row| {
            let causes = row.faults.iter().flat_map(|(_, cause)| [" ", cause]);
            (row.name.clone(), paths::display(&row.path) + &causes.collect::<String>())
        }));
        self.outcome = Some(outcome);
    }
}

impl View<Context> for Doctor {
    fn draw(&mut self, area: Rect, buffer: &mut Buffer, cx: &mut Context) -> Option<Position> {
        self.advance(cx);
        let look = cx.ui.look();
        let mut say = |note: &str, color| {
            draw::with_note(buffer, area, area.height, note, color, &look);
            None
        };
        let diagnosis = match &self.outcome {
            None => return say("Asking pi.", look.muted),
            Some(Err(error)) => return say(&format!("{error:#}"), look.error),
            Some(Ok(Diagnosis { rows, notices, .. })) if rows.is_empty() => {
                return say(&format!("There are no skills. {}", notices.join(" ")), look.muted);
            }
            Some(Ok(diagnosis)) => diagnosis,
        };

        let is_tall = area.height > 12;
        let mut head = vec![summary(diagnosis, &look)];
        head.extend(diagnosis.notices.iter().flat_map(|notice| match is_tall {
            true => wrapped(notice, look.warning, area.width),
            false => vec![Line::styled(notice.clone(), look.warning)],
        }));
        if is_tall {
            let titles = [" ", "SKILL", "TOKENS", "USES", "VERDICT"].map(|title| (title.into(), look.dim));
            let mut titles = table_row(titles, area.width.saturating_sub(2), &look);
            titles.spans.insert(0, Span::raw("  "));
            head.extend([Line::default(), titles]);
        }
        for (row, line) in area.rows().zip(&head) {
            draw::line(buffer, row, line, look.ellipsis());
        }
        let rest = draw::below(area, head.len() as u16);
        let list = self.panes.above(
            rest,
            rest.height.saturating_sub(1 + (rest.height / 3).clamp(2, 6)),
            buffer,
            &look,
        );
        let cursor = self
            .panes
            .picker
            .draw(list, buffer, &look, |index, width| row(&diagnosis.rows[index], width, &look));
        if let Some(index) = self.panes.picker.selected() {
            self.panes.draw_text(buffer, &details(&diagnosis.rows[index], area.width, &look), &look);
        }
        cursor
    }

    fn input(&mut self, input: &Input, _: &mut Context) -> Outcome {
        if input.is("r") && !self.panes.picker.is_filtering() {
            self.collector = None;
            return Outcome::Handled;
        }
        self.panes.input(input).or_else(|_| Outcome::Handled)
    }

    fn hints(&self) -> Vec<Hint> {
        self.panes.hints(("↑↓", "move"), ("r", "check again"))
    }
}

fn summary(diagnosis: &Diagnosis, look: &Look) -> Line<'static> {
    let loaded = diagnosis.rows.iter().filter(|row| row.tokens.is_some()).count();
    let ailing = diagnosis.rows.iter().filter(|row| row.worst().severity() >= Severity::Warning).count();
    let mut line =
        Line::from(vec![Span::styled(loaded.to_string(), look.primary).bold(), Span::raw(" loaded")]);
    let mut add =
        |part: String, color| line.extend([Span::styled(look.dot(), look.dim), Span::styled(part, color)]);
    if ailing > 0 {
        add(format!("{ailing} to fix"), look.warning);
    }
    add(format!("{} tokens in every request", text::count(diagnosis.tokens)), look.muted);
    line
}

fn row(row: &Row, width: u16, look: &Look) -> Line<'static> {
    let (mark, color) = row.worst().severity().mark(look);
    let number = |value: Option<u64>| (value.map_or("-".into(), text::count), look.muted);
    let cells = [
        (mark.into(), color),
        (text::printable(&row.name).into(), look.text),
        number(row.tokens),
        number(row.use_count.map(|use_count| use_count.count)),
        (row.faults.first().map_or("fine".into(), |(_, cause)| text::headline(cause)), color),
    ];
    table_row(cells, width, look)
}

fn table_row(
    [mark, name, tokens, uses, verdict]: [(String, Color); 5],
    width: u16,
    look: &Look,
) -> Line<'static> {
    // What the mark, the two numbers and their gaps leave.
    let rest = usize::from(width).saturating_sub(14);
    let name_width = if width >= ROOMY { (rest / 3).max(14) } else { rest };
    let mut line = Line::from(vec![
        Span::styled(format!("{} ", mark.0), mark.1),
        draw::column(&name.0, name_width, look.ellipsis(), name.1),
        Span::styled(format!("{:>7}", tokens.0), tokens.1),
        Span::styled(format!("{:>5}", uses.0), uses.1),
    ]);
    line.extend((width >= ROOMY).then(|| Span::styled(format!("  {}", verdict.0), verdict.1)));
    line
}

fn details(row: &Row, width: u16, look: &Look) -> Vec<Line<'static>> {
    let mut lines = Vec::new();
    for (fault, cause) in &row.faults {
        let (mark, color) = fault.severity().mark(look);
        // A YAML error goes on to quote the file.
        let cause = text::headline(cause);
        lines.extend(draw::labelled(
            Span::styled(format!("{mark} "), color),
            cause.trim_end_matches(':'),
            look.text,
            width,
        ));
    }
    if row.tokens == Some(0) {
        lines.extend(wrapped("Hidden from the model by disable-model-invocation.", look.muted, width));
    }
    lines.extend(wrapped(&paths::display(&row.path), look.dim, width));
    lines
}
