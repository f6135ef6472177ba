//! The phases of a tool call, and what a feature implements to take part in them.

use std::any::Any;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{CallContext, GuardrailSettings, Objection, PendingCall};
use crate::pi::gate::{MaskedRequest, RequestText, Spawn, ToolResult, UncheckedCall};

/// In the order in which they run. Steps that share a phase must not depend on each other.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Phase {
    /// Input is mended before pi validates it.
    Repair,
    /// Masks are taken out of paths and scripts, which could not be judged with them.
    Prepare,
    Policy,
    PreHooks,
    Guard,
    /// What the call would destroy is saved, or else objected to.
    Preserve,
    /// What a team's agent may do in its role.
    Role,
    /// Masks in the input become their secrets.
    Unmask,
    /// Another input may replace the model's. Policy and the guard then judge that too.
    Rewrite,
    /// The user is asked about the objections so far.
    Confirm,
    /// A file that has changed since the model saw it is not overwritten.
    Staleness,
    Sandbox,
    /// From here on, a change to a file may be the call's.
    Start,
    /// The tool runs.
    Tool,
    /// The tool itself changes no more files.
    End,
    /// The secrets in the input become masks again, for hooks and the log.
    Remask,
    /// What the model has now seen of a file is noted.
    Track,
    /// The sandbox removes what it hides, and explains its refusals.
    Filter,
    /// Images are described, and a folder's instructions added.
    Amend,
    PostHooks,
    Context,
    Hints,
    Redact,
    /// A large result goes to a file.
    Save,
}

impl Phase {
    /// Other extensions' agents skip the steps that start in these phases, which serve the user's own conversation.
    pub(super) fn binds_guests(self) -> bool {
        !matches!(self, Self::Role | Self::Rewrite | Self::Staleness | Self::Amend | Self::Save)
    }
}

pub enum StepEvent<'a> {
    /// `notes` go to the model with the first prompt.
    SessionStart {
        source: &'a str,
        notes: &'a mut Vec<String>,
    },
    /// The first call of a run has come. No call of that run goes on until this is handled.
    RunStart,
    /// A call has passed every phase before the tool, or was refused in one.
    Decided {
        call_id: &'a str,
        is_admitted: bool,
    },
    /// The user's hooks for some event are about to run. Those of several events can run at once.
    HooksStart,
    HooksEnd,
    /// Every call of the turn is over, also one that was admitted and never ran.
    CallsOver,
    TurnEnd,
    /// A run with calls has ended or was aborted. pi waits until this is handled.
    RunEnd,
    /// The same for the user's own run, once pi has no more to try and every extension has seen its end.
    Settled,
}

/// Absolute paths, each once, in the order in which a command comes to them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Files {
    /// Whatever could be a path, whether or not there is such a file.
    pub named: Vec<PathBuf>,
    pub written: Vec<PathBuf>,
    /// What is removed or overwritten. A folder stands for all that is in it.
    pub destroyed: Vec<PathBuf>,
    /// The sources of moves.
    pub moved: Vec<PathBuf>,
}

/// What shell commands would do.
#[derive(Default)]
pub struct Analysis {
    pub objections: Vec<Objection>,
    pub files: Files,
}

/// Stands for a secret in a command that is analyzed.
pub const SECRET: char = '\u{10ff02}';

pub enum Piece<'a> {
    Output(&'a [u8]),
    /// The command has been silent for a moment.
    Pause,
    End,
}

/// Takes a command's output piece by piece, and returns what may be shown by then.
pub type OutputFilter<'a> = Box<dyn FnMut(Piece) -> Vec<u8> + 'a>;

/// A feature's part in every tool call, nested ones too. It runs off the event loop, and may block.
/// An error is the reason that the model is given. A panic refuses the call or withholds its result.
pub trait Step: Any + Send + Sync {
    /// In their order.
    fn phases(&self) -> &'static [Phase];

    /// Each setting that it cannot use, as `key: cause`.
    fn faults(&self, _settings: &Arc<GuardrailSettings>) -> Vec<String> {
        Vec::new()
    }

    /// Runs in [`Phase::Repair`].
    fn repair(&self, _call: &mut UncheckedCall, _context: &CallContext) {}

    /// Runs in each of its other phases before the tool.
    fn before(
        &self,
        _phase: Phase,
        _pending: &mut PendingCall,
        _context: &CallContext,
    ) -> Result<(), String> {
        Ok(())
    }

    /// Changes what is started for a call of bash. pi's transcript keeps the command as the model wrote it.
    fn spawn(&self, _spawn: &mut Spawn, _context: &CallContext) -> Result<(), String> {
        Ok(())
    }

    /// Runs in each of its phases after the tool.
    fn after(&self, _phase: Phase, _result: &mut ToolResult, _context: &CallContext) {}

    fn handle(&self, _event: &mut StepEvent, _context: &CallContext) {}

    /// Adds what it knows of a command that would run in `cwd`.
    fn analyze(&self, _command: &str, _cwd: &Path, _analysis: &mut Analysis, _context: &CallContext) {}

    /// Whether it keeps this file from the model.
    fn hides_file(&self, _file: &Path) -> bool {
        false
    }

    /// Whether it keeps this environment variable from the model's commands.
    fn hides_variable(&self, _name: &str) -> bool {
        false
    }

    /// Hides what it has put into a command, in text about a process that the user is shown.
    fn conceal(&self, _text: &mut String) {}

    /// Masks a text of ours that goes to the model.
    fn redact(&self, _text: &mut String, _context: &CallContext) {}

    /// For the output of a call of bash. Without a filter from some step, no command runs.
    fn redact_output<'a>(&'a self, _call_id: &str, _context: &'a CallContext) -> Option<OutputFilter<'a>> {
        None
    }

    /// The answer to [`Gate::Request`](crate::pi::gate::Gate::Request). Without one, the request is not sent.
    fn redact_request(&self, _texts: &[RequestText], _context: &CallContext) -> Option<MaskedRequest> {
        None
    }
}
