//! Finding the definition, model and tools of each agent state.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use serde::{Deserialize, Serialize};

use super::chart::find::{self, ChartFile};
use super::chart::source::Agent;
use super::chart::{Chart, Faults};
use super::folder::entries;
use crate::base::paths;
use crate::services::agent::{Definition, PromptMode, Tools, skills};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ResolvedAgents {
    /// By the path of the state.
    #[serde(rename = "parts")]
    pub by_state: BTreeMap<String, ResolvedAgent>,
    /// The bundle's, which only its agents load.
    pub extensions: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ResolvedAgent {
    pub name: String,
    pub description: String,
    pub file: PathBuf,
    pub role: Option<String>,
    pub toolset: Option<String>,
    /// `None` is pi's default.
    pub model: Option<String>,
    pub thinking: Option<String>,
    pub tools: Tools,
    #[serde(default)]
    pub skills: Vec<String>,
    /// The text of those skills.
    #[serde(default)]
    pub skills_text: String,
    pub system_prompt: String,
    pub replaces_prompt: bool,
    pub extensions: Option<Vec<String>>,
    pub timeout_ms: Option<u64>,
}

/// `hypercharts/settings.json`.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Names {
    roles: BTreeMap<String, String>,
    toolsets: BTreeMap<String, Vec<String>>,
}

pub struct AgentResolver<'a> {
    pub file: &'a ChartFile,
    /// Given only when it is trusted.
    pub project: Option<&'a Path>,
    pub agent_dir: &'a Path,
    pub default_model: Option<&'a str>,
}

