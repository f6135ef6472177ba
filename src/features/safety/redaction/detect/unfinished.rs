//! How much of a line can be shown before its end has come.

use super::assignment::Field;
use super::cues::LineCues;
use super::manifests::{self, Manifest};
use super::names::{self, Label};
use super::pem::{self, Block};
use super::{Scanner, access_lists, calls, clients, formats, keywords, phrases, records, text, words};

impl Scanner {
    /// How much of an unfinished line will be shown as it is, whatever follows.
    pub fn settled_length(&self, line: &[u8]) -> usize {
        if self.block != Block::None {
            return 0;
        }
        let doubts = [
            words::long(line).next().map(|word| word.start),
            // These are secrets only if the rest of the line says so.
            records::first_value(line),
            manifests::compact_data(line).next(),
            text::find_ignoring_case(line, "echo ").map(|start| start + 5),
            line.windows(3).position(|window| window == b"://"),
            last_word(line),
        ];
        doubts.into_iter().flatten().fold(self.paused_length(line).min(self.unnamed_length(line)), usize::min)
    }

    /// How much of it to show once output has paused, and someone may be waiting to read it: all but what is a
    /// secret as it stands, may be the start of a token of a known format, or is a value that has just begun.
    pub fn paused_length(&self, line: &[u8]) -> usize {
        if matches!(self.block, Block::Opening { is_private: true, .. } | Block::Body { is_private: true }) {
            return 0;
        }
        let run = text::run_start(line, line.len(), |byte| !text::is_blank(byte));
        let is_part_start = |&start: &usize| start == 0 || !line[start - 1].is_ascii_alphanumeric();
        let word = text::run_start(line, line.len(), |byte| text::is_token(byte) || byte == b'=');
        let is_assigned = |&start: &usize| {
            let before = line[..start].trim_ascii_end();
            let is_flag = before[text::run_start(before, before.len(), text::is_name)..].starts_with(b"--");
            let is_open_string = line.get(start).is_some_and(|&byte| text::is_quote(byte));
            (is_flag || matches!(before.last(), Some(b'=' | b':'))) && (start >= run || is_open_string)
        };
        let is_port = |start: &usize| line[*start..].iter().all(u8::is_ascii_digit);
        let doubts = [
            self.clone().scan(line).first().map(|secret| secret.range.start),
            pem::marker_in(line),
            (word..line.len()).filter(is_part_start).find(|&start| formats::may_start(&line[start..])),
            url_account(&line[run..]).map(|start| run + start).filter(|start| !is_port(start)),
            after_name(line, &LineCues::of(line)).filter(is_assigned),
            (self.is_value_awaited() && line[..run].trim_ascii().is_empty()).then_some(run),
        ];
        doubts.into_iter().flatten().fold(line.len(), usize::min)
    }

    fn is_value_awaited(&self) -> bool {
        self.continuation.is_some()
            || self.table.is_some()
            || self.client.is_some()
            || self.manifest.as_ref().is_some_and(Manifest::is_in_data)
    }

    /// How much of it comes before anything that a name or a client could make a secret of.
    fn unnamed_length(&self, line: &[u8]) -> usize {
        if self.is_value_awaited() {
            return 0;
        }
        let cues = LineCues::of(line);
        let doubts = [
            after_name(line, &cues),
            access_lists::first_value(line),
            self.record.as_ref().and_then(|_| records::first_value(line)),
            clients::named_in(line, &cues).next().and_then(|(_, name)| {
                let is_flagged = text::contains(&line[name.end..], " -")
                    || line[name.end..].iter().any(|byte| b"/>".contains(byte));
                (is_flagged || text::contains(line, "_user ")).then_some(name.end)
            }),
            calls::logins(line, &cues).next().map(|(open, _)| open),
        ];
        doubts.into_iter().flatten().fold(line.len(), usize::min)
    }
}

/// Where the last word starts. Test runners print dots one at a time, and no token starts with one.
fn last_word(line: &[u8]) -> Option<usize> {
    let run = text::run_start(line, line.len(), |byte| !text::is_blank(byte));
    // It may be `user:password`, a line of `.pgpass` or of a cookie jar, or a token with a sign in it.
    let is_joined = line[run..].contains(&b':')
        || line[run..].contains(&b'~')
        || line[run..].starts_with(b"00D")
        || formats::may_start(&line[run..])
        || line[..run].ends_with(b"\t");
    let start = if is_joined {
        run
    } else {
        text::run_start(line, line.len(), |byte| text::is_token(byte) || byte == b'=')
    };
    Some(text::run_end(line, start, |byte| byte == b'.' || byte == b'='))
}

/// Where the password would start, if `word` is a URL that has come no further.
fn url_account(word: &[u8]) -> Option<usize> {
    let start = word.windows(3).rposition(|window| window == b"://")? + 3;
    let colon = start + memchr::memchr(b':', &word[start..])?;
    (!word[start..].contains(&b'/')).then_some(colon + 1)
}

/// Where a value may start after the first name that could be given one.
fn after_name(line: &[u8], cues: &LineCues) -> Option<usize> {
    names::candidates(line, cues).find_map(|name| {
        let word = &line[name.clone()];
        let is_cookie = text::find_ignoring_case(word, "cookie").is_some();
        if Label::of(word).is_none()
            && !is_cookie
            && !keywords::is_keyword(word)
            && !keywords::is_parameter(line, &name)
        {
            return None;
        }
        if let Some(field) = Field::named(line, name.clone()) {
            return Some(text::skip_blanks(line, field.separator + 1));
        }
        // A prompt goes on in plain words: `Password for ann: `.
        let start = text::skip_blanks(line, name.end);
        let next = &line[start..text::run_end(line, start, |byte| !text::is_blank(byte))];
        let is_prose = start == name.end + 1
            && start + next.len() < line.len()
            && !keywords::is_keyword(word)
            && !names::is_variable(word)
            && (next.iter().all(u8::is_ascii_lowercase) || next.starts_with(b"("))
            && !text::is_among_caseless(next, "is to by string")
            && !next.starts_with(b"-");
        if is_prose { phrases::after_clause(line, name.end) } else { Some(start) }
    })
}
