//! Making a checkpoint of each run, as a step of the tool pipeline.

mod project;
mod run;
mod targets;
#[cfg(test)]
mod tests;
mod timeline;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use anyhow::Result;

use self::project::Project;
use self::run::Run;
pub use self::run::recover;
use self::targets::{Stake, Targets};
use self::timeline::{Reach, Work};
use super::change::Cause;
use super::snapshot::{Extent, LARGEST_FILE};
use super::store::{Checkpoint, Header, Role, Store};
use super::{Checkpoints, Place, conversation, report};
use crate::api::Level;
use crate::api::pipeline::{CallContext, LOSE_WORK, Layer, Objection, PendingCall, Phase, Step, StepEvent};
use crate::base::log::LogError;
use crate::base::paths::Paths;
use crate::base::runtime::{self, lock};
use crate::base::{links, panic, text};
use crate::pi::calls;
use crate::pi::gate::ToolResult;
use crate::services::shell::reach;

#[derive(Default)]
pub struct Recorder {
    store: Store,
    /// pi's id for the conversation. An agent within another's run has none, and covers only what it names.
    pub session: Mutex<Option<String>>,
    /// These can be used while a scan holds the state.
    is_running: AtomicBool,
    /// The whole tree has been compared with the disk since the latest prompt.
    is_current: AtomicBool,
    /// Hooks that start now belong to a run.
    is_turn_ending: AtomicBool,
    has_warned: AtomicBool,
    /// How many have ended.
    turns: AtomicU64,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    project: Option<Project>,
    run: Option<(Run, Starter)>,
}

/// What began a checkpoint also ends it.
#[derive(Clone, Copy, PartialEq)]
enum Starter {
    Call,
    Guest,
    Hook,
}

impl Recorder {
    pub fn new(paths: &Paths) -> Self {
        Self { store: Store::new(paths.checkpoints()), ..Self::default() }
    }

    /// pi waits for a model now, so no extension is at work. It does not block.
    pub fn rest(self: &Arc<Self>) {
        let (recorder, turns) = (self.clone(), self.turns.load(Ordering::Relaxed));
        if self.is_running() {
            runtime::spawn_blocking(move || {
                recorder
                    .change_work(|work| work.is_handling &= turns != recorder.turns.load(Ordering::Relaxed))
            });
        }
    }

    /// What a `!` command names during a run is the user's change. It does not block.
    pub fn note_user_command(self: &Arc<Self>, command: &str) {
        let (recorder, command) = (self.clone(), command.to_owned());
        if self.is_running() && !reach::only_reads(&command) {
            runtime::spawn_blocking(move || {
                lock(&recorder.state).run.as_mut().map(|(run, _)| run.user_commands.push(command))
            });
        }
    }

    fn is_running(&self) -> bool {
        self.is_running.load(Ordering::Relaxed)
    }

    /// Anything may have changed since the last run.
    pub fn outdate(&self) {
        self.is_current.store(false, Ordering::Relaxed);
    }

    /// Looks at the project while the model thinks. It copies nothing until a call `is_coming`.
    pub(super) fn prepare(&self, place: &Place, is_coming: bool) {
        let mut state = lock(&self.state);
        if state.run.is_none() {
            let project = self.enter(&mut state, place);
            project.head();
            if is_coming && let Ok(_hold) = self.store.hold() {
                project.secure(&self.store);
            }
        }
    }

