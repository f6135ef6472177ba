//! Ideas and the queue: park a thought without disturbing the run, and send it later. See docs/ideas.md.

mod actions;
mod capture;
mod changes;
mod chooser;
mod cli;
mod commands;
mod contents;
mod delivery;
mod inbox;
mod item;
mod lines;
mod message;
mod page;
mod rows;
mod settings;
mod target;

use anyhow::Result;

use self::changes::Deletions;
pub use self::cli::IdeasArgs;
use self::contents::{Contents, Summary};
use self::delivery::Deliveries;
use self::inbox::Inbox;
use self::settings::QueueSettings;
use crate::api::events::SaveIdea;
use crate::api::segment::{Priority, Reading, SegmentSpec, Tone};
use crate::api::{BackgroundWriter, Context, Declare, Event, Feature, Finding, Level, Severity, Ui};
use crate::base::text;
use crate::base::text::plural;
use crate::pi::protocol::PiEvent;
use crate::ui::look::Look;
use crate::ui::theme::Role;

const PAGE: &str = "ideas";

#[derive(Default)]
pub struct Ideas {
    settings: QueueSettings,
    writer: BackgroundWriter,
    deleted: Deletions,
    contents: Contents,
    deliveries: Deliveries,
}

impl Feature for Ideas {
    fn declare(declare: &mut Declare<Self>) {
        declare.settings::<QueueSettings>(QueueSettings::KEY);
        declare
            .command("idea [[@target] text | issue [id]]", "Save an idea without sending it", Self::run_idea)
            .completion(Self::complete_idea);
        declare
            .command("ideas [next | send <id> | issue [id]]", "Review ideas, or send one", Self::run_ideas)
            .completion(Self::complete_ideas);
        let usage = "queue [send [id] | retry [id] | after-compact <text> | clear <id|all> | undo \
            | target <id> <@name> | alias <name> [path] | archive [hours]]";
        declare
            .command(usage, "Review, send and file what is queued", Self::run_queue)
            .completion(Self::complete_queue);
        declare
            .shortcut("queueOpen", Some("ctrl+alt+q"), "Open the queue", |ideas, cx| ideas.run_queue("", cx));
        declare.shortcut("ideaCapture", None, "Save the draft as an idea", |_, cx| {
            cx.editor.edit(|draft, cx| cx.with(|ideas: &mut Self, cx| ideas.capture_draft(draft, cx)));
            Ok(())
        });
        declare.on(|_, SaveIdea(text), cx| cx.run_command("idea", text));
        declare.page(PAGE, "Ideas", 'i', "Saved ideas and queued prompts", |ideas, tab, cx| {
            let page = page::open(&ideas.contents.list(), tab);
            ideas.advance(cx);
            page
        });
        let segment = SegmentSpec::plain("queue", "How many ideas and prompts are waiting", |look, cx| {
            reading(
                &cx.state::<Self>().borrow_mut().contents.summary,
                cx.session().facts.has_pending_messages,
                look,
            )
        });
        declare.segment(segment.icon("\u{f01c}", "≡", "").priority(Priority::High).page(PAGE));
        declare.glance("Next idea", |ideas, cx| {
            let (_, title) = ideas.contents.summary.next.as_ref()?;
            Some(text::clip(title, 100, cx.ui.look().ellipsis()).into())
        });
        declare.check(|ideas, _| {
            let warnings = ideas.contents.summary.warnings.iter();
            warnings.map(|warning| Finding::new(Severity::Note, PAGE, warning)).collect()
        });
    }

    fn handle(&mut self, event: &Event, cx: &mut Context) {
        match event {
            _ if !cx.env.is_interactive => return,
            Event::Settings => {
                self.settings = cx.config.settings().get(QueueSettings::KEY);
                cx.editor.claim_submit(PAGE, self.settings.sigil().map(String::from));
            }
            Event::Submit(draft) => self.capture_submitted(&mut draft.borrow_mut(), cx),
            Event::Pi(event) => {
                if matches!(event, PiEvent::AgentEnd) && self.contents.summary.scope.is_provisional {
                    self.contents.invalidate();
                }
                self.track(event, cx);
            }
            Event::Wake => self.contents.collect(),
            Event::Exit => return self.release_claims(cx),
            _ => {}
        }
        self.advance(cx);
    }

    /// No event tells of a page that has closed, but a frame follows it.
    fn draw(&mut self, _: &mut Context) {
        self.contents.release();
    }
}

impl Ideas {
    /// Runs `work` after all earlier work, and then `report` with its outcome.
    fn write<T: Send + 'static>(
        &mut self,
        cx: &Context,
        work: impl FnOnce(&Inbox) -> Result<T> + Send + 'static,
        report: impl FnOnce(&mut Self, Result<T>, &mut Context) + 'static,
    ) {
        let inbox = Inbox::new(&cx.env.paths.agent).retaining(self.settings.retention());
        self.writer.write(&cx.executor, move |()| work(&inbox), report);
        self.contents.supersede();
    }

    fn advance(&mut self, cx: &mut Context) {
        self.dispatch(cx);
        // Reading waits for pi to start, and for a write that would make it stale at once.
        if cx.session().opened.is_some() && !self.writer.is_busy() {
            self.contents.refresh(cx);
        }
    }

    /// Shows a message on the page if that is open, and otherwise in the transcript.
    fn inform(&self, message: String, cx: &mut Context) {
        match self.contents.listing() {
            Some(listing) => listing.borrow_mut().note = Some((message, false)),
            None => cx.ui.notify(Level::Info, &message),
        }
    }

    fn warn(&self, message: String, ui: &mut Ui) {
        ui.notify(Level::Warning, &message);
        if let Some(listing) = self.contents.listing() {
            listing.borrow_mut().note = Some((message, true));
        }
    }
}

/// pi says only whether it has messages of its own waiting, not how many.
fn reading(summary: &Summary, has_pending: bool, look: &Look) -> Option<Reading> {
    let queued = match (summary.prompts, has_pending) {
        (0, false) => None,
        (0, true) => Some("queued".into()),
        (count, false) => Some(format!("{count} queued")),
        (count, true) => Some(format!("{}+ queued", count + 1)),
    };
    let parts = [
        (queued, Tone::from(Role::Queue)),
        ((summary.stuck > 0).then(|| format!("{} stuck", summary.stuck)), look.warning.into()),
        ((summary.ideas > 0).then(|| plural(summary.ideas, "idea")), Role::Queue.into()),
    ];
    let mut parts = parts.into_iter().filter_map(|(text, tone)| Some((text?, tone)));
    let first = parts.next().map(|(text, tone)| Reading::of(text, tone))?;
    Some(parts.fold(first, |reading, (text, tone)| {
        reading.and(Priority::Normal, format!("{}{text}", look.dot()), tone)
    }))
}
