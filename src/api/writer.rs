//! Writing to disk off the event loop, in order. The engine waits for every write before the process exits.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;

use anyhow::{Result, anyhow};
use tokio::sync::oneshot;

use super::{Context, Executor, Feature};
use crate::base::pending::Pending;
use crate::base::{panic, runtime};

/// Runs the writes to one store, one after the other. `S` is what they share, such as a lock.
///
/// A write goes ahead even if its writer is dropped. Between writes there is no thread or task.
#[derive(Default)]
pub struct BackgroundWriter<S = ()> {
    /// The state, which the latest write passes on when it ends.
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
        let ((pass_state, next_state), (send_outcome, mut outcome)) = (oneshot::channel(), oneshot::channel());
        let (earlier, (done, send_done)) = (self.state.replace(next_state), Pending::channel());
        let waker = executor.waker().clone();
        runtime::spawn(async move {
            let mut state = match earlier {
                Some(state) => state.await.unwrap_or_default(),
                None => S::default(),
            };
            runtime::spawn_blocking(move || {
                let result = catch_unwind(AssertUnwindSafe(|| work(&mut state)))
                    .unwrap_or_else(|cause| Err(anyhow!("internal error: {}", panic::message(&*cause))));
                // Nobody listens only if the process is ending in a panic.
                let _ = send_outcome.send(result.inspect_err(|error| tracing::warn!("a write failed: {error:#}")));
                let _ = send_done.send(());
                waker.wake();
                drop(pass_state.send(state));
            });
        });
        let (writer, unreported) = (Rc::as_ptr(&self.unreported), self.unreported.clone());
        let report = Box::new(move |cx: &mut Context| {
            drop(unreported);
            report(outcome.try_recv().unwrap_or_else(|_| Err(anyhow!("the write was cut short"))), cx);
        });
        executor.writes.0.borrow_mut().push_back(Write { writer, done, report });
    }

    /// Whether a write has yet to be reported.
    pub fn is_busy(&self) -> bool {
        Rc::strong_count(&self.unreported) > 1
    }
}

struct Write {
    /// Tells one writer's writes from another's.
    writer: *const (),
    done: Pending<()>,
    report: Box<dyn FnOnce(&mut Context)>,
}

/// The writes of all writers that have yet to be reported, oldest first.
#[derive(Clone, Default)]
pub(super) struct Writes(Rc<RefCell<VecDeque<Write>>>);

impl Writes {
    /// Reports those that have ended.
    pub fn report(&self, cx: &mut Context) {
        while let Some(write) = self.take_ended() {
            cx.contain("a write was not reported", write.report);
        }
    }

    fn take_ended(&self) -> Option<Write> {
        let (mut writes, mut busy) = (self.0.borrow_mut(), Vec::new());
        let index = writes.iter_mut().position(|write| {
            let has_ended = !busy.contains(&write.writer) && write.done.take().is_some();
            busy.push(write.writer);
            has_ended
        })?;
        writes.remove(index)
    }

    /// Blocks until all have been reported, with those that the reports start.
    pub fn flush(&self, cx: &mut Context) {
        while let Some(write) = self.take_oldest() {
            write.done.wait();
            cx.contain("a write was not reported", write.report);
        }
    }

    fn take_oldest(&self) -> Option<Write> {
        self.0.borrow_mut().pop_front()
    }
}
