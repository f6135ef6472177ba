//! Guardrails: one pipeline that every tool call and result passes. See docs/guardrails.md.

mod decision;
pub mod guard;
mod hooks;
mod injection;
mod page;
mod pattern;
mod pipeline;
mod policy;
pub mod redact;
mod repairs;
mod running_hooks;
mod settings;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};

use self::decision::{Decision, Outcome};
use self::guard::Verdict;
use self::pipeline::{Memory, Pass, Rules};
use self::running_hooks::RunningHooks;
use self::settings::{Config, Rulebook, Switches};
use crate::api::segment::{Priority, Reading, SegmentSpec};
use crate::api::{Context, Declare, Event, Feature, Finding, GateRequest, Level, Severity, Site};
use crate::base::pending::Pending;
use crate::base::runtime;
use crate::base::runtime::CancellationToken;
use crate::base::{paths, text};
use crate::config::vet;
use crate::pi::gate::Gate;
use crate::pi::link::BRIDGE_NAME;
use crate::pi::protocol::PiEvent;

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

pub struct Guardrails {
    rules: Arc<Rules>,
    memory: Arc<Memory>,
    news: (Sender<Decision>, Receiver<Decision>),
    checking: Pending<Vec<String>>,
    /// The rules and hooks that cannot be used.
    faults: Vec<String>,
    /// Newest first.
    log: VecDeque<Decision>,
    /// By tool and repair.
    repairs: BTreeMap<(String, String), u64>,
    /// The latest denial since the user last spoke, for Signal.
    denial: Option<String>,
    running_hooks: RunningHooks,
    /// The agents of other extensions that have run out of the guardrails' reach.
    unguarded: BTreeSet<String>,
    /// What rings when a run is stopped, for the user's own agent and for each guest.
    stops: BTreeMap<Option<u64>, CancellationToken>,
}

impl Default for Guardrails {
    fn default() -> Self {
        Self {
            rules: Arc::new(Rules::new(Config::default())),
            memory: Arc::default(),
            news: mpsc::channel(),
            checking: Pending::default(),
            faults: Vec::new(),
            log: VecDeque::new(),
            repairs: BTreeMap::new(),
            denial: None,
            running_hooks: RunningHooks::default(),
            unguarded: BTreeSet::new(),
            stops: BTreeMap::new(),
        }
    }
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
                faults(&guardrails.rules, &paths::display(&cx.env.paths.agent.join("settings.json")));
            let faults = faults.into_iter().map(|fault| Finding::new(Severity::Error, PAGE, fault));
            faults.chain(guardrails.out_of_reach(cx)).collect()
        });
    }

    fn handle(&mut self, event: &Event, cx: &mut Context) {
        match event {
            Event::Settings => self.configure(cx),
            Event::Gate(request) => request.take().into_iter().for_each(|request| self.start(request, cx)),
            Event::Unguarded(name) => drop(self.unguarded.insert(text::headline(name))),
            Event::GuestEnd(guest) => drop(self.stops.remove(&Some(*guest))),
            Event::Pi(PiEvent::BeforeAgentStart { .. }) => self.denial = None,
            Event::Pi(PiEvent::AgentEnd) => drop(self.stops.remove(&None)),
            Event::Pi(PiEvent::Input { .. }) => self.running_hooks.explain_wait(cx),
            Event::Key { key: "escape", .. } if !cx.keyboard.is_editor_borrowed() => {
                self.running_hooks.escape(cx)
            }
            Event::Wake => {
                self.take_news(cx);
                self.running_hooks.publish(cx);
            }
            _ => {}
        }
    }
}

