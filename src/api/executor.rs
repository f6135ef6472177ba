//! Slow work, which runs off the event loop and sends its result back.

use super::{Context, Feature, Remote};
use crate::base::pending::Pending;
use crate::base::runtime;
use crate::base::waker::Waker;

pub struct Executor(pub(super) Remote);

impl Executor {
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

    pub fn waker(&self) -> &Waker {
        &self.0.waker
    }

    pub fn remote(&self) -> Remote {
        self.0.clone()
    }
}
