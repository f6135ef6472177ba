//! Asking the user before the model may run a chart's code.
//!
//! Scripts and TypeScript pass neither the sandbox nor the guard, and the model can write a chart. In the sandbox
//! it must therefore ask each time. Outside, it asks once for each version of what would run.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Map, Value};
use sha2::{Digest, Sha256};

use super::worker::Worker;
use super::{Settings, TOOL};
use crate::api::ToolUse;
use crate::api::views::Question;
use crate::base::{paths, store, text};
use crate::features::agents::charts::chart::load::is_code;
use crate::features::agents::charts::folder;
use crate::features::agents::charts::runs::{ChartFile, Loaded, Outline};

const LARGEST_SOURCE: u64 = 8 << 20;

#[derive(Clone, Copy, PartialEq)]
enum Rule {
    Free,
    EachVersion,
    EachCall,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    Read,
    Run,
}

pub struct Consent<'a> {
    worker: &'a Worker,
    call: &'a ToolUse,
    /// Those of the run, if it comes to one.
    args: &'a Map<String, Value>,
    rule: Rule,
    can_ask: bool,
}

impl<'a> Consent<'a> {
    pub fn new(worker: &'a Worker, call: &'a ToolUse, args: &'a Map<String, Value>) -> Result<Self> {
        let terms = worker.remote.request(|answer, cx| {
            let rule = match cx.pipeline.is_model_confined() {
                true if cx.pipeline.may_run_unconfined(TOOL) => Rule::Free,
                true => Rule::EachCall,
                false if Settings::of(cx).allow_scripts => Rule::Free,
                false => Rule::EachVersion,
            };
            answer.send((rule, cx.env.can_ask())).unwrap_or_default();
        });
        terms.map(|(rule, can_ask)| Self { worker, call, args, rule, can_ask }).context("pi has gone")
    }

    /// Reads a chart for the model. Nothing of it has run unless the user has agreed.
    pub fn load(&self, file: &ChartFile, export: Option<&str>, purpose: Purpose) -> Result<Loaded> {
        let load = || self.worker.caller.load(file, export);
        if self.rule == Rule::Free {
            return load();
        } else if is_code(&file.path) {
            self.source(file, purpose)?;
            return load();
        }
        let read = || store::read_text(&file.path, LARGEST_SOURCE).ok();
        let before = read();
        let loaded = load();
        let outline = loaded.as_ref().ok().map(Loaded::outline);
        let programs = outline.as_ref().map(|outline| programs(file, outline)).unwrap_or_default();
        // Even a complaint about a file can quote it, and the sandbox may hide that file.
        if self.rule == Rule::EachCall || (purpose == Purpose::Run && !programs.is_empty()) {
            self.ask(file, purpose, &programs, outline.as_ref())?;
            ensure!(read() == before, "the chart changed while the user was asked");
        }
        loaded
    }

    /// For a resume or a rewind, which read the chart by themselves, or the run's copy if it is gone.
    pub fn reload(&self, file: &ChartFile, export: Option<&str>, purpose: Purpose) -> Result<()> {
        match self.rule {
            Rule::Free => Ok(()),
            _ if !file.path.exists() => Self { rule: Rule::EachCall, ..*self }.ask(
                file,
                purpose,
                "It is gone, so the run's own copy is used.",
                None,
            ),
            _ if is_code(&file.path) => self.source(file, purpose),
            _ => self.load(file, export, purpose).map(drop),
        }
    }

    fn source(&self, file: &ChartFile, purpose: Purpose) -> Result<()> {
        let read = || store::read_text(&file.path, LARGEST_SOURCE)?.context("the chart is gone");
        let source = read()?;
        self.ask(file, purpose, &source, None)?;
        ensure!(read()? == source, "the chart changed while the user was asked");
        Ok(())
    }

    /// The arguments that a run would have, a line each.
    fn arguments(&self, chart: Option<&Outline>) -> String {
        let declared = chart.into_iter().flat_map(|chart| &chart.args);
        let defaults = declared.filter_map(|(name, arg)| Some((name, arg.default.as_ref()?)));
        let mut values: BTreeMap<&String, &Value> = defaults.collect();
        values.extend(self.args);
        values.iter().map(|(name, value)| format!("argument {} = {value}\n", text::printable(name))).collect()
    }

