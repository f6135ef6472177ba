//! Accepted artifacts that were edited while a gate was open. Whoever answers says whether later states get them.

use std::collections::BTreeMap;
use std::time::{Duration, UNIX_EPOCH};

use anyhow::{Context, Result, bail};
use serde::Deserialize;

use super::chart::shape::Shape;
use super::engine::record::Pin;
use super::engine::{InstanceId, Machine, Phase, Standing};
use super::folder::Config;
use super::runner::artifacts::Workspace;
use super::runs::{Answer, Run, gates};
use crate::base::runtime::CancellationToken;

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Edits {
    /// Later states get the files as they are now
    Use,
    /// Later states get the files as they were accepted
    Ignore,
}

/// The error for an answer that does not say what is to become of these edited files.
#[derive(Debug)]
pub struct Undecided(pub Vec<String>);

impl std::fmt::Display for Undecided {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{} changed while the gate was open; should later states get that?", self.0.join(", "))
    }
}

impl std::error::Error for Undecided {}

/// Whether `maker` is in another item of a map that `gate` is in.
fn is_in_sibling_item(machine: &Machine, maker: InstanceId, gate: InstanceId) -> bool {
    let items = |id| machine.lineage(id).filter(|&at| machine.instances[at].item.is_some());
    let map = |item: InstanceId| machine.instances[item].parent;
    items(maker).any(|theirs| items(gate).any(|ours| ours != theirs && map(ours) == map(theirs)))
}

impl Run {
    /// Each as it was accepted, with its shape. There are none once the gate has closed.
    fn edited(&self, branch: &str, seq_id: u64) -> Result<Vec<(Pin, Option<Shape>)>> {
        let ((_, machine), workspace) =
            (self.replay(&self.journal()?, Some(branch))?, Workspace::at(self, branch));
        let gate = machine.instances.iter().enumerate().find_map(|(id, at)| match at.phase {
            Phase::Running { seq_id: its, since } if its == seq_id => Some((id, since)),
            _ => None,
        });
        let Some((gate, asked_at)) = gate.filter(|_| gates::resolution(self, branch, seq_id).is_none())
        else {
            return Ok(Vec::new());
        };
        let mut makers = Vec::from_iter(0..machine.instances.len());
        makers.sort_by_key(|&id| machine.instances[id].settled_at);
        let pins = makers
            .iter()
            .flat_map(|&id| machine.instances[id].pins.iter().map(move |pin| (&pin.path, (id, pin))));
        let (latest, since): (BTreeMap<_, _>, _) =
            (pins.collect(), UNIX_EPOCH + Duration::from_millis(asked_at + 1));
        let edited = latest.into_values().filter(|&(maker, pin)| {
            // A maker that is at work again is writing the file itself.
            machine.instances[maker].standing != Standing::Active
                && !is_in_sibling_item(&machine, maker, gate)
                && workspace.has_changed_since(pin, since)
        });
        let shape = |maker, pin: &Pin| {
            machine.state(maker).artifacts().find(|(name, _)| **name == pin.name)?.1.shape.clone()
        };
        Ok(edited.map(|(maker, pin)| (pin.clone(), shape(maker, pin))).collect())
    }

    /// The paths of the files that an answer to this gate has to decide on.
    pub fn edited_paths(&self, branch: &str, seq_id: u64) -> Result<Vec<String>> {
        Ok(self.edited(branch, seq_id)?.into_iter().map(|(pin, _)| pin.path).collect())
    }

    /// The answer with the edits that it is to carry. Without a `choice`, it can fail with [`Undecided`].
    pub fn with_edits(
        &self,
        branch: &str,
        seq_id: u64,
        answer: Answer,
        choice: Option<Edits>,
    ) -> Result<Answer> {
        self.check_answer(branch, seq_id, answer.clone())?;
        Ok(Answer { edits: self.store_edits(branch, seq_id, choice)?, ..answer })
    }

    fn store_edits(&self, branch: &str, seq_id: u64, choice: Option<Edits>) -> Result<Vec<Pin>> {
        let (edited, workspace) = (self.edited(branch, seq_id)?, Workspace::at(self, branch));
        let adopt = |(old, shape): &(Pin, Option<Shape>)| -> Result<Pin> {
            if let Some(shape) = shape {
                let module = self.saved::<Config>("runner.config.json")?.module;
                module.conform(
                    shape,
                    &mut workspace.current_value(&old.path, shape)?,
                    &CancellationToken::default(),
                )?;
            }
            workspace.pin(&old.name, &old.path)
        };
        match choice {
            _ if edited.is_empty() => Ok(Vec::new()),
            None => bail!(Undecided(edited.into_iter().map(|(pin, _)| pin.path).collect())),
            Some(Edits::Ignore) => {
                edited.iter().try_for_each(|(pin, _)| workspace.restore(pin)).map(|()| Vec::new())
            }
            Some(Edits::Use) => edited
                .iter()
                .map(|file| adopt(file).with_context(|| format!("the edited {} cannot be used", file.0.path)))
                .collect(),
        }
    }
}
