//! Keeps a report current for as long as someone looks at it.
//!
//! The counting is done by `wishcraft ctl usage`, so its memory goes back to the system each time.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result};
use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::report::{Day, Report};
use super::sources::Source;
use super::{export, journal};
use crate::api::Context;
use crate::base::child::Exec;
use crate::base::pending::Pending;
use crate::base::process::this_program;
use crate::base::runtime::block_on;
use crate::services::watch::Watch;

/// However busy the sessions are, counts start no closer together than this.
const PAUSE: Duration = Duration::from_millis(250);
const TIMEOUT: Duration = Duration::from_secs(300);
const LARGEST_REPORT: usize = 16 * 1024 * 1024;

#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
pub enum Viewer {
    #[default]
    Nobody,
    /// Counts again when any wishcraft writes to the export.
    Budget,
    /// Counts again when any session file changes.
    Page,
}

struct Count {
    report: Report,
    /// The end of the report's day, in milliseconds since the epoch.
    expires: i64,
}

#[derive(Default)]
pub struct Monitor {
    latest: Option<Count>,
    pub failure: Option<String>,
    viewer: Viewer,
    is_stale: bool,
    started: Option<Instant>,
    /// `None` during a count, which has it.
    watch: Option<Watch>,
    counting: Pending<(Watch, Result<Count>)>,
}

impl Monitor {
    pub fn report(&self) -> Option<&Report> {
        self.latest.as_ref().map(|count| &count.report)
    }

    pub fn invalidate(&mut self) {
        self.is_stale = true;
    }

    pub fn advance(&mut self, viewer: Viewer, cx: &mut Context) {
        if let Some((watch, count)) = self.counting.take() {
            self.watch = Some(watch);
            self.failure = count.as_ref().err().map(|error| format!("Cannot count usage: {error:#}"));
            self.latest = count.ok().or(self.latest.take());
        }
        self.is_stale |= viewer > std::mem::replace(&mut self.viewer, viewer);
        if viewer == Viewer::Nobody {
            self.watch = None;
            return;
        }
        // Midnight needs no timer: the first event of the new day finds the report expired.
        let now = Timestamp::try_from(cx.clock.wall()).unwrap_or_default().as_millisecond();
        self.is_stale |= self.latest.take_if(|count| count.expires <= now).is_some();
        self.is_stale |= self.watch.as_mut().is_some_and(Watch::take_changed);
        if self.is_stale && !self.counting.is_running() {
            match self.started.map(|at| at + PAUSE).filter(|due| *due > cx.clock.now()) {
                Some(due) => cx.clock.wake_at(due),
                None => self.start(cx),
            }
        }
    }

    fn start(&mut self, cx: &Context) {
        (self.is_stale, self.started) = (false, Some(cx.clock.now()));
        let mut watch = self.watch.take().unwrap_or_else(|| Watch::new(cx.executor.waker()));
        let (agent, facts) = (cx.env.paths.agent.clone(), &cx.session().facts);
        let folder = Some(facts.session_dir.clone()).filter(|folder| !folder.as_os_str().is_empty());
        let mut sources = Vec::new();
        if self.viewer == Viewer::Page {
            sources = Source::lasting(&agent, cx.config.settings().global());
            sources.extend(folder.iter().chain([&journal::folder(&agent)]).map(|path| Source::at(path)));
        }
        let live = [("--session-dir", folder), ("--session", facts.session_file.clone())];
        self.counting = cx.executor.run(move || {
            watch.set_paths(sources.iter().flat_map(Source::folders).chain([export::path(&agent)]));
            (watch, count(&agent, live))
        });
    }
}

fn count(agent: &Path, live: [(&str, Option<PathBuf>); 2]) -> Result<Count> {
    let mut command = this_program("wishcraft")?;
    command.args(["ctl", "usage", "--json", "--agent-dir"]).arg(agent);
    // pi creates a session's file and folder only with the first answer.
    for (name, path) in live {
        if let Some(path) = path.filter(|path| path.exists()) {
            command.arg(name).arg(std::path::absolute(path)?);
        }
    }
    let output = block_on(Exec::new(command).timeout(TIMEOUT).stdout(LARGEST_REPORT))?;
    let report: Report = serde_json::from_slice(&output).context("the report is of another version")?;
    Ok(Count { expires: Day::of(report.date, &TimeZone::system()).span.end, report })
}
