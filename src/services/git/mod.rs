//! Repositories, through the `git` program.

mod repository;
mod status;
pub mod worktree;

pub use self::repository::Repository;
pub use self::status::Status;
