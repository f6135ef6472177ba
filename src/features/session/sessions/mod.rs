//! Sessions that outlive their terminal: detaching, keeping this one's record, and going to another.

mod cli;
mod notify;
mod others;
mod page;
mod preview;
mod prompts;
pub mod row;
mod status;

use std::path::PathBuf;
use std::time::Instant;

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::cli::SessionsArgs;
use self::others::Others;
use self::page::SessionsPage;
use self::prompts::Prompts;
use self::status::{Status, Tracker};
use crate::api::events::{Crashed, PromptReceived};
use crate::api::segment::{Priority, SegmentSpec};
use crate::api::{Context, Declare, Event, EventResult, Feature, Level, Loss};
use crate::base::terminal_env;
use crate::pi::protocol::PiEvent;
use crate::services::sessions::{self, Arrival, LONGEST_IDLE, Record, Registration, Release, State};

const KEY: &str = "wishcraft.sessions";
const PAGE: &str = "sessions";
const NEXT: &str = "nextSession";

#[derive(Clone, Copy, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Keep {
    #[default]
    Auto,
    Always,
    Never,
}

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct Settings {
    /// Whether a session goes on when its terminal is lost. `auto` keeps it if SSH drops while something is under way.
    #[schemars(extend("x-global" = true))]
    keep: Keep,
    /// A shell command to run when a detached session ends its run or needs you. It gets the session as JSON.
    #[schemars(extend("x-global" = true))]
    notify_command: Option<String>,
    /// Start the terminal's title with the session's state.
    title: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self { keep: Keep::Auto, notify_command: None, title: true }
    }
}

#[derive(Default)]
pub struct Sessions {
    settings: Settings,
    tracker: Tracker,
    prompts: Prompts,
    others: Others,
    /// What the user was last notified of.
    announced: Option<(State, String)>,
    /// Since when it has been detached with nothing under way.
    idle_since: Option<Instant>,
}

impl Feature for Sessions {
    fn declare(declare: &mut Declare<Self>) {
        declare.settings::<Settings>(KEY);
        declare
            .command("detach", "Leave this session running, and return to the shell", |_, _, cx| detach(cx));
        declare.shortcut("detach", Some("ctrl+alt+z"), "Detach from this session", |_, cx| detach(cx));
        declare.global();
        declare.page(
            PAGE,
            "Sessions",
            'n',
            "Every live session: go to one, start one or stop one",
            |_, _, cx| Box::new(SessionsPage::new(cx)),
        );
        declare.page_command("sessions", PAGE, "List the live sessions, and go to one");
        declare.shortcut(
            NEXT,
            Some("alt+n"),
            "Go to the session that needs you, or list them all",
            |_, cx| {
                others::go_to_next(cx);
                Ok(())
            },
        );
        let segment = SegmentSpec::plain("sessions", "Another session that needs you", others::reading);
        declare.segment(segment.priority(Priority::High).page(PAGE));
        declare.on(|sessions, PromptReceived(text), cx| sessions.prompts.push(text.clone(), cx));
        declare.on(|sessions, Crashed(cause), cx| {
            let Some(registration) = &cx.env.registration else { return };
            let record = Record { state: State::Failed, detail: cause.clone(), ..registration.record() };
            notify::send(record, sessions.settings.notify_command.clone());
        });
    }

    fn handle(&mut self, event: &Event, cx: &mut Context) {
        if cx.env.registration.is_none() {
            return;
        }
        match event {
            Event::Settings => {
                self.settings = cx.config.settings().get(KEY);
                let resumes = cx.env.args.wanted().is_some();
                cx.pi.want(|wants| wants.first_switch = resumes);
            }
            Event::Pi(PiEvent::SessionBeforeSwitch { target_session_file: Some(file) }) => {
                go_to_holder(file.clone(), cx)
            }
            Event::TerminalLost { loss, is_kept } => is_kept.set(self.keeps(*loss, cx)),
            _ => {}
        }
        self.tracker.handle(event, cx);
        self.prompts.handle(event, cx);
    }

