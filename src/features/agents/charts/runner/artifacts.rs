//! A branch's workspace, and the store that keeps each artifact as it was accepted.

use std::fs::{self, File};
use std::io::{self, Read, Seek, Write};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Component, Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::artifact_cache;
use crate::base::staged::Staged;
use crate::base::{links, paths, store};
use crate::features::agents::charts::chart::load::typed_json;
use crate::features::agents::charts::chart::shape::Shape;
use crate::features::agents::charts::engine::record::Pin;
use crate::features::agents::charts::folder::Run;

const LARGEST: u64 = 2 << 30;
const TOO_LARGE: &str = "it is larger than 2 GiB";
const LARGEST_JSON: u64 = 64 << 20;

impl Run {
    /// Where an accepted artifact's bytes are, by its SHA-256.
    pub fn stored_artifact(&self, hash: &str) -> Result<PathBuf> {
        object(&self.file(STORE), hash)
    }

    /// The copies of a branch's artifacts that were changed after they had been accepted.
    pub fn kept_edits(&self, branch: &str) -> Vec<PathBuf> {
        let (mut folders, mut files) = (vec![self.file(EDITS).join(branch)], Vec::new());
        while let Some(folder) = folders.pop() {
            for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
                let is_folder = entry.file_type().is_ok_and(|kind| kind.is_dir());
                if is_folder { &mut folders } else { &mut files }.push(entry.path());
            }
        }
        files.sort();
        files
    }
}

const STORE: &str = "artifact_store/objects";
const EDITS: &str = "edited";

fn object(store: &Path, hash: &str) -> Result<PathBuf> {
    ensure!(hash.len() == 64 && hash.bytes().all(|byte| byte.is_ascii_hexdigit()), "that is not a SHA-256");
    Ok(store.join(&hash[..2]).join(&hash[2..]))
}

pub struct Workspace {
    pub folder: PathBuf,
    store: PathBuf,
    edits: PathBuf,
}

impl Workspace {
    pub fn at(run: &Run, branch: &str) -> Self {
        Self { folder: run.workspace(branch), store: run.file(STORE), edits: run.file(EDITS).join(branch) }
    }

    pub fn open(run: &Run, branch: &str) -> Result<Self> {
        let workspace = Self::at(run, branch);
        fs::create_dir_all(&workspace.folder)
            .with_context(|| format!("cannot make {}", paths::display(&workspace.folder)))?;
        Ok(workspace)
    }

    /// `path` below the workspace, if neither `..` nor a link leads out of it.
    fn inside(&self, path: &str) -> Result<PathBuf> {
        let outside = || format!("{path} is not a file inside the workspace");
        let mut below = PathBuf::new();
        for part in Path::new(path).strip_prefix(&self.folder).unwrap_or(path.as_ref()).components() {
            match part {
                Component::Normal(name) => below.push(name),
                Component::CurDir => {}
                Component::ParentDir if below.pop() => {}
                _ => bail!(outside()),
            }
        }
        let is_inside = links::resolve(&self.folder.join(&below)).starts_with(links::resolve(&self.folder));
        ensure!(is_inside && below.file_name().is_some() && !path.contains("://"), outside());
        Ok(below)
    }

    /// Makes the folder that an artifact is to be written in.
    pub fn make_room(&self, path: &str) -> Result<()> {
        store::create_parent(&self.folder.join(self.inside(path)?))?;
        Ok(())
    }

    /// It is the copy that is hashed, so a file that is still changing cannot part from its pin.
    pub fn pin(&self, name: &str, path: &str) -> Result<Pin> {
        let below = self.inside(path)?;
        let file = match open_plain(&self.folder.join(&below)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => bail!("it was not written"),
            opened => opened?,
        };
        let (size, path) = (file.metadata()?.len(), below.to_string_lossy().into());
        ensure!(size <= LARGEST, TOO_LARGE);
        let mut stored_size = None;
        let hash = artifact_cache::hash(&file, || {
            let (hash, size) = self.store_copy(&file).map_err(io::Error::other)?;
            stored_size = Some(size);
            Ok(hash)
        })?;
        let (hash, size) = match stored_size {
            Some(size) => (hash, size),
            None if object(&self.store, &hash)?.exists() => (hash, size),
            None => self.store_copy(&file)?,
        };
        Ok(Pin { name: name.into(), path, hash, size })
    }

    /// Returns the SHA-256 and the size.
    fn store_copy(&self, file: &File) -> Result<(String, u64)> {
        let mut copy = Staged::new(store::create_parent(&self.store.join("new"))?)?;
        let (hash, size) = digest(file.take(LARGEST + 1), &mut copy.file)?;
        ensure!(size <= LARGEST, TOO_LARGE);
        let stored = object(&self.store, &hash)?;
        if !stored.exists() {
            let folder = store::create_parent(&stored)?;
            copy.file.set_permissions(fs::Permissions::from_mode(
                file.metadata()?.permissions().mode() & 0o100 | 0o400,
            ))?;
            copy.file.sync_all()?;
            copy.replace(&stored)?;
            [folder, &self.store].into_iter().try_for_each(|folder| File::open(folder)?.sync_all())?;
        }
        Ok((hash, size))
    }