fn faults(rules: &Rules, file: &str) -> Vec<String> {
    let of_policy = rules.policy().into_iter().flat_map(|policy| policy.faults());
    let broken = of_policy.chain(rules.hooks().into_iter().flat_map(|hooks| hooks.faults()));
    let askers = guard::RULES.iter().filter(|rule| rule.verdict == Verdict::Ask).map(|rule| rule.name);
    let unknown = rules
        .config
        .switches
        .guard_allow
        .iter()
        .filter(|name| !askers.clone().any(|rule| vet::is_same_name(rule, name)));
    let unknown = unknown.map(|name| {
        format!(
            "wishcraft.guardAllow: no rule that asks is called {name:?}; {}",
            vet::suggest(name, askers.clone())
        )
    });
    let all = broken.map(|(key, cause)| format!("{key}: {cause}")).chain(unknown);
    all.map(|fault| format!("{file}: {}", text::printable(&fault))).collect()
}

impl Guardrails {
    fn out_of_reach(&self, cx: &Context) -> Vec<Finding> {
        let owners = &cx.session().facts.tool_owners;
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

    fn configure(&mut self, cx: &Context) {
        let config = Config::read(cx.config.settings());
        if config != self.rules.config {
            self.rules = Arc::new(Rules::new(config));
            if cx.env.is_interactive {
                let (rules, file) =
                    (self.rules.clone(), paths::display(&cx.env.paths.agent.join("settings.json")));
                self.checking = cx.executor.run(move || faults(&rules, &file));
            }
        }
    }

    fn start(&mut self, GateRequest { gate, responder, guest, run_end }: GateRequest, cx: &mut Context) {
        if matches!(&gate, Gate::SessionStart { source } if !["startup", "reload"].contains(&&**source)) {
            (self.memory, self.denial) = Default::default();
        }
        cx.pipeline.set_stage(PAGE, Some(self.memory.clone()));
        let agent = guest.as_ref().map(|guest| guest.id);
        let stop = self.stops.entry(agent).or_default().clone();
        let mut stages = cx.pipeline.stages();
        stages.retain(|stage| guest.is_none() || stage.binds_guests());
        let is_ours = |name: &str| {
            let owner = cx.session().facts.tool_owners.get(name);
            cx.registry().tools.iter().any(|tool| tool.name == name)
                && owner.is_none_or(|owner| owner.ends_with(BRIDGE_NAME))
        };
        let facts = &cx.session().facts;
        let pass = Pass {
            rules: self.rules.clone(),
            memory: self.memory.clone(),
            paths: cx.env.paths.clone(),
            site: Site {
                is_guest: guest.is_some(),
                cwd: guest.map_or_else(|| facts.cwd.clone(), |guest| guest.cwd),
                is_sandboxed: cx.pipeline.is_model_confined(),
                remote: cx.executor.remote(),
                can_ask: cx.env.can_ask(),
                run_end,
                request_id: responder.request_id(),
            },
            stages,
            is_own_tool: agent.is_none() && matches!(&gate, Gate::Call(call) if is_ours(&call.tool_name)),
            session: facts.session_file.as_deref().unwrap_or("".as_ref()).to_string_lossy().into(),
            stop,
            news: self.news.0.clone(),
            notices: Vec::new(),
        };
        // If there is no thread to be had, the dropped responder refuses.
        runtime::spawn_blocking(move || responder.respond(pass.run(gate)));
    }

    fn take_news(&mut self, cx: &mut Context) {
        if let Some(faults) = self.checking.take() {
            faults
                .iter()
                .filter(|fault| !self.faults.contains(fault))
                .for_each(|fault| cx.ui.notify(Level::Warning, &format!("wishcraft: {fault}")));
            self.faults = faults;
        }
        while let Ok(decision) = self.news.1.try_recv() {
            self.record(decision);
        }
    }

    fn record(&mut self, decision: Decision) {
        if decision.outcome.is_denial() {
            self.denial = Some(text::headline(decision.rule.trim_start_matches("wishcraft.")));
        }
        if decision.outcome == Outcome::Repaired {
            *self.repairs.entry((decision.subject.trim().into(), decision.rule.clone())).or_default() += 1;
        }
        // A stream is masked a piece at a time.
        self.log.pop_front_if(|latest| {
            latest.outcome == Outcome::Masked
                && (latest.outcome, &latest.subject) == (decision.outcome, &decision.subject)
        });
        self.log.truncate(KEPT_DECISIONS - 1);
        self.log.push_front(decision);
    }
}
