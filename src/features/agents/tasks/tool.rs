//! `manage_tasks`.

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::Deserialize;
use serde_json::json;

use crate::api::{Tool, ToolOutput};
use crate::base::text;
use crate::services::board::{Board, Change, Status, Task};

const MOST_LISTED: usize = 200;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Params {
    action: String,
    task_id: Option<String>,
    #[serde(default)]
    tasks: Vec<Fields>,
    #[serde(flatten)]
    fields: Fields,
}

#[derive(Deserialize)]
struct Fields {
    title: Option<String>,
    description: Option<String>,
    status: Option<String>,
    assignee: Option<String>,
    dependencies: Option<Vec<String>>,
    result: Option<String>,
}

impl Fields {
    fn change(self) -> Result<Change> {
        let Self { title, description, status, assignee, dependencies, result } = self;
        let known = |name: String| {
            Status::named(&name).ok_or_else(|| anyhow!("status must be queued, in-progress, done or failed"))
        };
        Ok(Change {
            title,
            description,
            status: status.map(known).transpose()?,
            assignee,
            dependencies,
            result,
        })
    }
}

/// Every byte of it is in every request, so the schema is written out.
pub fn describe() -> Tool {
    let string = json!({ "type": "string" });
    let strings = json!({ "type": "array", "items": string });
    let one_of = |words: &[&str]| json!({ "type": "string", "enum": words });
    let properties = json!({
        "action": one_of(&["add", "add_batch", "update", "list", "get"]),
        "taskId": string,
        "title": string,
        "description": string,
        "dependencies": strings,
        "status": one_of(&Status::ALL.map(Status::name)),
        "assignee": string,
        "result": string,
        "tasks": { "type": "array", "items": { "type": "object", "properties": { "title": string, "description": string, "dependencies": strings } } },
    });
    Tool::with_schema(
        "Task board. A dependency is an id, or #n in a batch",
        json!({ "type": "object", "properties": properties, "required": ["action"] }),
    )
    .titled_by(&["action", "taskId", "title", "status"])
}

pub fn run(board: &Board, Params { action, task_id, tasks, fields }: Params) -> Result<ToolOutput> {
    let id = || task_id.as_deref().with_context(|| format!("{action} needs a taskId"));
    let added = |new| {
        Ok::<_, anyhow::Error>(
            board
                .add(new)?
                .iter()
                .map(|task| format!("Added {}", line(task, &task.dependencies)))
                .collect::<Vec<_>>()
                .join("\n"),
        )
    };
    Ok(ToolOutput::text(match &*action {
        "add" => added(vec![fields.change()?])?,
        "add_batch" => {
            ensure!(!tasks.is_empty(), "add_batch needs tasks");
            added(tasks.into_iter().map(Fields::change).collect::<Result<_>>()?)?
        }
        "update" => format!("Updated {}", line(&board.update(id()?, fields.change()?)?, &[])),
        "get" => format!("{:#}", json!(board.get(id()?)?)),
        "list" => list(&board.tasks()?, &fields.change()?),
        _ => bail!("action must be add, add_batch, update, list or get"),
    }))
}

fn line(task: &Task, needs: &[String]) -> String {
    let assignee = if task.assignee.is_empty() {
        String::new()
    } else {
        format!(" @{}", text::headline(&task.assignee))
    };
    let needs = if needs.is_empty() { String::new() } else { format!(" (needs {})", needs.join(", ")) };
    format!("{} [{}] {}{assignee}{needs}", task.id, task.status.name(), text::headline(&task.title))
}

/// Those with the status and assignee in `wanted`. Where there are too many, the done ones are left out first.
fn list(tasks: &[Task], wanted: &Change) -> String {
    let is_wanted = |task: &Task| {
        wanted.status.is_none_or(|status| status == task.status)
            && wanted
                .assignee
                .as_ref()
                .is_none_or(|name| name.is_empty() || name.eq_ignore_ascii_case(&task.assignee))
    };
    let mut shown: Vec<_> =
        tasks.iter().zip(super::unmet(tasks)).filter(|(task, _)| is_wanted(task)).collect();
    if shown.len() > MOST_LISTED {
        shown.sort_by_key(|(task, unmet)| (task.status == Status::Done, !unmet.is_empty()));
    }
    let mut lines: Vec<_> = shown.iter().take(MOST_LISTED).map(|(task, unmet)| line(task, unmet)).collect();
    match shown.len() {
        0 if tasks.is_empty() => lines.push("The board is empty.".into()),
        0 => lines.push(format!("None of {} matches.", text::plural(tasks.len(), "task"))),
        1..=MOST_LISTED => {}
        count => {
            lines.push(format!("{} more. Give a status or an assignee to list fewer.", count - MOST_LISTED))
        }
    }
    lines.join("\n")
}