    /// Without `chart`, there is no telling where the arguments go.
    fn ask(&self, file: &ChartFile, purpose: Purpose, code: &str, chart: Option<&Outline>) -> Result<()> {
        let arguments = if purpose == Purpose::Run { self.arguments(chart) } else { String::new() };
        let (shown, binds_arguments) = (format!("{arguments}{code}"), chart.is_none_or(feeds_scripts));
        let record = self.record(file, if binds_arguments { &shown } else { code });
        let path = paths::display(&file.path);
        let (outside, remedy) = match self.rule {
            Rule::EachCall => ("the sandbox and the guard", "the sandbox's tools.allowUnconfined"),
            _ if record.exists() => return Ok(()),
            _ => ("the guard", "wishcraft.charts.allowScripts"),
        };
        ensure!(
            self.can_ask,
            "Refused: {path} would be handled outside {outside}, which needs the user's confirmation, and nobody \
             can be asked. Do not work around it. They can allow it in {remedy}."
        );
        let (verb, reason) = match purpose {
            Purpose::Read if !is_code(&file.path) => {
                ("read", "It is read outside the sandbox. Nothing runs.".into())
            }
            Purpose::Run if code.is_empty() => {
                ("run", "It is read outside the sandbox, and has no scripts.".into())
            }
            Purpose::Read => ("evaluate", format!("Its code runs as you, outside {outside}.")),
            Purpose::Run => ("run", format!("This runs as you, outside {outside}.")),
        };
        let mut question = Question::new(format!("Let the model {verb} the chart {}?", file.name))
            .reason(path)
            .reason(reason)
            .subject(shown)
            .answer("No", "the model is told")
            .answer("Once", "for this call")
            .until(self.call.cancel.clone());
        if self.rule == Rule::EachVersion {
            let extent = match binds_arguments || arguments.is_empty() {
                true => "until what is shown here changes",
                false => "with any arguments, until the commands change",
            };
            question = question.answer("Always", extent);
        }
        match self.worker.remote.ask(question) {
            Some(1) => Ok(()),
            Some(2) => store::write(&record, format!("{}\n", file.path.display()).as_bytes()),
            _ => bail!("The user refused this call. Do not work around it."),
        }
    }

    /// It exists once the user has said "Always". The guard watches over its folder.
    fn record(&self, file: &ChartFile, code: &str) -> PathBuf {
        let sum = Sha256::new()
            .chain_update(file.path.as_os_str().as_encoded_bytes())
            .chain_update([0])
            .chain_update(code);
        let name: String = sum.finalize().iter().map(|byte| format!("{byte:02x}")).collect();
        self.worker.caller.paths.agent.join("hypercharts/.approved").join(name)
    }
}

/// All that a chart of data would run outside its agents' guardrails, a line each.
fn programs(file: &ChartFile, chart: &Outline) -> String {
    let mut lines = Vec::new();
    for node in &chart.states {
        let (path, guard) = (&node.path, &node.definition["validate"]);
        for (role, script) in [("", &node.definition["script"]), (" guard", &guard["script"])] {
            lines.extend(script.is_object().then(|| format!("{path}{role}: {}", command_line(script))));
        }
        lines.extend(guard.get("tsImport").map(|import| format!("{path} guard: {import}")));
        let extensions = node.agent.iter().flat_map(|agent| agent.extensions.iter().flatten());
        lines.extend(extensions.map(|extension| format!("{path} extension: {extension}")));
    }
    let bundled = file.bundle().into_iter().flat_map(|bundle| folder::entries(&bundle.join("extensions")));
    lines.extend(bundled.map(|extension| format!("extension: {}", paths::display(&extension))));
    lines.join("\n")
}

/// Whether a script takes any reference. An argument can reach it through each kind, as a map's item or an input.
fn feeds_scripts(chart: &Outline) -> bool {
    let definitions = chart.states.iter().map(|node| &node.definition);
    let scripts = definitions.flat_map(|state| [&state["script"], &state["validate"]["script"]]);
    let mut values = scripts.filter_map(|script| script["env"].as_object()).flat_map(Map::values);
    values.any(|value| value.as_str().is_none_or(|text| text.contains("${{")))
}

fn command_line(script: &Value) -> String {
    let quoted = |word: &Value| match word.as_str().map(shlex::try_quote) {
        Some(Ok(quoted)) => quoted.into_owned(),
        _ => word.to_string(),
    };
    let env = script["env"]
        .as_object()
        .into_iter()
        .flatten()
        .map(|(name, value)| format!("{name}={}", quoted(value)));
    let words = std::iter::once(&script["command"]).chain(script["args"].as_array().into_iter().flatten());
    env.chain(words.map(quoted)).collect::<Vec<_>>().join(" ")
}
