//! Processes, as `ps` sees them.

use std::process::Command;

use rustix::process::{Pid, Signal, kill_process};

#[derive(Clone, Debug)]
pub struct Process {
    pub id: u32,
    pub parent: u32,
    pub state: String,
    pub command: String,
}

/// Every process that has not ended.
pub fn all() -> Vec<Process> {
    let listing = Command::new("ps").args(["-A", "-o", "pid=,ppid=,stat=,args="]).output().unwrap().stdout;
    let process = |line: &str| {
        let mut words = line.split_whitespace();
        let (id, parent, state) =
            (words.next()?.parse().ok()?, words.next()?.parse().ok()?, words.next()?.into());
        Some(Process { id, parent, state, command: words.collect::<Vec<_>>().join(" ") })
    };
    String::from_utf8_lossy(&listing)
        .lines()
        .filter_map(process)
        .filter(|each| !each.state.starts_with('Z'))
        .collect()
}

/// `root` and all that it started, parents first.
pub fn family(root: u32) -> Vec<Process> {
    let all = all();
    let mut family: Vec<Process> = all.iter().filter(|each| each.id == root).cloned().collect();
    let mut at = 0;
    while let Some(parent) = family.get(at).map(|each| each.id) {
        family.extend(all.iter().filter(|each| each.parent == parent).cloned());
        at += 1;
    }
    family
}

pub fn signal(id: u32, signal: Signal) {
    kill_process(Pid::from_raw(id as i32).unwrap(), signal).unwrap();
}

/// Returns once they have all gone, and so let go of their locks.
pub fn kill_family(root: u32) {
    let family = family(root);
    for process in &family {
        let _ = kill_process(Pid::from_raw(process.id as i32).unwrap(), Signal::KILL);
    }
    if !std::thread::panicking() {
        await_end(&family);
    }
}

#[track_caller]
pub fn await_end(family: &[Process]) {
    let is_ours = |process: &Process| family.iter().any(|ours| ours.id == process.id);
    super::eventually("every process to end", || (!all().iter().any(is_ours)).then_some(()));
}

/// The sidecars of the agents that the process `id` has started, directly or not. Each is a child of its pi, and
/// has the folder of its session among its arguments.
pub fn sidecars(id: u32) -> Vec<Process> {
    family(id).into_iter().filter(|each| each.command.starts_with("wishcraft-sidecar")).collect()
}

/// The pi of the first of those agents.
pub fn agent_of(id: u32) -> u32 {
    sidecars(id)[0].parent
}
