//! Answers the gates at which pi waits. Each has a thread, so a hook or a question may take as long as it needs.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};

use serde_json::Value;

use super::admission::admit;
use super::{CallContext, Phase, Run, StepEvent, command};
use crate::api::{Context, Responder};
use crate::base::runtime::{self, lock};
use crate::pi::gate::{Answer, Gate, GateReply, Guest, ResultChanges, ToolResult, UncheckedCall};
use crate::pi::link::BRIDGE_NAME;
use crate::pi::tool::text_block;

#[derive(Default)]
pub struct SessionState {
    /// The rules that the user has allowed for this session.
    pub approved: Mutex<HashSet<String>>,
    /// By call, what is to follow its result.
    pub notes: Mutex<HashMap<String, Vec<String>>>,
}

impl Context {
    /// A responder that is dropped, here or in a panic, refuses the call or withholds the result.
    pub(in crate::api) fn pass_gate(
        &mut self,
        gate: Gate,
        guest: Option<Guest>,
        responder: Responder<Answer>,
    ) {
        let agent = guest.as_ref().map(|guest| guest.id);
        let run = match &gate {
            Gate::Stop {} => return self.pipeline.runs.get(&agent).iter().for_each(|run| run.abort.cancel()),
            Gate::RunEnd {} | Gate::Settled {} => self.pipeline.runs.remove(&agent).unwrap_or_default(),
            _ => self.pipeline.runs.entry(agent).or_default().clone(),
        };
        if matches!(&gate, Gate::SessionStart { source } if !["startup", "reload"].contains(&&**source)) {
            self.pipeline.start_session(&self.registry);
        }
        let facts = &self.session.facts;
        let is_ours = |name: &str| {
            self.registry.tools.iter().any(|tool| tool.name == name)
                && facts.tool_owners.get(name).is_none_or(|owner| owner.ends_with(BRIDGE_NAME))
        };
        let mut steps = self.pipeline.steps();
        steps
            .retain(|step| guest.is_none() || step.phases().first().is_none_or(|phase| phase.binds_guests()));
        let context = CallContext {
            is_guest: guest.is_some(),
            is_own_tool: guest.is_none() && matches!(&gate, Gate::Call(call) if is_ours(&call.tool_name)),
            cwd: guest.map_or_else(|| facts.cwd.clone(), |guest| guest.cwd),
            paths: self.env.paths.clone(),
            settings: self.pipeline.settings.clone(),
            session_file: facts.session_file.clone().unwrap_or_default(),
            remote: self.executor.remote(),
            can_ask: self.env.can_ask(),
            is_sandboxed: self.pipeline.is_model_confined(),
            run_abort: run.abort.clone(),
            run_end: run.end.clone(),
            request_id: responder.request_id(),
            steps,
            notices: Arc::default(),
        };
        let session = self.pipeline.session.clone();
        runtime::spawn_blocking(move || {
            let reply = answer(gate, &run, &session, &context);
            responder.respond(Answer { reply, notices: std::mem::take(&mut lock(&context.notices)) });
        });
    }
}

fn answer(gate: Gate, run: &Run, session: &SessionState, context: &CallContext) -> GateReply {
    match gate {
        Gate::Repair { calls } => {
            GateReply::Repair(calls.into_iter().map(|call| repair(call, context)).collect())
        }
        Gate::Call(call) => {
            run.started.get_or_init(|| context.broadcast(StepEvent::RunStart));
            GateReply::Call(admit(*call, session, context))
        }
        Gate::Spawn(spawn) => GateReply::Spawn(command::start(spawn, context)),
        Gate::Result(result) => GateReply::Result(finish(*result, session, context)),
        Gate::Request { texts } => {
            GateReply::Request(context.steps.iter().find_map(|step| step.redact_request(&texts, context)))
        }
        Gate::SessionStart { source } => {
            let mut notes = Vec::new();
            context.broadcast(StepEvent::SessionStart { source: &source, notes: &mut notes });
            GateReply::SessionStart(context.redact(notes.join("\n\n")))
        }
        Gate::TurnEnd {} => {
            context.broadcast(StepEvent::CallsOver);
            context.broadcast(StepEvent::TurnEnd);
            GateReply::Done
        }
        Gate::RunEnd {} => {
            run.end.cancel();
            context.broadcast(StepEvent::RunEnd);
            GateReply::Done
        }
        Gate::Settled {} => {
            context.broadcast(StepEvent::Settled);
            GateReply::Done
        }
        Gate::Stop {} => GateReply::Done,
    }
}

/// The mended input, or null.
fn repair(mut call: UncheckedCall, context: &CallContext) -> Value {
    let written = call.arguments.clone();
    context.schedule(..=Phase::Repair).iter().for_each(|(_, step)| step.repair(&mut call, context));
    if call.arguments == written { Value::Null } else { call.arguments }
}

fn finish(mut result: ToolResult, session: &SessionState, context: &CallContext) -> ResultChanges {
    let [content, details, structured] = result.parts().map(|part| part.clone());
    result.own_blocks = 0..content.as_array().map_or(0, Vec::len);
    result.notes = lock(&session.notes).remove(&result.call.tool_call_id).unwrap_or_default();
    for (phase, step) in context.schedule(Phase::Tool..Phase::Redact) {
        step.after(phase, &mut result, context);
    }
    // A nested call feeds a script, which would take added text for the tool's own.
    if let (None, Some(blocks)) = (&result.call.parent_tool_call_id, result.content.as_array_mut()) {
        let shift = usize::from(result.warning.is_some());
        result.own_blocks = shift..result.own_blocks.end + shift;
        blocks.splice(0..0, result.warning.take().map(text_block));
        blocks.extend(result.notes.drain(..).map(|note| text_block(format!("\n{note}"))));
    }
    for (phase, step) in context.schedule(Phase::Redact..) {
        step.after(phase, &mut result, context);
    }
    let changed = |before: Value, after: Value| (before != after).then_some(after);
    ResultChanges {
        content: changed(content, result.content),
        details: changed(details, result.details),
        structured_content: changed(structured, result.structured_content),
        abridgement: result.abridgement,
    }
}
