//! The teams and agents that are defined: the user's, and over them a trusted project's.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use indexmap::IndexMap;
use serde_json::Value;
use serde_saphyr::Spanned;

use super::handoffs::DISPATCHER;
use crate::base::{paths, store, yaml};
use crate::config::validate::{is_same_name, suggest};
use crate::services::agent::{Definition, is_name};

pub const PROJECT_FOLDER: &str = ".pi/agents";
const MOST_AT_ONCE: usize = 64;
const LARGEST_FILE: u64 = 1 << 20;
const KEYS: [&str; 6] =
    ["description", "workspaceMode", "maxConcurrency", "cleanupWorktree", "members", "cross-team"];
const EXAMPLE: [(&str, &str); 4] = [
    ("scout.md", include_str!("bundled/example/scout.md")),
    ("builder.md", include_str!("bundled/example/builder.md")),
    ("reviewer.md", include_str!("bundled/example/reviewer.md")),
    ("teams.yaml", include_str!("bundled/example/teams.yaml")),
];

#[derive(Debug, Default, PartialEq)]
pub struct Team {
    pub name: String,
    pub description: String,
    pub has_worktrees: bool,
    pub max_concurrency: usize,
    pub cleans_up: bool,
    pub members: Vec<Definition>,
    /// They work in the project itself, across instances.
    pub cross_team: Vec<Definition>,
    /// The user's instructions for the dispatcher.
    pub orchestrator: Option<Definition>,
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
        for (file, found) in folders.iter().flat_map(|folder| definitions_in(folder)) {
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
            match store::read_text(&file, LARGEST_FILE)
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

/// The dispatcher's needs no frontmatter.
fn definitions_in(folder: &Path) -> Vec<(PathBuf, Result<Definition>)> {
    let mut all = Definition::all_in(folder);
    let files = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut own = files.filter(|file| file.file_name().eq_ignore_ascii_case(format!("{DISPATCHER}.md")));
    if let Some(file) =
        own.next().map(|file| file.path()).filter(|file| all.iter().all(|(known, _)| known != file))
    {
        all.push((file.clone(), Definition::read_named_by_file(&file)));
    }
    all
}

/// Each team, or what is wrong with it.
type Teams = BTreeMap<String, Result<Arc<Team>, String>>;
type Agents = BTreeMap<String, Result<Definition, String>>;
type Written = IndexMap<String, Spanned<Value>>;

fn parse(file: &Path, text: &str, agents: &Agents) -> Result<Teams> {
    let whole: Spanned<Value> = yaml::parse(file, text)?;
    if whole.value.is_null() {
        return Ok(Teams::new());
    }
    if !whole.value.is_object() {
        return Err(yaml::fault(file, &whole, "it must give each team's name, with its keys below"));
    }
    let outline: BTreeMap<String, Spanned<Value>> = yaml::parse(file, text)?;
    if let Some((name, team)) =
        outline.iter().find(|(_, team)| !team.value.is_object() && !team.value.is_null())
    {
        return Err(yaml::fault(
            file,
            team,
            &format!("the team `{name}` must have keys, such as `members`, indented below it"),
        ));
    }
    let written: BTreeMap<String, Spanned<Option<Written>>> = yaml::parse(file, text)?;
    let teams = written.into_iter().map(|(name, written)| {
        let team = resolve(file, &name, &written, agents).map(Arc::new).map_err(|error| format!("{error:#}"));
        (name, team)
    });
    Ok(teams.collect())
}

fn resolve(file: &Path, name: &str, whole: &Spanned<Option<Written>>, agents: &Agents) -> Result<Team> {
    let mut team = Team { name: name.into(), max_concurrency: 1, ..Team::default() };
    let mut seen = BTreeSet::new();
    for (key, field) in whole.value.iter().flatten() {
        let fault = |cause: &str| yaml::fault(file, field, &format!("`{key}` {cause}"));
        let known = KEYS.into_iter().find(|known| is_same_name(known, key));
        let known = known
            .ok_or_else(|| fault(&format!("is no key of a team; {}", suggest(key, KEYS.into_iter()))))?;
        if !seen.insert(known) {
            return Err(fault("is written twice"));
        }
        let text = field.value.as_str().map_or_else(|| field.value.to_string(), |text| text.trim().into());
        match (known, &*text.to_lowercase()) {
            _ if field.value.is_null() => {}
            ("description", _) => team.description = text,
            ("workspaceMode", mode @ ("shared" | "worktree")) => team.has_worktrees = mode == "worktree",
            ("workspaceMode", _) => return Err(fault("must be shared or worktree")),
            ("cleanupWorktree", word) => {
                team.cleans_up = word.parse().map_err(|_| fault("must be true or false"))?
            }
            ("maxConcurrency", number) => {
                let limit = number.parse().ok().filter(|limit| (1..=MOST_AT_ONCE).contains(limit));
                team.max_concurrency =
                    limit.ok_or_else(|| fault(&format!("must be from 1 to {MOST_AT_ONCE}")))?;
            }
            _ => {
                let names =
                    yaml::names(&field.value).ok_or_else(|| fault("must be a list of agents' names"))?;
                let list = if known == "members" { &mut team.members } else { &mut team.cross_team };
                *list = names.iter().map(|name| find(name, file, field, agents)).collect::<Result<_>>()?;
            }
        }
    }
    // A team can also have an agent of that name.
    if team.agent(DISPATCHER).is_err() {
        team.orchestrator = agents.get(DISPATCHER).cloned().transpose().map_err(anyhow::Error::msg)?;
    }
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

fn find(name: &str, file: &Path, list: &Spanned<Value>, agents: &Agents) -> Result<Definition> {
    let cause = match agents.get(&name.to_lowercase()) {
        Some(found) => return found.clone().map_err(anyhow::Error::msg),
        None if agents.is_empty() => format!("no file beside it defines the agent {name:?}"),
        None => format!("there is no agent {name:?}; {}", suggest(name, agents.keys().map(String::as_str))),
    };
    Err(yaml::fault(file, list, &cause))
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
    let undo = |_: &_| EXAMPLE.iter().for_each(|(name, _)| drop(fs::remove_file(folder.join(name))));
    write().inspect_err(undo).with_context(|| format!("cannot write to {}", paths::display(folder)))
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
        let respelled = "a:\n  description:\n  workspace_mode: ' WORKTREE'\n  MaxConcurrency: '2'\n  cleanupWorktree: 'False'\n  Members: packer\n  crossTeam: [auditor]\n";
        assert_eq!(team(respelled).unwrap(), clean);
        assert!(clean.has_worktrees && clean.max_concurrency == 2 && !clean.agent("auditor").unwrap().1);
    }

    #[test]
    fn errors_name_the_file_and_the_line() {
        for (rest, start) in [
            ("members: [pakcer]", "teams.yaml:3: there is no agent \"pakcer\"; did you mean \"packer\"?"),
            ("maxConcurrency: 0", "teams.yaml:3: `maxConcurrency` must be"),
            ("maxConcurrency: two", "teams.yaml:3: `maxConcurrency` must be"),
            ("workspaceMode: both", "teams.yaml:3: `workspaceMode` must be"),
            ("maxConcurrency: 65", "teams.yaml:3: `maxConcurrency` must be from 1 to 64"),
            ("member: packer", "teams.yaml:3: `member` is no key of a team; did you mean \"members\"?"),
            ("Description: y", "teams.yaml:3: `Description` is written twice"),
            ("cleanupWorktree: perhaps", "teams.yaml:3: `cleanupWorktree` must be true or false"),
            ("members: {packer: 1}", "teams.yaml:3: `members` must be a list"),
            ("\nmembers: [packer]", "teams.yaml:4: the team `members` must have keys"),
            ("members: []", "teams.yaml:2: a has no `members`"),
        ] {
            let error = team(&format!("a:\n  description: x\n  {rest}\n")).unwrap_err();
            assert!(error.starts_with(start), "{error}");
        }
    }

    #[test]
    fn a_mistake_costs_only_its_own_team_and_an_empty_file_has_none() {
        assert_eq!(team("a:\n  colour: red\nb:\nc:\n  members: packer\n").unwrap().name, "c");
        for empty in ["", "\n", "# nothing yet\n", "---\n"] {
            assert_eq!(team(empty).unwrap_err(), "teams.yaml: none");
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
