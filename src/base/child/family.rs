//! Finding and ending a child and what it started, whoever their parent is by now.

use std::collections::HashSet;
use std::thread;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal};

use crate::base::log::LogError;
use crate::sys::{self, Process};

/// How long the child has to shut down after SIGTERM.
const CHILD_GRACE: Duration = Duration::from_secs(3);
/// How long the rest have to follow by themselves, then after SIGTERM, and then after SIGKILL.
const REST_GRACE: Duration = Duration::from_secs(1);

pub struct Family {
    child: Option<Process>,
    /// The ids of its sessions and groups, each with its leader's start time if that was alive to tell. An empty
    /// one is forgotten, because its id can be reused.
    leaders: Vec<(Pid, Option<u64>)>,
    /// Without one, the family is only the child's session or group.
    tag: Option<u64>,
}

impl Family {
    /// `child` leads a group, and has not been reaped.
    pub fn new(child: Pid, tag: Option<u64>) -> Self {
        let process = sys::process(child);
        Self { leaders: vec![(child, process.as_ref().map(|process| process.started))], child: process, tag }
    }

    /// Blocks until all have gone, or have outlasted SIGKILL.
    pub fn end(mut self) {
        if self.tag.is_some() {
            if let Some(child) = self.child.take() {
                let is_child = |member: &Process| (member.id, member.started) == (child.id, child.started);
                self.signal_and_wait(is_child, Some(Signal::TERM), CHILD_GRACE);
                self.signal_and_wait(is_child, Some(Signal::KILL), REST_GRACE);
            }
            if self.signal_and_wait(|_| true, None, REST_GRACE) {
                return;
            }
            self.signal_and_wait(|_| true, Some(Signal::TERM), REST_GRACE);
        }
        self.signal_and_wait(|_| true, Some(Signal::KILL), REST_GRACE);
    }

    /// Returns whether they went in time. Only a parent is told of an exit, so this has to keep looking.
    fn signal_and_wait(
        &mut self,
        is_meant: impl Fn(&Process) -> bool,
        signal: Option<Signal>,
        grace: Duration,
    ) -> bool {
        let (deadline, mut signalled) = (Instant::now() + grace, HashSet::new());
        loop {
            let members: Vec<_> = self.members().into_iter().filter(&is_meant).collect();
            for member in members.iter().filter(|member| signalled.insert(member.id)) {
                signal.and_then(|signal| member.signal(signal).or_log("cannot signal a child's descendant"));
            }
            if members.is_empty() || Instant::now() >= deadline {
                return members.is_empty();
            }
            while members.iter().any(Process::is_running) && Instant::now() < deadline {
                thread::sleep(Duration::from_millis(5));
            }
        }
    }

    fn members(&mut self) -> Vec<Process> {
        let mut others = sys::processes();
        self.leaders.retain(|&(id, started)| {
            others.iter().any(|process| process.is_led_by(id))
                && !others.iter().any(|process| process.id == id && Some(process.started) != started)
        });
        let has_tag = |process: &mut Process| self.tag.is_some_and(|tag| process.has_tag(tag));
        let mut members: Vec<_> = others.extract_if(.., has_tag).collect();
        loop {
            let is_member = |process: &mut Process| {
                self.leaders.iter().any(|(id, _)| process.is_led_by(*id))
                    || self.tag.is_some() && members.iter().any(|member| process.parent == Some(member.id))
            };
            let found: Vec<_> = others.extract_if(.., is_member).collect();
            let known = (members.len(), self.leaders.len());
            members.extend(found);
            for leader in members.iter().filter(|member| member.is_led_by(member.id)) {
                if !self.leaders.contains(&(leader.id, Some(leader.started))) {
                    self.leaders.push((leader.id, Some(leader.started)));
                }
            }
            if known == (members.len(), self.leaders.len()) {
                // Parents first, or a shell could go on to its next command when its child is killed.
                members.sort_by_key(|member| member.started);
                return members;
            }
        }
    }
}
