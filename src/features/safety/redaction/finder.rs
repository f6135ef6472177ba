//! Decides what in a text is secret: what the detector finds, and every value that it has found before.

use std::cell::OnceCell;
use std::ops::Range;
use std::path::{Path, PathBuf};

use foldhash::{HashMap, HashSet};

use super::detect::{self, Scanner, Secret, Style, values};
use super::known::Known;
use super::origin::{self, Origin, Place, Reach, Word};
use super::own::Own;
use super::source::{self, Source};
use super::{mask, spellings, text};
use crate::base::stamp::{Stamp, stamp};

/// For how many values it is remembered where they came from.
const MOST_VALUES: usize = 100_000;
const MOST_SOURCES: usize = 8;

#[derive(Clone)]
pub struct PlainSecret {
    word: Box<[u8]>,
    /// The variable that it is the value of, if any.
    variable: String,
}

/// A file that has been searched for secrets.
#[derive(Default)]
struct Searched {
    stamp: Stamp,
    words: Vec<PlainSecret>,
}

#[derive(Default)]
pub struct Finder {
    known: Known,
    own: Own,
    sources: HashMap<Box<[u8]>, Vec<Source>>,
    files: HashMap<PathBuf, Searched>,
    /// What git holds of each file in which a plain word was found, as of the file's stamp.
    fixtures: HashMap<PathBuf, (Stamp, Option<Vec<u8>>)>,
    /// Those in the environment.
    words: Vec<PlainSecret>,
}

/// Whether `value` could as well be an ordinary word or number, and so cannot be masked everywhere.
pub fn is_plain(value: &[u8]) -> bool {
    let is_word = value.len() < 16
        && value.iter().skip(1).all(|&byte| byte.is_ascii_lowercase() || b"-_".contains(&byte));
    !values::is_distinctive(value) && (is_word || value.len() < 8 || value.iter().all(u8::is_ascii_digit))
}

impl Finder {
    pub fn new(environment: impl IntoIterator<Item = (String, String)>) -> Self {
        let mut finder = Self::default();
        for (name, value) in environment {
            if values::is_secret_variable(&name, &value) {
                // Text is searched by line, so a value of several lines is known by its long ones.
                let shortest = if value.trim().contains('\n') { 40 } else { 0 };
                for line in value.lines().map(str::trim).filter(|line| line.len() >= shortest) {
                    finder.known.insert(line.as_bytes(), Style::of_named(line.as_bytes()));
                    finder.learn(
                        line.as_bytes(),
                        Style::of_named(line.as_bytes()),
                        Source::Variable(name.clone()),
                    );
                }
            } else if !value.contains('\n') {
                // Its name is too weak a sign for a plain word, and a URL holds its password inside.
                let line = format!("{name}={value}");
                for Secret { range, style } in Scanner::default().scan(line.as_bytes()) {
                    let value = &line.as_bytes()[range];
                    finder.words.extend(
                        is_plain(value).then(|| PlainSecret { word: value.into(), variable: name.clone() }),
                    );
                    finder.learn(value, style, Source::Variable(name.clone()));
                }
            }
        }
        finder
    }

    pub fn sources(&self, value: &[u8]) -> &[Source] {
        self.sources.get(value).map_or(&[], Vec::as_slice)
    }

    pub fn values(&self) -> impl Iterator<Item = &[u8]> {
        self.sources.keys().map(|value| &**value)
    }

    pub fn add_source(&mut self, value: &[u8], source: Source) {
        if let Some(sources) = self.sources.get_mut(value) {
            if sources.len() < MOST_SOURCES && !sources.contains(&source) {
                sources.push(source);
            }
        } else if self.sources.len() < MOST_VALUES {
            self.sources.insert(value.into(), vec![source]);
        }
    }

    fn learn(&mut self, value: &[u8], style: Style, source: Source) {
        // A guess is not worth spreading.
        if style != Style::Entropy && !is_plain(value) {
            self.known.insert(value, style);
            for other in
                spellings::others(value).iter().map(String::as_bytes).filter(|other| !is_plain(other))
            {
                self.known.insert(other, style);
                self.add_source(other, source.clone());
            }
        }
        self.add_source(value, source);
    }

    /// Has a value that a call is about to use masked wherever it comes back.
    pub fn expect(&mut self, value: &[u8], style: Style, origin: &mut Origin) {
        if is_plain(value) {
            origin.add_word(value, Reach::Anywhere)
        } else {
            self.known.insert(value, style)
        }
    }

    /// Notes text that the model wrote itself.
    pub fn note_own(&mut self, text: &str, files: &[PathBuf]) {
        self.own.add(text, files);
    }

    fn is_own(&self, value: &[u8], source: &Source) -> bool {
        self.own.contains(value, source.file()) && !self.sources.contains_key(value)
    }

    /// Learns the secrets in `text` without masking it. Returns those that are plain words.
    pub fn search(&mut self, text: &[u8], source: &Source) -> Vec<PlainSecret> {
        let mut words = Vec::new();
        for Secret { range, style } in Scanner::new(source.file()).scan(text) {
            let value = &text[range.clone()];
            if !self.is_own(value, source) {
                self.learn(value, style, source.clone());
                words.extend((is_plain(value) && words.len() < origin::MOST_WORDS).then(|| PlainSecret {
                    word: value.into(),
                    variable: variable_before(text, range.start),
                }));
            }
        }
        words
    }

    /// [`Finder::search`], unless the file is as it was last time.
    pub fn search_file(&mut self, file: &Path) -> &[PlainSecret] {
        let stamp = stamp(file);
        if self.files.get(file).is_none_or(|searched| searched.stamp != stamp) {
            let words = self.search(&source::content(file), &Source::File(file.into()));
            self.files.insert(file.into(), Searched { stamp, words });
        }
        &self.files[file].words
    }

