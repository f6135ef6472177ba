//! Where an item belongs, and whether that is here.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufReader, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use serde::{Deserialize, Serialize};

use super::item::{Item, Source};
use crate::base::text::first_word;
use crate::base::{paths, text};
use crate::config::validate::suggest;
use crate::pi::protocol::Facts;

/// The names that need no alias, and what they stand for.
pub const BUILT_IN: [(&str, &str); 3] =
    [("project", "This directory"), ("current", "This conversation"), ("global", "Every project")];
const MOST_ANCESTORS: usize = 256;
const LONGEST_HEADER: u64 = 64 * 1024;

pub type Aliases = BTreeMap<String, PathBuf>;

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Target {
    Project {
        cwd: PathBuf,
        #[serde(skip_serializing_if = "Option::is_none")]
        alias: Option<String>,
    },
    Global,
    /// The session in the item's `source`.
    CurrentSession,
}

impl Target {
    /// `aliases` is asked only for a name that is not built in. An unknown name gives the inner error.
    pub fn named(name: &str, here: &Here, aliases: impl FnOnce() -> Result<Aliases>) -> Result<Result<Self>> {
        Ok(match name {
            "project" => Ok(here.project()),
            "global" => Ok(Self::Global),
            "current" if here.session_id.is_none() => Err(anyhow!("@current needs a session of pi")),
            "current" => Ok(Self::CurrentSession),
            _ => {
                let aliases = aliases()?;
                let names = BUILT_IN.iter().map(|(name, _)| *name).chain(aliases.keys().map(String::as_str));
                let found =
                    aliases.get(name).map(|cwd| Self::Project { cwd: cwd.clone(), alias: Some(name.into()) });
                found.ok_or_else(|| anyhow!("there is no target @{name}; {}", suggest(name, names)))
            }
        })
    }

    pub fn label(&self) -> String {
        match self {
            Self::Project { alias: Some(alias), .. } => format!("@{}", text::headline(alias)),
            Self::Project { cwd, .. } => paths::display(cwd),
            Self::Global => "@global".into(),
            Self::CurrentSession => "@current".into(),
        }
    }
}

/// The name in a leading `@name`, and the text after it.
pub fn split(text: &str) -> Option<(&str, &str)> {
    let (name, rest) = first_word(text);
    Some((name.strip_prefix('@').filter(|name| is_name(name))?, rest))
}

fn is_name(name: &str) -> bool {
    (1..=64).contains(&name.len())
        && name.chars().all(|c| c.is_alphanumeric() || matches!(c, '-' | '_' | '.'))
}

pub fn check_alias(name: &str) -> Result<()> {
    ensure!(is_name(name), "an alias is up to 64 letters, digits, dots, dashes and underscores");
    ensure!(BUILT_IN.iter().all(|(taken, _)| *taken != name), "@{name} is built in; choose another name");
    Ok(())
}

/// A project's directory, spelled as pi would report it.
pub fn folder(path: &Path) -> Result<PathBuf> {
    let folder = path.canonicalize().with_context(|| format!("cannot find {}", paths::display(path)))?;
    ensure!(folder.is_dir(), "{} is not a directory", paths::display(path));
    Ok(folder)
}

/// The directory and the conversation that the user is in.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Here {
    pub cwd: PathBuf,
    pub session_id: Option<String>,
    pub session_file: Option<PathBuf>,
}

impl Here {
    pub fn of(facts: &Facts) -> Self {
        let session_id = Some(facts.session_id.clone()).filter(|id| !id.is_empty());
        Self { cwd: facts.cwd.clone(), session_id, session_file: facts.session_file.clone() }
    }

    pub fn source(&self) -> Source {
        Source { cwd: self.cwd.clone(), session_id: self.session_id.clone() }
    }

    pub fn project(&self) -> Target {
        Target::Project { cwd: self.cwd.clone(), alias: None }
    }

    pub fn retarget(&self, item: &mut Item, target: Target) {
        if target == Target::CurrentSession {
            item.source.session_id.clone_from(&self.session_id);
        }
        item.target = target;
    }

    /// Reads the headers of the session files that led to this one.
    pub fn scope(&self) -> Scope {
        let own = self.session_file.as_deref().and_then(Header::read);
        let is_provisional = own.is_none() && self.session_file.is_some();
        let mut sessions = Vec::from_iter(self.session_id.clone());
        let mut parent = own.and_then(|header| header.parent_session);
        while let Some(file) = parent.take().filter(|_| sessions.len() <= MOST_ANCESTORS) {
            match Header::read(&file) {
                Some(header) => {
                    sessions.push(header.id);
                    parent = header.parent_session;
                }
                // pi writes no file before the first answer, but would have named it `<time>_<id>`.
                None => sessions
                    .extend(file.file_stem().and_then(|stem| Some(stem.to_str()?.split_once('_')?.1.into()))),
            }
        }
        Scope { cwd: self.cwd.clone(), sessions, is_provisional }
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Header {
    id: String,
    parent_session: Option<PathBuf>,
}

impl Header {
    fn read(file: &Path) -> Option<Self> {
        let start = BufReader::new(File::open(file).ok()?.take(LONGEST_HEADER));
        serde_json::Deserializer::from_reader(start).into_iter().next()?.ok()
    }
}

/// A directory, and a conversation with every session that it continues.
#[derive(Clone, Default)]
pub struct Scope {
    cwd: PathBuf,
    sessions: Vec<String>,
    /// The session has no file yet, so it may still turn out to continue another.
    pub is_provisional: bool,
}

impl Scope {
    pub fn holds(&self, item: &Item) -> bool {
        match (&item.target, &item.source.session_id) {
            (Target::Global, _) => true,
            (Target::Project { cwd, .. }, _) => *cwd == self.cwd,
            (Target::CurrentSession, Some(id)) => self.sessions.contains(id),
            (Target::CurrentSession, None) => item.source.cwd == self.cwd,
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::super::item::tests::idea;
    use super::*;
    use crate::testing::seeded;

    #[test]
    fn a_conversation_keeps_its_ideas_through_new_files_and_directories() {
        let dir = tempfile::tempdir().unwrap();
        let file = |id: &str| dir.path().join(format!("2027-01-02T03-04-05-678Z_{id}.jsonl"));
        for (id, parent) in [("third", "second"), ("second", "unwritten"), ("ring", "ring")] {
            let header = json!({ "type": "session", "id": id, "parentSession": file(parent) });
            std::fs::write(file(id), format!("{header}\n{{torn")).unwrap();
        }
        let at =
            |id: &str| Here { cwd: id.into(), session_id: Some(id.into()), session_file: Some(file(id)) };
        let holds = |session: &str, captured_in: &str| {
            let mut item = idea("x");
            at(captured_in).retarget(&mut item, Target::CurrentSession);
            at(session).scope().holds(&item)
        };
        assert!(holds("third", "third") && holds("third", "second") && holds("third", "unwritten"));
        assert!(!holds("second", "third") && !holds("ring", "third"));
    }

    proptest! {
        #![proptest_config(seeded(300))]

        #[test]
        fn splitting_off_a_target_loses_no_word(text in " ?@?[aé/.@]{0,4}[ \n]{0,2}[a @]{0,6}") {
            if let Some((name, rest)) = split(&text) {
                prop_assert!(check_alias(name).is_ok());
                prop_assert!(["@", name, " ", rest].concat().split_whitespace().eq(text.split_whitespace()));
            }
        }
    }
}
