//! Everything that speaks bytes to a terminal or a PTY.

pub mod ansi;
pub mod color;
pub mod input;
pub mod leader;
pub mod output;
pub mod pty;
mod sequence;
pub mod tty;

pub use ratatui::layout::Size;
