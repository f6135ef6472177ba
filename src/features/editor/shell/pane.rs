//! The shell's output above the editor, and the line that says where the shell is.

use alacritty_terminal::term::TermMode;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::{Style, Stylize};
use ratatui::text::{Line, Span};

use super::session::ShellSession;
use super::transcript::Transcript;
use crate::api::{Context, Ui};
use crate::base::{paths, text};
use crate::ui::{draw, frame};

#[derive(Default)]
pub struct Pane {
    /// How many lines the view is above the end.
    pub scroll: usize,
    /// It only grows while the mode is on, so that a progress bar cannot make the editor jump.
    pub rows: u16,
}

/// The most rows of output that the pane shows.
pub fn most_rows(ui: &Ui) -> u16 {
    (ui.size().height * 2 / 5).min(ui.size().height.saturating_sub(8))
}

/// Whether the running program needs more than a pane: it has taken the terminal over, or it is
/// asking about more output than the pane shows, as `git add -p` does.
pub fn needs_screen(transcript: &Transcript, is_quiet: bool, cx: &Context) -> bool {
    let is_asking = is_quiet && transcript.width_of(transcript.cursor_line()) > 0;
    let height = || transcript.last_line() - transcript.output_start().unwrap_or(transcript.first_line());
    transcript.mode().intersects(TermMode::ALT_SCREEN | TermMode::APP_CURSOR | TermMode::APP_KEYPAD)
        || (is_asking && height() >= i32::from(most_rows(&cx.ui)))
}

impl Pane {
    pub fn draw(&mut self, session: &ShellSession, cx: &Context) -> Buffer {
        let (is_busy, transcript, width) = (session.is_busy(), session.transcript.lock(), cx.ui.size().width);
        // A line with nothing on it but the cursor matters only while a program may write there.
        let is_open = is_busy || transcript.width_of(transcript.last_line()) > 0;
        let end = transcript.last_line() + i32::from(is_open);
        let total = (end - transcript.first_line()) as usize;
        self.rows = self.rows.max(total.min(u16::MAX.into()) as u16).min(most_rows(&cx.ui));
        self.scroll = self.scroll.min(total.saturating_sub(self.rows.into()));

        let mut content = Buffer::empty(Rect::new(0, 0, width, self.rows + 1));
        let shown = total.min(self.rows.into()) as u16;
        let output = Rect::new(0, self.rows - shown, width, shown);
        let cursor = transcript.draw(&mut content, output, end - self.scroll as i32 - i32::from(shown));
        if let Some(cursor) = cursor.filter(|_| is_busy) {
            content[cursor].set_style(Style::new().reversed());
        }
        drop(transcript);
        self.draw_status(&mut content, session, cx);
        content
    }

    fn draw_status(&self, content: &mut Buffer, session: &ShellSession, cx: &Context) {
        let (look, row) = (cx.ui.look(), draw::row(content.area, self.rows.into()));
        // The way out must show, however long the path.
        let room = usize::from(row.width).saturating_sub(46).max(6);
        let mut line = Line::from(vec![
            Span::styled(format!(" {} ", session.name()), look.secondary).bold().reversed(),
            Span::styled(
                format!(" {} ", text::clip_start(&paths::display(&session.cwd), room, look.ellipsis())),
                look.primary,
            ),
        ]);
        line.push_span(match session.run.as_ref().filter(|run| !run.is_setup).map(|run| run.status) {
            _ if session.is_busy() => Span::styled("running ", look.warning),
            Some(Some(0)) => Span::styled(format!("{} ", look.glyphs().done), look.success),
            Some(Some(status)) => Span::styled(format!("{} {status} ", look.glyphs().failed), look.error),
            _ => Span::raw(""),
        });
        line.extend(
            (self.scroll > 0).then(|| Span::styled(format!("{} more below ", self.scroll), look.muted)),
        );
        let end = draw::line(content, row, &line, look.ellipsis());

        let key = |name: &str| cx.keyboard.key(name).map(|key| key.to_string());
        let hints = match session.is_busy() {
            true => vec![
                (Some("ctrl+c".into()), "stop"),
                (key(super::TOGGLE), if row.width < 60 { "leave" } else { "leave it running" }),
            ],
            false => vec![
                (key(super::HAND_OVER), "to agent"),
                (Some("pageup".into()), "scroll"),
                (Some("ctrl+r".into()), "find"),
                (Some("esc".into()), "leave"),
            ],
        };
        let hints: Vec<(&str, &str)> =
            hints.iter().filter_map(|(key, action)| Some((key.as_deref()?, *action))).collect();
        let hints = frame::hint_line(&hints, row.right() - end, &look);
        if let Some(x) = row.right().checked_sub(hints.width() as u16).filter(|x| *x >= end) {
            draw::line(content, draw::after(row, x), &hints, "");
        }
    }
}
