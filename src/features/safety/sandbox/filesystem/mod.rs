//! Which paths may be read and written, and the mounts that enforce it.

mod caches;
mod committed;
pub mod git;
pub mod hidden;
mod index;
pub mod layout;
pub mod placeholders;
pub mod places;
pub mod readings;
pub mod scan;
