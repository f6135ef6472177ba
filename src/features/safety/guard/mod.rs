//! The command guard: which rules a shell command, or a write to a file, meets. See docs/guard.md.
//!
//! The guard acts a command out without running it. `syntax` parses it, `simulator` follows its statements,
//! `expand` turns their words into arguments, and `programs` knows what each program would do with those.
//! Whatever touches a file ends up in `effects`.

mod ancestors;
mod braces;
mod brackets;
mod cli;
mod effects;
mod expand;
mod files;
mod heredoc;
mod notes;
mod places;
mod programs;
mod rules;
mod salvage;
mod scope;
mod secrets;
mod simulator;
mod step;
#[cfg(test)]
mod tests;
mod user_files;
mod word;

use std::path::Path;

pub use self::cli::GuardArgs;
use self::places::Map;
pub use self::places::Places;
pub use self::rules::{RULES, Rule, Verdict};
use self::simulator::Simulator;
pub use self::step::GuardStep;
use self::syntax::Syntax;
use crate::api::pipeline::Files;
use crate::services::shell::options;
use crate::services::shell::syntax;

pub struct Guard {
    map: Map,
    syntax: Syntax,
}

impl Guard {
    /// Does no work: the parser is made, and the folders are looked at, for the first verdict.
    pub fn new(places: Places) -> Self {
        Self { map: Map::new(places), syntax: Syntax::default() }
    }

    /// Every rule that the command meets, once for each cause, worst first. Empty means allow.
    pub fn judge_command(&mut self, command: &str, cwd: &Path) -> Vec<&'static Rule> {
        let mut sim = Simulator::new(&self.map, &mut self.syntax, cwd);
        sim.act_out(command);
        sim.findings.rules()
    }

    /// The same, with the files that the command names and those that it would write.
    pub fn analyze(&mut self, command: &str, cwd: &Path) -> (Vec<&'static Rule>, Files) {
        let mut sim = Simulator::new(&self.map, &mut self.syntax, cwd);
        sim.log = Some(Default::default());
        sim.act_out(command);
        (sim.findings.rules(), sim.log.unwrap_or_default().into())
    }

    /// The rules met by a tool that writes this path, spelled as the model gave it.
    pub fn judge_write(&mut self, path: &str, cwd: &Path) -> Vec<&'static Rule> {
        self.judge_change(path, cwd, |_, _| true)
    }

    /// The same for a tool that replaces only text that it names, and so loses nothing unseen.
    pub fn judge_edit(&mut self, path: &str, cwd: &Path) -> Vec<&'static Rule> {
        self.judge_change(path, cwd, Map::is_setup)
    }

    fn judge_change(
        &mut self,
        path: &str,
        cwd: &Path,
        is_risky: fn(&Map, &Path) -> bool,
    ) -> Vec<&'static Rule> {
        let readings = self.map.readings_of_tool_path(path, cwd);
        let mut sim = Simulator::new(&self.map, &mut self.syntax, cwd);
        for path in &readings {
            let word = path.to_string_lossy();
            if is_risky(&self.map, path) { sim.write(&word) } else { sim.append_to(&word) }
        }
        sim.findings.rules()
    }
}
