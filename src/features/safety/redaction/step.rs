//! Redaction in the tool pipeline: of a command's output, of a result, and of each request to a provider.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, OnceLock};

use super::history::ENTRY_TYPE;
use super::mask::{blank, has_mask};
use super::origin::paths_in_code;
use super::unmask::{self, Uses};
use super::{EXPLANATION, Origin, Place, Redactor, Stream, environment, strings};
use crate::api::pipeline::{
    CallContext, Files, Layer, Objection, Outcome, OutputFilter, PendingCall, Phase, Piece, Step, StepEvent,
};
use crate::base::paths;
use crate::base::runtime::lock;
use crate::pi::calls;
use crate::pi::gate::{MaskedRequest, MaskedText, RequestText, ToolCall, ToolResult};

/// One session's.
#[derive(Default)]
pub struct Redaction {
    redactor: OnceLock<Mutex<Redactor>>,
    /// By call, until its result or its refusal.
    calls: Mutex<HashMap<String, OpenCall>>,
}

struct OpenCall {
    origin: Origin,
    uses: Uses,
}

impl Redaction {
    fn redactor(&self, context: &CallContext) -> MutexGuard<'_, Redactor> {
        lock(self.redactor.get_or_init(|| {
            let mut redactor = Redactor::new(environment(), context.paths.mask_key());
            redactor.resume(&context.session_file);
            redactor.into()
        }))
    }

    /// Does `work` unless redaction is off. Where its secrets were found gets into the session file before
    /// their masks do.
    fn if_on<T>(&self, context: &CallContext, work: impl FnOnce(&mut Redactor) -> T) -> Option<T> {
        let mut redactor = context.settings.switches.redaction_enabled.then(|| self.redactor(context))?;
        let done = work(&mut redactor);
        save(&mut redactor, context);
        Some(done)
    }

    /// Masks from before redaction was switched off are still in the conversation, so this runs even then.
    fn unmask(&self, pending: &mut PendingCall, context: &CallContext) -> Result<(), String> {
        let mut origin = origin_of(&pending.call, pending.files.clone(), context);
        self.if_on(context, |redactor| {
            redactor.prepare(&mut origin, &paths::home());
            strings(&pending.call.input).for_each(|text| redactor.note_own(text, &origin.written));
        });
        let uses = unmask::input(pending, &mut self.redactor(context), context)?;
        lock(&self.calls).insert(pending.call.tool_call_id.clone(), OpenCall { origin, uses });
        Ok(())
    }

    fn remask_input(&self, call: &mut ToolCall, context: &CallContext) {
        let open = lock(&self.calls).remove(&call.tool_call_id);
        let mut open = open.unwrap_or_else(|| {
            let files = call
                .commands()
                .iter()
                .map(|command| context.analyze(&command.text, &context.folder_of(command)).files);
            let (named, written): (Vec<_>, Vec<_>) = files.map(|files| (files.named, files.written)).unzip();
            let files = Files { named: named.concat(), written: written.concat(), ..Files::default() };
            OpenCall { origin: origin_of(call, files, context), uses: Vec::new() }
        });
        self.if_on(context, |redactor| {
            // The call may have changed the files that were searched before it.
            redactor.prepare(&mut open.origin, &paths::home());
            if !open.uses.is_empty() {
                redactor.redact_json(call.input_mut(), &open.origin);
            }
        });
        lock(&self.calls).insert(call.tool_call_id.clone(), open);
    }
}

fn save(redactor: &mut Redactor, context: &CallContext) {
    if let Some(entry) = redactor.take_entry() {
        context.remote.post(|cx| cx.pi.invoke(calls::append_entry(ENTRY_TYPE, entry)));
    }
}

fn record_masks(tool: &str, subject: &str, context: &CallContext) {
    context.record(Outcome::Masked, Layer::Redaction, "secrets", tool, subject);
}

/// Where the call's result comes from. `files` are those of its commands.
fn origin_of(call: &ToolCall, files: Files, context: &CallContext) -> Origin {
    let (path, commands) = (call.path().map(|path| context.locate(path)), call.commands());
    let mut origin = Origin::new(match &path {
        Some(file) if commands.is_empty() && !file.is_dir() => Place::File(file.clone()),
        folder => Place::Output {
            cwd: folder.clone().filter(|_| commands.is_empty()).unwrap_or(context.cwd.clone()),
            is_sandboxed: context.is_sandboxed,
        },
    });
    // A whole file names its own secrets, and a new one has only those that the call uses.
    let is_partial = ["offset", "limit"].iter().any(|key| !call.input[key].is_null());
    let is_whole = call.tool_name == "read" && !is_partial || call.tool_name == "write";
    origin
        .written
        .extend(path.clone().filter(|_| call.written_path().is_some()).into_iter().chain(files.written));
    origin.named.extend(path.filter(|_| !is_whole).into_iter().chain(files.named));
    for command in commands {
        let folder = context.folder_of(command);
        origin.named.extend(paths_in_code(&command.text).map(|path| paths::anchor(&folder, path)));
        origin.commands += &command.text;
    }
    origin
}

