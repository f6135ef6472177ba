//! Masks secrets in what the model reads, and puts them back in what it writes. See docs/redaction.md.
//!
//! `finder` says what is secret, with `detect`. `shown` gives each secret its one mask, `restore` looks masks up
//! again, and `quoting` fits their secrets into shell commands. `history` does the same after a resume.
//! `step` and `unmask` put all this into the tool pipeline.

mod detect;
mod escapes;
mod filter;
mod finder;
mod history;
mod key;
mod known;
mod mask;
mod origin;
mod own;
mod quoting;
mod restore;
mod shown;
mod source;
mod spellings;
mod step;
mod stream;
#[cfg(test)]
mod tests;
mod text;
mod unmask;

use std::borrow::Cow;
use std::cell::OnceCell;
use std::ops::Range;
use std::path::{Path, PathBuf};

use foldhash::{HashMap, HashSet};
use serde_json::Value;

use self::detect::{Scanner, Style, assignment};
pub use self::filter::filter;
use self::finder::Finder;
use self::mask::Tag;
pub use self::origin::{Origin, Place};
use self::restore::Use;
use self::shown::Shown;
use self::source::Source;
pub use self::step::Redaction;
pub use self::stream::Stream;

/// What the model is told with the first mask that it sees.
const EXPLANATION: &str = "[Secrets are masked here. A mask is a letter and nine digits between two runs of *, # \
    or ?; a long secret's also includes three characters at each end. Copy a mask whole, with nothing escaped, into \
    any file or command, and the real value is used exactly. The files hold the real values.]";

/// Below the home: where tools keep the credentials that they print when asked.
const CREDENTIAL_FILES: &str = ".aws/credentials .netrc .pgpass .my.cnf .npmrc .pypirc .git-credentials \
    .vault-token .config/gh/hosts.yml .cargo/credentials.toml .docker/config.json .kube/config";

/// One conversation's secrets and masks.
pub struct Redactor {
    finder: Finder,
    shown: Shown,
    /// The secrets that calls have used, with their masks.
    used: HashMap<String, String>,
    is_tagged: bool,
    session: Option<PathBuf>,
    untagged: OnceCell<HashSet<Vec<u8>>>,
    /// Whether the session file has an entry of ours, and whether it needs one to tell decoration from old masks.
    has_entry: bool,
    has_shown_lookalike: bool,
    has_searched_home: bool,
}

pub fn environment() -> impl Iterator<Item = (String, String)> {
    std::env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
}

/// Every string in `value`, at any depth.
fn strings(value: &Value) -> impl Iterator<Item = &str> {
    let mut pending = vec![value];
    std::iter::from_fn(move || {
        loop {
            match pending.pop()? {
                Value::String(string) => return Some(&**string),
                Value::Array(items) => pending.extend(items.iter().rev()),
                Value::Object(members) if !is_image(members) => pending.extend(members.values().rev()),
                _ => {}
            }
        }
    })
}

fn is_image(members: &serde_json::Map<String, Value>) -> bool {
    members.get("type").is_some_and(|kind| kind == "image") && members.contains_key("data")
}

impl Redactor {
    pub fn new(environment: impl IntoIterator<Item = (String, String)>, key_file: PathBuf) -> Self {
        Self {
            finder: Finder::new(environment),
            shown: Shown::new(key_file),
            used: HashMap::default(),
            is_tagged: true,
            session: None,
            untagged: OnceCell::new(),
            has_entry: false,
            has_shown_lookalike: false,
            has_searched_home: false,
        }
    }

    /// One whose masks have their secrets' lengths, and cannot be used.
    pub fn untagged(environment: impl IntoIterator<Item = (String, String)>) -> Self {
        Self { is_tagged: false, ..Self::new(environment, PathBuf::new()) }
    }

    /// Goes on from what the conversation in this file was shown, and looks for those secrets where they were.
    pub fn resume(&mut self, session: &Path) {
        self.session = session.is_file().then(|| session.into());
        let Some(records) = history::records(session) else { return };
        self.has_entry = true;
        records.into_iter().for_each(|record| self.shown.recall(record));
        let sources = self.shown.entries().flat_map(|entry| &entry.recorded);
        for file in sources.filter_map(Source::file).collect::<HashSet<_>>() {
            self.finder.search_file(file);
        }
        self.shown.match_up(self.finder.values());
    }

