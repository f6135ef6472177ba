//! Where a secret was found, and what git says of such a place.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::text;
use crate::base::text::is_among;
use crate::base::{links, store};
use crate::services::credentials;
use crate::services::git::Repository;

/// No larger file is searched for a secret that it once held.
const LARGEST_FILE: u64 = 256 << 20;

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Source {
    File(PathBuf),
    Variable(String),
    /// A prompt or another message, which the session file keeps unmasked.
    Message,
    /// What a command or tool gave back, which is kept nowhere.
    Output {
        is_sandboxed: bool,
    },
}

impl Source {
    pub fn file(&self) -> Option<&Path> {
        if let Self::File(path) = self { Some(path) } else { None }
    }
}

/// The kernel's files are left unread: a read of one may block, or take what it held.
pub fn content(file: &Path) -> Vec<u8> {
    let is_stored = file.metadata().is_ok_and(|found| found.len() > 0)
        && file.canonicalize().is_ok_and(|real| !real.starts_with("/sys") && !real.starts_with("/proc"));
    is_stored.then(|| store::read(file, LARGEST_FILE).ok()?).flatten().unwrap_or_default()
}

pub fn holds(file: &Path, value: &[u8]) -> bool {
    memchr::memmem::find(&content(file), value).is_some()
}

/// The repository around `file`, which need not exist yet, and the file's path without links.
fn repository_of(file: &Path) -> Option<(Repository, PathBuf)> {
    let file = links::resolve(file);
    let folder = file.ancestors().skip(1).find(|folder| folder.is_dir())?;
    Some((Repository::discover(folder, false)?, file))
}

/// The root of the repository in which `git add` would take `file`.
pub fn committing_root(file: &Path) -> Option<PathBuf> {
    let (repository, file) = repository_of(file)?;
    repository.ignored(&[file]).is_empty().then_some(repository.root)
}

/// What git holds of `file`, if it is of a kind whose passwords are made up: code, manuals, and the
/// settings of tests. A committed `config.yml` may well be real.
pub fn committed_fixture(file: &Path) -> Option<Vec<u8>> {
    let (repository, file) = repository_of(file)?;
    let path = file.strip_prefix(&repository.root).ok()?.to_str()?;
    let is_settings = path.rsplit('.').next().is_some_and(|extension| {
        is_among(extension, "yml yaml json toml ini conf cfg cnf properties xml tf tfvars env")
    });
    let fixtures = "test tests testing testdata spec specs e2e fixture fixtures mock mocks example examples \
        sample samples template demo docs compose workflows ci dev devcontainer";
    let is_made_up = path
        .split(|c: char| !c.is_ascii_alphanumeric())
        .any(|word| text::is_among_caseless(word.as_bytes(), fixtures));
    (is_made_up || !is_settings && !credentials::is_credential_file(path)).then(|| repository.staged(path))?
}