    /// Learns the secrets of the files and variables that a call may show without their names.
    pub fn prepare(&mut self, origin: &mut Origin) {
        for (file, reach) in origin.files_to_search() {
            for PlainSecret { word, variable } in self.search_file(&file).to_vec() {
                if !self.is_fixture(&file, &word) {
                    origin.add_word(&word, if origin.mentions(&variable) { Reach::Anywhere } else { reach });
                }
            }
        }
        for PlainSecret { word, variable } in &self.words {
            if origin.mentions(variable) {
                origin.add_word(word, Reach::Anywhere);
            }
        }
    }

    fn is_fixture(&mut self, file: &Path, word: &[u8]) -> bool {
        let stamp = stamp(file);
        if self.fixtures.get(file).is_none_or(|(then, _)| *then != stamp) {
            self.fixtures.insert(file.into(), (stamp, source::committed_fixture(file)));
        }
        self.fixtures[file].1.as_ref().is_some_and(|content| memchr::memmem::find(content, word).is_some())
    }

    /// The secrets in whole lines of `text`, in order and apart. `scanner` carries on from the text before.
    pub fn find(&mut self, text: &[u8], scanner: &mut Scanner, origin: &Origin) -> Vec<Secret> {
        let masks = OnceCell::new();
        let is_masked = |range: &Range<usize>| {
            let masks: &Vec<_> = masks.get_or_init(|| mask::cores(text).collect());
            let next = masks.get(masks.partition_point(|core| core.range.end <= range.start));
            next.is_some_and(|core| core.range.start < range.end)
        };
        let (mut detected, mut words) = (scanner.scan(text), HashSet::default());
        detected.retain(|secret| !is_masked(&secret.range) && self.accept(text, secret, origin));
        let plain = detected.iter().map(|secret| &text[secret.range.clone()]).filter(|value| is_plain(value));
        let plain = plain.filter(|value| words.insert(*value)).take(origin::MOST_WORDS);
        let local: Vec<Word> = plain.map(|value| Word { value: value.into(), reach: Reach::Alone }).collect();

        // Of two equal findings the first keeps its style, and a value's first style is its style for good.
        let mut found = Vec::new();
        self.known.find(text, &mut found);
        found.extend(origin.words().iter().chain(&local).flat_map(|word| word.find(text)));
        found.retain(|secret| !is_masked(&secret.range));
        found.extend(detected);
        detect::settle(&mut found);
        for secret in &found {
            let value = &text[secret.range.clone()];
            if matches!(origin.place, Place::File(_)) || self.sources(value).is_empty() {
                self.add_source(value, origin.source());
            }
        }
        found
    }

    /// Whether something that the detector has found is to be masked. If so, it is learned.
    fn accept(&mut self, text: &[u8], Secret { range, style }: &Secret, origin: &Origin) -> bool {
        let value = &text[range.clone()];
        let is_doubtful = *style == Style::Entropy || is_plain(value);
        if self.is_own(value, &origin.source()) || is_doubtful && origin.place == Place::JudgedResult {
            return false;
        }
        let is_new = self.sources(value).is_empty();
        if is_new || is_plain(value) {
            let file = origin.file_at(text, range.start).filter(|file| match origin.place {
                Place::File(_) => true,
                _ => self.search_file_for(file, value),
            });
            let candidates = match file {
                Some(file) => vec![file],
                None => origin.named_among(self.sources(value)),
            };
            if is_plain(value)
                && !candidates.is_empty()
                && candidates.iter().all(|file| self.is_fixture(file, value))
            {
                return false;
            }
            if is_new {
                self.learn(
                    value,
                    *style,
                    candidates.into_iter().next().map_or(origin.source(), Source::File),
                );
            }
        }
        if !is_doubtful {
            self.known.insert(value, *style);
        }
        true
    }

    fn search_file_for(&mut self, file: &Path, value: &[u8]) -> bool {
        origin::is_small_file(file) && {
            self.search_file(file);
            self.sources(value).iter().any(|source| source.file() == Some(file))
        }
    }

    /// Where the first thing starts in an unfinished line that is, or may become, a known value. After
    /// a pause, a word is not cut short for the sake of its last few characters.
    pub fn first_doubt(&self, line: &[u8], origin: &Origin, is_paused: bool) -> usize {
        let mut found: Vec<Secret> = origin.words().iter().flat_map(|word| word.find(line)).collect();
        self.known.find(line, &mut found);
        let unfinished = self.known.values().chain(origin.words().iter().map(|word| &*word.value));
        let starts = unfinished.filter_map(|value| unfinished_start(line, value));
        let is_in_word = |start: usize| line[..start].last().is_some_and(u8::is_ascii_alphanumeric);
        let starts = starts
            .filter(|&start| !(is_paused && is_in_word(start) && line.len() - start < detect::SHORTEST));
        starts.chain(found.iter().map(|secret| secret.range.start)).min().unwrap_or(line.len())
    }
}

/// The name that the line of `position` gives a value to, as a shell would read it.
fn variable_before(text: &[u8], position: usize) -> String {
    let line = text::before(text, position, 200).rsplit(|&byte| byte == b'\n').next().unwrap_or_default();
    let name = memchr::memchr(b'=', line)
        .map_or(&[][..], |end| &line[text::run_start(line, end, text::is_name)..end]);
    String::from_utf8_lossy(name).into()
}

/// Where the longest end of `line` starts that more text could turn into `value`.
fn unfinished_start(line: &[u8], value: &[u8]) -> Option<usize> {
    let from = line.len().saturating_sub(value.len());
    let mut starts = memchr::memchr_iter(*value.first()?, &line[from..]).map(|offset| from + offset);
    starts.find(|&start| value.starts_with(&line[start..]))
}