    /// Copies the file to `<n>/<path>` among the edits, unless the run has those bytes already.
    pub fn keep_edit(&self, path: &str) -> Result<()> {
        let keep = || -> Result<()> {
            let below = self.inside(path)?;
            let mut file = match open_plain(&self.folder.join(&below)) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
                opened => opened?,
            };
            if object(&self.store, &hash_of(&file)?)?.exists() {
                return Ok(());
            }
            let mut copy = Staged::new(store::create_parent(&self.edits)?)?;
            file.rewind()?;
            let content = digest(file, &mut copy.file)?;
            copy.file.sync_all()?;
            for number in 1.. {
                let place = self.edits.join(number.to_string()).join(&below);
                let folder = store::create_parent(&place)?;
                match copy.create(&place) {
                    Ok(()) => return Ok(File::open(folder)?.sync_all()?),
                    Err(taken) if taken.kind() == io::ErrorKind::AlreadyExists => {}
                    Err(refusal) => bail!(refusal),
                }
                if open_plain(&place)
                    .and_then(|kept| digest(kept, io::sink()))
                    .is_ok_and(|kept| kept == content)
                {
                    break;
                }
            }
            Ok(())
        };
        keep().with_context(|| format!("cannot keep a copy of the changed {path}"))
    }

    pub fn restore(&self, pin: &Pin) -> Result<()> {
        let restore = || -> Result<()> {
            let file = self.folder.join(self.inside(&pin.path)?);
            if open_plain(&file).is_ok_and(|file| holds(&file, pin)) {
                return Ok(());
            }
            let stored = File::open(object(&self.store, &pin.hash)?)?;
            let mut copy = Staged::new(store::create_parent(&file)?)?;
            copy.file.set_permissions(fs::Permissions::from_mode(
                stored.metadata()?.permissions().mode() | 0o200,
            ))?;
            ensure!(digest(stored, &mut copy.file)?.0 == pin.hash, "its stored copy has been changed");
            self.keep_edit(&pin.path)?;
            Ok(copy.replace(&file)?)
        };
        restore().with_context(|| format!("cannot restore {}", pin.path))
    }

    /// What tells one writing of a file from the next.
    pub fn version(&self, path: &str) -> Option<(u64, SystemTime)> {
        let meta = self.folder.join(self.inside(path).ok()?).metadata().ok()?;
        Some((meta.len(), artifact_cache::changed_at(&meta)))
    }

    /// Whether the file is there, was written after `time`, and is no longer as it was accepted.
    pub fn has_changed_since(&self, pin: &Pin, time: SystemTime) -> bool {
        let file = self.inside(&pin.path).ok().and_then(|below| open_plain(&self.folder.join(below)).ok());
        file.is_some_and(|file| {
            file.metadata().is_ok_and(|meta| artifact_cache::changed_at(&meta) >= time) && !holds(&file, pin)
        })
    }

    pub fn value(&self, pin: &Pin, shape: Option<&Shape>) -> Result<Value> {
        read_value(&object(&self.store, &pin.hash)?, shape)
    }

    /// Of the file in the workspace.
    pub fn current_value(&self, path: &str, shape: &Shape) -> Result<Value> {
        read_value(&self.folder.join(self.inside(path)?), Some(shape))
    }
}

/// For the shape of a string, text that is not JSON is that string.
fn read_value(file: &Path, shape: Option<&Shape>) -> Result<Value> {
    let text = store::read_text(file, LARGEST_JSON)?.context("it is gone")?;
    match typed_json("it", &text) {
        Err(_) if shape.is_some_and(Shape::is_string) => Ok(text.into()),
        parsed => parsed,
    }
}

fn hash_of(file: &File) -> io::Result<String> {
    artifact_cache::hash(file, || Ok(digest(file.take(LARGEST + 1), io::sink())?.0))
}

fn holds(file: &File, pin: &Pin) -> bool {
    file.metadata().is_ok_and(|meta| meta.len() == pin.size)
        && hash_of(file).is_ok_and(|hash| hash == pin.hash)
}

/// Opening a named pipe would wait for ever.
fn open_plain(path: &Path) -> io::Result<File> {
    let file = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path)?;
    if file.metadata()?.is_file() { Ok(file) } else { Err(io::Error::other("it is not a plain file")) }
}

/// Copies, and returns the SHA-256 and the size.
fn digest(mut from: impl Read, mut to: impl Write) -> io::Result<(String, u64)> {
    let (mut hasher, mut size, mut chunk) = (Sha256::new(), 0, [0; 32 << 10]);
    while let read @ 1.. = from.read(&mut chunk)? {
        hasher.update(&chunk[..read]);
        to.write_all(&chunk[..read])?;
        size += read as u64;
    }
    Ok((hasher.finalize().iter().map(|byte| format!("{byte:02x}")).collect(), size))
}
