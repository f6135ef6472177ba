//! The hunks of one file, with a cursor on a line.

use std::sync::Arc;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::{Style, Stylize};
use ratatui::text::{Line, Span};

use super::comments::Comment;
use super::file_diff::{FileDiff, NEW, OLD, Row};
use super::paint::{self, Tint};
use super::syntax::Syntax;
use crate::api::Pi;
use crate::base::text;
use crate::term::input::Input;
use crate::ui::look::Look;
use crate::ui::{draw, pager};

/// From this width on, the versions stand side by side.
const SPLIT_WIDTH: u16 = 106;
const LONGEST_EXCERPT: usize = 200;

pub struct Pane {
    pub diff: Arc<FileDiff>,
    rows: Vec<Row>,
    is_split: bool,
    pub cursor: usize,
    top: usize,
    syntax: [Syntax; 2],
    area: Rect,
    /// The row that each line of the area shows.
    shown: Vec<usize>,
}

impl Pane {
    /// The cursor starts on the first change.
    pub fn new(diff: FileDiff) -> Self {
        let rows = diff.rows(false);
        let cursor = rows.iter().position(|row| row.is_change).unwrap_or(0);
        let (is_split, top, syntax, area, shown) = Default::default();
        Self { diff: diff.into(), rows, is_split, cursor, top, syntax, area, shown }
    }

    pub fn row(&self) -> Option<Row> {
        self.rows.get(self.cursor).copied()
    }

    /// Puts the cursor on the row nearest to one of an earlier reading.
    pub fn go_near(&mut self, earlier: Row) {
        let Some((side, line)) = earlier.place() else { return };
        let distance = |(at, row): (usize, &Row)| Some((row.lines[side]?.abs_diff(line), at));
        self.cursor =
            self.rows.iter().enumerate().filter_map(distance).min().map_or(self.cursor, |(_, at)| at);
    }

    /// Returns false if there is no such hunk.
    pub fn go_to_hunk(&mut self, hunk: usize) -> bool {
        let Some(at) = self.rows.iter().position(|row| row.hunk == hunk && row.is_change) else {
            return false;
        };
        (self.cursor, self.top) =
            (at, self.rows[..at].iter().rposition(|row| row.place().is_none()).unwrap_or(0));
        true
    }

    /// An empty comment on the cursor's line.
    pub fn blank_comment(&self) -> Comment {
        let row = self.row();
        let place = row.and_then(|row| row.place());
        Comment {
            path: self.diff.file.change.path.clone(),
            line: row.map_or(1, |row| self.diff.line_now(row)),
            is_removed: place.is_some_and(|(side, _)| side == OLD),
            excerpt: place.map(|place| self.excerpt(place)).unwrap_or_default(),
            ..Comment::default()
        }
    }

    fn excerpt(&self, (side, line): (usize, usize)) -> String {
        text::printable(text::head(self.diff.texts[side].line(line).trim(), LONGEST_EXCERPT)).into()
    }

    /// The row that a comment belongs under: the nearest with its excerpt, since lines move.
    pub fn row_of(&self, comment: &Comment) -> Option<usize> {
        (comment.path == self.diff.file.change.path).then_some(())?;
        let side = if comment.is_removed { OLD } else { NEW };
        let fits = |row: &Row| match row.lines[side] {
            Some(line) => {
                (row.is_change || !comment.is_removed) && self.excerpt((side, line)) == comment.excerpt
            }
            None => row.place().is_none() && comment.excerpt.is_empty(),
        };
        let fitting = self.rows.iter().enumerate().filter(|(_, row)| fits(row));
        fitting
            .min_by_key(|(_, row)| (self.diff.line_now(**row).abs_diff(comment.line), row.place().is_none()))
            .map(|(at, _)| at)
    }

    pub fn input(&mut self, input: &Input) -> bool {
        let step = [("j", 1), ("k", -1), ("home", isize::MIN), ("end", isize::MAX)]
            .into_iter()
            .find(|(key, _)| input.is(key));
        let clicked = input
            .click()
            .filter(|click| self.area.contains(*click))
            .and_then(|click| self.shown.get(usize::from(click.y - self.area.y)));
        let wheel = if matches!(input, Input::Mouse(_)) { 3 } else { 1 };
        match (
            clicked,
            step.map(|(_, rows)| rows).or(input.scroll(self.area.height).map(|rows| rows * wheel)),
        ) {
            (Some(row), _) => self.cursor = *row,
            (None, Some(rows)) => {
                self.cursor = self.cursor.saturating_add_signed(rows).min(self.rows.len().saturating_sub(1))
            }
            (None, None) => return false,
        }
        true
    }

