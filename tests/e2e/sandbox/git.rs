//! git inside the sandbox, beside files that are hidden.

use super::*;

#[test]
fn git_neither_commits_nor_loses_what_is_hidden() {
    let world = sandboxed(json!({ "filesystem": {
        "denyRead": ["./secrets", "./mixed", "*.sqlite", "$HOME/victim"], "allowRead": ["mixed/open"],
    } }));
    for file in
        ["project/secrets/k", "project/mixed/k", "project/mixed/deep/k", "project/old.sqlite", "victim"]
    {
        world.write(file, SECRET);
    }
    world.write("project/mixed/open", "in the open");
    world.sh(
        "git init -q; touch a; git add a secrets; git commit -qm first; echo /mixed >> .git/info/exclude",
    );
    world.sh("git worktree add -q .worktrees/w; echo /.worktrees >> .git/info/exclude");
    let commit = "git commit -qam next; echo \"<$(git show --name-status --format=)>\"";
    world.expect_calls(
        &[],
        &[
            (bash(&format!("echo 1 > a; {commit}")), "<M\ta>"),
            (bash(&format!("touch b; git add -A && {commit}")), "<A\tb>"),
            (
                bash("cat ~/victim .worktrees/w/secrets/k; grep -r marm . ~/victim"),
                "~/project/.worktrees/w/secrets/k is hidden",
            ),
            (read(".worktrees/w/secrets/k"), "is hidden"),
            (bash("git worktree add -q .worktrees/later 2>&1; echo added"), "added"),
            (bash("cat .worktrees/later/secrets/k"), "is hidden"),
        ],
    );
    world.sh("sed -i /mixed/d .git/info/exclude; git add mixed old.sqlite; git commit -qm more");
    let others = "-- :/ ':(top,exclude,literal)old.sqlite' ':(top,exclude,literal)mixed/k' ':(top,exclude,literal)mixed/deep' ':(top,exclude,literal)secrets'";
    world.expect_calls(
        &[],
        &[
            (bash("cat mixed/open"), "in the open"),
            (bash("echo \"<$(git status -s | grep '^.D')>\""), "<>"),
            (bash("echo 2 > a; git commit -am all"), "Leave it out, as in `git add -A -- :/ ':(top,exclude,literal)"),
            (bash("git stash"), "The file itself is intact"),
            (bash(&format!("git stash push -q {others} && git stash pop -q && git add -A {others} && git commit -qm last && git show --name-status --format='<%s>'")), "<last>\n\nM\ta\n"),
        ],
    );
    assert_never_seen(&world, SECRET);
    assert_eq!(world.sh("git status --porcelain; git show HEAD:old.sqlite HEAD:secrets/k"), SECRET.repeat(2));
}

#[test]
fn templates_and_committed_fixtures_are_ordinary_files_and_git_is_explained() {
    let world = sandboxed(json!({ "filesystem": { "denyWrite": [".env.dist"] } }));
    for file in [".env.example", "test/a.pem", ".env.test"] {
        world.write(&format!("project/{file}"), "one");
    }
    world.sh("git init -qb main; git add .; git commit -qm first; git checkout -qb other");
    world.sh("echo two | tee .env.example test/a.pem > test/b.key; git add .; git commit -qm second; git checkout -q main");
    world.sh(
        "git clone -q --bare . ~/remote; git remote add origin ~/remote; git push -q origin other:theirs",
    );
    world.write("project/.env.test", "my own");
    world.write("project/web/.env", "my own");
    world.write("project/web/page", "");
    world.write("project/.env.dist", "");
    world.expect_calls(
        &[],
        &[
            (bash("git checkout -q other && cat .env.example test/a.pem"), "two\ntwo"),
            (bash("git checkout -q main && git worktree add -q w other && echo there"), "there"),
            (bash("git worktree remove w && ls test && echo gone"), "a.pem\ngone"),
            (write(".env.example"), "Successfully"),
            (write("test/a.pem"), "Successfully"),
            (write(".env.dist"), "is read-only"),
            (write(".env.test"), "is read-only"),
            (bash("git add -A && git commit -qm third && echo committed"), "committed"),
            (bash("echo x > web/.env"), "web/.env is read-only"),
            (bash("git mv web app"), "~/project/web cannot be renamed or removed as a whole, because ~/project/web/.env is read-only"),
            (bash("git branch mine origin/theirs"), "git saved no upstream"),
            (bash("cd test; git branch -m renamed"), "git saved no upstream"),
        ],
    );
}
