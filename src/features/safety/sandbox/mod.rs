//! An OS sandbox around the model's commands, and the same rules for its file tools. See docs/sandbox.md.
//!
//! `rules` says what is allowed. `filesystem` and `network` apply that to paths and hosts, `calls` checks each
//! tool call, and `backends` has the operating system confine a command.

mod backends;
mod calls;
mod filesystem;
mod network;
mod rules;
mod views;

use std::collections::{BTreeSet, VecDeque};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

pub use self::backends::step;
use self::calls::tool_checks::ToolChecks;
use self::filesystem::{git, hidden};
use self::rules::confirmed::{ConfirmedRules, Grant, Scope};
use self::rules::file;
use self::rules::policy::{Policy, STATE_VARIABLE, State};
use self::views::{commands, page};
use crate::api::{Clock, Context, Declare, Event, Feature, Level, Ui};
use crate::base::{links, paths};
use crate::pi::protocol::{PiEvent, Reason};

const NAME: &str = "sandbox";
const KEPT_REFUSALS: usize = 200;
const GUIDELINE: &str = "Commands run in a sandbox: writes are limited to the project and /tmp, the network to listed hosts \
    through $HTTPS_PROXY, and Unix sockets are off. Each command has its own localhost, and its background processes end \
    with it, so start a server and use it in one command";

fn foreign_bash(owner: &Path) -> String {
    let owner = paths::display(owner);
    format!(
        "bash belongs to {owner}, whose commands cannot be confined. Remove that extension, or turn the sandbox off"
    )
}

fn state_of(confirmed: &ConfirmedRules, switch: Option<bool>, is_trusted: bool) -> State {
    let rules = confirmed.rules();
    let is_asked_for = rules.enabled == Some(true) || confirmed.may_be_enabled();
    State {
        is_on: switch.unwrap_or(is_asked_for),
        rules,
        fault: confirmed.files().find_map(|file| file.fault()).map(ToString::to_string),
        origin: confirmed.project.clone(),
        is_trusted,
    }
}

/// The variable that holds agents to a project's sandbox, for a command that starts them with no pi of its own.
pub fn inherited_env(agent: &Path, project: &Path, is_trusted: bool) -> (String, String) {
    let state = State::inherited().unwrap_or_else(|| {
        let mut confirmed = ConfirmedRules::default();
        confirmed.follow(agent, &links::resolve(project), is_trusted);
        state_of(&confirmed, None, is_trusted)
    });
    (STATE_VARIABLE.into(), serde_json::to_string(&state).unwrap_or_default())
}

/// Whether some folders were beyond the index, or else why no sandbox can start.
type Health = Result<bool, String>;

pub struct Sandbox {
    /// pi's directory, and where that leads.
    cwd: (PathBuf, PathBuf),
    confirmed: ConfirmedRules,
    /// The parent agent's state, which stands in for the files.
    inherited: Option<State>,
    /// `/sandbox on` or `off`.
    switch: Option<bool>,
    /// `None` until pi has said which the project is.
    policy: Option<Arc<Policy>>,
    /// `None` until there is something for it to do.
    checks: Option<Arc<ToolChecks>>,
    health: Option<Health>,
    /// What the files would loosen, if the user confirmed them.
    unconfirmed: Vec<String>,
    /// What the project's file would loosen, if the project were trusted.
    untrusted: Vec<String>,
    /// Newest first.
    refusals: VecDeque<(SystemTime, String)>,
}

impl Default for Sandbox {
    fn default() -> Self {
        let (cwd, confirmed, switch, policy, checks, health, unconfirmed, untrusted, refusals) =
            Default::default();
        Self {
            cwd,
            confirmed,
            inherited: State::inherited(),
            switch,
            policy,
            checks,
            health,
            unconfirmed,
            untrusted,
            refusals,
        }
    }
}

impl Feature for Sandbox {
    fn declare(declare: &mut Declare<Self>) {
        commands::declare(declare);
        page::declare(declare);
        // Nothing watches the files in a run without a screen, or before the sandbox is first configured.
        declare.before_call(Self::follow);
    }

    fn handle(&mut self, event: &Event, cx: &mut Context) {
        match event {
            Event::Settings => self.follow(cx),
            Event::Prompt(prompt) => {
                self.follow(cx);
                if let Some(policy) = self.policy.as_ref().filter(|_| self.is_on()) {
                    let (mut prompt, hidden) = (prompt.borrow_mut(), hidden::Hidden::new(policy));
                    prompt.prompt_guidelines.push(GUIDELINE.into());
                    // pi follows a link named AGENTS.md, and a command can make one.
                    prompt.context_files.retain(|file| !hidden.is_on_the_way_to(file));
                }
            }
            Event::Pi(PiEvent::SessionStart { reason: Reason::Switch }) => {
                self.confirmed.grants.retain(|grant| grant.scope != Scope::Session);
                self.publish(cx);
            }
            Event::Exit => self.checks.iter().for_each(|checks| checks.tool_lock.end_all()),
            _ => {}
        }
    }
}

impl Sandbox {
    fn is_on(&self) -> bool {
        self.policy.as_ref().is_some_and(|policy| policy.state.is_on)
    }

