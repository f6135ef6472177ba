//! One folder for each thing that a user would name. Features do not import each other.

mod deck;
mod doctor;
mod git;
mod notifications;
mod ports;
mod readings;
mod signal;
mod tps;
mod usage;
mod welcome;

pub use self::usage::UsageArgs;
use crate::api::Registry;

/// The order here is the order of the Deck's pages, and of slots that share a place.
pub fn registry() -> Registry {
    Registry::default()
        .with::<deck::Deck>()
        .with::<welcome::Welcome>()
        .with::<signal::Signal>()
        .with::<notifications::Notifications>()
        .with::<readings::Readings>()
        .with::<git::Git>()
        .with::<tps::Tps>()
        .with::<ports::Ports>()
        .with::<usage::Usage>()
        .with::<doctor::Doctor>()
}
