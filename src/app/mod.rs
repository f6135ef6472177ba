//! Start-up: deciding how to run pi, and the loops that then serve it.

mod attach;
mod attachment;
mod client;
mod ctl;
mod doctor;
mod driver;
mod headless;
mod host;
mod launch;
mod log;
mod recovery;
mod reference;
mod session;
mod signals;

use std::ffi::OsString;
use std::process::ExitCode;

use crate::base::child::watchdog;
use crate::base::text;
use crate::features::agents::charts::runner;
use crate::services::agent;
use crate::services::clipboard;
use crate::sys;

/// What a shell answers when it cannot find or run a command.
const CANNOT_RUN: u8 = 127;
const DESCRIPTORS: u64 = 10_240;

pub fn run() -> ExitCode {
    let mut args = std::env::args_os();
    let role = args.next().unwrap_or_default();
    let args: Vec<OsString> = args.collect();
    // Inside a sandbox there is no log to write to, and the command keeps its descriptor limit.
    if let Some(outcome) = crate::features::safety::sandbox::step() {
        return outcome.unwrap_or_else(|error| print_error(&error, CANNOT_RUN));
    }
    log::start();
    sys::raise_descriptor_limit(if role == runner::ROLE { runner::DESCRIPTORS } else { DESCRIPTORS });
    let (outcome, failure) = match role.to_str() {
        Some(clipboard::ROLE) => (clipboard::serve(), 1),
        Some(headless::ROLE) => (headless::serve(&args), 1),
        Some(crate::api::GUEST_ROLE) => (headless::serve_guests(&args), 1),
        Some(runner::ROLE) => (runner::serve(), 1),
        Some(watchdog::ROLE) => return watchdog::serve(),
        Some(agent::ROLE) => (launch::run_agent(&args), CANNOT_RUN),
        _ if args.first().is_some_and(|first| first == "ctl") => (ctl::run(&args[1..]), 1),
        _ => (launch::run(&args), CANNOT_RUN),
    };
    outcome.unwrap_or_else(|error| print_error(&error, failure))
}

fn print_error(error: &anyhow::Error, status: u8) -> ExitCode {
    eprintln!("wishcraft: {}", text::printable(&format!("{error:#}")));
    ExitCode::from(status)
}
