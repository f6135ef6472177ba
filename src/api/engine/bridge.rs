//! What the engine makes of each message from the bridge.

use std::cell::RefCell;

use serde_json::{Map, Value};

use super::{Engine, Output};
use crate::api::{
    Completion, Config, Context, Draft, Event, Finding, Responder, Severity, ToolUse, Ui, commands, guests,
};
use crate::base::log::LogError;
use crate::base::runtime::CancellationToken;
use crate::pi::events;
use crate::pi::gate::{Answer, Gate, Guest};
use crate::pi::program::check_version;
use crate::pi::protocol::{
    self, CommandInfo, EditCause, EventResult, FromBridge, Manifest, PiEvent, RequestId, ToBridge,
};
use crate::pi::session::Session;
use crate::services::packages::Loaded;
use crate::services::watch;
use crate::term::input::Input;

impl Engine {
    pub fn receive(&mut self, message: serde_json::Result<FromBridge>) {
        watch::note_activity();
        match message {
            Ok(FromBridge::Hello { id, protocol, pi_version, package_dir }) => {
                tracing::debug!(pi_version, protocol, "the bridge has connected");
                let manifest = self.connect(protocol, Session::of(pi_version, package_dir));
                // Last, so that the bridge has all that `connect` has sent before pi goes on.
                self.cx.queue.send(
                    manifest.map_or_else(
                        |reason| ToBridge::Refuse { reason },
                        |manifest| id.reply(Some(manifest)),
                    ),
                );
            }
            Ok(FromBridge::Facts(changed)) => self.update_facts(changed),
            Ok(FromBridge::Event(event)) => {
                let (phase, needed_draw) = (self.cx.session.activity.phase(), self.needs_draw);
                self.cx.session.follow(&event, self.cx.clock.now());
                match event {
                    PiEvent::SessionStart { .. } => self.cx.pi.refresh_tools(),
                    PiEvent::AgentEnd => self.cx.pipeline.end_run(),
                    _ => {}
                }
                self.broadcast(&Event::Pi(&event));
                // More of the same stream shows at the next tick of whatever follows it.
                if matches!(event, PiEvent::MessageUpdate { .. }) && phase == self.cx.session.activity.phase()
                {
                    self.needs_draw = needed_draw;
                }
            }
            Ok(FromBridge::Entries(entries)) => {
                self.cx.session.count(&entries);
                self.broadcast(&Event::Entries(&entries));
            }
            Ok(FromBridge::Draft { text, pastes, tail, is_editing }) => {
                (self.cx.session.is_editing, self.has_new_draft) = (is_editing, true);
                let draft = &mut self.cx.session.draft;
                (draft.text, draft.tail) = (text, tail);
                draft.pastes = pastes.unwrap_or_else(|| std::mem::take(&mut draft.pastes));
                self.broadcast(&Event::Draft);
            }
            Ok(FromBridge::Command { name, args }) => self.cx.run_command(&name, &args),
            Ok(FromBridge::Complete { id, name, prefix }) => {
                let completions = self.complete(&name, &prefix);
                self.cx.queue.send(id.reply(Some(completions)));
            }
            Ok(FromBridge::Ask { id, event }) => {
                if let Some((name, args)) = self.own_command(&event) {
                    self.cx.run_command(name, args);
                    self.cx.pi.answer(EventResult::Handled);
                } else {
                    self.broadcast(&Event::Pi(&event));
                }
                self.cx.pi.owe_answer(id, &self.cx.clock);
            }
            Ok(FromBridge::Sync { id }) => self.cx.pi.owe_answer(id, &self.cx.clock),
            Ok(FromBridge::Gate { id, request, guest }) => {
                let responder = self.responder(id);
                match serde_json::from_str(request.get()) {
                    Ok(gate) => self.receive_gate(gate, guest, responder),
                    Err(error) => tracing::warn!("cannot read a gate's request: {:?}", error.classify()),
                }
            }
            Ok(FromBridge::Unguarded(name)) => self.broadcast(&Event::Unguarded(&name)),
            Ok(FromBridge::SubagentPlan(plan)) => guests::external_agents(&plan)
                .into_iter()
                .for_each(|name| self.broadcast(&Event::Unguarded(name))),
            Ok(FromBridge::Tool { id, name, call_id, input, cwd }) => {
                let (cancel, responder) = (CancellationToken::default(), self.responder(id));
                self.cx.pipeline.cancels.insert(call_id.clone(), cancel.clone());
                if let Some(tool) = self.cx.registry().tools.iter().find(|tool| tool.name == name) {
                    (tool.run)(ToolUse { call_id, input, cwd, cancel, responder }, &mut self.cx);
                }
                self.needs_draw = true;
            }
            Ok(FromBridge::Cancel(call_id)) => {
                self.cx.pipeline.cancels.remove(&call_id).inspect(|cancel| cancel.cancel());
                self.broadcast(&Event::Wake);
            }
            Ok(FromBridge::Prompt { id, mut options }) => {
                self.cx.env.briefing.as_ref().inspect(|briefing| briefing.shape(&mut options));
                let options = RefCell::new(options);
                self.broadcast(&Event::Prompt(&options));
                self.responder(id).respond(options.into_inner());
            }
            Ok(FromBridge::Compact { id }) => {
                self.broadcast(&Event::Compact(&Some(self.responder(id)).into()))
            }
            Ok(FromBridge::Attached { id, count }) => {
                self.broadcast(&Event::Attached { count, responder: &Some(self.responder(id)).into() })
            }
            Ok(FromBridge::Suggest { id, text }) => {
                self.broadcast(&Event::Suggest { text: &text, responder: &Some(self.responder(id)).into() })
            }
            Ok(FromBridge::Picked(value)) => self.broadcast(&Event::Picked(&value)),
            Ok(FromBridge::Edit { id, cause, draft }) => {
                let changed = self.edit(cause, draft);
                self.cx.queue.send(id.reply(changed));
            }
            Ok(FromBridge::TypedAhead { id, mut keys }) => {
                self.apply_requests();
                // Behind `/detach` they were meant for the shell. The draft keeps the text, and nothing sends it.
                let has_left = self.is_released() || !self.cx.terminal.is_attached;
                keys.retain(|key| !has_left || Input::parse(key).is_some_and(|key| key.is_typing()));
                keys.retain(|key| {
                    !(self.is_capturing() && Input::parse(key).is_some_and(|key| self.dispatch(&key)))
                });
                self.cx.queue.send(id.reply(Some(keys)));
            }
            Ok(FromBridge::Returned { id: None, result }) => drop(result.or_log("a call of pi's failed")),
            Ok(FromBridge::Returned { id: Some(id), result }) => {
                if let Some(then) = self.cx.pi.calls.remove(&id) {
                    self.cx.contain("an answer of pi's was dropped", |cx| then(result, cx));
                }
                self.broadcast(&Event::Wake);
            }
            Ok(FromBridge::Broken { cause }) => {
                self.fail(format!("the bridge cannot work with this pi: {cause}"))
            }
            Err(error) => self.fail(format!("pi sent something unexpected: {error}")),
        }
    }

