//! What the agent is doing, worked out from pi's events.

use std::time::{Duration, Instant};

use super::protocol::PiEvent;
use crate::base::text;

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Phase {
    #[default]
    Idle,
    Thinking,
    Streaming,
    /// The latest of the running tools, and how many more there are.
    Tool {
        name: String,
        target: String,
        others: usize,
    },
    Compacting,
    Retrying {
        attempt: u32,
    },
    /// A dialog is open.
    Waiting {
        title: String,
    },
    Done,
    Stopped,
    Failed {
        cause: String,
    },
}

impl Phase {
    /// A word or two for it, and what it is about.
    pub fn words(self) -> (String, String) {
        let (label, detail) = match self {
            Self::Tool { name, target, others: 0 } => return (name, target),
            Self::Tool { name, target, others } => return (format!("{name} +{others}"), target),
            Self::Idle => ("ready", String::new()),
            Self::Thinking => ("thinking", String::new()),
            Self::Streaming => ("streaming", String::new()),
            Self::Compacting => ("compacting", String::new()),
            Self::Retrying { attempt } => ("retrying", format!("#{attempt}")),
            Self::Waiting { title } => ("needs you", title),
            Self::Done => ("done", String::new()),
            Self::Stopped => ("stopped", String::new()),
            Self::Failed { cause } => ("failed", cause),
        };
        (label.into(), detail)
    }

    /// Whether the agent is at work, rather than waiting for the user.
    pub fn is_busy(&self) -> bool {
        matches!(
            self,
            Self::Thinking | Self::Streaming | Self::Tool { .. } | Self::Compacting | Self::Retrying { .. }
        )
    }
}

struct RunningTool {
    id: String,
    name: String,
    target: String,
}

#[derive(Default)]
pub struct Activity {
    /// What the model is doing, under any dialog, compaction or tool.
    model: Phase,
    tools: Vec<RunningTool>,
    dialog: Option<String>,
    is_compacting: bool,
    /// The latest answer's error, if it had one.
    error: Option<String>,
    attempts: u32,
    run_started: Option<Instant>,
    /// How long the last run took.
    pub last_run: Duration,
}

impl Activity {
    pub fn phase(&self) -> Phase {
        match (&self.dialog, self.tools.last()) {
            (Some(title), _) => Phase::Waiting { title: title.clone() },
            _ if self.is_compacting => Phase::Compacting,
            (_, Some(RunningTool { name, target, .. })) => {
                Phase::Tool { name: name.clone(), target: target.clone(), others: self.tools.len() - 1 }
            }
            _ => self.model.clone(),
        }
    }

    /// When the run that is going on began.
    pub fn run_started(&self) -> Option<Instant> {
        self.run_started
    }

    pub fn follow(&mut self, event: &PiEvent, now: Instant) {
        match event {
            PiEvent::SessionStart { .. } => *self = Self::default(),
            PiEvent::AgentStart | PiEvent::TurnStart => {
                self.run_started.get_or_insert(now);
                self.is_compacting = false;
                if self.error.is_none() {
                    self.model = Phase::Thinking;
                }
            }
            PiEvent::MessageUpdate { assistant_message_event: delta } => {
                self.model =
                    if delta.kind.starts_with("thinking") { Phase::Thinking } else { Phase::Streaming };
            }
            PiEvent::MessageEnd { message } if message.role == "assistant" => {
                let has_failed = message.stop_reason.as_deref() == Some("error");
                self.error =
                    has_failed.then(|| text::headline(message.error_message.as_deref().unwrap_or_default()));
                self.attempts = if has_failed { self.attempts + 1 } else { 0 };
            }
            PiEvent::ToolExecutionStart { tool_call_id, tool_name, args } => self.tools.push(RunningTool {
                id: tool_call_id.clone(),
                name: text::headline(tool_name),
                target: args
                    .values()
                    .find_map(|value| value.as_str())
                    .map(text::headline)
                    .unwrap_or_default(),
            }),
            PiEvent::ToolExecutionEnd { tool_call_id, .. } => {
                self.tools.retain(|tool| tool.id != *tool_call_id);
                // A script's call can end after its run.
                if self.run_started.is_some() {
                    self.model = Phase::Thinking;
                }
            }
            // pi has no event for a retry: it is a failed run that has not settled.
            PiEvent::AgentEnd if self.error.is_some() => {
                self.model = Phase::Retrying { attempt: self.attempts }
            }
            PiEvent::AgentSettled { aborted } => {
                let model = match self.error.take() {
                    _ if *aborted => Phase::Stopped,
                    Some(cause) => Phase::Failed { cause },
                    None => Phase::Done,
                };
                let last_run = self.run_started.map(|started| now - started).unwrap_or_default();
                *self = Self { model, last_run, dialog: self.dialog.take(), ..Self::default() };
            }
            PiEvent::SessionBeforeCompact => self.is_compacting = true,
            PiEvent::SessionCompact | PiEvent::SessionCompactFailed => self.is_compacting = false,
            PiEvent::UiPromptStart { title } => {
                self.dialog = Some(text::headline(title.as_deref().unwrap_or_default()))
            }
            PiEvent::UiPromptEnd => self.dialog = None,
            _ => {}
        }
    }
}
