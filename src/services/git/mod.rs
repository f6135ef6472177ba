//! Repositories, mostly through the `git` program.

mod folders;
mod index;
mod objects;
mod repository;
mod status;
pub mod worktree;

pub use self::folders::Folders;
pub use self::index::{Index, ObjectId, Tracked};
pub use self::objects::{Conversions, Filter, Objects, is_original};
pub use self::repository::{Repository, branch_of};
pub use self::status::Status;
