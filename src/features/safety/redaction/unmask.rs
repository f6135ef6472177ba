//! The masks in a call's input: where their secrets are put back, and when the user is asked first.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::mask::{has_mask, may_hold_mask};
use super::origin::paths_in_code;
use super::quoting::{self, Store};
use super::restore::{Hidden, Use, substitute};
use super::source::{self, Source};
use super::{Redactor, Style};
use crate::api::pipeline::{
    COMMIT_SECRET, CallContext, Layer, Objection, PendingCall, SECRET, SHARE_REASON, SHARE_SECRET,
};
use crate::base::text::is_among;
use crate::base::{paths, store};
use crate::pi::commands::{normalize_key, own_members};
use crate::pi::gate::{CORE_TOOLS, PATH_KEYS, ToolCall};

/// What goes to a person or another model, for whom the mask is the right thing. Keys are compared as in
/// `normalize_key`.
const PROSE_KEYS: &str = "task tasks prompt systemprompt message question description summary title subject \
    note notes reason goal instructions comment thought context label name";
/// Where a tool expects a secret, so that handing it one is what the user set it up for.
const SECRET_KEYS: &str =
    "env environment headers auth authorization password passphrase token secret apikey";
const CODE_KEYS: &str = "code script source sql query expression";
/// It is judged as a new file of this name would be.
const COMMIT_MESSAGE: &str = "a commit's message";

/// Each secret, with the files that it may be written to.
pub type Uses = Vec<(Use, Vec<PathBuf>)>;

struct Unmasker<'a> {
    redactor: &'a mut Redactor,
    context: &'a CallContext,
    call: &'a ToolCall,
    objections: Vec<Objection>,
    uses: Uses,
    /// For the model, after the result.
    cautions: BTreeSet<String>,
}

impl Hidden for CallContext {
    fn has(&self, source: &Source) -> bool {
        match source {
            Source::File(file) => self.steps.iter().any(|step| step.hides_file(file)),
            Source::Variable(name) => self.steps.iter().any(|step| step.hides_variable(name)),
            Source::Output { is_sandboxed } => self.is_sandboxed && !is_sandboxed,
            Source::Message => false,
        }
    }
}

/// The JSON pointer of each string in `value` that has a run of a mask's fill, or a tag's digits.
fn suspects(value: &Value, pointer: String, found: &mut Vec<String>) {
    match value {
        Value::String(text) => found.extend(may_hold_mask(text).then_some(pointer)),
        Value::Array(items) => {
            items
                .iter()
                .enumerate()
                .for_each(|(index, item)| suspects(item, format!("{pointer}/{index}"), found));
        }
        _ => own_members(value, &pointer, CORE_TOOLS)
            .for_each(|(_, member, pointer)| suspects(member, pointer, found)),
    }
}

/// A file's name can be masked too. Every layer must judge the real path.
pub fn path(call: &mut ToolCall, redactor: &mut Redactor, context: &CallContext) -> Result<(), String> {
    let masked = |key: &&'static str| Some((*key, call.input[key].as_str().filter(|path| has_mask(path))?));
    if let Some((key, path)) = PATH_KEYS.iter().find_map(masked) {
        let real = substitute(path, &redactor.resolve(path, None, context)?, |used| used.value.clone());
        call.input_mut()[key] = real.into();
    }
    Ok(())
}

/// Puts the secrets into the rest of the input. An error is the reason to refuse the call.
pub fn input(
    pending: &mut PendingCall,
    redactor: &mut Redactor,
    context: &CallContext,
) -> Result<Uses, String> {
    let (call, mut pointers) = (&pending.call, Vec::new());
    // Our own tools pass their text to the user or to an agent, and a script's calls come here one by one.
    if !context.is_own_tool && call.tool_name != "codemode" {
        suspects(&call.input, String::new(), &mut pointers);
    }
    let (objections, uses, cautions) = Default::default();
    let (mut unmasker, mut input) = (Unmasker { redactor, context, call, objections, uses, cautions }, None);
    for pointer in pointers {
        if let Some(real) = unmasker.restore(&pointer)? {
            let place = input.get_or_insert_with(|| call.input.clone()).pointer_mut(&pointer);
            *place.expect("the pointer was found in this input") = real.into();
        }
    }
    unmasker.objections.extend(unmasker.commit_objection());
    let Unmasker { objections, uses, cautions, .. } = unmasker;
    pending.object(objections.into_iter().filter(|_| context.settings.switches.guard_enabled));
    pending.notes.extend(cautions);
    // A rewritten input would lose the secrets.
    pending.is_fixed |= input.is_some();
    pending.unmasked = input;
    Ok(uses)
}

