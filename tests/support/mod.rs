//! The harness that the tests and the benchmarks share: real pi, a scripted model, and a terminal.

#![allow(dead_code, reason = "each user of the harness needs a different part of it")]

pub mod emulator;
pub mod keys;
pub mod model;
pub mod processes;
pub mod run;
pub mod terminal;
pub mod world;

use std::time::{Duration, Instant};

/// Far longer than anything should take, so that a busy machine fails no test. While a test is being
/// written, `WISHCRAFT_TEST_PATIENCE` gives it fewer seconds.
pub fn patience() -> Duration {
    Duration::from_secs(
        std::env::var("WISHCRAFT_TEST_PATIENCE").map_or(60, |seconds| seconds.parse().unwrap()),
    )
}

/// Waits for something that gives no sign of its own, such as a file or a process.
#[track_caller]
pub fn eventually<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + patience();
    loop {
        if let Some(found) = probe() {
            return found;
        }
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

pub fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into()
}

pub fn contains(haystack: &[u8], needle: &str) -> bool {
    count(haystack, needle) > 0
}

pub fn count(haystack: &[u8], needle: &str) -> usize {
    memchr::memmem::find_iter(haystack, needle).count()
}