impl Step for Redaction {
    fn phases(&self) -> &'static [Phase] {
        &[Phase::Prepare, Phase::Unmask, Phase::Remask, Phase::Redact]
    }

    fn before(&self, phase: Phase, pending: &mut PendingCall, context: &CallContext) -> Result<(), String> {
        let done = if phase == Phase::Prepare {
            pending.scripts.iter_mut().for_each(|(script, _)| *script = blank(script));
            unmask::path(&mut pending.call, &mut self.redactor(context), context)
        } else {
            self.unmask(pending, context)
        };
        pending.object(done.err().map(|reason| Objection::block(Layer::Redaction, "unusable mask", reason)));
        Ok(())
    }

    fn after(&self, phase: Phase, result: &mut ToolResult, context: &CallContext) {
        if phase == Phase::Remask {
            return self.remask_input(&mut result.call, context);
        }
        let open = lock(&self.calls).remove(&result.call.tool_call_id);
        let origin = open.map(|open| open.origin).unwrap_or_default();
        let masked =
            self.if_on(context, |redactor| result.parts().map(|part| redactor.redact_json(part, &origin)));
        if masked.is_some_and(|masked| masked.contains(&true)) {
            record_masks(&result.call.tool_name, &result.call.subject(), context);
        }
    }

    fn handle(&self, event: &mut StepEvent, context: &CallContext) {
        let StepEvent::Decided { call_id, is_admitted } = *event else { return };
        let open = lock(&self.calls).remove(call_id);
        let Some(mut open) = open.filter(|_| is_admitted) else { return };
        if !open.uses.is_empty() {
            let mut redactor = self.redactor(context);
            open.uses.iter().for_each(|(used, targets)| redactor.note_use(used, targets, &mut open.origin));
            save(&mut redactor, context);
        }
        lock(&self.calls).insert(call_id.into(), open);
    }

    fn conceal(&self, text: &mut String) {
        self.redactor.get().inspect(|redactor| lock(redactor).conceal(text));
    }

    fn redact(&self, text: &mut String, context: &CallContext) {
        if !text.is_empty() {
            self.if_on(context, |redactor| *text = redactor.redact(text, &Origin::default()).into());
        }
    }

    fn redact_output<'a>(&'a self, call_id: &str, context: &'a CallContext) -> Option<OutputFilter<'a>> {
        let origin = lock(&self.calls).get(call_id).map(|open| open.origin.clone());
        let mut stream = Stream::new(origin.unwrap_or_default());
        Some(Box::new(move |piece| {
            if !context.settings.switches.redaction_enabled {
                return if let Piece::Output(bytes) = piece { bytes.into() } else { Vec::new() };
            }
            let mut redactor = self.redactor(context);
            match piece {
                Piece::Output(bytes) => stream.push(bytes, &mut redactor),
                Piece::Pause => stream.pause(&redactor),
                Piece::End => {
                    let rest = stream.finish(&mut redactor);
                    if stream.has_masked() {
                        record_masks("bash", "output", context);
                    }
                    rest
                }
            }
        }))
    }

    fn redact_request(&self, texts: &[RequestText], context: &CallContext) -> Option<MaskedRequest> {
        // Also while redaction is off: the session file now holds only what came before this run.
        drop(self.redactor(context));
        self.if_on(context, |redactor| {
            for text in texts {
                if let RequestText::Own(own) = text {
                    strings(own).for_each(|text| redactor.note_own(text, &[]));
                }
            }
            // The user's own commands print bare values too.
            if texts.iter().any(|text| matches!(text, RequestText::Message(_))) {
                redactor.search_usual_files(&context.cwd, &paths::home());
            }
        });
        let answer = |text: &RequestText| {
            let (text, place) = match text {
                RequestText::Message(text) => (text, Place::Message),
                RequestText::Result(text) => (text, Place::JudgedResult),
                RequestText::Own(_) => return MaskedText::default(),
            };
            let masked = context.settings.switches.redaction_enabled.then(|| {
                let mut redactor = self.redactor(context);
                if place == Place::Message {
                    redactor.recognize(text);
                }
                redactor.redact(text, &Origin::new(place))
            });
            match masked {
                Some(Cow::Owned(masked)) => MaskedText { text: Some(masked), has_mask: true },
                _ => MaskedText { text: None, has_mask: has_mask(text) },
            }
        };
        let answers: Vec<MaskedText> = texts.iter().map(answer).collect();
        if answers.iter().any(|answer| answer.text.is_some()) {
            record_masks("request", "to the model", context);
        }
        save(&mut self.redactor(context), context);
        Some(MaskedRequest { texts: answers, explanation: EXPLANATION })
    }
}