    pub fn draw(&mut self, area: Rect, buffer: &mut Buffer, comments: &[Comment], look: &Look, pi: &mut Pi) {
        let change = &self.diff.file.change;
        let is_split = area.width >= SPLIT_WIDTH && change.before.is_some() && change.after.is_some();
        if is_split != self.is_split {
            let earlier = self.row();
            (self.rows, self.is_split, self.cursor, self.top) = (self.diff.rows(is_split), is_split, 0, 0);
            earlier.into_iter().for_each(|row| self.go_near(row));
        }
        (self.area, self.shown) = (area, Vec::new());
        if self.rows.is_empty() || area.is_empty() {
            return;
        }
        let placed: Vec<_> =
            comments.iter().filter_map(|comment| Some((self.row_of(comment)?, comment))).collect();
        let mut lines = |pane: &mut Self, at: usize| {
            let mut lines = pane.lines(at, look, pi);
            for (_, comment) in placed.iter().filter(|(row, _)| *row == at) {
                let rows = draw::wrap(&comment.text, area.width.saturating_sub(6)).into_iter();
                lines.extend(
                    rows.map(|row| Line::styled(format!("   {} {row}", look.pick("┃", "|")), look.secondary)),
                );
            }
            lines
        };
        // The top moves only as far as the cursor needs, with a little room below it.
        let (mut first, mut used) = ((self.cursor + 2).min(self.rows.len() - 1) + 1, 0);
        while first > self.top.min(self.cursor.saturating_sub(1)) {
            used += lines(self, first - 1).len();
            if used > usize::from(area.height) && first <= self.cursor {
                break;
            }
            first -= 1;
        }
        self.top = first;
        for at in self.top..self.rows.len() {
            for line in lines(self, at) {
                draw::line(buffer, draw::row(area, self.shown.len()), &line, "");
                self.shown.push(at);
            }
            if self.shown.len() >= usize::from(area.height) {
                break;
            }
        }
        let total = self.rows.len().max(self.top + usize::from(area.height));
        pager::scrollbar(buffer, area, self.top, total, look);
    }

    fn lines(&mut self, at: usize, look: &Look, pi: &mut Pi) -> Vec<Line<'static>> {
        let (row, width) = (self.rows[at], usize::from(self.area.width).saturating_sub(1));
        let mut rows = match row.place() {
            None => vec![self.heading(row.hunk, width, look)],
            Some((side, _)) if !self.is_split => self.half(row, side, width, look, pi),
            Some(_) => {
                let half = (width - 1) / 2;
                let [old, new] = [OLD, NEW].map(|side| self.half(row, side, half, look, pi));
                let part = |rows: &[Vec<Span<'static>>], at: usize| {
                    rows.get(at).cloned().unwrap_or_else(|| vec![Span::raw(" ".repeat(half))])
                };
                let between = vec![Span::styled(look.pick("│", "|").to_owned(), look.edge(0.2))];
                (0..old.len().max(new.len()))
                    .map(|at| [part(&old, at), between.clone(), part(&new, at)].concat())
                    .collect()
            }
        };
        for (index, spans) in rows.iter_mut().enumerate() {
            let pointer = if at == self.cursor && index == 0 { look.pointer() } else { " " };
            spans.insert(0, Span::styled(pointer.to_owned(), look.primary));
            if at == self.cursor && row.place().is_some() {
                spans[1].style = spans[1].style.fg(look.primary).bold();
            }
        }
        rows.into_iter().map(Line::from).collect()
    }

    fn heading(&self, hunk: usize, width: usize, look: &Look) -> Vec<Span<'static>> {
        let (rule, hunks) = (look.pick("─", "-"), &self.diff.hunks);
        let label = format!(" hunk {} of {} ", hunk + 1, hunks.len());
        let state = if hunks[hunk].is_reverted { "reverted " } else { "" };
        let rest = rule.repeat(width.saturating_sub(2 + label.len() + state.len()));
        vec![
            Span::styled(rule.repeat(2), look.edge(0.2)),
            Span::styled(label, look.muted),
            Span::styled(state, look.warning),
            Span::styled(rest, look.edge(0.2)),
        ]
    }

    /// One version's line of a row, in exactly `width` columns.
    fn half(
        &mut self,
        row: Row,
        side: usize,
        width: usize,
        look: &Look,
        pi: &mut Pi,
    ) -> Vec<Vec<Span<'static>>> {
        let (Some(line), FileDiff { texts, hunks, file, .. }) = (row.lines[side], &*self.diff) else {
            return Vec::new();
        };
        let is_reverted = hunks[row.hunk].is_reverted;
        let tint = if row.is_change && !is_reverted { Tint::of(side, look) } else { Tint::default() };
        let digits = texts[OLD].line_count().max(texts[NEW].line_count()).to_string().len();
        let (sign, color) =
            if row.is_change { [("-", look.error), ("+", look.success)][side] } else { (" ", look.dim) };
        let syntax = if is_reverted {
            &[]
        } else {
            self.syntax[side].around(line, &texts[side], &file.change.path, pi)
        };
        let room = width.saturating_sub(digits + 4);
        let mut rows = paint::code(&texts[side], line, room, tint, syntax, look);
        for (index, spans) in rows.iter_mut().enumerate() {
            let (number, sign) =
                if index == 0 { ((line + 1).to_string(), sign) } else { (String::new(), " ") };
            let used: usize = spans.iter().map(|span| text::width(&span.content)).sum();
            spans.iter_mut().filter(|_| is_reverted).for_each(|span| span.style = Style::new().fg(look.dim));
            spans.push(Span::styled(" ".repeat(room.saturating_sub(used)), Style { fg: None, ..tint.line }));
            let number = Span::styled(
                format!(" {number:>digits$} "),
                tint.line.fg(if row.is_change { look.muted } else { look.dim }),
            );
            spans.splice(0..0, [number, Span::styled(format!("{sign} "), tint.line.fg(color)).bold()]);
        }
        rows
    }
}
