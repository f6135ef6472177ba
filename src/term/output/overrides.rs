//! Terminal state that we change while pi's interface is in front and then undo, such as the cursor's shape.

use std::collections::BTreeMap;

#[derive(Clone, Debug, PartialEq)]
pub struct Override {
    pub set: String,
    pub undo: String,
}

#[derive(Default)]
pub(super) struct Overrides {
    wanted: BTreeMap<&'static str, Override>,
    in_force: BTreeMap<&'static str, Override>,
}

impl Overrides {
    pub fn set(&mut self, name: &'static str, value: Option<Override>) {
        self.wanted.remove(name);
        self.wanted.extend(value.map(|value| (name, value)));
    }

    pub fn apply(&mut self, out: &mut Vec<u8>) {
        if self.wanted != self.in_force {
            let dropped = self.in_force.iter().filter(|(name, _)| !self.wanted.contains_key(*name));
            out.extend(dropped.flat_map(|(_, value)| value.undo.bytes()));
            let new = self.wanted.iter().filter(|(name, value)| self.in_force.get(*name) != Some(value));
            out.extend(new.flat_map(|(_, value)| value.set.bytes()));
            self.in_force.clone_from(&self.wanted);
        }
    }

    pub fn release(&mut self, out: &mut Vec<u8>) {
        out.extend(std::mem::take(&mut self.in_force).values().flat_map(|value| value.undo.bytes()));
    }
}
