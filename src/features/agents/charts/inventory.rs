//! Checking the models, skills and tools of a chart's agents against those of a pi that is started as they would be.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use serde::Deserialize;

use super::chart::preflight::unknown;
use super::chart::{Chart, Faults};
use super::folder::Config;
use super::resolved_agents::ResolvedAgent;
use crate::base::leftovers::Temporary;
use crate::base::runtime::{CancellationToken, block_on};
use crate::base::store;
use crate::base::text::is_among;
use crate::services::agent::skills::{Library, name_of_command};
use crate::services::agent::{Agent, Event, Spec};

const EXTENSION: &str = include_str!("inventory.ts");
const TO_START: Duration = Duration::from_secs(60);
/// pi's own, and ours, which an agent has only where they are of use.
const USUAL_TOOLS: &str = "read bash edit write grep find ls finish patch ask lsp_diagnostics manage_tasks";
const LEVELS: &str = "off minimal low medium high xhigh max";

#[derive(Deserialize)]
struct Inventory {
    models: Vec<Model>,
    /// By the name of the command.
    skills: HashMap<String, PathBuf>,
    tools: Vec<String>,
}

#[derive(Deserialize)]
struct Model {
    provider: String,
    id: String,
    #[serde(default)]
    name: String,
}

impl Inventory {
    /// With a `project`, which must be trusted, it has what pi finds there too.
    fn take(
        config: &Config,
        extensions: &[String],
        own: &Option<Vec<String>>,
        project: Option<&Path>,
    ) -> Result<Self> {
        let folder = Temporary::within(&std::env::temp_dir());
        let script = folder.path().join("inventory.ts");
        store::write(&script, EXTENSION.as_bytes())?;
        let mut inherited = config.inherited.clone();
        (inherited.is_trusted, inherited.model) = (Some(project.is_some()), None);
        let spec = Spec {
            directory: project.unwrap_or(folder.path()).into(),
            session: folder.path().join("session.jsonl"),
            extensions: own.clone(),
            more_extensions: [extensions, &[script.to_string_lossy().into()]].concat(),
            skips_mcp: true,
            deadline: Some(TO_START),
            ..Spec::default()
        };
        let mut found = None;
        let (mut agent, never) = (Agent::start(&inherited, &spec, None)?, CancellationToken::new());
        let outcome = block_on(agent.prompt("/wishcraft-inventory".into(), &never, |event| {
            if let Event::Notice(notice) = event {
                found = serde_json::from_str(&notice).ok().or(found.take());
            }
        }));
        block_on(agent.end());
        found.with_context(|| outcome.failure().unwrap_or_default())
    }

    /// pi takes any part of a model's id or name, after its provider's or not, and before a level of thinking.
    fn check_model(&self, wanted: &str) -> Result<()> {
        let lower = wanted.trim().to_lowercase();
        let bare = lower
            .rsplit_once(':')
            .filter(|(_, level)| is_among(level, LEVELS))
            .map_or(&*lower, |(bare, _)| bare);
        let is_meant = |Model { provider, id, name }: &Model| {
            let parts = [Some(bare), bare.strip_prefix(&format!("{}/", provider.to_lowercase()))];
            parts.into_iter().flatten().any(|resolved| {
                id.to_lowercase().contains(resolved) || name.to_lowercase().contains(resolved)
            })
        };
        if !self.models.iter().any(is_meant) {
            let spelled = |model: &Model| {
                if bare.contains('/') { format!("{}/{}", model.provider, model.id) } else { model.id.clone() }
            };
            let known: Vec<String> = self.models.iter().map(spelled).collect();
            bail!(
                "{} (`pi --list-models` shows those that have a key)",
                unknown("model", wanted, known.iter())
            );
        }
        Ok(())
    }

    fn check_tool(&self, wanted: &String) -> Result<()> {
        if !self.tools.contains(wanted) {
            let usual: Vec<String> = USUAL_TOOLS.split(' ').map(String::from).collect();
            bail!("{}", unknown("tool", wanted, usual.iter().chain(&self.tools)));
        }
        Ok(())
    }
}

