//! Moving a conversation: its file is copied under a new header, pi switches to the copy, and only then
//! does the original go. It keeps its id and its entries', so nothing is counted twice.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Seek, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use serde_json::{Value, json};

use crate::api::{Remote, value_at};
use crate::base::{paths, store};

/// A session file that goes when this is dropped, unless a message has been added. pi writes none that early.
pub struct Unused(pub PathBuf);

impl Drop for Unused {
    fn drop(&mut self) {
        if store::read_text(&self.0, 1 << 20)
            .is_ok_and(|text| !text.unwrap_or_default().contains(r#""type":"message""#))
        {
            let _ = fs::remove_file(&self.0);
        }
    }
}

pub struct Move {
    pub folder: PathBuf,
    pub agent_dir: PathBuf,
    pub pi: Remote,
}

impl Move {
    fn ask(&self, name: &'static str, args: impl Into<Vec<Value>>) -> Result<Value> {
        self.pi.invoke(name, args.into()).map_err(|cause| anyhow!(cause))
    }

    /// With `--session-dir` it may be relative to pi's own directory, which never changes.
    fn ask_path(&self, name: &'static str) -> Result<Option<PathBuf>> {
        let base = PathBuf::from(self.ask("process.cwd", [])?.as_str().unwrap_or_default());
        Ok(self.ask(name, [])?.as_str().map(|path| base.join(path)))
    }

    /// Blocks until pi has switched.
    pub fn run(self) -> Result<Option<Unused>> {
        loop {
            self.ask("command.waitForIdle", [])?;
            let leaf = self.ask("ctx.sessionManager.getLeafId", [])?;
            let source = self.ask_path("ctx.sessionManager.getSessionFile")?;
            let scratch = source.is_none().then(|| store::private_folder(Ok)).flatten();
            let store = match &scratch {
                Some(scratch) => scratch.path().into(),
                None => self.session_folder()?,
            };
            let copy = self.copy(source.as_deref(), &leaf, &store)?;
            // The user may have sent a prompt meanwhile.
            if self.ask("ctx.isIdle", [])? == true && self.ask("ctx.sessionManager.getLeafId", [])? == leaf {
                return self.switch(source, copy);
            }
        }
    }

    /// Where pi keeps the sessions of the new directory.
    fn session_folder(&self) -> Result<PathBuf> {
        if self.ask("ctx.sessionManager.usesDefaultSessionDir", [])? == false {
            return self.ask_path("ctx.sessionManager.getSessionDir")?.context("pi names no session folder");
        }
        let path = self.folder.to_string_lossy();
        let name = path.strip_prefix('/').unwrap_or(&path).replace(['/', '\\', ':'], "-");
        Ok(self.agent_dir.join("sessions").join(format!("--{name}--")))
    }

    fn copy(&self, source: Option<&Path>, leaf: &Value, store: &Path) -> Result<Copy> {
        let mut header = self.ask("ctx.sessionManager.getHeader", [])?;
        let from = std::mem::replace(&mut header["cwd"], json!(self.folder));
        let now = format!("{:.3}", jiff::Timestamp::now());
        let path = store.join(format!(
            "{}_{}.jsonl",
            now.replace([':', '.'], "-"),
            header["id"].as_str().unwrap_or_default()
        ));
        let original = source.filter(|source| source.exists());
        let entries =
            if original.is_some() { Value::Null } else { self.ask("ctx.sessionManager.getEntries", [])? };
        let entries = entries.as_array().map_or(&[][..], Vec::as_slice);
        let has_begun = original.is_some() || entries.iter().any(|entry| entry["type"] == "message");
        // As the last entry it also keeps the place in the tree, which pi does not store.
        let note = json!({
            "type": "custom_message", "id": format!("{:08x}", fastrand::u32(..)), "parentId": leaf, "timestamp": now,
            "customType": "cd", "display": false,
            "content": format!("The working directory is now {}. It was {from}, which earlier relative paths refer to.", header["cwd"]),
        });
        let write = || -> io::Result<Copy> {
            fs::create_dir_all(store)?;
            let mut file = File::options().write(true).create_new(true).mode(0o600).open(&path)?;
            let mut copy =
                Copy { path: path.clone(), file: file.try_clone()?, copied: 0, has_begun, is_kept: false };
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

    fn switch(&self, source: Option<PathBuf>, mut copy: Copy) -> Result<Option<Unused>> {
        let choices = || {
            Ok::<_, anyhow::Error>([
                self.ask("Object.assign", [json!({}), value_at("ctx.model")])?,
                self.ask("pi.getThinkingLevel", [])?,
            ])
        };
        let [model, level] = choices()?;
        let draft =
            self.pi.request(|answer, cx| cx.editor.edit(move |draft, _| drop(answer.send(draft.clone()))));
        // If pi dies while it switches, it may already have added to either file.
        copy.is_kept = true;
        if self.ask("command.switchSession", [json!(copy.path)])?["cancelled"] == true {
            copy.is_kept = false;
            bail!("an extension cancelled it");
        }
        self.pi.post(|cx| cx.editor.edit(|now, _| now.refold(draft.unwrap_or_default())));
        if source.is_none() {
            self.ask(
                "Object.assign",
                [value_at("ctx.sessionManager"), json!({ "persist": false, "sessionFile": null })],
            )?;
        }
        // pi restores these only from a conversation that has begun, and prefers its command line.
        let [new_model, new_level] = choices()?;
        let is_other_model = ["provider", "id"].iter().any(|key| model[key] != new_model[key]);
        if is_other_model {
            let _ = self.ask("pi.setModel", [model]);
        }
        if is_other_model || level != new_level {
            let _ = self.ask("pi.setThinkingLevel", [level]);
        }
        // An extension may have added to the original as it shut down, and then that stays too.
        let is_whole = |source: &PathBuf| fs::metadata(source).is_ok_and(|meta| meta.len() == copy.copied);
        if let Some(source) = source.filter(is_whole).filter(|_| copy.sync().is_ok()) {
            let _ = fs::remove_file(source);
        }
        Ok(Some(Unused(copy.path.clone())).filter(|_| !copy.has_begun))
    }
}

/// The new session file, which is removed again unless it is kept.
struct Copy {
    path: PathBuf,
    file: File,
    /// The length of the original.
    copied: u64,
    has_begun: bool,
    is_kept: bool,
}

impl Copy {
    fn sync(&self) -> io::Result<()> {
        self.file.sync_all()?;
        File::open(self.path.with_file_name(""))?.sync_all()
    }
}

impl Drop for Copy {
    fn drop(&mut self) {
        if !self.is_kept {
            let _ = fs::remove_file(&self.path);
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
