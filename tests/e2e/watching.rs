//! The file watcher leaves other programs their inotify watches, and nothing depends on having them.

use std::fs;
use std::io::Read;
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use crate::support::eventually;
use crate::support::terminal::Terminal;
use crate::support::world::{WISHCRAFT, World};

const SECRET: &str = "marmalade";

/// A user namespace with a limit on watches of its own.
struct Namespace(Child);

impl Namespace {
    fn new(world: &World, watches: usize) -> Self {
        let script = format!("echo {watches} > /proc/sys/user/max_inotify_watches && echo && exec cat");
        let mut command = world.command("unshare", &["--map-root-user", "sh", "-c", &script]);
        let mut holder = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        holder.stdout.as_mut().unwrap().read_exact(&mut [0]).expect("user namespaces are needed");
        Self(holder)
    }

    fn launch(&self, world: &World) -> Terminal {
        let args = ["--user", "--preserve-credentials", "--target", &self.0.id().to_string(), WISHCRAFT];
        Terminal::start(world.command("nsenter", &args), world.profile)
    }
}

impl Drop for Namespace {
    fn drop(&mut self) {
        self.0.wait().unwrap();
    }
}

/// A repository with `width` folders that each hold `width` more, and the sandbox on.
fn repository(width: usize) -> World {
    let world = World::new();
    world.configure(json!({
        "powerline": { "layout": { "left": ["git", "queue"] }, "git": { "showCommit": false } },
        "wishcraft": { "guardEnabled": false },
    }));
    world.write(".pi/agent/sandbox.json", json!({ "filesystem": { "denyRead": ["*.vault"] } }).to_string());
    for index in 0..width * width {
        fs::create_dir_all(world.project.join(format!("d{}/e{}", index / width, index % width))).unwrap();
    }
    world.sh(
        "git init -q; echo '*.log' > .gitignore; echo 1 | tee a > d1/e1/b; git add .; git commit -qm first",
    );
    world
}

/// How many watches each of the process's inotify instances has.
fn watches(pi: &Terminal) -> Vec<usize> {
    let infos = fs::read_dir(format!("/proc/{}/fdinfo", pi.session_id())).unwrap().flatten();
    let counts =
        infos.filter_map(|info| Some(fs::read_to_string(info.path()).ok()?.matches("inotify wd:").count()));
    counts.filter(|count| *count > 0).collect()
}

#[track_caller]
fn see_git(pi: &Terminal, shown: &str) {
    pi.see_signal(&[&format!("⎇ {shown} ")]);
}

/// With an incomplete index, the command would print the secret.
#[track_caller]
fn assert_hidden(world: &World, pi: &Terminal, file: &str) {
    world.write(&format!("project/{file}"), SECRET);
    let before = world.model.prompts().len();
    world.model.reply().tool("bash", json!({ "command": format!("cat {file}; echo ran-$((6 * 7))") }));
    pi.submit("go");
    let result = eventually("the command", || world.model.prompts().get(before + 1).cloned());
    assert!(result.contains("ran-42") && !result.contains(SECRET), "{result}");
    pi.see_signal(&["done"]);
}

#[track_caller]
fn assert_offered(pi: &Terminal, name: &str, path: &str) {
    pi.send(format!("@{name}")).see_row(&["→", path]).escape().see_no("→").send("\x05\x15").see_draft("");
}

#[test]
fn git_search_and_the_sandbox_share_one_watch_for_each_folder() {
    let world = repository(10);
    let pi = world.start(&[]);
    assert_offered(&pi, "e1/b", "d1/e1/b");
    assert_hidden(&world, &pi, "d2/e2/key.vault");
    see_git(&pi, "main ?1");
    assert!(matches!(watches(&pi)[..], [111..135]), "{:?}", watches(&pi));
}

#[test]
fn each_instance_takes_a_quarter_of_the_watches_that_are_free() {
    let world = repository(50);
    world.sh("echo 2 > a");
    let namespace = Namespace::new(&world, 4_000);
    let (mut free, mut instances) = (4_000, Vec::new());
    for _ in 0..4 {
        let pi = namespace.launch(&world);
        see_git(&pi, "main ~1");
        let taken: usize = watches(&pi).iter().sum();
        assert!((free / 10..=free / 4).contains(&taken), "{taken} of {free}");
        free -= taken;
        instances.push(pi);
    }
    // Settings still have their watch, so this needs no key.
    world.configure(json!({ "powerline": { "git": { "showCommit": true } } }));
    instances.iter().for_each(|pi| see_git(pi, "main ~1 first"));
}

