//! Completing the last word as a path or a git branch, read straight from the disk.

use std::fs;
use std::path::{Path, PathBuf};

use crate::base::{paths, store};
use crate::services::git::Folders;

/// A folder with more names than this is only partly offered.
const MOST_NAMES: usize = 50_000;
const TAKE_BRANCHES: [&str; 10] =
    ["checkout", "switch", "merge", "rebase", "branch", "log", "diff", "push", "pull", "cherry-pick"];
const SPECIAL: &str = " \t'\"\\$`&|;<>()*?[]{}!#";

/// Where names come from. Reading one is slow enough to need a job.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Source {
    Folder(PathBuf),
    BranchesAround(PathBuf),
}

impl Source {
    /// Sorted, and with a slash after each folder.
    pub fn read(&self) -> Vec<String> {
        let mut names = match self {
            Self::Folder(folder) => {
                let entries = fs::read_dir(folder).into_iter().flatten().flatten().take(MOST_NAMES);
                let is_folder = |entry: &fs::DirEntry| {
                    entry
                        .file_type()
                        .is_ok_and(|kind| kind.is_dir() || (kind.is_symlink() && entry.path().is_dir()))
                };
                entries
                    .filter_map(|entry| {
                        Some(entry.file_name().into_string().ok()? + if is_folder(&entry) { "/" } else { "" })
                    })
                    .collect()
            }
            Self::BranchesAround(folder) => branches(folder).unwrap_or_default(),
        };
        names.retain(|name| !name.contains(char::is_control));
        names.sort();
        names
    }
}

fn branches(folder: &Path) -> Option<Vec<String>> {
    let common = Folders::around(folder)?.common;
    let read = |file: &Path| store::read_text(file, 64 << 20).ok().flatten();
    let (heads, packed) = (common.join("refs/heads"), read(&common.join("packed-refs")).unwrap_or_default());
    let files = ignore::WalkBuilder::new(&heads)
        .standard_filters(false)
        .build()
        .flatten()
        .filter(|entry| entry.path().is_file());
    let loose = files.filter_map(|file| Some(file.path().strip_prefix(&heads).ok()?.to_str()?.to_owned()));
    Some(
        loose
            .chain(packed.lines().filter_map(|line| Some(line.split_once(" refs/heads/")?.1.to_owned())))
            .take(MOST_NAMES)
            .collect(),
    )
}

/// The last word of a command, and where to look for its end.
pub struct Word {
    /// Without escapes, and for a path only the part after the last slash.
    stem: String,
    wants_folder: bool,
    pub source: Source,
}

/// The ways to read the last word, likeliest first. There are none inside quotes or substitutions.
pub fn readings(command: &str, cwd: &Path) -> Vec<Word> {
    let is_break = |at: usize| !command[..at].ends_with('\\');
    let start = command
        .rmatch_indices([' ', '\n', '<', '>', '='])
        .find(|(at, _)| is_break(*at))
        .map_or(0, |(at, _)| at + 1);
    let (before, written) = command.split_at(start);
    let is_plain = !written.is_empty()
        && !written.contains(['\'', '"', '$', '`', '*'])
        && !written.ends_with('\\')
        && shlex::split(before).is_some();
    let Some(word) = shlex::split(written)
        .and_then(|mut words| words.pop())
        .filter(|word| is_plain && (start > 0 || word.contains('/')))
    else {
        return Vec::new();
    };
    let words: Vec<&str> =
        before.rsplit(['|', ';', '&', '\n']).next().unwrap_or_default().split_whitespace().collect();
    let (folder, stem) = word.split_at(word.rfind('/').map_or(0, |slash| slash + 1));
    let path = Word {
        stem: stem.into(),
        wants_folder: words.first() == Some(&"cd"),
        source: Source::Folder(cwd.join(paths::expand_tilde(folder.as_ref()))),
    };
    let takes_branch = matches!(words[..], ["git", verb, ..] if TAKE_BRANCHES.contains(&verb));
    let branch = takes_branch.then(|| Word {
        stem: word.clone(),
        wants_folder: false,
        source: Source::BranchesAround(cwd.into()),
    });
    branch.into_iter().chain([path]).collect()
}

impl Word {
    /// What to add to the command, escaped so that a name stays a name.
    pub fn completion(&self, names: &[String]) -> Option<String> {
        let from = names.partition_point(|name| *name < self.stem);
        let is_wanted = |name: &&String| {
            (name.ends_with('/') || !self.wants_folder) && (!name.starts_with('.') || !self.stem.is_empty())
        };
        let name = names[from..].iter().take_while(|name| name.starts_with(&self.stem)).find(is_wanted)?;
        let rest = name[self.stem.len()..]
            .chars()
            .flat_map(|c| [SPECIAL.contains(c).then_some('\\'), Some(c)])
            .flatten();
        Some(rest.collect::<String>()).filter(|rest| !rest.is_empty())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    proptest! {
        #![proptest_config(seeded(300))]

        #[test]
        fn a_completed_name_is_one_word_to_the_shell(name in "x[a é'\"$`;&()*\\\\#]{1,8}", typed in "(cat|cat -n|echo 'a b' >|ls a\\\\ b) ") {
            let command = format!("{typed}x");
            let completion = readings(&command, "/".as_ref())[0].completion(std::slice::from_ref(&name)).unwrap();
            prop_assert_eq!(shlex::split(&(command + &completion)).unwrap().pop(), Some(name));
        }
    }
}
