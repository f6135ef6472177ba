//! The processes that this session cannot live without.

use std::cell::OnceCell;
use std::{iter, process};

use rustix::process::Pid;

use crate::sys;

const DEEPEST: usize = 64;

/// wishcraft and all above it, looked up when first needed.
#[derive(Default)]
pub struct Ancestors(OnceCell<Vec<u32>>);

impl Ancestors {
    /// Whether `pid` is one of them, or a pi that wishcraft runs.
    pub fn is_vital(&self, pid: u32) -> bool {
        let above = |&pid: &u32| parent_and_name(pid).map(|(parent, _)| parent).filter(|&parent| parent > 0);
        let line =
            self.0.get_or_init(|| iter::successors(Some(process::id()), above).take(DEEPEST).collect());
        pid == 1 || line.contains(&pid) || is_hosted(pid).unwrap_or(false)
    }
}

/// Whether `pid` is the fork of wishcraft that leads pi's terminal, or the pi below it.
fn is_hosted(pid: u32) -> Option<bool> {
    let (parent, name) = parent_and_name(pid)?;
    let is_leader = |(parent, name): (u32, String)| {
        parent == process::id() && parent_and_name(parent).is_some_and(|(_, ours)| ours == name)
    };
    Some(is_leader((parent, name)) || is_leader(parent_and_name(parent)?))
}

fn parent_and_name(pid: u32) -> Option<(u32, String)> {
    let process = sys::process(Pid::from_raw(pid.try_into().ok()?)?)?;
    Some((Pid::as_raw(process.parent).unsigned_abs(), process.name))
}
