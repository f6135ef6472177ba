//! Work by other agents: the task board, teams and charts.

pub mod charts;
pub mod tasks;
pub mod teams;
