//! Plumbing with no knowledge of pi or the terminal.

pub mod cancel;
pub mod job;
pub mod leftovers;
pub mod outbox;
pub mod panic;
pub mod paths;
pub mod process;
pub mod rescue;
pub mod staged;
pub mod stamp;
pub mod store;
pub mod text;
pub mod yaml;
