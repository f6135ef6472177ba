//! What acts on the whole conversation: its checkpoints, directory, loops, effort, recovery and terminal.

pub mod checkpoints;
pub mod directory;
pub mod effort;
pub mod looping;
pub mod recovery;
pub mod sessions;
pub mod vibe;
