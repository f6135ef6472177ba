//! The values that the model wrote itself. It knows them, so a mask would only be in its way.

use std::hash::{BuildHasher, Hash};
use std::path::{Path, PathBuf};

use foldhash::HashSet;
use foldhash::quality::FixedState;

use super::detect::Scanner;
use super::finder::is_plain;
use super::text;

const CAPACITY: usize = 1 << 20;
/// In a longer text, a plain word that is a secret has its name beside it.
const LONGEST_PLAIN: usize = 1024;

#[derive(Default)]
pub struct Own(HashSet<u64>);

fn hash(value: impl Hash) -> u64 {
    FixedState::default().hash_one(value)
}

impl Own {
    /// A plain word counts only where the model gave it as a secret, or in the `files` that it wrote it to: it
    /// writes `postgres` all day.
    pub fn add(&mut self, written: &str, files: &[PathBuf]) {
        let written = written.as_bytes();
        let secrets = Scanner::default().scan(written).into_iter().map(|secret| &written[secret.range]);
        let words = written.split(|&byte| byte.is_ascii_whitespace() || text::is_quote(byte));
        let parts = written.split(|&byte| !text::is_token(byte));
        let plain = parts.clone().filter(|word| written.len() <= LONGEST_PLAIN && is_plain(word));
        let placed = plain.flat_map(|word| files.iter().map(move |file| hash((word, file.as_path()))));
        let others = words.chain(parts).filter(|word| word.len() >= 7 && !is_plain(word));
        let room = CAPACITY.saturating_sub(self.0.len());
        self.0.extend(secrets.chain(others).map(hash).chain(placed).take(room));
    }

    pub fn contains(&self, value: &[u8], file: Option<&Path>) -> bool {
        self.0.contains(&hash(value)) || file.is_some_and(|file| self.0.contains(&hash((value, file))))
    }
}
