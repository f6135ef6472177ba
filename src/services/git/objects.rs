//! Git's blobs, and how a file can differ from its blob.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use memchr::memmem;

use super::repository::{TIMEOUT, git};
use super::{ObjectId, Repository};
use crate::base::child::{Exec, Options, Setup};
use crate::base::runtime::block_on;
use crate::base::{paths, store};

const MOST_OUTPUT: usize = 512 << 20;
const LARGEST_ATTRIBUTES: u64 = 100 << 20;
/// The attributes that can change a file in any way on its way into git.
const FILTERS: [&str; 3] = ["filter", "ident", "working-tree-encoding"];
const LINE_ENDINGS: [&str; 3] = ["text", "eol", "crlf"];

/// What git may do to a repository's files when it adds them.
#[derive(Default)]
pub struct Conversions {
    pub has_line_endings: bool,
    pub has_filters: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Filter {
    /// It loses nothing, and keeps the file beside the blob.
    Lfs,
    Other,
}

impl Repository {
    /// It errs towards yes. `attribute_files` are the `.gitattributes` of the checkout.
    pub fn conversions(&self, attribute_files: impl Iterator<Item = PathBuf>) -> Conversions {
        let settings = self.text(&["config", "-z", "--get-regexp", r"^core\.(autocrlf|attributesfile)$"]);
        let setting = |name| settings.rsplit('\0').find_map(|entry| Some(entry.strip_prefix(name)?.trim()));
        let config = std::env::var_os("XDG_CONFIG_HOME").map_or(paths::home().join(".config"), PathBuf::from);
        let global = setting("core.attributesfile")
            .map_or(config.join("git/attributes"), |file| self.root.join(paths::expand_tilde(file.as_ref())));
        let others = [global, self.common_dir.join("info/attributes"), "/etc/gitattributes".into()];
        let texts: Vec<_> = attribute_files
            .chain(others)
            .filter_map(|file| store::read(&file, LARGEST_ATTRIBUTES).ok()?)
            .collect();
        let mentions = |words: [&str; 3]| {
            texts.iter().any(|text| words.iter().any(|word| memmem::find(text, word.as_bytes()).is_some()))
        };
        Conversions {
            has_line_endings: mentions(LINE_ENDINGS)
                || setting("core.autocrlf").is_some_and(|on| on != "false"),
            has_filters: mentions(FILTERS),
        }
    }

    /// Those of `files` that pass through a filter. Paths start at the top of the checkout.
    pub fn filtered<'a>(&self, files: impl Iterator<Item = &'a Path>) -> Result<HashMap<PathBuf, Filter>> {
        let mut command = git(&self.root);
        command.args(["check-attr", "--stdin", "-z"]).args(FILTERS);
        let input = files.flat_map(|file| [file.as_os_str().as_bytes(), b"\0"]).collect::<Vec<_>>().concat();
        let output = answer(command, input)?;
        let (mut fields, mut filtered) = (output.split(|byte| *byte == 0), HashMap::new());
        while let (Some(file), Some(_), Some(value)) = (fields.next(), fields.next(), fields.next()) {
            if !matches!(value, b"unspecified" | b"unset") {
                let filter = if value == b"lfs" { Filter::Lfs } else { Filter::Other };
                filtered.insert(OsStr::from_bytes(file).into(), filter);
            }
        }
        Ok(filtered)
    }
}

/// A repository's objects. They can be read even after its checkout has gone.
pub struct Objects<'a>(pub &'a Path);

impl Objects<'_> {
    fn batch(&self, option: &str, blobs: &[ObjectId]) -> Result<Vec<u8>> {
        let mut command = git(Path::new("/"));
        command.arg("--git-dir").arg(self.0);
        command.args(["--work-tree=/", "--no-replace-objects", "cat-file", "--buffer", option]);
        answer(command, blobs.iter().map(|blob| format!("{blob}\n")).collect::<String>().into())
    }

    /// `None` for one that is missing.
    pub fn sizes(&self, blobs: &[ObjectId]) -> Result<Vec<Option<u64>>> {
        let output = self.batch("--batch-check=%(objectsize)", blobs)?;
        let sizes: Vec<_> = String::from_utf8_lossy(&output).lines().map(|line| line.parse().ok()).collect();
        Some(sizes).filter(|sizes| sizes.len() == blobs.len()).context("git left out some blobs")
    }

    /// `None` for one that is missing or damaged.
    pub fn read(&self, blobs: &[ObjectId]) -> Result<Vec<Option<Vec<u8>>>> {
        let output = self.batch("--batch=%(objectsize)", blobs)?;
        let mut rest = &output[..];
        let next = |id: &ObjectId| {
            let (header, after) = rest.split_at_checked(memchr::memchr(b'\n', rest)? + 1)?;
            rest = after;
            let (blob, after) = rest.split_at_checked(str::from_utf8(header).ok()?.trim().parse().ok()?)?;
            rest = after.get(1..)?;
            is_blob(blob, id).then(|| blob.to_vec())
        };
        Ok(blobs.iter().map(next).collect())
    }

    /// The file of `size` bytes that `blob` was made from, if git only changed its line endings or gave it to LFS.
    pub fn original(&self, blob: Vec<u8>, size: u64) -> Option<Vec<u8>> {
        let from_lfs = || {
            let pointer = str::from_utf8(&blob).ok()?.strip_prefix("version https://git-lfs")?;
            let name = pointer.split_once("oid sha256:")?.1.get(..64)?;
            name.bytes().all(|byte| byte.is_ascii_hexdigit()).then_some(())?;
            store::read(&self.0.join("lfs/objects").join(&name[..2]).join(&name[2..4]).join(name), size)
                .ok()?
        };
        match blob.len() as u64 == size {
            true => Some(blob),
            false => from_lfs().or_else(|| Some(with_crlf(&blob))).filter(|file| file.len() as u64 == size),
        }
    }
}

fn answer(command: Command, input: Vec<u8>) -> Result<Vec<u8>> {
    let options = Options { setup: Setup::Plain, ..Options::default() };
    block_on(Exec::new(command).options(options).input(input).timeout(TIMEOUT).stdout(MOST_OUTPUT))
}

/// Whether [`Objects::original`] would give these bytes for the blob.
pub fn is_original(file: &[u8], id: &ObjectId) -> bool {
    let is_all_crlf = || memchr::memchr_iter(b'\n', file).all(|at| file[..at].ends_with(b"\r"));
    let with_lf = || {
        let lines = file.split_inclusive(|byte| *byte == b'\n');
        lines.flat_map(|line| line.strip_suffix(b"\r\n").map_or([line, b""], |bare| [bare, b"\n"]))
    };
    is_blob(file, id) || is_all_crlf() && is_blob(&with_lf().collect::<Vec<_>>().concat(), id)
}

fn with_crlf(blob: &[u8]) -> Vec<u8> {
    blob.split(|byte| *byte == b'\n').collect::<Vec<_>>().join(&b"\r\n"[..])
}

fn is_blob(bytes: &[u8], id: &ObjectId) -> bool {
    let mut hasher = gix_hash::hasher(id.kind());
    hasher.update(format!("blob {}\0", bytes.len()).as_bytes());
    hasher.update(bytes);
    hasher.try_finalize().is_ok_and(|hashed| hashed == *id)
}
