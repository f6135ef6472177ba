//! The calls into Node that a `name.chart.ts`, a Zod refinement or a `tsImport` guard needs.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::shape::{Shape, ZOD};
use crate::base::child::Exec;
use crate::base::leftovers::Temporary;
use crate::base::paths::Paths;
use crate::base::runtime::{CancellationToken, block_on};
use crate::base::{process, store, text};
use crate::pi::program::Program;

const SCRIPT: &str = include_str!("node.ts");
const LARGEST_ANSWER: u64 = 32 << 20;
const TO_LOAD: Duration = Duration::from_secs(60);
const TO_CHECK: Duration = Duration::from_secs(120);
const MOST_ERRORS: usize = 12;
const NO_COMPILER: &str =
    "It was not type-checked, because there is no compiler. `npm install --save-dev typescript` adds one.";
const TO_GUARD: Duration = Duration::from_secs(3600);

/// A chart's file, and where the packages that it imports may be.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Module {
    pub chart: PathBuf,
    pub export_name: String,
    pub roots: Vec<PathBuf>,
    /// Where our script is put for Node to run.
    pub script: PathBuf,
}

impl Module {
    /// `project` is given only when it is trusted.
    pub fn new(chart: &Path, export_name: Option<&str>, project: Option<&Path>, paths: &Paths) -> Self {
        let pi = Program::find().ok().and_then(|pi| pi.path.canonicalize().ok());
        let roots = chart.parent().map(Path::to_path_buf).into_iter();
        let roots = roots.chain(project.map(|project| project.join(".pi/npm")));
        let name = format!("chart-{:016x}.mts", xxhash_rust::xxh3::xxh3_64(SCRIPT.as_bytes()));
        Self {
            chart: chart.into(),
            export_name: export_name.unwrap_or("default").into(),
            roots: roots.chain([paths.agent.join("npm")]).chain(pi).collect(),
            script: paths.data.join(name),
        }
    }

    pub fn evaluate(&self) -> Result<Value> {
        self.call(json!({ "do": "evaluate" }), None, TO_LOAD, &CancellationToken::default())
    }

    /// Fails with the compiler's errors. Returns a note if it could not be asked.
    pub fn check_types(&self) -> Result<Option<String>> {
        let verdict = self.call(
            json!({ "do": "typecheck", "tsc": which::which("tsc").ok() }),
            None,
            TO_CHECK,
            &CancellationToken::default(),
        );
        let errors = match verdict.as_ref().map(|verdict| verdict.as_array()) {
            Ok(Some(errors)) => errors,
            Ok(None) => return Ok(Some(NO_COMPILER.into())),
            Err(error) => return Ok(Some(format!("It was not type-checked: {error:#}"))),
        };
        let mut lines: Vec<String> = errors
            .iter()
            .take(MOST_ERRORS)
            .filter_map(Value::as_str)
            .map(|line| text::head(line, 600).into())
            .collect();
        lines
            .extend((errors.len() > MOST_ERRORS).then(|| format!("and {} more", errors.len() - MOST_ERRORS)));
        ensure!(lines.is_empty(), "it does not type-check\n{}", lines.join("\n"));
        Ok(None)
    }

    /// As [`Self::conform`], for what an action ends with.
    pub fn conform_output(
        &self,
        reply: Option<&Shape>,
        output: Option<Value>,
        cancel: &CancellationToken,
    ) -> Result<Option<Value>> {
        let Some(reply) = reply else { return Ok(output) };
        let is_object = || (reply.0["type"] == "object").then(|| json!({}));
        let mut value =
            output.or_else(|| reply.default_value().cloned()).or_else(is_object).unwrap_or_default();
        self.conform(reply, &mut value, cancel).context("its output does not fit the reply's schema")?;
        Ok(Some(value))
    }

    /// Checks a value, and gives it the defaults that it lacks.
    pub fn conform(&self, shape: &Shape, value: &mut Value, cancel: &CancellationToken) -> Result<()> {
        match shape.0.get(ZOD) {
            None => shape.check(value)?,
            Some(at) => {
                let faults =
                    self.call(json!({ "do": "check", "at": at, "value": value }), None, TO_LOAD, cancel)?;
                let faults: Vec<String> = serde_json::from_value(faults)?;
                ensure!(faults.is_empty(), "{}", faults[..faults.len().min(8)].join("; "));
            }
        }
        shape.fill(value);
        Ok(())
    }

    /// The reason that the guard rejects the event, if it does.
    pub fn guard(
        &self,
        (module, name): (&str, &str),
        event: Value,
        workspace: &Path,
        cancel: &CancellationToken,
    ) -> Result<Option<String>> {
        let task =
            json!({ "do": "guard", "module": module, "name": name, "event": event, "workDir": workspace });
        let verdict = self.call(task, Some(workspace), TO_GUARD, cancel)?;
        match verdict.as_bool().or(verdict["ok"].as_bool()) {
            Some(true) => Ok(None),
            Some(false) => {
                Ok(Some(verdict["reason"].as_str().map_or_else(|| format!("{name} said no"), String::from)))
            }
            None => bail!("{name} must return a boolean or {{ok: false, reason}}"),
        }
    }

    fn call(
        &self,
        mut task: Value,
        cwd: Option<&Path>,
        timeout: Duration,
        cancel: &CancellationToken,
    ) -> Result<Value> {
        let node = Program::find().ok().and_then(|pi| pi.node).or_else(|| which::which("node").ok());
        let node = node.context("TypeScript needs Node 22.19 or later on PATH; a chart in YAML does not")?;
        store::refresh(&self.script, SCRIPT.as_bytes())?;
        let (answer, _) = Temporary::file(&std::env::temp_dir())?;
        crate::config::merge(&mut task, &json!(self));
        task["answer"] = json!(answer.path());
        let mut command = Command::new(node);
        command.arg("--no-warnings").arg(&self.script);
        command.current_dir(cwd.or(self.chart.parent()).unwrap_or(Path::new("/")));
        let node = Exec::new(command).input(task.to_string()).timeout(timeout).cancel(cancel);
        let output = block_on(node.output(8192)).map_err(|error| anyhow!("Node {error:#}"))?;
        let reply = store::read_text(answer.path(), LARGEST_ANSWER)?.unwrap_or_default();
        let Ok(mut reply) = serde_json::from_str::<Value>(&reply) else {
            let said = String::from_utf8_lossy(&output.stderr);
            let cause = text::headline(said.lines().find(|line| line.contains("Error")).unwrap_or(&said));
            bail!(
                "Node (22.19 or later is needed) {} with no answer: {cause}",
                process::describe(output.status)
            );
        };
        match reply["error"].as_str() {
            Some("MISSING_LIBRARY") => bail!(
                "@surprisal/hyperchart is not installed. Run `npm install --save-dev @surprisal/hyperchart` in the project, or `pi install npm:@surprisal/hyperchart`"
            ),
            Some(error) => bail!("{}", error.trim()),
            None => Ok(reply["value"].take()),
        }
    }
}
