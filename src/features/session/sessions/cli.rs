//! `wishcraft ctl sessions`.

use std::io;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};

use super::row;
use crate::base::text;
use crate::services::sessions::{self, Connection, Record, Reply, Request, State};

/// As `timeout` does.
const TIMED_OUT: u8 = 124;

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct SessionsArgs {
    /// Print them as a JSON array
    #[arg(long)]
    json: bool,
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Send a prompt. It follows the run that is going on, and leaves the draft alone
    Send {
        /// An id or a name
        session: String,
        /// `-` reads it from standard input
        #[arg(required = true, allow_hyphen_values = true)]
        text: Vec<String>,
    },
    /// Print what is on its screen
    Read { session: String },
    /// Wait until it is not working, and print its state. The status is 1 if it has failed
    Wait {
        session: String,
        /// Give up after this many seconds, with status 124
        #[arg(long, value_name = "SECONDS")]
        timeout: Option<u32>,
    },
    /// End it, as closing its terminal would
    Stop { session: String },
}

impl SessionsArgs {
    /// Returns what to print, and the exit status.
    pub fn run(self) -> Result<(String, u8)> {
        let id = |wanted: &str| sessions::find(&sessions::list()?, wanted).map(|record| record.id);
        let output = match self.action {
            None if self.json => {
                format!("{:#}\n", Value::from_iter(sessions::list_with_branches()?.iter().map(json)))
            }
            None => table(&sessions::list_with_branches()?),
            Some(Action::Send { session, text }) => {
                let id = id(&session)?;
                let text = match text.join(" ") {
                    dash if dash == "-" => {
                        io::read_to_string(io::stdin()).context("cannot read the prompt")?
                    }
                    text => text,
                };
                ensure!(!text.trim().is_empty(), "the prompt is empty");
                Connection::open(&id, &Request::Send { text: text.trim().into() }, None)?.answer()?;
                String::new()
            }
            Some(Action::Read { session }) => {
                match Connection::open(&id(&session)?, &Request::Watch { has_overlay: true }, None)?
                    .answer()?
                {
                    Reply::Screen(snapshot) => format!("{}\n", snapshot.lines().join("\n").trim_end()),
                    _ => bail!("the session has not sent its screen"),
                }
            }
            Some(Action::Wait { session, timeout }) => return wait(&id(&session)?, timeout),
            Some(Action::Stop { session }) => sessions::stop(&id(&session)?).map(|()| String::new())?,
        };
        Ok((output, 0))
    }
}

fn wait(id: &str, timeout: Option<u32>) -> Result<(String, u8)> {
    let deadline = timeout.map(|seconds| Instant::now() + Duration::from_secs(seconds.into()));
    match Connection::open(id, &Request::Wait, None)?.receive(deadline) {
        Ok(Reply::Settled { state, .. }) => {
            Ok((format!("{}\n", state.name()), u8::from(state == State::Failed)))
        }
        Ok(Reply::Refused(reason)) => bail!(reason),
        Err(error) if error.kind() == io::ErrorKind::TimedOut => {
            Ok((format!("{}\n", State::Working.name()), TIMED_OUT))
        }
        _ => bail!("the session has ended"),
    }
}

/// The fields that scripts may rely on.
pub(super) fn json(record: &Record) -> Value {
    json!({
        "id": record.id,
        "name": record.name,
        "cwd": record.cwd.to_string_lossy(),
        "branch": record.branch,
        "attached": record.attached,
        "state": record.state,
        "since": record.since,
        "detail": record.detail,
        "cost": record.cost,
        "pid": record.pid,
        "sessionId": record.session_id,
        "sessionFile": record.session_file.as_ref().map(|file| file.to_string_lossy()),
    })
}

fn table(records: &[Record]) -> String {
    if records.is_empty() {
        return "No session is running.\n".into();
    }
    let cells = |record: &Record| {
        [
            record.id.clone(),
            record.state.name().into(),
            row::age(record),
            if record.attached { "attached" } else { "detached" }.into(),
            text::clip(&text::headline(&record.name), 30, "...").into(),
            row::place(record),
            text::money("$", record.cost),
            text::clip(&text::headline(&record.detail), 60, "...").into(),
        ]
    };
    let heading = ["ID", "STATE", "FOR", "TERMINAL", "NAME", "PROJECT", "COST", ""].map(String::from);
    let rows: Vec<[String; 8]> = [heading].into_iter().chain(records.iter().map(cells)).collect();
    let widths: [usize; 8] =
        std::array::from_fn(|at| rows.iter().map(|row| text::width(&row[at])).max().unwrap_or(0));
    let line = |row: &[String; 8]| {
        let padded = row
            .iter()
            .zip(widths)
            .map(|(cell, width)| format!("{cell}{:1$}", "", width + 2 - text::width(cell)));
        format!("{}\n", padded.collect::<String>().trim_end())
    };
    rows.iter().map(line).collect()
}
