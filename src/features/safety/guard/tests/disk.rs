//! Verdicts that depend on what is on disk.

use std::os::unix::fs::symlink;
use std::path::PathBuf;

use super::*;

/// A home in a temporary folder, with a project, and links into and out of the agent directory.
fn linked_world() -> (tempfile::TempDir, Guard, PathBuf) {
    let root = tempfile::tempdir().unwrap();
    let (home, project) = (root.path().join("home"), root.path().join("home/app"));
    for folder in [".pi/agent/extensions", "app/build", "app/docs", "app/.git/refs/heads", "dotfiles"] {
        fs::create_dir_all(home.join(folder)).unwrap();
    }
    fs::write(project.join("main.rs"), "").unwrap();
    fs::write(project.join(".git/refs/heads/docs"), "").unwrap();
    symlink(&home, project.join("home")).unwrap();
    symlink("../.pi/agent/extensions", project.join("plugins")).unwrap();
    symlink("../.pi/agent/AGENTS.md", project.join("dangling")).unwrap();
    symlink("loop", project.join("loop")).unwrap();
    symlink(home.join("dotfiles/pi.json"), home.join(".pi/agent/settings.json")).unwrap();
    (root, guard_at(&home, &project), project)
}

#[test]
fn commands_are_judged_by_what_is_on_disk() {
    let (_root, mut guard, project) = linked_world();
    for (command, expected) in [
        ("rm -rf home", None),
        ("rm -rf home/", Some("wipe-home")),
        ("rm -rf home/*", Some("wipe-home")),
        ("rm -rf plugins/../../agent", Some("remove-agent")),
        ("rm -rf ~/dotfiles", Some("remove-outside")),
        ("rm -rf loop/x", None),
        #[cfg(target_os = "linux")]
        ("rm -rf /proc/self/root$HOME", Some("wipe-home")),
        ("cd build; rm -rf *", None),
        ("cp x.ts plugins", Some("change-agent")),
        ("git checkout main.rs", Some("discard-work")),
        ("git checkout build", Some("discard-work")),
        ("git checkout docs", None),
    ] {
        assert_eq!(
            guard.judge_command(command, &project).first().map(|rule| rule.name),
            expected,
            "{command}"
        );
    }
}

#[test]
fn a_write_is_judged_however_its_path_is_spelled() {
    let (root, mut guard, project) = linked_world();
    let url = format!("file://{}/home/%2epi/agent/AGENTS.md", root.path().display());
    let controls = ["~/.pi/agent/settings.json", "@~/.pi/agent/AGENTS.md", "../.pi/agent/hooks/a.sh", &url];
    let linked = ["plugins/new.ts", "dangling", "~/dotfiles/pi.json", "home/../.pi/settings.json"];
    for path in controls.into_iter().chain(linked) {
        assert_eq!(
            guard.judge_write(path, &project).first().map(|rule| rule.name),
            Some("change-agent"),
            "{path}"
        );
    }
    for path in
        ["AGENTS.md", "settings.json", "@types/a.ts", "~/.pi/agent/skills/a/SKILL.md", ".pi/todos/a", ""]
    {
        assert!(guard.judge_write(path, &project).is_empty(), "{path}");
    }
    assert_eq!(guard.judge_write("/dev/sda", &project)[0].name, "overwrite-device");
}

fn expect(guard: &mut Guard, project: &Path, cases: &[(&str, &str)]) {
    for &(command, expected) in cases {
        let rules = guard.judge_command(command, project);
        assert_eq!(rules.first().map_or("allow", |rule| rule.name), expected, "{command}");
    }
}

fn put(folder: &Path, files: &[(&str, &str)]) {
    for (file, text) in files {
        fs::create_dir_all(folder.join(file).parent().unwrap()).unwrap();
        fs::write(folder.join(file), text).unwrap();
    }
}