impl Unmasker<'_> {
    /// The text at `pointer` with its secrets, if it is to have any.
    fn restore(&mut self, pointer: &str) -> Result<Option<String>, String> {
        let (call, context) = (self.call, self.context);
        let text = call.input.pointer(pointer).and_then(Value::as_str).unwrap_or_default();
        let target = call.written_path().map(|path| context.locate(path));
        let has_key = |keys: &str| pointer.split('/').any(|key| is_among(&normalize_key(key), keys));
        let last_key = pointer.rsplit('/').find(|key| key.parse::<usize>().is_err()).map(normalize_key);
        let command = call.commands().iter().find(|command| command.pointer.as_deref() == Some(pointer));
        if command.is_none() && target.is_none() && last_key.is_some_and(|key| is_among(&key, PROSE_KEYS)) {
            return Ok(None);
        }
        let uses = self.redactor.resolve(text, target.as_deref(), context)?;
        if uses.is_empty() {
            return Ok(None);
        }
        if let Some(target) = &target {
            uses.iter().try_for_each(|used| self.redactor.check_in_file(text, used, target))?;
        }
        // What stays in its own file keeps its meaning.
        let is_moved =
            |used: &Use| target.as_ref().is_none_or(|file| !source::holds(file, used.value.as_bytes()));
        let caution = |used: &Use| used.caution(text, target.is_some()).filter(|_| is_moved(used));
        self.cautions.extend(uses.iter().filter_map(caution));
        if let Some(command) = command {
            return self.restore_command(text, &context.folder_of(command), uses).map(Some);
        }
        if call.tool_name == "grep" && pointer == "/pattern" && call.input["literal"] != true {
            self.uses.extend(uses.iter().map(|used| (used.clone(), Vec::new())));
            return Ok(Some(substitute(text, &uses, |used| regex::escape(&used.value))));
        }
        if target.is_none() && (has_key(CODE_KEYS) || !call.commands().is_empty() && text.contains(' ')) {
            uses.iter().try_for_each(|used| quoting::check_in_code(text, used))?;
        }
        let is_expected = target.is_some() || call.schema.is_null() || has_key(SECRET_KEYS);
        if !is_expected && uses.iter().any(|used| used.style != Style::Entropy) {
            self.objections.push(Objection::ask(Layer::Guard, SHARE_SECRET, SHARE_REASON));
        }
        self.uses.extend(uses.iter().map(|used| (used.clone(), Vec::from_iter(target.clone()))));
        Ok(Some(substitute(text, &uses, |used| used.value.clone())))
    }

    fn restore_command(&mut self, command: &str, cwd: &Path, uses: Vec<Use>) -> Result<String, String> {
        let (call, context) = (self.call, self.context);
        let is_bash = call.tool_name == "bash" && context.settings.is_shell_bash;
        let placed = quoting::place(command, &uses, is_bash)?;
        // What entropy alone has found may be a harmless id, so it is never the reason for a block.
        let is_guess = uses.iter().all(|used| used.style == Style::Entropy);
        let marked = context.analyze(&substitute(command, &uses, |_| SECRET.to_string()), cwd).objections;
        let real = context.analyze(&placed.command, cwd);
        self.objections.extend(real.objections);
        self.objections.extend(
            marked.into_iter().map(|found| Objection { is_final: found.is_final && !is_guess, ..found }),
        );
        let written = real.files.written;
        for (used, store) in uses.into_iter().zip(placed.stores) {
            let in_code = paths_in_code(command).map(|path| paths::anchor(cwd, path));
            let targets = match store {
                Store::Nowhere => Vec::new(),
                Store::Output => written.clone(),
                Store::NamedFiles => written.iter().cloned().chain(in_code).collect(),
                Store::File(name) => vec![cwd.join(name)],
                Store::History => vec![cwd.join(COMMIT_MESSAGE)],
            };
            self.uses.push((used, targets));
        }
        if call.tool_name == "bash" {
            Ok(placed.command)
        } else {
            Self::behind_a_file(&placed.command, command)
        }
    }

    /// Another tool may show or store its command, so it gets one that reads the real one from our memory.
    fn behind_a_file(real: &str, masked: &str) -> Result<String, String> {
        let file = store::unnamed(real.as_bytes()).ok();
        let path = file.as_ref().and_then(crate::sys::descriptor_path);
        let path = path.filter(|path| path.exists()).ok_or(
            "This tool may show or store its command, so no secret can go into it. Use bash, or have the command \
            read the secret from its file",
        )?;
        // It is never closed: the tool may restart the command, and the number must not come to mean another file.
        std::mem::forget(file);
        Ok(format!(". {} # {}", path.display(), masked.replace(['\n', '\r'], " ")))
    }

    fn commit_objection(&self) -> Option<Objection> {
        let (source, target) = self.redactor.first_exposure(&self.uses)?;
        let target =
            if target.ends_with(COMMIT_MESSAGE) { COMMIT_MESSAGE.into() } else { paths::display(target) };
        let reason = format!(
            "This puts a secret from {source} into {target}, which Git would keep; refer to an environment variable instead"
        );
        Some(Objection::ask(Layer::Guard, COMMIT_SECRET, reason))
    }
}
