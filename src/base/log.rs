//! The log.

use std::fmt::Display;

pub trait LogError<T> {
    /// For a failure that the work can go on without, but that someone may need to know of.
    fn or_log(self, what: &str) -> Option<T>;
}

impl<T, E: Display> LogError<T> for Result<T, E> {
    fn or_log(self, what: &str) -> Option<T> {
        self.inspect_err(|error| tracing::warn!("{what}: {error:#}")).ok()
    }
}
