//! `wishcraft ctl`: our own commands. Every other first word belongs to pi.

use std::ffi::OsString;
use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};
use clap_complete::Shell;

use super::{attach, doctor, log, reference};
use crate::features;

#[derive(Parser)]
#[command(
    name = "wishcraft",
    version,
    about = "A cockpit for the pi coding agent",
    disable_help_subcommand = true
)]
struct Cli {
    #[command(subcommand)]
    top: Top,
}

#[derive(Subcommand)]
enum Top {
    /// wishcraft's own commands
    #[command(subcommand)]
    Ctl(Ctl),
}

#[derive(Subcommand)]
enum Ctl {
    /// Start pi with the bridge, check everything, and say how to fix what is wrong
    Doctor {
        /// Print the findings as JSON
        #[arg(long)]
        json: bool,
    },
    /// Print the log of warnings, or of more with WISHCRAFT_LOG=debug
    Log {
        /// Print where it is instead
        #[arg(long)]
        path: bool,
    },
    /// Bring a session to this terminal
    Attach {
        /// Its id or its name, or the start of either. Without it, the only detached one, or a choice
        session: Option<String>,
    },
    /// List the live sessions, or drive one
    Sessions(features::session::sessions::SessionsArgs),
    /// Print the files that the latest run in this folder changed
    Changes(features::session::checkpoints::ChangesArgs),
    /// Take back what the latest run in this folder did to its files
    Undo(features::session::checkpoints::UndoArgs),
    /// Reverse the latest undo in this folder
    Redo(features::session::checkpoints::RedoArgs),
    /// Save an idea, or print the inbox
    Ideas(features::editor::ideas::IdeasArgs),
    /// Print this project's team runs: each agent's state, tool, tokens and time, and the branches
    Teams(features::agents::teams::TeamsArgs),
    /// Print the tokens and cost of all sessions, by period, day and model
    Usage(features::cockpit::usage::UsageArgs),
    /// Print the files and folders that best match each query, as @ would offer them
    Find(features::editor::file_search::FindArgs),
    /// Run, follow and answer charts: durable workflows of agents and scripts
    Chart(features::agents::charts::ChartArgs),
    /// Ask the command guard what it would do
    #[command(subcommand)]
    Guard(features::safety::guard::GuardArgs),
    /// Copy stdin to stdout with secrets masked
    Redact,
    /// Print the JSON schema of our keys in settings.json
    Schema {
        /// Print every setting at its default instead
        #[arg(long)]
        example: bool,
    },
    /// Print the reference of commands, keys, segments and settings as Markdown
    Reference,
    /// Print a completion script for a shell
    Completions { shell: Shell },
    /// Print wishcraft's version (`--version` prints pi's)
    Version,
}

pub fn run(args: &[OsString]) -> Result<ExitCode> {
    let Top::Ctl(command) = Cli::parse_from(["wishcraft".into(), "ctl".into()].iter().chain(args)).top;
    let mut status = ExitCode::SUCCESS;
    let mut with_status = |(output, is_success): (String, bool)| {
        status = ExitCode::from(u8::from(!is_success));
        output
    };
    let output = match command {
        Ctl::Doctor { json } => {
            let findings = doctor::findings();
            status = doctor::status(&findings);
            if json { format!("{:#}\n", serde_json::json!(findings)) } else { doctor::table(&findings) }
        }
        Ctl::Log { path: true } => format!("{}\n", log::file().display()),
        Ctl::Log { path: false } => log::read()?,
        Ctl::Attach { session } => return attach::run(session.as_deref()),
        Ctl::Sessions(args) => {
            let (output, code) = args.run()?;
            status = code.into();
            output
        }
        Ctl::Changes(args) => args.run()?,
        Ctl::Undo(args) => with_status(args.run()?),
        Ctl::Redo(args) => with_status(args.run()?),
        Ctl::Ideas(args) => args.run()?,
        Ctl::Teams(args) => args.run()?,
        Ctl::Usage(args) => args.run()?,
        Ctl::Find(args) => with_status(args.run()?),
        Ctl::Chart(args) => {
            let (output, code) = args.run(features::safety::sandbox::inherited_env);
            status = code.into();
            output
        }
        Ctl::Guard(args) => args.run()?,
        Ctl::Redact => return features::safety::redaction::filter().map(|()| status),
        Ctl::Schema { example } => {
            let schema = features::registry().schema();
            format!("{:#}\n", if example { schema.example() } else { schema.to_json() })
        }
        Ctl::Reference => reference::markdown(&features::registry()),
        Ctl::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "wishcraft", &mut script);
            String::from_utf8(script)?
        }
        Ctl::Version => format!("wishcraft {}\n", env!("CARGO_PKG_VERSION")),
    };
    match io::stdout().write_all(output.as_bytes()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(status),
    }
}
