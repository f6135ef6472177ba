//! The line that a run ends with.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};

use super::change::{Author, ChangedFile, Counts, totals};
use super::report;
use crate::api::{Context, Place, Slot};
use crate::ui::draw;
use crate::ui::look::Look;

pub struct Summary {
    files: String,
    counts: Counts,
    /// How many files others changed meanwhile.
    others: usize,
}

impl Summary {
    pub fn of(files: &[ChangedFile]) -> Self {
        let (count, counts) = totals(files);
        Self {
            files: count,
            counts,
            others: files.iter().filter(|file| file.change.author != Author::Run).count(),
        }
    }

    pub fn spans(&self, look: &Look) -> Vec<Span<'static>> {
        let [added, removed] = report::signed(self.counts);
        let mut spans = vec![
            Span::styled(format!("{}, ", self.files), look.text),
            Span::styled(added, look.success),
            Span::styled(format!(" {removed}"), look.error),
        ];
        spans.extend(
            (self.others > 0)
                .then(|| Span::styled(format!("{}{} by others", look.dot(), self.others), look.warning)),
        );
        spans
    }

    pub fn show(&self, slot: Slot, cx: &mut Context) {
        let (look, mut row) = (cx.ui.look(), Buffer::empty(Rect::new(0, 0, cx.ui.size().width, 1)));
        let mut line = Line::from(self.spans(&look));
        for (shortcut, command, action) in [("changes", "/diff", "review"), ("undo", "/undo", "undo")] {
            let hint = cx.keyboard.key(shortcut).map_or(command.into(), |key| format!("{key} {action}"));
            line.push_span(Span::styled(format!("{}{hint}", look.dot()), look.dim));
        }
        let area = draw::after(row.area, 1);
        draw::line(&mut row, area, &line, look.ellipsis());
        cx.ui.show(slot, Place::AboveEditor, row);
    }
}
