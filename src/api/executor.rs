//! Slow work, which runs off the event loop and sends its result back.

use std::rc::Rc;

use super::writer::Writes;
use super::{Context, Feature, Remote};
use crate::base::pending::Pending;
use crate::base::runtime;
use crate::base::waker::Waker;

#[derive(Clone)]
pub struct Executor {
    remote: Remote,
    pub(super) writes: Rc<Writes>,
}

impl Executor {
    pub(super) fn new(remote: Remote) -> Self {
        Self { remote, writes: Writes::new().into() }
    }

    /// Whether pi has gone, and only the last writes remain. Typed text that they fail to save must be rescued.
    pub fn is_exiting(&self) -> bool {
        self.writes.is_exiting.get()
    }

    /// Runs blocking `work`. Every feature gets [`Event::Wake`](super::Event::Wake) when it is done.
    pub fn run<T: Send + 'static>(&self, work: impl FnOnce() -> T + Send + 'static) -> Pending<T> {
        Pending::run(self.waker(), work)
    }

    /// Runs blocking `work`, and then `then` on the loop.
    pub fn run_then<F: Feature, T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
        then: impl FnOnce(&mut F, T, &mut Context) + Send + 'static,
    ) {
        let remote = self.remote();
        runtime::spawn_blocking(move || {
            let result = work();
            remote.tell(|feature, cx| then(feature, result, cx));
        });
    }

    /// [`Executor::run`], for a future. Dropping the result cancels it.
    pub fn spawn<T: Send + 'static>(&self, future: impl Future<Output = T> + Send + 'static) -> Pending<T> {
        Pending::spawn(self.waker(), future)
    }

    /// [`Executor::run_then`], for a future.
    pub fn spawn_then<F: Feature, T: Send + 'static>(
        &self,
        future: impl Future<Output = T> + Send + 'static,
        then: impl FnOnce(&mut F, T, &mut Context) + Send + 'static,
    ) {
        let remote = self.remote();
        runtime::spawn(async move {
            let result = future.await;
            remote.tell(|feature, cx| then(feature, result, cx));
        });
    }

    pub fn waker(&self) -> &Waker {
        &self.remote.waker
    }

    pub fn remote(&self) -> Remote {
        self.remote.clone()
    }
}
