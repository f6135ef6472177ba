//! Cuts terminal input into keys, replies and pastes, however the reads split it.
//!
//! pi has its own wait for the rest of a sequence, and ours must not add to it. So while pi has
//! the keyboard, a lone ESC or the start of a reply goes ahead at once and is only remembered here.

use std::time::{Duration, Instant};

use crate::term::sequence::{ESC, Extent, csi_extent, string_extent, unfinished_char};

pub const PASTE_START: &[u8] = b"\x1b[200~";
pub const PASTE_END: &[u8] = b"\x1b[201~";

/// How long a would-be sequence is held back: as long as pi would hold it.
const HOLD: Duration = Duration::from_millis(50);
/// How long the rest of what is clearly a sequence may take over a slow link.
const SLOW_LINK: Duration = Duration::from_secs(1);
/// A paste this long silent has lost its end marker, and is ended so that keys work again.
const PASTE_SILENCE: Duration = Duration::from_secs(2);
/// More text than this in one read is not typing.
const BURST: usize = 32;
/// Keys and the replies that we read are far shorter. Of anything longer only the ends are kept.
const LONGEST: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    /// One key, mouse event or reply.
    Whole,
    /// The start of something that must not wait here.
    Ahead,
    PasteStart,
    Pasted,
    PasteEnd,
}

#[derive(Debug)]
pub struct Frame<'a> {
    pub kind: Kind,
    pub bytes: &'a [u8],
    /// How many of `bytes` have already gone ahead.
    pub sent: usize,
}

#[derive(Clone, Copy, PartialEq)]
enum Paste {
    Closed,
    Open,
    /// Ended for its silence. If the rest comes after all, it must not be taken for keys.
    Stalled,
}

pub struct Framer {
    bytes: Vec<u8>,
    start: usize,
    sent: usize,
    /// The first unframed bytes stand alone, because what follows them came too late.
    cut: Option<usize>,
    paste: Paste,
    last_read: Instant,
    escape_timeout: Duration,
}

impl Framer {
    /// `escape_timeout` is how soon after ESC a letter must come to make an alt key.
    pub fn new(escape_timeout: Duration) -> Self {
        let last_read = Instant::now();
        Self {
            bytes: Vec::new(),
            start: 0,
            sent: 0,
            cut: None,
            paste: Paste::Closed,
            last_read,
            escape_timeout,
        }
    }

    pub fn push(&mut self, read: &[u8], now: Instant) {
        self.bytes.drain(..std::mem::take(&mut self.start));
        let gap = now.saturating_duration_since(std::mem::replace(&mut self.last_read, now));
        let timeout = match (self.bytes.as_slice(), read) {
            ([ESC], [b'[', ..] | [b']' | b'P' | b'_', _, ..]) => SLOW_LINK,
            ([ESC], [b']' | b'P' | b'_']) if self.sent == 0 => HOLD,
            ([ESC], _) => self.escape_timeout,
            ([ESC, b'O'], _) => HOLD,
            _ => SLOW_LINK,
        };
        if gap > timeout && !self.bytes.is_empty() && self.paste != Paste::Open {
            self.cut = Some(self.bytes.len());
        }
        if self.paste == Paste::Stalled {
            let find = |marker| memchr::memmem::find(read, marker);
            let ends_paste =
                find(PASTE_END).is_some_and(|end| find(PASTE_START).is_none_or(|start| end < start));
            if ends_paste || (read.len() > BURST && read[0] != ESC) {
                self.bytes.extend(PASTE_START);
            }
            self.paste = Paste::Closed;
        }
        self.bytes.extend(read);
    }

    /// When [`Framer::next`] will have something without more input.
    pub fn deadline(&self, is_captured: bool) -> Option<Instant> {
        let waiting = self.bytes.len() - self.start;
        let timeout = match self.paste {
            Paste::Open => PASTE_SILENCE,
            _ if waiting == self.sent => return None,
            _ if is_captured && waiting > 2 => SLOW_LINK,
            _ => HOLD.max(self.escape_timeout),
        };
        Some(self.last_read + timeout)
    }

