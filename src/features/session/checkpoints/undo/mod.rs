//! `/undo` and `/redo`, and the offer to restore files after `/tree` and `/fork`.

mod dialog;
mod travel;

use std::path::PathBuf;

use anyhow::{Context as _, Result, anyhow, ensure};
use serde_json::json;

use self::dialog::UndoDialog;
pub use self::travel::Travel;
use super::conversation::Entries;
use super::restore::{History, Plan, Request};
use super::store::{Action, Header, Name, Restore, Store};
use super::{Checkpoints, Place, report};
use crate::api::views::Question;
use crate::api::{Context, Draft, Level, Remote};
use crate::base::{links, store, text};
use crate::pi::calls::{self, CustomMessage, MessageOptions, Outline};

/// Of the message that tells the model, and of the entries that mark where the conversation went.
const ENTRY_TYPE: &str = "wishcraft-undo";

/// The conversation and its checkpoints, as they are now.
pub struct Situation {
    pub cwd: PathBuf,
    pub root: PathBuf,
    pub store: Store,
    pub history: History,
    pub outline: Outline,
    pub branch: Entries,
    /// Those of the branch, oldest first.
    pub checkpoints: Vec<Name>,
    session: String,
}

impl Situation {
    /// Returns work that must run off the loop.
    pub fn reader(cx: &Context) -> impl FnOnce() -> Result<Self> + Send + use<> {
        let (place, remote, session) =
            (Place::of(cx), cx.executor.remote(), cx.session().facts.session_id.clone());
        move || Self::read(&place, session, &remote)
    }

    fn read(place: &Place, session: String, remote: &Remote) -> Result<Self> {
        let (outline, store) =
            (remote.invoke(calls::outline()).map_err(|cause| anyhow!(cause))?, place.store());
        let (history, branch) = (History::read(&store, None)?, Entries::current(&outline));
        let (cwd, root) = (links::resolve(&place.cwd), place.scope().root().into());
        Ok(Self {
            cwd,
            root,
            checkpoints: branch.select(&history.checkpoints),
            store,
            history,
            outline,
            branch,
            session,
        })
    }

    pub fn header(&self, action: Action, title: &str) -> Header {
        let restore = Some(Restore { action, ..Restore::default() });
        Header {
            root: self.root.clone(),
            session: self.session.clone(),
            title: text::headline(title),
            restore,
            ..Header::default()
        }
    }

    /// The request that reverses the last restore, with that restore's header.
    pub fn redo(&self) -> Result<Option<(Request, Header)>> {
        self.history.redo(&self.checkpoints, self.header(Action::Redo, ""))
    }
}

/// What happens to the conversation once the files are done.
#[derive(Clone)]
pub enum Then {
    /// It stays, and the model is told of the files.
    Stay,
    /// It is at the point that the files are being taken to.
    Settle,
    /// It goes back to before this prompt.
    Rewind(String),
    /// It returns to this entry.
    Return(String),
}

fn ensure_idle(cx: &Context) -> Result<()> {
    ensure!(cx.session().facts.is_idle, "A run is under way. Stop it with Esc, or wait for its end.");
    Ok(())
}

/// Runs `work` off the loop, and `then` with its result. An error is shown to the user.
fn with_situation<T: Send + 'static>(
    cx: &Context,
    work: impl FnOnce(Situation) -> Result<T> + Send + 'static,
    then: impl FnOnce(&mut Checkpoints, T, &mut Context) + Send + 'static,
) {
    let read = Situation::reader(cx);
    cx.executor.run_then(
        || work(read()?),
        |checkpoints, outcome, cx| match outcome {
            Ok(found) => then(checkpoints, found, cx),
            Err(error) => cx.ui.notify(Level::Error, &format!("{error:#}.")),
        },
    );
}

pub fn undo(cx: &mut Context) -> Result<()> {
    enum Next {
        Finish(Box<(Request, Plan, Situation)>),
        Choose(Option<Box<UndoDialog>>),
    }
    ensure_idle(cx)?;
    let work = |mut situation: Situation| match situation.history.unfinished(&situation.root)? {
        Some(request) => {
            request.plan(&situation.store).map(|plan| Next::Finish((request, plan, situation).into()))
        }
        None => {
            situation.history.reconsider(&situation.checkpoints, false, &situation.store)?;
            Ok(Next::Choose(UndoDialog::new(situation).map(Box::new)))
        }
    };
    with_situation(cx, work, |_, next, cx| match next {
        Next::Finish(unfinished) => {
            let (request, plan, situation) = *unfinished;
            let question = Question::new("Finish the undo?").reason("The last undo was cut short.");
            confirm(
                question.answer("Not now", "/redo reverses it").answer("Finish", ""),
                request,
                &plan,
                &situation,
                Then::Stay,
                cx,
            )
        }
        Next::Choose(Some(dialog)) => cx.ui.open(dialog),
        Next::Choose(None) => cx.ui.notify(Level::Info, "There is nothing to undo."),
    });
    Ok(())
}

