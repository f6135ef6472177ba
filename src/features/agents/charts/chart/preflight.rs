//! Finding a chart's faults before it runs.

use std::fmt::Display;

use anyhow::{Result, bail};

use super::template::Origin;
use super::{Chart, FAILED, Kind, ROOT, State, StateId, is_name, references};

const MOST_LISTED: usize = 20;

pub struct Faults<'c> {
    pub chart: &'c Chart,
    lines: Vec<String>,
}

impl<'c> Faults<'c> {
    pub fn new(chart: &'c Chart) -> Self {
        Self { chart, lines: Vec::new() }
    }

    pub fn add(&mut self, state: StateId, key: &str, cause: impl Display) {
        self.lines.push(match state {
            ROOT => format!("{key}: {cause}"),
            _ => format!("state `{}`: {key}: {cause}", self.chart.states[state].path),
        });
    }

    pub fn conclude(mut self) -> Result<()> {
        if self.lines.len() > MOST_LISTED {
            let more = self.lines.drain(MOST_LISTED..).count();
            self.lines.push(format!("and {more} more"));
        }
        if self.lines.is_empty() { Ok(()) } else { bail!("{}", self.lines.join("\n")) }
    }
}

/// `what` is not there, with the nearest name that is.
pub fn unknown<'n>(what: &str, name: &str, known: impl Iterator<Item = &'n String>) -> String {
    let scored = known
        .take(500)
        .map(|known| (strsim::jaro_winkler(&name.to_lowercase(), &known.to_lowercase()), known));
    match scored.filter(|(score, _)| *score > 0.85).max_by(|a, b| a.0.total_cmp(&b.0)) {
        Some((_, near)) => format!("there is no {what} `{name}`; did you mean `{near}`?"),
        None => format!("there is no {what} `{name}`"),
    }
}

pub fn check(chart: &Chart) -> Result<()> {
    check_structure(chart)?;
    let mut faults = Faults::new(chart);
    for (id, state) in chart.states.iter().enumerate() {
        check_action(&mut faults, id, state);
        check_inputs(&mut faults, id, state);
    }
    references::check(&mut faults);
    faults.conclude()
}

/// What the machine relies on: every name leads somewhere, and entering a state comes to rest.
pub fn check_structure(chart: &Chart) -> Result<()> {
    let mut faults = Faults::new(chart);
    if !is_name(&chart.id) || chart.id.len() > 100 {
        faults.add(ROOT, "id", "it is up to 100 letters, digits, `_` and `-`");
    }
    for (id, state) in chart.states.iter().enumerate() {
        check_keys(&mut faults, id, state);
        check_targets(&mut faults, id, state);
    }
    if faults.lines.is_empty() {
        check_rest(&mut faults);
    }
    faults.conclude()
}

fn check_keys(faults: &mut Faults, id: StateId, State { source, kind, .. }: &State) {
    let (is_action, is_map) = (kind.is_action(), *kind == Kind::Map);
    let has_initial = matches!(kind, Kind::Compound | Kind::Region | Kind::Map);
    let has_on_done = matches!(kind, Kind::Compound | Kind::Parallel | Kind::Map) && id != ROOT;
    let (has_guard, for_actions) = (source.validate.is_some(), "only an action has it");
    let misplaced = [
        ("map", source.map.is_some() && !is_map, "a map needs `states`"),
        ("concurrency", source.concurrency.is_some() && !is_map, "only a map has it"),
        ("concurrency", source.concurrency == Some(0), "it is at least 1"),
        ("initial", source.initial.is_some() && !has_initial, "it goes with `states`"),
        ("initial", source.initial.is_none() && has_initial, "it is missing"),
        (
            "onDone",
            source.on_done.is_some() && !has_on_done,
            "only a compound, parallel or map state has it, and no region",
        ),
        ("onDone", source.on_done.is_none() && has_on_done, "it is missing"),
        ("input", !source.input.is_empty() && !is_action && !is_map, "only an action or a map has it"),
        ("transitions", !source.transitions.is_empty() && *kind == Kind::Final, "a final state has none"),
        ("validate", has_guard && !is_action, for_actions),
        ("after", source.after.is_some() && !is_action, for_actions),
        ("onFailure", source.on_failure.is_some() && !is_action, for_actions),
        ("onReject", source.on_reject.is_some() && !has_guard, "it needs `validate`"),
        (
            "retries",
            source.retries.is_some() && !has_guard,
            "it counts rejections, so it needs `validate`; see `onFailure`",
        ),
        (
            "resume",
            source.resume.is_some() && *kind != Kind::Agent && !is_map,
            "only an agent or a map has it",
        ),
        ("notify", source.notify.is_some() && *kind != Kind::Final, "only a final state has it"),
    ];
    misplaced.iter().filter(|rule| rule.1).for_each(|(key, _, cause)| faults.add(id, key, cause));
}

