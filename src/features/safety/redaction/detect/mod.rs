//! Finds secrets by how they look and by what stands beside them. It remembers no values.
//!
//! Text is judged a line at a time, front to back, so a stream and the whole text give the same findings.
//! The exception is a value above its name, which is found only if both come in one piece of text.

mod access_lists;
mod accounts;
pub mod assignment;
mod calls;
mod clients;
mod continuation;
mod cookies;
mod cues;
mod encoded;
mod entropy;
mod files;
mod findings;
mod formats;
mod harmless;
mod keywords;
mod literal;
mod manifests;
mod margin;
mod names;
mod pem;
mod phrases;
mod providers;
mod public;
mod records;
mod settings;
mod tables;
#[cfg(test)]
pub mod tests;
mod unfinished;
pub mod values;
mod words;

use std::cmp::Reverse;
use std::ops::Range;
use std::path::Path;

use self::assignment::Field;
use self::clients::Client;
use self::continuation::Continuation;
use self::cues::{Cues, LineCues};
use self::files::Kind;
use self::findings::Findings;
use self::manifests::Manifest;
use self::names::Label;
use self::pem::Block;
use self::records::Record;
use self::tables::Table;
use self::values::Syntax;
use super::text;

/// No secret is shorter.
pub const SHORTEST: usize = 4;
/// A rejected value shorter than this is searched for names of its own.
const LONGEST_REVISITED: usize = 256;
/// On how many lines, from that of an AWS access key's id, its secret key is expected.
const KEY_ID_REACH: u8 = 4;

/// Which layer found a secret. Where two find the same one, the earlier names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Style {
    Format,
    Named,
    Entropy,
}

impl Style {
    /// The style of a value that its name gave away.
    pub fn of_named(value: &[u8]) -> Self {
        let is_token = formats::length_at(value, 0) == Some(value.len())
            || formats::unprefixed(value, &(0..value.len())).is_some()
            || formats::neon_password(value, 0) == Some(0..value.len());
        if is_token { Self::Format } else { Self::Named }
    }
}

/// Where a text holds a secret.
#[derive(Clone, Debug)]
pub struct Secret {
    pub range: Range<usize>,
    pub style: Style,
}

#[derive(Clone, Default)]
pub struct Scanner {
    kind: Kind,
    /// A `\n` that follows a `\r` ends no second line, even in the next chunk.
    is_after_return: bool,
    // What earlier lines have left open.
    block: Block,
    continuation: Option<Continuation>,
    record: Option<Record>,
    manifest: Option<Manifest>,
    table: Option<Table>,
    client: Option<&'static Client>,
    key_id_reach: u8,
}

impl Scanner {
    pub fn new(path: Option<&Path>) -> Self {
        let kind = path.map(Kind::of).unwrap_or_default();
        let block = if kind == Kind::Public { Block::Body { is_private: false } } else { Block::None };
        Self { kind, block, ..Self::default() }
    }

    /// The secrets in whole lines of `text`, in order and apart.
    pub fn scan(&mut self, text: &[u8]) -> Vec<Secret> {
        let mut found = Findings::new(text);
        if self.kind == Kind::OneValue && !text.is_empty() {
            self.kind = Kind::Ordinary;
            files::find_only_value(&mut found);
        }
        let (mut cues, mut line_cues) = (Cues::new(text), LineCues::default());
        let mut start = usize::from(self.is_after_return && text.starts_with(b"\n"));
        while start < text.len() {
            // With nothing left open, only a line with a cue can hold a secret.
            let Some(first) = (if self.is_idle() { cues.next(start) } else { Some(start) }) else { break };
            start += memchr::memrchr2(b'\n', b'\r', &text[start..first]).map_or(0, |index| index + 1);
            let end =
                memchr::memchr2(b'\n', b'\r', &text[first..]).map_or(text.len(), |length| first + length);
            found.move_to(start..end);
            cues.copy(start..end, first, &mut line_cues);
            self.scan_line(&line_cues, &mut found);
            start = end + if text[end..].starts_with(b"\r\n") { 2 } else { 1 };
        }
        access_lists::find(text, self.kind, &mut found);
        self.is_after_return = text.last().map_or(self.is_after_return, |&last| last == b'\r');
        found.finish()
    }

    fn is_idle(&self) -> bool {
        matches!(
            self,
            Self {
                block: Block::None,
                continuation: None,
                record: None,
                manifest: None,
                table: None,
                client: None,
                key_id_reach: 0,
                ..
            }
        )
    }

