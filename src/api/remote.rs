//! Reaching the loop from other threads.

use std::marker::PhantomData;
use std::sync::mpsc::{self, Receiver, Sender};

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::views::Question;
use super::{Context, Feature, Returned};
use crate::base::log::LogError;
use crate::base::waker::Waker;
use crate::pi::calls::Call;
use crate::pi::protocol::{RequestId, ToBridge};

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

    /// [`Pi::invoke_then`](super::Pi::invoke_then), blocking.
    pub fn invoke<T: DeserializeOwned + Send + 'static>(&self, call: Call<T>) -> Returned<T> {
        self.request(|result, cx| cx.pi.invoke_then(call, move |returned, _| drop(result.send(returned))))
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

/// Answers one request of pi's, from any thread and at any time. Dropped unused, as in a panic, it
/// answers null, which a gate takes as a refusal.
pub struct Responder<T> {
    id: u64,
    /// What is sent when this is dropped.
    value: Value,
    remote: Remote,
    reply_type: PhantomData<fn(T)>,
}

impl<T: Serialize> Responder<T> {
    pub(super) fn new(id: RequestId<T>, remote: Remote) -> Self {
        Self { id: id.0, value: Value::Null, remote, reply_type: PhantomData }
    }

    pub fn respond(mut self, reply: T) {
        self.value = serde_json::to_value(reply).or_log("cannot encode a reply to pi").unwrap_or_default();
    }

    pub fn remote(&self) -> &Remote {
        &self.remote
    }

    /// Until the response, the bridge holds what the request is about under this number, for calls to name.
    pub fn request_id(&self) -> u64 {
        self.id
    }
}

impl<T> Drop for Responder<T> {
    fn drop(&mut self) {
        self.remote.send(ToBridge::Reply { id: self.id, value: self.value.take() });
    }
}