    fn receive_gate(&mut self, gate: Gate, guest: Option<Guest>, responder: Responder<Answer>) {
        let registry = self.cx.registry();
        let updates = if matches!(gate, Gate::Call(_)) { &registry.before_call[..] } else { &[] };
        if updates.iter().all(|update| self.cx.call(update, "").is_some()) {
            self.cx.pass_gate(gate, guest, responder);
        }
    }

    fn responder<T: serde::Serialize>(&self, id: RequestId<T>) -> Responder<T> {
        Responder::new(id, self.cx.executor.remote())
    }

    /// Returns the draft if it was changed, or the key that caused this was kept.
    fn edit(&mut self, cause: EditCause, before: Draft) -> Option<Draft> {
        let draft = RefCell::new(before.clone());
        match cause {
            EditCause::Key(key) if key == protocol::SUBMIT => self.broadcast(&Event::Submit(&draft)),
            EditCause::Key(key) => self.broadcast(&Event::Key { key: &key, draft: &draft }),
            EditCause::TabbedPaste(text) => {
                self.broadcast(&Event::TabbedPaste { text: &text, draft: &draft })
            }
            EditCause::Pasted => self.broadcast(&Event::Pasted(&draft)),
            EditCause::Request(request) => {
                let edit = self.cx.editor.edits.remove(&request)?;
                self.needs_draw = true;
                self.cx.contain("the draft was left alone", |cx| edit(&mut draft.borrow_mut(), cx))?;
            }
        }
        let is_key_kept = std::mem::take(&mut self.cx.keyboard.is_key_kept);
        Some(draft.into_inner()).filter(|after| is_key_kept || *after != before)
    }

    /// Keeps the latest complaint about the bridge, for the doctor.
    fn fail(&mut self, text: String) {
        tracing::warn!("{text}");
        self.cx.failures.retain(|failure| failure.topic != "bridge");
        self.cx.failures.push(Finding::new(Severity::Error, "bridge", text));
    }

