//! Agents: pi children, each with its own conversation, model, tools and guardrails.
//!
//! [`Agent::start`] takes a [`Inherited`] and a [`Spec`], and [`Agent::prompt`] blocks until the run has
//! settled. A [`Handle`] steers or stops it from another thread. Nothing here needs a pi of its own.

mod definition;
pub mod keeper;
mod live;
mod presence;
mod records;
mod run;
pub mod skills;
mod spec;
mod steering;
mod talk;
mod transcript;

pub use self::definition::{Definition, PromptMode, is_name};
pub use self::live::Live;
pub use self::presence::Presence;
pub use self::records::Usage;
pub use self::run::Agent;
pub use self::spec::{Inherited, Spec, Tools};
pub use self::steering::{Delivery, Inbox, Steer, SteeringLog};
pub use self::talk::{Dialog, Ending, Event, Form, Handle, Outcome, Phase};
pub use self::transcript::{Item, Transcript, gist};
