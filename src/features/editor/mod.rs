//! What helps with typing: ideas, the stash, skills, file search and the shell.

pub mod cursor;
pub mod draft_keys;
pub mod file_search;
pub mod ideas;
pub mod paste;
pub mod shell;
pub mod skills;
pub mod stash;