fn check_targets(faults: &mut Faults, id: StateId, state: &State) {
    let chart = faults.chart;
    if let Some(initial) = state.source.initial.as_ref().filter(|_| chart.initial(id).is_none()) {
        faults.add(id, "initial", unknown("state", initial, state.children.keys()));
    }
    let has_final = state.children.values().any(|&child| chart.states[child].kind == Kind::Final);
    match state.kind {
        Kind::Parallel if state.children.is_empty() => faults.add(id, "parallel", "it has no region"),
        Kind::Compound | Kind::Region | Kind::Map if !has_final && id != ROOT => {
            faults.add(id, "states", "none of them is final");
        }
        _ => {}
    }
    for (key, target) in state.targets() {
        if chart.sibling(id, target).is_none() {
            let siblings = state.parent.iter().flat_map(|&parent| chart.states[parent].children.keys());
            faults.add(id, &key, unknown("sibling", target, siblings));
        } else if state.kind == Kind::Region && *target != state.name {
            faults.add(id, &key, "a region can only restart itself");
        }
    }
}

impl State {
    /// Each sibling that may follow it, with the key that names it.
    fn targets(&self) -> impl Iterator<Item = (String, &String)> {
        let routes =
            self.source.transitions.iter().map(|(event, to)| (format!("transitions.{event}"), &to.target));
        let after = self.source.after.iter().map(|after| ("after.target".into(), &after.target));
        routes.chain(after).chain(self.source.on_done.iter().map(|target| ("onDone".into(), target)))
    }
}

/// Refuses a circle of states that each end as soon as they are entered.
fn check_rest(faults: &mut Faults) {
    let chart = faults.chart;
    let mut is_instant = vec![false; chart.states.len()];
    let mut next = vec![None; chart.states.len()];
    for (id, state) in chart.states.iter().enumerate().rev() {
        let mut route = std::iter::successors(chart.initial(id), |&at| next[at]).take(state.children.len());
        is_instant[id] = match state.kind {
            Kind::Parallel => state.children.values().all(|&region| is_instant[region]),
            Kind::Compound | Kind::Region => route.any(|at| chart.states[at].kind == Kind::Final),
            _ => false,
        };
        next[id] = chart.on_done(id).filter(|_| is_instant[id]);
    }
    let mut first_seen_from = vec![None; next.len()];
    for start in 0..next.len() {
        let mut at = Some(start);
        while let Some(id) = at.filter(|&id| first_seen_from[id].is_none()) {
            first_seen_from[id] = Some(start);
            at = next[id];
        }
        if let Some(id) = at.filter(|&id| first_seen_from[id] == Some(start)) {
            faults.add(id, "onDone", "it leads back here with no action on the way");
        }
    }
}

