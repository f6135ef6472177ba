//! Entering and leaving states.

use std::sync::Arc;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Map, Value, json};

use super::machine::{Ending, Exit, Instance, InstanceId, Machine, Move, Phase, Standing};
use super::record::Record;
use crate::base::text;
use crate::features::agents::charts::chart::source::Outcome;
use crate::features::agents::charts::chart::template::select;
use crate::features::agents::charts::chart::{FAILED, Kind, StateId, join};

/// A key may hold the marks that paths are made of.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'_').remove(b'-');
/// Entering a state this often with no action between is a loop without end, as over an empty map.
const MOST_IDLE_ENTRIES: u32 = 8;

/// The inputs that a transition passes.
type Passed = Option<Arc<Map<String, Value>>>;

/// An entry that is still to be made. A queue in the place of recursion keeps a long chain off the stack.
pub(super) struct Step {
    id: InstanceId,
    /// The visit of its parent that it belongs to.
    during: u32,
    passed: Passed,
}

impl Machine {
    pub(super) fn settle(&mut self) {
        while let Some(Step { id, during, passed }) = self.steps.pop_front() {
            let parent = &self.instances[self.instances[id].parent.unwrap_or(id)];
            if parent.standing == Standing::Active && parent.visits == during {
                self.enter(id, passed);
            }
        }
    }

    /// A log that was written under a higher `concurrency` names items that would still be held.
    pub(super) fn find_active(&mut self, path: &str) -> Option<InstanceId> {
        let active =
            |this: &Self| this.find(path).filter(|&id| this.instances[id].standing == Standing::Active);
        active(self).or_else(|| {
            for (end, _) in path.match_indices('.') {
                if let Some(item) = self.find(&path[..end]).filter(|&id| self.is_held(id)) {
                    self.admit(item);
                    self.settle();
                }
            }
            active(self)
        })
    }

    fn is_held(&self, id: InstanceId) -> bool {
        self.instances[id].item.is_some() && self.instances[id].standing == Standing::Held
    }

    fn instance_at(&mut self, path: String, parent: InstanceId, state: StateId) -> InstanceId {
        self.find(&path).unwrap_or_else(|| {
            let (id, path) = (self.instances.len(), Arc::<str>::from(path));
            self.by_path.insert(path.clone(), id);
            self.instances.push(Instance { state, parent: Some(parent), path, ..Instance::default() });
            id
        })
    }

    fn queue(&mut self, parent: InstanceId, state: StateId, passed: Passed) -> InstanceId {
        let id = self.instance_at(
            join(&self.instances[parent].path, &self.chart.states[state].name),
            parent,
            state,
        );
        self.steps.push_back(Step { id, during: self.instances[parent].visits, passed });
        id
    }

    pub(super) fn enter(&mut self, id: InstanceId, passed: Passed) {
        self.record_move(|| Move::Entered(id));
        let chart = self.chart.clone();
        let (state_id, is_item) = (self.instances[id].state, self.instances[id].item.is_some());
        let state = &chart.states[state_id];
        let keeps_session = self.instances[id].session.is_some() && self.reentry(id).is_some();
        let instance = &mut self.instances[id];
        instance.visits += 1;
        instance.standing = Standing::Active;
        (instance.rejections, instance.failures, instance.feedback) = (0, 0, None);
        instance.session.take_if(|_| !keeps_session);
        instance.children.clear();
        let inputs = state.source.input.iter().filter(|_| !is_item).filter_map(|(name, shape)| {
            let mut value =
                passed.as_ref().and_then(|passed| passed.get(name)).or(shape.default_value())?.clone();
            shape.fill(&mut value);
            Some((name.clone(), value))
        });
        instance.inputs = inputs.collect();
        if instance.visits > 1 && !state.kind.is_action() && self.is_circling(id) {
            return self.end(id, Some("it is entered again and again with no action between".into()));
        }
        match state.kind {
            Kind::Final if state.source.outcome == Some(Outcome::Failed) => self.fail(id, String::new()),
            Kind::Final => self.finish(id),
            Kind::Parallel => {
                let regions =
                    state.children.values().map(|&region| self.queue(id, region, passed.clone())).collect();
                (self.instances[id].children, self.instances[id].unfinished) =
                    (regions, state.children.len());
            }
            _ if state.kind.is_action() || (state.kind == Kind::Map && !is_item) => {
                self.set_phase(id, Phase::Due)
            }
            _ => {
                let first = chart.initial(state_id).map(|initial| self.queue(id, initial, passed));
                self.instances[id].children.extend(first);
            }
        }
    }

    fn is_circling(&mut self, id: InstanceId) -> bool {
        let entries = self.idle_entries.entry(id).or_default();
        *entries += 1;
        *entries > MOST_IDLE_ENTRIES
    }

    /// The nearest of an agent and its maps that has a `resume` message.
    pub(super) fn reentry(&self, id: InstanceId) -> Option<InstanceId> {
        self.lineage(id).find(|&id| self.state(id).source.resume.is_some())
    }

    pub(super) fn spawn(&mut self, map: InstanceId, record: &Record) {
        let items: Vec<(String, &Value)> = match record.value.as_deref() {
            Some(Value::Array(items)) => {
                items.iter().enumerate().map(|(at, item)| (at.to_string(), item)).collect()
            }
            Some(Value::Object(items)) => items.iter().map(|(key, item)| (key.clone(), item)).collect(),
            _ => Vec::new(),
        };
        self.set_phase(map, Phase::Idle);
        for (key, value) in items {
            let path = format!("{}#{}", self.instances[map].path, utf8_percent_encode(&key, ESCAPED));
            let id = self.instance_at(path, map, self.instances[map].state);
            let item = &mut self.instances[id];
            (item.item, item.standing) = (Some(Box::new((key, value.clone()))), Standing::Held);
            item.children.clear();
            self.instances[map].children.push(id);
        }
        let instance = &mut self.instances[map];
        (instance.unfinished, instance.admitted, instance.next_held) = (instance.children.len(), 0, 0);
        instance.settled_at = record.seq_id;
        self.record_move(|| Move::Spawned(map));
        self.advance(map);
    }

