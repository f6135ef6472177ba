//! Logic that more than one feature needs.

pub mod sessions;
pub mod watch;
