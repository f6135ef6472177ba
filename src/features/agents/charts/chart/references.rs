//! Checking that each reference will have something to refer to.

use super::flow::Precedence;
use super::preflight::{Faults, unknown};
use super::template::{Origin, Reference, Template};
use super::{Chart, Kind, State, StateId};

pub struct Use<'c> {
    pub reference: &'c Reference,
    key: &'static str,
    /// It is a whole variable or read, so a part of a file can take its place.
    may_select: bool,
}

pub fn uses(state: &State) -> Vec<Use<'_>> {
    let source = &state.source;
    let mut templates: Vec<(&'static str, &Template)> = Vec::new();
    if let Some(agent) = &source.agent {
        templates.extend(agent.task.iter().map(|task| ("agent.task", task)));
        templates.extend(agent.reads.iter().map(|read| ("agent.reads", read)));
    }
    templates.extend(
        source.script.iter().flat_map(|script| script.env.values()).map(|value| ("script.env", value)),
    );
    let guard_env = state.guard_script().into_iter().flat_map(|script| script.env.values());
    templates.extend(guard_env.map(|value| ("validate.script.env", value)));
    templates.extend(source.user.iter().map(|user| ("user.prompt", &user.prompt)));
    templates.extend(state.artifacts().map(|(_, artifact)| ("artifacts", &artifact.path)));
    templates.extend(source.resume.iter().map(|message| ("resume", message)));
    templates
        .extend(source.notify.iter().flat_map(|notify| &notify.prompt).map(|text| ("notify.prompt", text)));
    let in_templates = templates.into_iter().flat_map(|(key, template)| {
        let may_select = template.sole().is_some() && (key.ends_with(".env") || key.ends_with(".reads"));
        template.references().map(move |reference| Use { reference, key, may_select })
    });
    let files = source.notify.iter().flat_map(|notify| &notify.artifacts);
    let bare =
        files.map(|file| ("notify.artifacts", file)).chain(source.map.iter().map(|over| ("map", over)));
    in_templates
        .chain(bare.map(|(key, reference)| Use { reference, key, may_select: key != "map" }))
        .collect()
}

pub fn check(faults: &mut Faults) {
    let chart = faults.chart;
    let all = chart.states.iter().flat_map(uses);
    let precedence = Precedence::of(chart, all.filter_map(|used| producer(chart, used.reference)));
    for (id, state) in chart.states.iter().enumerate() {
        let named = state.source.notify.as_ref().and_then(|notify| notify.scope.as_deref());
        let Some(scope) = named.map_or(Some(id), |path| chart.find(path)) else {
            faults.add(id, "notify.scope", unknown_state(chart, named.unwrap_or_default()));
            continue;
        };
        for used in uses(state) {
            if let Err(cause) = check_use(chart, &precedence, (id, scope), &used) {
                faults.add(id, used.key, format_args!("{}: {cause}", used.reference));
            }
        }
    }
}

fn unknown_state(chart: &Chart, path: &str) -> String {
    unknown("state", path, chart.states.iter().map(|state| &state.path))
}

/// The state that must have run first. A join takes whichever items made the file, so it needs only the map.
fn producer(chart: &Chart, reference: &Reference) -> Option<StateId> {
    match reference.origin {
        Origin::Result | Origin::ArtifactOf => chart.find(reference.name()?),
        Origin::JoinArtifactOf => chart.map_around(chart.find(reference.name()?)?),
        _ => None,
    }
}

fn check_use(
    chart: &Chart,
    precedence: &Precedence,
    (user, scope): (StateId, StateId),
    &Use { reference, key, may_select }: &Use,
) -> Result<(), String> {
    let require = |holds: bool, cause: &str| if holds { Ok(()) } else { Err(cause.to_owned()) };
    let action = |path: &str| {
        let id = chart.find(path).ok_or_else(|| unknown_state(chart, path))?;
        require(chart.states[id].kind.is_action(), "that state has no action").map(|()| id)
    };
    require(key != "notify.artifacts" || reference.is_file(), "it must be artifactOf() or joinArtifactOf()")?;
    require(key != "map" || !reference.is_file(), "a map runs over a value, not a file")?;
    let name = reference.name();
    match reference.origin {
        Origin::Arg => Ok(()),
        Origin::Event => Err("only a transition's input can use the event".into()),
        Origin::Visit => action(name.unwrap_or(&chart.states[scope].path)).map(drop),
        Origin::Input => {
            let declares = |id: StateId| chart.states[id].source.input.contains_key(name.unwrap_or_default());
            require(chart.lineage(scope).any(declares), "no such input is declared here")
        }
        Origin::Key | Origin::Item => {
            let around = chart.lineage(scope).skip(usize::from(key != "resume"));
            let mut maps = around.map(|id| &chart.states[id]).filter(|state| state.kind == Kind::Map);
            require(maps.any(|map| name.is_none_or(|path| map.path == path)), "this is not inside such a map")
        }
        Origin::Result | Origin::ArtifactOf | Origin::JoinArtifactOf => {
            let maker = action(name.unwrap_or_default())?;
            if reference.is_file() {
                check_file(&chart.states[maker], reference)?;
                let can_select = may_select && reference.origin == Origin::ArtifactOf;
                require(
                    reference.path.is_empty() || can_select,
                    "a part of a file can only be a whole variable or read",
                )?;
            }
            let first = producer(chart, reference).ok_or("that state is not inside a map")?;
            let is_own = first == user && reference.is_file() && key.starts_with("validate");
            let is_in_reach =
                chart.map_around(first).is_none_or(|map| chart.lineage(user).skip(1).any(|id| id == map));
            require(
                is_in_reach,
                "that state runs once for each item of a map: gather its files with joinArtifactOf()",
            )?;
            let cause = "that state does not come first on every path here: pass the value as an input";
            require(is_own || precedence.holds(first, user), cause)
        }
    }
}

fn check_file(maker: &State, reference: &Reference) -> Result<(), String> {
    let names = || maker.artifacts().map(|(name, _)| name);
    match (reference.names.get(1), names().count()) {
        (Some(name), _) if !names().any(|known| known == name) => Err(unknown("artifact", name, names())),
        (None, 0) => Err("that state has no artifact".into()),
        (None, 2..) => Err("that state has several artifacts: name one".into()),
        _ => Ok(()),
    }
}
