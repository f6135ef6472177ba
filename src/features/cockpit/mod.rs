//! What the user sees around pi: Signal and its segments, the Deck, and reports.

pub mod deck;
pub mod doctor;
pub mod git;
pub mod modules;
pub mod notifications;
pub mod ports;
pub mod segments;
pub mod signal;
pub mod tps;
pub mod usage;
pub mod welcome;
