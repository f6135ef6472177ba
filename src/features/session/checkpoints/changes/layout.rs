//! Drawing the Changes page: its views, its files, and the pane beside or below them.

use std::path::Path;

use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::style::{Color, Style, Stylize};
use ratatui::text::{Line, Span};

use super::super::change::ChangedFile;
use super::super::summary::Summary;
use super::super::{Checkpoints, report};
use super::comments::{Comment, Comments, Typing};
use super::{ChangesPage, View};
use crate::api::{Context, Level};
use crate::base::text;
use crate::ui::draw;
use crate::ui::look::Look;

/// From this width on, the files stand beside the pane.
const ROOMY: u16 = 100;

impl ChangesPage {
    pub(super) fn draw_all(&mut self, area: Rect, buffer: &mut Buffer, cx: &mut Context) -> Option<Position> {
        let (look, state) = (cx.ui.look(), cx.state::<Checkpoints>());
        let Comments { list: comments, typing, .. } = &mut state.borrow_mut().comments;
        self.draw_tabs(area, buffer, comments.len(), &look);
        let mut body = draw::below(area, 1 + u16::from(area.height > 16));
        let listing = match self.listing.as_ref()? {
            Ok(listing) => listing.clone(),
            Err(error) => {
                paragraph(buffer, body, &format!("{error:#}."), look.error, &look);
                return None;
            }
        };
        let cursor = typing.as_mut().and_then(|Typing { comment, field, .. }| {
            let rows = field.height(body.width).clamp(2, 6) as u16 + 1;
            body.height = body.height.saturating_sub(rows);
            let area = Rect { y: body.bottom(), height: rows, ..body }.intersection(area);
            draw::rule(buffer, area, &look);
            let title = format!(" Comment on {} ", comment.place(&listing.situation.cwd));
            draw::line(buffer, draw::after(area, 2), &Line::styled(title, look.secondary), look.ellipsis());
            field.draw(draw::below(area, 1), buffer, "", &look)
        });
        let message =
            self.message.borrow().clone().or_else(|| Some((Level::Warning, listing.warnings.join(" "))));
        if let Some((level, words)) = message.filter(|(_, words)| !words.is_empty()) {
            let (color, rows) = (
                [look.success, look.warning, look.error][level as usize],
                draw::wrap(&words, body.width).len().min(3) as u16,
            );
            paragraph(buffer, draw::below(body, body.height.saturating_sub(rows)), &words, color, &look);
            body.height = body.height.saturating_sub(rows);
        }
        if self.files.is_empty() {
            paragraph(buffer, body, &listing.title, look.muted, &look);
            return cursor;
        }
        let mut title = Line::from(Summary::of(&self.files).spans(&look));
        if self.counting.is_running() && self.files.iter().all(|file| file.counts.is_none()) {
            title.spans.truncate(1);
        }
        let (back, runs) = listing.run;
        let place = if listing.view == View::Run && runs > 1 {
            format!("run {} of {runs}{}", runs - back, look.dot())
        } else {
            String::new()
        };
        title.push_span(Span::styled(format!("{}{place}{}", look.dot(), listing.title), look.muted));
        draw::line(buffer, body, &title, look.ellipsis());
        let (list, pane) = self.split(draw::below(body, 1 + u16::from(area.height > 20)), buffer, &look);
        self.list = list;
        self.draw_pane(pane, buffer, &listing.situation.cwd, comments, cx);
        let files = &self.files;
        self.picker
            .draw(list, buffer, &look, |index, width| {
                file_row(&files[index], &listing.situation.cwd, comments, width, &look)
            })
            .or(cursor)
    }

    fn draw_tabs(&mut self, area: Rect, buffer: &mut Buffer, comments: usize, look: &Look) {
        let mut x = area.x;
        for (view, place) in View::ALL.into_iter().zip(&mut self.tabs) {
            let style = if Some(view) == self.wanted.view {
                Style::new().fg(look.primary).bold().underlined()
            } else {
                look.muted.into()
            };
            let end = draw::put(buffer, x, area.y, area.right(), view.title(), style);
            (*place, x) = (Rect::new(x, area.y, end - x, 1), end + 3);
        }
        if comments > 0 {
            let words = format!("{}{}s to draft", text::plural(comments, "comment"), look.dot());
            let words = if usize::from(x) + text::width(&words) > usize::from(area.right()) {
                "s to draft".into()
            } else {
                words
            };
            let start = area.right().saturating_sub(text::width(&words) as u16).max(x);
            draw::put(buffer, start, area.y, area.right(), &words, look.secondary);
        }
    }

