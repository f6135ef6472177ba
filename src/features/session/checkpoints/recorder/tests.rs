//! Recording and restoring on a real disk, with real git.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;

use proptest::prelude::*;
use tempfile::TempDir;

use super::super::change::{Author, Cause, Kind};
use super::super::disk::{self, Stat};
use super::super::restore::{History, Plan};
use super::super::snapshot::Scope;
use super::super::store::{Caps, Checkpoint, Header, Restore, Role, Store};
use super::project::Project;
use super::run::Run;
use super::timeline::Reach;
use crate::base::paths::Paths;
use crate::testing::seeded;

/// A project whose tracked files differ from their blobs in every way that git allows.
const REPOSITORY: &str = r#"
    git init -q
    git config filter.lossy.clean 'tr a-z A-Z' && git config filter.lossy.smudge 'tr A-Z a-z'
    printf '* text=auto\nb/* filter=lossy\nc eol=crlf\n' > .gitattributes
    mkdir a b && printf 'one\r\ntwo\nthree\r\n' > a/a && printf 'Mixed Case\n' > b/a && printf 'x\r\ny\r\n' > c
    printf 'plain\n' > a/b && printf '\0\1' > a/c && chmod 600 a/b && ln -s a/a d
    touch -d '1 minute ago' a/* b/* c
    git add . && git commit -qm first
    echo staged > b/b && git add b/b && echo more >> b/b
    sleep 0.02 && git update-index -q --really-refresh || true
"#;

type Tree = BTreeMap<PathBuf, (Kind, u32, Vec<u8>)>;

struct Scene {
    _folder: TempDir,
    root: PathBuf,
    store: Store,
    project: Project,
    runs: usize,
}

fn sh(folder: &Path, script: &str) -> String {
    let identity = ["AUTHOR", "COMMITTER"]
        .map(|who| ["NAME", "EMAIL"].map(|part| (format!("GIT_{who}_{part}"), "test")));
    let mut command = Command::new("sh");
    command
        .args(["-ec", script])
        .current_dir(folder)
        .env("GIT_CONFIG_GLOBAL", "/dev/null")
        .envs(identity.concat());
    let output = command.output().unwrap();
    assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).into()
}

fn tree(folder: &Path, skipped: &str) -> Tree {
    let mut found = Tree::new();
    for path in fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .filter(|path| !path.ends_with(skipped))
    {
        let stat = Stat::at(&path).unwrap().unwrap();
        match stat.kind {
            Kind::Folder => found
                .extend(tree(&path, skipped).into_iter().chain([(path, (stat.kind, stat.mode, Vec::new()))])),
            _ => drop(found.insert(path.clone(), (stat.kind, stat.mode, disk::read(&path, &stat).unwrap()))),
        }
    }
    found
}

impl Scene {
    fn new(setup: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let top = folder.path().canonicalize().unwrap();
        let (root, paths) = (
            top.join("project"),
            Paths { agent: top.join("agent"), data: top.join("data"), cache: top.join("cache") },
        );
        fs::create_dir(&root).unwrap();
        sh(&root, setup);
        let store = Store::new(paths.checkpoints());
        Self {
            project: Project::new(Scope::of(&root, &paths, "".as_ref()), &store),
            _folder: folder,
            root,
            store,
            runs: 0,
        }
    }

    fn sh(&self, script: &str) -> String {
        sh(&self.root, script)
    }

    fn tree(&self) -> Tree {
        tree(&self.root, ".git")
    }

    fn begin(&mut self) -> Run {
        self.runs += 1;
        self.project.snapshot.refresh(false);
        let role = Role::Run { prompt: self.runs.to_string(), entry: self.runs.to_string() };
        Run::begin(&mut self.project, role, Header::default(), &self.store)
    }

    fn call(&mut self, run: &mut Run, work: impl FnOnce(&Path)) {
        run.work.calls.insert(String::new(), Reach::Anything);
        run.follow_work(&mut self.project, &self.store);
        work(&self.root);
        run.work.calls.clear();
        run.follow_work(&mut self.project, &self.store);
    }

    fn run(&mut self, script: &str) -> Checkpoint {
        let mut run = self.begin();
        self.call(&mut run, |root| drop(sh(root, script)));
        run.finish(&mut self.project, &self.store).unwrap()
    }

    fn header(&self) -> Header {
        Header { root: self.root.clone(), restore: Some(Restore::default()), ..Header::default() }
    }

    fn undo(&self) -> anyhow::Result<Plan> {
        let mut history = History::read(&self.store, Some(&self.root))?;
        history.reconsider(&history.checkpoints.clone(), false, &self.store)?;
        let latest = history.checkpoints.iter().rfind(|name| !history.is_undone(name)).cloned();
        history.travel(latest.as_slice(), &[], self.header())?.apply(&self.store)
    }

    fn redo(&self) -> Plan {
        let history = History::read(&self.store, Some(&self.root)).unwrap();
        history.redo(&history.checkpoints, self.header()).unwrap().unwrap().0.apply(&self.store).unwrap()
    }

    /// Checks that undo and redo give exactly the trees on either side of `script`.
    #[track_caller]
    fn round_trip(&mut self, script: &str) {
        let before = self.tree();
        self.run(script);
        let after = self.tree();
        assert_ne!(before, after);
        assert_eq!((self.left(&self.undo().unwrap()), self.tree()), (String::new(), before));
        assert_eq!((self.left(&self.redo()), self.tree()), (String::new(), after));
    }

    fn left(&self, plan: &Plan) -> String {
        super::super::report::left(plan, &self.root).unwrap_or_default()
    }

    fn objects(&self) -> Vec<PathBuf> {
        let objects = self.store.folder().join("objects");
        let found = if objects.exists() { tree(&objects, "-") } else { Tree::new() };
        found.into_iter().filter(|(_, (kind, ..))| *kind == Kind::File).map(|(path, _)| path).collect()
    }
}

type Operation = (u8, String, String);

/// One that cannot be done is skipped. None goes through a link.
fn perform(root: &Path, (kind, path, other): &Operation) {
    let place = |name: &str| {
        root.join(OsStr::from_bytes(&Vec::from_iter(
            name.bytes().map(|byte| if byte == b'e' { 0xe9 } else { byte }),
        )))
    };
    let (path, second) = (place(path), place(other));
    let remove = |path: &Path| fs::remove_file(path).or_else(|_| fs::remove_dir_all(path));
    let parent = || fs::create_dir_all(path.parent().unwrap());
    if !disk::is_direct(&path) || !disk::is_direct(&second) || path.is_symlink() && [0, 1, 6].contains(kind) {
        return;
    }
    let _ = match kind {
        0 => parent().and_then(|()| fs::write(&path, format!("{other}\r\n"))),
        1 => fs::read(&path).and_then(|bytes| fs::write(&path, Vec::from_iter(bytes.into_iter().rev()))),
        2 => remove(&path),
        3 => fs::rename(&path, &second),
        4 => remove(&path).and_then(|()| symlink(other, &path)),
        5 => remove(&path).or(Ok(())).and_then(|()| fs::create_dir_all(&path)),
        6 => fs::set_permissions(&path, fs::Permissions::from_mode([0o700, 0o750, 0o755][other.len() % 3])),
        _ => fs::hard_link(&path, &second),
    };
}

fn operations(most: usize) -> impl Strategy<Value = Vec<Operation>> {
    prop::collection::vec((0..8u8, "[a-e](/[abce]){0,2}", "[a-e](/[abe])?"), 0..most)
}

proptest! {
    #![proptest_config(seeded(std::env::var("WISHCRAFT_CHECKPOINTS").map_or(48, |cases| cases.parse().unwrap())))]

    #[test]
    fn undo_gives_each_earlier_tree_and_redo_each_later_one(
        has_git in prop::bool::weighted(0.75),
        runs in prop::collection::vec((prop::collection::vec(operations(6), 1..3), any::<bool>()), 1..4),
    ) {
        let mut scene = Scene::new(&format!("{REPOSITORY}\n{}", if has_git { "" } else { "rm -rf .git" }));
        let repository = has_git.then(|| tree(&scene.root.join(".git"), "-"));
        let mut trees = vec![scene.tree()];
        for (calls, is_killed) in runs {
            let mut run = scene.begin();
            for (at, call) in calls.iter().enumerate() {
                if is_killed && at + 1 == calls.len() {
                    run.work.calls.insert(String::new(), Reach::Anything);
                    run.follow_work(&mut scene.project, &scene.store);
                    call.iter().for_each(|operation| perform(&scene.root, operation));
                } else {
                    scene.call(&mut run, |root| call.iter().for_each(|operation| perform(root, operation)));
                }
            }
            if is_killed {
                scene.kill(run);
            } else {
                run.finish(&mut scene.project, &scene.store).unwrap();
            }
            trees.extend(Some(scene.tree()).filter(|tree| Some(tree) != trees.last()));
        }
        for earlier in trees.iter().rev().skip(1) {
            prop_assert_eq!(scene.left(&scene.undo().unwrap()), "");
            prop_assert_eq!(&scene.tree(), earlier);
        }
        for later in &trees[1..] {
            prop_assert_eq!(scene.left(&scene.redo()), "");
            prop_assert_eq!(&scene.tree(), later);
        }
        prop_assert_eq!(has_git.then(|| tree(&scene.root.join(".git"), "-")), repository);
    }
}

impl Scene {
    /// Leaves what a kill would, and starts afresh.
    fn kill(&mut self, run: Run) {
        let baseline = self.store.baselines().join(self.project.baseline.name());
        let bytes = fs::read(&baseline).unwrap();
        drop(run);
        self.project = Project::new(self.project.snapshot.scope().clone(), &self.store);
        fs::write(baseline, bytes).unwrap();
        super::recover(&self.store, Some(&self.root)).unwrap();
    }
}

#[test]
fn only_what_git_cannot_give_back_is_copied_before_a_run() {
    let mut scene = Scene::new(REPOSITORY);
    scene.run("true");
    let mut copied: Vec<_> =
        scene.objects().iter().map(|object| fs::read_to_string(object).unwrap()).collect();
    copied.sort();
    assert_eq!(copied, ["Mixed Case\n", "a/a", "one\r\ntwo\nthree\r\n", "staged\nmore\n"]);
}

#[test]
fn a_checkpoint_needs_nothing_of_the_repository_once_its_run_has_ended() {
    let mut scene = Scene::new(REPOSITORY);
    let before = scene.tree();
    let checkpoint = scene.run("rm -r a c && git commit -qam second");
    assert!(checkpoint.has_moved_head());
    scene.sh("git checkout -q --orphan new && git commit -qm new && git branch -qD $(git branch --format='%(refname:short)' | grep -v new)
        git reflog expire --expire=now --all && git gc -q --prune=now");
    let head = scene.sh("git rev-parse HEAD && git ls-files --stage");
    assert!(scene.undo().unwrap().notes[0].contains("Commits were made"));
    assert_eq!((scene.tree(), scene.sh("git rev-parse HEAD && git ls-files --stage")), (before, head));
}

#[test]
fn a_blob_that_leaves_the_index_between_runs_is_no_longer_relied_on() {
    let mut scene =
        Scene::new("git init -q && echo precious > file && touch -d '1 minute ago' file && git add file");
    scene.run("true");
    assert_eq!(scene.objects().len(), 0);
    scene.sh("git rm -q --cached file && git gc -q --prune=now");
    scene.round_trip("rm file");
}

#[test]
fn repositories_within_a_repository_are_covered() {
    let mut scene = Scene::new(
        "git init -q ../library && (cd ../library && echo shared > lib && git add . && git commit -qm first)
        git init -q && git -c protocol.file.allow=always submodule -q add ../library module && git commit -qm first
        git worktree add -q linked && git init -q fresh && echo draft > fresh/notes
        git init -q --object-format=sha256 modern && (cd modern && echo new > file && git add . && git commit -qm first)",
    );
    scene.round_trip("echo edited > module/lib && echo edited > fresh/notes && echo edited > modern/file && rm linked/.gitmodules");
    scene.sh("git -C module checkout -q .");
    scene.round_trip("rm -r module");
    assert_eq!(scene.left(&scene.undo().unwrap()), "");
    assert_eq!(scene.sh("git -C module status --short"), "");
}

#[test]
fn small_ignored_files_are_covered_and_a_change_of_the_rules_is_no_change_of_files() {
    let mut scene = Scene::new(
        "git init -q && printf '.env\nbuild/\nvendor/\n*.db\n' > .gitignore && echo KEY=1 > .env && mkdir build vendor src
        echo out > build/out && echo kept > vendor/kept && echo code > src/code && git add -f vendor .gitignore src
        head -c 2000000 /dev/zero > data.db",
    );
    scene.round_trip("echo KEY=2 > .env && echo changed > vendor/kept && printf 'src/\n*.db\n' > .gitignore");
    // The new rules hold from the next run.
    scene.round_trip("echo again > build/out");
    let lost = scene.run("rm data.db");
    assert_eq!(lost.changes[0].uncovered(), Some(Cause::Ignored));
    assert_eq!(
        scene.left(&scene.undo().unwrap()),
        "Left as it is: data.db (an ignored folder, or a large ignored file)."
    );
}

#[test]
fn what_was_moved_from_a_place_that_is_not_covered_is_never_removed() {
    let mut scene = Scene::new(
        "git init -q && echo cache/ > .gitignore && mkdir cache && echo only > cache/copy && truncate -s 40M large && sleep 0.05",
    );
    scene.run("mv cache kept && mv large renamed && echo more >> renamed && truncate -s 50M made");
    let left = scene.left(&scene.undo().unwrap());
    assert!(left.contains("large (too large") && left.contains("renamed (moved here"), "{left}");
    assert_eq!(scene.sh("cat kept/copy; ls"), "only\nkept\nrenamed\n");
    scene.redo();
    assert_eq!(scene.root.join("made").metadata().unwrap().len(), 50 << 20);
}

#[test]
fn later_work_is_merged_or_left_and_never_overwritten() {
    let mut scene = Scene::new("for file in apart same gone; do seq 9 > $file; done; echo x > removed");
    scene.run(
        "sed -i s/^2/two/ apart same gone && mkdir new && echo a > new/a && echo b > new/b && rm removed",
    );
    scene.sh("sed -i s/^8/eight/ apart && chmod 700 apart && sed -i s/two/TWO/ same && rm gone && echo mine >> new/a && echo mine > removed");
    let later = scene.tree();
    let left = "gone (removed since), new/a (changed since), removed (changed since), same (changed since, at the same place)";
    assert_eq!(scene.left(&scene.undo().unwrap()), format!("Left as it is: {left}."));
    assert_eq!(
        scene.sh("cat apart same new/* removed | tr '\n' ' '"),
        "1 2 3 4 5 6 7 eight 9 1 TWO 3 4 5 6 7 8 9 a mine mine "
    );
    scene.redo();
    assert_eq!(scene.tree(), later);
}

#[test]
fn what_changes_between_calls_is_not_the_runs_even_in_a_file_that_the_run_changes() {
    let mut scene = Scene::new("seq 9 > shared");
    let mut run = scene.begin();
    scene.call(&mut run, |root| drop(sh(root, "sed -i s/^1/one/ shared")));
    scene.sh("sed -i s/^5/mine/ shared && echo mine > notes");
    scene.call(&mut run, |root| drop(sh(root, "sed -i s/^9/nine/ shared")));
    let checkpoint = run.finish(&mut scene.project, &scene.store).unwrap();
    let authors: Vec<_> = checkpoint.changes.iter().map(|change| change.author).collect();
    assert_eq!(authors, [Author::Outside, Author::Run, Author::Outside, Author::Run]);
    assert_eq!(checkpoint.files()[0].counts, Some([2, 2]));
    assert_eq!(scene.left(&scene.undo().unwrap()), "Left as it is: notes (changed outside the run).");
    assert_eq!(scene.sh("cat shared notes | tr '\n' ' '"), "1 2 3 4 mine 6 7 8 9 mine ");
}

#[test]
fn a_restore_never_writes_through_a_link() {
    let mut scene =
        Scene::new("mkdir src ../outside && echo old > src/file && echo old > src/gone && echo old > top");
    scene.run("echo new > src/file && echo new > src/made && rm src/gone && echo new > top");
    scene.sh("cp src/* top ../outside && rm -r src top && ln -s ../outside src && ln -s ../outside/top top");
    let outside = tree(&scene.root.with_file_name("outside"), "-");
    assert_eq!(scene.undo().unwrap().writes, []);
    assert_eq!(tree(&scene.root.with_file_name("outside"), "-"), outside);
}

#[test]
fn a_damaged_store_refuses_before_it_changes_anything() {
    let object = "$(grep -rlx old ../data/checkpoints/objects)";
    let journal = "../data/checkpoints/projects/*/*";
    let damages = [
        format!("rm {object}"),
        format!("echo odd > {object}"),
        format!("sed -i '2s/.*/noise/' {journal}"),
        format!("sed -i '$d' {journal}"),
        format!("truncate -s 0 {journal}"),
    ];
    for damage in damages {
        let mut scene = Scene::new("echo old > z");
        scene.run("echo new > z && echo new > a");
        scene.sh(&damage);
        let (before, refusal) = (scene.tree(), format!("{:#}", scene.undo().map(drop).unwrap_err()));
        assert!(refusal.contains("is damaged"), "{damage}: {refusal}");
        assert_eq!(scene.tree(), before);
    }
}