    fn connect(&mut self, version: u32, session: Session) -> Result<Manifest, String> {
        let refusal = match check_version(&session.pi_version) {
            Err(error) => Some(error.to_string()),
            Ok(()) if version != protocol::VERSION => {
                Some("another version replaced the bridge; start again".into())
            }
            Ok(()) => None,
        };
        self.cx.session = session;
        (self.is_connected, self.is_disconnected) = (refusal.is_none(), refusal.is_some());
        if let Some(reason) = refusal {
            self.fail(reason.clone());
            return Err(reason);
        }
        self.tools = self.offered_tools();
        let is_interactive = self.cx.env.is_interactive;
        self.commands = self
            .cx
            .registry
            .commands
            .iter()
            .filter(|command| is_interactive && commands::is_registered(command.name, &self.cx))
            .flat_map(|command| {
                let names = std::iter::once(command.name).chain(command.aliases.iter().copied());
                names.map(|name| CommandInfo { name, description: command.about })
            })
            .collect();
        let activity = events::ACTIVITY_EVENTS.into_iter().filter(|_| is_interactive);
        self.cx.queue.send(ToBridge::Tools(self.tools.clone()));
        self.cx.editor.send_claims();
        self.cx.queue.send(ToBridge::Wants(self.cx.pi.wants.clone()));
        self.layout.clear();
        self.needs_draw = true;
        Ok(Manifest {
            marker_tag: self.tag.as_str().into(),
            commands: self.commands.clone(),
            events: events::SESSION_EVENTS.into_iter().chain(activity).collect(),
            entry_fields: events::ENTRY_FIELDS,
            core_tools: crate::pi::gate::CORE_TOOLS,
        })
    }

    /// When another extension has a command of ours, pi numbers both, and takes the plain name for a prompt.
    fn own_command<'e>(&self, event: &'e PiEvent) -> Option<(&'e str, &'e str)> {
        let PiEvent::Input { text, source } = event else { return None };
        let line = text.strip_prefix('/').filter(|_| source == "interactive")?;
        let (name, args) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
        self.commands.iter().any(|command| command.name == name).then_some((name, args))
    }

    /// The bridge has gone, with or without pi.
    pub fn disconnect(&mut self) {
        tracing::debug!("the bridge has gone");
        (self.is_connected, self.is_disconnected) = (false, true);
        self.cx.clock.timers.clear();
        self.cx.pi.calls.clear();
        self.cx.pipeline.cancel_all();
        self.overlays.clear();
        self.cx.queue.output(Output::Overlay(None));
        self.cx.queue.output(Output::Ghost(Vec::new(), false));
    }

    fn update_facts(&mut self, changed: Map<String, Value>) {
        let has_moved = changed.contains_key("cwd") || changed.contains_key("isTrusted");
        let has_extensions = changed.contains_key("extensions");
        if let Err(error) = self.cx.session.update_facts(changed) {
            return self.fail(format!("pi sent something unexpected: {error}"));
        }
        let has_new_packages = has_extensions && self.find_packages();
        let Context { session, config: Config { settings, trust, .. }, ui: Ui { display, .. }, .. } =
            &mut self.cx;
        let facts = &session.facts;
        session
            .first_provider
            .get_or_insert_with(|| facts.model.iter().map(|model| &*model.provider).collect());
        if has_moved {
            *trust = self.trust_resolver.resolve(&facts.cwd, facts.is_trusted, settings.global());
            settings.enter_project(&facts.cwd, *trust);
        }
        let is_restyled = facts.theme != display.pi_theme;
        display.pi_theme.clone_from(&facts.theme);
        if has_moved || is_restyled || has_new_packages {
            self.reconfigure();
        }
        self.activate_late_tools();
        if has_moved {
            guests::update_child_rules(&mut self.cx);
        }
        self.broadcast(&Event::Facts);
    }

    /// Returns whether they have changed.
    fn find_packages(&mut self) -> bool {
        let packages = Loaded::among(&self.cx.session.facts.extensions);
        self.cx
            .config
            .settings
            .overrule(packages.iter().flat_map(|loaded| loaded.package.overrides()).collect());
        std::mem::replace(&mut self.cx.config.packages, packages) != self.cx.config.packages
    }

    fn complete(&mut self, name: &str, prefix: &str) -> Vec<Completion> {
        let registry = self.cx.registry();
        let method = registry.command(name).and_then(|command| command.complete.as_ref());
        let mut found = method.and_then(|method| self.cx.call(method, prefix)).unwrap_or_default();
        let typed = prefix.trim_start().to_lowercase();
        found.retain(|completion| completion.value.to_lowercase().starts_with(&typed));
        // While pi shows suggestions, Enter picks one instead of running the command.
        if found.iter().any(|completion| completion.value.to_lowercase() == typed) {
            found.clear();
        }
        found
    }
}
