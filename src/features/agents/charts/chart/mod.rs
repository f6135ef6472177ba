//! What a chart is, and how one is found, read and checked.

pub mod find;
mod flow;
pub mod load;
pub mod node;
pub mod preflight;
mod references;
pub mod shape;
pub mod source;
pub mod template;
#[cfg(test)]
mod tests;
mod translate;

use anyhow::{Result, anyhow, bail, ensure};
use foldhash::HashMap;
use indexmap::IndexMap;
use serde::Serialize;
use serde_json::{Value, json};

pub use self::preflight::Faults;
use self::shape::Shape;
use self::source::{Argument, Artifact, Artifacts, Guard, Script, Source, StateSource, Transition};

/// The event of an action that went wrong. Its output is `{error}`.
pub const FAILED: &str = "FAILED";
pub const ROOT: StateId = 0;
const MOST_STATES: usize = 20_000;
const DEEPEST: usize = 16;

pub type StateId = usize;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Agent,
    Script,
    User,
    Compound,
    /// A compound inside a parallel state.
    Region,
    Parallel,
    Map,
    Final,
}

impl Kind {
    pub fn is_action(self) -> bool {
        matches!(self, Self::Agent | Self::Script | Self::User)
    }
}

#[derive(Debug)]
pub struct State {
    pub name: String,
    /// Dotted, and empty for the chart itself.
    pub path: String,
    pub kind: Kind,
    pub parent: Option<StateId>,
    pub children: IndexMap<String, StateId>,
    /// Without its children.
    pub source: StateSource,
    /// Changes with the meaning of the action or its guard.
    pub fingerprint: String,
}

/// A chart's states in one list, each parent before its children.
#[derive(Debug)]
pub struct Chart {
    pub id: String,
    pub description: Option<String>,
    pub args: IndexMap<String, Argument>,
    pub states: Vec<State>,
    by_path: HashMap<String, StateId>,
}

impl Chart {
    /// Makes every check that needs nothing but the chart. An error has a line for each fault.
    pub fn checked(data: &Value) -> Result<Self> {
        let chart = Self::read(data)?;
        preflight::check(&chart)?;
        Ok(chart)
    }

    /// For data that [`Self::checked`] has passed. It leaves the schemas uncompiled.
    pub fn saved(data: &Value) -> Result<Self> {
        let chart = Self::read(data)?;
        preflight::check_structure(&chart)?;
        Ok(chart)
    }

    fn read(data: &Value) -> Result<Self> {
        translate::refuse_actors(data, "")?;
        let source: Source = serde_path_to_error::deserialize(data).map_err(|error| anyhow!("{error}"))?;
        let Source { id, description, args, initial, states, .. } = source;
        let mut chart = Self { id, description, args, states: Vec::new(), by_path: HashMap::default() };
        let root = StateSource { initial: Some(initial), states: Some(states), ..StateSource::default() };
        chart.add(String::new(), root, None)?;
        Ok(chart)
    }

    fn add(&mut self, name: String, mut source: StateSource, parent: Option<StateId>) -> Result<StateId> {
        let id = self.states.len();
        let path = parent.map_or_else(String::new, |parent| join(&self.states[parent].path, &name));
        ensure!(id == ROOT || is_name(&name), "state `{path}`: a name is letters, digits, `_` and `-`");
        ensure!(id <= MOST_STATES, "a chart has at most {MOST_STATES} states");
        ensure!(path.matches('.').count() < DEEPEST, "state `{path}`: states nest at most {DEEPEST} deep");
        let marks = [
            (source.agent.is_some(), Kind::Agent),
            (source.script.is_some(), Kind::Script),
            (source.user.is_some(), Kind::User),
            (source.outcome.is_some(), Kind::Final),
            (source.parallel.is_some(), Kind::Parallel),
            (source.states.is_some(), if source.map.is_some() { Kind::Map } else { Kind::Compound }),
        ];
        let is_region = parent.is_some_and(|parent| self.states[parent].kind == Kind::Parallel);
        let kind = match marks.iter().filter(|mark| mark.0).map(|mark| mark.1).collect::<Vec<_>>()[..] {
            [Kind::Compound] if is_region => Kind::Region,
            [_] if is_region => bail!("state `{path}`: a region has `initial` and `states`, and is no map"),
            [kind] => kind,
            _ => {
                bail!("state `{path}`: it needs just one of agent, script, user, final, parallel and states")
            }
        };
        let inner = source.states.take().or(source.parallel.take()).unwrap_or_default();
        let meaning = pruned(json!([source.agent, source.script, source.user, source.validate, source.map]));
        let fingerprint = format!("{:016x}", xxhash_rust::xxh3::xxh3_64(meaning.to_string().as_bytes()));
        self.by_path.insert(path.clone(), id);
        self.states.push(State { name, path, kind, parent, children: IndexMap::new(), source, fingerprint });
        for (name, source) in inner {
            let child = self.add(name.clone(), source, Some(id))?;
            self.states[id].children.insert(name, child);
        }
        Ok(id)
    }

