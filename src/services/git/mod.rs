//! Repositories, mostly through the `git` program.

mod folders;
mod repository;
mod status;
pub mod worktree;

pub use self::folders::Folders;
pub use self::repository::{Repository, branch_of};
pub use self::status::Status;