#[test]
fn a_store_that_was_removed_between_runs_is_filled_again() {
    let mut scene = Scene::new("echo old > file");
    scene.run("true");
    fs::remove_dir_all(scene.store.folder()).unwrap();
    scene.round_trip("rm file");
}

#[test]
fn a_git_that_fails_loses_only_what_it_held_and_says_so() {
    let mut scene = Scene::new(REPOSITORY);
    let checkpoint = scene.run("echo new > a/b && echo new > b/b && rm -r .git/objects/??");
    let covered: Vec<_> = checkpoint.changes.iter().map(|change| change.uncovered()).collect();
    assert_eq!(covered, [Some(Cause::GitFailed), None]);
    let mut scene = Scene::new(&format!("{REPOSITORY}\necho noise > .git/index"));
    scene.round_trip("rm -r a");
}

#[test]
fn pruning_takes_the_oldest_and_spares_what_a_live_session_needs() {
    let mut scene = Scene::new("echo untouched > dirty");
    for number in 1..=4 {
        scene.run(&format!("yes {number} | head -c 300000 > file"));
    }
    let runs = |scene: &Scene| scene.store.runs(None).unwrap().len();
    scene.store.prune_if_due(Caps { days: 30, bytes: 1_100_000 }).unwrap();
    assert_eq!((runs(&scene), scene.objects().len()), (2, 4));
    scene.sh("find ../data -type f -exec touch -d '31 days ago' {} +");
    scene.store.prune_if_due(Caps { days: 30, bytes: 1 << 30 }).unwrap();
    assert_eq!((runs(&scene), scene.objects().len()), (0, 2));
    scene.round_trip("rm dirty file");
    assert_eq!(scene.sh("find ../data -maxdepth 2 -type d -perm /077"), "");
}

