//! The teams and agents that are defined: the user's, and over them a trusted project's.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::Value;
use serde_saphyr::Spanned;

use crate::base::{paths, store, yaml};
use crate::config::vet::suggest;
use crate::services::agent::{Definition, is_name};

pub const PROJECT_FOLDER: &str = ".pi/agents";
const MOST_AT_ONCE: usize = 64;
const EXAMPLE: [(&str, &str); 4] = [
    ("scout.md", include_str!("bundled/example/scout.md")),
    ("builder.md", include_str!("bundled/example/builder.md")),
    ("reviewer.md", include_str!("bundled/example/reviewer.md")),
    ("teams.yaml", include_str!("bundled/example/teams.yaml")),
];

#[derive(Debug, PartialEq)]
pub struct Team {
    pub name: String,
    pub description: String,
    pub has_worktrees: bool,
    pub max_concurrency: usize,
    pub cleans_up: bool,
    pub members: Vec<Definition>,
    /// They work in the project itself, across instances.
    pub cross_team: Vec<Definition>,
}

impl Team {
    pub fn agents(&self) -> impl Iterator<Item = &Definition> + Clone {
        self.members.iter().chain(&self.cross_team)
    }

    /// With whether it is a member.
    pub fn agent(&self, name: &str) -> Result<(&Definition, bool)> {
        let found = self.agents().enumerate().find(|(_, agent)| agent.name.eq_ignore_ascii_case(name.trim()));
        let (at, agent) = found.with_context(|| {
            format!(
                "The team has no agent {name:?}; {}",
                suggest(name, self.agents().map(|agent| &*agent.name))
            )
        })?;
        Ok((agent, at < self.members.len()))
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Written {
    description: Option<String>,
    workspace_mode: Option<Spanned<String>>,
    max_concurrency: Option<Spanned<Value>>,
    cleanup_worktree: Option<bool>,
    members: Option<Spanned<Value>>,
    #[serde(rename = "cross-team", alias = "crossTeam")]
    cross_team: Option<Spanned<Value>>,
}

#[derive(Default)]
pub struct Catalog {
    pub teams: Teams,
    /// With the files that belong to no one team.
    pub problems: Vec<String>,
    /// The project has definitions, which were not read.
    pub is_project_withheld: bool,
}

impl Catalog {
    pub fn load(agent_dir: &Path, project: &Path, is_trusted: bool) -> Self {
        let of_project = project.join(PROJECT_FOLDER);
        let mut catalog = Self { is_project_withheld: !is_trusted && of_project.is_dir(), ..Self::default() };
        let folders: Vec<PathBuf> =
            [agent_dir.join("agents")].into_iter().chain(is_trusted.then_some(of_project)).collect();
        let mut agents = BTreeMap::new();
        for (file, found) in folders.iter().flat_map(|folder| Definition::all_in(folder)) {
            let found = found.map_err(|error| format!("{error:#}"));
            let name = found.as_ref().map_or_else(
                |_| file.file_stem().unwrap_or_default().to_string_lossy().into(),
                |agent| agent.name.clone(),
            );
            let found = match agents.get(&name.to_lowercase()) {
                Some(Ok(Definition { file: twin, .. }))
                    if twin.parent() == file.parent() && found.is_ok() =>
                {
                    Err(format!(
                        "{}:1: {} is also called {name}",
                        paths::display(&file),
                        paths::display(twin)
                    ))
                }
                _ => found,
            };
            catalog.problems.extend(found.as_ref().err().cloned());
            agents.insert(name.to_lowercase(), found);
        }
        for file in
            folders.iter().flat_map(|folder| ["teams.yml", "teams.yaml"].map(|name| folder.join(name)))
        {
            match store::read_text(&file, 1 << 20)
                .and_then(|text| text.map_or(Ok(Teams::new()), |text| parse(&file, &text, &agents)))
            {
                Ok(teams) => catalog.teams.extend(teams),
                Err(error) => catalog.problems.push(format!("{error:#}")),
            }
        }
        catalog
    }

    pub fn team(&self, name: &str) -> Result<Arc<Team>> {
        let found = self.teams.iter().find(|(known, _)| known.eq_ignore_ascii_case(name.trim()));
        let (_, team) = found.with_context(|| {
            let hint = match self.problems.last() {
                _ if self.is_project_withheld => {
                    format!("the project is not trusted, so its {PROJECT_FOLDER} is not read")
                }
                Some(problem) => problem.clone(),
                None if self.teams.is_empty() => "/team-init writes an example".into(),
                None => suggest(name, self.teams.keys().map(String::as_str)),
            };
            format!("There is no team {name:?}; {hint}")
        })?;
        team.clone().map_err(anyhow::Error::msg)
    }
}

/// Each team, or what is wrong with it.
type Teams = BTreeMap<String, Result<Arc<Team>, String>>;
type Agents = BTreeMap<String, Result<Definition, String>>;

fn parse(file: &Path, text: &str, agents: &Agents) -> Result<Teams> {
    let written: Option<BTreeMap<String, Spanned<Written>>> = yaml::parse(file, text)?;
    let teams = written.into_iter().flatten().map(|(name, written)| {
        let team = resolve(file, &name, &written, agents).map(Arc::new).map_err(|error| format!("{error:#}"));
        (name, team)
    });
    Ok(teams.collect())
}

fn resolve(file: &Path, name: &str, whole: &Spanned<Written>, agents: &Agents) -> Result<Team> {
    let written = &whole.value;
    let listed = |list: &Option<Spanned<Value>>| -> Result<Vec<Definition>> {
        let Some(list) = list else { return Ok(Vec::new()) };
        let names = yaml::names(&list.value)
            .ok_or_else(|| yaml::fault(file, list, "this must be a list of agents' names"))?;
        let find = |name: String| match agents.get(&name.to_lowercase()) {
            Some(found) => found.clone().map_err(anyhow::Error::msg),
            None if agents.is_empty() => {
                Err(yaml::fault(file, list, &format!("no file beside it defines the agent {name:?}")))
            }
            None => Err(yaml::fault(
                file,
                list,
                &format!("there is no agent {name:?}; {}", suggest(&name, agents.keys().map(String::as_str))),
            )),
        };
        names.into_iter().map(find).collect()
    };
    let has_worktrees =
        match written.workspace_mode.as_ref().map(|mode| (mode, mode.value.trim().to_lowercase())) {
            Some((mode, word)) if word != "shared" && word != "worktree" => {
                return Err(yaml::fault(file, mode, "`workspaceMode` must be shared or worktree"));
            }
            other => other.is_some_and(|(_, word)| word == "worktree"),
        };
    let limit = written.max_concurrency.as_ref().map(|limit| {
        let number = limit.value.as_str().map_or(limit.value.to_string(), String::from).trim().parse().ok();
        let cause = format!("`maxConcurrency` must be from 1 to {MOST_AT_ONCE}");
        number
            .filter(|number| (1..=MOST_AT_ONCE).contains(number))
            .ok_or_else(|| yaml::fault(file, limit, &cause))
    });
    let team = Team {
        name: name.into(),
        description: written.description.as_deref().unwrap_or_default().trim().into(),
        has_worktrees,
        max_concurrency: limit.transpose()?.unwrap_or(1),
        cleans_up: written.cleanup_worktree.unwrap_or(false),
        members: listed(&written.members)?,
        cross_team: listed(&written.cross_team)?,
    };
    match () {
        _ if !is_name(name) => Err(yaml::fault(
            file,
            whole,
            "a team's name must be at most 64 letters, digits, `.`, `_` and `-`",
        )),
        _ if team.agents().next().is_none() => {
            Err(yaml::fault(file, whole, &format!("{name} has no `members`")))
        }
        _ => Ok(team),
    }
}

/// Writes all of the example, or none of it.
pub fn write_example(folder: &Path) -> Result<()> {
    for (name, _) in EXAMPLE {
        let file = folder.join(name);
        ensure!(
            file.symlink_metadata().is_err(),
            "{} already exists, so nothing was written",
            paths::display(&file)
        );
    }
    let write = || {
        fs::create_dir_all(folder)
            .and_then(|()| EXAMPLE.iter().try_for_each(|(name, text)| fs::write(folder.join(name), text)))
    };
    write().with_context(|| format!("cannot write to {}", paths::display(folder)))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    fn team(text: &str) -> Result<Arc<Team>, String> {
        let agent =
            |name: &str| (name.to_owned(), Ok(Definition { name: name.into(), ..Definition::default() }));
        let mut teams = parse("teams.yaml".as_ref(), text, &[agent("packer"), agent("auditor")].into())
            .map_err(|error| error.to_string())?;
        teams.pop_last().map_or(Err("teams.yaml: none".into()), |(_, team)| team)
    }

    #[test]
    fn comments_flow_lists_and_odd_spelling_change_nothing() {
        let clean = team("a:\n  workspaceMode: worktree\n  maxConcurrency: 2\n  members:\n    - packer\n  cross-team:\n    - auditor\n").unwrap();
        let odd = "# teams\r\na:\r\n\r\n  workspaceMode: Worktree # default shared\r\n  maxConcurrency: 2 # default 1\r\n  members: [Packer]\r\n  cross-team: auditor\r\n";
        assert_eq!(team(odd).unwrap(), clean);
        assert!(clean.has_worktrees && clean.max_concurrency == 2 && !clean.agent("auditor").unwrap().1);
    }

    #[test]
    fn errors_name_the_file_and_the_line() {
        for (rest, start) in [
            ("members: [pakcer]", "teams.yaml:3: there is no agent \"pakcer\"; did you mean \"packer\"?"),
            ("maxConcurrency: 0", "teams.yaml:3: `maxConcurrency` must be"),
            ("maxConcurrency: two", "teams.yaml:3: `maxConcurrency` must be"),
            ("workspaceMode: both", "teams.yaml:3: `workspaceMode` must be"),
            ("workspacemode: worktree", "teams.yaml:3: "),
            ("members: []", "teams.yaml:2: a has no `members`"),
        ] {
            let error = team(&format!("a:\n  description: x\n  {rest}\n")).unwrap_err();
            assert!(error.starts_with(start), "{error}");
        }
    }

    #[test]
    fn the_example_loads_only_once_the_project_is_trusted_and_overwrites_nothing() {
        let project = tempfile::tempdir().unwrap();
        let folder = project.path().join(PROJECT_FOLDER);
        write_example(&folder).unwrap();
        assert!(write_example(&folder).is_err());
        let load = |is_trusted| {
            Catalog::load(&project.path().join("none"), project.path(), is_trusted).team("feature")
        };
        assert_eq!(load(true).unwrap().members.len(), 3);
        assert!(load(false).unwrap_err().to_string().contains("not trusted"));
    }

    proptest! {
        #![proptest_config(seeded(300))]

        #[test]
        fn any_text_gives_a_sound_team_or_a_located_error(text in "[a./]{1,2}:\n(  (members|maxConcurrency|cross-team): (packer|[0-9\\[\\],&* -]{0,4})\n){0,3}") {
            match team(&text) {
                Ok(team) => prop_assert!(is_name(&team.name) && team.max_concurrency > 0 && team.agents().count() > 0),
                Err(error) => prop_assert!(error.starts_with("teams.yaml:"), "{}", error),
            }
        }
    }
}
