//! Describing a panic, and causing one in tests.

use std::any::Any;

pub fn message(panic: &(dyn Any + Send)) -> &str {
    panic
        .downcast_ref::<&str>()
        .copied()
        .or(panic.downcast_ref::<String>().map(String::as_str))
        .unwrap_or("unknown cause")
}

/// Lets a test make a debug build panic at a named place.
pub fn on_request(place: &str) {
    if cfg!(debug_assertions) && std::env::var_os("WISHCRAFT_PANIC").is_some_and(|wanted| wanted == place) {
        panic!("asked to panic in {place}");
    }
}
