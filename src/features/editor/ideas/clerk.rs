//! Does the writes, off the event loop and in the order in which they were asked for.

use std::collections::VecDeque;
use std::sync::mpsc;

use anyhow::{Result, anyhow};

use super::Ideas;
use super::inbox::Inbox;
use crate::api::Context;
use crate::base::pending::Pending;

type Work = Box<dyn FnOnce() + Send>;
type Sequel = Box<dyn FnOnce(&mut Ideas, &mut Context)>;

#[derive(Default)]
pub struct Clerk {
    waiting: VecDeque<(Work, Sequel)>,
    job: Pending<()>,
    sequel: Option<Sequel>,
}

impl Clerk {
    pub fn is_busy(&self) -> bool {
        self.sequel.is_some()
    }

    fn start_next(&mut self, cx: &Context) {
        if !self.is_busy()
            && let Some((work, sequel)) = self.waiting.pop_front()
        {
            (self.job, self.sequel) = (cx.executor.run(work), Some(sequel));
        }
    }
}

impl Ideas {
    /// Runs `work` after all earlier work, and then `sequel` with its outcome.
    pub(super) fn write<T: Send + 'static>(
        &mut self,
        cx: &Context,
        work: impl FnOnce(&Inbox) -> Result<T> + Send + 'static,
        sequel: impl FnOnce(&mut Self, Result<T>, &mut Context) + 'static,
    ) {
        let (inbox, (sender, outcome)) = (self.inbox(cx), mpsc::channel());
        let sequel = move |ideas: &mut Self, cx: &mut Context| {
            let outcome = outcome.try_recv().unwrap_or_else(|_| Err(anyhow!("the write was cut short")));
            sequel(ideas, outcome, cx);
        };
        self.clerk.waiting.push_back((Box::new(move || drop(sender.send(work(&inbox)))), Box::new(sequel)));
        self.clerk.start_next(cx);
        self.surveyor.supersede();
    }

    pub(super) fn collect_writes(&mut self, cx: &mut Context) {
        self.clerk.job.take();
        if !self.clerk.job.is_running()
            && let Some(sequel) = self.clerk.sequel.take()
        {
            sequel(self, cx);
            self.clerk.start_next(cx);
        }
    }

    /// Blocks until nothing is left to write.
    pub(super) fn finish_writes(&mut self, cx: &mut Context) {
        while self.clerk.is_busy() {
            std::mem::take(&mut self.clerk.job).wait();
            self.collect_writes(cx);
        }
    }
}
