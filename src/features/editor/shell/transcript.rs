//! The shell's terminal: Alacritty's emulator, with our headers between the commands.

use std::ops::Range;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::Instant;

use alacritty_terminal::event::{Event, EventListener};
use alacritty_terminal::grid::Dimensions;
use alacritty_terminal::index::{Column, Line, Point};
use alacritty_terminal::term::cell::{Cell, Flags, LineLength};
use alacritty_terminal::term::test::TermSize;
use alacritty_terminal::term::{Config, Term, TermMode};
use alacritty_terminal::vte::ansi::{self, NamedColor, Processor};
use crossterm::cursor::MoveTo;
use crossterm::style::Attribute::{Bold, Dim, Italic, Reset};
use crossterm::style::SetForegroundColor;
use crossterm::terminal::{Clear, ClearType, LeaveAlternateScreen};
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::style::{Color, Modifier, Style};

use crate::base::text;
use crate::term::Size;
use crate::term::ansi::{END_LINK, sequence};
use crate::term::color::Rgb;
use crate::ui::draw;

/// A link that no program would print marks our headers, and moves with them through scrolling and reflow.
const HEADER_LINK: &str = "wishcraft:command";

const ATTRIBUTES: [(Flags, Modifier); 6] = [
    (Flags::BOLD, Modifier::BOLD),
    (Flags::DIM, Modifier::DIM),
    (Flags::ITALIC, Modifier::ITALIC),
    (Flags::ALL_UNDERLINES, Modifier::UNDERLINED),
    (Flags::INVERSE, Modifier::REVERSED),
    (Flags::STRIKEOUT, Modifier::CROSSED_OUT),
];

#[derive(Clone, Copy, PartialEq)]
pub struct Limits {
    pub lines: usize,
    pub bytes: usize,
}

struct Listener(Sender<Event>);

impl EventListener for Listener {
    fn send_event(&self, event: Event) {
        if matches!(event, Event::PtyWrite(_) | Event::ColorRequest(..)) {
            let _ = self.0.send(event);
        }
    }
}

pub struct Transcript {
    term: Term<Listener>,
    parser: Processor,
    questions: Receiver<Event>,
    limits: Limits,
    /// The real terminal's, for programs that ask in order to choose their colours.
    background: Rgb,
}

fn dimensions(size: Size) -> TermSize {
    TermSize::new(size.width.max(2).into(), size.height.max(2).into())
}

impl Transcript {
    pub fn new(size: Size, limits: Limits, background: Rgb) -> Self {
        let (sender, questions) = mpsc::channel();
        let config = Config {
            scrolling_history: limits.lines.saturating_sub(size.height.into()),
            ..Config::default()
        };
        Self {
            term: Term::new(config, &dimensions(size), Listener(sender)),
            parser: Processor::new(),
            questions,
            limits,
            background,
        }
    }

    pub fn feed(&mut self, bytes: &[u8]) {
        self.parser.advance(&mut self.term, bytes);
    }

    /// When a frame that the program began and never ended is shown all the same.
    pub fn frame_deadline(&self) -> Option<Instant> {
        self.parser.sync_timeout().sync_timeout()
    }

    pub fn end_frame(&mut self) {
        if self.frame_deadline().is_some() {
            self.parser.stop_sync(&mut self.term);
        }
    }

    /// The answers to what programs have asked the terminal.
    pub fn take_replies(&mut self) -> String {
        let ink = self.background.ink();
        let answer = |question| match question {
            Event::PtyWrite(answer) => Some(answer),
            Event::ColorRequest(index @ 256.., format) => {
                let Rgb(r, g, b) =
                    if index == NamedColor::Background as usize { self.background } else { ink };
                Some(format(ansi::Rgb { r, g, b }))
            }
            _ => None,
        };
        self.questions.try_iter().filter_map(answer).collect()
    }

    pub fn resize(&mut self, size: Size) {
        self.term.resize(dimensions(size));
    }

    pub fn mode(&self) -> TermMode {
        *self.term.mode()
    }

    /// Starts a line of ours, whatever state the last program left the terminal in.
    fn fresh_line(&mut self) {
        self.end_frame();
        // CAN ends a sequence that binary output may have left open.
        self.feed(b"\x18");
        if self.mode().contains(TermMode::ALT_SCREEN) {
            self.feed(sequence(LeaveAlternateScreen).as_bytes());
        }
        // The scrolling region, character set, style, link, keypad and modes go back to their defaults.
        self.feed(b"\x1b7\x1b[r\x1b8\x0f\x1b(B\x1b[0m\x1b]8;;\x07\x1b>\x1b[4l\x1b[?1;6;1000;1002;1003;1006;2004l\x1b[?7;25h");
        let below = self.last_line() - self.cursor_line();
        if below > 0 || self.width_of(self.cursor_line()) > 0 {
            self.feed(&b"\r\n".repeat(below as usize + 1));
        }
        self.feed(b"\r");
    }

