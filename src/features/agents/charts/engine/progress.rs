//! How far a run has come, and how many actions are left by the shortest route.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use foldhash::HashMap;
use serde::Serialize;

use super::machine::{InstanceId, Machine, Standing};
use crate::features::agents::charts::chart::source::Outcome;
use crate::features::agents::charts::chart::{Chart, FAILED, Kind, StateId};

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Progress {
    /// Visits of actions that have succeeded.
    pub done: u64,
    /// By the shortest route, with a map that has not spawned counted as one item.
    pub remaining: u64,
    pub percent: u8,
}

impl Progress {
    /// A failure that the chart goes on from brings its end nearer too.
    pub fn of(machine: &Machine) -> Self {
        let (behind, remaining) = (machine.finished - machine.cancelled, remaining(machine));
        let percent = if machine.ending.is_some() { 100 } else { behind * 100 / (behind + remaining.max(1)) };
        Self { done: machine.succeeded, remaining, percent: percent as u8 }
    }

    /// What had succeeded, of all that there was to do just `before` the run failed.
    pub fn of_failure(before: &Machine, after: &Machine) -> Self {
        let percent = before.succeeded * 100 / (before.finished + remaining(before).max(1));
        Self { done: after.succeeded, remaining: 0, percent: percent as u8 }
    }
}

struct Routes {
    /// The fewest actions from entering each state to leaving it.
    through: Vec<u64>,
    /// From leaving each state to the end of the one that holds it.
    onward: Vec<u64>,
}

impl Routes {
    fn of(chart: &Chart) -> Self {
        let zeros = vec![0; chart.states.len()];
        let mut routes = Self { through: zeros.clone(), onward: zeros };
        for (id, state) in chart.states.iter().enumerate().rev() {
            routes.measure_inside(chart, id);
            routes.through[id] = match chart.initial(id) {
                Some(first) => routes.through[first] + routes.onward[first],
                None if state.kind.is_action() => 1,
                None => state.children.values().map(|&region| routes.through[region]).sum(),
            };
        }
        routes
    }

    fn measure_inside(&mut self, chart: &Chart, scope: StateId) {
        let mut leading_to: HashMap<StateId, Vec<StateId>> = HashMap::default();
        let mut nearest = BinaryHeap::new();
        for &id in chart.states[scope].children.values() {
            let source = &chart.states[id].source;
            let planned =
                source.transitions.iter().filter(|(event, _)| *event != FAILED).map(|(_, to)| &to.target);
            for target in planned.chain(&source.on_done).filter_map(|name| chart.sibling(id, name)) {
                leading_to.entry(target).or_default().push(id);
            }
            nearest.extend((source.outcome == Some(Outcome::Complete)).then_some(Reverse((0, id))));
        }
        let mut settled = foldhash::HashSet::default();
        while let Some(Reverse((onward, id))) = nearest.pop() {
            if settled.insert(id) {
                self.onward[id] = onward;
                let earlier = leading_to.remove(&id).into_iter().flatten();
                nearest.extend(earlier.map(|from| Reverse((onward + self.through[id], from))));
            }
        }
    }

    fn left_in(&self, machine: &Machine, id: InstanceId) -> u64 {
        let instance = &machine.instances[id];
        let fans_out =
            matches!(machine.state(id).kind, Kind::Parallel | Kind::Map) && instance.item.is_none();
        let onward =
            |child: InstanceId| if fans_out { 0 } else { self.onward[machine.instances[child].state] };
        match instance.standing {
            Standing::Active | Standing::Held if instance.children.is_empty() => self.through[instance.state],
            Standing::Active => {
                instance.children.iter().map(|&child| self.left_in(machine, child) + onward(child)).sum()
            }
            _ => 0,
        }
    }
}

pub fn remaining(machine: &Machine) -> u64 {
    let routes = Routes::of(&machine.chart);
    if machine.instances.is_empty() { routes.through[0] } else { routes.left_in(machine, 0) }
}
