//! A chart as a graph, for those who show it.

use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use serde::Serialize;
use serde_json::Value;

use crate::features::agents::charts::chart::source::Argument;
use crate::features::agents::charts::chart::{Chart, Kind, ROOT, StateId};
use crate::features::agents::charts::resolved_agents::{ResolvedAgent, ResolvedAgents};

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Outline {
    pub id: String,
    pub description: Option<String>,
    pub path: PathBuf,
    /// Those that it declares, and then those that it only uses. One with no default must be given if it is used.
    pub args: IndexMap<String, Argument>,
    pub initial: String,
    /// Each parent before its children.
    pub states: Vec<Node>,
    pub transitions: Vec<Edge>,
    /// What the preflight found, and what it could not check. Only a chart that is shown without a run has them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub faults: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Node {
    /// Such as `pages.draft`.
    pub path: String,
    pub name: String,
    pub parent: Option<String>,
    pub kind: Kind,
    /// The path of the child that it starts in.
    pub initial: Option<String>,
    /// As it would be written in YAML, with its schemas and without its children.
    pub definition: Value,
    /// With its model and tools resolved.
    pub agent: Option<ResolvedAgent>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Edge {
    pub from: String,
    pub to: String,
    /// `event`, `done` or `deadline`.
    pub kind: &'static str,
    pub event: Option<String>,
}

impl Outline {
    pub(super) fn of(chart: &Chart, agents: &ResolvedAgents, file: &Path) -> Self {
        let path = |id: StateId| chart.states[id].path.clone();
        let (mut states, mut transitions) = (Vec::new(), Vec::new());
        for (id, state) in chart.states.iter().enumerate().skip(1) {
            states.push(Node {
                path: path(id),
                name: state.name.clone(),
                parent: state.parent.filter(|&parent| parent != ROOT).map(path),
                kind: state.kind,
                initial: chart.initial(id).map(path),
                definition: state.definition(),
                agent: agents.by_state.get(&state.path).cloned(),
            });
            let source = &state.source;
            let by_event =
                source.transitions.iter().map(|(event, to)| ("event", Some(event.clone()), &to.target));
            let when_done = source.on_done.iter().map(|target| ("done", None, target));
            let when_late = source.after.iter().map(|after| ("deadline", None, &after.target));
            for (kind, event, target) in by_event.chain(when_done).chain(when_late) {
                transitions.extend(chart.sibling(id, target).map(|to| Edge {
                    from: path(id),
                    to: path(to),
                    kind,
                    event,
                }));
            }
        }
        let mut args = chart.args.clone();
        for name in chart.used_args() {
            args.entry(name.into()).or_insert(Argument { description: None, default: None });
        }
        Self {
            id: chart.id.clone(),
            description: chart.description.clone(),
            path: file.into(),
            args,
            initial: chart.initial(ROOT).map(path).unwrap_or_default(),
            states,
            transitions,
            faults: None,
            notes: Vec::new(),
        }
    }
}