    pub fn find(&self, path: &str) -> Option<StateId> {
        self.by_path.get(path).copied().filter(|&id| id != ROOT)
    }

    pub fn sibling(&self, of: StateId, name: &str) -> Option<StateId> {
        self.states[self.states[of].parent?].children.get(name).copied()
    }

    pub fn initial(&self, of: StateId) -> Option<StateId> {
        self.states[of].children.get(self.states[of].source.initial.as_ref()?).copied()
    }

    pub fn on_done(&self, of: StateId) -> Option<StateId> {
        self.sibling(of, self.states[of].source.on_done.as_ref()?)
    }

    /// The state itself, and then each that holds it.
    pub fn lineage(&self, of: StateId) -> impl Iterator<Item = StateId> {
        std::iter::successors(Some(of), |&id| self.states[id].parent)
    }

    /// The nearest map that holds a state.
    pub fn map_around(&self, of: StateId) -> Option<StateId> {
        self.lineage(of).skip(1).find(|&id| self.states[id].kind == Kind::Map)
    }

    /// The nearest state that has a transition for `event`.
    pub fn handler(&self, from: StateId, event: &str) -> Option<(StateId, &Transition)> {
        self.lineage(from).find_map(|id| Some((id, &**self.states[id].source.transitions.get(event)?)))
    }

    /// The events that an action may end with, nearest first.
    pub fn events(&self, of: StateId) -> Vec<String> {
        let all = self.lineage(of).flat_map(|id| self.states[id].source.transitions.keys());
        let distinct: indexmap::IndexSet<&String> = all.filter(|event| *event != FAILED).collect();
        distinct.into_iter().cloned().collect()
    }

    /// The arguments that some state uses.
    pub fn used_args(&self) -> impl Iterator<Item = &str> {
        let uses = self.states.iter().flat_map(references::uses);
        let args = uses.filter(|used| used.reference.origin == template::Origin::Arg);
        args.filter_map(|used| used.reference.name())
    }
}

impl State {
    pub fn reply(&self) -> Option<&Shape> {
        let StateSource { agent, script, user, .. } = &self.source;
        let of_agent = agent.as_ref().and_then(|agent| agent.reply.as_ref());
        of_agent
            .or(script.as_ref().and_then(|script| script.reply.as_ref()))
            .or(user.as_ref().and_then(|user| user.reply.as_ref()))
    }

    pub fn guard_script(&self) -> Option<&Script> {
        if let Some(Guard::Script(script)) = &self.source.validate { Some(script) } else { None }
    }

    pub fn action_artifacts(&self) -> Option<&Artifacts> {
        let of_agent = self.source.agent.as_ref().map(|agent| &agent.artifacts);
        of_agent.or(self.source.script.as_ref().map(|script| &script.artifacts))
    }

    /// The action's, and then its guard's.
    pub fn artifacts(&self) -> impl Iterator<Item = (&String, &Artifact)> {
        let lists =
            self.action_artifacts().into_iter().chain(self.guard_script().map(|guard| &guard.artifacts));
        lists.flatten().map(|(name, artifact)| (name, &**artifact))
    }

    /// As it would be written, without its children.
    pub fn definition(&self) -> Value {
        pruned(json!(self.source))
    }
}

pub fn is_name(name: &str) -> bool {
    !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-'))
}

pub fn join(parent: &str, name: &str) -> String {
    if parent.is_empty() { name.into() } else { [parent, ".", name].concat() }
}

/// Without the keys that were left out. Schemas stay whole.
fn pruned(mut value: Value) -> Value {
    match &mut value {
        Value::Object(fields) => fields.retain(|key, field| {
            if !matches!(key.as_str(), "reply" | "shape" | "input") {
                *field = pruned(field.take());
            }
            let is_empty = field.as_object().is_some_and(serde_json::Map::is_empty)
                || (key != "tools" && field.as_array().is_some_and(Vec::is_empty));
            !field.is_null() && !is_empty
        }),
        Value::Array(items) => items.iter_mut().for_each(|item| *item = pruned(item.take())),
        _ => {}
    }
    value
}

/// The JSON schema of `name.chart.yaml`.
pub fn schema() -> Value {
    schemars::schema_for!(Source).to_value()
}