#[test]
fn a_file_outside_is_the_users_unless_it_is_new_cached_or_in_a_checkout() {
    let (root, mut guard, project) = linked_world();
    let files = "notes/a.md notes/deep/b.md .cache/a lib/.git/HEAD lib/a.rs lib/.env .git/HEAD app/deep/b.md app/c.md";
    put(&root.path().join("home"), &files.split(' ').map(|file| (file, "text")).collect::<Vec<_>>());
    expect(
        &mut guard,
        &project,
        &[
            ("echo > ~/notes/a.md", "overwrite-outside"),
            ("echo > home/notes/a.md", "overwrite-outside"),
            ("sed -i 1d ~/notes/*.md", "overwrite-outside"),
            ("find ~/notes -name '*.md' -exec sed -i 1d {} +", "overwrite-outside"),
            ("cp a.md ~/notes", "overwrite-outside"),
            ("cp -r deep ~/notes", "overwrite-outside"),
            ("rsync -a ./ ~/notes", "overwrite-outside"),
            ("echo > ../lib/.env", "overwrite-outside"),
            ("echo > ../lib/.git/HEAD", "overwrite-outside"),
            ("rm ~/notes/a.md", "remove-outside"),
            ("rm -r ~/notes/a.md", "remove-outside"),
            ("mv ~/notes/a.md .", "move-outside"),
            ("mv ../lib ../old", "move-outside"),
            ("echo >> ~/notes/a.md; touch ~/notes/a.md; rm ~/notes/a.md", "remove-outside"),
            ("echo >> ~/notes/a.md; touch ~/notes/a.md", "allow"),
            ("cp *.md ~/notes", "allow"),
            ("echo > ~/.cache/a", "allow"),
            ("sed -i 1d ../lib/a.rs; mv ../lib/a.rs ../lib/b.rs", "allow"),
            ("echo > ~/notes/new.md; rm ~/notes/new.md", "allow"),
        ],
    );
    let mut write = |path: &str| guard.judge_write(path, &project).first().map_or("allow", |rule| rule.name);
    assert_eq!(["~/notes/a.md", "~/.bashrc"].map(&mut write), ["overwrite-outside"; 2]);
    assert_eq!(["~/notes/mine.md", "../lib/a.rs", "~/.cache/a"].map(&mut write), ["allow"; 3]);
    put(root.path(), &[("home/notes/mine.md", "text")]);
    assert_eq!(write("~/notes/mine.md"), "allow");
    assert_eq!(["~/notes/a.md", "~/.bashrc"].map(|path| guard.judge_edit(path, &project).len()), [0, 1]);
}

#[test]
fn queries_are_read_from_their_files() {
    let (_root, mut guard, project) = linked_world();
    let dump = format!("DROP TABLE IF EXISTS a;\n{}", "INSERT INTO a VALUES (1);\n".repeat(9_000));
    let long = format!("DELETE FROM a /* {} */ WHERE id = 1", "x".repeat(90_000));
    put(&project, &[("dump.sql", &dump), ("long.sql", &long), ("report.sql", "SELECT 1")]);
    expect(
        &mut guard,
        &project,
        &[
            ("psql -f dump.sql", "drop-database"),
            ("mysql app < dump.sql", "drop-database"),
            ("sqlite3 app.db '.read dump.sql'", "drop-database"),
            ("psql -f long.sql", "allow"),
            ("cat dump.sql; psql < report.sql", "allow"),
        ],
    );
}

