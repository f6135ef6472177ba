//! Charts: durable, branching workflows of agents, scripts and questions. See docs/charts.md.
//!
//! `chart` reads and checks one, `engine` reduces its log, `runner` carries it out in a process of its own, and
//! [`runs`] is all that an interface needs.

pub mod chart;
mod cli;
mod edits;
pub mod engine;
mod finish;
mod folder;
mod in_pi;
pub mod inspector;
mod inventory;
mod resolved_agents;
pub mod runner;
pub mod runs;
mod steering;

pub use self::cli::ChartArgs;
pub use self::finish::Finish;
pub use self::in_pi::Charts;