    fn admit(&mut self, item: InstanceId) {
        let map = self.instances[item].parent.unwrap_or(item);
        self.instances[map].admitted += 1;
        self.enter(item, None);
    }

    /// Lets in the items that there is room for, or moves on if everything inside has finished.
    fn advance(&mut self, id: InstanceId) {
        if self.instances[id].unfinished == 0 {
            return self.move_on(id);
        }
        let room = self.state(id).source.concurrency.map_or(usize::MAX, |most| most as usize);
        while self.state(id).kind == Kind::Map
            && self.instances[id].standing == Standing::Active
            && self.instances[id].admitted < room
        {
            let map = &mut self.instances[id];
            let Some(&item) = map.children.get(map.next_held) else { break };
            map.next_held += 1;
            if self.is_held(item) {
                self.admit(item);
            }
        }
    }

    /// A final state has been reached.
    fn finish(&mut self, last: InstanceId) {
        self.close(last, Standing::Done);
        let scope = self.instances[last].parent.unwrap_or(last);
        let Some(outer) = self.instances[scope].parent else { return self.end(last, None) };
        if self.state(scope).kind == Kind::Compound {
            return self.move_on(scope);
        }
        self.close(scope, Standing::Done);
        let outer_instance = &mut self.instances[outer];
        outer_instance.unfinished -= 1;
        outer_instance.admitted = outer_instance.admitted.saturating_sub(1);
        self.advance(outer);
    }

    fn move_on(&mut self, id: InstanceId) {
        self.close(id, Standing::Done);
        if let Some(next) = self.chart.on_done(self.instances[id].state) {
            self.go(id, next, None, || Exit::Done);
        }
    }

    /// Leaves `from` for a sibling.
    pub(super) fn go(
        &mut self,
        from: InstanceId,
        target: StateId,
        passed: Passed,
        by: impl FnOnce() -> Exit,
    ) {
        let parent = self.instances[from].parent.unwrap_or(from);
        let next = self.queue(parent, target, passed);
        self.record_move(|| Move::Left { from, to: next, by: by() });
        if self.state(parent).kind != Kind::Parallel {
            self.instances[parent].children.fill(next);
        }
    }

    /// Returns whether anything handles the event. A map's transitions are the whole map's, not an item's.
    pub(super) fn route(&mut self, from: InstanceId, event: &str, output: Option<&Value>) -> bool {
        let chart = self.chart.clone();
        let Some((owner, transition)) = chart.handler(self.instances[from].state, event) else {
            return false;
        };
        let is_owner =
            |id: &InstanceId| self.instances[*id].state == owner && self.instances[*id].item.is_none();
        let (Some(left), Some(target)) =
            (self.lineage(from).find(is_owner), chart.sibling(owner, &transition.target))
        else {
            return false;
        };
        let parts = transition
            .input
            .iter()
            .filter_map(|(name, part)| Some((name.clone(), select(output?, &part.path)?.clone())));
        let passed = (!transition.input.is_empty()).then(|| Arc::new(parts.collect()));
        self.close(left, if event == FAILED { Standing::Failed } else { Standing::Done });
        self.go(left, target, passed, || Exit::Event(event.into()));
        true
    }

    /// With no cause, it is a final state that says so itself.
    pub(super) fn fail(&mut self, id: InstanceId, cause: String) {
        self.close(id, Standing::Failed);
        let path = self.instances[id].path.clone();
        let error = if cause.is_empty() { "the chart ends there as failed".into() } else { cause };
        self.record_move(|| Move::Failed(id, text::excerpt(&error)));
        if !self.route(id, FAILED, Some(&json!({ "error": error, "state": *path }))) {
            self.end(id, Some(error));
        }
    }

    fn end(&mut self, at: InstanceId, error: Option<String>) {
        let standing = if error.is_some() { Standing::Failed } else { Standing::Done };
        self.lineage(at).collect::<Vec<_>>().into_iter().for_each(|id| self.close(id, standing));
        let is_in_path = |name: &String| self.instances[at].path.contains(&format!("#{name}."));
        let item = self.item_name(at).filter(|name| !is_in_path(name));
        let item = item.map(|name| format!(" ({name})")).unwrap_or_default();
        let error = error
            .map(|error| format!("state `{}`{item}: {}", self.instances[at].path, text::excerpt(&error)));
        self.ending = Some(Ending { at, error });
    }

    /// Ends an instance that has not ended, and cancels whatever is still going on inside it.
    pub(super) fn close(&mut self, id: InstanceId, standing: Standing) {
        if !matches!(self.instances[id].standing, Standing::Active | Standing::Held) {
            return;
        }
        self.instances[id].standing = standing;
        if self.instances[id].phase != Phase::Idle {
            self.set_phase(id, Phase::Idle);
            if self.state(id).kind.is_action() {
                self.finished += 1;
                self.succeeded += u64::from(standing == Standing::Done);
                self.cancelled += u64::from(standing == Standing::Cancelled);
                if !self.idle_entries.is_empty() {
                    self.idle_entries = Default::default();
                }
            }
        }
        for at in 0..self.instances[id].children.len() {
            self.close(self.instances[id].children[at], Standing::Cancelled);
        }
    }
}
