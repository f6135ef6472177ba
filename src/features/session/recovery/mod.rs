//! Saves the draft and whether a run is going on, and offers both at the next start after a quit or crash.

mod retry;

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

pub use self::retry::Retry;
use crate::api::{BackgroundWriter, Context, Declare, Draft, Event, Feature, Level, commands};
use crate::base::{paths, rescue};
use crate::pi::protocol::{PiEvent, Reason};
use crate::pi::session::Session;
use crate::services::draft_file::DraftFile;
use crate::services::session_files;
use crate::services::unfinished::Unfinished;

/// Typing is saved this often at most. It is what a power cut or `kill -9` can cost.
const SAVE_DELAY: Duration = Duration::from_secs(1);
/// How much of a session is searched for prompts that were delivered after all.
const SESSION_END: u64 = 256 << 10;

#[derive(Default)]
pub struct Recovery {
    writer: BackgroundWriter<Option<DraftFile>>,
    save_at: Option<Instant>,
    /// What the disk was last given.
    saved: Vec<Unfinished>,
    has_failed: bool,
    /// Drafts of earlier instances that wait for an empty editor, oldest first.
    waiting: Vec<Draft>,
    /// Their files, to be removed once ours has their drafts.
    adopted: Vec<DraftFile>,
    /// The session of an earlier instance's run, until there is another run.
    cut_off: Option<PathBuf>,
    /// Prompts that were sent, but are not in the conversation yet.
    queued: Vec<String>,
    is_running: bool,
    is_dismissed: bool,
}

impl Feature for Recovery {
    fn declare(_: &mut Declare<Self>) {}

    fn handle(&mut self, event: &Event, cx: &mut Context) {
        match event {
            _ if !cx.env.is_interactive => return,
            Event::Pi(PiEvent::SessionStart { reason: Reason::Startup }) => Self::find_abandoned(cx),
            Event::Draft if !cx.session().draft.is_blank() => {
                let at = *self.save_at.get_or_insert(cx.clock.now() + SAVE_DELAY);
                cx.clock.wake_at(at);
            }
            // What has been sent or cleared must not come back.
            Event::Draft => self.save_at = Some(cx.clock.now()),
            Event::Pi(PiEvent::AgentStart) => {
                (self.is_running, self.cut_off, self.save_at) = (true, None, Some(cx.clock.now()))
            }
            // pi aborts its run when it quits. That run counts as cut off.
            Event::Pi(PiEvent::AgentSettled { .. }) if !self.is_dismissed => {
                (self.is_running, self.save_at) = (false, Some(cx.clock.now()));
                self.queued.clear();
                self.offer_draft(cx);
            }
            Event::Pi(PiEvent::Input { text, source }) if source == "interactive" && !self.is_dismissed => {
                self.queued.retain(|_| is_queueing(cx.session()));
                self.queued.push(text.clone());
                self.save_at = Some(cx.clock.now());
            }
            Event::Pi(PiEvent::MessageEnd { message }) if message.role == "user" && !self.is_dismissed => {
                // A skill or a template arrives as other text than was typed.
                let typed = self.queued.iter().position(|text| text.starts_with(message.opening()));
                let at = typed.or_else(|| self.queued.iter().position(|text| text.starts_with('/')));
                if let Some(at) = at {
                    self.queued.remove(at);
                }
                self.save_at = Some(cx.clock.now());
            }
            Event::Facts if !self.queued.is_empty() => self.save_at = Some(cx.clock.now()),
            Event::Dismissed if !self.is_dismissed => {
                self.queued.retain(|_| is_queueing(cx.session()));
                (self.is_dismissed, self.save_at) = (true, Some(cx.clock.now()));
            }
            Event::Wake => {}
            Event::Exit => return self.save(cx),
            _ => return,
        }
        if !self.writer.is_busy() && self.save_at.take_if(|at| *at <= cx.clock.now()).is_some() {
            self.save(cx);
        }
    }
}

/// Otherwise a prompt that has not arrived was refused, handled by an extension, or taken back.
fn is_queueing(session: &Session) -> bool {
    session.facts.has_pending_messages || session.waiting_for().is_some()
}

/// On its way out, pi may put the prompts in its queue into the conversation.
fn drop_delivered(draft: &mut Draft, queued: usize, session: &Path) {
    let Some(ends) = session_files::Ends::read(session, SESSION_END) else { return };
    let latest: Vec<String> = ends.prompts().rev().take(queued).collect();
    for count in (1..=latest.len()).rev() {
        let sent = latest[..count].iter().rev().map(String::as_str).collect::<Vec<_>>().join("\n\n");
        if let Some(rest) =
            draft.text.strip_prefix(&sent).filter(|rest| rest.is_empty() || rest.starts_with('\n'))
        {
            draft.text = rest.trim_start_matches('\n').into();
            return;
        }
    }
}

