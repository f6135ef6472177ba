//! A file of JSON lines, read as a stream and changed by splicing, so that other bytes stay as they are.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::Path;

use anyhow::{Context, Result};

use super::item::Item;
use crate::base::{paths, store};

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

pub struct Line<'a> {
    /// Without its ending.
    pub json: &'a [u8],
    start: u64,
    /// Where the next line starts.
    next: u64,
}

/// The bytes to put in the place of a range.
pub struct Splice(Range<u64>, Vec<u8>);

impl Line<'_> {
    pub fn replace(&self, json: Vec<u8>) -> Splice {
        Splice(self.start..self.start + self.json.len() as u64, json)
    }

    pub fn remove(&self) -> Splice {
        Splice(self.start..self.next, Vec::new())
    }

    pub fn copy_to(&self, lines: &mut Vec<u8>) {
        lines.extend(self.json.iter().chain(b"\n"));
    }
}

/// Visits each item. Returns which lines hold something else, if any do. A missing file is empty.
pub fn scan(path: &Path, mut visit: impl FnMut(Item, &Line) -> Result<()>) -> Result<Option<String>> {
    let context = || format!("cannot read {}", paths::display(path));
    let mut reader = match File::open(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        file => BufReader::with_capacity(32 * 1024, file.with_context(context)?),
    };
    let (mut bytes, mut next, mut unreadable, mut first) = (Vec::new(), 0, 0, None);
    for number in 1.. {
        bytes.clear();
        if reader.read_until(b'\n', &mut bytes).with_context(context)? == 0 {
            break;
        }
        next += bytes.len() as u64;
        let rest = bytes.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&bytes);
        let line = Line { json: rest.trim_ascii_end(), start: next - rest.len() as u64, next };
        match Item::from_line(line.json) {
            Ok(item) if line.json.trim_ascii_start().starts_with(b"{") => visit(item, &line)?,
            _ if line.json.is_empty() => {}
            other => {
                unreadable += 1;
                first.get_or_insert_with(|| format!("line {number}: {}", cause(other.err())));
            }
        }
    }
    let count = if unreadable == 1 { "a line".into() } else { format!("{unreadable} lines") };
    Ok(first.map(|first| {
        format!("{} has {count} that cannot be read, kept as written ({first})", paths::display(path))
    }))
}

/// serde counts lines from the start of this one.
fn cause(error: Option<serde_json::Error>) -> String {
    let message = error.map_or("not an object".into(), |error| error.to_string());
    crate::base::text::headline(message.rsplit_once(" at line ").map_or(&message, |(cause, _)| cause))
}

/// `splices` are in the order of the file, which must not have changed since the scan.
pub fn splice(path: &Path, splices: &[Splice]) -> Result<()> {
    if splices.is_empty() {
        return Ok(());
    }
    store::write_with(path, |new| {
        let (mut old, mut copied) = (File::open(path)?, 0);
        for Splice(range, bytes) in splices {
            io::copy(&mut (&old).take(range.start - copied), new)?;
            new.write_all(bytes)?;
            copied = old.seek(SeekFrom::Start(range.end))?;
        }
        io::copy(&mut old, new).map(drop)
    })
}
