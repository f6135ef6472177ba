//! Logic that more than one feature needs.

pub mod programs;
pub mod sessions;
pub mod watch;