    /// A message that compaction has dropped is not masked again, so its secrets are sought only when needed.
    fn look_again(&mut self, tag: Tag) {
        let Some(entry) = self.shown.get(tag).filter(|entry| entry.value.is_none()) else { return };
        if let Some(session) = self.session.as_ref().filter(|_| entry.recorded.contains(&Source::Message)) {
            history::messages(session, |message| {
                drop(self.finder.search(message.as_bytes(), &Source::Message))
            });
        }
        for file in entry.recorded.iter().filter_map(Source::file) {
            self.finder.search_file(file);
        }
        self.shown.match_up(self.finder.values());
    }

    /// A prompt may hold masks from the agent that wrote it. They count as shown if we know their secrets too.
    pub fn recognize(&mut self, prompt: &str) {
        let unknown = mask::cores(prompt.as_bytes()).filter(|core| self.shown.get(core.tag).is_none());
        let styles: HashMap<Tag, Style> =
            unknown.map(|core| (core.tag, mask::style_of(&prompt[core.range]))).collect();
        for value in self.finder.values().filter(|_| !styles.is_empty()) {
            if let Some(&style) = styles.get(&self.shown.free_tag(value)) {
                self.shown.draw(value, style);
            }
        }
    }

    fn was_shown_untagged(&self, lookalike: &[u8]) -> bool {
        let read = || self.session.as_deref().map(history::untagged_masks).unwrap_or_default();
        self.untagged.get_or_init(read).contains(lookalike)
    }

    /// The data of an entry for the session file, if there is anything new to keep.
    pub fn take_entry(&mut self) -> Option<Value> {
        let records = self.shown.take_records(|value| self.finder.sources(value));
        (!records.is_empty() || self.has_shown_lookalike && !self.has_entry).then(|| {
            self.has_entry = true;
            history::entry_data(&records)
        })
    }

    /// Learns the secrets that a call may show without their names.
    pub fn prepare(&mut self, origin: &mut Origin, home: &Path) {
        if !origin.commands.is_empty() {
            self.search_home(home);
        }
        self.finder.prepare(origin);
    }

    /// Learns the secrets that any command in `cwd` may show.
    pub fn search_usual_files(&mut self, cwd: &Path, home: &Path) {
        self.search_home(home);
        self.search_small(origin::environment_files(cwd));
    }

    fn search_home(&mut self, home: &Path) {
        if !std::mem::replace(&mut self.has_searched_home, true) {
            self.search_small(CREDENTIAL_FILES.split_ascii_whitespace().map(|name| home.join(name)));
        }
    }

    fn search_small(&mut self, files: impl Iterator<Item = PathBuf>) {
        for file in files.filter(|file| origin::is_small_file(file)) {
            self.finder.search_file(&file);
        }
    }

    /// Masks only the secrets that calls have used, as in the command line of a server that one started.
    pub fn conceal(&self, text: &mut String) {
        for (value, mask) in &self.used {
            *text = text.replace(value, mask);
        }
    }

    /// Notes that a call uses a secret, and may write it to `targets`.
    pub fn note_use(&mut self, used: &Use, targets: &[PathBuf], origin: &mut Origin) {
        self.finder.expect(used.value.as_bytes(), used.style, origin);
        for target in targets {
            self.finder.add_source(used.value.as_bytes(), Source::File(target.clone()));
        }
        self.shown.touch(used.tag);
        self.used.extend(self.shown.get(used.tag).map(|entry| (used.value.clone(), entry.mask.clone())));
    }

    /// Notes text that the model wrote itself, perhaps into `files`. What is not yet a secret in it never becomes one.
    pub fn note_own(&mut self, text: &str, files: &[PathBuf]) {
        self.finder.note_own(text, files);
    }

