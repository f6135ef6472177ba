//! State of the terminal's that is ours only while pi's interface is in front, such as the cursor's shape.

use std::collections::BTreeMap;

#[derive(Clone, Debug, PartialEq)]
pub struct Held {
    pub set: String,
    pub undo: String,
}

#[derive(Default)]
pub(super) struct Holdings {
    wanted: BTreeMap<&'static str, Held>,
    in_force: BTreeMap<&'static str, Held>,
}

impl Holdings {
    pub fn want(&mut self, name: &'static str, held: Option<Held>) {
        self.wanted.remove(name);
        self.wanted.extend(held.map(|held| (name, held)));
    }

    pub fn apply(&mut self, out: &mut Vec<u8>) {
        if self.wanted != self.in_force {
            let dropped = self.in_force.iter().filter(|(name, _)| !self.wanted.contains_key(*name));
            out.extend(dropped.flat_map(|(_, held)| held.undo.bytes()));
            let new = self.wanted.iter().filter(|(name, held)| self.in_force.get(*name) != Some(held));
            out.extend(new.flat_map(|(_, held)| held.set.bytes()));
            self.in_force.clone_from(&self.wanted);
        }
    }

    pub fn release(&mut self, out: &mut Vec<u8>) {
        out.extend(std::mem::take(&mut self.in_force).values().flat_map(|held| held.undo.bytes()));
    }
}
