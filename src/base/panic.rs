//! Panics go to a file: printed over pi's screen, they would wreck it and then be drawn over.

use std::any::Any;
use std::backtrace::Backtrace;
use std::path::PathBuf;

pub fn log_to(file: PathBuf) {
    std::panic::set_hook(Box::new(move |panic| {
        let report =
            format!("wishcraft {} {panic}\n{}", env!("CARGO_PKG_VERSION"), Backtrace::force_capture());
        let _ = super::store::write(&file, report.as_bytes());
    }));
}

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