#[test]
fn a_lease_and_a_scratch_repository_are_told_from_gits_files() {
    let (root, mut guard, project) = linked_world();
    let git = project.join(".git");
    let config =
        "[branch \"fix\"]\n\tmerge = refs/heads/develop\n[branch \"topic\"]\n\tmerge = refs/heads/topic\n";
    put(&git, &[("refs/remotes/origin/HEAD", "ref: refs/remotes/origin/develop\n"), ("config", config)]);
    for (branch, expected) in [("topic", "allow"), ("develop", "force-push"), ("fix", "force-push")] {
        put(&git, &[("HEAD", &format!("ref: refs/heads/{branch}\n"))]);
        expect(&mut guard, &project, &[("git push --force-with-lease", expected)]);
    }
    expect(
        &mut guard,
        &project,
        &[("git push --force-with-lease origin $(git branch --show-current)", "allow")],
    );

    put(&git, &[("worktrees/w/commondir", "../..\n")]);
    put(
        root.path(),
        &[
            ("clone/.git/config", "[remote \"origin\"]\n\turl = git@example.com:a\n"),
            ("scratch/.git/config", "[remote \"origin\"]\n\turl = ../bare\n"),
            ("worktree/.git", &format!("gitdir: {}/worktrees/w\n", git.display())),
        ],
    );
    symlink(&project, root.path().join("link")).unwrap();
    expect(
        &mut guard,
        &project,
        &[
            ("git reset --hard", "hard-reset"),
            ("git -C ../../clone reset --hard", "allow"),
            ("git -C ../../clone push -f", "force-push"),
            ("git -C ../../scratch push -f", "allow"),
            ("git -C ../../worktree stash clear", "discard-work"),
            ("git -C ../../link reset --hard", "hard-reset"),
        ],
    );
}

#[test]
fn the_files_of_a_command_are_found_as_its_verdict_is() {
    let (_root, mut guard, project) = linked_world();
    let within = |names: &str| names.split(' ').map(|name| project.join(name)).collect::<Vec<_>>();
    let files =
        guard.analyze(". ./.env; f=a; run -v --file=b $f $(x) *.rs < c; cd docs; cat ../a d", &project).1;
    assert_eq!(files, Files { named: within(".env c b a main.rs docs docs/d"), ..Files::default() });
    let command = "sh -c 'echo > a' 2>/dev/null | tee -a b a; sed -i 1d *.rs; cp a docs; chmod +x c";
    assert_eq!(guard.analyze(command, &project).1.written, within("a b main.rs docs/a"));
    let files = guard.analyze("rm -r docs; echo >> a; echo > b; mv c *.rs; cp d docs", &project).1;
    assert_eq!((files.destroyed, files.moved), (within("docs b main.rs docs/d"), within("c")));
    assert_eq!(guard.analyze("cat {a,b,c}{a,b,c}{a,b,c}{a,b,c}{a,b,c}{a,b,c}", &project).1.named.len(), 256);
}

#[test]
fn a_glob_with_brackets_names_only_what_it_matches() {
    let (_root, mut guard, project) = linked_world();
    put(&project, &["p/1", "p/27", "p/self", "p/]", "q/[id]", "q/i"].map(|file| (file, "")));
    for (glob, expected) in [
        ("p/[0-9]*", "p/1 p/27"),
        ("p/[0-9]", "p/1"),
        ("p/[!0-9]*", "p/] p/self"),
        ("p/*[[:alpha:]7]", "p/27 p/self"),
        ("p/[]1-]", "p/1 p/]"),
        ("p/[a*", ""),
        ("'q/[id]'", "q/[id]"),
        ("'q/[new]'", "q/[new]"),
    ] {
        let expected: Vec<_> = expected.split_whitespace().map(|file| project.join(file)).collect();
        assert_eq!(guard.analyze(&format!("cat {glob}"), &project).1.named, expected, "{glob}");
    }
}

#[test]
fn an_archive_is_unpacked_freely_where_the_user_keeps_nothing() {
    let (root, mut guard, project) = linked_world();
    put(
        &root.path().join("home"),
        &["notes/a.md", "Downloads/a", ".local/bin/a", ".cache/a"].map(|file| (file, "a")),
    );
    for folder in ["dotfiles", "new", "Downloads", ".local/bin", ".cache", "app"] {
        expect(&mut guard, &project, &[(&format!("tar xf a.tar -C ~/{folder}"), "allow")]);
    }
    expect(&mut guard, &project, &[("tar xf a.tar -C ~/notes", "overwrite-outside")]);
}
