//! Which pi to run, and how.

use std::env;
use std::fs;
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail};
use semver::Version;

use crate::base::paths;

/// The oldest pi that passes tests/contract.sh.
const OLDEST: Version = Version::new(1, 9, 1);
const PACKAGE: &str = "@earendil-works/pi-coding-agent";
/// Where install.sh puts its private pi and Node, below its prefix.
const PRIVATE: &str = "lib/wishcraft/node_modules/.bin";

#[derive(Clone, Debug)]
pub struct Program {
    pub path: PathBuf,
    /// The private Node, when the machine's own is too old. `PATH` is left alone, so the model's
    /// commands still see the user's.
    pub node: Option<PathBuf>,
}

impl Program {
    pub fn find() -> Result<Self> {
        let path = match env::var_os("WISHCRAFT_PI").filter(|name| !name.is_empty()) {
            Some(name) => {
                let name = paths::expand_tilde(name.as_ref());
                first_other_than_us(&name).with_context(|| {
                    let name = paths::display(&name);
                    format!("WISHCRAFT_PI is {name}, which is not a pi that can be run. Point it at pi, or unset it")
                })?
            }
            None => on_path_or_private().with_context(|| {
                format!("pi is not installed. Run `npm install -g {PACKAGE}`, or wishcraft's install.sh")
            })?,
        };
        let node = private("node").filter(|_| starts_with(&path, b"#!/usr/bin/env node\n"));
        Ok(Self { path, node })
    }

    pub fn command(&self) -> Command {
        let mut command = Command::new(self.node.as_ref().unwrap_or(&self.path));
        command.args(self.node.as_ref().map(|_| &self.path));
        crate::sys::restore_descriptor_limit(&mut command);
        command
    }

    /// Refuses a pi whose package says that it is too old. Asking pi itself would double the
    /// start-up time, so behind a shim the bridge reports the version instead.
    pub fn check_version(&self) -> Result<()> {
        self.packaged_version().map_or(Ok(()), |version| check_version(&version))
    }

    fn packaged_version(&self) -> Option<String> {
        #[derive(serde::Deserialize)]
        struct Package {
            name: String,
            version: String,
        }
        let script = self.path.canonicalize().ok()?;
        let manifest =
            script.ancestors().skip(1).take(3).find_map(|dir| fs::read(dir.join("package.json")).ok())?;
        let package: Package = serde_json::from_slice(&manifest).ok()?;
        package.name.ends_with("/pi-coding-agent").then_some(package.version)
    }
}

pub fn check_version(version: &str) -> Result<()> {
    let is_trial = cfg!(debug_assertions) && env::var_os("WISHCRAFT_ANY_PI").is_some();
    if !is_trial && Version::parse(version).is_ok_and(|version| version.cmp_precedence(&OLDEST).is_lt()) {
        bail!(
            "pi {version} is too old: {OLDEST} or later is needed. Run `pi update`, or set WISHCRAFT=0 for bare pi"
        );
    }
    Ok(())
}

/// The private pi replaces one that is missing or too old.
fn on_path_or_private() -> Option<PathBuf> {
    let is_recent = |path: &PathBuf| Program { path: path.clone(), node: None }.check_version().is_ok();
    match (first_other_than_us("pi".as_ref()), private("pi")) {
        (on_path, Some(private)) => on_path.filter(is_recent).or(Some(private)),
        (on_path, None) => on_path,
    }
}

/// Users symlink, copy or wrap wishcraft as `pi`, and running that would loop for ever.
fn first_other_than_us(name: &Path) -> Option<PathBuf> {
    let ours = env::current_exe().and_then(fs::metadata).ok();
    which::which_all(name).ok()?.find(|candidate| {
        let (Ok(theirs), Some(ours)) = (fs::metadata(candidate), &ours) else { return true };
        let is_copy = theirs.size() == ours.size();
        let is_link = candidate.canonicalize().is_ok_and(|target| target.ends_with("wishcraft"));
        !(is_copy || is_link || is_script_that_runs_us(candidate, theirs.size()))
    })
}

fn is_script_that_runs_us(path: &Path, size: u64) -> bool {
    let runs_us = |line: &str| {
        let program = line
            .split_whitespace()
            .find(|word| !matches!(*word, "exec" | "env" | "command") && !word.contains('='));
        program.is_some_and(|program| Path::new(program.trim_matches(['"', '\''])).ends_with("wishcraft"))
    };
    size < 4096 && fs::read_to_string(path).is_ok_and(|script| script.lines().any(runs_us))
}

fn private(name: &str) -> Option<PathBuf> {
    let beside_us = env::current_exe().ok().and_then(|exe| Some(exe.parent()?.parent()?.to_path_buf()));
    let prefixes = beside_us.into_iter().chain([paths::home().join(".local")]);
    prefixes.map(|prefix| prefix.join(PRIVATE).join(name)).find(|path| path.exists())
}

fn starts_with<const N: usize>(path: &Path, prefix: &[u8; N]) -> bool {
    let mut head = [0; N];
    fs::File::open(path).and_then(|mut file| file.read_exact(&mut head)).is_ok() && head == *prefix
}