#[test]
fn with_few_watches_or_none_changes_show_and_idle_is_still() {
    for limit in [0, 200] {
        let world = repository(10);
        let namespace = Namespace::new(&world, limit);
        let pi = namespace.launch(&world);
        pi.see(" ready");
        assert_offered(&pi, "e1/b", "d1/e1/b");
        assert_hidden(&world, &pi, "d9/e9/one.vault");
        assert_hidden(&world, &pi, "d9/e9/two.vault");
        assert!(watches(&pi).iter().sum::<usize>() <= limit / 4);

        world.sh("rm d9/e9/*.vault; echo 2 > d1/e1/b; touch d8/e8/fresh.txt");
        world.configure(json!({ "powerline": { "git": { "showCommit": true } } }));
        assert!(world.run(&["ctl", "ideas", "add", "from outside"]).status.success());
        assert_offered(&pi, "fresh", "d8/e8/fresh.txt");
        see_git(&pi, "main ~1 ?1 first");
        pi.see_signal(&["1 idea"]);

        pi.submit("/tasks").see("No tasks yet");
        world.model.reply().tool(
            "manage_tasks",
            json!({ "action": "add_batch", "tasks": [{ "title": "Added elsewhere" }] }),
        );
        assert!(world.run(&["-p", "plan"]).status.success());
        pi.see("Added elsewhere").escape().see_no("Added elsewhere");

        let wake_ups = || {
            let threads = fs::read_dir(format!("/proc/{}/task", pi.session_id())).unwrap().flatten();
            let statuses = threads.filter_map(|thread| fs::read_to_string(thread.path().join("status")).ok());
            String::from_iter(statuses)
                .lines()
                .filter(|line| line.contains("ctxt_switches"))
                .collect::<String>()
        };
        let mut seen = (wake_ups(), Instant::now());
        eventually("an end to the wake-ups", || {
            if wake_ups() != seen.0 {
                seen = (wake_ups(), Instant::now());
            }
            (seen.1.elapsed() > Duration::from_millis(1_500)).then_some(())
        });
    }
}

#[test]
fn nothing_is_missed_when_the_kernels_queue_overflows() {
    let world = repository(3);
    let pi = world.start(&[]);
    assert_offered(&pi, "e1/b", "d1/e1/b");
    assert_hidden(&world, &pi, "first.vault");
    let queue: usize =
        fs::read_to_string("/proc/sys/fs/inotify/max_queued_events").unwrap().trim().parse().unwrap();
    let (id, logs) = (
        Pid::from_raw(pi.session_id() as i32).unwrap(),
        ["x.log", "y.log"].map(|name| world.project.join(name)),
    );
    kill_process(id, Signal::STOP).unwrap();
    (0..=queue).for_each(|index| fs::write(&logs[index % 2], "x").unwrap());
    world.sh("rm first.vault; mv d2 moved; touch moved/e0/fresh.txt; echo 2 > a");
    world.configure(json!({ "powerline": { "git": { "showCommit": true } } }));
    kill_process(id, Signal::CONT).unwrap();
    see_git(&pi, "main ~1 ?1 first");
    assert_offered(&pi, "fresh", "moved/e0/fresh.txt");
    world.sh("echo 2 > d1/e1/b");
    see_git(&pi, "main ~2 ?1 first");
    assert_hidden(&world, &pi, "moved/e1/key.vault");
}

#[test]
fn a_dotfiles_repository_has_watches_only_where_files_are_tracked() {
    let world = repository(20);
    world.sh("rm -rf .git; mkdir ~/photos; mv d* ~/photos; cd; git init -q; git config status.showUntrackedFiles no; mkdir -p .config/tool");
    world.sh("cd; echo 1 > .config/tool/rc; git add .config .gitconfig; git commit -qm first; echo 2 > .config/tool/rc");
    let pi = world.start(&[]);
    see_git(&pi, "main ~1");
    assert!(matches!(watches(&pi)[..], [..25]), "{:?}", watches(&pi));
    world.sh("cd; mkdir .config/new; echo 1 > .config/new/rc; git add .config");
    see_git(&pi, "main +2");
    world.sh("echo 2 > ~/.config/new/rc");
    see_git(&pi, "main +2 ~1");
}

#[test]
fn busy_ignored_files_start_no_git() {
    let mut world = repository(2);
    let git = world.sh("command -v git");
    let spy = world.script("spy/git", &format!("echo \"$*\" >> ~/git-calls\nexec {} \"$@\"", git.trim()));
    world.prefer(spy.parent().unwrap()).sh("echo 2 > a");
    let pi = world.start(&[]);
    see_git(&pi, "main ~1");
    let statuses = || world.read("git-calls").matches(" status ").count();
    let before = statuses();
    world.sh("for round in $(seq 10); do seq 3000 | while read n; do echo >> x.log; echo >> d1/y.log; done; touch $round.log; done");
    world.sh("echo 2 > d1/e1/b");
    see_git(&pi, "main ~2");
    assert!(statuses() <= before + 2, "{}", world.read("git-calls"));
}
