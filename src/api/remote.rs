//! Reaching the loop from other threads.

use std::sync::mpsc::{self, Receiver, Sender};

use serde::Serialize;
use serde_json::{Value, json};

use super::views::Question;
use super::{Context, Feature, Returned};
use crate::base::waker::Waker;
use crate::pi::protocol::ToBridge;

pub(super) type Callback = Box<dyn FnOnce(&mut Context) + Send>;

#[derive(Clone)]
pub struct Remote {
    callbacks: Sender<Callback>,
    pub(super) waker: Waker,
}

impl Remote {
    pub(super) fn new(waker: &Waker) -> (Self, Receiver<Callback>) {
        let (callbacks, inbox) = mpsc::channel();
        (Self { callbacks, waker: waker.clone() }, inbox)
    }

    /// Runs `callback` on the loop. Callbacks run in the order in which they were posted.
    pub fn post(&self, callback: impl FnOnce(&mut Context) + Send + 'static) {
        if self.callbacks.send(Box::new(callback)).is_ok() {
            self.waker.wake();
        }
    }

    /// [`Remote::post`], with a feature's state.
    pub fn tell<F: Feature>(&self, callback: impl FnOnce(&mut F, &mut Context) + Send + 'static) {
        self.post(|cx| cx.with(callback));
    }

    /// Posts `callback` and blocks until it has used its sender, or dropped it. Never call it on the loop.
    pub fn request<T: Send + 'static>(
        &self,
        callback: impl FnOnce(Sender<T>, &mut Context) + Send + 'static,
    ) -> Option<T> {
        let (sender, receiver) = mpsc::channel();
        self.post(|cx| callback(sender, cx));
        receiver.recv().ok()
    }

    /// [`Pi::invoke`](super::Pi::invoke), blocking.
    pub fn invoke(&self, name: &'static str, args: Vec<Value>) -> Returned {
        self.request(move |result, cx| {
            cx.pi.invoke_then(name, args, move |returned, _| drop(result.send(returned)))
        })
        .unwrap_or_else(|| Err("pi has gone".into()))
    }

    /// [`Context::ask`], blocking.
    pub fn ask(&self, question: Question) -> Option<usize> {
        self.request(|answer, cx| cx.ask(question, move |chosen, _| answer.send(chosen).unwrap_or_default()))?
    }

    pub(super) fn send(&self, message: ToBridge) {
        self.post(|cx| cx.queue.send(message));
    }
}

/// The right to answer a request of pi's, from any thread and at any time. Dropped unused, as in a
/// panic, it answers null, which a gate takes as a refusal.
pub struct Ticket {
    id: u64,
    value: Value,
    remote: Remote,
}

impl Ticket {
    pub(super) fn new(id: u64, remote: Remote) -> Self {
        Self { id, value: Value::Null, remote }
    }

    pub fn answer(mut self, answer: impl Serialize) {
        self.value = serde_json::to_value(answer).unwrap_or_default();
    }

    pub fn remote(&self) -> &Remote {
        &self.remote
    }

    /// Where the bridge keeps what the request is about, until it is answered. See [`value_at`].
    pub fn subject(&self) -> String {
        format!("held.{}", self.id)
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        self.remote.send(ToBridge::Reply { id: self.id, value: self.value.take() });
    }
}

/// In the arguments of [`Pi::invoke`](super::Pi::invoke), stands for the JavaScript value at a dotted path.
pub fn value_at(path: &str) -> Value {
    json!({ "$": path })
}
