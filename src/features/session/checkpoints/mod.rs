//! Checkpoints of what each run changed, the Changes page, and undo.

mod change;
mod changes;
mod cli;
mod conversation;
mod diff;
mod disk;
mod recorder;
mod report;
mod restore;
mod snapshot;
mod store;
mod summary;
mod undo;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::change::ChangedFile;
use self::changes::{Bookmark, ChangesPage, Comments};
pub use self::cli::{ChangesArgs, RedoArgs, UndoArgs};
use self::recorder::Recorder;
use self::snapshot::Scope;
use self::store::{Caps, Checkpoint, Store};
use self::summary::Summary;
use crate::api::{BackgroundWriter, Completion, Context, Declare, Event, Feature, Slot, pages};
use crate::base::log::LogError;
use crate::base::paths::Paths;
use crate::base::pending::Pending;
use crate::base::runtime::{self, lock};
use crate::pi::protocol::PiEvent;

const KEY: &str = "wishcraft.checkpoints";
/// The scan waits this long, so that it does not compete with pi while that sends its request.
const REQUEST_TIME: Duration = Duration::from_millis(100);

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct Settings {
    /// Keep what each run changes, so that it can be reviewed and undone.
    enabled: bool,
    /// The days for which a checkpoint is kept.
    #[schemars(range(min = 1))]
    max_age_days: u32,
    /// The mebibytes that the checkpoints of all projects may take. The oldest go first.
    #[schemars(range(min = 1))]
    max_size_mb: u32,
}

impl Default for Settings {
    fn default() -> Self {
        Self { enabled: true, max_age_days: 30, max_size_mb: 2048 }
    }
}

/// Where a session is, for work off the loop.
#[derive(Clone)]
struct Place {
    cwd: PathBuf,
    session_file: PathBuf,
    paths: Paths,
}

impl Place {
    fn of(cx: &Context) -> Self {
        let facts = &cx.session().facts;
        Self {
            cwd: facts.cwd.clone(),
            session_file: facts.session_file.clone().unwrap_or_default(),
            paths: cx.env.paths.clone(),
        }
    }

    fn scope(&self) -> Scope {
        Scope::of(&self.cwd, &self.paths, &self.session_file)
    }

    fn store(&self) -> Store {
        Store::new(self.paths.checkpoints())
    }
}

/// How far the recorder has been sent ahead of this run's first call.
#[derive(Default, PartialEq)]
enum Preparation {
    #[default]
    None,
    Looking,
    Copying,
}

#[derive(Default)]
pub struct Checkpoints {
    /// `None` while checkpoints are off.
    recorder: Option<Arc<Recorder>>,
    preparation: Preparation,
    /// Dropping it calls off what has not begun.
    preparing: Pending<()>,
    /// The model's last answer was an error.
    has_failed: bool,
    writer: BackgroundWriter,
    slot: Slot,
    summary: Option<Summary>,
    /// It counts checkpoints and restores, so that an open page knows when to read again.
    generation: u64,
    travel: undo::Travel,
    comments: Comments,
    /// Where the page was when it closed for an editor.
    bookmark: Option<Bookmark>,
}

impl Feature for Checkpoints {
    fn declare(declare: &mut Declare<Self>) {
        declare.settings::<Settings>(KEY);
        declare.slot(|checkpoints, slot| checkpoints.slot = slot);
        declare.page(
            pages::CHANGES,
            "Changes",
            'v',
            "What each run changed, to review and revert",
            |checkpoints, view, _| {
                Box::new(ChangesPage::new(
                    checkpoints.bookmark.take().unwrap_or_else(|| Bookmark::named(view)),
                ))
            },
        );
        declare.wide();
        declare
            .command("diff [run|conversation|uncommitted]", "Review changes", |_, view, cx| {
                cx.ui.show_page(pages::CHANGES, changes::View::parse(view)?.map_or("", changes::View::name));
                Ok(())
            })
            .completion(|_, _, _| {
                changes::View::ALL.map(|view| Completion::new(view.name(), view.about())).into()
            });
        declare.command("undo", "Take back the last run's files, its conversation, or both", |_, _, cx| {
            undo::undo(cx)
        });
        declare.command("redo", "Reverse the last undo", |_, _, cx| undo::redo(cx));
        declare.page_shortcut("changes", Some("alt+c"), pages::CHANGES, "Review changes");
        declare.shortcut("undo", Some("alt+u"), "Undo the last run", |_, cx| undo::undo(cx));
    }