pub fn redo(cx: &mut Context) -> Result<()> {
    ensure_idle(cx)?;
    let work = |situation: Situation| {
        let (request, undone) = situation.redo()?.context("There is nothing to redo")?;
        let Situation { outline, branch, checkpoints, store, .. } = &situation;
        // A prompt that has been sent since would be left behind.
        let leads_on = |leaf: &String| {
            let left = Entries::up_to(outline, Some(leaf)).prompts;
            !left.is_empty()
                && branch.prompts.iter().zip(&left).filter(|(own, theirs)| own.id == theirs.id).count()
                    == branch.prompts.len()
        };
        let then = undone
            .restore
            .and_then(|restore| restore.left_at)
            .filter(leads_on)
            .map_or(Then::Stay, Then::Return);
        let has_later_run = checkpoints
            .last()
            .and_then(|last| last.header().ok())
            .is_some_and(|last| last.time > undone.time);
        let plan = request.plan(store)?;
        Ok((has_later_run || !plan.left.is_empty(), request, plan, then, situation))
    };
    with_situation(cx, work, |checkpoints, (is_doubtful, request, plan, then, situation), cx| {
        match is_doubtful {
            true => {
                let question = Question::new("Redo?")
                    .reason("Files have changed since the undo.")
                    .answer("No", "")
                    .answer("Redo", "");
                confirm(question, request, &plan, &situation, then, cx)
            }
            false => checkpoints.restore(request, then, cx),
        }
    });
    Ok(())
}

/// Shows `plan` with a question whose second answer carries it out.
fn confirm(
    mut question: Question,
    request: Request,
    plan: &Plan,
    situation: &Situation,
    then: Then,
    cx: &mut Context,
) {
    question.details = report::lines(plan, &situation.cwd);
    cx.ask(question, |answer, cx| {
        if answer == Some(1) {
            cx.with(|checkpoints: &mut Checkpoints, cx| checkpoints.restore(request, then, cx));
        }
    });
}

impl Checkpoints {
    /// Carries `request` out, and says how that went.
    fn restore(&mut self, request: Request, then: Then, cx: &mut Context) {
        if let Err(error) = ensure_idle(cx) {
            return cx.ui.notify(Level::Error, &error.to_string());
        }
        let (action, cwd) = (request.action(), cx.session().facts.cwd.clone());
        let tells_model = matches!(then, Then::Stay);
        self.write_files(
            move |_| Ok(request),
            tells_model,
            cx,
            move |checkpoints, outcome, cx| match outcome {
                Err(error) => cx.ui.notify(Level::Error, &format!("{error:#}.")),
                Ok(plan) => checkpoints.move_conversation(then, cx, move |has_moved, cx| {
                    cx.ui.notify(Level::Info, &report::outcome(action, &plan, has_moved));
                    let warnings = report::left(&plan, &cwd).into_iter().chain(plan.notes.iter().cloned());
                    warnings.for_each(|warning| cx.ui.notify(Level::Warning, &warning));
                }),
            },
        );
    }

    /// Applies the request that `make` returns, off the loop.
    pub(super) fn write_files(
        &mut self,
        make: impl FnOnce(&Store) -> Result<Request> + Send + 'static,
        tells_model: bool,
        cx: &Context,
        report: impl FnOnce(&mut Self, Result<Plan>, &mut Context) + 'static,
    ) {
        let place = Place::of(cx);
        let (store, cwd) = (place.store(), place.cwd);
        let work = move |(): &mut ()| {
            let _hold = store.hold();
            make(&store)?.apply(&store)
        };
        self.writer.write(&cx.executor, work, move |checkpoints: &mut Self, outcome, cx| {
            (checkpoints.summary, checkpoints.generation) = (None, checkpoints.generation + 1);
            if let Some(notice) =
                outcome.as_ref().ok().filter(|_| tells_model).and_then(|plan| report::for_model(plan, &cwd))
            {
                cx.pi.invoke(tell_model(notice));
            }
            report(checkpoints, outcome, cx);
        });
    }

    fn move_conversation(
        &mut self,
        then: Then,
        cx: &mut Context,
        done: impl FnOnce(bool, &mut Context) + 'static,
    ) {
        let entry = match &then {
            Then::Rewind(entry) | Then::Return(entry) => entry.clone(),
            Then::Stay => return done(false, cx),
            Then::Settle => {
                mark_place(cx);
                return done(false, cx);
            }
        };
        // pi gives the prompt back only to a blank editor.
        if matches!(then, Then::Rewind(_)) && !cx.session().draft.is_blank() {
            cx.pi.invoke_then(calls::prompt_text(&entry), |prompt, cx| {
                prompt
                    .into_iter()
                    .flatten()
                    .for_each(|prompt| cx.editor.edit(|draft, _| draft.append(&Draft::of(prompt))));
            });
        }
        self.travel.is_ours = true;
        cx.pi.invoke_then(calls::navigate_tree(&entry), |outcome, cx| {
            cx.with(|checkpoints: &mut Self, _| checkpoints.travel.is_ours = false);
            let refusal = outcome
                .map_or_else(Some, |outcome| outcome.cancelled.then(|| "an extension cancelled it".into()));
            mark_place(cx);
            done(refusal.is_none(), cx);
            refusal.into_iter().for_each(|cause| {
                cx.ui.notify(Level::Error, &format!("The conversation stays where it is: {cause}"))
            });
        });
    }
}

/// pi resumes at its newest entry, and can go to any entry but a prompt. So this makes the place one to return to.
fn mark_place(cx: &mut Context) {
    cx.pi.invoke(calls::append_entry(ENTRY_TYPE, json!({})));
}

fn tell_model(notice: String) -> calls::Call<()> {
    calls::send_message(CustomMessage::hidden(ENTRY_TYPE, notice), MessageOptions::NO_TURN)
}

/// Before a prompt goes on, tells the model what `ctl` has done to its files.
pub fn pass_on_notices(cx: &mut Context) {
    let (file, remote) = (Place::of(cx).store().notice(&cx.session().facts.session_id), cx.executor.remote());
    let reading = cx.executor.run(move || {
        if let Ok(Some(notices)) = store::read_text(&file, 1 << 20) {
            let _ = std::fs::remove_file(file);
            let _ = remote.invoke(tell_model(notices.trim().into()));
        }
    });
    cx.pi.delay_answer(reading);
}