    fn draw(&mut self, cx: &mut Context) {
        let Some(registration) = cx.env.registration.clone() else { return };
        let status = self.tracker.status(&self.prompts, cx);
        self.publish(&status, &registration, cx);
        self.others.follow(cx);
        let is_in_title = self.settings.title && status.state != State::Idle;
        cx.terminal.set_title_prefix(if is_in_title {
            format!("[{}] ", status.state.label())
        } else {
            String::new()
        });
        self.expire(&status, cx);
    }
}

impl Sessions {
    fn keeps(&mut self, loss: Loss, cx: &mut Context) -> bool {
        // A multiplexer outlives the connection, so its pane was closed on purpose.
        let is_remote = terminal_env::is_any_set(&["SSH_CONNECTION", "SSH_CLIENT", "SSH_TTY"])
            && !terminal_env::is_any_set(&["TMUX", "STY", "ZELLIJ"]);
        match self.settings.keep {
            Keep::Auto => {
                loss == Loss::HangUp && is_remote && self.tracker.status(&self.prompts, cx).is_under_way
            }
            keep => keep == Keep::Always,
        }
    }

    fn publish(&mut self, status: &Status, registration: &Registration, cx: &Context) {
        let session = cx.session();
        registration.update(|record| {
            record.set_state(status.state);
            record.detail.clone_from(&status.detail);
            record.prompt.clone_from(&self.tracker.prompt);
            (record.needs_attention, record.cost) = (status.needs_attention, session.spent.cost);
            if session.opened.is_some() {
                let facts = &session.facts;
                record.cwd.clone_from(&facts.cwd);
                record.session_id.clone_from(&facts.session_id);
                record.session_file.clone_from(&facts.session_file);
                record.name = facts.session_name.clone().unwrap_or_else(|| record.project());
            }
        });
        let news = status.needs_attention.then(|| (status.state, status.detail.clone()));
        if std::mem::replace(&mut self.announced, news) != self.announced
            && status.needs_attention
            && !cx.terminal.is_attached()
        {
            notify::send(registration.record(), self.settings.notify_command.clone());
        }
    }

    fn expire(&mut self, status: &Status, cx: &mut Context) {
        if cx.terminal.is_attached() || status.is_under_way {
            return self.idle_since = None;
        }
        let end = *self.idle_since.get_or_insert(cx.clock.now()) + LONGEST_IDLE;
        if end <= cx.clock.now() {
            cx.terminal.end_session();
        } else {
            cx.clock.wake_at(end);
        }
    }
}

fn own_id(cx: &Context) -> String {
    cx.env.registration.as_ref().map(Registration::id).unwrap_or_default()
}

fn detach(cx: &mut Context) -> Result<()> {
    cx.terminal.release(Release::Detached { id: own_id(cx) })
}

/// Gives this terminal to another session, or to a new one.
fn leave_for(release: Release, cx: &mut Context) {
    match cx.terminal.release(release) {
        Ok(()) => cx.ui.close_overlays(),
        Err(error) => cx.ui.notify(Level::Error, &format!("{error:#}")),
    }
}

/// A conversation that a detached session has open gets no second writer: the terminal goes there instead.
fn go_to_holder(conversation: PathBuf, cx: &mut Context) {
    let (answer, own_id) = (cx.pi.answer_later(), own_id(cx));
    let find = move || {
        let mut others = sessions::list().ok()?;
        others.retain(|record| record.id != own_id);
        sessions::holder(&others, &conversation).cloned()
    };
    cx.executor.run_then(find, |this: &mut Sessions, holder, cx| {
        let Some(holder) = holder else { return };
        if holder.attached {
            let warning = format!(
                "Session {} has this conversation open in another terminal, and neither will see what the other adds. \
                 /sessions goes there.",
                holder.id
            );
            return cx.ui.notify(Level::Warning, &warning);
        }
        if answer.send(EventResult::Cancel { cancel: true }).is_ok() {
            let is_starting = cx.session().opened.is_none();
            let arrival = if is_starting { sessions::arrival(&holder, &cx.env.args) } else { Arrival::default() };
            leave_for(Release::Switch { id: holder.id, arrival }, cx);
            // `/resume` closes the conversation that it leaves.
            if !is_starting && !this.tracker.status(&this.prompts, cx).is_under_way {
                cx.terminal.end_session();
            }
        }
    });
}
