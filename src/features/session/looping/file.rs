//! The loop's file. One instance holds it at a time, and a second in the same folder takes the next name.

use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};

use super::Looping;
use super::record::Record;
use crate::api::{BackgroundWriter, Context, Executor, Level};
use crate::base::log::LogError;
use crate::base::{paths, store};
use crate::services::git::worktree;

const MOST_LOOPS: usize = 16;
pub const LARGEST_TASK: u64 = 1 << 20;

fn files(project: &Path) -> impl Iterator<Item = PathBuf> {
    let name =
        |number| if number == 1 { ".pi/loop.local.md".into() } else { format!(".pi/loop.{number}.local.md") };
    (1..=MOST_LOOPS).map(move |number| project.join::<String>(name(number)))
}

fn read(file: &Path) -> Option<Record> {
    Record::parse(&store::read_text(file, LARGEST_TASK).ok()??)
}

/// A loop's file, for as long as this process lives or until this is dropped.
struct Claim {
    file: PathBuf,
    _lock: File,
}

impl Claim {
    /// The file is replaced at each write, so the lock is on another.
    fn take(file: PathBuf, cache: &Path) -> Option<Self> {
        let folder = cache.join("loops");
        fs::create_dir_all(&folder).ok()?;
        let lock = File::create(
            folder.join(format!("{:x}", xxhash_rust::xxh3::xxh3_64(file.as_os_str().as_bytes()))),
        )
        .ok()?;
        lock.try_lock().ok().map(|()| Self { file, _lock: lock })
    }

    /// The session's own file, or else an unused name, or else that of a loop whose pi has gone.
    fn best(project: &Path, session: &str, cache: &Path) -> Option<Self> {
        // A repository could ship a link by that name, to a file of the user's.
        let mut files: Vec<PathBuf> = files(project).filter(|file| !file.is_symlink()).collect();
        files.sort_by_cached_key(|file| {
            read(file).map_or(1, |record| if record.session == session { 0 } else { 2 })
        });
        files.into_iter().find_map(|file| Self::take(file, cache))
    }
}

/// The loop that this session left behind, unless another instance is running it.
pub fn find(project: &Path, session: &str, cache: &Path) -> Option<Record> {
    files(project).find_map(|file| {
        read(&file).filter(|record| record.session == session && Claim::take(file, cache).is_some())
    })
}

/// Dropped, it leaves the file for the session to find again.
pub struct LoopFile {
    pub project: PathBuf,
    writer: BackgroundWriter<Option<Claim>>,
    has_failed: bool,
}

impl LoopFile {
    pub fn new(project: PathBuf) -> Self {
        Self { project, writer: BackgroundWriter::default(), has_failed: false }
    }

    pub fn save(&mut self, record: Record, cx: &Context) {
        let (project, cache) = (self.project.clone(), cx.env.paths.cache.clone());
        let work = move |claim: &mut Option<Claim>| save(&record, claim, &project, &cache);
        self.writer.write(&cx.executor, work, |looping: &mut Looping, outcome, cx| {
            if let (Err(error), Some(file)) = (outcome, &mut looping.file)
                && !std::mem::replace(&mut file.has_failed, true)
            {
                cx.ui.notify(
                    Level::Warning,
                    &format!("The loop runs, but will not outlast this pi: {error:#}"),
                );
            }
        });
    }

    pub fn erase(&mut self, executor: &Executor) {
        let folder = self.project.join(".pi");
        let work = move |claim: &mut Option<Claim>| {
            claim.take().map(|claim| fs::remove_file(claim.file)).transpose()?;
            // It goes only if nothing else is in it.
            let _ = fs::remove_dir(folder);
            Ok(())
        };
        self.writer
            .write_then(executor, work, |outcome, _| _ = outcome.or_log("cannot remove a loop's file"));
    }
}

fn save(record: &Record, claim: &mut Option<Claim>, project: &Path, cache: &Path) -> Result<()> {
    if claim.is_none() {
        worktree::exclude(project, "**/.pi/loop*.local.md")?;
        *claim = Claim::best(project, &record.session, cache);
    }
    let cause =
        || format!("{MOST_LOOPS} loops are running here, or {} cannot be written", paths::display(cache));
    store::write(&claim.as_ref().with_context(cause)?.file, record.to_text().as_bytes())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_folder_has_files_for_sixteen_loops() {
        let folder = tempfile::tempdir().unwrap();
        let claim = || Claim::best(folder.path(), "session", folder.path());
        let held: Vec<Claim> = std::iter::from_fn(claim).take(MOST_LOOPS + 1).collect();
        assert_eq!(held.len(), 16);
    }
}