fn check_action(faults: &mut Faults, id: StateId, state: &State) {
    let events = if state.kind.is_action() { faults.chart.events(id) } else { Vec::new() };
    if state.kind.is_action() && events.is_empty() {
        faults.add(id, "transitions", format_args!("it has none for any event but {FAILED}"));
    }
    for (key, script) in [("script", state.source.script.as_ref()), ("validate.script", state.guard_script())]
    {
        let Some(script) = script else { continue };
        if script.command.0.is_empty() {
            faults.add(id, key, "the command is empty");
        } else if script.command.0.contains(char::is_whitespace) && !script.command.0.contains('/') {
            faults.add(
                id,
                key,
                format_args!("`{}` is not a program: {}", script.command.0, super::source::NO_SHELL),
            );
        }
        if let Some(name) = script.env.keys().find(|name| name.is_empty() || name.contains(['=', '\0'])) {
            faults.add(id, key, format_args!("`{name}` cannot name a variable"));
        }
        let has_reference = |word: &str| {
            word.parse().is_ok_and(|text: super::template::Template| text.references().count() > 0)
        };
        if script.args.iter().chain([&script.command]).any(|word| has_reference(&word.0)) {
            faults.add(id, key, "the command and its args are not templates: pass values in `env`");
        }
    }
    let mut names = foldhash::HashSet::default();
    if let Some((name, _)) = state.artifacts().find(|(name, _)| !names.insert(*name)) {
        faults.add(id, "validate.script.artifacts", format_args!("the action has an artifact `{name}` too"));
    }
    if state.source.user.as_ref().is_some_and(|user| user.options.iter().any(|option| option == FAILED)) {
        faults.add(id, "user.options", format_args!("{FAILED} is not an answer"));
    }
    let replies =
        state.reply().into_iter().chain(state.guard_script().and_then(|guard| guard.reply.as_ref()));
    let inputs = state.source.input.iter().map(|(name, shape)| (format!("input.{name}"), shape));
    let files = state
        .artifacts()
        .filter_map(|(name, file)| Some((format!("artifacts.{name}.shape"), file.shape.as_ref()?)));
    for (key, shape) in replies.map(|shape| ("reply".into(), shape)).chain(inputs).chain(files) {
        if let Err(error) = shape.validator() {
            faults.add(id, &key, error);
        }
    }
}

/// Every way into a state must pass the inputs that have no default, and no others.
fn check_inputs(faults: &mut Faults, id: StateId, state: &State) {
    let chart = faults.chart;
    let start = chart.initial(id).filter(|_| id == ROOT || state.kind == Kind::Map);
    let edges = state.targets().map(|(key, name)| (key, chart.sibling(id, name)));
    for (key, target) in edges.chain([("initial".into(), start)]) {
        let Some(target) = target else { continue };
        let transition = key.strip_prefix("transitions.").map(|event| &state.source.transitions[event]);
        let receivers = entered_with(chart, target);
        for (name, binding) in transition.iter().flat_map(|transition| &transition.input) {
            if binding.origin != Origin::Event {
                faults.add(id, &key, format_args!("input `{name}` must be event(), or a part of it"));
            } else if !receivers.iter().any(|receiver| receiver.source.input.contains_key(name)) {
                faults.add(id, &key, format_args!("`{}` has no input `{name}`", chart.states[target].path));
            }
        }
        for receiver in receivers {
            let required = receiver.source.input.iter().filter(|(_, shape)| shape.default_value().is_none());
            for (name, _) in
                required.filter(|(name, _)| transition.is_none_or(|to| !to.input.contains_key(*name)))
            {
                let path = &receiver.path;
                faults.add(
                    id,
                    &key,
                    format_args!("it does not pass `{path}` its input `{name}`, which has no default"),
                );
            }
        }
    }
}

/// The actions and maps that a transition to `target` gives its inputs to.
fn entered_with(chart: &Chart, target: StateId) -> Vec<&State> {
    let state = &chart.states[target];
    match state.kind {
        Kind::Compound | Kind::Region => {
            chart.initial(target).map_or(Vec::new(), |id| entered_with(chart, id))
        }
        Kind::Parallel => state.children.values().flat_map(|&id| entered_with(chart, id)).collect(),
        _ => vec![state],
    }
}
