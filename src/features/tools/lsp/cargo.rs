//! `cargo check`, which finds most errors in Rust. rust-analyzer can run it too, but does not tell which files it
//! reached, or reliably that it has finished.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Context, Result, anyhow, ensure};
use serde_json::{Value, json};

use super::process;
use crate::base::child::{Cleanup, Exec, Failure};
use crate::base::{store, text};

const MOST_OUTPUT: usize = 64 << 20;

/// What one run found.
#[derive(Default)]
pub struct CargoCheck {
    /// In the protocol's form.
    diagnostics: HashMap<PathBuf, Vec<Value>>,
    /// The sources of every target that compiled.
    compiled: HashSet<PathBuf>,
    /// Why it stopped short.
    failure: Option<String>,
}

impl CargoCheck {
    pub async fn run(cargo: &Path, root: &Path, deadline: Instant) -> Self {
        let result = Self::attempt(cargo, root, deadline).await;
        result.unwrap_or_else(|error| Self { failure: Some(format!("{error:#}")), ..Self::default() })
    }

    async fn attempt(cargo: &Path, root: &Path, deadline: Instant) -> Result<Self> {
        let run = async |args: &[&str]| {
            let mut command = process::command(cargo, root);
            command.args(args);
            let exec = Exec::new(command).timeout(deadline.saturating_duration_since(Instant::now()));
            exec.cleanup(Cleanup::Group).output(MOST_OUTPUT).await.map_err(|failure| match failure {
                Failure::TimedOut(_) => {
                    anyhow!("was still busy at the timeout; a longer timeout_ms lets it finish")
                }
                failure => failure.into(),
            })
        };
        let metadata = run(&["metadata", "--no-deps", "--format-version=1"]).await?;
        ensure!(metadata.status.success(), "failed: {}", error_line(&metadata.stderr));
        let metadata: Value = serde_json::from_slice(&metadata.stdout).context("sent no metadata")?;
        let folder = |key: &str| metadata[key].as_str().context("sent no metadata");
        // rust-analyzer's own folder: it has built the macros there, and the user's builds hold no lock on it.
        let target = format!("--target-dir={}/rust-analyzer", folder("target_directory")?);
        let output =
            run(&["check", "--workspace", "--all-targets", "--keep-going", "--message-format=json", &target])
                .await?;
        ensure!(output.stdout.len() < MOST_OUTPUT, "printed more than {} MiB", MOST_OUTPUT >> 20);

        let members: HashSet<_> = items(&metadata["workspace_members"]).filter_map(Value::as_str).collect();
        let lines = output.stdout.split(|byte| *byte == b'\n');
        let records: Vec<Value> = lines.filter_map(|line| serde_json::from_slice(line).ok()).collect();
        let mut check = Self::read(&records, &members, Path::new(folder("workspace_root")?));
        if !output.status.success() {
            check.failure.get_or_insert_with(|| format!("failed: {}", error_line(&output.stderr)));
        }
        Ok(check)
    }

    fn read(records: &[Value], members: &HashSet<&str>, workspace: &Path) -> Self {
        let (mut check, mut broken) = (Self::default(), HashSet::new());
        let of_kind = |reason: &'static str| records.iter().filter(move |record| record["reason"] == reason);
        for record in of_kind("compiler-message") {
            let message = &record["message"];
            let is_error = message["level"].as_str().is_some_and(|level| level.starts_with("error"));
            let primary = items(&message["spans"]).find(|span| span["is_primary"] == true);
            // A fault inside a macro belongs also to each other file that the macro was called from.
            let spans = std::iter::successors(primary, |span| span["expansion"].get("span"));
            let mut seen = HashSet::new();
            for span in spans.filter(|span| seen.insert(span["file_name"].as_str())) {
                let file = real(workspace, span["file_name"].as_str().unwrap_or_default());
                check.diagnostics.entry(file).or_default().push(diagnostic(message, span, is_error));
            }
            if is_error {
                broken.insert(record["target"]["src_path"].as_str());
                let place = primary.and_then(|span| Some((span["file_name"].as_str()?, &span["line_start"])));
                let place = place.map(|(file, line)| format!(" in {file}:{line}")).unwrap_or_default();
                let words = text::headline(message["message"].as_str().unwrap_or_default());
                check.failure.get_or_insert(format!("stopped at an error{place}: {words}"));
            }
        }
        for record in of_kind("compiler-artifact") {
            // A library can compile while its tests, which have the same root, do not.
            if members.contains(record["package_id"].as_str().unwrap_or_default())
                && !broken.contains(&record["target"]["src_path"].as_str())
            {
                let outputs = items(&record["filenames"]).filter_map(Value::as_str);
                let rules = outputs
                    .filter_map(|output| store::read_text(&dep_info(output.as_ref())?, 16 << 20).ok()?);
                check
                    .compiled
                    .extend(rules.flat_map(|rules| sources(&rules)).map(|name| real(workspace, &name)));
            }
        }
        check
    }

