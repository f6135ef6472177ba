//! Decides who gets each piece of input. Whatever wishcraft does not take reaches pi byte for byte.

use std::time::{Duration, Instant};

use terminput::{KeyCode, KeyEventKind, KeyModifiers, MouseEvent, MouseEventKind};

use super::decode::{Decoded, decode};
use super::event::Input;
use super::framer::{Frame, Framer, Kind, PASTE_END, PASTE_START};
use super::key::Key;
use crate::base::terminal_env;
use crate::term::color::Rgb;
use crate::term::sequence::string_content;

/// An overlay's text field has no use for more, so a larger paste goes to pi.
const LARGEST_CAPTURED_PASTE: usize = 16 * 1024 * 1024;

/// Something that the terminal says about itself.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Report {
    Focus(bool),
    CursorRow(u16),
    Background(Rgb),
    /// The answer to [`ATTRIBUTES_QUERY`](crate::term::ansi::ATTRIBUTES_QUERY).
    Attributes,
}

/// What the router hands input to.
pub trait InputHandler {
    /// Whether an overlay takes every key.
    fn is_capturing(&self) -> bool;
    /// Offers a key press, a click or a captured paste. Returns whether it was taken.
    fn offer(&mut self, input: Input) -> bool;
    /// Returns whether the report is one that pi did not ask for.
    fn report(&mut self, report: Report) -> bool;
    fn forward(&mut self, bytes: &[u8]);
}

pub struct Router {
    framer: Framer,
    state: State,
}

#[derive(Default)]
struct State {
    /// Keys whose press we took, so that their release is ours too.
    taken: Vec<Key>,
    /// The key that is down, if it fired a binding. Its repeats do nothing.
    fired: Option<Key>,
    has_pointer: bool,
    captured_paste: Option<Vec<u8>>,
}

/// Waits as long as pi does after ESC for the rest of an alt key.
impl Default for Router {
    fn default() -> Self {
        let chosen = terminal_env::var("PI_TUI_ESC_TIMEOUT").and_then(|millis| millis.trim().parse().ok());
        let usual = if terminal_env::is_any_set(&["SSH_CONNECTION", "SSH_TTY"]) { 100 } else { 10 };
        Self::new(Duration::from_millis(chosen.filter(|millis| *millis > 0).unwrap_or(usual)))
    }
}

impl Router {
    pub fn new(escape_timeout: Duration) -> Self {
        Self { framer: Framer::new(escape_timeout), state: State::default() }
    }

    /// Routes what was just read. At the [`Router::deadline`], call it with nothing.
    pub fn route(&mut self, read: &[u8], now: Instant, handler: &mut impl InputHandler) {
        if !read.is_empty() {
            self.framer.push(read, now);
        }
        while let Some(frame) = self.framer.next(handler.is_capturing(), now) {
            // Once pi has the start of a sequence it must get the rest, or it would see an Escape.
            if frame.sent > 0 {
                handler.forward(&frame.bytes[frame.sent..]);
            }
            if !self.state.take(&frame, handler) && frame.sent == 0 {
                handler.forward(frame.bytes);
            }
        }
    }

    pub fn deadline(&self, is_capturing: bool) -> Option<Instant> {
        self.framer.deadline(is_capturing)
    }

    /// Ends whatever is unfinished, such as a paste, because its terminal has gone.
    pub fn finish(mut self, handler: &mut impl InputHandler) {
        if let Some(deadline) = self.deadline(handler.is_capturing()) {
            self.route(&[], deadline, handler);
        }
    }
}

impl State {
    fn take(&mut self, frame: &Frame, handler: &mut impl InputHandler) -> bool {
        match frame.kind {
            Kind::Ahead => false,
            Kind::PasteStart => {
                self.captured_paste = (handler.is_capturing() && frame.sent == 0).then(Vec::new);
                self.captured_paste.is_some()
            }
            Kind::Pasted => {
                let Some(paste) = &mut self.captured_paste else { return false };
                paste.extend(frame.bytes);
                if let Some(paste) = self.captured_paste.take_if(|paste| paste.len() > LARGEST_CAPTURED_PASTE)
                {
                    handler.forward(&[PASTE_START, &paste].concat());
                }
                true
            }
            Kind::PasteEnd => self.captured_paste.take().is_some_and(|paste| {
                if !handler.offer(Input::Paste(String::from_utf8_lossy(&paste).into())) {
                    handler.forward(&[PASTE_START, &paste, PASTE_END].concat());
                }
                true
            }),
            Kind::Whole => match decode(frame.bytes) {
                // It went ahead alone, before any overlay was open: pi has acted on it.
                Decoded::Key(..) if frame.sent == frame.bytes.len() => false,
                Decoded::Key(key, kind) => self.take_key(key, kind, handler),
                Decoded::Mouse(mouse) => self.take_mouse(mouse, handler),
                Decoded::Focus(has_focus) => handler.report(Report::Focus(has_focus)),
                Decoded::CursorReport(row) => handler.report(Report::CursorRow(row)),
                Decoded::Other if frame.bytes.starts_with(b"\x1b[?") && frame.bytes.ends_with(b"c") => {
                    handler.report(Report::Attributes)
                }
                Decoded::Other => {
                    background(frame.bytes).is_some_and(|color| handler.report(Report::Background(color)))
                }
            },
        }
    }

    fn take_key(&mut self, key: Key, kind: KeyEventKind, handler: &mut impl InputHandler) -> bool {
        // Modifiers may be let go before the key.
        let was_taken = self.taken.iter().position(|taken| is_same_key(*taken, key));
        match kind {
            KeyEventKind::Release => return was_taken.map(|at| self.taken.remove(at)).is_some(),
            KeyEventKind::Repeat if self.fired.is_some_and(|fired| is_same_key(fired, key)) => return true,
            KeyEventKind::Repeat if !handler.is_capturing() => return was_taken.is_some(),
            KeyEventKind::Repeat => return handler.offer(Input::Key(key)),
            KeyEventKind::Press => {}
        }
        let was_capturing = handler.is_capturing();
        let is_taken = handler.offer(Input::Key(key));
        self.fired = (is_taken && !was_capturing).then_some(key);
        self.taken.retain(|taken| !is_same_key(*taken, key));
        if is_taken {
            // Without the kitty protocol no release ever comes, so only the latest few are kept.
            self.taken.truncate(15);
            self.taken.insert(0, key);
        }
        is_taken
    }

    fn take_mouse(&mut self, mouse: MouseEvent, handler: &mut impl InputHandler) -> bool {
        match mouse.kind {
            MouseEventKind::Down(_) => {
                self.has_pointer = handler.offer(Input::Mouse(mouse));
                self.has_pointer
            }
            MouseEventKind::Drag(_) => self.has_pointer,
            MouseEventKind::Up(_) => std::mem::take(&mut self.has_pointer),
            MouseEventKind::Moved => handler.is_capturing(),
            MouseEventKind::Scroll(_) => handler.offer(Input::Mouse(mouse)),
        }
    }
}

fn is_same_key(a: Key, b: Key) -> bool {
    let unshifted = |key: Key| match key.code {
        KeyCode::Char(c) if key.modifiers.contains(KeyModifiers::SHIFT) => {
            KeyCode::Char(c.to_lowercase().next().unwrap_or(c))
        }
        code => code,
    };
    unshifted(a) == unshifted(b)
}

fn background(reply: &[u8]) -> Option<Rgb> {
    let color = reply.starts_with(b"\x1b]11;").then(|| &string_content(reply)[3..])?;
    Rgb::from_report(str::from_utf8(color).ok()?)
}

#[cfg(test)]
mod tests;