    fn follow(&mut self, cx: &mut Context) {
        let cwd = &cx.session().facts.cwd;
        if cwd.as_os_str().is_empty() {
            return;
        }
        // Resolved once, so that no link that is made later can move the project.
        if self.cwd.0 != *cwd {
            self.cwd = (cwd.clone(), links::resolve(cwd));
        }
        let (project, agent, is_trusted) = (&self.cwd.1, &cx.env.paths.agent, cx.config.is_project_trusted());
        let has_moved = self.policy.as_ref().is_some_and(|policy| policy.project != *project);
        let is_changed = match self.inherited {
            Some(_) => self.policy.is_none() || has_moved,
            None => {
                self.confirmed.is_forced = self.switch.or(cx.env.args.sandbox) == Some(true);
                // `--worktree` is a move, made before pi has started.
                if self.policy.is_none()
                    && &cx.env.origin != project
                    && git::share_repository(&cx.env.origin, project)
                {
                    self.confirmed.follow(agent, &cx.env.origin, is_trusted);
                }
                self.confirmed.follow(agent, project, is_trusted)
            }
        };
        let has_new_worktree = |policy: &Arc<Policy>| self.counterparts(&policy.state) != policy.counterparts;
        if is_changed || self.policy.as_ref().is_some_and(has_new_worktree) {
            self.publish(cx);
        }
        if has_moved && self.is_on() && !self.unconfirmed.is_empty() {
            let text =
                "The sandbox stays as tight as it was. /sandbox reload shows what this folder would loosen.";
            cx.ui.notify(Level::Warning, text);
        }
    }

    /// One that is known stays, since a command could otherwise uncover a worktree by pruning its record.
    fn counterparts(&self, state: &State) -> BTreeSet<PathBuf> {
        if !state.is_on || state.rules.relative_denials().next().is_none() {
            return BTreeSet::new();
        }
        let earlier = self.policy.iter().filter(|policy| policy.state.origin == state.origin);
        earlier
            .flat_map(|policy| policy.counterparts.clone())
            .chain(git::counterparts(&state.origin))
            .collect()
    }

    fn state(&self, cx: &Context) -> State {
        if let Some(inherited) = self.inherited.clone() {
            return State {
                is_on: inherited.is_on || self.switch.or(cx.env.args.sandbox) == Some(true),
                ..inherited
            };
        }
        state_of(&self.confirmed, self.switch.or(cx.env.args.sandbox), cx.config.is_project_trusted())
    }

    /// Puts the state in force, for tool calls and for child agents.
    fn publish(&mut self, cx: &mut Context) {
        if self.cwd.1.as_os_str().is_empty() {
            return;
        }
        let state = self.state(cx);
        // A child that cannot read this refuses every call.
        cx.pipeline.set_agent_env(STATE_VARIABLE, serde_json::to_string(&state).unwrap_or_default());
        cx.pipeline.confine(state.is_on.then(|| state.rules.list(rules::List::UnconfinedTools).to_vec()));
        let is_needed = state.strips() || self.inherited.is_some();
        let counterparts = self.counterparts(&state);
        let policy = Arc::new(Policy::new(state, self.cwd.1.clone(), counterparts, cx.env.paths.clone()));
        self.policy = Some(policy.clone());
        if !is_needed && self.checks.is_none() {
            return;
        }
        let checks = self.checks.get_or_insert_with(|| Arc::new(ToolChecks::new(policy.clone()))).clone();
        checks.consent.set_policy(policy.clone());
        cx.pipeline.set_step(Some(checks.clone()));
        if self.inherited.is_none() {
            let is_whole = policy.state.fault.is_none();
            let listed = |changes: Vec<String>| if is_whole { changes } else { Vec::new() };
            (self.unconfirmed, self.untrusted) =
                (listed(self.confirmed.unconfirmed()), listed(self.confirmed.untrusted()));
        }
        if cx.env.is_interactive {
            self.confirmed
                .files()
                .filter(|_| self.inherited.is_none())
                .for_each(|file| cx.config.watch(file.path.clone()));
            if policy.state.is_on {
                let remote = cx.executor.remote();
                cx.executor.run(move || drop(checks.prepare(&policy, &remote)));
            }
        }
    }

    fn learn_health(&mut self, health: Health, ui: &mut Ui) {
        if self.health.as_ref() != Some(&health) {
            if let Err(cause) = &health {
                ui.notify(
                    Level::Error,
                    &format!("The sandbox cannot start, so commands are refused: {cause}."),
                );
            }
            self.health = Some(health);
        }
    }

    fn record(&mut self, refusal: String, clock: &Clock) {
        self.refusals.truncate(KEPT_REFUSALS - 1);
        self.refusals.push_front((clock.wall(), refusal));
    }

    fn grant(&mut self, grant: Grant, cx: &mut Context) {
        self.inherited.iter_mut().for_each(|inherited| inherited.rules.add(grant.list, &grant.entry));
        self.confirmed.grants.push(grant.clone());
        self.publish(cx);
        let Grant { list, entry, scope, project } = grant;
        let global = cx.env.paths.agent.join(file::NAME);
        let (file, section) = match scope {
            Scope::Session => return,
            Scope::Always => (global, None),
            Scope::Project if cx.config.is_project_trusted() && project == self.cwd.1 => {
                (file::of_project(&project), None)
            }
            Scope::Project => (global, Some(project.to_string_lossy().into_owned())),
        };
        let save = move || file::save(&file, section.as_deref(), list, &entry);
        cx.executor.run_then(save, |_: &mut Self, saved, cx| {
            if let Err(error) = saved {
                cx.ui.notify(Level::Error, &format!("That is allowed for now, but was not saved: {error:#}"));
            }
        });
    }
}
