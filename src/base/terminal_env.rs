//! The variables that describe the user's terminal and connection. An attach replaces them.
//!
//! The process's own environment cannot be changed safely once it has threads, so they are kept here.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::Command;
use std::sync::Mutex;
use std::{env, fs};

use super::log::LogError;
use super::runtime::lock;
use super::text;

const AGENT: &str = "SSH_AUTH_SOCK";
const NAMES: &str = "TERM COLORTERM COLORFGBG NO_COLOR TERM_PROGRAM TERM_PROGRAM_VERSION TERM_SESSION_ID \
    TERMINAL_EMULATOR TERMINFO TERMUX_VERSION VTE_VERSION WINDOWID TMUX TMUX_PANE STY ZELLIJ DISPLAY \
    WAYLAND_DISPLAY XAUTHORITY SSH_AUTH_SOCK SSH_CLIENT SSH_CONNECTION SSH_TTY MOSH_CONNECTION GPG_TTY \
    ORCA_IMAGE_PROTOCOL PI_HYPERLINKS PI_IMAGE_PROTOCOL PI_TRUE_COLOR PI_TUI_ESC_TIMEOUT PI_CLIPBOARD_OSC52 \
    POWERLINE_NERD_FONTS";
const PREFIXES: [&str; 9] =
    ["ALACRITTY_", "GHOSTTY_", "ITERM_", "KITTY_", "LC_TERMINAL", "WARP_", "WEZTERM_", "WT_", "ZELLIJ_"];

pub type Variables = BTreeMap<String, String>;
/// `None` removes a variable.
pub type Changes = BTreeMap<String, Option<String>>;

struct State {
    /// From the process's own environment.
    changes: Changes,
    agent_link: Option<PathBuf>,
}

static STATE: Mutex<State> = Mutex::new(State { changes: Changes::new(), agent_link: None });

fn is_listed(name: &str) -> bool {
    text::is_among(name, NAMES) || PREFIXES.iter().any(|prefix| name.starts_with(prefix))
}

/// Those that are in force.
pub fn current() -> Variables {
    let own =
        env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
    let mut all: Changes =
        own.filter(|(name, _)| is_listed(name)).map(|(name, value)| (name, Some(value))).collect();
    all.extend(lock(&STATE).changes.clone());
    all.into_iter().filter_map(|(name, value)| Some((name, value?))).collect()
}

/// Any variable, unless it is unset or empty.
pub fn var(name: &str) -> Option<String> {
    let changed = lock(&STATE).changes.get(name).cloned();
    changed.unwrap_or_else(|| env::var(name).ok()).filter(|value| !value.is_empty())
}

pub fn is_any_set(names: &[&str]) -> bool {
    names.iter().any(|name| var(name).is_some())
}

/// Takes those of another terminal, and returns what that has changed.
pub fn replace(new: Variables) -> Changes {
    let old = current();
    // An agent on this machine still works for a connection that brings none.
    let gone = old.keys().filter(|name| !new.contains_key(*name) && *name != AGENT);
    let mut changes: Changes = gone.map(|name| (name.clone(), None)).collect();
    let differing = new.into_iter().filter(|(name, value)| is_listed(name) && old.get(name) != Some(value));
    changes.extend(differing.map(|(name, value)| (name, Some(value))));
    let mut state = lock(&STATE);
    state.changes.extend(changes.clone());
    if let Some((link, Some(agent))) = state.agent_link.as_ref().zip(changes.get(AGENT))
        && fs::remove_file(link).is_ok()
    {
        std::os::unix::fs::symlink(agent, link).or_log("cannot follow the new ssh-agent");
    }
    changes
}

pub fn apply(command: &mut Command) -> &mut Command {
    for (name, value) in &lock(&STATE).changes {
        match value {
            Some(value) => command.env(name, value),
            None => command.env_remove(name),
        };
    }
    command
}

/// Says where [`apply_lasting`] may make its link. The caller removes it.
pub fn set_agent_link(link: PathBuf) {
    lock(&STATE).agent_link = Some(link);
}

/// [`apply`], for a program that may run until after the next attach. It gets a link to the latest ssh-agent.
pub fn apply_lasting(command: &mut Command) -> &mut Command {
    apply(command);
    let agent = var(AGENT);
    if let Some((link, agent)) = lock(&STATE).agent_link.as_ref().zip(agent)
        && (link.is_symlink() || std::os::unix::fs::symlink(agent, link).is_ok())
        && std::os::unix::net::SocketAddr::from_pathname(link).is_ok()
    {
        command.env(AGENT, link);
    }
    command
}
