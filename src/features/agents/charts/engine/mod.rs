//! A run as a pure function of its chart and its log.

pub mod journal;
mod machine;
pub mod progress;
mod propose;
pub mod record;
pub mod render;
#[cfg(test)]
mod tests;
mod travel;

pub use self::machine::{
    Ending, Exit, Finding, Instance, InstanceId, Lane, Machine, Move, Phase, Severity, Standing,
};