    pub fn begin_command(&mut self, command: &str, pointer: &str, Rgb(r, g, b): Rgb) {
        const MOST_LINES: usize = 8;
        self.fresh_line();
        let lines: Vec<_> = command
            .trim()
            .lines()
            .take(MOST_LINES)
            .map(|line| text::printable(text::head(line, 1000)))
            .collect();
        let lines = lines.join("\r\n  ");
        let color = SetForegroundColor((r, g, b).into());
        let header = format!("{color}{pointer} {Reset}{Bold}{lines}{Reset}");
        self.feed(format!("\x1b]8;;{HEADER_LINK}\x07{header}{END_LINK}\r\n").as_bytes());
    }

    pub fn end_command(&mut self) {
        self.fresh_line();
        let mut bytes = 0;
        let kept = (self.first_line()..=self.last_line()).rev().take_while(|line| {
            bytes += self.cells(*line).map(|cell| cell.c.len_utf8()).sum::<usize>() + 1;
            bytes <= self.limits.bytes
        });
        let history = kept.filter(|line| *line < 0).count();
        let most = self.limits.lines.saturating_sub(self.term.screen_lines());
        self.term.grid_mut().update_history(history);
        self.term.grid_mut().update_history(most);
    }

    pub fn clear(&mut self) {
        self.feed(format!("{}{}{}", MoveTo(0, 0), Clear(ClearType::All), Clear(ClearType::Purge)).as_bytes());
    }

    /// A line of ours, such as that the shell has ended.
    pub fn print_notice(&mut self, notice: &str) {
        self.fresh_line();
        self.feed(format!("{Dim}{Italic}{}{Reset}\r\n", text::printable(notice)).as_bytes());
    }

    /// Lines count from the top of the screen, so the scrollback's are negative.
    pub fn first_line(&self) -> i32 {
        -(self.term.history_size() as i32)
    }

    pub fn cursor_line(&self) -> i32 {
        self.term.grid().cursor.point.line.0
    }

    /// The lowest line that has text or the cursor.
    pub fn last_line(&self) -> i32 {
        (self.cursor_line()..self.term.screen_lines() as i32)
            .rfind(|line| self.width_of(*line) > 0)
            .unwrap_or(self.cursor_line())
    }

    pub fn width_of(&self, line: i32) -> usize {
        self.term.grid()[Line(line)].line_length().0
    }

    fn cells(&self, line: i32) -> impl Iterator<Item = &Cell> {
        self.term.grid()[Line(line)][..Column(self.width_of(line))].iter()
    }

    pub fn text_of(&self, line: i32) -> String {
        text_in(self.cells(line))
    }

    /// All that is kept, wrapped anew at `width`. Cells count on from line to line.
    pub fn rewrapped(&self, width: u16) -> Vec<Range<usize>> {
        let (columns, width) = (self.term.columns(), usize::from(width.max(2)));
        let (mut rows, mut start) = (Vec::new(), 0);
        let is_wide = |at| self.cell(at).flags.contains(Flags::WIDE_CHAR);
        let last = self.last_line();
        for (index, line) in (self.first_line()..=last).enumerate() {
            let end = index * columns + self.width_of(line);
            // A line's length leaves out the second half of a wide character at its end.
            let end = end + usize::from(end > start && is_wide(end - 1));
            while end - start > width {
                let cut = start + width - usize::from(is_wide(start + width - 1));
                rows.push(std::mem::replace(&mut start, cut)..cut);
            }
            let next = (index + 1) * columns;
            if line == last || !self.cell(next - 1).flags.contains(Flags::WRAPLINE) {
                rows.push(std::mem::replace(&mut start, next)..end);
            }
        }
        rows
    }

    fn cell(&self, at: usize) -> &Cell {
        let columns = self.term.columns();
        &self.term.grid()[Line(self.first_line() + (at / columns) as i32)][Column(at % columns)]
    }

    /// The cells of one of the [rewrapped](Self::rewrapped) rows.
    pub fn row(&self, cells: &Range<usize>) -> impl Iterator<Item = &Cell> {
        cells
            .clone()
            .map(|at| self.cell(at))
            .filter(|cell| !cell.flags.contains(Flags::LEADING_WIDE_CHAR_SPACER))
    }

    /// The first line of the latest command's output, unless that has been forgotten or cleared.
    pub fn output_start(&self) -> Option<i32> {
        let is_header = |line: &i32| {
            self.term.grid()[Line(*line)][Column(0)].hyperlink().is_some_and(|link| link.uri() == HEADER_LINK)
        };
        (self.first_line()..=self.last_line()).rfind(is_header).map(|header| header + 1)
    }