impl AgentResolver<'_> {
    /// The agents that could be resolved, and what is wrong with the others.
    pub fn resolve(&self, chart: &Chart) -> (ResolvedAgents, Result<()>) {
        let agents = chart
            .states
            .iter()
            .enumerate()
            .filter_map(|(id, state)| Some((id, state.source.agent.as_ref()?)));
        let agents: Vec<_> = agents.collect();
        if agents.is_empty() {
            return (ResolvedAgents::default(), Ok(()));
        }
        let names = match self.names() {
            Ok(names) => names,
            Err(error) => return (ResolvedAgents::default(), Err(error)),
        };
        let (definitions, mut faults) = (self.definitions(), Faults::new(chart));
        let mut all = ResolvedAgents { by_state: BTreeMap::new(), extensions: self.extensions() };
        for (id, agent) in agents {
            match self.resolve_one(agent, &definitions, &names) {
                Ok(resolved) => drop(all.by_state.insert(chart.states[id].path.clone(), resolved)),
                Err(error) => faults.add(id, "agent", format_args!("{error:#}")),
            }
        }
        (all, faults.conclude())
    }

    fn names(&self) -> Result<Names> {
        let mut all = Names::default();
        let folders = find::folders(self.project.unwrap_or(Path::new("")), self.agent_dir);
        for folder in folders.iter().rev().take(if self.project.is_some() { 3 } else { 1 }) {
            let file = folder.join("settings.json");
            let object = crate::config::read_object(&file).map_err(|problem| anyhow!("{problem}"))?;
            let names: Names =
                serde_path_to_error::deserialize(object).with_context(|| paths::display(&file))?;
            all.roles.extend(names.roles);
            all.toolsets.extend(names.toolsets);
        }
        Ok(all)
    }

    fn extensions(&self) -> Vec<String> {
        let folders = self.file.bundle().into_iter().flat_map(|bundle| entries(&bundle.join("extensions")));
        let files = folders.map(|folder| folder.join("index.ts")).filter(|file| file.is_file());
        files.map(|file| file.to_string_lossy().into()).collect()
    }

    /// The first that has a name wins.
    fn folders(&self) -> Vec<PathBuf> {
        let beside = self.file.path.parent().map(|folder| folder.join("agents"));
        let of_project =
            self.project.iter().flat_map(|project| [project.join(".pi/agents"), project.join(".agents")]);
        let of_user = [self.agent_dir.join("agents"), paths::home().join(".agents")];
        let installs =
            self.project.map(|project| project.join(".pi")).into_iter().chain([self.agent_dir.into()]);
        let packages =
            installs.flat_map(|install| entries(&install.join("npm/node_modules"))).flat_map(|entry| {
                let is_scope =
                    entry.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"@"));
                if is_scope { entries(&entry) } else { vec![entry] }
            });
        let of_packages = packages.flat_map(|package| {
            let manifest = crate::config::read_object(&package.join("package.json")).unwrap_or_default();
            let lists = [&manifest["pi-subagents"]["agents"], &manifest["pi"]["subagents"]["agents"]];
            let named = lists.into_iter().filter_map(|list| list.as_array()).flatten();
            let unlisted = package.ends_with("pi-subagents").then_some("agents");
            named
                .filter_map(|folder| folder.as_str())
                .chain(unlisted)
                .map(|folder| package.join(folder))
                .collect::<Vec<_>>()
        });
        beside.into_iter().chain(of_project).chain(of_user).chain(of_packages).collect()
    }

    fn definitions(&self) -> Vec<(PathBuf, Result<Definition>)> {
        fn gather(folder: &Path, depth: usize, files: &mut Vec<PathBuf>) {
            let (inner, plain): (Vec<_>, Vec<_>) =
                entries(folder).into_iter().partition(|entry| entry.is_dir());
            files.extend(
                plain
                    .into_iter()
                    .filter(|file| file.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("md"))),
            );
            let is_searched = |inner: &&PathBuf| {
                depth < 3 && !inner.ends_with("skills") && !inner.ends_with("node_modules")
            };
            inner.iter().filter(is_searched).for_each(|inner| gather(inner, depth + 1, files));
        }
        let mut files = Vec::new();
        self.folders().iter().for_each(|folder| gather(folder, 0, &mut files));
        files.into_iter().map(|file| (file.clone(), Definition::read_named_by_file(&file))).collect()
    }

    fn resolve_one(
        &self,
        agent: &Agent,
        definitions: &[(PathBuf, Result<Definition>)],
        names: &Names,
    ) -> Result<ResolvedAgent> {
        let wanted = agent.name.as_str();
        let is_called = |found: &Definition| {
            found.name == wanted
                || found.package.as_ref().is_some_and(|package| format!("{package}.{}", found.name) == wanted)
        };
        let found = definitions.iter().find(|(file, found)| {
            file.file_stem().is_some_and(|stem| stem == wanted) || found.as_ref().is_ok_and(is_called)
        });
        let definition = match found {
            Some((_, Ok(definition))) => definition.clone(),
            Some((_, Err(error))) => bail!("{error:#}"),
            None if self.project.is_none() => {
                bail!("`{wanted}` has no definition, and the project's are not read until it is trusted")
            }
            None => bail!("`{wanted}` has no definition; write one in .pi/agents/{wanted}.md"),
        };
        let Definition { role, toolset, .. } = definition;
        let model = agent
            .model
            .as_ref()
            .or(role.as_ref().and_then(|role| names.roles.get(role)))
            .or(definition.model.as_ref());
        let mapped = toolset.as_ref().and_then(|toolset| names.toolsets.get(toolset));
        let allowed = agent.tools.as_ref().or(mapped).or(definition.tools.allowed.as_ref());
        for (kind, name, is_settled, fallback) in
            [("role", &role, model.is_some(), "model"), ("toolset", &toolset, allowed.is_some(), "tools")]
        {
            if let Some(name) = name.as_ref().filter(|_| !is_settled) {
                bail!(
                    "`{wanted}` has the {kind} `{name}`, which is not among the {kind}s in hypercharts/settings.json, and no `{fallback}`"
                );
            }
        }
        let with_finish = |tools: &Vec<String>| {
            tools.iter().filter(|tool| *tool != "finish").cloned().chain(["finish".into()]).collect()
        };
        let listed = Tools { allowed: allowed.cloned(), denied: definition.tools.denied };
        let Tools { allowed, denied } = skills::tools(&definition.skills, &listed);
        let usual_mode = if definition.name == "delegate" { PromptMode::Append } else { PromptMode::Replace };
        Ok(ResolvedAgent {
            model: model.map(String::as_str).or(self.default_model).map(String::from),
            thinking: agent.thinking.clone().or(definition.thinking),
            tools: Tools { allowed: allowed.as_ref().map(with_finish), denied },
            skills: definition.skills,
            skills_text: String::new(),
            replaces_prompt: definition.prompt_mode.unwrap_or(usual_mode) == PromptMode::Replace,
            name: definition.name,
            description: definition.description,
            file: definition.file,
            role,
            toolset,
            system_prompt: definition.body,
            extensions: definition.extensions,
            timeout_ms: definition.timeout.map(|span| span.as_millis() as u64),
        })
    }
}