#[test]
fn what_has_no_copy_is_renamed_back() {
    let mut scene = Scene::new(
        "git init -q && echo cache/ > .gitignore && git init -q sub && mkdir sub/cache && echo only > sub/cache/copy
        echo code > sub/code && truncate -s 33M sub/large && sleep 0.05",
    );
    let names = |scene: &Scene| scene.sh("find sub moved -maxdepth 2 2>/dev/null | sort");
    let before = names(&scene);
    let checkpoint = scene.run("mkdir moved && mv sub moved/there");
    assert!(checkpoint.changes.iter().all(|change| change.uncovered().is_none()));
    let after = names(&scene);
    assert_eq!((scene.left(&scene.undo().unwrap()), names(&scene)), (String::new(), before));
    assert_eq!((scene.left(&scene.redo()), names(&scene)), (String::new(), after));
    assert!(scene.objects().iter().all(|object| object.metadata().unwrap().len() < 100));
}

#[test]
fn an_undo_that_left_a_file_is_tried_again_once_that_can_be_done() {
    let mut scene = Scene::new("seq 9 > file");
    scene.run("touch earlier");
    scene.run("sed -i s/5/run/ file");
    scene.sh("sed -i s/run/mine/ file");
    assert_eq!(scene.undo().unwrap().writes, []);
    scene.sh("sed -i s/mine/run/ file");
    scene.undo().unwrap();
    assert_eq!(scene.sh("ls; sed -n 5p file"), "earlier\nfile\n5\n");
    scene.undo().unwrap();
    assert_eq!(scene.sh("ls"), "file\n");
}

