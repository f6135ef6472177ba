//! What the dispatcher and its agents are told, and which tools an agent has.

use std::path::Path;

use super::catalog::Team;
use crate::api::SystemPrompt;
use crate::base::text;
use crate::services::agent::{Definition, PromptMode};
use crate::services::board::Task;

pub fn dispatcher(team: &Team, prompt: &mut SystemPrompt) {
    let list = |agents: &[Definition]| -> String {
        let access = |agent: &Definition| if agent.is_read_only() { " (read-only)" } else { "" };
        agents
            .iter()
            .map(|agent| {
                format!("- {}{}: {}\n", agent.name, access(agent), text::headline(&agent.description))
            })
            .collect()
    };
    let across = match &team.cross_team[..] {
        [] => String::new(),
        agents => format!(
            "\nCross-team agents, which work in the project itself and are told of every instance:\n{}",
            list(agents)
        ),
    };
    let workspaces = if team.has_worktrees {
        "Each instance of the team has a git worktree and a branch, which its members share one after another. A task goes to \
         the instance of the task that it depends on, and otherwise to a new one; teamInstance overrides that. Instances \
         do not see each other's work. The user merges the branches, so name them when you report."
    } else {
        "All agents work in the project itself, so never run two at once that change the same files."
    };
    let (name, about, members) = (&team.name, &team.description, list(&team.members));
    prompt.custom_prompt = Some(format!(
        "You dispatch work to the team \"{name}\". {about}\n\nMembers:\n{members}{across}\n{workspaces}"
    ));
    let rules = format!(
        "1. Break the user's request into tasks, with dependencies where order matters.\n\
         2. Dispatch each task once its dependencies are done. An agent has not seen this conversation, so tell it \
         all that it needs. It remembers its own earlier tasks in the same instance.\n\
         3. Dispatch independent tasks in one turn. They run {} at a time, and the rest wait.\n\
         4. Statuses are set for you. Read each report, and dispatch again where it falls short, but not work that \
         the user stopped.\n\
         5. Say what was done and what was not.",
        team.max_concurrency
    );
    let rules = match &team.orchestrator {
        Some(own) if own.prompt_mode == Some(PromptMode::Replace) && !own.body.is_empty() => own.body.clone(),
        Some(own) => format!("{rules}\n\n{}", own.body).trim_end().into(),
        None => rules,
    };
    // pi would put a section that had left the prompt back in another place.
    let sections = [
        ("tools", "- manage_tasks: Keep the board\n- dispatch_agent: Give a task to an agent"),
        ("rules", &rules),
        ("docs", "You cannot read or change files. Agents do that for you."),
        ("skills", "Agents have their own skills."),
    ];
    prompt.sections.extend(sections.map(|(tag, text)| (tag.into(), text.into())));
}

pub fn situation(
    agent: &Definition,
    team: &Team,
    notes: &Path,
    branch: Option<&str>,
    is_confined: bool,
) -> String {
    let commit = if is_confined {
        "Commit your work before you finish."
    } else {
        "What you leave uncommitted is committed when you finish."
    };
    let worktree = branch
        .map(|branch| format!(" You work in a git worktree, on the branch {branch}. Stay in both. {commit}"));
    let access = if is_confined { ", which the sandbox keeps read-only" } else { "" };
    format!(
        "You are {}, of the team \"{}\". A dispatcher gives you tasks, and sees only your last message, so make that \
         a full report. Your notes folder is {}{access}.{}",
        agent.name,
        team.name,
        notes.display(),
        worktree.unwrap_or_default()
    )
}

pub fn assignment(task: &Task, instructions: &str, earlier: &[Task], instances: &[String]) -> String {
    let mut parts =
        vec![format!("Task {}: {}", task.id, task.title), task.description.clone(), instructions.into()];
    parts.dedup();
    parts.extend(earlier.iter().filter(|each| !each.result.is_empty()).map(|each| {
        format!("It depends on {} ({}), whose result was:\n{}", each.id, each.title, each.result)
    }));
    parts.extend((!instances.is_empty()).then(|| format!("The team's instances:\n{}", instances.join("\n"))));
    parts.retain(|part| !part.trim().is_empty());
    parts.join("\n\n")
}

pub const RESUMPTION: &str = "You were interrupted in the task below. Check how far you had come, since your last \
    step may or may not have taken effect, and finish it.";
