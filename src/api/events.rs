//! What features tell each other. One [emits](super::Context::emit) an event, and any
//! [subscribe](super::Declare::on) to its type.

use std::path::PathBuf;

use crate::pi::protocol::Pressure;

/// A page of the Deck is to be shown.
pub struct ShowPage {
    pub id: &'static str,
    pub argument: String,
}

/// This text is to be saved as an idea.
pub struct SaveIdea(pub String);

/// How far today's tokens have eaten into the daily budget.
pub struct BudgetChanged(pub Pressure);

/// The folder of the task board of the team that is now in force, if any.
pub struct TeamChanged(pub Option<PathBuf>);

/// While this is true, the conversation is moving to another directory, and no run may be started.
pub struct SessionMoving(pub bool);

/// [`Pipeline::settings`](super::Pipeline::settings) has changed.
pub struct GuardrailsChanged;

/// A script, or the command line of an attach, has this prompt for the model.
pub struct PromptReceived(pub String);

/// The terminal is to show this notification, which is about a detached session.
pub struct NotificationReceived {
    pub title: String,
    pub body: String,
}

/// pi has died, as this says, while the session had no terminal.
pub struct Crashed(pub String);
