//! What a terminal sends for keys that many tests press.

pub const DOWN: &str = "\x1b[B";
pub const STASH: &str = "\x1bs";
