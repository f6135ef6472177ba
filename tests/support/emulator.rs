//! Alacritty's terminal, as a judge that shares no code with ours.

use std::sync::mpsc::{self, Receiver, Sender};
use std::time::Duration;

use alacritty_terminal::event::{Event, EventListener};
use alacritty_terminal::grid::Dimensions;
use alacritty_terminal::index::{Column, Line};
use alacritty_terminal::term::cell::{Cell, Flags};
use alacritty_terminal::term::test::TermSize;
use alacritty_terminal::term::{Config, Term, TermMode};
use alacritty_terminal::vte::ansi::{Color, CursorShape, NamedColor, Processor, Rgb};

/// What kind of terminal to be.
#[derive(Clone, Copy)]
pub struct Profile {
    pub columns: u16,
    pub rows: u16,
    pub has_kitty_keys: bool,
    pub is_light: bool,
    /// How long its replies take, as over a network.
    pub latency: Duration,
}

impl Default for Profile {
    fn default() -> Self {
        Self { columns: 100, rows: 30, has_kitty_keys: true, is_light: false, latency: Duration::ZERO }
    }
}

struct Listener(Sender<Event>);

impl EventListener for Listener {
    fn send_event(&self, event: Event) {
        let _ = self.0.send(event);
    }
}

pub struct Emulator {
    term: Term<Listener>,
    parser: Processor,
    events: Receiver<Event>,
    is_light: bool,
    /// Every byte so far.
    pub raw: Vec<u8>,
    pub title: String,
    pub clipboard: String,
}

impl Emulator {
    pub fn new(profile: Profile) -> Self {
        let (sender, events) = mpsc::channel();
        let config = Config { kitty_keyboard: profile.has_kitty_keys, ..Config::default() };
        let term =
            Term::new(config, &TermSize::new(profile.columns.into(), profile.rows.into()), Listener(sender));
        let (raw, title, clipboard) = Default::default();
        Self { term, parser: Processor::new(), events, is_light: profile.is_light, raw, title, clipboard }
    }

    /// Returns the terminal's replies.
    pub fn feed(&mut self, bytes: &[u8]) -> String {
        self.raw.extend(bytes);
        self.parser.advance(&mut self.term, bytes);
        let (ink, paper) = if self.is_light { (30, 250) } else { (220, 20) };
        let mut replies = String::new();
        for event in self.events.try_iter() {
            match event {
                Event::PtyWrite(reply) => replies += &reply,
                Event::ColorRequest(index, reply) => {
                    let channel = |bit: usize| match index {
                        0..16 => {
                            if index & bit == 0 {
                                70
                            } else {
                                200
                            }
                        }
                        _ if index == NamedColor::Background as usize => paper,
                        _ => ink,
                    };
                    replies += &reply(Rgb { r: channel(1), g: channel(2), b: channel(4) });
                }
                Event::Title(title) => self.title = title,
                Event::ClipboardStore(_, text) => self.clipboard = text,
                _ => {}
            }
        }
        replies
    }

    /// Alacritty's grid cannot be narrower than a wide character.
    pub fn resize(&mut self, columns: u16, rows: u16) {
        self.term.resize(TermSize::new(columns.max(2).into(), rows.into()));
    }

    pub fn mode(&self) -> TermMode {
        *self.term.mode()
    }

    /// Whether the terminal's own cursor shows, as a bar.
    pub fn has_bar_cursor(&self) -> bool {
        self.mode().contains(TermMode::SHOW_CURSOR) && self.term.cursor_style().shape == CursorShape::Beam
    }

    pub fn cursor(&self) -> (usize, usize) {
        let point = self.term.grid().cursor.point;
        (point.line.0 as usize, point.column.0)
    }

    fn cells(&self, line: i32) -> impl Iterator<Item = &Cell> {
        let row = &self.term.grid()[Line(line)];
        (0..self.term.columns())
            .map(move |x| &row[Column(x)])
            .filter(|cell| !cell.flags.contains(Flags::WIDE_CHAR_SPACER))
    }

    fn line(&self, line: i32) -> String {
        let text = self
            .cells(line)
            .flat_map(|cell| std::iter::once(cell.c).chain(cell.zerowidth().into_iter().flatten().copied()));
        text.collect::<String>().trim_end().into()
    }

    fn all_lines(&self) -> std::ops::Range<i32> {
        -(self.term.history_size() as i32)..self.term.screen_lines() as i32
    }

    pub fn lines(&self) -> Vec<String> {
        (0..self.term.screen_lines() as i32).map(|line| self.line(line)).collect()
    }

    pub fn text(&self) -> String {
        self.lines().join("\n")
    }

    pub fn scrollback(&self) -> String {
        (self.all_lines().start..0).map(|line| self.line(line) + "\n").collect()
    }

    /// The scrollback and the screen.
    pub fn everything(&self) -> String {
        self.scrollback() + &self.text()
    }

    /// The row and the column at which `needle` starts, on the lowest row that has it.
    pub fn find(&self, needle: &str) -> Option<(usize, usize)> {
        let found = |(row, line): (usize, &String)| {
            Some((row, wishcraft::base::text::width(&line[..line.find(needle)?])))
        };
        self.lines().iter().enumerate().rev().find_map(found)
    }

    pub fn row_with(&self, needle: &str) -> Option<String> {
        self.lines().into_iter().rfind(|line| line.contains(needle))
    }

    pub fn cell_at(&self, needle: &str) -> Option<Cell> {
        self.find(needle).map(|(row, column)| self.term.grid()[Line(row as i32)][Column(column)].clone())
    }

    pub fn row_cells(&self, row: usize) -> Vec<Cell> {
        self.cells(row as i32).cloned().collect()
    }

    /// The scrollback and the screen, with every colour, style and link written out.
    pub fn styled(&self) -> Vec<String> {
        let style = |cell: &Cell| {
            let flags = cell.flags - Flags::WRAPLINE - Flags::WIDE_CHAR;
            let is_bare = cell.c == ' ' && flags.is_empty();
            let ink = if is_bare { Color::Named(NamedColor::Foreground) } else { cell.fg };
            format!(
                "{ink:?} {:?} {flags:?} {:?}",
                cell.bg,
                cell.hyperlink().map(|link| link.uri().to_owned())
            )
        };
        let line = |line| {
            let (mut written, mut pen) = (String::new(), style(&Cell::default()));
            for cell in self.cells(line) {
                if pen != style(cell) {
                    pen = style(cell);
                    written += &format!("<{pen}>");
                }
                written.push(cell.c);
            }
            written.trim_end().to_owned()
        };
        self.all_lines().map(line).collect()
    }
}
