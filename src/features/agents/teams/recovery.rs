//! Finding runs that were cut short, and going on with them.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context as _, Result};
use futures_util::future::join_all;
use serde_json::json;

use super::commands::complain;
use super::dispatch::{Dispatcher, Report, Request};
use super::handoffs::{self, Handoff, Kind};
use super::roster::State;
use super::run::{self, Run};
use super::saved_runs::{self, SavedRun};
use super::{Teams, steering};
use crate::api::views::Question;
use crate::api::{Context, Level, Pi, Remote, Timing};
use crate::base::runtime::{CancellationToken, run_blocking};
use crate::base::text;
use crate::base::waker::Waker;
use crate::pi::calls::{self, UsageRecord};

impl Teams {
    pub(super) fn enter_project(&mut self, cx: &mut Context) {
        let project = cx.session().facts.cwd.clone();
        let is_first = std::mem::replace(&mut self.searched, project.clone()).as_os_str().is_empty();
        if (is_first && self.start_as_told(cx)) || !cx.env.is_interactive {
            return;
        }
        Self::reload(cx, |_, _| Ok(()));
        cx.executor.run_then(
            move || saved_runs::resumable(&project),
            |teams: &mut Self, runs, cx| match runs
                .iter()
                .find(|run| run.is_worth_asking && teams.active.is_none())
            {
                Some(run) => offer(run.clone(), cx),
                None => runs.first().into_iter().for_each(|run| {
                    let open = text::plural(run.open_tasks(), "unfinished task");
                    cx.ui.notify(
                        Level::Info,
                        &format!("Team {} has {open} here. /team-resume goes on.", run.team),
                    );
                }),
            },
        );
    }

    pub(super) fn resume_named(&mut self, id: &str, cx: &mut Context) -> Result<()> {
        let (id, project) = (id.to_owned(), cx.session().facts.cwd.clone());
        let find = move || match &*id {
            "" => saved_runs::resumable(&project)
                .into_iter()
                .next()
                .context("No run here has unfinished tasks."),
            id => saved_runs::all(&project)
                .into_iter()
                .find(|run| run.run_id.ends_with(id))
                .with_context(|| format!("There is no run {id:?} here.")),
        };
        cx.executor.run_then(find, |_: &mut Self, found, cx| complain(found.map(|run| resume(run, cx)), cx));
        Ok(())
    }
}

fn offer(run: SavedRun, cx: &mut Context) {
    let tasks = run.tasks.iter().filter(|task| task.status.is_open()).take(12).map(|task| {
        let agent = run
            .unfinished
            .iter()
            .find(|each| each.task_id == task.id)
            .map_or("not begun", |each| &each.to_agent);
        format!("{} ({agent})", text::headline(&task.title))
    });
    let question = Question::new(format!("Resume team {}?", run.team))
        .reason(format!("Its run was interrupted, with {}. {}", run.progress(), text::headline(&run.goal)))
        .subject(tasks.collect::<Vec<_>>().join("\n"))
        .escape("later")
        .answer("Later", "/team-resume does it at any time")
        .answer("Resume", "agents go on from their saved conversations")
        .answer("Abandon", "stop asking; its files and branches stay");
    let (project, waker, remote) =
        (cx.session().facts.cwd.clone(), cx.executor.waker().clone(), cx.executor.remote());
    cx.ask(question, move |chosen, cx| match chosen {
        Some(1) => resume(run, cx),
        Some(2) => cx.executor.run_then(
            move || abandon(&project, &run.path, &waker, &remote),
            |_: &mut Teams, outcome, cx| complain(outcome, cx),
        ),
        _ => {}
    });
}

pub fn abandon(project: &Path, folder: &Path, waker: &Waker, remote: &Remote) -> Result<()> {
    Run::open(project, folder, waker)?.record(json!({ "status": "failed" }))?;
    steering::hand_back_stranded(folder, &[], remote);
    Ok(())
}

