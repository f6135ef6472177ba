//! What each instance has been through, gathered while a branch is replayed.
//!
//! The machine uses an instance again when a map comes round, though its key may then stand for another item.
//! So each time that a map is entered, what was inside it is set aside as an earlier round.

use foldhash::{HashMap, HashSet};

use super::{Occurrence, Step, Visit};
use crate::features::agents::charts::chart::{FAILED, Kind};
use crate::features::agents::charts::engine::{Exit, InstanceId, Machine, Move, Phase, Standing};

#[derive(Default)]
struct Notes {
    round: Option<u32>,
    visits: Vec<Visit>,
    exits: Vec<Exit>,
    /// Of its latest visit: its own failure, or the last one inside it.
    error: Option<String>,
    /// The children that have failed in its latest visit, and have not succeeded since.
    failed: Vec<InstanceId>,
    /// Its latest visit came to a final state with such a child.
    has_given_up: bool,
    /// A map's items of this round, and all that was reached in them.
    inside: Vec<InstanceId>,
}

#[derive(Default)]
pub struct Occurrences {
    current: HashMap<InstanceId, Notes>,
    earlier: Vec<(InstanceId, Occurrence)>,
}

fn is_map(machine: &Machine, id: InstanceId) -> bool {
    machine.state(id).kind == Kind::Map && machine.instances[id].item.is_none()
}

impl Occurrences {
    /// Takes in what the last record led to.
    pub fn follow(&mut self, machine: &mut Machine) {
        for made in machine.moves.replace(Vec::new()).unwrap_or_default() {
            match made {
                Move::Entered(id) => {
                    self.set_aside(machine, id);
                    let notes = self.reach(machine, id);
                    (notes.error, notes.has_given_up) = (None, false);
                    notes.failed.clear();
                }
                Move::Spawned(map) => {
                    machine.instances[map].children.iter().for_each(|&item| _ = self.reach(machine, item))
                }
                Move::Failed(id, error) => {
                    let item = machine.lineage(id).find(|&id| machine.instances[id].item.is_some());
                    // A `final: failed` says less than the failure that led to it.
                    let is_final = machine.state(id).kind == Kind::Final;
                    for id in item.into_iter().chain([id]) {
                        let known = &mut self.reach(machine, id).error;
                        *known = known.take().filter(|_| is_final).or_else(|| Some(error.clone()));
                    }
                }
                Move::Left { from, to, by } => {
                    let notes = self.reach(machine, from);
                    let has_failed =
                        notes.has_given_up || matches!(&by, Exit::Event(event) if event == FAILED);
                    notes.exits.push(by);
                    let Some(parent) = machine.instances[to].parent else { continue };
                    let notes = self.reach(machine, parent);
                    notes.failed.retain(|&child| child != from);
                    notes.failed.extend(has_failed.then_some(from));
                    if machine.state(to).kind == Kind::Final && !notes.failed.is_empty() {
                        notes.has_given_up = true;
                        let outer = machine.instances[parent].parent;
                        if let Some(parallel) = outer.filter(|&id| machine.state(id).kind == Kind::Parallel) {
                            self.reach(machine, parallel).has_given_up = true;
                        }
                    }
                }
            }
        }
    }

    pub fn visits(&mut self, machine: &Machine, id: InstanceId) -> (&mut Vec<Visit>, Option<u32>) {
        let notes = self.reach(machine, id);
        (&mut notes.visits, notes.round)
    }

    fn reach(&mut self, machine: &Machine, id: InstanceId) -> &mut Notes {
        let mut round = None;
        if !self.current.contains_key(&id) {
            let mut maps = machine.lineage(id).skip(1).filter(|&id| is_map(machine, id));
            if let Some(map) = maps.next() {
                self.current.entry(map).or_default().inside.push(id);
                round = Some(machine.instances[map].visits);
            }
        }
        self.current.entry(id).or_insert_with(|| Notes { round, ..Notes::default() })
    }

    fn set_aside(&mut self, machine: &Machine, map: InstanceId) {
        let inside = self.current.get_mut(&map).map(|notes| std::mem::take(&mut notes.inside));
        for id in inside.unwrap_or_default() {
            self.set_aside(machine, id);
            if let Some(notes) = self.current.remove(&id).filter(|notes| !notes.visits.is_empty()) {
                self.earlier.push((id, occurrence(machine, id, notes, false, &HashSet::default())));
            }
        }
    }

    /// Those of now, and the actions of earlier rounds. An action that has the same item again keeps its visits.
    pub fn finish(mut self, machine: &Machine, is_live: bool, asking: &HashSet<u64>) -> [Vec<Occurrence>; 2] {
        let mut current: Vec<Option<Occurrence>> = (0..machine.instances.len())
            .map(|id| Some(occurrence(machine, id, self.current.remove(&id)?, is_live, asking)))
            .collect();
        let (mut earlier, mut carried) = (Vec::new(), HashMap::<InstanceId, Vec<Visit>>::default());
        for (id, then) in self.earlier {
            match &current[id] {
                Some(now) if now.items_text == then.items_text => {
                    carried.entry(id).or_default().extend(then.visits)
                }
                _ => earlier.push(then),
            }
        }
        for (id, visits) in carried {
            if let Some(now) = &mut current[id] {
                now.visits.splice(..0, visits);
            }
        }
        [current.into_iter().skip(1).flatten().collect(), earlier]
    }
}

fn occurrence(
    machine: &Machine,
    id: InstanceId,
    notes: Notes,
    is_live: bool,
    asking: &HashSet<u64>,
) -> Occurrence {
    let (instance, state) = (&machine.instances[id], machine.state(id));
    let status = match (instance.standing, &instance.phase) {
        (Standing::Done, _) if notes.has_given_up => Step::Failed,
        (Standing::Done, _) => Step::Done,
        (Standing::Failed, _) => Step::Failed,
        // An item is cancelled when its own failure takes the whole map away.
        (Standing::Cancelled, _) if has_failed_child(machine, id) => Step::Failed,
        (Standing::Cancelled, _) => Step::Cancelled,
        (Standing::Held, _) | (_, Phase::Due | Phase::Backoff { .. }) => Step::Waiting,
        (_, Phase::Running { seq_id, .. }) if asking.contains(seq_id) => Step::Asking,
        _ if !is_live => Step::Stopped,
        (_, Phase::Claimed(_)) => Step::Validating,
        _ => Step::Running,
    };
    let (key, item) = instance.item.as_deref().cloned().unzip();
    let texts = machine.items(id).into_iter().map(|(key, value)| match value.as_str() {
        Some(text) => format!("{key} {text}\n"),
        None => format!("{key} {value}\n"),
    });
    Occurrence {
        path: instance.path.to_string(),
        state: state.path.clone(),
        parent: instance
            .parent
            .filter(|&parent| parent != 0)
            .map(|parent| machine.instances[parent].path.to_string()),
        kind: state.kind,
        status,
        error: notes.error,
        key,
        item,
        item_name: machine.item_name(id),
        items_text: texts.collect(),
        inputs: instance.inputs.iter().filter(|_| state.kind == Kind::Map).cloned().collect(),
        visits: notes.visits,
        exits: notes.exits,
    }
}

fn has_failed_child(machine: &Machine, id: InstanceId) -> bool {
    !is_map(machine, id)
        && machine.instances[id].children.iter().any(|&child| match machine.instances[child].standing {
            Standing::Cancelled => has_failed_child(machine, child),
            standing => standing == Standing::Failed,
        })
}
