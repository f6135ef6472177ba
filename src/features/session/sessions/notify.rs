//! How a detached session gets the user's attention.

use std::process::Command;
use std::time::Duration;

use crate::base::child::Exec;
use crate::base::log::LogError;
use crate::base::{runtime, terminal_env};
use crate::services::sessions::{self, Connection, Record, Request};

const COMMAND_TIMEOUT: Duration = Duration::from_secs(30);

/// Tells one terminal that has a session attached, and runs the user's command.
pub fn send(record: Record, command: Option<String>) {
    let (title, label) = (format!("pi in {}", record.name), record.state.label());
    let body = if record.detail.is_empty() { label.into() } else { format!("{label}: {}", record.detail) };
    if let Some(command) = command.filter(|command| !command.trim().is_empty()) {
        let mut shell = Command::new("sh");
        terminal_env::apply(&mut shell).args(["-c", &command]);
        shell.envs([
            ("WISHCRAFT_SESSION", &record.id),
            ("WISHCRAFT_TITLE", &title),
            ("WISHCRAFT_MESSAGE", &body),
        ]);
        let exec =
            Exec::new(shell).input(format!("{}\n", super::cli::json(&record))).timeout(COMMAND_TIMEOUT);
        runtime::spawn(async {
            exec.stdout(1 << 20).await.or_log("wishcraft.sessions.notifyCommand has failed")
        });
    }
    let request = Request::Notify { title, body };
    runtime::spawn_blocking(move || {
        let is_told = |other: &Record| {
            Connection::open(&other.id, &request, None).and_then(|mut it| it.answer()).is_ok()
        };
        sessions::list()
            .unwrap_or_default()
            .iter()
            .filter(|other| other.attached && other.id != record.id)
            .any(is_told)
    });
}
