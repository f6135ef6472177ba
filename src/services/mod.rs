//! Logic that more than one feature needs.

pub mod watch;
