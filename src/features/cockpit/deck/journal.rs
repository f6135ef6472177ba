//! The last few things that happened in this session, for the home page.

use std::collections::VecDeque;
use std::time::SystemTime;

use crate::api::Context;
use crate::base::text;
use crate::pi::protocol::{PiEvent, Reason};

const KEPT: usize = 8;

pub struct Happening {
    pub at: SystemTime,
    pub what: String,
    pub detail: String,
    pub has_failed: bool,
    /// The tool call, which may yet fail.
    call: Option<String>,
}

/// Newest first.
#[derive(Default)]
pub struct Journal(pub VecDeque<Happening>);

impl Journal {
    pub fn follow(&mut self, event: &PiEvent, cx: &Context) {
        let phase = || cx.session().activity.phase().words();
        let ((what, detail), call) = match event {
            PiEvent::BeforeAgentStart { prompt: Some(prompt) } => {
                (("you".into(), text::headline(prompt)), None)
            }
            PiEvent::ToolExecutionStart { tool_call_id, tool_name, .. } => {
                ((text::headline(tool_name), phase().1), Some(tool_call_id.clone()))
            }
            PiEvent::AgentSettled { .. } => (phase(), None),
            PiEvent::SessionCompact => (("compacted".into(), String::new()), None),
            PiEvent::SessionStart { reason: Reason::Switch } => return self.0.clear(),
            PiEvent::ToolExecutionEnd { tool_call_id, is_error } => {
                let call = self.0.iter_mut().filter(|each| each.call.as_ref() == Some(tool_call_id));
                return call.for_each(|each| each.has_failed = *is_error);
            }
            _ => return,
        };
        self.0.truncate(KEPT - 1);
        self.0.push_front(Happening {
            at: cx.clock.wall(),
            has_failed: what == "failed",
            what,
            detail,
            call,
        });
    }
}
