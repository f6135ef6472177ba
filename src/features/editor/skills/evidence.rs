//! Gathering what the doctor needs. pi resolves the locations, parses the files and writes the prompt,
//! so the results are its own.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, anyhow};
use serde_json::Value;

use super::catalog::{self, Skill};
use super::counts::{self, UseCounts};
use super::diagnosis::{Diagnosis, Evidence};
use crate::api::{Context, Returned};
use crate::base::paths;
use crate::base::pending::Pending;
use crate::config::read_object;
use crate::config::trust::Trust;
use crate::pi::calls::{self, LoadSkillsOptions, LoadedSkills, Resource, Resources, SkillSummary};

/// What is read from the disk on our side.
struct DiskFacts {
    use_counts: Result<UseCounts>,
    held_back: Vec<PathBuf>,
    holds_back_packages: bool,
    /// Whether pi may be asked to resolve the project, whose settings can name programs to run.
    may_resolve_project: bool,
}

/// Each step waits for the one before it.
#[derive(Default)]
pub struct EvidenceCollector {
    reading: Pending<DiskFacts>,
    resolving: Pending<Returned<Resources>>,
    held_back: Vec<PathBuf>,
    /// The files that are in use, turned off and held back.
    parsing: [Pending<Returned<LoadedSkills>>; 3],
    formatting: Pending<Returned<String>>,
    evidence: Evidence,
}

impl EvidenceCollector {
    pub fn start(cx: &Context) -> Self {
        let (agent, project) = (cx.env.paths.agent.clone(), cx.session().facts.cwd.clone());
        let trust = match (cx.session().facts.is_trusted, cx.config.is_project_trusted()) {
            (false, _) => Trust::Refused,
            (true, false) => Trust::Unasked,
            (true, true) => Trust::Granted,
        };
        let evidence =
            Evidence { loaded: catalog::all(cx.session()).map(Skill::from).collect(), ..Evidence::default() };
        Self {
            reading: cx.executor.run(move || read_disk(&agent, &project, trust)),
            evidence,
            ..Self::default()
        }
    }

    /// Returns the diagnosis once, when it is complete.
    pub fn advance(&mut self, cx: &mut Context) -> Result<Option<Diagnosis>> {
        if let Some(disk) = self.reading.take() {
            (self.evidence.use_counts, self.held_back) = (Some(disk.use_counts), disk.held_back);
            self.evidence.holds_back_packages = disk.holds_back_packages;
            let (cwd, agent) = (to_json(&cx.session().facts.cwd), to_json(&cx.env.paths.agent));
            self.resolving =
                cx.pi.invoke_pending(calls::resolve_resources(&cwd, &agent, disk.may_resolve_project));
        }
        if let Some(Resources { skills }) = take(&mut self.resolving)? {
            self.parse(&skills, cx);
        }
        let Evidence { in_use, turned_off, held_back, .. } = &mut self.evidence;
        let was_parsing = self.parsing.iter().any(Pending::is_running);
        for (pending, into) in self.parsing.iter_mut().zip([in_use, turned_off, held_back]) {
            if let Some(parsed) = take(pending)? {
                *into = parsed;
            }
        }
        if was_parsing && !self.parsing.iter().any(Pending::is_running) {
            let summary = |skill: &Skill| SkillSummary {
                name: skill.name.clone(),
                description: skill.description.clone(),
                file_path: to_json(&skill.path),
            };
            let skills = self.evidence.advertised().map(summary).collect();
            self.formatting = cx.pi.invoke_pending(calls::format_skills(skills));
        }
        Ok(take(&mut self.formatting)?.map(|prompt| std::mem::take(&mut self.evidence).diagnose(&prompt)))
    }

    fn parse(&mut self, resources: &[Resource], cx: &mut Context) {
        let files =
            |enabled| resources.iter().filter(move |each| each.enabled == enabled).map(|each| &each.path);
        // The first of two skills with one name wins, and those that pi has loaded did win.
        let in_use = self.evidence.loaded.iter().map(|skill| &skill.path).chain(files(true));
        let groups: [Vec<&PathBuf>; 3] =
            [in_use.collect(), files(false).collect(), self.held_back.iter().collect()];
        let mut seen = HashSet::new();
        self.parsing = groups.map(|group| {
            let skill_paths =
                group.into_iter().filter(|path| seen.insert(*path)).map(|path| to_json(path)).collect();
            let (cwd, agent_dir) = (to_json(&cx.session().facts.cwd), to_json(&cx.env.paths.agent));
            let options = LoadSkillsOptions { cwd, agent_dir, skill_paths, include_defaults: false };
            cx.pi.invoke_pending(calls::load_skills(options))
        });
    }
}

fn to_json(path: &Path) -> String {
    path.to_string_lossy().into()
}

fn take<T: Send + 'static>(call: &mut Pending<Returned<T>>) -> Result<Option<T>> {
    call.take().transpose().map_err(|cause| anyhow!(cause)).context("pi could not check its skills")
}

fn read_disk(agent: &Path, project: &Path, trust: Trust) -> DiskFacts {
    let (own, home) = (project.join(".pi"), paths::home());
    let settings = own.join("settings.json");
    let mut disk = DiskFacts {
        use_counts: counts::read(agent),
        held_back: Vec::new(),
        holds_back_packages: false,
        may_resolve_project: trust == Trust::Granted || (trust == Trust::Unasked && !settings.exists()),
    };
    if trust != Trust::Refused {
        return disk;
    }
    let settings = read_object(&settings).unwrap_or_default();
    let listed = settings["skills"].as_array().into_iter().flatten().filter_map(Value::as_str);
    disk.held_back.extend(listed.chain(["skills"]).map(|path| own.join(paths::expand_tilde(path.as_ref()))));
    for folder in project.ancestors() {
        disk.held_back.extend((folder != home).then(|| folder.join(".agents/skills")));
        if folder.join(".git").exists() {
            break;
        }
    }
    disk.held_back.retain(|path| path.exists());
    disk.holds_back_packages = settings["packages"].as_array().is_some_and(|packages| !packages.is_empty());
    disk
}
