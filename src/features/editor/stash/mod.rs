//! The stash: set a draft aside, ask something else, and get it back.

mod history;
mod page;

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::history::History;
use crate::api::segment::{Priority, Reading, SegmentSpec};
use crate::api::{BackgroundWriter, Context, Declare, Draft, Event, Feature, Level};
use crate::base::rescue;
use crate::pi::protocol::{PiEvent, Reason};
use crate::services::draft_file::DraftFile;
use crate::term::input::{Key, KeyCode};
use crate::ui::theme::Role;

const FOLDER: &str = "stash";
const SHORTCUT: &str = crate::api::shortcuts::STASH;

#[derive(Default, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct StashSettings {
    /// A typed `ß` stashes too, for a Mac on which option+s types one.
    stash_sharp_s_shortcut: bool,
}

#[derive(Default)]
pub struct Stash {
    /// Oldest first.
    stack: Vec<Draft>,
    /// How many at the bottom are from an earlier run. They come back only when asked for.
    inherited: usize,
    /// A run has ended, and the latest draft has yet to come back.
    is_due: bool,
    stack_writer: BackgroundWriter<Option<DraftFile>>,
    history_writer: BackgroundWriter,
    /// The disk has refused the latest stack.
    is_unsaved: bool,
    /// Counts the changes that have reached the disk, so that the page knows when to read again.
    saves: u64,
}

impl Feature for Stash {
    fn declare(declare: &mut Declare<Self>) {
        declare.settings::<StashSettings>("powerline");
        declare.shortcut(SHORTCUT, Some("alt+s"), "Stash or restore the draft", |_, cx| {
            Self::edit(cx, Self::toggle);
            Ok(())
        });
        let about = "Stashed drafts and this project's recent prompts";
        declare.page_command("stash-history", "stash", about);
        declare.page_shortcut(
            "stashHistory",
            Some("ctrl+alt+h"),
            "stash",
            "Browse stashes and recent prompts",
        );
        declare.page("stash", "Stash", 'z', about, |_, _, _| Box::<page::StashPage>::default());
        let count = SegmentSpec::plain("stash", "How many drafts are stashed", |_, cx| {
            let count = cx.state::<Self>().borrow_mut().stack.len();
            (count > 0).then(|| Reading::of(count.to_string(), Role::Queue))
        });
        declare.segment(count.icon("\u{f187}", "stash", "stash").priority(Priority::High).page("stash"));
        declare.glance("Stash", |stash, _| Some(crate::base::text::headline(&stash.stack.last()?.text)));
    }

    fn handle(&mut self, event: &Event, cx: &mut Context) {
        match event {
            _ if !cx.env.is_interactive => {}
            Event::Settings => {
                let has_sharp_s =
                    cx.config.settings().get::<StashSettings>("powerline").stash_sharp_s_shortcut;
                cx.keyboard.bind_also(SHORTCUT, has_sharp_s.then_some(Key::plain(KeyCode::Char('ß'))));
            }
            Event::Pi(PiEvent::SessionStart { reason: Reason::Startup }) => Self::adopt_abandoned(cx),
            Event::Pi(PiEvent::AgentSettled { .. }) => self.is_due = self.stack.len() > self.inherited,
            Event::Exit if self.is_unsaved => self.save(Vec::new(), cx),
            _ => {}
        }
    }

    /// A prompt must never land on a shell's command line, so it waits for the editor to be pi's again.
    fn draw(&mut self, cx: &mut Context) {
        if self.is_due && !cx.keyboard.is_editor_borrowed() {
            self.is_due = false;
            Self::edit(cx, |stash, draft, cx| {
                stash.is_due = cx.keyboard.is_editor_borrowed();
                if !stash.is_due && draft.is_blank() && stash.stack.len() > stash.inherited {
                    stash.restore(draft, cx);
                }
            });
        }
    }
}

impl Stash {
    fn edit(cx: &mut Context, edit: impl FnOnce(&mut Self, &mut Draft, &mut Context) + 'static) {
        cx.editor.edit(|draft, cx| cx.with(|stash, cx| edit(stash, draft, cx)));
    }

    fn toggle(&mut self, draft: &mut Draft, cx: &mut Context) {
        if draft.is_blank() {
            return self.restore(draft, cx);
        }
        self.change_history(draft, true, cx);
        self.stack.push(std::mem::take(draft));
        self.save(Vec::new(), cx);
        let key = cx.keyboard.key(SHORTCUT).map_or("/stash-history".into(), |key| key.to_string());
        let run = if cx.session().facts.is_idle { "the next run" } else { "the run" };
        cx.ui.notify(Level::Info, &format!("Draft stashed. It returns when {run} ends, or with {key}."));
    }

    fn restore(&mut self, draft: &mut Draft, cx: &mut Context) {
        let Some(top) = self.stack.len().checked_sub(1) else {
            return cx.ui.notify(Level::Info, "Nothing is stashed.");
        };
        *draft = self.remove(top, cx);
        cx.ui.notify(Level::Info, "Draft restored.");
    }

    fn remove(&mut self, index: usize, cx: &Context) -> Draft {
        self.inherited -= usize::from(index < self.inherited);
        let removed = self.stack.remove(index);
        self.save(Vec::new(), cx);
        removed
    }

    fn change_history(&mut self, draft: &Draft, is_kept: bool, cx: &Context) {
        let (history, text) = (History::of(&cx.env.paths.agent), draft.expanded());
        self.history_writer.write(&cx.executor, move |()| history.change(&text, is_kept), Self::report);
    }

    /// The drafts of the `adopted` files must be in the stack.
    fn save(&mut self, adopted: Vec<DraftFile>, cx: &Context) {
        let (agent, project, stack) =
            (cx.env.paths.agent.clone(), cx.session().facts.cwd.clone(), self.stack.clone());
        let save = move |file: &mut Option<DraftFile>| {
            let file = file.get_or_insert_with(|| DraftFile::new(&agent, FOLDER));
            file.adopted.extend(adopted);
            file.save(&project, stack)
        };
        self.stack_writer.write(&cx.executor, save, |stash: &mut Self, outcome, cx| {
            stash.is_unsaved = outcome.is_err();
            if let Err(error) = &outcome
                && cx.executor.is_exiting()
                && !stash.stack_writer.is_busy()
            {
                for draft in &stash.stack {
                    rescue::report("stashed draft", &draft.expanded(), error, &cx.env.paths);
                }
            }
            stash.report(outcome, cx);
        });
    }

    fn report(&mut self, outcome: Result<()>, cx: &mut Context) {
        self.saves += 1;
        if let Err(error) = outcome {
            cx.ui.notify(Level::Warning, &format!("The stash is kept in memory, but {error:#}"));
        }
    }

    /// Takes over the drafts that earlier instances left in this project.
    fn adopt_abandoned(cx: &Context) {
        let (file, project) = (DraftFile::new(&cx.env.paths.agent, FOLDER), cx.session().facts.cwd.clone());
        let find = move || file.abandoned(|theirs, _| theirs == project).into_iter().unzip();
        cx.executor.run_then(
            find,
            |stash: &mut Self, (files, drafts): (Vec<DraftFile>, Vec<Vec<Draft>>), cx| {
                if !files.is_empty() {
                    let drafts = drafts.concat();
                    stash.inherited += drafts.len();
                    stash.stack.splice(..0, drafts);
                    stash.save(files, cx);
                }
            },
        );
    }
}