    /// The project at `place`, as it is now.
    fn enter<'a>(&self, state: &'a mut State, place: &Place) -> &'a mut Project {
        let mut scope = place.scope();
        if lock(&self.session).is_none() {
            scope.extent = Extent::Named;
        }
        state.project.take_if(|project| !project.snapshot.enter(&scope));
        let project = state.project.get_or_insert_with(|| {
            recover(&self.store, Some(scope.root())).or_log("cannot complete an earlier checkpoint");
            Project::new(scope, &self.store)
        });
        project.snapshot.refresh(self.is_current.swap(true, Ordering::Relaxed));
        project
    }

    /// Runs `action` with the run's checkpoint, which is begun if there is none.
    fn with_run<T>(
        &self,
        starter: Starter,
        context: &CallContext,
        action: impl FnOnce(&mut Run, &mut Project) -> T,
    ) -> T {
        let state = &mut *lock(&self.state);
        if state.run.is_none() {
            let session = lock(&self.session).clone();
            let position = session.as_ref().and_then(|_| context.remote.invoke(calls::position()).ok()?);
            let role = position.as_ref().map_or(Role::Agent, conversation::role_at);
            let title = position.and_then(|position| position.prompt?.prompt).unwrap_or_default();
            let header = Header {
                session: session.unwrap_or_default(),
                title: text::headline(&context.redact(title)),
                ..Header::default()
            };
            let project = self.enter(
                state,
                &Place {
                    cwd: context.cwd.clone(),
                    session_file: context.session_file.clone(),
                    paths: context.paths.clone(),
                },
            );
            state.run = Some((Run::begin(project, role, header, &self.store), starter));
            self.is_running.store(true, Ordering::Relaxed);
        }
        let ((run, begun_by), project) =
            state.run.as_mut().zip(state.project.as_mut()).expect("a run has a project");
        if starter == Starter::Call {
            *begun_by = starter;
        }
        action(run, project)
    }

    /// A fault here costs the checkpoint, and must not stop the run.
    fn contain(&self, context: &CallContext, action: impl FnOnce()) {
        if let Err(cause) = catch_unwind(AssertUnwindSafe(action)) {
            *lock(&self.state) = State::default();
            self.is_running.store(false, Ordering::Relaxed);
            let cause = panic::message(&*cause);
            context.notify(
                Level::Warning,
                &format!("This run's checkpoint is incomplete, after an internal error: {cause}"),
            );
        }
    }

    fn change_work(&self, change: impl FnOnce(&mut Work)) {
        if !self.is_running() {
            return;
        }
        let state = &mut *lock(&self.state);
        if let Some(((run, _), project)) = state.run.as_mut().zip(state.project.as_mut()) {
            change(&mut run.work);
            run.follow_work(project, &self.store);
        }
    }

    /// Ends the checkpoint if `starter` began it, or with `None` in any case.
    fn finish(&self, starter: Option<Starter>) -> Result<Option<Checkpoint>> {
        if !self.is_running() {
            return Ok(None);
        }
        let state = &mut *lock(&self.state);
        let run = state.run.take_if(|(_, begun_by)| starter.is_none_or(|starter| starter == *begun_by));
        let Some(((run, _), project)) = run.zip(state.project.as_mut()) else { return Ok(None) };
        let finished = run.finish(project, &self.store);
        self.is_running.store(false, Ordering::Relaxed);
        self.outdate();
        finished.map(Some)
    }

    fn end_run(&self, starter: Option<Starter>, context: &CallContext) {
        let checkpoint = match self.finish(starter) {
            Ok(None) => return,
            Ok(Some(checkpoint)) => checkpoint,
            Err(error) => return context.notify(Level::Warning, &format!("{error:#}.")),
        };
        // A run with no known change has only the caveats of its place, and those need saying once.
        let warnings = report::warnings(&checkpoint);
        let is_news = !warnings.is_empty()
            && (!self.has_warned.swap(true, Ordering::Relaxed) || !checkpoint.changes.is_empty());
        if is_news && checkpoint.name.role != Role::Agent {
            warnings.iter().for_each(|warning| context.notify(Level::Warning, warning));
        }
        let (files, store) = (checkpoint.files(), self.store.clone());
        context.remote.tell(move |feature: &mut Checkpoints, cx| feature.end_run(&files, store, cx));
    }

    /// At exit. It does not wait for a scan that no run needs.
    pub fn close(&self) {
        self.finish(None).or_log("cannot end a checkpoint");
        if let Ok(mut state) = self.state.try_lock() {
            // Its baseline goes. Freeing a large snapshot and its watches would only delay the exit.
            std::mem::forget(state.project.take().map(|project| project.snapshot));
        }
    }

    fn preserve(&self, pending: &mut PendingCall, context: &CallContext) {
        let targets = Targets::of(pending, context);
        if targets.paths.is_empty() {
            return;
        }
        let unheld = self.with_run(starter(context), context, |_, project| {
            let _hold = self.store.hold();
            let (mut unheld, root) = (Vec::new(), project.snapshot.scope().root().to_path_buf());
            for (path, stake) in targets.within(&root) {
                let found = project.snapshot.preserve(path, *stake != Stake::Written, &self.store);
                unheld.extend(found.into_iter().filter(|_| *stake == Stake::Destroyed));
            }
            unheld
        });
        if let Some((path, cause)) = unheld.first().filter(|_| context.settings.switches.guard_enabled) {
            let name = report::name(path, &links::resolve(&context.cwd));
            let others =
                if unheld.len() > 1 { format!(" and {} more", unheld.len() - 1) } else { String::new() };
            let limit = if *cause == Cause::TooLarge {
                format!(" (over {})", text::size(LARGEST_FILE))
            } else {
                String::new()
            };
            let reason = format!(
                "This destroys uncommitted work that cannot be undone, in {name}{others}: {}{limit}",
                cause.phrase()
            );
            pending.object([Objection::ask(Layer::Guard, LOSE_WORK, reason)]);
        }
    }

    fn start(&self, pending: &PendingCall, context: &CallContext) {
        let (call, targets) = (&pending.call, Targets::of(pending, context));
        let reach = targets.reach(pending);
        self.with_run(starter(context), context, |run, project| {
            run.has_unnamed_writes |= reach == Reach::Anything;
            run.work.calls.insert(call.tool_call_id.clone(), reach);
            run.follow_work(project, &self.store);
            project.write_baseline();
            run.claim(targets.paths.into_iter().map(|(path, _)| path));
        });
    }
}

