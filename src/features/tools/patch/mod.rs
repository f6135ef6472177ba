//! The `patch` tool, which stands in for pi's `edit`, and the refusal to change a file that someone else has
//! changed since the model saw it.

mod anchor;
mod builtin;
mod diff;
mod disk;
mod document;
mod lines;
mod locate;
mod loose;
mod mapped;
mod near;
mod plan;
mod rewrite;
mod rewriters;
mod seen_files;
#[cfg(test)]
mod tests;

use std::ffi::OsStr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, ensure};
use schemars::JsonSchema;
use serde::Deserialize;

pub use self::plan::Edit;
pub use self::rewrite::rewrite;
use self::seen_files::SeenFiles;
use crate::api::{Context, Declare, Event, Feature, Finding, Pipeline, Severity, Tool, ToolOutput, ToolUse};
use crate::base::{paths, runtime};
use crate::pi::protocol::PiEvent;

const LONGEST_SEARCH: Duration = Duration::from_secs(20);

const SWITCH: &str = "wishcraft.patch.enabled";

#[derive(Deserialize, JsonSchema)]
struct Params {
    path: String,
    edits: Vec<Edit>,
}

#[derive(Default)]
pub struct Patch {
    is_enabled: bool,
    seen_files: Arc<SeenFiles>,
    session: String,
}

impl Feature for Patch {
    fn declare(declare: &mut Declare<Self>) {
        declare.toggle(SWITCH, "Give the model `patch` in the place of `edit`, and refuse to change a file that someone else has changed since it was read.");
        declare.check(|_, cx| {
            let mut lists =
                cx.env.args.lasting.windows(2).filter(|pair| pair[0] == "--tools" || pair[0] == "-t");
            let names =
                |list: &OsStr, tool| list.to_string_lossy().split(',').any(|name| name.trim() == tool);
            let is_alone = lists.any(|pair| names(&pair[1], "patch") && !names(&pair[1], "edit"));
            let is_missing = is_alone && !cx.session().facts.tool_owners.contains_key("patch");
            Vec::from_iter(is_missing.then(|| {
                Finding::new(Severity::Warning, "tools", "patch works through edit, so name both in --tools")
            }))
        });
        declare.tool(
            "patch",
            "Replace text in a file, in the place of `edit`",
            Self::offer,
            |patch, call, _| {
                let seen_files = patch.seen_files.clone();
                call.spawn(move |call| run(call, &seen_files));
            },
        );
    }

    fn handle(&mut self, event: &Event, cx: &mut Context) {
        match event {
            Event::Settings => {
                let was_enabled = std::mem::replace(&mut self.is_enabled, cx.config.is_on(SWITCH));
                if was_enabled != self.is_enabled {
                    self.set_step(&mut cx.pipeline);
                }
            }
            Event::Facts if cx.session().facts.session_id != self.session => self.enter_session(cx),
            Event::Pi(PiEvent::ToolExecutionEnd { tool_call_id, .. }) if self.is_enabled => {
                let (seen_files, id) = (self.seen_files.clone(), tool_call_id.clone());
                runtime::spawn_blocking(move || seen_files.end_call(&id));
            }
            _ => {}
        }
    }
}

impl Patch {
    fn offer(&mut self, _: &mut Context) -> Option<Tool> {
        let tool = Tool::new::<Params>(
            "Edit a file by replacing text. Each old_str must match one place in the original file, and edits must \
            not overlap. All edits apply, or none.",
        );
        let tool = tool.snippet("Replace text in a file, in one or more places").guidelines(&[
            "Use patch for targeted changes, with all of a file's edits in one call. Keep old_str short; if it repeats, \
            add an anchor.",
        ]);
        self.is_enabled.then(|| tool.in_place_of_edit(&[("old_str", "oldText"), ("new_str", "newText")]))
    }

    fn enter_session(&mut self, cx: &mut Context) {
        let facts = &cx.session().facts;
        self.session.clone_from(&facts.session_id);
        self.seen_files =
            Arc::new(SeenFiles::new(facts.session_file.clone(), cx.env.paths.cache.join("seen")));
        self.set_step(&mut cx.pipeline);
    }

    fn set_step(&self, pipeline: &mut Pipeline) {
        pipeline.set_step(self.is_enabled.then(|| self.seen_files.clone()));
    }
}

fn run(call: &ToolUse, seen_files: &SeenFiles) -> Result<ToolOutput> {
    let Params { path, edits } = call.input()?;
    let deadline = Instant::now() + LONGEST_SEARCH;
    let proceed = || {
        ensure!(!call.cancel.is_cancelled(), "The call was stopped.");
        ensure!(
            Instant::now() < deadline,
            "The search took longer than {LONGEST_SEARCH:?}. Send fewer edits."
        );
        Ok(())
    };
    let apply = || {
        let (file, mut hashes) = (paths::locate(&call.cwd, &path), seen_files.open());
        let bytes = disk::read(&file)?;
        let file = file.canonicalize()?;
        ensure!(!hashes.is_stale(&file, || Some(seen_files::hash(&[&bytes]))), seen_files::STALE);
        rewrite::rewrite(&path, &bytes, &edits, &proceed, |pieces| {
            disk::replace(&file, &bytes, pieces)?;
            hashes.note(&file, seen_files::hash(pieces));
            Ok(())
        })
    };
    let done = apply().map_err(|error: anyhow::Error| anyhow!("{path} was not changed. {error:#}"))?;
    let mut text = format!("Successfully replaced {} block(s) in {path}.", edits.len());
    if !done.loose.is_empty() {
        let outcome = match done.is_builtin {
            true => "the lines now have plain spaces, quotes and dashes",
            false => "the file's indentation was kept",
        };
        text += &format!(" edits{:?} matched apart from spacing or punctuation; {outcome}.", done.loose);
    }
    Ok(ToolOutput::text(text).details(serde_json::to_value(done.details)?))
}
