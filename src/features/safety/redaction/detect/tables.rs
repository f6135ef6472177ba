//! Tables with a column of secrets: CSV, what database clients and other programs print, and SQL's `INSERT`.

use std::ops::Range;

use super::findings::Findings;
use super::margin::{self, Layout};
use super::names::{self, Holds, KeptLabel, Label};
use super::values::Syntax;
use super::{literal, text};

const LONGEST_ROW: usize = 2048;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Delimiter {
    Sign(&'static str),
    /// Two spaces or more.
    Gap,
    /// Each row is `('a', 'b')`.
    Tuple,
}

impl Delimiter {
    /// The one that stands right before or after the name.
    fn beside(line: &[u8], name: &Range<usize>) -> Option<Self> {
        let after = &line[text::run_end(line, name.end, |byte| b" \"`*".contains(&byte))..];
        let before = &line[..text::run_start(line, name.start, |byte| {
            b" \"".contains(&byte) || byte.is_ascii_alphabetic()
        })];
        let has = |sign: &&str| {
            after.starts_with(sign.as_bytes()) || after.is_empty() && before.ends_with(sign.as_bytes())
        };
        let is_apart = line[name.end..].starts_with(b"  ")
            || after.is_empty()
                && line[before.len()..name.start].trim_ascii_start().windows(2).any(|pair| pair == b"  ");
        ["|", "│", "\t", ",", ";"].into_iter().find(has).map(Self::Sign).or(is_apart.then_some(Self::Gap))
    }

    /// The cells of a row, without their padding and quotes.
    fn cells(self, line: &[u8]) -> Vec<Range<usize>> {
        let sign = if let Self::Sign(sign) = self { sign.as_bytes() } else { b"  " };
        let (mut cells, mut start) = (
            Vec::new(),
            Layout::of(line).start.min(if sign == b"," { line.len() } else { margin::length(line) + 1 }),
        );
        // A row's first cell may be a number, which looks like a margin.
        if sign != b"," && line[start..].trim_ascii_start().starts_with(sign) {
            start = 0;
        }
        while start < line.len() {
            start = text::run_end(line, start, |byte| byte == b' ');
            let string = literal::at(line, start).filter(|string| string.value.start == start + 1);
            let from = string.as_ref().map_or(start, |string| string.end);
            let end = line[from..]
                .windows(sign.len())
                .position(|window| window == sign)
                .map_or(line.len(), |length| from + length);
            cells.push(
                string.map_or(start..text::run_start(line, end, text::is_blank).max(start), |string| {
                    string.value
                }),
            );
            start = end + sign.len();
        }
        cells
    }
}

#[derive(Clone)]
pub struct Table {
    delimiter: Delimiter,
    /// The columns of secrets, counted from the right, where no margin is. In tuples, from the left.
    columns: Vec<(usize, KeptLabel)>,
    width: usize,
}

impl Table {
    /// If the line is a row of headings, and the sensitive name at `name` is one of them.
    pub fn open(line: &[u8], name: &Range<usize>) -> Option<Self> {
        if line.len() > LONGEST_ROW {
            return None;
        }
        if let Some(table) = Self::open_insert(line, name) {
            return Some(table);
        }
        let delimiter = Delimiter::beside(line, name)?;
        let is_dense = matches!(delimiter, Delimiter::Sign("," | ";"));
        // Code has lists too, but with spaces or a last comma.
        if is_dense && (text::contains(line, ", ") || matches!(line.last(), Some(b',' | b';'))) {
            return None;
        }
        let cells = delimiter.cells(line);
        let is_heading = |cell: &Range<usize>| {
            let cell = &line[cell.clone()];
            cell.len() <= 32 && cell.iter().all(|&byte| byte.is_ascii_alphabetic() || b" _-".contains(&byte))
        };
        // With nothing but blanks between, only capitals tell headings from other words.
        let is_marked = delimiter != Delimiter::Gap && delimiter != Delimiter::Sign("\t")
            || line[name.start].is_ascii_uppercase()
            || text::contains(line, "user");
        let is_code = delimiter == Delimiter::Gap && line.contains(&b'"');
        if cells.len() < 2 || !is_marked || is_code || !cells[1..].iter().all(is_heading) {
            return None;
        }
        let labels = cells.iter().rev().map(|cell| Label::of(&line[cell.clone()]));
        Self::new(delimiter, labels)
    }

    fn open_insert(line: &[u8], name: &Range<usize>) -> Option<Self> {
        matches!(line.get(name.end), Some(b',' | b')' | b'`' | b'"')).then_some(())?;
        let open = memchr::memrchr(b'(', &line[..name.start])?;
        text::find_ignoring_case(text::before(line, open, 64), "insert into ")?;
        let close = name.end + memchr::memchr(b')', &line[name.end..])?;
        Self::new(Delimiter::Tuple, line[open + 1..close].split(|&byte| byte == b',').map(Label::of))
    }

    fn new<'a>(
        delimiter: Delimiter,
        labels: impl Iterator<Item = Option<Label<'a>>> + Clone,
    ) -> Option<Self> {
        let width = labels.clone().count();
        let is_plain = |label: &Label| matches!(label.holds, Holds::Password | Holds::Token);
        let columns: Vec<_> = labels
            .enumerate()
            .filter_map(|(index, label)| Some((index, label.filter(is_plain)?.keep())))
            .collect();
        (!columns.is_empty()).then_some(Self { delimiter, columns, width })
    }

    /// Finds the secrets in the tuples of this line, which may be the one that opened the table.
    pub fn find_in_statement(&self, found: &mut Findings) {
        let line = text::until(found.line, 0, 8 * LONGEST_ROW);
        if self.delimiter != Delimiter::Tuple {
            return;
        }
        let values = text::find_ignoring_case(line, "values").unwrap_or(0);
        for open in memchr::memchr_iter(b'(', line).filter(|&open| open >= values) {
            let items: Vec<_> = literal::items(line, open).take(self.width + 1).collect();
            for (index, label) in self.columns.iter().filter(|_| items.len() == self.width) {
                if let Some(value) = items[*index].clone() {
                    found.judge(label.get(), value, Syntax::Apart);
                }
            }
        }
    }

    /// Returns whether the next line may still be a row.
    pub fn advance(&mut self, found: &mut Findings) -> bool {
        let line = found.line;
        let content = &line[Layout::of(line).start..];
        if self.delimiter == Delimiter::Tuple {
            let is_row = content.starts_with(b"(") || text::starts_with_ignoring_case(content, "values");
            if is_row {
                self.find_in_statement(found);
            }
            return is_row && !line.ends_with(b";");
        }
        if line.len() > LONGEST_ROW || !content.iter().any(u8::is_ascii_alphanumeric) {
            // A rule under the headings.
            return (1..=LONGEST_ROW).contains(&content.len());
        }
        let cells = self.delimiter.cells(line);
        let is_row = cells.len().abs_diff(self.width) <= usize::from(self.delimiter == Delimiter::Sign("\t"));
        for (index, label) in self.columns.iter().filter(|_| is_row) {
            // A short token in a table is an identifier.
            let shortest = if label.get().holds == Holds::Token { 16 } else { 0 };
            if let Some(cell) = cells.iter().rev().nth(*index).filter(|cell| cell.len() >= shortest) {
                found.judge(label.get(), cell.clone(), Syntax::Inline);
            }
        }
        is_row
    }
}

/// The value in a row that has a name in one cell and the value in the next, or after a type.
pub fn cell_after(line: &[u8], name: &Range<usize>) -> Option<Range<usize>> {
    (line.len() <= LONGEST_ROW && name.start < 128).then_some(())?;
    let delimiter = Delimiter::beside(line, name)?;
    let is_dense = matches!(delimiter, Delimiter::Sign("," | ";"));
    if is_dense && (!names::is_variable(&line[name.clone()]) || line.contains(&b'(') || line.ends_with(b","))
    {
        return None;
    }
    let mut cells = delimiter.cells(line).into_iter().skip_while(|cell| cell.end < name.end);
    // Between bars, a name may have words before it: `| admin password |`.
    let most_blanks = if matches!(delimiter, Delimiter::Sign("|" | "│")) { 3 } else { 0 };
    cells.next().filter(|cell| {
        line[name.end..cell.end].iter().all(|&byte| byte == b'*')
            && memchr::memchr_iter(b' ', &line[cell.start..name.start.max(cell.start)]).count() <= most_blanks
    })?;
    cells.find(|cell| !text::is_among_caseless(&line[cell.clone()], "String SecureString"))
}
