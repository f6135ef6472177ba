//! Records that keep a name and its value in separate fields, on one line or several, in either order.

use std::ops::Range;

use super::assignment::{self, Field};
use super::continuation::Continuation;
use super::findings::Findings;
use super::margin::Layout;
use super::names::{self, Holds, KeptLabel, Label};
use super::values::Syntax;
use super::{literal, phrases, text};

/// How far from its name a value may be.
const MOST_LINES: u8 = 10;
const MOST_BYTES: usize = 512;
/// The Terraform resource that makes a password, and has it as its `result`.
const GENERATED: &[u8] = b"random_password";

/// A record that is known to hold a secret, whose value has not come yet.
#[derive(Clone)]
pub struct Record {
    label: KeptLabel,
    /// Lines that are indented less are outside it.
    indent: usize,
    /// How many braces are open inside it.
    depth: u8,
    lines_left: u8,
    /// Whether its own name may be yet to come. Otherwise a name starts the next record.
    is_nameless: bool,
    /// Its value, if that has turned out to be a block scalar.
    block: Option<Continuation>,
}

#[derive(PartialEq, Eq)]
enum Role {
    Name,
    Value,
}

fn role(field: &[u8]) -> Option<Role> {
    let mut words = names::words(field);
    let last = words.next()?;
    if text::is_among_caseless(last, "value default val")
        || text::is_among_caseless(field, "string SecretString secret_string secret_data")
    {
        Some(Role::Value)
    } else {
        text::is_among_caseless(last, "name key variable").then_some(Role::Name)
    }
}

/// Where the first field starts that could be such a value, with its name yet to come.
pub fn first_value(line: &[u8]) -> Option<usize> {
    let mut fields = memchr::memchr3_iter(b'=', b':', b'>', line).filter_map(|at| Field::before(line, at));
    fields
        .find(|field| role(&line[field.range.clone()]) == Some(Role::Value))
        .map(|field| field.separator + 1)
}

enum Search {
    Value(Range<usize>, Syntax),
    /// The record has ended, or its value is not written out.
    Ended,
    Open,
}

impl Record {
    /// If the sensitive name at `name` is that of a record. Returns it if its value may be on a later line.
    pub fn open(label: Label, name: &Range<usize>, found: &mut Findings) -> Option<Self> {
        let line = found.line;
        let after =
            text::run_end(text::until(line, name.end, 64), name.end, |byte| b"\"'\\ ".contains(&byte));
        if let Some(field) = naming_field(line, name) {
            if line[field.separator] == b'=' && line[name.end..].starts_with(b"\"") {
                phrases::find_in_element(label, name.end, found);
            }
            let end = name.end + usize::from(line.get(name.end).is_some_and(|&byte| text::is_quote(byte)));
            return Self::around(label, field.range.start..end, false, found);
        }
        if label.name == GENERATED && line[name.end..].starts_with(b"\"") {
            return Some(Self {
                lines_left: 4 * MOST_LINES,
                ..Self::new(label, Layout::of(line).indent, true)
            });
        }
        // `variable "password" {`, `"password": {`, `password:` above its fields, and `<password value="…">`.
        let is_resource = line[name.end..].starts_with(b"\" ") && !line[after..].starts_with(b":");
        let is_between =
            |byte| b":= ".contains(&byte) || is_resource && (text::is_name(byte) || byte == b'"');
        let inside = text::run_end(text::until(line, after, 64), after, is_between);
        let mut record = Self::new(label, 0, is_resource);
        let from = match line[inside..] {
            [b'{', ..] if inside > name.end => inside + 1,
            [] if line[after..].starts_with(b":") => inside,
            [b'-', b'-', ..] if inside > name.end => inside,
            [_, ..] if line[name.end] == b' ' && assignment::opens_element(line, name.start) => inside,
            _ => return None,
        };
        record.search_line(from, found).then(|| Self { indent: Layout::of(line).indent + 1, ..record })
    }

    /// If `word` says that its record's value is secret, whatever its name.
    pub fn open_at_flag(word: &Range<usize>, found: &mut Findings) -> Option<Self> {
        let line = found.line;
        let mut holds = Holds::Password;
        let end = match &line[word.clone()] {
            // A cookie that a browser has stored.
            b"httpOnly" if line[word.end..].starts_with(b"\":") => {
                holds = Holds::SomeKey;
                word.end + 1
            }
            b"SecureString" => {
                let start = text::run_start(line, word.start, |byte| b" \":=".contains(&byte));
                text::ends_with_ignoring_case(&line[..start], "type").then_some(())?;
                word.end + usize::from(line.get(word.end) == Some(&b'"'))
            }
            b"sensitive" => {
                let start = Field::named(line, word.clone())?.value_start(line);
                line[start..].starts_with(b"true").then_some(start)?
            }
            _ => return None,
        };
        Self::around(Label { name: b"", holds }, word.start..end, true, found)
    }

    fn new(label: Label, indent: usize, is_nameless: bool) -> Self {
        Self { label: label.keep(), indent, depth: 0, lines_left: MOST_LINES, is_nameless, block: None }
    }

    /// Searches both sides of one of the record's fields.
    fn around(label: Label, field: Range<usize>, is_nameless: bool, found: &mut Findings) -> Option<Self> {
        let layout = Layout::of(found.line);
        let starts_line = field.start <= layout.start + 1;
        let mut record = Self::new(label, layout.indent, is_nameless);
        record.clone().search_before(field.start, starts_line && !layout.is_item, found);
        record.search_line(field.end, found).then_some(record)
    }

