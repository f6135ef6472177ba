//! The values of references, as one instance sees them.

use std::borrow::Cow;

use anyhow::{Context, Result, anyhow, bail};
use serde_json::{Value, json};

use super::machine::{InstanceId, Machine, Phase};
use super::record::Pin;
use crate::features::agents::charts::chart::StateId;
use crate::features::agents::charts::chart::template::{Origin, Piece, Reference, Template, select};

pub struct Scope<'m> {
    machine: &'m Machine,
    id: InstanceId,
    /// The artifacts that what has been rendered names.
    pub pins: Vec<Pin>,
}

/// A variable of a script's, or something that an agent is to read.
#[derive(Clone, Debug)]
pub enum Supply {
    Text(String),
    /// A part of a JSON artifact.
    Part(Pin, Vec<String>),
}

impl<'m> Scope<'m> {
    pub fn new(machine: &'m Machine, id: InstanceId) -> Self {
        Self { machine, id, pins: Vec::new() }
    }

    pub fn text(&mut self, template: &Template) -> Result<String> {
        let mut text = String::new();
        for piece in &template.0 {
            let reference = match piece {
                Piece::Text(piece) => {
                    text.push_str(piece);
                    continue;
                }
                Piece::Value(reference) => reference,
            };
            let value =
                if reference.is_file() { Cow::Owned(self.paths(reference)?) } else { self.value(reference)? };
            match &*value {
                Value::String(word) if !reference.is_json => text.push_str(word),
                Value::Array(_) | Value::Object(_) if !reference.is_json && !reference.is_file() => {
                    bail!("{reference} is an array or an object: write json({reference})")
                }
                other => text.push_str(&other.to_string()),
            }
        }
        Ok(text)
    }

    pub fn supply(&mut self, template: &Template) -> Result<Supply> {
        match template.sole().filter(|file| file.origin == Origin::ArtifactOf && !file.path.is_empty()) {
            Some(file) => Ok(Supply::Part(self.files(file)?.remove(0), file.path.clone())),
            None => self.text(template).map(Supply::Text),
        }
    }

    /// The message for an agent that goes on in the session of an earlier visit.
    pub fn reentry(&mut self) -> Result<Option<String>> {
        let machine = self.machine;
        let message = machine.reentry(self.id).and_then(|owner| machine.state(owner).source.resume.as_ref());
        message.map(|message| self.text(message)).transpose()
    }

    fn paths(&mut self, reference: &Reference) -> Result<Value> {
        let mut paths: Vec<String> = self.files(reference)?.into_iter().map(|pin| pin.path).collect();
        Ok(if reference.origin == Origin::ArtifactOf { json!(paths.pop()) } else { json!(paths) })
    }

    pub fn files(&mut self, reference: &Reference) -> Result<Vec<Pin>> {
        let (machine, state) = (self.machine, self.state_named(reference)?);
        let first = || machine.chart.states[state].artifacts().next().map(|(name, _)| name);
        let name = reference.names.get(1).or_else(first);
        let among = |pins: &[Pin]| pins.iter().find(|pin| Some(&pin.name) == name).cloned();
        let found: Vec<Pin> = if reference.origin == Origin::ArtifactOf {
            let pin = self.instance_of(state).and_then(|maker| match &machine.instances[maker].phase {
                Phase::Claimed(claim) if maker == self.id => among(&claim.artifacts),
                _ => among(&machine.instances[maker].pins),
            });
            vec![pin.with_context(|| format!("{reference} has not been made"))?]
        } else {
            let map = machine.chart.map_around(state).and_then(|map| self.instance_of(map));
            let map =
                &machine.instances[map.with_context(|| format!("the map of {reference} has not run"))?];
            let below = &machine.chart.states[state].path[machine.chart.states[map.state].path.len()..];
            let makers = map
                .children
                .iter()
                .filter_map(|&item| machine.find(&format!("{}{below}", machine.instances[item].path)));
            let fresh = makers
                .map(|maker| &machine.instances[maker])
                .filter(|maker| maker.settled_at > map.settled_at);
            fresh.filter_map(|maker| among(&maker.pins)).collect()
        };
        self.pins.extend(found.iter().cloned());
        Ok(found)
    }

    pub fn value(&self, reference: &Reference) -> Result<Cow<'m, Value>> {
        let (machine, name) = (self.machine, reference.name());
        let mut lineage = machine.lineage(self.id).map(|id| &machine.instances[id]);
        let whole = match reference.origin {
            Origin::Arg => machine.args.get(name.unwrap_or_default()),
            Origin::Result => self
                .instance_of(self.state_named(reference)?)
                .and_then(|id| machine.instances[id].result.as_deref()),
            Origin::Input => {
                lineage.flat_map(|at| &at.inputs).find(|input| Some(&*input.0) == name).map(|input| &input.1)
            }
            Origin::Visit => {
                let visited = if name.is_some() {
                    self.instance_of(self.state_named(reference)?)
                } else {
                    Some(self.id)
                };
                return Ok(Cow::Owned(visited.map_or(0, |id| machine.instances[id].visits).into()));
            }
            Origin::Key | Origin::Item => {
                let is_meant =
                    |state: StateId| name.is_none_or(|map| machine.chart.states[state].path == map);
                match lineage.find_map(|at| at.item.as_deref().filter(|_| is_meant(at.state))) {
                    Some((key, _)) if reference.origin == Origin::Key => {
                        return Ok(Cow::Owned(key.as_str().into()));
                    }
                    item => item.map(|(_, value)| value),
                }
            }
            Origin::Event | Origin::ArtifactOf | Origin::JoinArtifactOf => None,
        };
        let part = whole.and_then(|whole| select(whole, &reference.path));
        part.map(Cow::Borrowed).ok_or_else(|| anyhow!("{reference} has no value"))
    }

    fn state_named(&self, reference: &Reference) -> Result<StateId> {
        let found = reference.name().and_then(|path| self.machine.chart.find(path));
        found.with_context(|| format!("{reference} names no state"))
    }

    /// Inside a map's item, a state of that map is the item's own.
    pub fn instance_of(&self, state: StateId) -> Option<InstanceId> {
        let (machine, chart) = (self.machine, &self.machine.chart);
        let mut around = machine.lineage(self.id).map(|id| &machine.instances[id]);
        let shared = around.find(|at| chart.lineage(state).skip(1).any(|holder| holder == at.state))?;
        machine.find(&format!(
            "{}{}",
            shared.path,
            &chart.states[state].path[chart.states[shared.state].path.len()..]
        ))
    }
}
