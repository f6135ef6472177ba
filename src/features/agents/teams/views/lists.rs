//! The teams that are defined, and the project's runs.

use std::path::PathBuf;

use anyhow::Result;
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::text::{Line, Span};

use crate::api::Context;
use crate::base::pending::Pending;
use crate::base::text;
use crate::features::agents::teams::branches::{self, Branch};
use crate::features::agents::teams::catalog::{PROJECT_FOLDER, Team};
use crate::features::agents::teams::saved_runs::{self, SavedRun};
use crate::features::agents::teams::{Teams, recovery};
use crate::term::input::Input;
use crate::ui::draw;
use crate::ui::picker::Picker;
use crate::ui::view::{Hint, Outcome, View};

#[derive(Default)]
pub struct Defined {
    names: Vec<String>,
    picker: Picker,
}

fn describe(team: &Team) -> String {
    let place = if team.has_worktrees { "In worktrees" } else { "In the project itself" };
    let across = |at: usize| if at < team.members.len() { "" } else { " (cross-team)" };
    let agents = team
        .agents()
        .enumerate()
        .map(|(at, agent)| format!("\n{}{}: {}", agent.name, across(at), text::headline(&agent.description)));
    let (about, agents) = (text::headline(&team.description), agents.collect::<String>());
    format!("{about}\n{place}, {} at a time.\n{agents}", team.max_concurrency).trim_start().into()
}

impl View<Context> for Defined {
    fn draw(&mut self, area: Rect, buffer: &mut Buffer, cx: &mut Context) -> Option<Position> {
        let (look, state) = (cx.ui.look(), cx.state::<Teams>());
        let Teams { catalog, active, .. } = &*state.borrow();
        if !self.names.iter().eq(catalog.teams.keys()) {
            self.names = catalog.teams.keys().cloned().collect();
            self.picker.set_items(self.names.clone());
        }
        let withheld = catalog
            .is_project_withheld
            .then(|| format!("The project is not trusted, so its {PROJECT_FOLDER} is not read."));
        let troubles =
            withheld.into_iter().chain(catalog.problems.iter().cloned()).collect::<Vec<_>>().join("\n");
        let rows = (draw::wrap(&troubles, area.width).len() as u16).min(area.height / 3 + 1);
        draw::with_note(buffer, Rect { height: rows, ..area }, rows, &troubles, look.warning, &look);
        let area = draw::below(area, rows + u16::from(rows > 0));
        let (note, color) = match self.picker.selected().map(|at| &catalog.teams[&self.names[at]]) {
            Some(Ok(team)) => (describe(team), look.muted),
            Some(Err(fault)) => (fault.clone(), look.error),
            None if self.names.is_empty() => {
                (format!("No team is defined. Press n to write an example to {PROJECT_FOLDER}."), look.muted)
            }
            None => (String::new(), look.muted),
        };
        let list = draw::with_note(
            buffer,
            area,
            area.height
                - (self.names.len() as u16 + u16::from(self.picker.is_filtering()) * 2).min(area.height / 2),
            &note,
            color,
            &look,
        );
        let width = self.names.iter().map(|name| text::width(name) + 2).max().unwrap_or(0).min(24);
        self.picker.draw(list, buffer, &look, |at, _| {
            let name = &self.names[at];
            let is_active = active.as_ref().is_some_and(|active| active.team.name == *name);
            Line::from(vec![
                draw::column(name, width, look.ellipsis(), if is_active { look.primary } else { look.text }),
                Span::styled(if is_active { "active  " } else { "" }, look.success),
                catalog.teams[name].as_ref().map_or(Span::styled("cannot start", look.error), |team| {
                    Span::styled(text::headline(&team.description), look.muted)
                }),
            ])
        })
    }

    fn input(&mut self, input: &Input, cx: &mut Context) -> Outcome {
        let outcome = self.picker.input(input).or_else(|at| {
            cx.run_command("team-select", &self.names[at]);
            Outcome::Close
        });
        let command = match input.text().filter(|_| outcome == Outcome::Ignored) {
            Some('n') => "team-init",
            Some('o') => "team-off",
            _ => return outcome,
        };
        cx.run_command(command, "");
        Outcome::Close
    }

