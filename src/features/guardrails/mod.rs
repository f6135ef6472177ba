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
mod settings;

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};

use self::decision::{Decision, Outcome};
use self::guard::Verdict;
use self::pipeline::{Memory, Pass, Rules};
use self::settings::{Config, Rulebook, Switches};
use crate::api::segment::{Priority, Reading, SegmentSpec};
use crate::api::{Context, Declare, Event, Feature, Finding, Level, Severity, Site, Ticket};
use crate::base::job::{self, Bell, Job};
use crate::base::{paths, text};
use crate::config::vet;
use crate::pi::gate::Gate;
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
    checking: Job<Vec<String>>,
    /// The rules and hooks that cannot be used.
    faults: Vec<String>,
    /// Newest first.
    log: VecDeque<Decision>,
    /// By tool and repair.
    repairs: BTreeMap<(String, String), u64>,
    /// The latest denial since the user last spoke, for Signal.
    denial: Option<String>,
    stop: Option<Arc<Bell>>,
}

impl Default for Guardrails {
    fn default() -> Self {
        Self {
            rules: Arc::new(Rules::new(Config::default())),
            memory: Arc::default(),
            news: mpsc::channel(),
            checking: Job::default(),
            faults: Vec::new(),
            log: VecDeque::new(),
            repairs: BTreeMap::new(),
            denial: None,
            stop: None,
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
            cx.show_page(PAGE, "Repairs");
            Ok(())
        });
        let segment = SegmentSpec::plain(
            PAGE,
            "The latest call that was denied, until your next prompt",
            |look, cx| {
                let rule = cx.registry().feature::<Self>()?.denial.clone()?;
                Some(Reading::of("denied", look.error).and(
                    Priority::Normal,
                    format!(" {}", text::clip(&rule, 24, look.ellipsis())),
                    look.error,
                ))
            },
        );
        declare.segment(segment.icon("\u{f132}", "⊘", "!").priority(Priority::Vital).page(PAGE));
        declare.check(|guardrails, cx| {
            let faults = faults(&guardrails.rules, &paths::display(&cx.paths().agent.join("settings.json")));
            faults.into_iter().map(|fault| Finding::new(Severity::Error, PAGE, fault)).collect()
        });
    }

    fn handle(&mut self, event: &Event, cx: &mut Context) {
        match event {
            Event::Settings => self.configure(cx),
            Event::Gate(request) => {
                request.take().into_iter().for_each(|(gate, ticket)| self.start(gate, ticket, cx))
            }
            Event::Pi(PiEvent::BeforeAgentStart { .. }) => self.denial = None,
            Event::Pi(PiEvent::AgentEnd) => self.stop = None,
            Event::Wake => self.take_news(cx),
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
    fn configure(&mut self, cx: &Context) {
        let config = Config::read(cx.settings());
        if config != self.rules.config {
            self.rules = Arc::new(Rules::new(config));
            if cx.is_interactive() {
                let (rules, file) =
                    (self.rules.clone(), paths::display(&cx.paths().agent.join("settings.json")));
                self.checking = cx.spawn(move || faults(&rules, &file));
            }
        }
    }

    fn start(&mut self, gate: Gate, ticket: Ticket, cx: &Context) {
        if matches!(&gate, Gate::SessionStart { source } if !["startup", "reload"].contains(&&**source)) {
            (self.memory, self.denial) = Default::default();
        }
        self.stop = self.stop.take().or_else(|| Bell::new().ok().map(Arc::new));
        let facts = &cx.session().facts;
        let pass = Pass {
            rules: self.rules.clone(),
            memory: self.memory.clone(),
            paths: cx.paths().clone(),
            site: Site {
                cwd: facts.cwd.clone(),
                remote: cx.remote(),
                can_ask: cx.can_ask(),
                run_end: cx.run_end(),
                blocks: ticket.subject(),
            },
            stages: cx.stages(),
            session: facts.session_file.as_deref().unwrap_or("".as_ref()).to_string_lossy().into(),
            stop: self.stop.clone(),
            news: self.news.0.clone(),
            notices: Vec::new(),
        };
        // If there is no thread to be had, the dropped ticket refuses.
        job::run(move || ticket.answer(pass.run(gate)));
    }

    fn take_news(&mut self, cx: &mut Context) {
        if let Some(faults) = self.checking.take() {
            faults
                .iter()
                .filter(|fault| !self.faults.contains(fault))
                .for_each(|fault| cx.notify(Level::Warning, &format!("wishcraft: {fault}")));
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
