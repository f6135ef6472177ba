//! Finds servers, starts each when it is first needed, and keeps it for the next check.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, bail};

use super::changes::{self, ManifestStamps};
use super::client::{Client, Source};
use super::languages::{LANGUAGES, Language};
use super::process;
use super::report::Outcome;
use crate::base::runtime::{CancellationToken, lock};
use crate::base::{paths, store};
use crate::services::programs::Programs;

/// Past this, the one that has been idle longest is ended.
pub const MOST_SERVERS: usize = 8;

#[derive(Clone, Default, PartialEq)]
pub struct Finder {
    pub programs: Programs,
    /// The working directory, if the user trusts it.
    pub trusted: Option<PathBuf>,
}

impl Finder {
    /// The names of the languages that have a server.
    pub fn languages(&self) -> Vec<&'static str> {
        let root = self.trusted.as_deref().unwrap_or(Path::new(""));
        let served = LANGUAGES.iter().filter(|language| self.servers(language, root).next().is_some());
        served.map(|language| language.name).collect()
    }

    pub fn trusts(&self, root: &Path) -> bool {
        self.trusted.as_ref().is_some_and(|project| root.starts_with(project))
    }

    /// For each command: the path that the user gave, else a trusted project's own, else the one on PATH.
    fn servers<'a>(
        &'a self,
        language: &'a Language,
        root: &'a Path,
    ) -> impl Iterator<Item = (PathBuf, &'static [&'static str])> + 'a {
        language.servers.iter().flat_map(move |command| {
            let folders = root.ancestors().take_while(|folder| self.trusts(folder));
            let mut own = folders.map(|folder| folder.join("node_modules/.bin").join(command[0]));
            let own = own.find(|program| self.programs.given(command[0]).is_none() && program.is_file());
            // rustup's placeholder can stand in front of a real rust-analyzer.
            let installed = self.programs.find_all(command[0]).find(|program| is_server(program));
            let installed = installed.filter(|program| Some(program) != own.as_ref());
            own.into_iter()
                .filter(|program| is_server(program))
                .chain(installed)
                .map(|program| (program, *command))
        })
    }
}

/// Two names are there on many machines that have no such server.
fn is_server(program: &Path) -> bool {
    let Ok(real) = program.canonicalize() else { return false };
    if program.ends_with("tsc") {
        // It is a language server from version 7.
        let manifest = real
            .ancestors()
            .nth(2)
            .and_then(|package| store::read(&package.join("package.json"), 1 << 20).ok()?);
        let manifest: serde_json::Value =
            manifest.and_then(|bytes| serde_json::from_slice(&bytes).ok()).unwrap_or_default();
        let version = manifest["version"].as_str().and_then(|version| semver::Version::parse(version).ok());
        return manifest["name"] != "typescript" || version.is_none_or(|version| version.major >= 7);
    }
    if program.ends_with("rust-analyzer")
        && program.with_file_name("rustup").canonicalize().is_ok_and(|rustup| rustup == real)
    {
        let home =
            std::env::var_os("RUSTUP_HOME").map_or_else(|| paths::home().join(".rustup"), PathBuf::from);
        let mut toolchains = home.join("toolchains").read_dir().into_iter().flatten().flatten();
        return toolchains.any(|toolchain| toolchain.path().join("bin/rust-analyzer").exists());
    }
    true
}

struct Server {
    name: &'static str,
    client: Client,
    started_with: (Finder, ManifestStamps),
}

type SharedServer = Arc<tokio::sync::Mutex<Option<Server>>>;

#[derive(Default)]
struct Servers {
    /// By language and root, the latest used last.
    by_project: Vec<((&'static str, PathBuf), SharedServer)>,
    /// Ends them all, even while a check is using one.
    stop: CancellationToken,
}

#[derive(Default)]
pub struct Pool(Mutex<Servers>);

/// The files of one call that go to one server.
pub struct Batch {
    pub language: &'static Language,
    pub root: PathBuf,
    pub sources: Vec<Source>,
}

impl Pool {
    pub async fn check(
        &self,
        batch: &Batch,
        finder: &Finder,
        quiet: Option<Duration>,
        deadline: Instant,
    ) -> Vec<Result<Outcome>> {
        let shared = self.server_for(batch);
        match self.ready(&mut *shared.lock().await, batch, finder, deadline).await {
            Ok(Server { name, client, .. }) => {
                let runs_cargo = batch.language.is_rust() && finder.trusts(&batch.root);
                let cargo =
                    runs_cargo.then(|| finder.programs.find("cargo").unwrap_or_else(|| "cargo".into()));
                let outcomes =
                    client.check(&batch.sources, cargo.as_deref(), quiet, deadline).await.into_iter();
                outcomes.map(|outcome| outcome.map_err(|error| anyhow!("{name} {error}"))).collect()
            }
            Err(error) => batch.sources.iter().map(|_| Err(anyhow!("{error}"))).collect(),
        }
    }

    fn server_for(&self, batch: &Batch) -> SharedServer {
        let (key, by_project) = ((batch.language.name, batch.root.clone()), &mut lock(&self.0).by_project);
        let shared = by_project
            .iter()
            .position(|(other, _)| *other == key)
            .map(|at| by_project.remove(at).1)
            .unwrap_or_default();
        by_project.push((key, SharedServer::clone(&shared)));
        by_project.drain(..by_project.len().saturating_sub(MOST_SERVERS));
        shared
    }

    /// The running server, or the first of the language's that starts.
    async fn ready<'a>(
        &self,
        shared: &'a mut Option<Server>,
        batch: &Batch,
        finder: &Finder,
        deadline: Instant,
    ) -> Result<&'a mut Server> {
        let Batch { language, root, .. } = batch;
        let started_with = (finder.clone(), changes::manifest_stamps(language, root));
        let has_ended = |server: &Server| server.client.process.state().end.is_some();
        shared.take_if(|server| has_ended(server) || server.started_with != started_with);
        let (mut candidates, mut failures) = (finder.servers(language, root), Vec::new());
        loop {
            if let Some(server) = shared.as_mut() {
                match server.client.await_start(deadline).await {
                    Ok(()) => return Ok(shared.as_mut().expect("it has just started")),
                    Err(error) if has_ended(server) => failures.push(format!("{} {error}", server.name)),
                    Err(error) => bail!("{} {error}", server.name),
                }
                *shared = None;
            }
            let Some((program, words)) = candidates.next() else { break };
            let (mut command, stop) = (process::command(&program, root), lock(&self.0).stop.child_token());
            command.args(&words[1..]);
            match Client::start(language, command, root, finder.trusts(root), stop) {
                Ok(client) => {
                    *shared = Some(Server { name: words[0], client, started_with: started_with.clone() })
                }
                Err(error) => failures.push(format!("{} {error:#}", words[0])),
            }
        }
        if failures.is_empty() {
            let names: Vec<_> = language.servers.iter().map(|command| command[0]).collect();
            bail!("no {} server is installed ({})", language.name, names.join(" or "));
        }
        bail!("{}", failures.join("; "))
    }

    pub fn end_all(&self) {
        std::mem::take(&mut *lock(&self.0)).stop.cancel();
    }
}
