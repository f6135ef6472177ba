//! What a feature can declare and receive.
//!
//! A feature owns its state, declares its commands, keys, pages, segments and settings once, and is
//! told of [`Event`]s. It acts through a [`Context`]. The [`Engine`] drives them all from one loop.

pub mod agents;
mod clock;
pub mod commands;
mod config;
mod context;
mod editor;
mod engine;
mod environment;
pub mod events;
mod executor;
mod finding;
mod guests;
mod keyboard;
mod keymap;
mod models;
mod pi;
pub mod pipeline;
mod queue;
mod registry;
mod remote;
pub mod reports;
pub mod segment;
mod terminal;
mod tools;
pub mod trust;
mod ui;
pub mod views;
mod writer;

use std::any::Any;
use std::cell::{Cell, RefCell};

pub use self::clock::Clock;
pub use self::config::Config;
pub use self::context::Context;
pub use self::editor::Editor;
pub use self::engine::{Engine, Output};
pub use self::environment::Environment;
pub use self::executor::Executor;
pub use self::finding::{Finding, Severity};
pub use self::guests::GUEST_ROLE;
pub use self::keyboard::{Keyboard, Listening};
pub use self::models::ModelRequest;
pub use self::pi::{Pi, Returned};
pub use self::pipeline::Pipeline;
pub use self::registry::{Declare, PageSpec, Registry, Slot, Work};
pub use self::remote::{Remote, Responder};
pub use self::terminal::{Front, Loss, Terminal};
pub use self::tools::ToolUse;
pub use self::ui::Ui;
pub use self::writer::BackgroundWriter;
use crate::pi::calls::Compaction;
pub use crate::pi::draft::Draft;
pub use crate::pi::prompt::SystemPrompt;
pub use crate::pi::protocol::{Completion, EventResult, Level, Place, Timing};
use crate::pi::protocol::{Entry, PiEvent, Suggestions};
pub use crate::pi::tool::{Tool, ToolOutput};
use crate::term::input::Input;
use crate::ui::view::View;

/// An overlay, or a page of the Deck.
pub type Page = Box<dyn View<Context>>;

/// The pages of the Deck that features other than their own open.
pub mod pages {
    pub const HOME: &str = "home";
    pub const CHANGES: &str = "changes";
    pub const DIAGNOSTICS: &str = "diagnostics";
    pub const USAGE: &str = "usage";
}

/// The shortcuts whose keys features other than their own mention.
pub mod shortcuts {
    pub const STASH: &str = "stash";
}

pub trait Feature: Any {
    fn declare(declare: &mut Declare<Self>)
    where
        Self: Sized;

    /// Must not block: slow work goes to the [`Executor`].
    fn handle(&mut self, _event: &Event, _cx: &mut Context) {}

    /// Fills this feature's slots. It is called once after each batch of events, and does no I/O.
    fn draw(&mut self, _cx: &mut Context) {}
}

pub enum Event<'a> {
    /// The settings or the look are new. This is also the first event of a run.
    Settings,
    /// Something in `cx.session().facts` has changed.
    Facts,
    /// pi has drawn a new `cx.session().draft`.
    Draft,
    /// Enter was pressed on a draft with a prefix given to [`Editor::claim_submit`]. If it is changed
    /// here, pi shows the change and submits nothing.
    Submit(&'a RefCell<Draft>),
    /// Another key given to [`Editor::claim_keys`]. pi gets it unless the draft is changed or the key kept.
    Key {
        key: &'a str,
        draft: &'a RefCell<Draft>,
    },
    /// A claimed paste. pi gets it unless the draft is changed.
    TabbedPaste {
        text: &'a str,
        draft: &'a RefCell<Draft>,
    },
    /// Input that [`Keyboard::listen`] has asked for.
    Input(&'a Input),
    /// A turn of the wheel over a slot. pi gets it unless it is kept.
    Scroll {
        slot: Slot,
        rows: isize,
    },
    /// A paste has just landed in a draft that already held a large one. It can be changed here.
    Pasted(&'a RefCell<Draft>),
    Pi(&'a PiEvent),
    /// Another extension has started an agent of this name, which the guardrails cannot reach.
    Unguarded(&'a str),
    /// A run is about to start with this system prompt.
    Prompt(&'a RefCell<SystemPrompt>),
    /// pi is about to summarise, if that is [wanted](Pi::want). Without a response it writes the summary itself.
    Compact(&'a RefCell<Option<Responder<Compaction>>>),
    /// A prompt with images is on its way to the model, if that is [wanted](Pi::want). The response is
    /// texts to add to the prompt.
    Attached {
        count: usize,
        responder: &'a RefCell<Option<Responder<Vec<String>>>>,
    },
    /// pi's editor wants suggestions for the line before its cursor, if that is [wanted](Pi::want). Without
    /// a response it makes its own.
    Suggest {
        text: &'a str,
        responder: &'a RefCell<Option<Responder<Suggestions>>>,
    },
    /// The user took the suggestion with this value.
    Picked(&'a str),
    /// Session entries that carry usage or an exit code: those it starts with, even if none, then each new one.
    Entries(&'a [Entry]),
    /// Background work has finished or a timer is due, not necessarily this feature's.
    Wake,
    /// A click on a slot, in fullscreen.
    Click {
        slot: Slot,
        line: u16,
        column: u16,
    },
    /// The session ends unless `is_kept` is set.
    TerminalLost {
        loss: Loss,
        is_kept: &'a Cell<bool>,
    },
    /// The terminal has closed, or a signal says to end. pi is about to be told.
    Dismissed,
    /// The last event of a run. Here, and only here, a feature may block to save something.
    Exit,
}
