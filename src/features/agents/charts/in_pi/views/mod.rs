//! What the user sees of charts.

mod agent;
pub mod form;
pub mod page;
pub mod panel;
pub mod rows;
pub mod waiting;
