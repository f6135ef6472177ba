//! Finding, launching and talking to pi.

pub mod activity;
pub mod args;
mod bridge;
pub mod briefing;
pub mod calls;
pub mod commands;
pub mod draft;
pub mod events;
mod facts;
pub mod gate;
pub mod link;
pub mod program;
pub mod prompt;
pub mod protocol;
pub mod session;
pub mod tool;
#[cfg(test)]
mod typescript;
