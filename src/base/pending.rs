//! A result that the event loop looks for each time it wakes, instead of waiting for it.

use tokio::sync::oneshot::error::TryRecvError;
use tokio::sync::oneshot::{self, Receiver, Sender};

use super::runtime;
use super::waker::Waker;

/// By default nothing is pending.
pub struct Pending<T>(Option<Receiver<T>>);

impl<T> Default for Pending<T> {
    fn default() -> Self {
        Self(None)
    }
}

impl<T: Send + 'static> Pending<T> {
    /// Starts blocking `work`, and wakes the loop when it is done.
    pub fn run(waker: &Waker, work: impl FnOnce() -> T + Send + 'static) -> Self {
        let ((pending, sender), waker) = (Self::channel(), waker.clone());
        runtime::spawn_blocking(move || sender.send(work()).is_ok().then(|| waker.wake()));
        pending
    }

    /// [`Pending::run`], for a future. It is dropped if the result is no longer wanted.
    pub fn spawn(waker: &Waker, future: impl Future<Output = T> + Send + 'static) -> Self {
        let ((pending, mut sender), waker) = (Self::channel(), waker.clone());
        runtime::spawn(async move {
            tokio::select! {
                result = future => sender.send(result).is_ok().then(|| waker.wake()),
                () = sender.closed() => None,
            }
        });
        pending
    }

    /// For a result that is sent on the loop, or by someone who wakes it.
    pub fn channel() -> (Self, Sender<T>) {
        let (sender, receiver) = oneshot::channel();
        (Self(Some(receiver)), sender)
    }

    pub fn is_running(&self) -> bool {
        self.0.is_some()
    }

    /// Blocks for the result. Only for when there is no event loop left to hold up.
    pub fn wait(self) -> Option<T> {
        self.0?.blocking_recv().ok()
    }

    /// The result, once. Work that panicked just stops running.
    pub fn take(&mut self) -> Option<T> {
        match self.0.as_mut()?.try_recv() {
            Err(TryRecvError::Empty) => None,
            result => {
                self.0 = None;
                result.ok()
            }
        }
    }
}
