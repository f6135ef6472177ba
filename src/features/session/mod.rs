//! What acts on the whole conversation: its directory, loops, effort and recovery.

pub mod directory;
pub mod effort;
pub mod looping;
pub mod recovery;
pub mod vibe;
