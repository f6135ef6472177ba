//! Running an agent state: a pi child that ends its work by calling `finish`.

use std::fmt::Write;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use serde_json::{Value, json};

use super::Shared;
use super::live::LiveFile;
use super::task::Task;
use crate::base::store;
use crate::features::agents::charts::cast::Part;
use crate::features::agents::charts::chart::State;
use crate::features::agents::charts::engine::record::{Fact, Record};
use crate::features::agents::charts::engine::render::Supply;
use crate::features::agents::charts::{finish, steering};
use crate::pi::briefing::Briefing;
use crate::services::agent::{Agent, Event, Inherited, Spec};

const CORRECTIONS: usize = 2;

/// Each try has a file of its own, so no fork or rewind finds a conversation changed.
fn session_name(branch: &str, state: &State, seq_id: u64) -> String {
    format!("sessions/{branch}/{seq_id}-{:.60}.jsonl", state.name)
}

pub(super) fn session_ref(shared: &Shared, branch: &str, state: &State, invocation: &Record) -> Record {
    let plan = |part: &Part| json!({ "agent": part.name, "model": part.model, "thinking": part.thinking, "tools": part.tools.allowed });
    Record {
        text: Some(session_name(branch, state, invocation.seq_id)),
        value: shared.config.cast.parts.get(&state.path).map(plan).map(Box::new),
        ..Record::new(Fact::SessionRef, &invocation.state)
    }
}

pub fn perform(task: &Task) -> Result<Record> {
    let (run, config) = (&task.shared.run, &task.shared.config);
    let part = config.cast.parts.get(&task.state().path).context("its agent has no definition")?;
    let session = run.file(&session_name(&task.branch, task.state(), task.seq_id));
    let mut message = opening(task, &session)?;
    // Its directory is the workspace, where earlier agents can write. Nothing there may load as an extension.
    let mut inherited: Inherited = config.inherited.clone();
    inherited.is_trusted = Some(false);
    let mut agent = Agent::start(&inherited, &spec(task, part, &session))?;
    let handle = agent.handle();
    task.inbox.attach(handle.clone(), &session);
    crate::base::runtime::on_cancel(&task.cancel, move || handle.stop());
    let (mut corrections, live) = (0..CORRECTIONS, LiveFile::new(steering::live_file(&session)));
    loop {
        task.inbox.add_to(&mut message);
        let mut finished = None;
        let outcome = agent.prompt(&message, |event| {
            live.follow(&event);
            match event {
                Event::Heard(heard) => {
                    task.inbox.note_heard(&heard);
                    // One that came just before this prompt found nobody listening.
                    task.inbox.deliver();
                }
                Event::ToolEnd { name, details, is_error: false, .. } if name == finish::NAME => {
                    finished = Some(details)
                }
                // A question is refused by being dropped.
                _ => {}
            }
        });
        let claim = finished.ok_or_else(|| anyhow!("`finish` was not called"));
        let fault = match claim.and_then(|said| {
            task.complete(said["event"].as_str().unwrap_or_default(), said.get("output").cloned())
        }) {
            Ok(record) => return Ok(record),
            Err(fault) => fault,
        };
        if let Some(cause) = outcome.failure() {
            bail!("agent `{}` failed: {cause}", part.name);
        } else if corrections.next().is_none() {
            bail!("agent `{}` did not finish, even when told twice: {fault:#}", part.name);
        }
        message = format!("This step is not done: {fault:#}.\nPut that right, then call `finish`.");
    }
}

fn spec(task: &Task, part: &Part, session: &Path) -> Spec {
    let (project, workspace) = (&task.shared.run.meta.work_dir, &task.workspace.folder);
    let place = format!(
        "You are one step of a workflow, and nobody is there to answer questions.\n\
         Your working directory, {}, is this run's own workspace. It is not a checkout: it holds only what earlier steps wrote.\n\
         The project is at {}. Reach it by absolute path; a change there is real, and no rewind undoes it.",
        workspace.display(),
        project.display(),
    ) + &part.skills_text;
    let replaces = part.replaces_prompt && !part.system_prompt.is_empty();
    let briefing = Briefing {
        system_prompt: replaces.then(|| part.system_prompt.clone()),
        appended_prompt: if replaces {
            place
        } else {
            format!("{}\n\n{place}", part.system_prompt).trim().into()
        },
        can_ask: false,
        notes: finish::notes(&task.events, task.state().reply()),
    };
    let folders = [("HYPERCHART_PROJECT_DIR", project), ("HYPERCHART_BRANCH_WORKSPACE", workspace)];
    Spec {
        directory: workspace.clone(),
        session: session.into(),
        model: part.model.clone(),
        thinking: part.thinking.clone(),
        tools: part.tools.clone(),
        extensions: part.extensions.clone(),
        more_extensions: task.shared.config.cast.extensions.clone(),
        briefing,
        env: folders.map(|(name, folder)| (name.into(), folder.to_string_lossy().into())).into(),
        deadline: part.timeout_ms.map(Duration::from_millis),
        ..Spec::default()
    }
    .with_shell_for(&part.skills)
}

/// The first message. It also gives the session the conversation that it goes on from.
fn opening(task: &Task, session: &Path) -> Result<String> {
    let rejection =
        task.rejection.as_ref().map(|(_, reason)| format!("A check rejected the last attempt: {reason}"));
    let earlier = task.earlier_session.as_ref().map(|name| task.shared.run.file(name));
    let goes_on = earlier.filter(|file| file.exists() && (rejection.is_some() || task.reentry.is_some()));
    let mut parts = Vec::new();
    if session.exists() {
        parts.push("You were interrupted. See what is done already, and carry on with this:".to_owned());
    } else if let Some(earlier) = &goes_on {
        copy_session(earlier, session, &task.workspace.folder)?;
    }
    match goes_on {
        Some(_) => parts.extend(rejection.or(task.reentry.clone())),
        None => parts.extend(task.assignment.clone().into_iter().chain(rejection)),
    }
    parts.push(terms(task)?);
    Ok(parts.join("\n\n"))
}

fn terms(task: &Task) -> Result<String> {
    let mut text = String::new();
    for (at, read) in task.reads.iter().enumerate() {
        text += if at == 0 { "Read first:\n" } else { "" };
        match read {
            Supply::Text(path) => writeln!(text, "- {path}")?,
            Supply::Part(pin, path) => {
                writeln!(text, "- `{}` of {}, which is: {}", path.join("."), pin.path, task.part(pin, path)?)?
            }
        }
    }
    for (at, file) in task.deliverables.iter().enumerate() {
        text += if at == 0 { "Write, in your working directory:\n" } else { "" };
        let shape =
            file.shape.as_ref().map(|shape| format!(", as JSON with this schema: {}", shape.nested_at("")));
        writeln!(text, "- {}{}", file.path, shape.unwrap_or_default())?;
    }
    write!(text, "When you are done, call `finish` with the event {}.", task.events.join(" or "))?;
    Ok(text)
}

/// The entries keep their ids, so what they cost still counts once.
fn copy_session(from: &Path, to: &Path, workspace: &Path) -> Result<()> {
    let text = std::fs::read_to_string(from)?;
    let (header, entries) = text.split_once('\n').unwrap_or((&text, ""));
    let mut header: Value = serde_json::from_str(header).context("the agent's last session is damaged")?;
    crate::config::merge(&mut header, &json!({ "cwd": workspace }));
    store::write(to, format!("{header}\n{entries}").as_bytes())
}