/// Gives each agent the text of its skills, which are looked for where a team's are.
pub fn load_skills(chart: &Chart, config: &mut Config, project: &Path, is_trusted: bool) -> Result<()> {
    if config.agents.by_state.values().all(|resolved| resolved.skills.is_empty()) {
        return Ok(());
    }
    let inventory = Inventory::take(config, &[], &None, is_trusted.then_some(project))
        .context("cannot list pi's skills")?;
    let of_pi = inventory.skills.into_iter().map(|(command, file)| (name_of_command(&command), file));
    let (library, mut faults) = (Library::new(of_pi.collect(), project, is_trusted), Faults::new(chart));
    for (id, state) in chart.states.iter().enumerate() {
        let Some(resolved) = config.agents.by_state.get_mut(&state.path) else { continue };
        match library.text_of(&resolved.skills, &resolved.file) {
            Ok(text) => resolved.skills_text = text,
            Err(error) => faults.add(id, "agent", format_args!("{error:#}")),
        }
    }
    faults.conclude()
}

/// Which agents to check. An extension that a chart names is its code, and must not run before the chart does.
#[derive(Clone, Copy, PartialEq)]
pub enum Agents {
    Plain,
    WithExtensions,
}

/// `sure_model` is known to work. Returns notes on what could not be checked, or is not the user's to put right.
pub fn check(chart: &Chart, config: &Config, which: Agents, sure_model: Option<&str>) -> Result<Vec<String>> {
    let (mut faults, mut notes, mut inventories) = (Faults::new(chart), Vec::new(), HashMap::new());
    let is_due = |resolved: &ResolvedAgent| {
        let has_code = !config.agents.extensions.is_empty()
            || resolved.extensions.as_ref().is_some_and(|all| !all.is_empty());
        has_code == (which == Agents::WithExtensions)
    };
    // Only a pi that is started on such a model is given the key.
    let keyed = config.inherited.api_key.as_ref().map(|(provider, _)| format!("{provider}/"));
    for (id, state) in chart.states.iter().enumerate() {
        let Some(resolved) = config.agents.by_state.get(&state.path).filter(|resolved| is_due(resolved))
        else {
            continue;
        };
        let is_sure = |model: &str| {
            Some(model) == sure_model || keyed.as_ref().is_some_and(|start| model.starts_with(start))
        };
        let model = resolved.model.as_deref().filter(|model| !is_sure(model));
        // An MCP server lists its tools only once it has been started.
        let is_doubtful =
            |tool: &&String| !is_among(tool, USUAL_TOOLS) && !tool.contains('*') && !tool.contains("mcp_");
        let tools: Vec<&String> = resolved.tools.allowed.iter().flatten().filter(is_doubtful).collect();
        if model.is_none() && tools.is_empty() {
            continue;
        }
        let inventory = inventories.entry(&resolved.extensions).or_insert_with(|| {
            let note = |error: &_| notes.push(format!("Models and tools were not checked: {error:#}"));
            Inventory::take(config, &config.agents.extensions, &resolved.extensions, None)
                .inspect_err(note)
                .ok()
        });
        let Some(inventory) = inventory else { continue };
        if let Some(Err(error)) = model.map(|model| inventory.check_model(model)) {
            faults.add(id, "agent", error);
        }
        let are_a_packages = state.source.agent.as_ref().is_some_and(|agent| agent.tools.is_none())
            && is_installed(&resolved.file);
        for error in tools.into_iter().filter_map(|tool| inventory.check_tool(tool).err()) {
            match are_a_packages {
                true => notes.push(format!("`{}` goes without a tool: {error}", resolved.name)),
                false => faults.add(id, "agent", error),
            }
        }
    }
    notes.sort();
    notes.dedup();
    faults.conclude().map(|()| notes)
}

fn is_installed(definition: &Path) -> bool {
    definition.iter().any(|folder| folder == "node_modules")
}
