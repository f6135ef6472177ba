//! From a path as it is written to the place that it leads to.

use std::fs;
use std::path::{Component, Path, PathBuf};

use crate::base::paths;

const MOST_LINKS: usize = 40;

/// Where an absolute path leads, whether or not anything is there, and each link on the way.
pub fn trace(path: &Path) -> (PathBuf, Vec<PathBuf>) {
    fn follow(path: &Path, place: &mut PathBuf, links: &mut Vec<PathBuf>) {
        for part in path.components() {
            match part {
                Component::ParentDir => drop(place.pop()),
                Component::CurDir => {}
                part => {
                    place.push(part);
                    if let Some(target) = fs::read_link(&place).ok().filter(|_| links.len() < MOST_LINKS) {
                        links.push(place.clone());
                        place.pop();
                        follow(&target, place, links);
                    }
                }
            }
        }
    }
    let (mut place, mut links) = (PathBuf::new(), Vec::new());
    follow(path, &mut place, &mut links);
    if cfg!(target_os = "macos") {
        // Its disks ignore letter case, and this gives the case that is stored.
        let stored = |known: &Path| Some(known.canonicalize().ok()?.join(place.strip_prefix(known).ok()?));
        place = place.ancestors().find_map(stored).map_or(place.clone(), |path| path.components().collect());
    }
    (place, links)
}

pub fn real(path: &Path) -> PathBuf {
    trace(path).0
}

/// Each path that a tool may take `text` for. A link under any of these names must not get past us.
pub fn readings(cwd: &Path, text: &str) -> Vec<PathBuf> {
    // Other extensions' tools may drop an `@`, or leave `..` to the kernel.
    let others = [
        paths::anchor(cwd, text.strip_prefix('@').unwrap_or(text)),
        cwd.join(paths::expand_tilde(text.as_ref())),
    ];
    let mut found = vec![paths::anchor(cwd, text)];
    for path in paths::spellings(cwd, text).chain(others) {
        found.extend((!found.contains(&path)).then_some(path));
    }
    found
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    #[test]
    fn every_spelling_that_pi_tries_is_a_reading() {
        let folder = tempfile::tempdir().unwrap();
        for (typed, stored) in [
            ("it's", "it\u{2019}s"),
            ("1 pm.png", "1\u{202f}pm.png"),
            ("caf\u{e9}", "cafe\u{301}"),
            ("a\u{a0}b", "a b"),
            ("@x", "x"),
        ] {
            symlink("nowhere", folder.path().join(stored)).unwrap();
            assert!(readings(folder.path(), typed).contains(&folder.path().join(stored)), "{typed}");
        }
        assert_eq!(
            readings(folder.path(), "file://localhost/a/%2E%2e/%2Essh\\k\tey?x#y")[0],
            Path::new("/.ssh/key")
        );
    }

    proptest! {
        #![proptest_config(seeded(100))]

        #[test]
        fn it_leads_where_the_kernel_does(
            links in prop::collection::vec(("(d/)?[ab]", r"(\.\.|[abd])(/(\.\.|[abd])){0,2}"), 0..4),
            path in r"[abd](/(\.\.|\.|[abd])){0,3}",
        ) {
            let folder = tempfile::tempdir().unwrap();
            fs::create_dir_all(folder.path().join("d/d")).unwrap();
            links.iter().for_each(|(name, target)| drop(symlink(target, folder.path().join(name))));
            let path = folder.path().join(path);
            let ours = real(&path);
            prop_assert!(path.canonicalize().ok().is_none_or(|kernels| kernels == ours), "{ours:?}");
        }
    }
}