fn starter(context: &CallContext) -> Starter {
    if context.is_guest { Starter::Guest } else { Starter::Call }
}

impl Step for Recorder {
    fn phases(&self) -> &'static [Phase] {
        &[Phase::Preserve, Phase::Start, Phase::End]
    }

    fn before(&self, phase: Phase, pending: &mut PendingCall, context: &CallContext) -> Result<(), String> {
        self.contain(context, || {
            if phase == Phase::Preserve {
                self.preserve(pending, context)
            } else {
                self.start(pending, context)
            }
        });
        Ok(())
    }

    fn after(&self, _: Phase, ToolResult { call, .. }: &mut ToolResult, context: &CallContext) {
        self.contain(context, || {
            self.change_work(|work| {
                work.calls.remove(&call.tool_call_id);
                work.is_handling = true;
            })
        });
    }

    fn handle(&self, event: &mut StepEvent, context: &CallContext) {
        self.contain(context, || match event {
            StepEvent::SessionStart { .. } => self.is_turn_ending.store(false, Ordering::Relaxed),
            StepEvent::RunStart => self.with_run(starter(context), context, |_, _| ()),
            StepEvent::HooksStart => {
                if self.is_turn_ending.load(Ordering::Relaxed) {
                    self.with_run(Starter::Hook, context, |_, _| ());
                }
                self.change_work(|work| work.hooks += 1);
            }
            StepEvent::HooksEnd => {
                self.change_work(|work| work.hooks = work.hooks.saturating_sub(1));
                self.end_run(Some(Starter::Hook), context);
            }
            StepEvent::CallsOver => {
                self.is_turn_ending.store(true, Ordering::Relaxed);
                self.turns.fetch_add(1, Ordering::Relaxed);
                self.change_work(|work| {
                    *work = Work { hooks: work.hooks, is_handling: true, ..Work::default() }
                });
            }
            StepEvent::RunEnd if context.is_guest => self.end_run(Some(Starter::Guest), context),
            StepEvent::Settled => self.end_run(None, context),
            _ => {}
        });
    }
}
