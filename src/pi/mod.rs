//! Finding, launching and talking to pi.

pub mod activity;
pub mod args;
pub mod draft;
mod facts;
pub mod gate;
pub mod link;
pub mod program;
pub mod protocol;
pub mod session;
