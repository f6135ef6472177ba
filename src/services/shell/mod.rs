//! Reading shell commands without running them.

pub mod options;
pub mod syntax;
