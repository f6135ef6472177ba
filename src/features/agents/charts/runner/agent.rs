//! Running an agent state: a pi child that ends its work by calling `finish`.

use std::fmt::Write;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use serde_json::{Value, json};
use tokio::sync::watch;

use super::task::Task;
use super::{Shared, live};
use crate::base::runtime::{CancellationToken, run_blocking};
use crate::base::store;
use crate::features::agents::charts::chart::State;
use crate::features::agents::charts::engine::record::{Fact, Record};
use crate::features::agents::charts::engine::render::Supply;
use crate::features::agents::charts::resolved_agents::ResolvedAgent;
use crate::features::agents::charts::{finish, steering};
use crate::pi::briefing::Briefing;
use crate::services::agent::{Agent, Event, Inherited, Live, Spec};

const CORRECTIONS: usize = 2;

/// Each try has a file of its own, so no fork or rewind finds a conversation changed.
fn session_name(branch: &str, state: &State, seq_id: u64) -> String {
    format!("sessions/{branch}/{seq_id}-{:.60}.jsonl", state.name)
}

pub(super) fn session_ref(shared: &Shared, branch: &str, state: &State, invocation: &Record) -> Record {
    let plan = |resolved: &ResolvedAgent| json!({ "agent": resolved.name, "model": resolved.model, "thinking": resolved.thinking, "tools": resolved.tools.allowed });
    Record {
        text: Some(session_name(branch, state, invocation.seq_id)),
        value: shared.config.agents.by_state.get(&state.path).map(plan).map(Box::new),
        ..Record::new(Fact::SessionRef, &invocation.state)
    }
}

pub async fn perform(task: &Arc<Task>) -> Result<Record> {
    let resolved = resolved_agent(task)?;
    let session = task.shared.run.file(&session_name(&task.branch, task.state(), task.seq_id));
    let (live_file, (live, changes)) = (steering::live_file(&session), watch::channel(Live::default()));
    let (mut agent, message) = run_blocking(task, move |task| start(task, &session)).await?;
    let done = CancellationToken::new();
    let work = async {
        let record = prompt_until_finished(task, resolved, &mut agent, message, &live).await;
        done.cancel();
        agent.end().await;
        record
    };
    tokio::join!(work, live::publish(live_file, changes, &done)).0
}

fn resolved_agent(task: &Task) -> Result<&ResolvedAgent> {
    task.shared.config.agents.by_state.get(&task.state().path).context("its agent has no definition")
}

/// The agent, and its first message.
fn start(task: &Task, session: &Path) -> Result<(Agent, String)> {
    let message = opening(task, session)?;
    // Its directory is the workspace, where earlier agents can write. Nothing there may load as an extension.
    let mut inherited: Inherited = task.shared.config.inherited.clone();
    inherited.is_trusted = Some(false);
    Ok((
        Agent::start(&inherited, &spec(task, resolved_agent(task)?, session), Some(task.inbox.clone()))?,
        message,
    ))
}

async fn prompt_until_finished(
    task: &Arc<Task>,
    resolved: &ResolvedAgent,
    agent: &mut Agent,
    mut message: String,
    live: &watch::Sender<Live>,
) -> Result<Record> {
    let mut corrections = 0..CORRECTIONS;
    loop {
        let mut finished = None;
        // A question is refused by being dropped.
        let observe = |event| {
            live.send_modify(|live| live.follow(&event));
            if let Event::ToolEnd { name, details, is_error: false, .. } = event
                && name == finish::NAME
            {
                finished = Some(details);
            }
        };
        let outcome = agent.prompt(message, &task.cancel, observe).await;
        let completion = run_blocking(task, |task| {
            let said = finished.context("`finish` was not called")?;
            task.complete(said["event"].as_str().unwrap_or_default(), said.get("output").cloned())
        });
        let fault = match completion.await {
            Ok(record) => return Ok(record),
            Err(fault) => fault,
        };
        if let Some(cause) = outcome.failure() {
            bail!("agent `{}` failed: {cause}", resolved.name);
        } else if corrections.next().is_none() {
            bail!("agent `{}` did not finish, even when told twice: {fault:#}", resolved.name);
        }
        message = format!("This step is not done: {fault:#}.\nPut that right, then call `finish`.");
    }
}

fn spec(task: &Task, resolved: &ResolvedAgent, session: &Path) -> Spec {
    let (project, workspace) = (&task.shared.run.meta.work_dir, &task.workspace.folder);
    let place = format!(
        "You are one step of a workflow, and nobody is there to answer questions.\n\
         Your working directory, {}, is this run's own workspace. It is not a checkout: it holds only what earlier steps wrote.\n\
         The project is at {}. Reach it by absolute path; a change there is real, and no rewind undoes it.",
        workspace.display(),
        project.display(),
    ) + &resolved.skills_text;
    let replaces = resolved.replaces_prompt && !resolved.system_prompt.is_empty();
    let briefing = Briefing {
        system_prompt: replaces.then(|| resolved.system_prompt.clone()),
        appended_prompt: if replaces {
            place
        } else {
            format!("{}\n\n{place}", resolved.system_prompt).trim().into()
        },
        can_ask: false,
        is_within_run: false,
        notes: finish::notes(&task.events, task.state().reply()),
    };
    let folders = [("HYPERCHART_PROJECT_DIR", project), ("HYPERCHART_BRANCH_WORKSPACE", workspace)];
    Spec {
        directory: workspace.clone(),
        session: session.into(),
        model: resolved.model.clone(),
        thinking: resolved.thinking.clone(),
        tools: resolved.tools.clone(),
        extensions: resolved.extensions.clone(),
        more_extensions: task.shared.config.agents.extensions.clone(),
        briefing,
        env: folders.map(|(name, folder)| (name.into(), folder.to_string_lossy().into())).into(),
        deadline: resolved.timeout_ms.map(Duration::from_millis),
        ..Spec::default()
    }
    .with_shell_for(&resolved.skills)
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
