//! All that one session file spent, and how to bring that up to date.

use std::fs::{File, Metadata};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::Path;
use std::sync::LazyLock;
use std::time::{Duration, SystemTime};

use memchr::memmem::Finder;
use memchr::{memchr, memrchr};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::entry::{Charge, Damaged, Spending};

/// Small enough to stay in the processor's cache between the read and the search.
const CHUNK: usize = if cfg!(test) { 256 } else { 128 * 1024 };
/// A smaller file is read whole whenever it changes, which takes a millisecond and cannot be fooled.
const WORTH_RESUMING: u64 = if cfg!(test) { 2048 } else { 4 * 1024 * 1024 };
const SAMPLE: usize = if cfg!(test) { 1024 } else { 4096 };
/// File times are coarse, so a file this fresh can change again and keep its stamp.
const CLOCK_TICK: Duration = Duration::from_millis(20);

/// Inside a JSON string the closing quote would be escaped, so this only finds keys and whole values.
static USAGE_KEY: LazyLock<Finder> = LazyLock::new(|| Finder::new(br#""usage""#));

/// Differs whenever a file's content does. No program can set the change time back.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Stamp {
    inode: u64,
    pub size: u64,
    changed: Duration,
}

impl Stamp {
    pub fn of(meta: &Metadata) -> Self {
        let changed = Duration::new(meta.ctime().max(0).cast_unsigned(), meta.ctime_nsec() as u32);
        Self { inode: meta.ino(), size: meta.len(), changed }
    }

    fn is_settled(&self) -> bool {
        SystemTime::UNIX_EPOCH.elapsed().is_ok_and(|now| now.abs_diff(self.changed) > CLOCK_TICK)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct FileSummary {
    stamp: Stamp,
    is_settled: bool,
    /// A hash of the file's two ends, when reading can go on from where it stopped.
    ends: Option<u64>,
    pub by_model: Vec<(Option<String>, Vec<Charge>)>,
    /// Lines that mention usage and cannot be read. One that is still being written is not among them.
    pub damaged: u64,
}

impl FileSummary {
    pub fn is_current(&self, stamp: Stamp) -> bool {
        self.is_settled && self.stamp == stamp
    }

    pub fn last_spent(&self) -> Option<i64> {
        self.by_model.iter().filter_map(|(_, charges)| Some(charges.last()?.at)).max()
    }

    /// Reads what has changed, and returns how many bytes that was. After an error it holds nothing.
    pub fn update(&mut self, path: &Path, buffer: &mut Vec<u8>) -> io::Result<u64> {
        let old = std::mem::take(self);
        let file = File::open(path)?;
        let mut stamp = Stamp::of(&file.metadata()?);
        let is_settled = stamp.is_settled();
        let has_only_grown = old.ends.is_some()
            && old.stamp.inode == stamp.inode
            && old.stamp.size < stamp.size
            && old.ends == hash_ends(&file, old.stamp.size);
        let mut summary = if has_only_grown { old } else { Self::default() };
        let start = summary.stamp.size;
        stamp.size = summary.read(&file, start, stamp.size, buffer)?;
        *self = Self { stamp, is_settled, ends: hash_ends(&file, stamp.size), ..summary };
        Ok(stamp.size - start)
    }

    /// Returns the offset reached, which is short of `end` if the file has shrunk meanwhile.
    fn read(&mut self, file: &File, mut offset: u64, end: u64, buffer: &mut Vec<u8>) -> io::Result<u64> {
        let mut held = 0;
        while offset < end {
            let room = held + (end - offset).min(CHUNK as u64) as usize;
            buffer.resize(room.max(buffer.len()), 0);
            let read = match file.read_at(&mut buffer[held..room], offset) {
                Ok(0) => break,
                Err(error) if error.kind() == ErrorKind::Interrupted => continue,
                read => read?,
            };
            let whole_lines = memrchr(b'\n', &buffer[held..held + read]).map(|last| held + last + 1);
            (held, offset) = (held + read, offset + read as u64);
            if let Some(length) = whole_lines {
                self.damaged += self.add_lines(&buffer[..length]);
                buffer.copy_within(length..held, 0);
                held -= length;
            }
        }
        self.add_lines(&buffer[..held]);
        Ok(offset)
    }

    /// Returns how many were damaged.
    fn add_lines(&mut self, mut lines: &[u8]) -> u64 {
        let mut damaged = 0;
        while let Some(key) = USAGE_KEY.find(lines) {
            let start = memrchr(b'\n', &lines[..key]).map_or(0, |newline| newline + 1);
            let end = memchr(b'\n', &lines[key..]).map_or(lines.len(), |newline| key + newline);
            match Spending::parse(&lines[start..end]) {
                Ok(spending) => spending.iter().for_each(|spending| self.add(spending)),
                Err(Damaged) => damaged += 1,
            }
            lines = &lines[end..];
        }
        damaged
    }

    fn add(&mut self, spending: &Spending) {
        let model = spending.model.as_deref();
        match self.by_model.iter_mut().rfind(|(other, _)| other.as_deref() == model) {
            Some((_, charges)) => charges.push(spending.charge()),
            None => self.by_model.push((model.map(String::from), vec![spending.charge()])),
        }
    }
}

/// `None` unless the first `size` bytes are worth resuming from and end with a whole line.
fn hash_ends(file: &File, size: u64) -> Option<u64> {
    if size < WORTH_RESUMING {
        return None;
    }
    let mut ends = [[0; SAMPLE]; 2];
    file.read_exact_at(&mut ends[0], 0).ok()?;
    file.read_exact_at(&mut ends[1], size - SAMPLE as u64).ok()?;
    ends[1].ends_with(b"\n").then(|| xxh3_64(ends.as_flattened()))
}

#[cfg(test)]
mod tests {
    use std::fs;

    use proptest::prelude::*;
    use proptest::sample::Index;

    use super::super::entry::tests::{answer, spending};
    use super::*;
    use crate::testing::seeded;

    #[derive(Clone, Debug)]
    enum Edit {
        Append(Spending<'static>, &'static str),
        Garbage(Vec<u8>),
        Truncate(Index),
        Prepend(Spending<'static>),
    }

    fn edit() -> impl Strategy<Value = Edit> {
        let ending = prop::sample::select(&["\n", "\n", "\r\n", "\n\n", ""][..]);
        prop_oneof![
            8 => (spending(), ending).prop_map(|(spending, ending)| Edit::Append(spending, ending)),
            1 => prop::collection::vec(any::<u8>(), 0..9).prop_map(Edit::Garbage),
            1 => any::<Index>().prop_map(Edit::Truncate),
            1 => spending().prop_map(Edit::Prepend),
        ]
    }

    fn sorted(charges: impl Iterator<Item = Charge>) -> Vec<Charge> {
        let mut charges: Vec<Charge> = charges.collect();
        charges.sort_by_key(|charge| charge.fingerprint);
        charges
    }

    #[test]
    fn a_large_file_is_read_from_where_it_stopped() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let line = "{\"type\":\"usage\",\"timestamp\":\"2026-01-01T00:00:00Z\",\"usage\":{\"input\":1}}\n";
        let mut summary = FileSummary::default();
        let read = [100, 101].map(|lines| {
            fs::write(&file, line.repeat(lines)).unwrap();
            summary.update(file.path(), &mut Vec::new()).unwrap() as usize
        });
        assert_eq!((read, summary.by_model[0].1.len()), ([100 * line.len(), line.len()], 101));
    }

    proptest! {
        #![proptest_config(seeded(60))]

        #[test]
        fn a_summary_follows_any_edits(edits in prop::collection::vec(edit(), 1..25)) {
            let file = tempfile::NamedTempFile::new().unwrap();
            let (mut content, mut summary, mut buffer) = (Vec::new(), FileSummary::default(), Vec::new());
            for edit in edits {
                match edit {
                    Edit::Append(new, ending) => content.extend(format!("{}{ending}", answer(&new, "")).bytes()),
                    Edit::Garbage(bytes) => content.extend(bytes),
                    Edit::Truncate(at) => content.truncate(at.index(content.len() + 1)),
                    Edit::Prepend(new) => drop(content.splice(..0, format!("\u{feff}{}\n", answer(&new, "")).bytes())),
                }
                fs::write(&file, &content).unwrap();
                if !summary.is_current(Stamp::of(&fs::metadata(&file).unwrap())) {
                    summary.update(file.path(), &mut buffer).unwrap();
                }
                let lines = content.split(|byte| *byte == b'\n');
                let expected = lines.filter_map(|line| Some(Spending::parse(line).ok()??.charge()));
                prop_assert_eq!(sorted(summary.by_model.iter().flat_map(|(_, charges)| charges.clone())), sorted(expected));
            }
        }
    }
}
