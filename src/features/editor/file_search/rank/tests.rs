use std::fs;

use proptest::prelude::*;

use super::*;
use crate::services::tree::{ScanLimits, Tree};
use crate::testing::seeded;

fn tree(files: &[impl AsRef<str>]) -> Tree {
    let dir = tempfile::tempdir().unwrap();
    for file in files.iter().map(|file| dir.path().join(file.as_ref())) {
        // A name that is taken by a file cannot be a folder too.
        let _ = fs::create_dir_all(file.parent().unwrap()).and_then(|()| fs::write(&file, ""));
    }
    Tree::scan(dir.path(), ScanLimits::PROJECT)
}

fn found(tree: &Tree, query: &str, boosts: &Boosts, limit: usize) -> Vec<String> {
    Query::new(query).rank(&tree.top, boosts, limit).into_iter().map(|hit| hit.path).collect()
}

#[test]
fn each_way_of_naming_a_file_finds_it_first() {
    let tree = tree(&[
        "src/main.rs",
        "src/domain.rs",
        "src/maintenance.rs",
        "src/git/mod.rs",
        "src/shell/mod.rs",
        "src/ui/UserProfileCard.tsx",
        "lib/src/main.rs",
        "docs/my notes.md",
        "docs/Übersicht.md",
        "only/folders/here/x",
        ".env.local",
        "evil\x1b[2J",
    ]);
    let cases = [
        ("main", "src/main.rs"),
        ("MAIN.RS", "src/main.rs"),
        ("mian.rs", "src/main.rs"),
        ("maintanence", "src/maintenance.rs"),
        ("lib/main", "lib/src/main.rs"),
        ("shell mod", "src/shell/mod.rs"),
        ("mod.rs shell", "src/shell/mod.rs"),
        ("gitmod", "src/git/mod.rs"),
        ("s/sh/m", "src/shell/mod.rs"),
        ("upc", "src/ui/UserProfileCard.tsx"),
        ("usrprfl", "src/ui/UserProfileCard.tsx"),
        ("card", "src/ui/UserProfileCard.tsx"),
        ("my notes", "docs/my notes.md"),
        ("über", "docs/Übersicht.md"),
        ("ubersicht", "docs/Übersicht.md"),
        ("folders", "only/folders/"),
        ("git/", "src/git/mod.rs"),
        ("env", ".env.local"),
        (".", ".env.local"),
    ];
    for (query, expected) in cases {
        assert_eq!(found(&tree, query, &Boosts::default(), 1), [expected], "{query}");
    }
    assert_eq!(found(&tree, "only/", &Boosts::default(), 2), ["only/folders/", "only/folders/here/"]);
    assert_eq!(found(&tree, "evil", &Boosts::default(), 1), [""; 0]);

    let mut boosts = Boosts::default();
    boosts.add("src/shell/mod.rs", 50);
    boosts.add("lib/src/main.rs", 200);
    assert_eq!(found(&tree, "mod", &boosts, 1), ["src/shell/mod.rs"]);
    assert_eq!(found(&tree, "src/main.rs", &boosts, 1), ["src/main.rs"]);
}

proptest! {
    #![proptest_config(seeded(60))]

    #[test]
    fn skipping_what_cannot_win_changes_no_result(
        files in prop::collection::vec("([abcé_]{1,5}/){0,3}[._]?[abcBÉ-]{1,12}(\\.c)?", 1..40),
        queries in prop::collection::vec("[abcé]{0,11}|[abcBé./ -]{0,9}", 30),
        limit in 1..4usize,
    ) {
        let (tree, mut boosts) = (tree(&files), Boosts::default());
        files.iter().step_by(9).for_each(|file| boosts.add(file, 120));
        for query in queries {
            let all = found(&tree, &query, &boosts, usize::MAX);
            prop_assert_eq!(found(&tree, &query, &boosts, limit), &all[..limit.min(all.len())], "{:?}", query);
        }
        let paths = found(&tree, "", &boosts, usize::MAX);
        prop_assert_eq!(paths.len(), tree.top.size());
        for path in paths.iter().filter(|path| path.contains('/') && !path.ends_with('/')) {
            prop_assert_eq!(&found(&tree, path, &boosts, 1)[0], path);
        }
    }
}