pub fn resume(found: SavedRun, cx: &mut Context) {
    Teams::reload_trusting(cx, move |teams, cx| {
        teams.ensure_idle()?;
        let (team, project, waker) =
            (teams.catalog.team(&found.team)?, cx.session().facts.cwd.clone(), cx.executor.waker().clone());
        let take_over = move || -> Result<(Arc<Run>, Vec<Handoff>, String)> {
            let run = Run::open(&project, &found.path, &waker)?;
            run.requeue()?;
            run.record(
                json!({ "status": "running", "closedByUser": false, "project": project.to_string_lossy() }),
            )?;
            let tasks = run.board.tasks()?;
            let unfinished = handoffs::unfinished(&run.handoffs(), &tasks);
            let goal = run::read_record(&run.folder)?["goal"].as_str().unwrap_or_default().into();
            Ok((run, unfinished, goal))
        };
        cx.executor.run_then(take_over, |teams: &mut Teams, taken, cx| {
            let resumed = taken.map(|(run, unfinished, goal)| {
                teams.activate((team, run, ""), cx);
                teams.active.iter_mut().for_each(|active| active.has_goal = !goal.is_empty());
                let Some(dispatcher) = teams.dispatcher(cx) else { return };
                let run = dispatcher.run.clone();
                let stop = teams.resumed.insert(CancellationToken::default()).clone();
                cx.editor.claim_keys("teams", "", &["escape"]);
                cx.executor.spawn_then(
                    go_on(dispatcher, unfinished, stop),
                    move |teams: &mut Teams, reports, cx| {
                        let is_active =
                            teams.active.as_ref().is_some_and(|active| Arc::ptr_eq(&active.run, &run));
                        if is_active || teams.active.is_none() {
                            cx.editor.claim_keys("teams", "", &[]);
                        }
                        tell_dispatcher(&goal, reports, is_active, &mut cx.pi);
                    },
                );
            });
            complain(resumed, cx);
        });
        Ok(())
    });
}

async fn go_on(
    dispatcher: Dispatcher,
    unfinished: Vec<Handoff>,
    stop: CancellationToken,
) -> Vec<Result<Report>> {
    let enqueue_all = move |dispatcher: &Dispatcher| {
        steering::hand_back_stranded(&dispatcher.run.folder, &unfinished, &dispatcher.remote);
        let enqueue = |Handoff { to_agent, task_id, task, summary, model, instance_id, .. }| {
            let task = if task.is_empty() { summary } else { task };
            let request = Request { agent: to_agent, task_id, task, model, team_instance: instance_id };
            dispatcher.enqueue(request, Kind::Resume, stop.child_token())
        };
        Vec::from_iter(unfinished.into_iter().map(enqueue))
    };
    let dispatches = run_blocking(&Arc::new(dispatcher), enqueue_all).await;
    join_all(dispatches.into_iter().map(|dispatch| async { dispatch?.run().await })).await
}

/// The dispatcher's conversation may be a new one, so it is told the goal too.
fn tell_dispatcher(goal: &str, reports: Vec<Result<Report>>, is_active: bool, pi: &mut Pi) {
    for Report { model, usage, .. } in reports.iter().flatten().filter(|report| report.usage.tokens() > 0) {
        let (provider, model) = model.split_once('/').unwrap_or_default();
        let (provider, model) = (provider.into(), model.into());
        pi.invoke(calls::append_usage(UsageRecord {
            kind: "subagent",
            provider,
            model,
            usage: usage.to_pi(),
        }));
    }
    let was_stopped = reports.iter().flatten().any(|report| report.state == State::Stopped);
    let reports = reports.into_iter().map(|report| {
        report.map_or_else(|error| format!("A task could not be resumed: {error:#}"), |report| report.text)
    });
    let news = [format!("An interrupted run has been resumed. Its goal: {goal}")]
        .into_iter()
        .chain(reports)
        .collect::<Vec<_>>()
        .join("\n\n");
    match (is_active, was_stopped) {
        (false, _) => {}
        (true, true) => pi.add_context("team", news),
        (true, false) => {
            pi.prompt(format!("{news}\n\nList the board, and go on with what is left."), Timing::FollowUp)
        }
    }
}
