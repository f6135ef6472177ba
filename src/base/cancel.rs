//! Telling work on other threads that it is no longer wanted.

use std::io::{self, PipeReader};
use std::sync::{Arc, Mutex, MutexGuard};

use super::job::lock;

type Listeners = Option<Vec<Box<dyn FnOnce() + Send>>>;

/// A flag that is set once. Its clones share it.
#[derive(Clone)]
pub struct Cancel(Arc<Mutex<Listeners>>);

impl Default for Cancel {
    fn default() -> Self {
        Self(Arc::new(Mutex::new(Some(Vec::new()))))
    }
}

impl Cancel {
    fn listeners(&self) -> MutexGuard<'_, Listeners> {
        lock(&self.0)
    }

    pub fn set(&self) {
        let listeners = self.listeners().take();
        listeners.into_iter().flatten().for_each(|listener| listener());
    }

    pub fn is_set(&self) -> bool {
        self.listeners().is_none()
    }

    /// Runs `listener`, which must not block, when this is set, or now if it has been.
    pub fn on_set(&self, listener: impl FnOnce() + Send + 'static) {
        let mut listeners = self.listeners();
        match listeners.as_mut() {
            Some(listeners) => listeners.push(Box::new(listener)),
            None => {
                drop(listeners);
                listener();
            }
        }
    }

    /// A flag that is set when this one is, and can also be set alone.
    pub fn child(&self) -> Self {
        let child = Self::default();
        let follower = child.clone();
        self.on_set(move || follower.set());
        child
    }

    /// A descriptor that becomes readable when this is set.
    pub fn pipe(&self) -> io::Result<PipeReader> {
        let (reader, writer) = io::pipe()?;
        self.on_set(move || drop(writer));
        Ok(reader)
    }
}