    /// The areas of the list and the pane.
    fn split(&self, area: Rect, buffer: &mut Buffer, look: &Look) -> (Rect, Rect) {
        if area.width >= ROOMY {
            let list = Rect { width: (area.width / 4).clamp(28, 44), ..area };
            for y in area.top()..area.bottom() {
                draw::put(buffer, list.right() + 1, y, area.right(), look.pick("│", "|"), look.edge(0.2));
            }
            return (list, draw::after(area, list.width + 3));
        }
        let rows = if self.picker.is_filtering() {
            area.height / 2
        } else {
            (area.height / 4).min(self.files.len().min(6) as u16)
        };
        (Rect { height: rows, ..area }, draw::below(area, rows + u16::from(area.height > 16)))
    }

    fn draw_pane(
        &mut self,
        area: Rect,
        buffer: &mut Buffer,
        cwd: &Path,
        comments: &[Comment],
        cx: &mut Context,
    ) {
        let look = cx.ui.look();
        let pane = match &mut self.pane {
            None => return,
            Some(Err(error)) => {
                return paragraph(buffer, area, &format!("{error:#}."), look.error, &look);
            }
            Some(Ok(pane)) => pane,
        };
        let (file, mut remarks) = (&pane.diff.file, String::new());
        let source = file.renamed_from.as_ref().map(|source| format!("from {}", report::name(source, cwd)));
        for remark in source
            .as_deref()
            .into_iter()
            .chain(file.change.author.phrase())
            .chain(pane.diff.is_reverted.then_some("reverted"))
        {
            remarks += &format!("{}{remark}", look.dot());
        }
        let room = usize::from(area.width).saturating_sub(text::width(&remarks) + 11).max(20);
        let heading = Line::from(vec![
            Span::styled(
                text::clip_start(&report::name(&file.change.path, cwd), room, look.ellipsis()).into_owned(),
                look.text,
            )
            .bold(),
            Span::styled(format!("{}{}", look.dot(), file.status()), look.muted),
            Span::styled(remarks, look.warning),
        ]);
        draw::line(buffer, area, &heading, look.ellipsis());
        let notes = pane.diff.notes.join(" ");
        paragraph(buffer, draw::below(area, 1), &notes, look.muted, &look);
        pane.draw(
            draw::below(area, 1 + draw::wrap(&notes, area.width).len() as u16),
            buffer,
            comments,
            &look,
            &mut cx.pi,
        );
    }
}

fn paragraph(buffer: &mut Buffer, area: Rect, words: &str, color: Color, look: &Look) {
    for (row, part) in area.rows().zip(draw::wrap(words, area.width)) {
        draw::line(buffer, row, &Line::styled(part, color), look.ellipsis());
    }
}

fn file_row(file: &ChangedFile, cwd: &Path, comments: &[Comment], width: u16, look: &Look) -> Line<'static> {
    let (letter, color) = match file.status() {
        _ if file.change.author.phrase().is_some() => ("!", look.warning),
        "added" => ("A", look.success),
        "deleted" => ("D", look.error),
        "renamed" => ("R", look.secondary),
        _ => ("M", look.muted),
    };
    let mut end = Vec::new();
    if comments.iter().any(|comment| comment.path == file.change.path) {
        end.push(Span::styled(format!(" {}", look.pick("┃", "|")), look.secondary));
    }
    let counts = file.counts.unwrap_or_default();
    for ((count, signed), color) in
        counts.into_iter().zip(report::signed(counts)).zip([look.success, look.error])
    {
        end.extend((count > 0).then(|| Span::styled(format!(" {signed}"), color)));
    }
    let room = usize::from(width)
        .saturating_sub(2 + end.iter().map(|span| text::width(&span.content)).sum::<usize>());
    let name = text::clip_start(&report::name(&file.change.path, cwd), room, look.ellipsis()).into_owned();
    let start = [Span::styled(format!("{letter} "), color), draw::column(&name, room, "", look.text)];
    start.into_iter().chain(end).collect()
}