    fn handle(&mut self, event: &Event, cx: &mut Context) {
        if matches!(event, Event::Pi(PiEvent::TurnStart | PiEvent::SessionBeforeCompact)) {
            self.recorder.iter().for_each(Recorder::rest);
        }
        match event {
            Event::Settings => self.configure(cx),
            Event::Facts => self.follow_session(cx),
            Event::Pi(PiEvent::Input { .. }) => undo::pass_on_notices(cx),
            Event::Pi(PiEvent::TurnStart) if self.preparation == Preparation::None => {
                self.summary = None;
                self.recorder.iter().for_each(|recorder| recorder.outdate());
                self.prepare(Preparation::Looking, cx);
            }
            Event::Pi(PiEvent::MessageUpdate { assistant_message_event: delta })
                if self.preparation == Preparation::Looking && delta.kind.starts_with("toolcall") =>
            {
                self.prepare(Preparation::Copying, cx)
            }
            Event::Pi(PiEvent::MessageEnd { message }) => {
                self.has_failed = message.stop_reason.as_deref() == Some("error")
            }
            Event::Pi(PiEvent::UserBash { command }) => {
                self.recorder.iter().for_each(|recorder| recorder.note_user_command(command))
            }
            Event::Pi(PiEvent::AgentEnd) => {
                (self.preparation, self.preparing) = Default::default();
                // pi may wait long before it tries again.
                self.recorder.iter().filter(|_| self.has_failed).for_each(Recorder::rest);
            }
            Event::Pi(event) => {
                if matches!(event, PiEvent::SessionStart { .. } | PiEvent::SessionTree { .. }) {
                    self.summary = None;
                }
                self.travel.follow(event, cx);
            }
            Event::Click { slot, .. } if *slot == self.slot => cx.ui.show_page(pages::CHANGES, ""),
            Event::Exit => {
                self.recorder.iter().for_each(|recorder| recorder.close());
                self.comments.rescue(cx);
            }
            _ => {}
        }
    }

    fn draw(&mut self, cx: &mut Context) {
        match &self.summary {
            Some(summary) => summary.show(self.slot, cx),
            None => cx.ui.hide(self.slot),
        }
    }
}

impl Checkpoints {
    fn configure(&mut self, cx: &mut Context) {
        if cx.config.settings().get::<Settings>(KEY).enabled == self.recorder.is_some() {
            return;
        }
        match self.recorder.take() {
            Some(recorder) => drop(runtime::spawn_blocking(move || recorder.close())),
            None => self.recorder = Some(Recorder::new(&cx.env.paths).into()),
        }
        cx.pipeline.set_step(self.recorder.clone());
        self.follow_session(cx);
    }

    fn follow_session(&self, cx: &Context) {
        let is_own = cx.env.briefing.as_ref().is_none_or(|briefing| !briefing.is_within_run);
        let id = Some(&cx.session().facts.session_id).filter(|id| is_own && !id.is_empty());
        self.recorder.iter().for_each(|recorder| *lock(&recorder.session) = id.cloned());
    }

    fn prepare(&mut self, preparation: Preparation, cx: &Context) {
        let (place, is_call_coming) = (Place::of(cx), preparation == Preparation::Copying);
        self.preparation = preparation;
        if let Some(recorder) = self.recorder.clone() {
            self.preparing = cx.executor.spawn(async move {
                if !is_call_coming {
                    tokio::time::sleep(REQUEST_TIME).await;
                }
                runtime::spawn_blocking(move || recorder.prepare(&place, is_call_coming));
            });
        }
    }

    /// A run with calls has ended, with its files if it changed any.
    fn end_run(&mut self, files: &[ChangedFile], store: Store, cx: &Context) {
        if !files.is_empty() {
            (self.summary, self.generation) = (Some(Summary::of(files)), self.generation + 1);
        }
        let Settings { max_age_days, max_size_mb, .. } = cx.config.settings().get(KEY);
        let (caps, unsynced) =
            (Caps { days: max_age_days.max(1), bytes: u64::from(max_size_mb) << 20 }, store.clone());
        // An exit need not wait for this, since the system syncs soon anyway.
        runtime::spawn_blocking(move || unsynced.sync().or_log("cannot sync checkpoints"));
        let report = |outcome: anyhow::Result<()>, _: &mut Context| {
            outcome.or_log("cannot prune checkpoints").unwrap_or_default()
        };
        self.writer.write_then(&cx.executor, move |()| store.prune_if_due(caps), report);
    }
}

/// What `checkpoints` changed between them. Only a single one comes with its counts.
fn files_of(checkpoints: &[Checkpoint]) -> Vec<ChangedFile> {
    match checkpoints {
        [only] => only.files(),
        _ => ChangedFile::list(&Vec::from_iter(
            checkpoints.iter().flat_map(|checkpoint| checkpoint.changes.clone()),
        )),
    }
}
