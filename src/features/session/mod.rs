//! What acts on the whole conversation: its directory, loops, effort, recovery and terminal.

pub mod directory;
pub mod effort;
pub mod looping;
pub mod recovery;
pub mod sessions;
pub mod vibe;
