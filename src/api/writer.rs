//! Writing to disk off the event loop, in order. The engine waits for every write before the process exits.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;
use std::sync::mpsc::{self, Receiver, Sender};

use anyhow::{Result, anyhow};
use tokio::sync::oneshot;

use super::{Context, Executor, Feature};
use crate::base::{panic, runtime};

/// Runs the writes to one store, one after the other. `S` is what they share, such as a lock.
///
/// A write goes ahead even if its writer is dropped. Between writes there is no thread or task.
#[derive(Default)]
pub struct BackgroundWriter<S = ()> {
    /// The latest write passes the state on when it ends.
    state: Option<oneshot::Receiver<S>>,
    /// Each write holds a clone until its outcome is reported.
    unreported: Rc<()>,
}

impl<S: Default + Send + 'static> BackgroundWriter<S> {
    /// Runs `work` after all earlier work, and then `report` on the loop.
    pub fn write<F: Feature, T: Send + 'static>(
        &mut self,
        executor: &Executor,
        work: impl FnOnce(&mut S) -> Result<T> + Send + 'static,
        report: impl FnOnce(&mut F, Result<T>, &mut Context) + 'static,
    ) {
        self.write_then(executor, work, |outcome, cx| cx.with(|feature, cx| report(feature, outcome, cx)));
    }

    /// [`Self::write`], for a report that needs no feature.
    pub fn write_then<T: Send + 'static>(
        &mut self,
        executor: &Executor,
        work: impl FnOnce(&mut S) -> Result<T> + Send + 'static,
        report: impl FnOnce(Result<T>, &mut Context) + 'static,
    ) {
        let ((pass_state, next_state), (send_outcome, mut outcome)) =
            (oneshot::channel(), oneshot::channel());
        let (earlier, unreported) = (self.state.replace(next_state), self.unreported.clone());
        let id = executor.writes.add(Box::new(move |cx| {
            drop(unreported);
            report(outcome.try_recv().expect("the outcome is sent before the id"), cx);
        }));
        let (ended, waker) = (executor.writes.ended.0.clone(), executor.waker().clone());
        runtime::spawn(async move {
            let mut state = match earlier {
                Some(state) => state.await.unwrap_or_default(),
                None => S::default(),
            };
            runtime::spawn_blocking(move || {
                let outcome = catch_unwind(AssertUnwindSafe(|| work(&mut state)))
                    .unwrap_or_else(|cause| Err(anyhow!("internal error: {}", panic::message(&*cause))));
                if send_outcome.send(outcome).is_ok() && ended.send(id).is_ok() {
                    waker.wake();
                }
                drop(pass_state.send(state));
            });
        });
    }

    /// Whether a write has yet to be reported.
    pub fn is_busy(&self) -> bool {
        Rc::strong_count(&self.unreported) > 1
    }
}

type Report = Box<dyn FnOnce(&mut Context)>;

/// The writes of all writers that have yet to be reported.
pub(super) struct Writes {
    reports: RefCell<HashMap<u64, Report>>,
    last_id: Cell<u64>,
    ended: (Sender<u64>, Receiver<u64>),
    pub is_exiting: Cell<bool>,
}

impl Writes {
    pub fn new() -> Self {
        let (reports, last_id, is_exiting) = Default::default();
        Self { reports, last_id, ended: mpsc::channel(), is_exiting }
    }

    fn add(&self, report: Report) -> u64 {
        self.last_id.update(|id| id + 1);
        self.reports.borrow_mut().insert(self.last_id.get(), report);
        self.last_id.get()
    }

    /// Reports those that have ended. At exit it waits for the others, and for any that the reports start.
    pub fn report(&self, cx: &mut Context) {
        while let Some(report) = self.next_report() {
            cx.contain("the outcome of a write was lost", report);
        }
    }

    fn next_report(&self) -> Option<Report> {
        let mut reports = self.reports.borrow_mut();
        let must_wait = self.is_exiting.get() && !reports.is_empty();
        reports.remove(&if must_wait { self.ended.1.recv().ok()? } else { self.ended.1.try_recv().ok()? })
    }
}
