//! `wishcraft ctl ideas`.

use std::env;
use std::io::{self, IsTerminal, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::capture;
use super::inbox::Inbox;
use super::item::{self, Intent, Item, LONGEST_TEXT};
use super::target::{self, Here, Target};
use crate::base::paths::{self, Paths};
use crate::base::text;

#[derive(clap::Args)]
pub struct IdeasArgs {
    #[command(subcommand)]
    action: Action,
    /// pi's agent directory
    #[arg(long, value_name = "DIR", global = true)]
    agent_dir: Option<PathBuf>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Save an idea for this directory, and print its id
    Add {
        /// Save it for @global, @current, an @alias or a directory instead
        #[arg(long, short)]
        target: Option<String>,
        /// The idea, which may start with an @target. Without it, or as `-`, it is read from stdin
        text: Vec<String>,
    },
    /// Print the inbox: id, status, age, target and first line
    List {
        /// Print the items whole, as a JSON array
        #[arg(long)]
        json: bool,
        /// Print only what is waiting in this directory
        #[arg(long)]
        here: bool,
    },
}

impl IdeasArgs {
    pub fn run(&self) -> Result<String> {
        let inbox = Inbox::new(&Paths::discover(self.agent_dir.as_deref()).agent);
        match &self.action {
            Action::Add { target, text } => add(&inbox, target.as_deref(), &text.join(" ")),
            Action::List { json, here } => list(&inbox, *json, *here),
        }
    }
}

/// pi tells the commands that it runs which session they are in.
fn here() -> Result<Here> {
    let variable = |name| env::var(name).ok().filter(|value| !value.is_empty());
    Ok(Here {
        cwd: env::current_dir().context("cannot find the current directory")?,
        session_id: variable("PI_SESSION_ID"),
        session_file: variable("PI_SESSION_FILE").map(PathBuf::from),
    })
}

fn add(inbox: &Inbox, target: Option<&str>, words: &str) -> Result<String> {
    let (here, mut typed) = (here()?, words.to_owned());
    if words == "-" || (words.is_empty() && !io::stdin().is_terminal()) {
        typed = read_stdin()?;
    }
    let (item, target_error) = match target {
        Some(target) => (Item::new(&typed, Intent::Idea, resolve(target, &here, inbox)?, &here)?, None),
        None => capture::compose(&typed, &here, inbox)?,
    };
    inbox.add(&item)?;
    target_error.inspect(|target_error| warn(&format!("saved for this directory, because {target_error}")));
    Ok(item.id + "\n")
}

fn read_stdin() -> Result<String> {
    let mut bytes = Vec::new();
    io::stdin().take(LONGEST_TEXT as u64 + 1).read_to_end(&mut bytes).context("cannot read stdin")?;
    ensure!(bytes.len() <= LONGEST_TEXT, "stdin is longer than {} KiB", LONGEST_TEXT / 1024);
    let text = String::from_utf8(bytes).context("stdin is not UTF-8")?;
    Ok(text.trim_start_matches('\u{feff}').replace("\r\n", "\n"))
}

/// A name, with or without its `@`, outranks a directory of that name.
fn resolve(target: &str, here: &Here, inbox: &Inbox) -> Result<Target> {
    let path = paths::expand_tilde(Path::new(target));
    match Target::named(target.trim_start_matches('@'), here, || inbox.aliases())? {
        Err(_) if target.contains('/') || path.exists() => {
            Ok(Target::Project { cwd: target::folder(&path)?, alias: None })
        }
        named => named,
    }
}

fn list(inbox: &Inbox, as_json: bool, only_here: bool) -> Result<String> {
    let (scope, now, mut rows) =
        (only_here.then(here).transpose()?.map(|here| here.scope()), item::now(), Vec::new());
    let unreadable = inbox.scan(|item, line| {
        if scope.as_ref().is_none_or(|scope| item.is_open() && scope.holds(&item)) {
            rows.push(if as_json { String::from_utf8_lossy(line.json).into() } else { row(&item, now) });
        }
        Ok(())
    })?;
    unreadable.inspect(|note| warn(note));
    Ok(match as_json {
        true if rows.is_empty() => "[]\n".into(),
        true => format!("[\n{}\n]\n", rows.join(",\n")),
        false => rows.concat(),
    })
}

fn row(item: &Item, now: i64) -> String {
    let tags: String = item.tags().iter().map(|tag| format!(" #{tag}")).collect();
    let (state, age, target, title) =
        (item.state(), item.age(now), item.target.label(), text::headline(&item.text));
    format!(
        "{}\n",
        text::printable(&format!("{}  {state:<13} {age:>6}  {target:<16}  {title}{tags}", item.id))
    )
}

fn warn(message: &str) {
    eprintln!("wishcraft: {}", text::printable(message));
}
