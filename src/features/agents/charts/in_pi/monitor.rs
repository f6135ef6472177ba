//! Keeping the list of runs fresh. It is woken by files, and sleeps for good where no chart has ever run.

use std::collections::HashSet;
use std::path::PathBuf;
use std::rc::Rc;
use std::time::{Duration, Instant};

use super::caller;
use super::scan::{AdoptedRuns, RunSummary, Scan};
use crate::api::{Context, Environment, Executor};
use crate::base::pending::Pending;
use crate::features::agents::charts::runs::{Run, news_file};
use crate::services::watch::Watch;

const LEAST_REST: Duration = Duration::from_millis(100);
pub const USUAL_LIMIT: usize = 30;

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Stale {
    #[default]
    Nothing,
    Steps,
    All,
}

#[derive(Default)]
pub struct Monitor {
    entries: Vec<RunSummary>,
    stale: Stale,
    scan: Pending<(Vec<RunSummary>, Duration)>,
    rests_until: Option<Instant>,
    news: Option<Watch>,
    logs: Option<(Vec<PathBuf>, Watch)>,
    followed: HashSet<String>,
    /// The attempts whose runner a thread is waiting for.
    awaited: HashSet<Option<String>>,
    adopted: AdoptedRuns,
    /// Each open page holds a share of it.
    pages: Rc<()>,
    limit: usize,
    /// Counts the scans that have come in.
    pub version: u64,
}

impl Monitor {
    pub fn runs(&self) -> &[RunSummary] {
        &self.entries
    }

    pub fn runs_mut(&mut self) -> &mut [RunSummary] {
        &mut self.entries
    }

    /// For another session or project.
    pub fn restart(&mut self, env: &Environment) {
        (self.entries, self.scan, self.version) = (Vec::new(), Pending::default(), self.version + 1);
        self.followed.clear();
        if news_file(&env.paths.agent).exists() {
            self.stale = Stale::All;
        }
    }

    pub fn follow(&mut self, run: &Run) {
        self.followed.insert(run.id.clone());
        self.stale = Stale::All;
    }

    /// pi may have saved the session by now.
    pub fn recheck_adopted(&mut self) {
        if self.adopted.try_lock().ok().is_none_or(|adopted| !adopted.is_empty()) {
            self.stale = Stale::All;
        }
    }

    /// While what it returns is kept, runs that are not followed are kept fresh too.
    pub fn keep_all_fresh(&mut self, limit: usize, cx: &Context) -> Rc<()> {
        (self.stale, self.limit) = (Stale::All, limit);
        cx.executor.waker().wake();
        self.pages.clone()
    }

    fn has_page(&self) -> bool {
        Rc::strong_count(&self.pages) > 1
    }

    /// When a scan has come in, returns the one before it.
    pub fn advance(&mut self, cx: &mut Context) -> Option<Vec<RunSummary>> {
        let before = self.scan.take().map(|(entries, took)| {
            // However long the logs, reading them takes a fifth of one core at most.
            (self.rests_until, self.version) =
                (Some(cx.clock.now() + LEAST_REST.max(took * 4)), self.version + 1);
            std::mem::replace(&mut self.entries, entries)
        });
        if before.is_some() && cx.env.is_interactive {
            self.watch_live_runs(&cx.executor);
        }
        if self.logs.as_mut().is_some_and(|(_, watch)| watch.take_changed()) {
            self.stale = self.stale.max(Stale::Steps);
        }
        if self.news.as_mut().is_some_and(Watch::take_changed) {
            self.stale = Stale::All;
        }
        // A run can change or ask while nothing else wakes the loop.
        if self
            .logs
            .as_ref()
            .is_some_and(|(_, logs)| self.news.iter().chain([logs]).any(|watch| !watch.is_complete()))
        {
            cx.clock.tick(Duration::from_secs(1));
        }
        match self.rests_until {
            _ if self.stale == Stale::Nothing || self.scan.is_running() => {}
            Some(at) if cx.clock.now() < at => cx.clock.wake_at(at),
            _ => self.begin_scan(cx),
        }
        before
    }

    fn begin_scan(&mut self, cx: &Context) {
        let scan = Scan {
            caller: caller(cx),
            session_file: cx.session().facts.session_file.clone(),
            followed: self.followed.clone(),
            adopted: cx.env.is_interactive.then(|| self.adopted.clone()),
            limit: if self.has_page() { self.limit } else { USUAL_LIMIT },
            is_for_page: self.has_page(),
        };
        let known = (std::mem::take(&mut self.stale) == Stale::Steps).then(|| self.entries.clone());
        if known.is_none() {
            self.news
                .get_or_insert_with(|| Watch::new(cx.executor.waker()))
                .set_paths([news_file(&cx.env.paths.agent)]);
        }
        self.scan = cx.executor.run(move || {
            let began = Instant::now();
            (known.map_or_else(|| scan.all(), |known| scan.steps(known)), began.elapsed())
        });
    }

    fn watch_live_runs(&mut self, executor: &Executor) {
        let has_page = self.has_page();
        let live = || {
            self.entries
                .iter()
                .filter(|entry| entry.is_live() && (entry.is_followed || entry.is_asking() || has_page))
        };
        for entry in live().filter(|entry| self.awaited.insert(entry.status.attempt_id.clone())) {
            let run = entry.run.clone();
            executor.run(move || run.await_runner());
        }
        let logs: Vec<PathBuf> = live().map(|entry| entry.run.log_file()).collect();
        if logs.is_empty() {
            self.logs = None;
        } else if self.logs.as_ref().is_none_or(|(watched, _)| *watched != logs) {
            let mut watch = Watch::new(executor.waker());
            watch.set_paths(logs.clone());
            // They may have grown since they were read.
            (self.logs, self.stale) = (Some((logs, watch)), self.stale.max(Stale::Steps));
        }
    }
}
