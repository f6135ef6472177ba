//! The real binary with real pi, seen as a user sees it. One test binary, so it links once.

#[path = "../fuzz/mod.rs"]
mod fuzz;
#[path = "../support/mod.rs"]
mod support;

/// Runs a `fn(Mode)` once in each of pi's TUI modes.
macro_rules! in_both_modes {
    ($($name:ident),+ $(,)?) => {$(
        mod $name {
            #[test]
            fn fullscreen() {
                super::$name(crate::support::world::Mode::Fullscreen);
            }

            #[test]
            fn regular() {
                super::$name(crate::support::world::Mode::Regular);
            }
        }
    )+};
}

mod ask;
mod bash;
mod cache;
mod chart_cockpit;
mod charts;
#[cfg(target_os = "linux")]
mod checkpoints;
#[cfg(target_os = "linux")]
mod clipboard;
mod crossings;
mod ctl;
mod cursor;
mod day;
mod deck;
mod detaching;
mod directory;
mod early_editor;
mod fuzz_seeds;
mod git;
mod guard_explain;
mod guardrails;
mod guests;
#[cfg(target_os = "linux")]
mod hardship;
mod hidden_output;
mod ideas;
mod input;
mod inspector;
mod inspector_agents;
mod install;
mod integrations;
mod keeping;
mod launch;
mod lifecycle;
mod limits;
mod log;
mod looping;
mod lsp;
mod moving;
mod neighbours;
mod output;
mod overlay;
mod patch;
mod patch_parity;
mod ports;
mod recovery;
mod redact_filter;
mod replay;
mod run_commands;
mod sandbox;
mod search;
mod secrets;
mod session_list;
mod sessions;
mod settings;
mod shell;
mod signal;
mod skills;
#[cfg(target_os = "linux")]
mod soak;
mod stash;
mod suggestions;
mod tasks;
mod teams;
mod tokens;
mod tps;
mod usage;
#[cfg(target_os = "linux")]
mod watching;
mod welcome;
