//! Moving a conversation: its file is copied under a new header, pi switches to the copy, and only then
//! does the original go. It keeps its id and its entries', so nothing is counted twice.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Seek, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use serde::de::DeserializeOwned;
use serde_json::json;

use crate::api::Remote;
use crate::base::log::LogError;
use crate::base::{paths, store};
use crate::pi::calls::{self, Call};

/// Removed when this is dropped, unless it has gained a message. pi itself writes no file before the first one.
pub struct EmptySessionFile(pub PathBuf);

impl Drop for EmptySessionFile {
    fn drop(&mut self) {
        if store::read_text(&self.0, 1 << 20)
            .is_ok_and(|text| !text.unwrap_or_default().contains(r#""type":"message""#))
        {
            fs::remove_file(&self.0).or_log("cannot remove an empty session file");
        }
    }
}

pub struct Move {
    pub folder: PathBuf,
    pub agent_dir: PathBuf,
    pub pi: Remote,
}

impl Move {
    fn invoke<T: DeserializeOwned + Send + 'static>(&self, call: Call<T>) -> Result<T> {
        self.pi.invoke(call).map_err(|cause| anyhow!(cause))
    }

    /// With `--session-dir`, a path may be relative to pi's own directory, which never changes.
    fn absolute(&self, path: PathBuf) -> Result<PathBuf> {
        Ok(self.invoke(calls::process_cwd())?.join(path))
    }

    /// Blocks until pi has switched.
    pub fn run(self) -> Result<Option<EmptySessionFile>> {
        loop {
            self.invoke(calls::wait_for_idle())?;
            let leaf = self.invoke(calls::leaf_id())?;
            let source = self.invoke(calls::session_file())?.map(|file| self.absolute(file)).transpose()?;
            let scratch = source.is_none().then(|| store::private_folder(Ok)).flatten();
            let store = match &scratch {
                Some(scratch) => scratch.path().into(),
                None => self.session_folder()?,
            };
            let copy = self.copy(source.as_deref(), leaf.as_deref(), &store)?;
            // The user may have sent a prompt meanwhile.
            if self.invoke(calls::is_idle())? && self.invoke(calls::leaf_id())? == leaf {
                return self.switch(source, copy);
            }
        }
    }

    /// Where pi keeps the sessions of the new directory.
    fn session_folder(&self) -> Result<PathBuf> {
        if !self.invoke(calls::uses_default_session_dir())? {
            return self.absolute(self.invoke(calls::session_dir())?);
        }
        let path = self.folder.to_string_lossy();
        let name = path.strip_prefix('/').unwrap_or(&path).replace(['/', '\\', ':'], "-");
        Ok(self.agent_dir.join("sessions").join(format!("--{name}--")))
    }

    fn copy(&self, source: Option<&Path>, leaf: Option<&str>, store: &Path) -> Result<SessionCopy> {
        let mut header = self.invoke(calls::session_header())?;
        let from = std::mem::replace(&mut header["cwd"], json!(self.folder));
        let now = format!("{:.3}", jiff::Timestamp::now());
        let path = store.join(format!(
            "{}_{}.jsonl",
            now.replace([':', '.'], "-"),
            header["id"].as_str().unwrap_or_default()
        ));
        let original = source.filter(|source| source.exists());
        let entries = if original.is_some() { Vec::new() } else { self.invoke(calls::session_entries())? };
        let has_begun = original.is_some() || entries.iter().any(|entry| entry["type"] == "message");
        // As the last entry it also keeps the place in the tree, which pi does not store.
        let note = json!({
            "type": "custom_message", "id": format!("{:08x}", fastrand::u32(..)), "parentId": leaf, "timestamp": now,
            "customType": "cd", "display": false,
            "content": format!("The working directory is now {}. It was {from}, which earlier relative paths refer to.", header["cwd"]),
        });
        let write = || -> io::Result<SessionCopy> {
            fs::create_dir_all(store)?;
            let mut file = File::options().write(true).create_new(true).mode(0o600).open(&path)?;
            let mut copy = SessionCopy {
                path: path.clone(),
                file: file.try_clone()?,
                copied: 0,
                has_begun,
                is_kept: false,
            };
            file.write_all(format!("{header}\n").as_bytes())?;
            if let Some(original) = original {
                copy.copied = copy_entries(original, &mut file)?;
            }
            let rest: String =
                entries.iter().chain(has_begun.then_some(&note)).map(|entry| format!("{entry}\n")).collect();
            file.write_all(rest.as_bytes())?;
            Ok(copy)
        };
        write().with_context(|| format!("cannot write {}", paths::display(&path)))
    }

    fn switch(&self, source: Option<PathBuf>, mut copy: SessionCopy) -> Result<Option<EmptySessionFile>> {
        let (model, level) = (self.invoke(calls::model())?, self.invoke(calls::thinking_level())?);
        let draft =
            self.pi.request(|answer, cx| cx.editor.edit(move |draft, _| drop(answer.send(draft.clone()))));
        // If pi dies while it switches, it may already have added to either file.
        copy.is_kept = true;
        if self.invoke(calls::switch_session(&copy.path))?.cancelled {
            copy.is_kept = false;
            bail!("an extension cancelled it");
        }
        self.pi.post(|cx| cx.editor.edit(|now, _| now.refold(draft.unwrap_or_default())));
        if source.is_none() {
            self.invoke(calls::stop_persisting())?;
        }
        // pi restores these only from a conversation that has begun, and prefers its command line.
        let (new_model, new_level) = (self.invoke(calls::model())?, self.invoke(calls::thinking_level())?);
        let is_other_model = ["provider", "id"].iter().any(|key| model[key] != new_model[key]);
        if is_other_model {
            self.invoke(calls::set_model(model)).or_log("cannot keep the model");
        }
        if is_other_model || level != new_level {
            self.invoke(calls::set_thinking_level(&level)).or_log("cannot keep the thinking level");
        }
        // An extension may have added to the original as it shut down, and then that stays too.
        let is_whole = |source: &PathBuf| fs::metadata(source).is_ok_and(|meta| meta.len() == copy.copied);
        if let Some(source) = source.filter(is_whole).filter(|_| copy.sync().is_ok()) {
            fs::remove_file(source).or_log("cannot remove the moved session's file");
        }
        Ok(Some(EmptySessionFile(copy.path.clone())).filter(|_| !copy.has_begun))
    }
}

/// The new session file, which is removed again unless it is kept.
struct SessionCopy {
    path: PathBuf,
    file: File,
    /// The length of the original.
    copied: u64,
    has_begun: bool,
    is_kept: bool,
}

impl SessionCopy {
    fn sync(&self) -> io::Result<()> {
        self.file.sync_all()?;
        File::open(self.path.with_file_name(""))?.sync_all()
    }
}

impl Drop for SessionCopy {
    fn drop(&mut self) {
        if !self.is_kept {
            fs::remove_file(&self.path).or_log("cannot remove the copy of a session");
        }
    }
}

/// Copies all that follows the header, ending it with a newline. Returns the length of the whole original.
fn copy_entries(original: &Path, into: &mut File) -> io::Result<u64> {
    use std::os::unix::fs::FileExt;
    let (mut reader, mut header) = (BufReader::new(File::open(original)?), Vec::new());
    while header.trim_ascii().is_empty() && reader.read_until(b'\n', &mut header)? > 0 {}
    io::copy(&mut reader, into)?;
    let (length, mut last) = (reader.stream_position()?, [0]);
    reader.get_ref().read_exact_at(&mut last, length.saturating_sub(1))?;
    if last != *b"\n" {
        into.write_all(b"\n")?;
    }
    Ok(length)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    proptest! {
        #![proptest_config(seeded(64))]

        #[test]
        fn every_entry_is_copied_byte_for_byte(lead in "\n{0,2}", entries in "([a-z\r]{1,9000}\n){0,3}[a-z]{1,5}\n?") {
            let dir = tempfile::tempdir().unwrap();
            let (from, to) = (dir.path().join("from"), dir.path().join("to"));
            let original = format!("{lead}header\n{entries}");
            fs::write(&from, &original).unwrap();
            prop_assert_eq!(copy_entries(&from, &mut File::create(&to).unwrap()).unwrap(), original.len() as u64);
            prop_assert_eq!(fs::read_to_string(to).unwrap(), format!("{}\n", entries.trim_end_matches('\n')));
        }
    }
}
