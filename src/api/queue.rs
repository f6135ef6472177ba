//! What features have asked for, in order. The engine acts on it once the feature that asked has returned.

use std::any::Any;
use std::cell::RefCell;
use std::collections::VecDeque;
use std::rc::Rc;

use super::{Output, Page};
use crate::pi::protocol::{PiEvent, ToBridge};

pub(super) enum Request {
    Open(Page),
    CloseOverlays,
    Emit(Box<dyn Any>),
    Run {
        command: String,
        args: String,
    },
    /// Acts as if pi had sent this.
    Imitate(Box<PiEvent>),
    Reconfigure,
    RefreshTools,
    RefreshChildRules,
    /// The user trusts the project, for this run.
    Trust,
}

/// Each part of the [`Context`](super::Context) has a clone, and they all share one order.
#[derive(Clone)]
pub(super) struct Queue {
    requests: Rc<RefCell<VecDeque<Request>>>,
    outputs: Rc<RefCell<Vec<Output>>>,
    is_interactive: bool,
}

impl Queue {
    pub fn new(is_interactive: bool) -> Self {
        Self { requests: Rc::default(), outputs: Rc::default(), is_interactive }
    }

    pub fn request(&self, request: Request) {
        self.requests.borrow_mut().push_back(request);
    }

    pub fn has_requests(&self) -> bool {
        !self.requests.borrow().is_empty()
    }

    /// Reconfiguring, or refreshing the tools, also serves every later request for the same.
    pub fn next_request(&self) -> Option<Request> {
        let mut requests = self.requests.borrow_mut();
        let next = requests.pop_front()?;
        if matches!(next, Request::Reconfigure | Request::RefreshTools) {
            requests.retain(|later| std::mem::discriminant(later) != std::mem::discriminant(&next));
        }
        Some(next)
    }

    pub fn output(&self, output: Output) {
        self.outputs.borrow_mut().push(output);
    }

    pub fn send(&self, message: ToBridge) {
        self.output(Output::Bridge(message));
    }

    /// Without a screen, pi's output must stay exactly its own.
    pub fn send_if_interactive(&self, message: ToBridge) {
        if self.is_interactive {
            self.send(message);
        }
    }

    pub fn take_outputs(&self) -> Vec<Output> {
        self.outputs.take()
    }
}
