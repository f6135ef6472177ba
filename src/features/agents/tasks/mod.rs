//! The task board, as a tool and as a page. See docs/teams.md.

mod page;
mod tool;

use std::collections::HashSet;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::page::TasksPage;
use crate::api::events::TeamChanged;
use crate::api::{BackgroundWriter, Context, Declare, Environment, Feature, Tool};
use crate::base::paths;
use crate::services::board::{Board, PROJECT_FOLDER, Status, Task};

#[derive(Clone, Copy, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Offer {
    #[default]
    Always,
    Auto,
    Never,
}

#[derive(Default, Deserialize, Serialize, JsonSchema)]
#[serde(default)]
struct Settings {
    /// When the model has `manage_tasks` outside a team. With `auto`, once there is a board or you have opened its page.
    offer: Offer,
}

#[derive(Default)]
pub struct Tasks {
    is_asked_for: bool,
    /// The folder of the board of the team that this pi leads.
    team: Option<PathBuf>,
    writer: BackgroundWriter,
}

impl Feature for Tasks {
    fn declare(declare: &mut Declare<Self>) {
        declare.settings::<Settings>("wishcraft.tasks");
        declare.page(
            "tasks",
            "Tasks",
            'j',
            "The task board that you and the agents share",
            |tasks, _, cx| {
                tasks.is_asked_for = true;
                cx.pi.refresh_tools();
                Box::new(TasksPage::new(tasks.board(cx), cx))
            },
        );
        declare.on(|tasks, TeamChanged(folder), _| tasks.team.clone_from(folder));
        declare.page_command("tasks", "tasks", "Show and edit the task board, and give it to the model");
        declare.tool(
            "manage_tasks",
            "Add, update and list the tasks on the board",
            Self::offer,
            |tasks, call, cx| {
                let board = tasks.board(cx);
                call.spawn(move |call| tool::run(&board, call.input()?));
            },
        );
    }
}

impl Tasks {
    /// That of the team which this pi leads or belongs to.
    fn team_folder(&self, env: &Environment) -> Option<PathBuf> {
        self.team.clone().or_else(|| env.briefing.as_ref()?.notes.get("board")?.as_str().map(Into::into))
    }

    fn board(&self, cx: &Context) -> Board {
        let own = || cx.session().facts.cwd.join(chosen_folder().unwrap_or_else(|| PROJECT_FOLDER.into()));
        Board::in_folder(&self.team_folder(&cx.env).unwrap_or_else(own))
    }

    fn offer(&mut self, cx: &mut Context) -> Option<Tool> {
        let is_known = !cx.session().facts.cwd.as_os_str().is_empty();
        let is_offered = match cx.config.settings().get::<Settings>("wishcraft.tasks").offer {
            _ if self.team_folder(&cx.env).is_some() => true,
            Offer::Auto => {
                self.is_asked_for
                    || cx.session().facts.inherited_tools.contains("manage_tasks")
                    || chosen_folder().is_some()
                    || (is_known && self.board(cx).file.exists())
            }
            other => other == Offer::Always,
        };
        is_offered.then(tool::describe)
    }
}

fn chosen_folder() -> Option<PathBuf> {
    std::env::var_os("PI_TODO_PATH")
        .filter(|path| !path.is_empty())
        .map(|path| paths::expand_tilde(path.as_ref()))
}

/// For each task, those of its dependencies that are not done.
fn unmet(tasks: &[Task]) -> Vec<Vec<String>> {
    let done: HashSet<&str> =
        tasks.iter().filter(|task| task.status == Status::Done).map(|task| &*task.id).collect();
    tasks
        .iter()
        .map(|task| task.dependencies.iter().filter(|id| !done.contains(id.as_str())).cloned().collect())
        .collect()
}