#[test]
fn a_folder_that_a_run_ignores_as_it_makes_it_is_not_listed_and_a_worktree_with_work_stays_one() {
    let mut scene = Scene::new("git init -q && echo a > a && git add . && git commit -qm first && mkdir src");
    let ignored = scene.run("echo .trees >> .git/info/exclude && git worktree add -q .trees/one && echo .deps > .gitignore && mkdir .deps && touch .deps/x");
    assert_eq!(
        Vec::from_iter(ignored.changes.iter().map(|change| &change.path)),
        [&scene.root.join(".gitignore")]
    );
    scene.run("git worktree add -q two");
    scene.sh("echo mine > two/mine");
    scene.undo().unwrap();
    assert_eq!(scene.sh("git -C two branch --show-current"), "two\n");
}

#[test]
fn a_killed_run_stays_the_latest_even_if_its_file_has_changed_since() {
    let mut scene = Scene::new("echo old > file");
    scene.run("touch earlier");
    let run = scene.begin();
    let baseline = scene.store.baselines().join(scene.project.baseline.name());
    fs::copy(&baseline, scene.root.with_file_name("baseline")).unwrap();
    drop(run);
    scene.project = Project::new(scene.project.snapshot.scope().clone(), &scene.store);
    scene.sh(&format!(
        "echo half >> file && mv ../baseline {0} && touch -d '1 minute ago' {0}",
        baseline.display()
    ));
    let plan = scene.undo().unwrap();
    assert!(
        plan.notes[0].contains("cut off")
            && scene.left(&plan).contains("file")
            && scene.root.join("earlier").exists()
    );
}
