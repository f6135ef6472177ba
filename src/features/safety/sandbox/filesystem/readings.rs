//! The paths that a tool may mean by what the model wrote.

use std::path::{Path, PathBuf};

use crate::base::paths;

/// Each path that a tool may take `text` for. A link under any of these names must not get past us.
pub fn of(cwd: &Path, text: &str) -> Vec<PathBuf> {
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

    use super::*;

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
            assert!(of(folder.path(), typed).contains(&folder.path().join(stored)), "{typed}");
        }
        assert_eq!(
            of(folder.path(), "file://localhost/a/%2E%2e/%2Essh\\k\tey?x#y")[0],
            Path::new("/.ssh/key")
        );
    }
}