    /// Judges the value, if the record had it before `position`.
    fn search_before(&mut self, position: usize, may_be_above: bool, found: &mut Findings) {
        let line = found.line;
        if !may_be_above {
            let floor = position.saturating_sub(MOST_BYTES);
            let is_attribute = !assignment::opens_element(line, position);
            let opening =
                line[floor..position].iter().rposition(|&byte| byte == b'{' || byte == b'<' && is_attribute);
            let start = match opening {
                Some(offset) => floor + offset + 1,
                None if floor == 0 => 0,
                None => return,
            };
            let search = self.search(&line[..position], start);
            self.conclude(search, found);
            return;
        }
        let mut value = None;
        for above in found.lines_above().take(MOST_LINES.into()) {
            let layout = Layout::of(above.1);
            if layout.indent > self.indent {
                continue;
            }
            if layout.indent < self.indent || layout.start == above.1.len() || above.1[layout.start] == b'[' {
                break;
            }
            match self.search(above.1, layout.start) {
                Search::Value(range, syntax) => value = value.or(Some((above, range, syntax))),
                // In a flat list, that value belongs to the name above it.
                Search::Ended if layout.is_item || above.1[layout.start] != b'}' => return,
                Search::Ended => break,
                Search::Open => {}
            }
            if layout.is_item {
                break;
            }
        }
        if let Some((above, range, syntax)) = value {
            found.revisit(above, |found| found.judge(self.label.get(), range, syntax));
        }
    }

    /// Returns whether the value may still be on the next line.
    pub fn advance(&mut self, found: &mut Findings) -> bool {
        if let Some(block) = &mut self.block {
            return block.advance(found);
        }
        let layout = Layout::of(found.line);
        self.lines_left -= 1;
        let is_next = layout.is_item && layout.indent <= self.indent;
        let is_outside =
            layout.indent < self.indent || is_next || found.line[layout.start..].starts_with(b"[");
        !is_outside && self.search_line(layout.start, found) && self.lines_left > 0
    }

    fn search_line(&mut self, from: usize, found: &mut Findings) -> bool {
        let search = self.search(found.line, from);
        self.conclude(search, found)
    }

    /// Returns whether the record is still open.
    fn conclude(&mut self, search: Search, found: &mut Findings) -> bool {
        let Search::Value(value, syntax) = search else { return matches!(search, Search::Open) };
        // A block scalar has the value on the next line.
        if matches!(found.line[value.clone()], [b'|' | b'>'] | [b'|' | b'>', b'-' | b'+']) {
            self.block = Some(Continuation::block(self.label.get(), found.line));
            return true;
        }
        found.judge(self.label.get(), value, syntax);
        false
    }

    fn search(&mut self, line: &[u8], from: usize) -> Search {
        let window = text::until(line, from, MOST_BYTES);
        let mut index = from;
        while let Some(&byte) = window.get(index) {
            match byte {
                b'{' => self.depth = self.depth.saturating_add(1),
                b'}' if self.depth == 0 => return Search::Ended,
                b'}' => self.depth -= 1,
                b'/' if line[index..].starts_with(b"/>") => return Search::Ended,
                b'-' if line[index..].starts_with(b"--value ") => {
                    return literal::word(line, index + 8)
                        .map_or(Search::Ended, |word| Search::Value(word.value, Syntax::Apart));
                }
                b'r' if self.label.get().name == GENERATED && line[index..].starts_with(b"result") => {
                    return Field::named(line, index..index + 6)
                        .map_or(Search::Ended, |field| value_of(&field, line));
                }
                b'=' | b':' | b'>' if self.depth == 0 => {
                    let Some(field) = Field::before(line, index).filter(|field| field.range.end > from)
                    else {
                        index += 1;
                        continue;
                    };
                    match role(&line[field.range.clone()]) {
                        Some(Role::Value) => return value_of(&field, line),
                        Some(Role::Name) if !self.is_nameless => return Search::Ended,
                        // A description may have any signs in it.
                        _ => {
                            index = literal::at(line, field.value_start(line))
                                .map_or(index, |string| string.end - 1)
                        }
                    }
                }
                _ => {}
            }
            index += 1;
        }
        if index >= line.len() { Search::Open } else { Search::Ended }
    }
}

fn value_of(field: &Field, line: &[u8]) -> Search {
    match field.value(line) {
        Some((value, Syntax::Quoted)) => Search::Value(value, Syntax::Apart),
        Some((value, syntax)) => Search::Value(value, syntax),
        None => Search::Ended,
    }
}

/// The field such as `name:` whose whole value is the path that ends with `name`.
fn naming_field(line: &[u8], name: &Range<usize>) -> Option<Field> {
    let ends_value = match line[name.end..] {
        [] | [b'"' | b'\'' | b'\\' | b'<' | b',' | b'}', ..] => true,
        [b' ', next, ..] => {
            b"#}".contains(&next) || text::starts_with_ignoring_case(&line[name.end..], " value")
        }
        [b' '] => true,
        _ => false,
    };
    ends_value.then_some(())?;
    let floor = name.start.saturating_sub(names::LONGEST);
    let before = &line[floor..name.start];
    let mut start = text::run_start(before, before.len(), text::is_token);
    // .NET parts its sections with colons.
    let sections = text::run_start(before, start, |byte| text::is_token(byte) || byte == b':');
    if before[..sections].ends_with(b"=\"") {
        start = sections;
    }
    let sign = text::run_start(before, start, |byte| b" \"'\\".contains(&byte)).checked_sub(1)?;
    let sign = sign - usize::from(before[..=sign].ends_with(b"=>"));
    Field::before(line, floor + sign).filter(|field| role(&line[field.range.clone()]) == Some(Role::Name))
}
