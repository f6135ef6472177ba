//! Telling the model, with a command's result, what the sandbox had to do with it.

use std::path::{Path, PathBuf};

use super::denied_paths::{self, DeniedAccess};
use super::hints;
use super::running::RunningCommand;
use super::tool_checks::{ADVICE, ToolChecks};
use crate::api::pipeline::CallContext;
use crate::base::runtime::lock;
use crate::base::{links, paths};
use crate::features::safety::sandbox::filesystem::git;
use crate::features::safety::sandbox::filesystem::places::{Access, Places};
use crate::features::safety::sandbox::network::proxy::Permissions;
use crate::features::safety::sandbox::rules::List;
use crate::features::safety::sandbox::rules::consent;
use crate::pi::gate::ToolResult;

const MOST_PATHS: usize = 10;

pub fn explain(access: Access, place: &Path) -> String {
    let why = match access {
        Access::Hidden => format!("is hidden, as a credential or by {}", List::DenyRead.key()),
        Access::Protected => {
            format!("is read-only, as a secret, settings or hooks, or by {}", List::DenyWrite.key())
        }
        Access::Sealed => {
            "is at the top of a folder of settings or start-up files, which commands cannot change, \
            though they can write in its other folders"
                .into()
        }
        Access::Unlisted | Access::Writable => format!("is not in {}", List::AllowWrite.key()),
    };
    format!("{} {why}", paths::display(place))
}

/// The paths that exist and have a mount which stops a rename.
fn guarded<'a>(places: &'a Places) -> impl Iterator<Item = &'a PathBuf> {
    let is_guarded = |path: &&PathBuf| places.access(path) != Access::Writable && path.exists();
    places.landmarks().into_iter().filter(is_guarded)
}

/// The places that an error may be about, the likeliest first.
fn suspects(error: &DeniedAccess, places: &Places, context: &CallContext) -> Vec<PathBuf> {
    let mut found: Vec<PathBuf> =
        error.paths.iter().map(|path| links::resolve(&paths::anchor(&context.cwd, path))).collect();
    if error.is_about_mount {
        let is_named = |place: &&Path| error.paths.iter().any(|path| place.ends_with(path));
        found.extend(guarded(places).flat_map(|path| path.ancestors()).filter(is_named).map(PathBuf::from));
    }
    found
}

/// Why a writable folder could not be renamed or removed.
fn explain_pin(suspects: &[PathBuf], places: &Places) -> Option<String> {
    suspects.iter().find_map(|folder| {
        let held = guarded(places).find(|path| path.starts_with(folder))?;
        let why = explain(places.access(held), held);
        Some(format!("{} cannot be renamed or removed as a whole, because {why}", paths::display(folder)))
    })
}

/// The hidden paths that git may have stumbled on.
fn hidden_from_git(places: &Places, context: &CallContext, output: &str) -> Vec<String> {
    let Some(repository) = git::Repository::around(&links::resolve(&context.cwd)) else { return Vec::new() };
    let is_here =
        |path: &&PathBuf| path.parent().and_then(git::Repository::around).as_ref() == Some(&repository);
    let hidden = guarded(places).filter(|path| places.access(path) == Access::Hidden).filter(is_here);
    let mut names: Vec<String> =
        hidden.filter_map(|path| Some(path.strip_prefix(repository.top()).ok()?.to_str()?.into())).collect();
    // A rebase names no file. The index holds its paths as text.
    let index = Some(repository.own.join("index")).filter(|index| index.is_file());
    let index = index.and_then(|index| std::fs::read(index).ok()).unwrap_or_default();
    let index = String::from_utf8_lossy(&index);
    names.retain(|name| {
        output.contains(name) || ["\0", "/"].iter().any(|end| index.contains(&format!("{name}{end}")))
    });
    names.sort_by_key(|name| !output.contains(name));
    if !output.contains("rebase") && !names.first().is_some_and(|name| output.contains(name)) {
        names.clear();
    }
    names.truncate(MOST_PATHS);
    names
}

impl ToolChecks {
    /// Notes the paths that the output complains of, where the sandbox is the cause. Returns what is writable now.
    fn diagnose(&self, output: &str, run: &RunningCommand, context: &CallContext) -> Option<String> {
        let mut errors = denied_paths::find(output).peekable();
        errors.peek()?;
        let policy = self.consent.policy();
        let (places, mut has_asked, mut opened) = (self.places(&policy), false, None);
        for error in errors {
            let suspects = suspects(&error, &places, context);
            let missing = places
                .missing_roots()
                .find_map(|root| Some((root, suspects.iter().find(|place| place.starts_with(root))?)));
            if let Some((root, place)) = missing.filter(|(root, place)| error.is_write || root != place) {
                lock(&self.wanted).add(root, error.is_about_folder || place != root);
                opened = Some(format!(
                    "{} is allowed but did not exist, and will now be made",
                    paths::display(root)
                ));
                continue;
            }
            let is_ours = |access: &Access| {
                *access == Access::Hidden || (error.is_write && *access != Access::Writable)
            };
            let mut judged = suspects.iter().map(|place| (places.access(place), place));
            let Some((access, place)) = judged.find(|(access, _)| is_ours(access)) else {
                let pin = error.is_about_mount.then(|| explain_pin(&suspects, &places));
                pin.flatten().inspect(|reason| run.note_refusal(reason));
                continue;
            };
            let entry = consent::entry_for(place, error.is_about_folder || place.is_dir())
                .filter(|_| access == Access::Unlisted);
            match entry.filter(|_| !std::mem::replace(&mut has_asked, true)) {
                Some(entry) => match self.ask_to_write(&entry, place, "A command", context) {
                    Ok(()) => {
                        lock(&self.wanted).add(place, entry.ends_with('/'));
                        opened = Some(format!("the user has now allowed writing to {entry}"));
                    }
                    Err(reason) => run.note_refusal(&reason),
                },
                None if Places::new(&self.consent.policy()).access(place) == Access::Writable
                    && access == Access::Unlisted => {}
                None => run.note_refusal(&explain(access, place)),
            }
        }
        opened
    }

    fn hints(&self, result: &ToolResult, output: &str, context: &CallContext) -> Vec<String> {
        let (policy, lower) = (self.consent.policy(), output.to_lowercase());
        let command = result.call.bash_command().unwrap_or_default();
        let mut found = hints::localhost(command, &lower, result.is_error, &policy.compiled().domains);
        found.extend(hints::git_settings(&lower));
        if hints::is_git_stuck(&lower) {
            let hidden = hidden_from_git(&self.places(&policy), context, output);
            found.extend((!hidden.is_empty()).then(|| hints::git_without(&hidden)));
        }
        found
    }

    pub fn amend_command(&self, result: &mut ToolResult, run: &RunningCommand, context: &CallContext) {
        // A nested call feeds a script, which would take added text for the command's own.
        if result.call.parent_tool_call_id.is_some() {
            return;
        }
        let output = result.text();
        let opened =
            self.diagnose(&output, run, context).map(|what| format!("{what}. Run the command again."));
        let refusals = std::mem::take(&mut *lock(&run.notes));
        let refused = (!refusals.is_empty()).then(|| format!("{}. {ADVICE}", refusals.join("; ")));
        let hints = self.hints(result, &output, context);
        hints.iter().for_each(|hint| consent::record(context, hint.split(". ").next().unwrap_or_default()));
        let notes: Vec<String> =
            opened.into_iter().chain(refused).chain(hints.into_iter().map(|hint| hint + ".")).collect();
        notes.iter().for_each(|note| result.append(&format!("[Sandbox: {note}]")));
    }
}
