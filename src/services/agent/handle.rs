//! Reaching a running agent from any thread, without blocking.

use std::sync::{Arc, Mutex, MutexGuard};

use serde_json::Value;
use tokio::sync::Notify;

use crate::base::runtime::lock;

/// What the agent has yet to pass on to pi.
#[derive(Default)]
pub struct Requests {
    /// A prompt is running, and is not being stopped.
    pub can_steer: bool,
    pub steering: Vec<String>,
    pub answers: Vec<Value>,
}

#[derive(Clone, Default)]
pub struct Handle {
    requests: Arc<Mutex<Requests>>,
    changed: Arc<Notify>,
}

impl Handle {
    pub fn requests(&self) -> MutexGuard<'_, Requests> {
        lock(&self.requests)
    }

    pub async fn changed(&self) {
        self.changed.notified().await;
    }

    /// The agent reads `message` after its current tool calls. Returns false if it is too late for that.
    pub fn steer(&self, message: &str) -> bool {
        let mut requests = self.requests();
        if requests.can_steer {
            requests.steering.push(message.into());
            self.changed.notify_one();
        }
        requests.can_steer
    }

    pub fn answer(&self, response: Value) {
        self.requests().answers.push(response);
        self.changed.notify_one();
    }
}