    /// The latest command's output as text, with wrapped lines joined, and whether its start is there.
    pub fn output(&self) -> (String, bool) {
        let (start, end) = (self.output_start(), self.last_line());
        let from = start.unwrap_or(self.first_line()).min(end);
        let text = self.term.bounds_to_string(
            Point::new(Line(from), Column(0)),
            Point::new(Line(end), self.term.last_column()),
        );
        (text.trim_end().into(), start.is_some())
    }

    /// Draws the lines from `top` down, and returns where the cursor is, if it shows among them.
    pub fn draw(&self, buffer: &mut Buffer, area: Rect, top: i32) -> Option<Position> {
        for (row, line) in area.rows().zip(top.max(self.first_line())..self.term.screen_lines() as i32) {
            draw_cells(buffer, row, self.term.grid()[Line(line)][..].iter());
        }
        let cursor = self.term.grid().cursor.point;
        let at =
            Position::new(area.x + cursor.column.0 as u16, area.y + u16::try_from(cursor.line.0 - top).ok()?);
        (self.mode().contains(TermMode::SHOW_CURSOR) && area.contains(at)).then_some(at)
    }
}

pub fn text_in<'a>(cells: impl Iterator<Item = &'a Cell>) -> String {
    cells.filter(|cell| !cell.flags.contains(Flags::WIDE_CHAR_SPACER)).map(|cell| cell.c).collect()
}

pub fn draw_cells<'a>(buffer: &mut Buffer, row: Rect, cells: impl Iterator<Item = &'a Cell>) {
    let mut symbol = String::new();
    let placed = (row.left()..row.right()).zip(cells);
    for (x, cell) in placed.filter(|(_, cell)| !cell.flags.contains(Flags::WIDE_CHAR_SPACER)) {
        symbol.clear();
        symbol.push(if cell.flags.contains(Flags::HIDDEN) { ' ' } else { cell.c });
        symbol.extend(cell.zerowidth().into_iter().flatten());
        let modifiers = ATTRIBUTES.into_iter().filter(|(flag, _)| cell.flags.intersects(*flag));
        let modifiers = modifiers.map(|(_, modifier)| modifier).collect();
        let style = Style::new().fg(color(cell.fg)).bg(color(cell.bg)).add_modifier(modifiers);
        draw::put(buffer, x, row.y, row.right(), &symbol, style);
    }
}

fn color(color: ansi::Color) -> Color {
    match color {
        ansi::Color::Spec(ansi::Rgb { r, g, b }) => Color::Rgb(r, g, b),
        ansi::Color::Indexed(index) => Color::Indexed(index),
        ansi::Color::Named(name) => u8::try_from(name as usize).map_or(Color::Reset, Color::Indexed),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    fn transcript(lines: usize, bytes: usize) -> Transcript {
        Transcript::new(Size::new(20, 5), Limits { lines, bytes }, Rgb::BLACK)
    }

    #[test]
    fn the_oldest_lines_go_at_either_limit() {
        for (lines, bytes, kept) in [(30, 9_999, 29), (999, 201, 20)] {
            let mut transcript = transcript(lines, bytes);
            transcript.begin_command("count", ">", Rgb::WHITE);
            (100..200).for_each(|n| transcript.feed(format!("line  {n}\r\n").as_bytes()));
            transcript.end_command();
            let (output, is_whole) = transcript.output();
            assert_eq!(
                (output.lines().count(), output.lines().last(), is_whole),
                (kept, Some("line  199"), false)
            );
        }
    }

    proptest! {
        #![proptest_config(seeded(300))]

        #[test]
        fn rewrapping_fits_and_loses_nothing(lines in prop::collection::vec("[ab日]{0,50}", 1..9), width in 2..30u16) {
            let mut transcript = transcript(100, 9_999);
            transcript.feed(lines.join("\r\n").as_bytes());
            let rows: Vec<_> = transcript.rewrapped(width).iter().map(|row| text_in(transcript.row(row))).collect();
            prop_assert!(rows.iter().all(|row| text::width(row) <= usize::from(width)));
            prop_assert_eq!(rows.concat(), lines.concat());
        }

        #[test]
        fn no_output_spoils_the_next_command(junk in prop::collection::vec(prop::sample::select(
            vec!["\x1b", "[", "]", "P", "(0", "\x0e", "\x1b[?1049h", "\x1b[2;3r", "\x1b[?2026h", "\x1b[8m", "\x1b[H", "\x1b[?7l", "日", "x\n", "\u{fffd}"]), 0..12),
        ) {
            let mut transcript = transcript(100, 9_999);
            transcript.feed(junk.concat().as_bytes());
            transcript.end_command();
            transcript.begin_command("echo", ">", Rgb::WHITE);
            transcript.feed(b"a line that is longer than the screen is wide");
            transcript.end_command();
            prop_assert_eq!(transcript.output(), ("a line that is longer than the screen is wide".into(), true));
        }
    }
}
