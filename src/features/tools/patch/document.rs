//! A file as the model knows it, in UTF-8 with LF, and the way back to its own bytes.

use std::borrow::Cow;

use anyhow::{Context, Result, bail, ensure};
use memchr::{memchr, memchr_iter, memrchr};

use super::lines;
use super::mapped::{self, Change, Mapped};

#[derive(Clone, Copy, PartialEq)]
enum Encoding {
    Utf8,
    /// UTF-8 but for a few bytes.
    Blemished,
    /// Latin-1, Shift JIS or the like, of which only the ASCII is known.
    Legacy,
    Utf16 {
        is_big_endian: bool,
    },
}

pub struct Document<'a> {
    encoding: Encoding,
    mark: &'a [u8],
    /// What follows the byte order mark. UTF-16 has been turned into UTF-8.
    body: Cow<'a, [u8]>,
    /// Lines end in CR alone.
    is_classic: bool,
    text: Cow<'a, str>,
    origins: Vec<Change>,
}

impl<'a> Document<'a> {
    pub fn decode(bytes: &'a [u8]) -> Result<Self> {
        let (mut encoding, mark) = match bytes {
            [0xff, 0xfe, 0, 0, ..] | [0, 0, 0xfe, 0xff, ..] => {
                bail!("It is UTF-32, which patch cannot edit.")
            }
            [0xff, 0xfe, ..] => (Encoding::Utf16 { is_big_endian: false }, 2),
            [0xfe, 0xff, ..] => (Encoding::Utf16 { is_big_endian: true }, 2),
            [0xef, 0xbb, 0xbf, ..] => (Encoding::Utf8, 3),
            _ => (Encoding::Utf8, 0),
        };
        let (mark, rest) = bytes.split_at(mark);
        let body: Cow<[u8]> = match encoding {
            Encoding::Utf16 { is_big_endian } => {
                from_utf16(rest, is_big_endian).context("It is marked as UTF-16, but is not valid.")?.into()
            }
            _ => rest.into(),
        };
        let has_returns = memchr(b'\r', &body).is_some();
        let is_classic = has_returns && memchr(b'\n', &body).is_none();
        if !has_returns
            && let Ok(text) = str::from_utf8(rest)
            && encoding == Encoding::Utf8
        {
            return Ok(Self { encoding, mark, body, is_classic, text: text.into(), origins: Vec::new() });
        }
        let (mut view, mut strays) = (Mapped::with_capacity(body.len()), 0);
        for chunk in body.utf8_chunks() {
            add_with_feeds(&mut view, chunk.valid());
            if !chunk.invalid().is_empty() {
                view.substitute(chunk.invalid().len(), "\u{fffd}");
                strays += 1;
            }
        }
        if strays > 0 {
            // A double-byte encoding spells some valid UTF-8 by chance.
            let valid = view.text.chars().filter(|c| !c.is_ascii()).count() - strays;
            encoding = if valid > 2 * strays { Encoding::Blemished } else { Encoding::Legacy };
        }
        Ok(Self { encoding, mark, body, is_classic, text: view.text.into(), origins: view.changes })
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn is_utf8(&self) -> bool {
        self.encoding == Encoding::Utf8
    }

    pub fn has_mark(&self) -> bool {
        !self.mark.is_empty()
    }

    /// The file's bytes once it reads `new`, in pieces. Whatever `changes` leave alone keeps its bytes.
    pub fn encode<'b>(&'b self, new: &'b str, changes: &[Change]) -> Result<Vec<Cow<'b, [u8]>>> {
        let (mut pieces, mut copied) = (vec![Cow::from(self.mark)], 0);
        for change in changes {
            let (old, added) = (mapped::source(&self.origins, change.old.clone()), &new[change.new.clone()]);
            let is_writable = match self.encoding {
                Encoding::Legacy => added.is_ascii(),
                Encoding::Blemished => !added.contains('\u{fffd}'),
                _ => true,
            };
            ensure!(
                is_writable,
                "It is not UTF-8 (it may be Latin-1, Shift JIS or another legacy encoding), and the change at \
                line {} is not plain ASCII. Change only ASCII, or convert the file with iconv.",
                lines::number(new, change.new.start)
            );
            push(&mut pieces, self.body[copied..old.start].into());
            push(
                &mut pieces,
                match self.ending_at(old.start) {
                    "\n" => added.as_bytes().into(),
                    ending => added.replace('\n', ending).into_bytes().into(),
                },
            );
            copied = old.end;
        }
        push(&mut pieces, self.body[copied..].into());
        if let Encoding::Utf16 { is_big_endian } = self.encoding {
            let unit = if is_big_endian { u16::to_be_bytes } else { u16::to_le_bytes };
            for piece in &mut pieces[1..] {
                *piece = str::from_utf8(piece)?.encode_utf16().flat_map(unit).collect();
            }
        }
        Ok(pieces)
    }

    /// How the line at this byte ends, or else the line before it.
    fn ending_at(&self, at: usize) -> &'static str {
        let feed = memchr(b'\n', &self.body[at..]).map(|feed| at + feed);
        match feed.or_else(|| memrchr(b'\n', &self.body)) {
            Some(feed) if self.body[..feed].ends_with(b"\r") => "\r\n",
            None if self.is_classic => "\r",
            _ => "\n",
        }
    }
}

fn from_utf16(bytes: &[u8], is_big_endian: bool) -> Option<Vec<u8>> {
    let (pairs, []) = bytes.as_chunks() else { return None };
    let unit = if is_big_endian { u16::from_be_bytes } else { u16::from_le_bytes };
    let text: Result<String, _> = char::decode_utf16(pairs.iter().copied().map(unit)).collect();
    text.ok().map(String::into_bytes)
}

/// A CR that came to stand before an LF would make one line ending of two, so it gets an LF of its own.
fn push<'a>(pieces: &mut Vec<Cow<'a, [u8]>>, piece: Cow<'a, [u8]>) {
    if piece.starts_with(b"\n") && pieces.last().is_some_and(|last| last.ends_with(b"\r")) {
        pieces.push(b"\n"[..].into());
    }
    pieces.extend(Some(piece).filter(|piece| !piece.is_empty()));
}

/// A text of the model's, with its lines ended as in [`Document::text`].
pub fn normalize(text: &str) -> String {
    let mut view = Mapped::default();
    add_with_feeds(&mut view, text);
    view.text
}

fn add_with_feeds(view: &mut Mapped, text: &str) {
    let mut copied = 0;
    for at in memchr_iter(b'\r', text.as_bytes()) {
        let length = if text[at..].starts_with("\r\n") { 2 } else { 1 };
        view.keep(&text[copied..at]);
        view.substitute(length, "\n");
        copied = at + length;
    }
    view.keep(&text[copied..]);
}

/// A change without what its two sides have in common at either end.
pub fn narrowed(change: &Change, old: &str, new: &str) -> Change {
    let shared = |(a, b): (char, char)| (a == b).then_some(a.len_utf8());
    let (before, after) = (&old[change.old.clone()], &new[change.new.clone()]);
    let head: usize = before.chars().zip(after.chars()).map_while(shared).sum();
    let tail: usize = before[head..].chars().rev().zip(after[head..].chars().rev()).map_while(shared).sum();
    Change {
        old: change.old.start + head..change.old.end - tail,
        new: change.new.start + head..change.new.end - tail,
    }
}
