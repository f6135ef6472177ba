//! The parts that every overlay is made of.

pub mod draw;
pub mod field;
pub mod frame;
pub mod look;
pub mod pager;
pub mod picker;
pub mod theme;
pub mod view;