    fn hints(&self) -> Vec<Hint> {
        if self.names.is_empty() {
            vec![("n", "write an example")]
        } else {
            vec![("enter", "start"), ("o", "team off")]
        }
    }
}

#[derive(Default)]
pub struct Runs {
    project: Option<PathBuf>,
    reading: Pending<(Vec<SavedRun>, Result<()>)>,
    runs: Vec<SavedRun>,
    trouble: Option<String>,
    picker: Picker,
    /// Those of the selected run, which is named, because git takes a while over each.
    branches: (String, Vec<Branch>, Pending<Vec<Branch>>),
}

impl View<Context> for Runs {
    fn draw(&mut self, area: Rect, buffer: &mut Buffer, cx: &mut Context) -> Option<Position> {
        let (look, project) = (cx.ui.look(), cx.session().facts.cwd.clone());
        if self.project.replace(project.clone()).is_none() {
            let project = project.clone();
            self.reading = cx.executor.run(move || (saved_runs::all(&project), Ok(())));
        }
        if let Some((runs, outcome)) = self.reading.take() {
            self.picker.set_items(
                runs.iter().map(|run| format!("{} {}", run.team, text::headline(&run.goal))).collect(),
            );
            (self.runs, self.trouble) = (runs, outcome.err().map(|error| format!("{error:#}")));
        }
        let selected = self.picker.selected().map(|at| &self.runs[at]);
        if let Some(id) = selected.map(|run| run.run_id.clone()).filter(|id| *id != self.branches.0) {
            self.branches =
                (id.clone(), Vec::new(), cx.executor.run(move || branches::of_run(&project, &id)));
        }
        self.branches.1.extend(self.branches.2.take().into_iter().flatten());
        let note = match selected {
            Some(run) => {
                let head = format!("{}{}{}", run.run_id, look.dot(), run.progress());
                let troubles = self.trouble.iter().chain(&run.error).cloned();
                troubles
                    .chain([head])
                    .chain(self.branches.1.iter().map(Branch::summary))
                    .collect::<Vec<_>>()
                    .join("\n")
            }
            None if self.runs.is_empty() && !self.reading.is_running() => {
                "No team has run in this project.".into()
            }
            None => String::new(),
        };
        let list = draw::with_note(
            buffer,
            area,
            if self.runs.is_empty() { area.height } else { area.height / 2 },
            &note,
            look.muted,
            &look,
        );
        self.picker.draw(list, buffer, &look, |at, _| {
            let run = &self.runs[at];
            let color = match &*run.status {
                "running" => look.primary,
                "completed" => look.success,
                "failed" => look.error,
                _ => look.warning,
            };
            let team = Span::styled(format!("{}  ", run.team), look.text);
            Line::from(vec![
                draw::column(&run.status, 13, "", color),
                team,
                Span::styled(text::headline(&run.goal), look.muted),
            ])
        })
    }

    fn input(&mut self, input: &Input, cx: &mut Context) -> Outcome {
        let outcome = self.picker.input(input).or_else(|at| {
            recovery::resume(self.runs[at].clone(), cx);
            Outcome::Close
        });
        let selected = self.picker.selected().map(|at| &self.runs[at]).filter(|run| run.is_resumable());
        let Some(run) = selected.filter(|_| outcome == Outcome::Ignored && input.is("x")) else {
            return outcome;
        };
        let (project, folder, waker) =
            (cx.session().facts.cwd.clone(), run.path.clone(), cx.executor.waker().clone());
        let remote = cx.executor.remote();
        self.reading = cx.executor.run(move || {
            let outcome = recovery::abandon(&project, &folder, &waker, &remote);
            (saved_runs::all(&project), outcome)
        });
        Outcome::Handled
    }

    fn hints(&self) -> Vec<Hint> {
        match self.picker.selected().map(|at| &self.runs[at]) {
            Some(run) if run.is_resumable() => vec![("enter", "resume"), ("x", "abandon")],
            Some(run) if run.status != "running" => vec![("enter", "reopen")],
            _ => Vec::new(),
        }
    }
}
