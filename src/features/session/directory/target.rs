//! Reading and completing the path after `/cd`.

use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::api::Completion;
use crate::base::paths;

/// Completion runs on the loop, so it reads no more of a folder than this.
const MOST_ENTRIES: usize = 20_000;
const MOST_SUGGESTIONS: usize = 100;

/// What `typed` may mean: itself, as a path with spaces does, or else one word in a shell's quoting.
pub fn readings(typed: &str) -> impl Iterator<Item = String> {
    let unquoted = shlex::split(typed).filter(|words| words.len() == 1).unwrap_or_default();
    std::iter::once(typed.into()).chain(unquoted)
}

pub fn resolve(typed: &str, current: &Path, previous: Option<&Path>) -> Result<PathBuf> {
    let mut candidates: Vec<PathBuf> = match typed {
        "-" => vec![previous.context("There is no previous directory yet")?.into()],
        _ => readings(typed).map(|path| beside(current, &path)).collect(),
    };
    let found = candidates.iter().position(|path| path.exists());
    let path = candidates.swap_remove(found.unwrap_or(candidates.len() - 1));
    let shown = paths::display(&path);
    ensure!(!path.is_file(), "{shown} is not a directory");
    // Looking inside it fails without the right to enter.
    let entered = std::fs::metadata(path.join(".")).and_then(|_| path.canonicalize());
    let folder = entered.with_context(|| format!("Cannot enter {shown}"))?;
    ensure!(folder.to_str().is_some(), "pi cannot work in {shown}, whose name is not UTF-8");
    Ok(folder)
}

/// A leading `..` is taken off `current` by name, so that it works from a folder that has been deleted.
fn beside(current: &Path, typed: &str) -> PathBuf {
    let (mut base, path) = (current.to_path_buf(), paths::expand_tilde(typed.as_ref()));
    let mut parts = path.components().peekable();
    while parts.next_if_eq(&Component::ParentDir).is_some() {
        base.pop();
    }
    base.extend(parts);
    base
}

pub fn complete(typed: &str, current: &Path) -> Vec<Completion> {
    let typed = typed.trim_start();
    let quote = typed.get(..1).filter(|first| ["\"", "'"].contains(first)).unwrap_or_default();
    let path = &typed[quote.len()..];
    let (parent, start) = path.split_at(path.rfind('/').map_or(0, |slash| slash + 1));
    if ["..", ".", "~", "-"].contains(&start) || typed.is_empty() {
        return Vec::new();
    }
    let entries =
        std::fs::read_dir(beside(current, parent)).into_iter().flatten().flatten().take(MOST_ENTRIES);
    let mut names: Vec<String> = entries
        .filter_map(|entry| {
            let name = entry.file_name().into_string().ok()?;
            let is_wanted = name.to_lowercase().starts_with(&start.to_lowercase())
                && (!name.starts_with('.') || start.starts_with('.'));
            (is_wanted && entry.path().is_dir()).then_some(name)
        })
        .collect();
    names.sort_by_key(|name| name.to_lowercase());
    // Enter takes the first suggestion, which must not turn `src/` into a folder inside it.
    if start.is_empty() && !names.is_empty() {
        names.insert(0, ".".into());
    }
    let suggestion = |name: String| {
        let mut completion = Completion::new(
            &format!("{quote}{parent}{name}{quote}"),
            if name == "." { "this folder" } else { "" },
        );
        completion.label = crate::base::text::printable(&name).into();
        completion
    };
    names.into_iter().take(MOST_SUGGESTIONS).map(suggestion).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    proptest! {
        #![proptest_config(seeded(100))]

        #[test]
        fn a_folder_is_found_as_typed_quoted_or_completed(name in "[a-c][a-c '\"$\\\\*é]{0,6}[a-c]") {
            let root = tempfile::tempdir().unwrap();
            let root = root.path().canonicalize().unwrap();
            let folder = root.join(&name);
            std::fs::create_dir(&folder).unwrap();
            let completed = complete(&name[..1], &root).remove(0).value;
            for typed in [name.clone(), shlex::try_quote(&name).unwrap().into(), completed] {
                prop_assert_eq!(&resolve(&typed, &root, None).unwrap(), &folder);
            }
            prop_assert_eq!(resolve("../..", &folder.join("deleted"), None).unwrap(), root);
        }
    }
}