    /// Borrowed means nothing was found.
    pub fn redact<'a>(&mut self, text: &'a str, origin: &Origin) -> Cow<'a, str> {
        match self.mask(text.as_bytes(), 0, &mut origin.scanner(), origin) {
            Some(masked) => Cow::Owned(text::into_string(masked)),
            None => Cow::Borrowed(text),
        }
    }

    /// Masks every string but image data. A sensitive key makes its value a secret. Returns whether
    /// anything changed.
    pub fn redact_json(&mut self, value: &mut Value, origin: &Origin) -> bool {
        self.redact_member("", value, origin)
    }

    fn redact_member(&mut self, key: &str, value: &mut Value, origin: &Origin) -> bool {
        let mut changed = false;
        match value {
            Value::String(string) => {
                let masked = self.mask_member(key, string, origin);
                changed = masked.is_some();
                if let Some(masked) = masked {
                    *string = masked;
                }
            }
            Value::Array(items) => {
                items.iter_mut().for_each(|item| changed |= self.redact_member(key, item, origin));
            }
            Value::Object(members) => {
                let is_image = is_image(members);
                for (key, member) in members.iter_mut().filter(|(key, _)| !(is_image && *key == "data")) {
                    changed |= self.redact_member(key, member, origin);
                }
            }
            _ => {}
        }
        changed
    }

    /// Judges a member as its line in a JSON file would be. pi's own keys say nothing of their text.
    fn mask_member(&mut self, key: &str, string: &str, origin: &Origin) -> Option<String> {
        let is_named = !matches!(key, "" | "text" | "output");
        if !is_named || string.len() > assignment::LONGEST_VALUE || string.contains('\n') {
            return self.mask(string.as_bytes(), 0, &mut origin.scanner(), origin).map(text::into_string);
        }
        let key: String = key.chars().filter(|&c| c.is_ascii() && text::is_name(c as u8)).collect();
        let quote = ['"', '\'', '`'].into_iter().find(|&quote| !string.contains(quote)).unwrap_or('"');
        let line = format!("\"{key}\": {quote}{string}{quote}");
        let masked = self.mask(line.as_bytes(), key.len() + 5, &mut Scanner::default(), origin)?;
        let masked = text::into_string(masked).strip_suffix(quote)?.to_owned();
        (masked != string).then_some(masked)
    }

    /// `text` from `from` on, with its secrets masked, if it has any. `scanner` carries on from the text before.
    fn mask(&mut self, text: &[u8], from: usize, scanner: &mut Scanner, origin: &Origin) -> Option<Vec<u8>> {
        self.mask_part(text, &mut (from..text.len()), scanner, origin)
    }

    /// The same for a part of `text`, whose end is moved back if it lies inside a secret.
    fn mask_part(
        &mut self,
        text: &[u8],
        part: &mut Range<usize>,
        scanner: &mut Scanner,
        origin: &Origin,
    ) -> Option<Vec<u8>> {
        let (plain, from) = (escapes::Plain::of(text), part.start);
        if self.is_tagged
            && !self.has_entry
            && !self.has_shown_lookalike
            && origin.place != Place::JudgedResult
        {
            self.has_shown_lookalike = history::untagged_in(text).next().is_some();
        }
        let secrets = self.finder.find(plain.text(), scanner, origin);
        if secrets.is_empty() {
            return None;
        }
        let (mut masked, mut copied) = (Vec::with_capacity(text.len()), from);
        for secret in secrets {
            let pieces: Vec<_> =
                plain.locate(secret.range.clone()).filter(|piece| piece.end > from).collect();
            let Some((first, last)) = pieces.first().zip(pieces.last()) else { continue };
            if last.end > part.end {
                part.end = first.start.clamp(copied, part.end);
                break;
            }
            let value = &plain.text()[secret.range];
            let mask = match self.is_tagged {
                true => self.shown.draw(value, secret.style),
                false => mask::untagged(value, secret.style),
            };
            // Colours inside a secret stay. A tagged mask must not be parted by them, so they follow it.
            let mut rest = mask.as_bytes();
            for piece in pieces {
                masked.extend_from_slice(&text[copied..piece.start.max(copied)]);
                let length = if self.is_tagged { rest.len() } else { text::char_count(&text[piece.clone()]) };
                masked.extend_from_slice(rest.split_off(..length.min(rest.len())).unwrap_or_default());
                copied = piece.end;
            }
        }
        masked.extend_from_slice(&text[copied..part.end]);
        Some(masked)
    }
}
