//! Every figure in docs/performance.md. One binary, so it links once.
//!
//! `cargo bench` runs all, `cargo bench host` one module, and `cargo bench host::echo` one part.
//! It ends with status 1 if a target was missed. An unoptimised build uses small sizes.

mod charts;
mod checkpoints;
mod directory;
mod guard;
mod host;
mod ideas;
mod measure;
mod patch;
mod pipeline;
mod redact;
mod sandbox;
mod search;
mod sessions;
mod shell;
mod signal;
mod skills;
#[path = "../tests/support/mod.rs"]
mod support;
mod teams;
mod tour;
mod usage;

use std::process::ExitCode;

type Parts = &'static [(&'static str, fn())];

const MODULES: [(&str, Parts); 18] = [
    ("host", host::PARTS),
    ("sessions", sessions::PARTS),
    ("checkpoints", checkpoints::PARTS),
    ("tour", tour::PARTS),
    ("signal", signal::PARTS),
    ("ideas", ideas::PARTS),
    ("skills", skills::PARTS),
    ("usage", usage::PARTS),
    ("shell", shell::PARTS),
    ("pipeline", pipeline::PARTS),
    ("guard", guard::PARTS),
    ("redact", redact::PARTS),
    ("directory", directory::PARTS),
    ("patch", patch::PARTS),
    ("search", search::PARTS),
    ("sandbox", sandbox::PARTS),
    ("teams", teams::PARTS),
    ("charts", charts::PARTS),
];

fn main() -> ExitCode {
    if search::answer_as_contestant() {
        return ExitCode::SUCCESS;
    }
    let filters: Vec<String> = std::env::args().skip(1).filter(|arg| !arg.starts_with('-')).collect();
    for (module, parts) in MODULES {
        for (part, run) in parts {
            let name = format!("{module}::{part}");
            if filters.is_empty() || filters.iter().any(|filter| name.starts_with(filter)) {
                println!("\n{name}");
                run();
                // An engine in this process follows pi into a folder that is gone by now.
                std::env::set_current_dir(support::world::ROOT).unwrap();
            }
        }
    }
    ExitCode::from(u8::from(measure::has_missed()))
}
