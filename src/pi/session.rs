//! Our picture of the running pi. It lives here, so it survives pi's reloads.

use std::ops::AddAssign;
use std::time::Instant;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::activity::{Activity, Phase};
use super::draft::Draft;
use super::protocol::{Entry, Facts, PiEvent, Reason, Usage};

#[derive(Default)]
pub struct Session {
    pub pi_version: String,
    /// pi's own package, with its docs.
    pub package_dir: std::path::PathBuf,
    pub facts: Facts,
    reported: Map<String, Value>,
    pub activity: Activity,
    /// As pi last drew it. Keys may be on their way that it does not show yet.
    pub draft: Draft,
    /// The editor has the keyboard, rather than a dialog or a list of completions.
    pub is_editing: bool,
    /// When this conversation was opened. `None` until pi has started one.
    pub opened: Option<Instant>,
    /// Between a `session_start` and its `session_shutdown`.
    pub is_open: bool,
    /// pi is leaving on purpose.
    pub has_quit: bool,
    /// What the whole session has spent, as pi's footer counts it.
    pub spent: Totals,
    /// The part of that which tools spent, by running agents of their own.
    pub spent_by_tools: Totals,
    /// What the latest answer spent, and the model that really gave it.
    pub last_answer: Option<(Totals, String)>,
    /// Of the model that pi started with, which is the one that `--api-key` is for.
    pub first_provider: Option<String>,
    /// What of ours pi is waiting for, as a label and its detail.
    pub waiting_for: Option<(String, String)>,
}

impl Session {
    pub fn of(pi_version: String, package_dir: std::path::PathBuf) -> Self {
        Self { pi_version, package_dir, ..Self::default() }
    }

    /// `None` while a dialog is open, which matters more, since the user can answer it.
    pub fn waiting_for(&self) -> Option<(String, String)> {
        self.waiting_for.clone().filter(|_| !matches!(self.activity.phase(), Phase::Waiting { .. }))
    }

    /// Refuses, while pi is read-only, to let the model start what could write for it.
    pub fn ensure_may_write(&self) -> anyhow::Result<()> {
        anyhow::ensure!(
            !self.facts.is_read_only(),
            "`edit` and `write` are switched off, as in a plan mode, so nothing that could change files is started"
        );
        Ok(())
    }

    pub fn update_facts(&mut self, changed: Map<String, Value>) -> serde_json::Result<()> {
        self.reported.extend(changed);
        self.reported.retain(|_, value| !value.is_null());
        self.facts = Facts::deserialize(&self.reported)?;
        Ok(())
    }

    pub fn follow(&mut self, event: &PiEvent, now: Instant) {
        self.activity.follow(event, now);
        match event {
            PiEvent::SessionStart { reason } => {
                (self.spent, self.spent_by_tools, self.last_answer) = Default::default();
                self.is_open = true;
                self.opened = self.opened.filter(|_| *reason == Reason::Reload).or(Some(now));
            }
            PiEvent::SessionShutdown { reason } => {
                (self.is_open, self.has_quit) = (false, *reason == Reason::Quit)
            }
            _ => {}
        }
    }

    pub fn count(&mut self, entries: &[Entry]) {
        for entry in entries {
            let spent = entry.spent().map(Totals::from).unwrap_or_default();
            self.spent += spent;
            match entry.message.as_ref().map(|message| message.role.as_str()) {
                Some("assistant") => {
                    self.last_answer = Some((spent, entry.model().unwrap_or_default().into()))
                }
                Some("toolResult") => self.spent_by_tools += spent,
                _ if entry.spent().is_some_and(|usage| usage.is_recorded_by_agent) => {
                    self.spent_by_tools += spent
                }
                _ => {}
            }
        }
    }
}

/// Tokens, and their cost in dollars.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Totals {
    pub input: u64,
    pub output: u64,
    pub cache_read: u64,
    pub cache_write: u64,
    pub cost: f64,
}

impl Totals {
    pub fn tokens(&self) -> u64 {
        self.prompt_tokens().saturating_add(self.output)
    }

    fn prompt_tokens(&self) -> u64 {
        self.input.saturating_add(self.cache_read).saturating_add(self.cache_write)
    }

    /// The percentage of prompt tokens that came from the cache.
    pub fn hit_rate(&self) -> Option<f64> {
        (self.prompt_tokens() > 0).then(|| 100.0 * self.cache_read as f64 / self.prompt_tokens() as f64)
    }
}

impl From<Usage> for Totals {
    fn from(usage: Usage) -> Self {
        let [input, output, cache_read, cache_write] =
            [usage.input, usage.output, usage.cache_read, usage.cache_write]
                .map(|n| n.unwrap_or(0.0).round() as u64);
        Self {
            input,
            output,
            cache_read,
            cache_write,
            cost: usage.cost.and_then(|cost| cost.total).unwrap_or(0.0),
        }
    }
}

impl AddAssign for Totals {
    fn add_assign(&mut self, other: Self) {
        self.input = self.input.saturating_add(other.input);
        self.output = self.output.saturating_add(other.output);
        self.cache_read = self.cache_read.saturating_add(other.cache_read);
        self.cache_write = self.cache_write.saturating_add(other.cache_write);
        self.cost += other.cost;
    }
}
