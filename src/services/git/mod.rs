//! Repositories, through the `git` program.

mod repository;
mod status;

pub use self::repository::Repository;
pub use self::status::Status;
