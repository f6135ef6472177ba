//! wishcraft runs stock pi in a PTY and adds a cockpit around it. See docs/architecture.md.
//!
//! Imports point down this list: `app`, `features`, `api`, `ui`, `services`, `pi`, `term`, `config`, `base`, `sys`.
//! The library exists for the binary, the tests and the benchmarks, and is not a stable API.

pub mod api;
pub mod app;
pub mod base;
pub mod config;
pub mod features;
pub mod pi;
pub mod services;
pub mod sys;
pub mod term;
#[cfg(test)]
mod testing;
pub mod ui;