    pub fn diagnostics(&self, file: &Path) -> impl Iterator<Item = Value> {
        self.diagnostics.get(file).into_iter().flatten().cloned()
    }

    /// Why the file may hold errors that were not found.
    pub fn gap(&self, file: &Path) -> Option<String> {
        let unused =
            "did not compile it: it has no `mod` line, or a `cfg` or a required feature leaves it out";
        (!self.compiled.contains(file))
            .then(|| format!("cargo check {}", self.failure.as_deref().unwrap_or(unused)))
    }

    /// Whether the compiler has found an error in the file, which then explains the failure.
    pub fn rejects(&self, file: &Path) -> bool {
        self.diagnostics(file).any(|each| each["severity"] == 1)
    }
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn real(workspace: &Path, name: &str) -> PathBuf {
    let path = workspace.join(name);
    path.canonicalize().unwrap_or(path)
}

fn error_line(stderr: &[u8]) -> String {
    let printed = String::from_utf8_lossy(stderr);
    text::headline(printed.lines().find_map(|line| line.strip_prefix("error: ")).unwrap_or(&printed))
}

fn diagnostic(message: &Value, span: &Value, is_error: bool) -> Value {
    let from_zero = |key: &str| span[key].as_u64().unwrap_or(1).saturating_sub(1);
    let words: Vec<_> = [&message["message"], &span["label"]].into_iter().filter_map(Value::as_str).collect();
    json!({
        "range": { "start": { "line": from_zero("line_start"), "character": from_zero("column_start") } },
        "severity": if is_error { 1 } else { 2 },
        "source": "rustc",
        "code": message["code"]["code"],
        "message": words.join(": "),
    })
}

/// The file in which rustc listed the sources of `output`: `name-hash.d` for `libname-hash.rmeta`.
fn dep_info(output: &Path) -> Option<PathBuf> {
    if output.extension().is_some() {
        let name = output.file_stem()?.to_str()?.strip_prefix("lib")?;
        return Some(output.with_file_name(format!("{name}.d")));
    }
    // A build script has a folder to itself, and is renamed there.
    let beside = output.parent()?.read_dir().ok()?.flatten().map(|entry| entry.path());
    beside.into_iter().find(|file| file.extension().is_some_and(|ending| ending == "d"))
}

/// Each source has an empty rule of its own.
fn sources(rules: &str) -> Vec<String> {
    rules.lines().filter_map(|line| line.strip_suffix(':')).map(|name| name.replace("\\ ", " ")).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    proptest! {
        #![proptest_config(seeded(200))]

        #[test]
        fn every_source_is_read_from_what_rustc_writes(names in prop::collection::vec("[aé: /]{1,6}\\.rs", 1..5)) {
            let escaped: Vec<_> = names.iter().map(|name| name.replace(' ', "\\ ")).collect();
            let rules = format!("/t/a.d: {}\n\n{}:\n\n# env-dep:A=b\n", escaped.join(" "), escaped.join(":\n"));
            prop_assert_eq!(sources(&rules), names);
        }
    }
}
