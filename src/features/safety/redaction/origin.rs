//! Where a text comes from, and which plain words are secret in it.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use memchr::memmem;

use super::detect::{Scanner, Secret, Style};
use super::source::Source;
use super::text;

/// Each costs a pass over the text.
pub const MOST_WORDS: usize = 32;
/// No larger file is searched ahead of a call, and no more than the second in all.
const LARGEST_FILE: u64 = 1 << 20;
const MOST_BYTES: u64 = 4 << 20;
/// What programs load into their environment without being told to.
const ENVIRONMENT_FILES: &str = ".env .env.local .env.development .env.development.local .env.test \
    .env.staging .env.production .env.production.local .envrc .dev.vars";
const MOST_PATHS: usize = 64;
/// How far above a line its diff's header is sought.
const LONGEST_HUNKS: usize = 16 << 10;

#[derive(Clone, Default, PartialEq)]
pub enum Place {
    /// The content of this file, or news of it.
    File(PathBuf),
    /// The output of a command or tool that ran in this folder.
    Output { cwd: PathBuf, is_sandboxed: bool },
    #[default]
    Message,
    /// A result on its way to a provider. What is doubtful in it was judged when its files were known.
    JudgedResult,
}

/// Where a plain word is masked although nothing names it.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Reach {
    /// As a whole line.
    Line,
    /// As a whole line or a whole string.
    Alone,
    /// As a whole word.
    Anywhere,
}

#[derive(Clone)]
pub struct Word {
    pub value: Box<[u8]>,
    pub reach: Reach,
}

impl Word {
    pub fn find(&self, text: &[u8]) -> impl Iterator<Item = Secret> {
        let ranges = memmem::find_iter(text, &self.value).map(|start| start..start + self.value.len());
        let fitting = ranges.filter(|range| {
            let before = range.start.checked_sub(1).map_or(b'\n', |at| text[at]);
            let after = text.get(range.end).copied().unwrap_or(b'\n');
            match self.reach {
                Reach::Alone if text::is_quote(before) => after == before,
                Reach::Line | Reach::Alone => [before, after].iter().all(|byte| b"\r\n".contains(byte)),
                Reach::Anywhere => ![before, after].iter().any(u8::is_ascii_alphanumeric),
            }
        });
        fitting.map(|range| Secret { range, style: Style::Named })
    }
}

#[derive(Clone, Default)]
pub struct Origin {
    pub place: Place,
    /// The files and folders that the call names.
    pub named: Vec<PathBuf>,
    /// Those that it may write.
    pub written: Vec<PathBuf>,
    /// Its shell commands.
    pub commands: String,
    words: Vec<Word>,
}

pub fn is_small_file(file: &Path) -> bool {
    file.metadata().is_ok_and(|found| found.is_file() && found.len() <= LARGEST_FILE)
}

/// The strings in a command's inline code or patch that look like the names of files.
pub fn paths_in_code(command: &str) -> impl Iterator<Item = &str> {
    let quoted = command.split(['\'', '"']).skip(1).map(|string| string.trim_end_matches('\\'));
    let patched = command.lines().filter_map(|line| line.strip_prefix("+++ "));
    let is_path = |string: &&str| {
        let name = string.rsplit('/').next().unwrap_or_default();
        name.contains('.')
            && name.ends_with(|c: char| c.is_ascii_alphanumeric())
            && string.bytes().all(|byte| text::is_name(byte) || b"/~".contains(&byte))
    };
    quoted.filter(is_path).chain(patched.map(|path| path.strip_prefix("b/").unwrap_or(path))).take(MOST_PATHS)
}

pub fn environment_files(folder: &Path) -> impl Iterator<Item = PathBuf> {
    ENVIRONMENT_FILES.split_ascii_whitespace().map(|name| folder.join(name))
}

impl Origin {
    pub fn new(place: Place) -> Self {
        Self { place, ..Self::default() }
    }

    pub fn source(&self) -> Source {
        match &self.place {
            Place::File(file) => Source::File(file.clone()),
            Place::Output { is_sandboxed, .. } => Source::Output { is_sandboxed: *is_sandboxed },
            Place::Message | Place::JudgedResult => Source::Message,
        }
    }

    pub fn scanner(&self) -> Scanner {
        Scanner::new(self.source().file())
    }

    pub fn words(&self) -> &[Word] {
        &self.words
    }

    pub fn add_word(&mut self, value: &[u8], reach: Reach) {
        if let Some(word) = self.words.iter_mut().find(|word| *word.value == *value) {
            word.reach = if reach > word.reach { reach } else { word.reach };
        } else if self.words.len() < MOST_WORDS {
            self.words.push(Word { value: value.into(), reach });
        }
    }

    /// Whether a command names this variable, and so may print it in the middle of any sentence.
    pub fn mentions(&self, variable: &str) -> bool {
        !variable.is_empty() && self.commands.contains(variable)
    }

    /// The files whose secrets the call may show bare, each with how far its plain words are masked.
    pub fn files_to_search(&self) -> Vec<(PathBuf, Reach)> {
        let mut files: Vec<_> = self.named.iter().map(|file| (file.clone(), Reach::Alone)).collect();
        if let (Place::Output { cwd, .. }, false) = (&self.place, self.commands.is_empty()) {
            let folders = std::iter::once(cwd).chain(self.named.iter().filter(|path| path.is_dir()));
            let loaded = folders.flat_map(|folder| environment_files(folder));
            files.splice(0..0, loaded.map(|file| (file, Reach::Line)));
        }
        let mut total = 0;
        files.retain(|(file, _)| {
            let size = file.metadata().ok().filter(|found| found.is_file()).map(|found| found.len());
            size.filter(|&size| size <= LARGEST_FILE).is_some_and(|size| {
                total += size;
                total <= MOST_BYTES
            })
        });
        files
    }

    /// Those of `sources` that are files which the call names.
    pub fn named_among(&self, sources: &[Source]) -> Vec<PathBuf> {
        let files = sources.iter().filter_map(Source::file);
        files.filter(|file| self.named.iter().any(|named| named == file)).map(PathBuf::from).collect()
    }

    /// The file that the line at `position` seems to be from, as a search or a diff would say.
    pub fn file_at(&self, text: &[u8], position: usize) -> Option<PathBuf> {
        let cwd = match &self.place {
            Place::File(file) => return Some(file.clone()),
            Place::Output { cwd, .. } => cwd,
            Place::Message | Place::JudgedResult => return None,
        };
        let near = text::before(text, position, 1024);
        let line = &near[memchr::memrchr(b'\n', near).map_or(0, |end| end + 1)..];
        let numbered = line.windows(2).position(|pair| pair[0] == b'-' && pair[1].is_ascii_digit());
        let prefixes = [memchr::memchr(b':', line), numbered].into_iter().flatten().map(|end| &line[..end]);
        let header = matches!(line.first(), Some(b'+' | b'-' | b' ')).then(|| {
            let above = text::before(text, position, LONGEST_HUNKS);
            let path = &above[memmem::rfind(above, b"+++ b/")? + "+++ b/".len()..];
            Some(&path[..memchr::memchr(b'\n', path)?])
        });
        let mut paths = prefixes.chain(header.flatten()).map(|path| cwd.join(OsStr::from_bytes(path)));
        paths.find(|path| path.is_file()).map(|path| path.components().collect())
    }
}
