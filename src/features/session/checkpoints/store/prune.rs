//! Keeping the store within its age and its size.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;
use std::sync::atomic::Ordering;
use std::time::Duration;

use anyhow::Result;

use super::super::change::Hash;
use super::super::snapshot::Baseline;
use super::{Hold, Role, Store, list};
use crate::base::store;

const DAY: Duration = Duration::from_secs(24 * 3600);
/// Its lines are the bytes added since the last pruning.
const GROWTH: &str = "growth";
/// Its time is that of the last pruning.
const PRUNED: &str = "pruned";

#[derive(Clone, Copy)]
pub struct Caps {
    pub days: u32,
    pub bytes: u64,
}

impl Caps {
    /// Pruning leaves this much room, and is due when that has been used.
    fn slack(self) -> u64 {
        self.bytes / 10
    }
}

fn is_older(file: &Path, age: Duration) -> bool {
    fs::metadata(file)
        .and_then(|meta| meta.modified())
        .is_ok_and(|at| at.elapsed().is_ok_and(|since| since > age))
}

fn size(file: &Path) -> u64 {
    fs::metadata(file).map_or(0, |meta| meta.len())
}

impl Store {
    pub fn note_growth(&self) -> io::Result<()> {
        let bytes = self.added.swap(0, Ordering::Relaxed);
        if bytes == 0 { Ok(()) } else { self.open_lock(GROWTH)?.write_all(format!("{bytes}\n").as_bytes()) }
    }

    /// It gives way to any other use of the store, and is then still due.
    pub fn prune_if_due(&self, caps: Caps) -> Result<()> {
        self.note_growth()?;
        let (growth, pruned) = (self.folder.join(GROWTH), self.folder.join(PRUNED));
        let Some(added) = store::read_text(&growth, 1 << 30)? else { return Ok(()) };
        let added: u64 = added.lines().flat_map(str::parse::<u64>).sum();
        if added < caps.slack() && pruned.exists() && !is_older(&pruned, DAY) {
            return Ok(());
        }
        let lock = self.open_lock("lock")?;
        if lock.try_lock().is_ok() {
            let _hold = Hold(lock);
            self.prune(caps)?;
            File::create(growth).and_then(|_| fs::write(pruned, "\n"))?;
        }
        Ok(())
    }

    fn prune(&self, caps: Caps) -> Result<()> {
        let (age, mut kept) = (DAY * caps.days, HashSet::<Hash>::new());
        let mut keep = |hashes: Vec<Hash>| -> u64 {
            hashes.into_iter().filter(|hash| kept.insert(*hash)).map(|hash| size(&self.object(&hash))).sum()
        };
        let mut used = 0;
        for file in list(&self.baselines())? {
            match Baseline::needed_content(&file, is_older(&file, age)) {
                Some(hashes) => used += size(&file) + keep(hashes),
                None => fs::remove_file(file)?,
            }
        }
        let mut names = [self.runs(None)?, self.restores()?].concat();
        names.sort_by(|a, b| b.id().cmp(a.id()));
        for (rank, name) in names.iter().enumerate() {
            let hashes: Vec<_> = name.salvage()?.iter().flat_map(|change| change.hashes()).collect();
            let new = HashSet::<Hash>::from_iter(hashes.into_iter().filter(|hash| !kept.contains(hash)));
            let is_stale = is_older(&name.file, if name.role == Role::Agent { DAY } else { age });
            if !is_stale {
                used += size(&name.file) + new.iter().map(|hash| size(&self.object(hash))).sum::<u64>();
            }
            // The latest stays whatever its size, since it is the one that is likely to be undone.
            let fits = rank == 0 || used <= caps.bytes - caps.slack();
            if fits && !is_stale || name.is_being_written() {
                kept.extend(new);
            } else {
                fs::remove_file(&name.file)?;
            }
        }
        for folder in list(&self.objects())? {
            for object in list(&folder)? {
                let hex =
                    [&folder, &object].map(|part| part.file_name().unwrap_or_default().as_encoded_bytes());
                if Hash::from_hex(hex.concat()).is_ok_and(|hash| !kept.contains(&hash)) {
                    fs::remove_file(object)?;
                }
            }
        }
        let old_notices = list(&self.folder.join("notices"))?.into_iter().filter(|file| is_older(file, age));
        old_notices.for_each(|file| drop(fs::remove_file(file)));
        // Only an empty folder goes.
        list(&self.folder.join("projects"))?.into_iter().for_each(|folder| drop(fs::remove_dir(folder)));
        Ok(())
    }
}
