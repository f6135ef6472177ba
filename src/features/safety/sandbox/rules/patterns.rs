//! The entries of `denyRead` and `denyWrite`: names, paths, and paths with wildcards.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use globset::{Glob, GlobBuilder, GlobMatcher, GlobSet};

use crate::base::{links, paths};

/// Letter case never matters: on some disks it does not tell two files apart.
pub fn glob(text: &str) -> Result<Glob, String> {
    let built = GlobBuilder::new(text).literal_separator(true).case_insensitive(true).build();
    built.map_err(|error| error.kind().to_string())
}

/// Of entries that were checked when their file was read.
pub fn set<'a>(entries: impl Iterator<Item = &'a str>) -> GlobSet {
    let globs: Vec<Glob> = entries.filter_map(|entry| glob(entry).ok()).collect();
    // The panic refuses the call, where an empty set would let it through.
    GlobSet::new(globs).expect("the sandbox's patterns are too large")
}

fn has_wildcard(text: &str) -> bool {
    text.contains(['*', '?', '[', '{'])
}

/// Read-only by default. Unlike an entry of `denyWrite`, these spare templates and what is committed.
pub const USUAL_SECRETS: [&str; 7] = [".env", ".env.*", "*.pem", "*.key", "*.pfx", "id_rsa", "id_ed25519"];
const TEMPLATES: [&str; 7] = ["example", "sample", "template", "dist", "defaults", "tmpl", "tpl"];

pub fn is_template(path: &Path) -> bool {
    path.extension().is_some_and(|last| TEMPLATES.iter().any(|mark| last.eq_ignore_ascii_case(mark)))
}

/// The name that an entry matches anywhere, unless it is a path.
fn name_in(entry: &str) -> Option<&str> {
    Some(entry.trim_start_matches("**/").trim_end_matches('/'))
        .filter(|name| !name.contains('/') && !["", ".", "..", "~"].contains(name))
}

/// Whether a denial is a path that starts in the project.
pub fn is_relative(entry: &str) -> bool {
    name_in(entry).is_none() && paths::anchor("".as_ref(), entry).is_relative()
}

pub struct Patterns {
    /// Entries without a slash, which match a file or a folder anywhere.
    names: GlobSet,
    /// Absolute, with their links unresolved.
    pub paths: Vec<PathBuf>,
    /// The folder before the first wildcard, and the rest.
    globs: Vec<(PathBuf, GlobMatcher)>,
    projects: Vec<PathBuf>,
}

impl Patterns {
    /// A relative path starts in each project, and in each of their `counterparts` in other checkouts.
    pub fn new(entries: &[String], projects: &[PathBuf], counterparts: &BTreeSet<PathBuf>) -> Self {
        let (mut names, mut paths, mut globs) = (Vec::new(), Vec::new(), Vec::new());
        for entry in entries {
            if let Some(name) = name_in(entry) {
                names.push(name);
                continue;
            }
            let parts: Vec<&str> = entry.split_inclusive('/').collect();
            let (folder, rest) =
                parts.split_at(parts.iter().position(|part| has_wildcard(part)).unwrap_or(parts.len()));
            let others = counterparts.iter().filter(|other| is_relative(entry) && !projects.contains(other));
            for project in projects.iter().chain(others) {
                // `app/[id]/key` may well be the file's own name.
                paths.push(paths::anchor(project, entry));
                let matcher = glob(rest.concat().trim_end_matches('/')).ok().filter(|_| !rest.is_empty());
                let folder = || links::resolve(&paths::anchor(project, &folder.concat()));
                globs.extend(matcher.map(|glob| (folder(), glob.compile_matcher())));
            }
        }
        Self { names: set(names.into_iter()), paths, globs, projects: projects.into() }
    }

    /// Whether a name or a wildcard matches this very path. The names of the project's own folders do not count.
    pub fn matches(&self, path: &Path) -> bool {
        let is_named = path.file_name().is_some_and(|name| self.names.is_match(name));
        (is_named && !self.projects.iter().any(|project| project.starts_with(path)))
            || self
                .globs
                .iter()
                .any(|(folder, glob)| path.strip_prefix(folder).is_ok_and(|rest| glob.is_match(rest)))
    }

    /// The folders in which its wildcards could match.
    pub fn folders(&self) -> impl Iterator<Item = &PathBuf> {
        self.globs.iter().map(|(folder, _)| folder)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_match_anywhere_and_paths_from_the_project() {
        let entries =
            ["*.pem", "**/vault/", "conf/*.yml", "/srv/*/token", "./plain", "a[1].key"].map(String::from);
        let patterns = Patterns::new(&entries, &["/srv/vault/p".into()], &["/w".into()].into());
        for path in
            ["/x/A.PEM", "/srv/vault/p/a/vault", "/srv/vault/p/conf/a.yml", "/srv/b/token", "/w/conf/a.yml"]
        {
            assert!(patterns.matches(path.as_ref()), "{path}");
        }
        for path in ["/x/pem", "/srv/vault", "/srv/vault/p/conf/deep/a.yml", "/srv/vault/p/a/conf/a.yml"] {
            assert!(!patterns.matches(path.as_ref()), "{path}");
        }
        assert!(patterns.paths.contains(&"/srv/vault/p/plain".into()));
    }
}