impl Recovery {
    fn find_abandoned(cx: &Context) {
        let (draft_file, here) =
            (Unfinished::draft_file(&cx.env.paths.agent), cx.session().facts.cwd.clone());
        let find = move || {
            let mut found = draft_file.abandoned(|project, left: &[Unfinished]| {
                project == here || left.iter().any(|each| each.origin == here)
            });
            for each in found.iter_mut().flat_map(|(_, left)| left) {
                each.cut_off.take_if(|session| !session.exists());
                if let Some(session) = &each.cut_off {
                    drop_delivered(&mut each.draft, each.queued, session);
                }
            }
            found
        };
        cx.executor.run_then(find, Self::adopt);
    }

    fn adopt(&mut self, found: Vec<(DraftFile, Vec<Unfinished>)>, cx: &mut Context) {
        if found.is_empty() {
            return;
        }
        let (files, left): (Vec<DraftFile>, Vec<Vec<Unfinished>>) = found.into_iter().unzip();
        for Unfinished { draft, cut_off, .. } in left.concat() {
            self.waiting.extend(Some(draft).filter(|draft| !draft.is_blank()));
            self.cut_off = cut_off.or(self.cut_off.take()).filter(|_| !self.is_running);
        }
        (self.adopted, self.save_at) = (files, Some(cx.clock.now()));
        cx.clock.wake_at(cx.clock.now());
        if !self.waiting.is_empty() {
            self.offer_draft(cx);
        } else if let Some(advice) = self.advice_on_run(cx) {
            cx.ui.notify(Level::Info, &advice);
        }
    }

    /// It is never mixed with what the user has typed since.
    fn offer_draft(&self, cx: &mut Context) {
        if self.waiting.is_empty() {
            return;
        }
        cx.editor.edit(|draft, cx| {
            cx.with(|recovery: &mut Self, cx| {
                let is_free = draft.is_blank() && !cx.keyboard.is_editor_borrowed();
                let mut lines = Vec::new();
                if let Some(latest) = recovery.waiting.pop_if(|_| is_free) {
                    *draft = latest;
                    let stash = cx
                        .keyboard
                        .key(crate::api::shortcuts::STASH)
                        .map(|key| format!(" {key} sets it aside."));
                    lines.push(format!(
                        "Your unsent draft from last time is back.{}",
                        stash.unwrap_or_default()
                    ));
                }
                if !recovery.waiting.is_empty() {
                    lines.push(
                        "An earlier unsent draft returns when a run ends and the editor is empty.".into(),
                    );
                }
                lines.extend(recovery.advice_on_run(cx));
                cx.ui.notify(Level::Info, &lines.join("\n"));
            });
        });
    }

    fn advice_on_run(&self, cx: &Context) -> Option<String> {
        let session = self.cut_off.as_ref()?;
        let retry = if commands::is_registered("retry", cx) { "/retry" } else { "a prompt" };
        Some(if cx.session().facts.session_file.as_ref() == Some(session) {
            format!("The last run was cut off. Go on with {retry}.")
        } else if commands::is_registered("retry", cx) && !retry::has_begun(cx) {
            "The last run here was cut off. /retry opens its conversation and goes on.".into()
        } else {
            format!(
                "The last run here was cut off. Open {} with --session, and go on with {retry}.",
                paths::display(session)
            )
        })
    }

    fn unfinished(&self, cx: &Context) -> Vec<Unfinished> {
        let session = cx.session();
        let of = |draft: &Draft| Unfinished {
            draft: draft.clone(),
            queued: 0,
            cut_off: None,
            origin: cx.env.origin.clone(),
        };
        let mut own = of(&session.draft);
        if !self.queued.is_empty() && (self.is_dismissed || is_queueing(cx.session())) {
            own.queued = self.queued.len();
            own.draft = Draft::of(self.queued.join("\n\n"));
            if !session.draft.is_blank() {
                own.draft.append(&session.draft);
            }
        }
        own.cut_off = session.facts.session_file.clone().filter(|_| self.is_running);
        // pi keeps a paste after its marker has gone.
        if own.draft.markers().next().is_none() {
            own.draft.pastes.clear();
        }
        self.waiting.iter().map(of).chain([own]).filter(|each| !each.is_empty()).collect()
    }

    fn save(&mut self, cx: &Context) {
        let unfinished = self.unfinished(cx);
        if unfinished == self.saved && self.adopted.is_empty() && !self.has_failed {
            return;
        }
        self.saved.clone_from(&unfinished);
        let (agent, project) = (cx.env.paths.agent.clone(), cx.session().facts.cwd.clone());
        let adopted = std::mem::take(&mut self.adopted);
        let save = move |file: &mut Option<DraftFile>| {
            let file = file.get_or_insert_with(|| Unfinished::draft_file(&agent));
            file.adopted.extend(adopted);
            file.save(&project, unfinished)
        };
        self.writer.write(&cx.executor, save, |recovery: &mut Self, outcome, cx| {
            recovery.has_failed = outcome.is_err();
            let Err(error) = outcome else { return };
            tracing::warn!("cannot save the draft: {error:#}");
            if cx.executor.is_exiting() && !recovery.writer.is_busy() {
                for Unfinished { draft, .. } in recovery.saved.iter().filter(|each| !each.draft.is_blank()) {
                    rescue::report("draft", &draft.expanded(), &error, &cx.env.paths);
                }
            }
        });
    }
}
