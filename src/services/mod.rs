//! Logic that more than one feature needs.

pub mod agent;
pub mod board;
pub mod clipboard;
pub mod credentials;
pub mod draft_file;
pub mod git;
pub mod packages;
pub mod pattern;
pub mod programs;
pub mod session_files;
pub mod sessions;
pub mod shell;
pub mod tree;
pub mod unfinished;
pub mod watch;
