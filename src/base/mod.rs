//! Plumbing with no knowledge of pi or the terminal.

pub mod child;
pub mod leftovers;
pub mod links;
pub mod log;
pub mod markdown;
pub mod outbox;
pub mod panic;
pub mod paths;
pub mod pending;
pub mod pid_lock;
pub mod poll;
pub mod process;
pub mod rescue;
pub mod runtime;
pub mod staged;
pub mod stamp;
pub mod store;
pub mod terminal_env;
pub mod text;
pub mod waker;
pub mod yaml;
