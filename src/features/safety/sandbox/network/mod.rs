//! The only way out of the sandbox: a proxy, and the rules by which it connects.

pub mod domain;
pub mod proxy;
mod request;
