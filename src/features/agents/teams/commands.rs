//! Starting and ending a team.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context as _, Result, bail, ensure};

use super::catalog::{self, Catalog, PROJECT_FOLDER, Team};
use super::run::Run;
use super::skills;
use super::{Active, DISPATCHER_TOOLS, Teams, VARIABLE, branches};
use crate::api::{Context, Level, Returned, trust};
use crate::base::waker::Waker;
use crate::base::{paths, text};
use crate::pi::calls;

/// A run, with what the user should know of it.
type Begun = (Arc<Team>, Arc<Run>, &'static str);

fn begin(team: Arc<Team>, project: &Path, waker: &Waker) -> Result<Begun> {
    let is_behind = team.has_worktrees && branches::has_uncommitted(project)?;
    let run = Run::begin(project, &team.name, waker)?;
    Ok((
        team,
        run,
        if is_behind { " Its worktrees start from HEAD, without your uncommitted changes." } else { "" },
    ))
}

/// Returns what is left for the user to do.
pub fn close(team: &Team, run: &Run, is_chosen: bool) -> Vec<String> {
    let mut left = Vec::new();
    match run.close(is_chosen) {
        Ok(0) if team.has_worktrees && team.cleans_up && !run.is_confined() => {
            left.extend(branches::clean_up(run).err().map(|error| format!("{error:#}")))
        }
        Ok(0) => {}
        Ok(open) => left.push(format!("{} unfinished: /team-resume goes on.", text::plural(open, "task"))),
        Err(error) => left.push(format!("{error:#}")),
    }
    if is_chosen && team.has_worktrees {
        left.extend(branches::of_run(&run.project, &run.id).iter().map(branches::Branch::summary));
    }
    left
}

pub fn complain(outcome: Result<()>, cx: &mut Context) {
    outcome.unwrap_or_else(|error| cx.ui.notify(Level::Error, &format!("{error:#}")));
}

fn check_tools(active: Returned<Vec<String>>, cx: &mut Context) {
    let Ok(active) = active else { return };
    if let Some(missing) = DISPATCHER_TOOLS
        .iter()
        .find(|tool| !active.iter().any(|name| name == **tool))
        .filter(|_| cx.state::<Teams>().borrow().active.is_some())
    {
        cx.ui.notify(Level::Warning, &format!("The team needs {missing}, which pi's choice of tools leaves out. Check --tools and --exclude-tools."));
    }
}

impl Teams {
    /// Reads the definitions anew, and then runs `then`.
    pub(super) fn reload(
        cx: &Context,
        then: impl FnOnce(&mut Self, &mut Context) -> Result<()> + Send + 'static,
    ) {
        let (agent, project, is_trusted) =
            (cx.env.paths.agent.clone(), cx.session().facts.cwd.clone(), cx.config.is_project_trusted());
        cx.executor.run_then(
            move || (Catalog::load(&agent, &project, is_trusted), project),
            |teams: &mut Self, (catalog, project), cx| {
                if project == cx.session().facts.cwd {
                    teams.catalog = catalog;
                    complain(then(teams, cx), cx);
                }
            },
        );
    }

    /// [`Teams::reload`], asking first whether the project is trusted if it has definitions.
    pub(super) fn reload_trusting(
        cx: &Context,
        then: impl FnOnce(&mut Self, &mut Context) -> Result<()> + Send + 'static,
    ) {
        Self::reload(cx, |teams, cx| {
            if !teams.catalog.is_project_withheld {
                return then(teams, cx);
            }
            trust::ask(cx, &format!("agents in {PROJECT_FOLDER}"), |_, cx| Self::reload(cx, then));
            Ok(())
        });
    }

    pub(super) fn ensure_idle(&self) -> Result<()> {
        let working = self.active.as_ref().map_or(0, |active| active.run.roster().live().count());
        ensure!(
            working == 0,
            "The team has {} at work. /team-off stops them.",
            text::plural(working, "agent")
        );
        Ok(())
    }

    pub(super) fn select(&mut self, name: &str, cx: &mut Context) -> Result<()> {
        let name = name.to_owned();
        Self::reload_trusting(cx, move |teams, cx| {
            if name.is_empty() {
                cx.ui.show_page("teams", "teams");
                return Ok(());
            }
            let (team, project, waker) =
                (teams.catalog.team(&name)?, cx.session().facts.cwd.clone(), cx.executor.waker().clone());
            teams.ensure_idle()?;
            let is_same = |active: &&mut Active| {
                (&active.team.name, active.team.has_worktrees, &active.run.project)
                    == (&team.name, team.has_worktrees, &project)
            };
            if let Some(active) = teams.active.as_mut().filter(is_same) {
                active.team = team;
                cx.ui.notify(Level::Info, &format!("Team {name} goes on, with its definitions read again."));
                return Ok(());
            }
            let skills = skills::library(&project, cx.config.is_project_trusted(), cx);
            cx.executor.run_then(
                move || {
                    team.agents().try_for_each(|agent| skills.text_for(agent).map(drop))?;
                    begin(team, &project, &waker)
                },
                |teams: &mut Self, begun, cx| {
                    complain(begun.map(|begun| teams.activate(begun, cx)), cx);
                },
            );
            Ok(())
        });
        Ok(())
    }

    pub(super) fn activate(&mut self, (team, run, caveat): Begun, cx: &mut Context) {
        let agents = team.agents().map(|agent| &*agent.name).collect::<Vec<_>>().join(", ");
        let news =
            format!("Team {} is on: pi now dispatches to {agents}. /team-off ends it.{caveat}", team.name);
        cx.ui.notify(Level::Info, &news);
        if let Some(earlier) = self.switch(Some((team, run)), cx) {
            self.retire(earlier, cx);
        }
        // The round trip puts this after pi has been offered the tools.
        cx.pi.invoke_then(calls::active_tools(), |_, cx| {
            cx.pi.invoke_then(calls::active_tools(), check_tools)
        });
    }

    /// The environment's team must be in force before the first prompt, so this does not wait for a thread.
    pub(super) fn start_as_told(&mut self, cx: &mut Context) -> bool {
        let Some(name) = std::env::var(VARIABLE).ok().filter(|name| !name.trim().is_empty()) else {
            return false;
        };
        // It is not meant for a pi that the model starts.
        cx.pipeline.set_agent_env(VARIABLE, String::new());
        cx.pi.invoke(calls::set_env(VARIABLE, ""));
        let project = cx.session().facts.cwd.clone();
        self.catalog = Catalog::load(&cx.env.paths.agent, &project, cx.config.is_project_trusted());
        match self
            .catalog
            .team(&name)
            .and_then(|team| begin(team, &project, cx.executor.waker()))
            .context(VARIABLE)
        {
            Ok(begun) => self.activate(begun, cx),
            Err(_) if cx.env.is_interactive => complain(self.select(&name, cx), cx),
            Err(error) => self.false_start = Some(text::headline(&format!("{error:#}"))),
        }
        true
    }

    pub(super) fn off(&mut self, _: &str, cx: &mut Context) -> Result<()> {
        let active = self.switch(None, cx).context("No team is active. /team-select starts one.")?;
        self.retire(active, cx);
        Ok(())
    }

    fn retire(&mut self, Active { team, run, .. }: Active, cx: &Context) {
        let remote = cx.executor.remote();
        self.closing.push(cx.executor.run(move || {
            let news =
                [vec![format!("Team {} is off.", team.name)], close(&team, &run, true)].concat().join("\n");
            remote.post(move |cx| cx.ui.notify(Level::Info, &news));
        }));
    }

    pub(super) fn init(&mut self, args: &str, cx: &mut Context) -> Result<()> {
        let folder = match args {
            "" => cx.session().facts.cwd.join(PROJECT_FOLDER),
            "--global" => cx.env.paths.agent.join("agents"),
            _ => bail!("Usage: /team-init [--global]"),
        };
        cx.executor.run_then(
            move || catalog::write_example(&folder).map(|()| folder),
            |_: &mut Self, written, cx| {
                let news = written.map(|folder| {
                    format!(
                        "Wrote an example team to {}. /team-select feature starts it.",
                        paths::display(&folder)
                    )
                });
                complain(news.map(|news| cx.ui.notify(Level::Info, &news)), cx);
                Self::reload(cx, |_, _| Ok(()));
            },
        );
        Ok(())
    }
}
