//! A dispatch's output. An agent has one `output.md` for all its tasks, so each is kept in `outputs` too.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::base::stamp::{Stamp, stamp};
use crate::base::store;
use crate::features::agents::teams::run::LARGEST_FILE;
use crate::services::agent::is_name;

pub struct Output {
    /// This dispatch's own.
    pub file: PathBuf,
    latest: PathBuf,
    /// Of `latest`, unless the agent had written that before it was interrupted.
    before: Stamp,
}

impl Output {
    /// For the dispatch with the number `seq`, before its agent is prompted.
    pub fn begin(notes: &Path, seq: u64, task_id: &str, is_resumed: bool) -> Result<Self> {
        let (latest, folder) = (notes.join("output.md"), notes.join("outputs"));
        let name = if is_name(task_id) { format!("{seq}-{task_id}.md") } else { format!("{seq}.md") };
        let mut output = Self { file: folder.join(name), before: stamp(&latest), latest };
        let is_known = |bytes: &Vec<u8>| {
            let mut kept = fs::read_dir(&folder).into_iter().flatten().flatten();
            kept.any(|file| {
                file.metadata().is_ok_and(|meta| meta.len() == bytes.len() as u64)
                    && fs::read(file.path()).is_ok_and(|kept| kept == *bytes)
            })
        };
        // A crash came before it could be kept, or the run is older than `outputs`.
        let stray = store::read(&output.latest, LARGEST_FILE).ok().flatten().filter(|bytes| !is_known(bytes));
        if let Some(bytes) = stray {
            output.before.take_if(|_| is_resumed && folder.exists());
            store::write(&folder.join(format!("before-{seq}.md")), &bytes)?;
        }
        store::create_parent(&output.file)?;
        Ok(output)
    }

    /// Whether the agent has written `output.md` itself.
    pub fn is_written(&self) -> bool {
        stamp(&self.latest).is_some_and(|now| Some(now) != self.before)
    }

    /// Keeps what the agent wrote, or else its `report`. One that `is_cut` is kept in any case.
    pub fn keep(&self, report: &str, is_cut: bool) -> Result<()> {
        let written = self.is_written().then(|| store::read(&self.latest, LARGEST_FILE)).transpose()?;
        let bytes = match written.flatten() {
            Some(written) if is_cut => [&written[..], b"\n\n", report.as_bytes()].concat(),
            Some(written) => return store::write(&self.file, &written),
            None if report.is_empty() => return Ok(()),
            None => report.into(),
        };
        store::write(&self.file, &bytes).and_then(|()| store::write(&self.latest, &bytes))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_an_earlier_release_or_a_crash_left_in_output_md_is_kept() {
        let notes = tempfile::tempdir().unwrap();
        let (notes, read) = (notes.path(), |name: &str| fs::read_to_string(notes.path().join(name)).unwrap());
        fs::write(notes.join("output.md"), "an old task's").unwrap();
        Output::begin(notes, 3, "t1", true).unwrap().keep("first", false).unwrap();
        assert_eq!([read("outputs/before-3.md"), read("outputs/3-t1.md")], ["an old task's", "first"]);

        Output::begin(notes, 5, "../t2", false).unwrap();
        fs::write(notes.join("output.md"), "written before the crash").unwrap();
        Output::begin(notes, 6, "../t2", true).unwrap().keep("a long report", true).unwrap();
        assert_eq!(read("outputs/6.md"), "written before the crash\n\na long report");
    }
}
