//! The git segment follows the repository, whoever changes it.

use serde_json::json;

use crate::support::terminal::Terminal;
use crate::support::world::{TOOLS, World};
use crate::support::{contains, text};

fn repository() -> World {
    let world = World::new();
    world
        .configure(json!({ "powerline": { "layout": { "left": ["git"] }, "git": { "showCommit": false } } }));
    world.sh("git init -q && mkdir -p src/deep empty && echo 1 | tee a b src/deep/c > kept.log && echo '*.log' > .gitignore");
    world.sh("git add . && git add -f kept.log && git commit -qm first");
    world
}

#[track_caller]
fn after(world: &World, pi: &Terminal, script: &str, shown: &str) {
    world.sh(script);
    pi.see_signal(&[&format!("⎇ {shown} ╶")]);
}

#[test]
fn outside_edits_show_with_the_right_counts() {
    let world = repository();
    let pi = world.start(&[]);
    after(&world, &pi, "true", "main");
    after(&world, &pi, "echo 2 > a; echo 2 > b; git add b", "main +1 ~1");
    after(&world, &pi, "echo 2 > src/deep/c", "main +1 ~2");
    after(&world, &pi, "echo 2 > noise.log; echo 2 > kept.log", "main +1 ~3");
    after(&world, &pi, "touch empty/new", "main +1 ~3 ?1");
    after(&world, &pi, "mkdir -p later/down; touch later/down/d; git add -A; git commit -qm second", "main");
    after(&world, &pi, "echo 2 > later/down/d", "main ~1");
    after(
        &world,
        &pi,
        "git checkout -q .; git mv a z; git branch base HEAD~; git branch -q -u base",
        "main +1 ↑1",
    );
    after(&world, &pi, "git reset -q --hard; git switch -qc topic/one", "topic/one");
}

#[test]
fn unborn_detached_and_mid_rebase() {
    let world = World::new();
    world
        .configure(json!({ "powerline": { "layout": { "left": ["git"] }, "git": { "showCommit": false } } }));
    let pi = world.start(&[]);
    after(&world, &pi, "git init -q -b fresh; echo 1 > a", "fresh ?1");
    world.sh("git add a; git commit -qm one; git switch -qc topic; echo 2 > a; git commit -qam two; git switch -q fresh; echo 3 > a; git commit -qam three");
    after(&world, &pi, "git switch -q --detach", &format!("@{}", &world.sh("git rev-parse HEAD")[..7]));
    after(
        &world,
        &pi,
        "git switch -q topic; git rebase -q fresh > /dev/null 2>&1 || true",
        "topic rebase 1/1 !1",
    );
    after(&world, &pi, "git rebase --abort; git merge -q fresh > /dev/null || true", "topic merge !1");
    world.sh("mv .git ~/away");
    pi.see_no("⎇");
}

#[test]
fn a_worktree_and_a_session_from_another_folder() {
    let mut world = repository();
    world.sh("git worktree add -q -b side ../side; cd ../side; pi -p elsewhere < /dev/null");
    let pi = world.start(&[]);
    pi.see_signal(&["⎇ main"])
        .submit("/resume ")
        .see("Resume Session")
        .send("\t")
        .see("elsewhere")
        .send("\r");
    world.project = world.home.join("side");
    after(&world, &pi, "echo 2 > a; git add a", "side +1");
    pi.see("~/side");
}

#[test]
fn git_2_34_serves_the_segment_and_worktrees() {
    let mut world = repository();
    let version = world.prefer(&TOOLS.with_file_name("old-git/bin")).sh("git --version");
    assert!(version.contains(" 2.34."), "tests/tools/install.sh needs micromamba to install git 2.34");
    let pi = world.start(&[]);
    after(&world, &pi, "echo 2 > a; touch new", "main ~1 ?1");
    pi.command("/worktree create fix/one").see_words("Made ~/project/.worktrees/fix/one");
    pi.command("/worktree list").see_row(&["* project", "main"]).see_row(&["fix/one", "agent-teams/fix/one"]);
    pi.command("/worktree remove fix/one").see("Removed fix/one.");
}