    /// `is_captured` says that an overlay has the keyboard, so that nothing but a reply may go ahead.
    pub fn next(&mut self, is_captured: bool, now: Instant) -> Option<Frame<'_>> {
        let is_overdue = self.deadline(is_captured).is_some_and(|deadline| now >= deadline);
        if self.paste == Paste::Open {
            return self.next_pasted(is_overdue);
        }
        let rest = &self.bytes[self.start..];
        if rest.is_empty() {
            return None;
        }
        let length = match self.cut.take().or_else(|| extent(rest)) {
            Some(length) => length,
            None if is_overdue && is_captured => rest.len(),
            None if rest.len() == self.sent => return None,
            None => {
                let could_be_ours = is_captured || matches!(rest, [ESC, b'[' | b'O', ..]);
                let must_go = is_overdue || self.sent > 0 || is_reply_string(rest) || !could_be_ours;
                return must_go.then(|| self.go_ahead());
            }
        };
        let is_paste = rest[..length] == *PASTE_START;
        if is_paste {
            self.paste = Paste::Open;
        }
        Some(self.take(if is_paste { Kind::PasteStart } else { Kind::Whole }, length))
    }

    fn next_pasted(&mut self, is_overdue: bool) -> Option<Frame<'_>> {
        let rest = &self.bytes[self.start..];
        let may_start_the_end = (1..PASTE_END.len()).find(|length| rest.ends_with(&PASTE_END[..*length]));
        match memchr::memmem::find(rest, PASTE_END) {
            Some(0) => {
                self.paste = Paste::Closed;
                Some(self.take(Kind::PasteEnd, PASTE_END.len()))
            }
            Some(end) => Some(self.take(Kind::Pasted, end)),
            None if rest.len() > may_start_the_end.unwrap_or(0) => {
                Some(self.take(Kind::Pasted, rest.len() - may_start_the_end.unwrap_or(0)))
            }
            None if is_overdue => {
                (self.paste, self.start) = (Paste::Stalled, self.bytes.len());
                Some(Frame { kind: Kind::PasteEnd, bytes: PASTE_END, sent: 0 })
            }
            None => None,
        }
    }

    fn take(&mut self, kind: Kind, length: usize) -> Frame<'_> {
        let bytes = &self.bytes[self.start..][..length];
        // A trailing ESC that went ahead can turn out to start the next sequence.
        let sent = self.sent.min(length);
        (self.start, self.sent) = (self.start + length, self.sent - sent);
        Frame { kind, bytes, sent }
    }

    fn go_ahead(&mut self) -> Frame<'_> {
        if self.sent > LONGEST {
            // Two bytes more or fewer keep each ESC of a passthrough paired.
            let middle = (self.sent - LONGEST) & !1;
            self.bytes.drain(self.start + LONGEST / 2..self.start + LONGEST / 2 + middle);
            self.sent -= middle;
        }
        let bytes = &self.bytes[self.start..];
        Frame { kind: Kind::Ahead, bytes, sent: std::mem::replace(&mut self.sent, bytes.len()) }
    }
}

/// Tells a reply from alt+], alt+shift+p or alt+_ with a key after it.
fn is_reply_string(bytes: &[u8]) -> bool {
    matches!(
        bytes,
        [ESC, b']', b'0'..=b'9', ..]
            | [ESC, b'P', b'0' | b'1' | b'>' | b'!' | b'=', ..]
            | [ESC, b'_', b'G', ..]
    )
}

/// The length of the first frame in `bytes`, if it is all there.
fn extent(bytes: &[u8]) -> Option<usize> {
    let extent = match bytes {
        [ESC] | [ESC, b']' | b'P' | b'_' | b'O'] => Extent::Partial,
        [ESC, ESC, ..] => Extent::Complete(1),
        // The oldest mouse encoding follows its final byte with three raw ones.
        [ESC, b'[', b'M', ..] => return (bytes.len() >= 6).then_some(6),
        [ESC, b'[', ..] => csi_extent(bytes),
        [ESC, b'O', last, ..] => Extent::Complete(if last.is_ascii_graphic() { 3 } else { 2 }),
        [ESC, introducer, ..] if is_reply_string(bytes) => string_extent(*introducer, bytes, 2),
        [ESC, key @ ..] => return char_length(key).map(|length| length + 1),
        _ => return char_length(bytes),
    };
    match extent {
        Extent::Complete(length) | Extent::Broken(length) => Some(length),
        Extent::Partial if bytes.len() > LONGEST && bytes[1] == b'[' => Some(bytes.len()),
        Extent::Partial => None,
    }
}

/// A byte that starts no valid character is a frame of its own.
fn char_length(bytes: &[u8]) -> Option<usize> {
    let head = &bytes[..bytes.len().min(4)];
    match head.utf8_chunks().next()?.valid().chars().next() {
        Some(c) => Some(c.len_utf8()),
        None if unfinished_char(head) == head.len() => None,
        None => Some(1),
    }
}
