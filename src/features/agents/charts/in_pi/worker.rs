//! Work with charts that is done off the loop, for the user or for the model.

use anyhow::{Result, anyhow, bail, ensure};

use super::{Charts, caller};
use crate::api::views::Question;
use crate::api::{Context, Level, Remote, trust};
use crate::base::paths;
use crate::features::agents::charts::chart::shape::ZOD;
use crate::features::agents::charts::edits::Edits;
use crate::features::agents::charts::runs::{Answer, Caller, ChartFile, Run, Untrusted};

/// Its methods block, some of them until the user has answered.
#[derive(Clone)]
pub struct Worker {
    pub caller: Caller,
    pub remote: Remote,
}

impl Worker {
    pub fn new(cx: &Context) -> Self {
        Self { caller: caller(cx), remote: cx.executor.remote() }
    }

    /// Does `work` on a thread, and shows the user what it says or why it failed.
    pub fn spawn(cx: &Context, work: impl FnOnce(&mut Self) -> Result<Option<String>> + Send + 'static) {
        let mut worker = Self::new(cx);
        cx.executor.run(move || match work(&mut worker) {
            Ok(said) => said.into_iter().for_each(|said| worker.say(Level::Info, said)),
            Err(error) => worker.say(Level::Error, format!("{error:#}")),
        });
    }

    pub fn say(&self, level: Level, message: String) {
        self.remote.post(move |cx| cx.ui.notify(level, &message));
    }

    /// Asks for the project's trust, if the chart needs it and nobody has decided.
    pub fn trust(&mut self, file: &ChartFile) -> Result<()> {
        if !file.needs_trust || self.caller.is_trusted {
            return Ok(());
        }
        let now = self.remote.request(|answer, cx| {
            trust::ask(cx, "charts", move |_, cx| answer.send(caller(cx)).unwrap_or_default())
        });
        let trusted = now.filter(|now| now.is_trusted && now.project == self.caller.project);
        self.caller = trusted.ok_or_else(|| {
            anyhow!("{}. The user can trust it with /trust or --approve", Untrusted(file.path.clone()))
        })?;
        Ok(())
    }

    pub fn chart(&mut self, wanted: &str) -> Result<ChartFile> {
        let file = self.caller.find_chart(wanted)?;
        self.trust(&file).map(|()| file)
    }

    pub fn chart_of(&mut self, run: &Run) -> Result<ChartFile> {
        let file = ChartFile::from_path(&run.meta.chart_path, &self.caller.paths.agent);
        self.trust(&file).map(|()| file)
    }

    /// One of this project's, or one that this session brought along from another.
    pub fn run(&self, wanted: &str) -> Result<Run> {
        let run = self.caller.run(wanted)?;
        ensure!(self.reaches(&run), "run `{}` belongs to {}", run.id, paths::display(&run.meta.work_dir));
        Ok(run)
    }

    /// Newest first.
    pub fn runs(&self) -> Vec<Run> {
        self.caller.all_runs().into_iter().filter(|run| self.reaches(run)).collect()
    }

    fn reaches(&self, run: &Run) -> bool {
        self.caller.owns(run) || run.meta.work_dir == self.caller.real_project()
    }

    /// Asks whether later states get the artifacts that were edited at this gate, if there are any.
    pub fn with_edits(&self, run: &Run, branch: &str, seq_id: u64, answer: Answer) -> Result<Answer> {
        let edited = run.edited_paths(branch, seq_id)?;
        if edited.is_empty() {
            return Ok(answer);
        }
        run.check_answer(branch, seq_id, answer.clone())?;
        let question = Question::new("Should later states get your edits?")
            .reason("These artifacts changed while the question was open.")
            .subject(edited.join("\n"))
            .escape("not yet")
            .answer("Not yet", "the question stays open")
            .answer("Yes", "they get the files as they are now")
            .answer("No", "they get the accepted files, and yours are kept aside");
        let choice = match self.remote.ask(question) {
            Some(1) => Edits::Use,
            Some(2) => Edits::Ignore,
            _ => bail!("The answer was not sent, and the question stays open."),
        };
        run.with_edits(branch, seq_id, answer, Some(choice))
    }

    pub fn follow(&self, run: &Run) {
        let run = run.clone();
        self.remote.tell(move |feature: &mut Charts, cx| feature.follow(&run, cx));
    }
}

/// Whether checking an answer to one of its gates may run the chart's code.
pub fn has_zod_gate(run: &Run) -> Result<bool> {
    let chart = run.chart()?;
    let mut replies = chart.states.iter().filter_map(|state| state.source.user.as_ref()?.reply.as_ref());
    Ok(replies.any(|reply| reply.0.get(ZOD).is_some()))
}

/// Returns the ids of those that were running.
pub fn stop(runs: Vec<Run>) -> Result<Vec<String>> {
    let live = runs.into_iter().filter(|run| run.status().is_ok_and(|status| status.state.is_live()));
    live.map(|run| run.stop().map(|_| run.id)).collect()
}
