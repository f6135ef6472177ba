//! `wishcraft ctl guard`.

use std::env;
use std::path::PathBuf;

use anyhow::{Context, Result};
use serde_json::json;

use super::{Guard, Places, Rule, Verdict};
use crate::base::paths::{self, Paths};

#[derive(clap::Subcommand)]
pub enum GuardArgs {
    /// Print the verdict on a shell command and the rules behind it, without running it
    Explain {
        /// Print the verdict as JSON
        #[arg(long)]
        json: bool,
        /// pi's agent directory
        #[arg(long, value_name = "DIR")]
        agent_dir: Option<PathBuf>,
        /// The command, best quoted as one argument; the current folder counts as the project
        #[arg(required = true, trailing_var_arg = true)]
        command: Vec<String>,
    },
}

impl GuardArgs {
    pub fn run(self) -> Result<String> {
        let Self::Explain { json, agent_dir, command } = self;
        let project = env::current_dir().context("cannot tell the current folder")?;
        let Paths { agent, data: bridge, .. } = Paths::discover(agent_dir.as_deref());
        let mut guard = Guard::new(Places { home: paths::home(), project: project.clone(), agent, bridge });
        let command = match &command[..] {
            [script] => script.clone(),
            words => shlex::try_join(words.iter().map(String::as_str))?,
        };
        let rules = guard.judge_command(&command, &project);
        Ok(if json { as_json(&rules) } else { as_text(&rules) })
    }
}

fn as_json(rules: &[&Rule]) -> String {
    let worst = rules.first();
    let describe =
        |rule: &&Rule| json!({ "rule": rule.name, "verdict": rule.verdict, "reason": rule.reason });
    let output = json!({
        "verdict": worst.map_or(Verdict::Allow, |rule| rule.verdict),
        "rule": worst.map(|rule| rule.name),
        "reason": worst.map(|rule| rule.reason),
        "rules": rules.iter().map(describe).collect::<Vec<_>>(),
    });
    format!("{output:#}\n")
}

fn as_text(rules: &[&Rule]) -> String {
    if rules.is_empty() {
        return format!("{}\n", Verdict::Allow.name());
    }
    rules.iter().map(|rule| format!("{} {}: {}.\n", rule.verdict.name(), rule.name, rule.reason)).collect()
}
