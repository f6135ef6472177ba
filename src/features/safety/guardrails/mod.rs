//! Shows what the guardrails have decided, and which of their rules cannot be used. See docs/guardrails.md.

mod page;

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use crate::api::events::GuardrailsChanged;
use crate::api::pipeline::settings::{Rulebook, Switches};
use crate::api::pipeline::{Decision, Outcome};
use crate::api::segment::{Priority, Reading, SegmentSpec};
use crate::api::{Context, Declare, Event, Feature, Finding, Level, Severity, Ui};
use crate::base::pending::Pending;
use crate::base::{paths, text};
use crate::pi::protocol::{PiEvent, Reason};
use crate::pi::session::Session;

const PAGE: &str = "guardrails";
const SWITCHES: [&str; 8] = [
    "repairsEnabled",
    "policyEnabled",
    "hooksEnabled",
    "guardEnabled",
    "guardAllow",
    "redactionEnabled",
    "injectionWarnings",
    "readHints",
];
const KEPT_DECISIONS: usize = 500;

#[derive(Default)]
pub struct Guardrails {
    checking: Pending<Vec<String>>,
    /// The rules and hooks that cannot be used.
    faults: Vec<String>,
    /// Newest first.
    log: VecDeque<Decision>,
    /// By tool and repair.
    repairs: BTreeMap<(String, String), u64>,
    /// The latest denial since the user last spoke, for Signal.
    denial: Option<String>,
    /// The agents of other extensions that have run out of the guardrails' reach.
    unguarded: BTreeSet<String>,
}

impl Feature for Guardrails {
    fn declare(declare: &mut Declare<Self>) {
        declare.settings::<Switches>("wishcraft");
        declare.settings::<Rulebook>("wishcraft");
        declare.page(PAGE, "Guardrails", 'r', "What checks tool calls, and what it decided", |_, tab, cx| {
            page::open(tab, cx)
        });
        declare.page_command("guardrails", PAGE, "Show the guardrails and their decisions");
        declare.command("repairs", "Show how often tool input was mended", |_, _, cx| {
            cx.ui.show_page(PAGE, "Repairs");
            Ok(())
        });
        let segment = SegmentSpec::plain(
            PAGE,
            "The latest call that was denied, until your next prompt, and agents that run unguarded",
            |look, cx| {
                let state = cx.state::<Self>();
                let guardrails = state.borrow();
                let unguarded =
                    || guardrails.unguarded.iter().map(String::as_str).collect::<Vec<_>>().join(", ");
                let (state, names, color) = match &guardrails.denial {
                    Some(rule) => ("denied", rule.clone(), look.error),
                    None if guardrails.unguarded.is_empty() => return None,
                    None => ("unguarded", unguarded(), look.warning),
                };
                let names = format!(" {}", text::clip(&names, 24, look.ellipsis()));
                Some(Reading::of(state, color).and(Priority::Normal, names, color))
            },
        );
        declare.segment(segment.icon("\u{f132}", "⊘", "!").priority(Priority::Vital).page(PAGE));
        declare.check(|guardrails, cx| {
            let faults =
                fault_finder(cx)().into_iter().map(|fault| Finding::new(Severity::Error, PAGE, fault));
            faults.chain(guardrails.out_of_reach(cx.session())).collect()
        });
        declare.on(|guardrails, _: &GuardrailsChanged, cx| {
            if cx.env.is_interactive {
                guardrails.checking = cx.executor.run(fault_finder(cx));
            }
        });
        declare.on(|guardrails, decision: &Decision, _| guardrails.record(decision.clone()));
    }

    fn handle(&mut self, event: &Event, cx: &mut Context) {
        match event {
            Event::Unguarded(name) => drop(self.unguarded.insert(text::headline(name))),
            Event::Pi(
                PiEvent::BeforeAgentStart { .. } | PiEvent::SessionStart { reason: Reason::Switch },
            ) => self.denial = None,
            Event::Wake => self.report_faults(&mut cx.ui),
            _ => {}
        }
    }
}

/// It compiles the user's patterns, which takes a while.
fn fault_finder(cx: &Context) -> impl FnOnce() -> Vec<String> + use<> {
    let (steps, settings) = (cx.pipeline.steps(), cx.pipeline.settings().clone());
    let file = paths::display(&cx.env.paths.agent.join("settings.json"));
    move || {
        let faults = steps.iter().flat_map(|step| step.faults(&settings));
        faults.map(|fault| format!("{file}: {}", text::printable(&fault))).collect()
    }
}

impl Guardrails {
    fn out_of_reach(&self, session: &Session) -> Vec<Finding> {
        let owners = &session.facts.tool_owners;
        let has_subagents = owners.values().any(|owner| owner.iter().any(|part| part == "pi-subagents"));
        let possible = has_subagents.then(|| {
            "pi-subagents' agents are guarded, but for those that run in another program (claude-code, codex-exec, \
            cursor-agent) or on another machine"
                .to_string()
        });
        let seen = self.unguarded.iter().map(|name| format!("another extension has started {name}"));
        let note = |what| {
            format!("{what}. No guard, policy or redaction reaches those, and the sandbox refuses them")
        };
        possible.into_iter().chain(seen).map(|what| Finding::new(Severity::Note, PAGE, note(what))).collect()
    }

    fn report_faults(&mut self, ui: &mut Ui) {
        if let Some(faults) = self.checking.take() {
            faults
                .iter()
                .filter(|fault| !self.faults.contains(fault))
                .for_each(|fault| ui.notify(Level::Warning, &format!("wishcraft: {fault}")));
            self.faults = faults;
        }
    }

    fn record(&mut self, decision: Decision) {
        if decision.outcome.is_denial() {
            self.denial = Some(text::headline(decision.rule.trim_start_matches("wishcraft.")));
        }
        if decision.outcome == Outcome::Repaired {
            *self.repairs.entry((decision.subject.trim().into(), decision.rule.clone())).or_default() += 1;
        }
        // Repeated masking of the same thing is one entry.
        self.log.pop_front_if(|latest| {
            latest.outcome == Outcome::Masked
                && (latest.outcome, &latest.subject) == (decision.outcome, &decision.subject)
        });
        self.log.truncate(KEPT_DECISIONS - 1);
        self.log.push_front(decision);
    }
}
