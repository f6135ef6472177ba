//! The masks in a call's input: where their secrets are put back, and when the user is asked first.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::super::decision::{Layer, Objection};
use super::super::guard::{COMMIT_SECRET, SECRET, SHARE_SECRET};
use super::super::redact::quoting::Store;
use super::super::redact::{self, Hidden, Origin, Place, Source, Style, Use, quoting, substitute};
use super::Pass;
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

/// What a call gets in the place of the model's input.
pub struct Restored {
    pub input: Value,
    pub objections: Vec<Objection>,
    /// Each secret, with the files that it may be written to.
    pub uses: Vec<(Use, Vec<PathBuf>)>,
    /// For the model, after the result.
    pub cautions: BTreeSet<String>,
}

impl Hidden for Pass {
    fn has(&self, source: &Source) -> bool {
        match source {
            Source::File(file) => self.stages.iter().any(|stage| stage.hides_file(file)),
            Source::Variable(name) => self.stages.iter().any(|stage| stage.hides_variable(name)),
            Source::Output { is_sandboxed } => self.site.is_sandboxed && !is_sandboxed,
            Source::Message => false,
        }
    }
}

/// The JSON pointer of each string in `value` that has a run of a mask's fill, or a tag's digits.
fn suspects(value: &Value, pointer: String, found: &mut Vec<String>) {
    match value {
        Value::String(text) => found.extend(redact::may_hold_mask(text).then_some(pointer)),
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

impl Pass {
    /// A file's name can be masked too. Every layer must judge the real path.
    pub(super) fn restore_path(&self, call: &mut ToolCall) -> Result<bool, String> {
        let key = PATH_KEYS.iter().find(|key| call.input[key].as_str().is_some_and(redact::has_mask));
        let Some((key, path)) = key.and_then(|key| Some((*key, call.input[key].as_str()?))) else {
            return Ok(false);
        };
        let uses = self.any_redactor().resolve(path, None, self)?;
        call.input[key] = substitute(path, &uses, |used| used.value.clone()).into();
        Ok(true)
    }

    /// Masks from before redaction was switched off are still in the conversation, so this runs even then.
    /// An error is the reason to refuse the call.
    pub(super) fn restore(&self, call: &ToolCall) -> Result<Option<Restored>, String> {
        let mut pointers = Vec::new();
        // Our own tools pass their text to the user or to an agent, and a script's calls come here one by one.
        if !self.is_own_tool && call.tool_name != "codemode" {
            suspects(&call.input, String::new(), &mut pointers);
        }
        if pointers.is_empty() {
            return Ok(None);
        }
        let mut restored = Restored {
            input: call.input.clone(),
            objections: Vec::new(),
            uses: Vec::new(),
            cautions: BTreeSet::new(),
        };
        let (commands, target) = (call.commands(), call.written_path().map(|path| self.site.locate(path)));
        for pointer in pointers {
            let text = call.input.pointer(&pointer).and_then(Value::as_str).unwrap_or_default();
            let has_key = |keys: &str| pointer.split('/').any(|key| is_among(&normalize_key(key), keys));
            let last_key = pointer.rsplit('/').find(|key| key.parse::<usize>().is_err()).map(normalize_key);
            let command = commands.iter().find(|command| command.pointer.as_ref() == Some(&pointer));
            let is_prose = last_key.is_some_and(|key| is_among(&key, PROSE_KEYS));
            if command.is_none() && target.is_none() && is_prose {
                continue;
            }
            let uses = self.any_redactor().resolve(text, target.as_deref(), self)?;
            if uses.is_empty() {
                continue;
            }
            let mut of_target = target.iter().flat_map(|target| uses.iter().map(move |used| (used, target)));
            of_target.try_for_each(|(used, target)| self.any_redactor().check_in_file(text, used, target))?;
            // What stays in its own file keeps its meaning.
            let is_moved =
                |used: &&Use| target.as_ref().is_none_or(|file| !redact::holds(file, used.value.as_bytes()));
            let cautions = uses.iter().filter_map(|used| Some((used, used.caution(text, target.is_some())?)));
            restored.cautions.extend(cautions.filter(|(used, _)| is_moved(used)).map(|(_, caution)| caution));
            let real = if let Some(command) = command {
                self.restore_command(call, text, &self.folder_of(command), uses, &mut restored)?
            } else if call.tool_name == "grep" && pointer == "/pattern" && call.input["literal"] != true {
                restored.uses.extend(uses.iter().map(|used| (used.clone(), Vec::new())));
                substitute(text, &uses, |used| regex::escape(&used.value))
            } else {
                if target.is_none() && (has_key(CODE_KEYS) || !commands.is_empty() && text.contains(' ')) {
                    uses.iter().try_for_each(|used| quoting::check_in_code(text, used))?;
                }
                let is_expected = target.is_some() || call.schema.is_null() || has_key(SECRET_KEYS);
                if !is_expected && uses.iter().any(|used| used.style != Style::Entropy) {
                    restored.objections.push(Objection::of(SHARE_SECRET));
                }
                restored.uses.extend(uses.iter().map(|used| (used.clone(), Vec::from_iter(target.clone()))));
                substitute(text, &uses, |used| used.value.clone())
            };
            restored.input.pointer_mut(&pointer).into_iter().for_each(|place| *place = real.clone().into());
        }
        restored.objections.extend(self.commit_objection(&restored.uses));
        Ok((!restored.uses.is_empty()).then_some(restored))
    }

    fn restore_command(
        &self,
        call: &ToolCall,
        command: &str,
        cwd: &Path,
        uses: Vec<Use>,
        restored: &mut Restored,
    ) -> Result<String, String> {
        let is_bash = call.tool_name == "bash" && self.rules.config.is_shell_bash;
        let placed = quoting::place(command, &uses, is_bash)?;
        // What entropy alone has found may be a harmless id, so it is never the reason for a block.
        let is_guess = uses.iter().all(|used| used.style == Style::Entropy);
        let marked = self.judge_command(&substitute(command, &uses, |_| SECRET.to_string()), cwd);
        restored.objections.extend(self.judge_command(&placed.command, cwd));
        restored.objections.extend(
            marked.into_iter().map(|found| Objection { is_final: found.is_final && !is_guess, ..found }),
        );
        let written = self.with_guard(|guard| guard.files_of(&placed.command, cwd)).written;
        for (used, store) in uses.into_iter().zip(placed.stores) {
            let in_code = redact::paths_in_code(command).map(|path| paths::anchor(cwd, path));
            let targets = match store {
                Store::Nowhere => Vec::new(),
                Store::Output => written.clone(),
                Store::NamedFiles => written.iter().cloned().chain(in_code).collect(),
                Store::File(name) => vec![cwd.join(name)],
                Store::History => vec![cwd.join(COMMIT_MESSAGE)],
            };
            restored.uses.push((used, targets));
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

    fn commit_objection(&self, uses: &[(Use, Vec<PathBuf>)]) -> Option<Objection> {
        let redactor = self.any_redactor();
        let (source, target) = redactor.first_exposure(uses)?;
        let target =
            if target.ends_with(COMMIT_MESSAGE) { COMMIT_MESSAGE.into() } else { paths::display(target) };
        let reason = format!(
            "This puts a secret from {source} into {target}, which Git would keep; refer to an environment variable instead"
        );
        Some(Objection::ask(Layer::Guard, COMMIT_SECRET.name, reason))
    }

    /// Where the call's result comes from. Learns the secrets that it may show without their names.
    pub(super) fn origin_of(&self, call: &ToolCall) -> Origin {
        let (path, commands) = (call.path().map(|path| self.site.locate(path)), call.commands());
        let mut origin = Origin::new(match &path {
            Some(file) if commands.is_empty() && !file.is_dir() => Place::File(file.clone()),
            folder => Place::Output {
                cwd: folder.clone().filter(|_| commands.is_empty()).unwrap_or(self.site.cwd.clone()),
                is_sandboxed: self.site.is_sandboxed,
            },
        });
        if !self.rules.config.switches.redaction_enabled {
            return origin;
        }
        // A whole file names its own secrets, and a new one has only those that the call uses.
        let is_partial = ["offset", "limit"].iter().any(|key| !call.input[key].is_null());
        let is_whole = call.tool_name == "read" && !is_partial || call.tool_name == "write";
        origin.written.extend(path.clone().filter(|_| call.written_path().is_some()));
        origin.named.extend(path.filter(|_| !is_whole));
        for command in &commands {
            let files = self.with_guard(|guard| guard.files_of(&command.text, &self.folder_of(command)));
            let in_code = redact::paths_in_code(&command.text);
            origin.named.extend(
                files
                    .named
                    .into_iter()
                    .chain(in_code.map(|path| paths::anchor(&self.folder_of(command), path))),
            );
            origin.written.extend(files.written);
            origin.commands += &command.text;
        }
        self.any_redactor().prepare(&mut origin, &paths::home());
        origin
    }
}