    fn scan_line(&mut self, cues: &LineCues, found: &mut Findings) {
        let (line, all) = (found.line, cues.all());
        let has_marker = all & cues::BLOCK != 0 && pem::marker_in(line).is_some();
        let was_in_block = self.block != Block::None;
        self.block.advance(line, has_marker, |range| found.add(range, Style::Format));
        self.carry_on(found);
        let is_body = matches!(self.block, Block::Body { .. });
        if is_body && was_in_block && !has_marker {
            return;
        }
        let may_guess = !matches!(self.kind, Kind::Noisy | Kind::Public) && !has_marker && !is_body;
        if all & cues::LONG != 0 {
            for word in words::long(line) {
                if formats::is_aws_key_id(&line[word.clone()]) {
                    self.key_id_reach = KEY_ID_REACH;
                }
                words::judge(word, may_guess, self.kind != Kind::Decoded, found);
            }
            if self.key_id_reach > 0 {
                let keys = words::long(line).filter(|word| formats::may_be_aws_key(&line[word.clone()]));
                keys.for_each(|key| found.add(key, Style::Named));
            }
        }
        self.follow(cues, all, found);
    }

    /// Gives the line to whatever an earlier one has left open.
    #[inline]
    fn carry_on(&mut self, found: &mut Findings) {
        self.key_id_reach = self.key_id_reach.saturating_sub(1);
        self.continuation.take_if(|continuation| !continuation.advance(found));
        self.record.take_if(|record| !record.advance(found));
        self.manifest.take_if(|manifest| !manifest.advance(found));
        self.table.take_if(|table| !table.advance(found));
        self.client.take_if(|client| !client.advance(found));
    }

    fn follow(&mut self, cues: &LineCues, all: u8, found: &mut Findings) {
        let has = |cue| all & cue != 0;
        if has(cues::NAME) {
            self.follow_names(cues, found);
        }
        if has(cues::CLIENT) {
            self.client = clients::find(cues, found).or(self.client);
        }
        if has(cues::CALL) {
            calls::find_logins(cues, found);
        }
        if has(cues::ACCOUNT) {
            accounts::find_in_addresses(found);
        }
        if has(cues::FIELDS) {
            accounts::find_in_list(found);
            cookies::find_in_jar(found);
        }
        if has(cues::BLOCK) {
            self.block.open_putty(found.line);
        }
        if has(cues::MARK) {
            let line = found.line;
            let token = |at: usize| match line[..=at] {
                [.., b'Q', b'~'] => formats::entra_secret(line, at - 1),
                _ => formats::neon_password(line, at.checked_sub(3)?),
            };
            cues.positions(cues::MARK).filter_map(token).for_each(|range| found.add(range, Style::Format));
        }
    }

    fn follow_names(&mut self, cues: &LineCues, found: &mut Findings) {
        let (line, mut examined, mut attempts) = (found.line, 0, 0..4);
        for name in names::candidates(line, cues) {
            if name.start < examined {
                continue;
            }
            let Some(label) = Label::of(&line[name.clone()]) else {
                examined = cookies::find_in_header(&name, found).unwrap_or(examined);
                keywords::find_after(&name, found);
                self.record = Record::open_at_flag(&name, found).or(self.record.take());
                continue;
            };
            if self.table.is_none() && attempts.next().is_some() {
                self.table = Table::open(line, &name);
                self.table.iter().for_each(|table| table.find_in_statement(found));
            }
            if let Some(field) = Field::named(line, name.clone()) {
                if let Some(value) = settings::whole_value(self.kind, label, &field, line)
                    && found.judge(Label::PASSWORD, value.clone(), Syntax::Variable)
                {
                    examined = value.end;
                    continue;
                }
                if let Some((value, syntax)) = field.value(line)
                    && (found.judge(label, value.clone(), syntax) || value.len() > LONGEST_REVISITED)
                {
                    examined = value.end;
                    continue;
                }
                calls::find_in_expression(label, &field, found);
                self.continuation = Continuation::open(label, &field, line).or(self.continuation.take());
            } else {
                phrases::find_after_name(label, &name, found);
                calls::find_after_name(label, &name, found);
                self.manifest = Manifest::open(&name, found).or(self.manifest.take());
            }
            self.record = Record::open(label, &name, found).or(self.record.take());
        }
    }
}

/// Joins findings that overlap or touch. Of two equal ones, the first keeps its style.
pub fn settle(found: &mut Vec<Secret>) {
    found.sort_by_key(|secret| (secret.range.start, Reverse(secret.range.end)));
    found.dedup_by(|next, kept| {
        let overlaps = next.range.start <= kept.range.end;
        if overlaps {
            kept.range.end = kept.range.end.max(next.range.end);
        }
        overlaps
    });
    debug_assert!(found.iter().all(|secret| secret.range.len() >= SHORTEST));
}
