//! Agents: pi children, each with its own conversation, model, tools and guardrails.
//!
//! [`Agent::start`] takes an [`Inherited`] and a [`Spec`], and [`Agent::prompt`] follows a run until it has
//! settled. The user steers it through an [`Inbox`]. Nothing here needs a pi of its own.

mod definition;
mod dialog;
mod events;
mod handle;
mod live;
mod records;
mod run;
pub mod skills;
mod spec;
mod steering;
mod transcript;

pub use self::definition::{Definition, PromptMode, is_name};
pub use self::dialog::{Dialog, DialogKind};
pub use self::events::{Ending, Event, Outcome, Phase};
use self::handle::Handle;
pub use self::live::Live;
pub use self::records::Usage;
pub use self::run::{Agent, ROLE, take_briefing};
pub use self::spec::{Inherited, Spec, Tools};
pub use self::steering::{Delivery, Inbox, Steer, SteeringLog};
pub use self::transcript::{Item, Transcript, gist};