#[test]
fn worktrees_stay_out_of_a_git_folder_that_is_elsewhere() {
    let mut world = repository();
    world.sh("git clone -q . ../library; git -c protocol.file.allow=always submodule -q add ../library sub");
    world.sh(
        "git clone -q --separate-git-dir ../apart.git . ../apart; git -C sub worktree add -q ../../outside",
    );
    for (start, name, made) in [
        ("project/sub/src", "a/b", "project/sub/.worktrees/a/b"),
        ("project/sub", "a/b", "project/sub/.worktrees/a/b"),
        ("outside", "c", "project/sub/.worktrees/c"),
        ("apart", "d", "apart/.worktrees/d"),
        ("apart/.worktrees/d", "e", "apart/.worktrees/e"),
    ] {
        world.project = world.home.join(start);
        let expected = format!("{}\n", world.home.join(made).display());
        world.expect_calls(&["--worktree", name], &[(("bash", json!({ "command": "pwd" })), &expected)]);
    }
    assert_eq!(world.sh("git -C ~/apart status --short; git -C ~/project/sub status --short"), "");
}

#[test]
fn a_cherry_pick_or_revert_shows_under_reftable() {
    let mut world = World::new();
    world.prefer(&TOOLS.with_file_name("new-git/bin"));
    world
        .configure(json!({ "powerline": { "layout": { "left": ["git"] }, "git": { "showCommit": false } } }));
    world.sh("git init -q --ref-format=reftable; for n in 1 2 3 4; do echo $n > a; git add a; git commit -qm $n; done");
    let pi = world.start(&[]);
    after(&world, &pi, "git cherry-pick HEAD~2 || true", "main cherry-pick !1");
    after(&world, &pi, "git cherry-pick --abort; git revert HEAD~2 || true", "main revert !1");
    after(&world, &pi, "git revert --abort", "main");
    after(&world, &pi, "git revert HEAD~1 HEAD~2 || git commit -qam mended", "main revert");
}

#[test]
fn a_repository_that_git_refuses_is_reported_with_the_fix() {
    let mut world = repository();
    world.env("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1").env("GIT_CONFIG_NOSYSTEM", "1");
    let fix = format!("git config --global --add safe.directory {}", world.project.display());
    let doctor = text(&world.run(&["ctl", "doctor"]).stdout);
    assert!(doctor.lines().any(|line| line.starts_with("warning git") && line.contains(&fix)), "{doctor}");
    let pi = world.start(&[]);
    pi.see_signal(&["refused by git"]).command("/wishcraft diagnostics").see_words("another user owns it");
    world.sh(&fix);
    pi.escape().see_no("Diagnostics").submit("go").see_signal(&["⎇ main"]);
}

#[test]
fn git_data_stays_text_and_no_lock_is_taken() {
    let world = repository();
    world.configure(json!({ "powerline": { "git": { "showCommit": true } } }));
    world.sh(r#"git commit -q --allow-empty -m "$(printf 'a\033]0;own\007 🙂b')"; git switch -qc "$(printf 'x\302\233y')"; touch -d 2001-01-01 a"#);
    let index = || std::fs::metadata(world.project.join(".git/index")).unwrap().modified().unwrap();
    let before = index();
    let pi = world.start(&[]);
    after(&world, &pi, "touch new", "x?y ?1 a?]0;own? 🙂b");
    assert!(!contains(&pi.screen().raw, "\x1b]0;own"));
    // A `git status` that takes the lock writes the index anew, because a file's time has changed.
    assert_eq!(index(), before);
}

#[test]
fn an_untrusted_repositorys_own_programs_do_not_run() {
    let world = repository();
    world.sh("git config core.fsmonitor 'touch ~/ran'; git config filter.f.clean 'touch ~/ran; cat'; git config filter.f.required true");
    world.sh("echo '* filter=f' > .git/info/attributes; echo 2 > a");
    after(&world, &world.start(&[]), "true", "main ~1");
    assert!(!world.home.join("ran").exists());
}
