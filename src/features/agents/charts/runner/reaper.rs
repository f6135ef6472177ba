//! A process that ends a killed runner's scripts, so that a resumed run never has an action going twice.
//!
//! It is told of each script's group while the runner holds the leader unreaped. So it needs no id from a
//! file, and knows only ones that cannot have been reused.

use std::collections::BTreeSet;
use std::io::{Read, Write};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, ExitCode, Stdio};
use std::sync::{Mutex, MutexGuard};

use anyhow::{Context, Result};
use rustix::process::{Pid, Signal, kill_process_group};

use super::script::GRACE;
use crate::base::process;
use crate::base::runtime::lock;
use crate::features::agents::charts::folder::Run;
use crate::services::agent::Presence;

pub const ROLE: &str = "wishcraft-chart-reaper";

/// The process is there only while there are scripts.
pub struct Reaper {
    presence: PathBuf,
    process: Mutex<Option<Child>>,
}

impl Reaper {
    /// Waits until the last runner's reaper has done its work.
    pub(super) fn new(run: &Run) -> Result<Self> {
        let presence = run.file("scripts.alive");
        Presence::claim(&presence, GRACE * 5)?.context("the last runner's scripts have not ended")?;
        Ok(Self { presence, process: Mutex::default() })
    }

    fn process(&self) -> MutexGuard<'_, Option<Child>> {
        lock(&self.process)
    }

    pub(super) fn summon(&self) -> Result<()> {
        let mut process = self.process();
        if process.is_none() {
            let mut command = process::this_program(ROLE)?;
            command.arg(&self.presence).stdin(Stdio::piped()).stdout(Stdio::null()).process_group(0);
            *process = Some(command.spawn().context("cannot start the reaper")?);
        }
        Ok(())
    }

    pub(super) fn dismiss(&self) {
        // Waiting closes its input.
        let _ = self.process().take().map(|mut process| process.wait());
    }

    pub(super) fn watch(&self, group: Pid) {
        self.tell(group.as_raw_pid());
    }

    pub(super) fn release(&self, group: Pid) {
        self.tell(-group.as_raw_pid());
    }

    fn tell(&self, change: i32) {
        if let Some(input) = self.process().as_mut().and_then(|process| process.stdin.as_mut()) {
            let _ = input.write_all(&change.to_ne_bytes());
        }
    }
}

pub fn serve(args: &[std::ffi::OsString]) -> Result<ExitCode> {
    let file = args.first().context("the reaper is started by wishcraft itself")?;
    let _presence = Presence::claim(file.as_ref(), GRACE);
    let (mut groups, mut change) = (BTreeSet::new(), [0; 4]);
    while std::io::stdin().read_exact(&mut change).is_ok() {
        match i32::from_ne_bytes(change) {
            added @ 2.. => groups.insert(added),
            removed => groups.remove(&removed.wrapping_neg()),
        };
    }
    for group in groups.into_iter().filter_map(Pid::from_raw) {
        let _ = kill_process_group(group, Signal::KILL);
    }
    Ok(ExitCode::SUCCESS)
}
