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
    /// Whether `pid` is one of them, any other wishcraft, such as the client of a session, or our pi.
    pub fn is_vital(&self, pid: u32) -> bool {
        let above = |&pid: &u32| parent_and_name(pid).map(|(parent, _)| parent).filter(|&parent| parent > 0);
        let line =
            self.0.get_or_init(|| iter::successors(Some(process::id()), above).take(DEEPEST).collect());
        pid == 1 || line.contains(&pid) || is_hosted(pid).unwrap_or(false)
    }
}

fn is_hosted(pid: u32) -> Option<bool> {
    let ((_, ours), (parent, name)) = (parent_and_name(process::id())?, parent_and_name(pid)?);
    // pi is the child of its terminal's leader, which is a fork of the session.
    let is_leader = |(session, name): (u32, String)| name == ours && session == process::id();
    Some(name == ours || is_leader(parent_and_name(parent)?))
}

fn parent_and_name(pid: u32) -> Option<(u32, String)> {
    let process = sys::process(Pid::from_raw(pid.try_into().ok()?)?)?;
    Some((Pid::as_raw(process.parent).unsigned_abs(), process.name))
}
