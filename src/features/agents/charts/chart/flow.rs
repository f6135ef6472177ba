//! Which states have surely run by the time another is entered.

use std::collections::BTreeSet;

use foldhash::HashMap;

use super::source::Outcome;
use super::{Chart, FAILED, Kind, ROOT, StateId};

type Bits = Vec<u64>;

pub struct Precedence {
    /// A bit for each state that is asked about.
    bits: HashMap<StateId, usize>,
    /// On entry to each state. `None` where nothing leads.
    before: Vec<Option<Bits>>,
    /// At the end of each region.
    after: Vec<Option<Bits>>,
    queue: BTreeSet<StateId>,
}

/// Keeps in `known` only what `also` has. Returns whether it changed.
fn narrow(known: &mut Option<Bits>, also: &Bits) -> bool {
    let both = known
        .as_ref()
        .map_or_else(|| also.clone(), |known| known.iter().zip(also).map(|(a, b)| a & b).collect());
    known.replace(both) != *known
}

impl Precedence {
    pub fn of(chart: &Chart, producers: impl Iterator<Item = StateId>) -> Self {
        let bits: HashMap<StateId, usize> = producers.collect::<BTreeSet<_>>().into_iter().zip(0..).collect();
        let (nothing, unreached) = (vec![0; bits.len().div_ceil(64)], vec![None; chart.states.len()]);
        let mut flow = Self { bits, before: unreached.clone(), after: unreached, queue: BTreeSet::new() };
        flow.reach(Some(ROOT), &nothing);
        while let Some(id) = flow.queue.pop_first() {
            flow.leave(chart, id);
        }
        flow
    }

    pub fn holds(&self, first: StateId, then: StateId) -> bool {
        let bit = self.bits[&first];
        self.before[then].as_ref().is_none_or(|known| known[bit / 64] >> (bit % 64) & 1 == 1)
    }

    fn reach(&mut self, target: Option<StateId>, known: &Bits) {
        if let Some(target) = target.filter(|&target| narrow(&mut self.before[target], known)) {
            self.queue.insert(target);
        }
    }

    fn leave(&mut self, chart: &Chart, id: StateId) {
        let (state, before) = (&chart.states[id], self.before[id].clone().unwrap_or_default());
        let mut after = before.clone();
        if let Some(bit) = self.bits.get(&id) {
            after[bit / 64] |= 1 << (bit % 64);
        }
        let route = |event| chart.handler(id, event).and_then(|(owner, to)| chart.sibling(owner, &to.target));
        if state.kind.is_action() || state.kind == Kind::Map || state.source.outcome == Some(Outcome::Failed)
        {
            self.reach(route(FAILED), &before);
        }
        match state.kind {
            Kind::Agent | Kind::Script | Kind::User => {
                let events = chart.events(id);
                events.iter().for_each(|event| self.reach(route(event), &after));
                // Hyperchart lets a deadline's target read the result, and fails only if there is none.
                self.reach(
                    state.source.after.as_ref().and_then(|late| chart.sibling(id, &late.target)),
                    &after,
                );
            }
            Kind::Compound | Kind::Region => self.reach(chart.initial(id), &before),
            Kind::Parallel => state.children.values().for_each(|&region| self.reach(Some(region), &before)),
            Kind::Map => {
                [chart.initial(id), chart.on_done(id)].into_iter().for_each(|to| self.reach(to, &after))
            }
            Kind::Final if state.source.outcome == Some(Outcome::Complete) => {
                self.finish(chart, state.parent.unwrap_or(ROOT), &before);
            }
            Kind::Final => {}
        }
    }

    fn finish(&mut self, chart: &Chart, scope: StateId, known: &Bits) {
        match (chart.states[scope].kind, chart.states[scope].parent) {
            (Kind::Compound, _) => self.reach(chart.on_done(scope), known),
            (Kind::Region, Some(parallel)) => {
                narrow(&mut self.after[scope], known);
                let joined = chart.states[parallel].children.values().try_fold(
                    vec![0; known.len()],
                    |all: Bits, &region| {
                        Some(all.iter().zip(self.after[region].as_ref()?).map(|(a, b)| a | b).collect())
                    },
                );
                joined.iter().for_each(|joined| self.reach(chart.on_done(parallel), joined));
            }
            _ => {}
        }
    }
}
