//! Finds the one place that an edit means, or says why there is none.

use std::cell::OnceCell;
use std::ops::Range;

use memchr::memmem::Finder;

use super::anchor::Scope;
use super::mapped::{self, Mapped};
use super::plan::Edit;
use super::{lines, loose, near};

/// How many places of an ambiguous text are named.
const LISTED: usize = 5;
/// How many places with the right skeleton are looked at.
const MOST_CANDIDATES: usize = 1_000;

pub struct Splice {
    pub range: Range<usize>,
    pub text: String,
    pub is_loose: bool,
}

pub enum Miss {
    Absent,
    /// The first few places.
    Repeated(Vec<usize>),
}

pub struct Haystack<'a> {
    text: &'a str,
    skeleton: OnceCell<Mapped>,
}

impl<'a> Haystack<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text, skeleton: OnceCell::new() }
    }

    pub fn locate(&self, edit: &Edit) -> Result<Splice, Miss> {
        self.locate_in(&self.scope(edit).unwrap_or_else(|_| Scope::whole(self.text)), edit)
    }

    /// An anchor that is missing or repeated rules nothing out.
    pub fn is_under_anchor(&self, edit: &Edit, range: &Range<usize>) -> bool {
        self.scope(edit).map_or(true, |scope| overlaps(range, &scope.range))
    }

    /// An error is the number of times that the anchor occurs, up to two.
    fn scope(&self, edit: &Edit) -> Result<Scope, usize> {
        let anchor = edit.anchor().ok_or(0usize)?;
        let spelled = |anchor: &str| -> Vec<Range<usize>> {
            let lead = anchor.len() - anchor.trim_start().len();
            places(self.text, anchor).take(2).map(|at| at + lead..at + anchor.trim_end().len()).collect()
        };
        let mut found = spelled(anchor);
        if found.is_empty() {
            found = spelled(anchor.trim());
        }
        match &found[..] {
            [only] => Ok(Scope::under(self.text, only.clone())),
            _ => Err(found.len()),
        }
    }

    fn locate_in(&self, scope: &Scope, edit: &Edit) -> Result<Splice, Miss> {
        let mut found = self.exact(&scope.range, edit);
        if scope.takes_first {
            let end = found.first().map_or(scope.range.end, |exact| exact.range.start);
            let nearer = self.loose(&(scope.range.start..end), edit)?;
            found.splice(..0, nearer.into_iter().filter(|loose| loose.range.end <= end));
            found.truncate(1);
        } else if found.is_empty() {
            found = self.loose(&scope.range, edit)?;
        }
        match found.len() {
            0 => self.at_unended_last_line(scope, edit).ok_or(Miss::Absent),
            1 => Ok(found.remove(0)),
            _ => Err(Miss::Repeated(found.iter().map(|splice| splice.range.start).collect())),
        }
    }

    fn exact(&self, scope: &Range<usize>, edit: &Edit) -> Vec<Splice> {
        let reach = edit.old_str.len() - 1;
        let start = self.text.floor_char_boundary(scope.start.saturating_sub(reach));
        let window = &self.text[start..self.text.ceil_char_boundary(scope.end + reach)];
        let ranges = places(window, &edit.old_str).map(|at| start + at..start + at + edit.old_str.len());
        let splice = |range| Splice { range, text: edit.new_str.clone(), is_loose: false };
        ranges.filter(|range| overlaps(range, scope)).take(LISTED + 1).map(splice).collect()
    }

    fn loose(&self, scope: &Range<usize>, edit: &Edit) -> Result<Vec<Splice>, Miss> {
        let sought = loose::skeleton(&edit.old_str).text;
        if sought.trim().is_empty() {
            return Ok(Vec::new());
        }
        let bones = self.skeleton();
        let from = mapped::target(&bones.changes, scope.start).saturating_sub(sought.len());
        let from = bones.text.floor_char_boundary(from);
        let mut candidates = places(&bones.text[from..], &sought)
            .map(|at| mapped::source(&bones.changes, from + at..from + at + sought.len()))
            .skip_while(|range| range.end <= scope.start)
            .take_while(|range| range.start < scope.end);
        let fit = |range| loose::fit(self.text, range, &edit.old_str, &edit.new_str);
        let fitting = candidates.by_ref().take(MOST_CANDIDATES).filter_map(fit).take(LISTED + 1);
        let found: Vec<_> = fitting.map(|(range, text)| Splice { range, text, is_loose: true }).collect();
        match (&found[..], candidates.next()) {
            // Any of those that were not looked at might fit as well.
            ([only], Some(next)) => Err(Miss::Repeated(vec![only.range.start, next.start])),
            _ => Ok(found),
        }
    }

    /// Models end a whole line with LF even where the file does not.
    fn at_unended_last_line(&self, scope: &Scope, edit: &Edit) -> Option<Splice> {
        let old = edit.old_str.strip_suffix('\n').filter(|old| !old.is_empty() && !old.ends_with('\n'))?;
        let new = edit.new_str.strip_suffix('\n').unwrap_or(&edit.new_str);
        let last = self.text.len().checked_sub(1).filter(|_| scope.range.end == self.text.len())?;
        let bare = Edit { old_str: old.into(), new_str: new.into(), anchor: None };
        let splice = self.locate_in(&Scope { range: last..last + 1, takes_first: false }, &bare).ok()?;
        Some(splice).filter(|_| !self.text.ends_with('\n'))
    }

    fn skeleton(&self) -> &Mapped {
        self.skeleton.get_or_init(|| loose::skeleton(self.text))
    }

    /// What the model needs in order to get the edit right, as the predicate of a sentence.
    pub fn explain(&self, edit: &Edit, miss: &Miss) -> String {
        let line = |at: usize| lines::number(self.text, at);
        let scope = self.scope(edit);
        let place = match &scope {
            Ok(Scope { range, .. }) => {
                format!(" under the anchor (lines {}-{})", line(range.start), line(range.end - 1))
            }
            Err(_) if edit.anchor().is_none() => String::new(),
            Err(0) => " (the anchor is not in the file)".into(),
            Err(_) => " (the anchor is not unique)".into(),
        };
        let listed = |places: &[usize]| {
            let numbers: Vec<String> = places.iter().take(LISTED).map(|at| line(*at).to_string()).collect();
            numbers.join(", ") + if places.len() > LISTED { " and more" } else { "" }
        };
        let whole = Scope::whole(self.text);
        let elsewhere = match miss {
            Miss::Repeated(places) => {
                return format!(
                    "matches more than once{place}, at lines {}. Add a unique anchor above the one you mean, or \
                    more context.",
                    listed(places)
                );
            }
            Miss::Absent if scope.is_ok() => self.locate_in(&whole, edit).map(|splice| splice.range.start),
            Miss::Absent => Err(Miss::Absent),
        };
        let hint = match elsewhere {
            Ok(at) => format!(" It is at line {}.", line(at)),
            Err(Miss::Repeated(places)) => format!(" It is at lines {}.", listed(&places)),
            Err(Miss::Absent) => {
                let within = scope.unwrap_or(whole).range;
                let nearest = near::describe(self.text, within, &edit.old_str).unwrap_or_default();
                self.sign_of_trouble(edit).unwrap_or_default() + &nearest
            }
        };
        format!("was not found{place}.{hint}")
    }

    fn sign_of_trouble(&self, edit: &Edit) -> Option<String> {
        /// A shorter text is there by chance.
        const TELLING: usize = 12;
        if self.text.contains('\0') {
            return Some(
                " The file holds NUL bytes: it is binary, or UTF-16 without a byte order mark.".into(),
            );
        }
        let is_telling = edit.new_str.trim().len() >= TELLING && !edit.old_str.contains(&edit.new_str);
        let at = places(self.text, &edit.new_str).next().filter(|_| is_telling)?;
        Some(format!(" new_str is already at line {}.", lines::number(self.text, at)))
    }
}

/// Every start of `needle`, even inside the one before.
pub fn places<'a>(text: &'a str, needle: &'a str) -> impl Iterator<Item = usize> + 'a {
    let (finder, mut from) = (Finder::new(needle), 0);
    std::iter::from_fn(move || {
        let at = from + finder.find(text.as_bytes().get(from..)?)?;
        from = at + 1;
        Some(at)
    })
}

fn overlaps(a: &Range<usize>, b: &Range<usize>) -> bool {
    a.start < b.end && b.start < a.end
}
