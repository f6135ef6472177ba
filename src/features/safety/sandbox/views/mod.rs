//! What the user sees and types.

pub mod commands;
pub mod page;
