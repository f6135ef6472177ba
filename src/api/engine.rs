//! Runs the features. It takes messages, keys and the time, and gives back [`Output`]s.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::time::{Duration, Instant, SystemTime};

use anyhow::Result;
use ratatui::buffer::{Buffer, Cell};
use ratatui::layout::Rect;
use serde_json::{Map, Value};

use super::context::Request;
use super::remote::Errands;
use super::{
    Completion, Context, Draft, Environment, Event, Finding, Keyboard, Level, Registry, Remote, Severity,
    Slot, Tool, ToolUse, keymap,
};
use crate::base::cancel::Cancel;
use crate::base::outbox::Outbox;
use crate::config::Settings;
use crate::config::trust::Judge;
use crate::pi::program::check_version;
use crate::pi::protocol::{
    self, CommandInfo, EditCause, FromBridge, Manifest, PiEvent, SlotLayout, ToBridge,
};
use crate::pi::session::Session;
use crate::services::watch::Watch;
use crate::term::Size;
use crate::term::color::{Depth, Rgb};
use crate::term::input::Input;
use crate::term::output::{Held, Layer, MarkerTag};
use crate::ui::look::{Display, Look, LookSettings};
use crate::ui::theme;
use crate::ui::view::Stack;

/// An editor that saves in place leaves the file empty for a moment.
const SETTLE: Duration = Duration::from_millis(30);

pub enum Output {
    Bridge(ToBridge),
    Slot(usize, Buffer),
    Overlay(Option<Layer>),
    /// With whether it belongs to a draft that pi is about to draw.
    Ghost(Vec<Cell>, bool),
    Announce(String),
    Hold(&'static str, Option<Held>),
    WatchFocus(bool),
    Depth(Depth),
}

pub struct Engine {
    cx: Context,
    tag: MarkerTag,
    overlays: Stack<Context>,
    judge: Judge,
    watch: Watch,
    reload_at: Option<Instant>,
    /// The slots that the bridge knows of.
    layout: Vec<SlotLayout>,
    /// The tools that it knows of.
    tools: Vec<Tool>,
    errands: Errands,
    is_attached: bool,
    needs_draw: bool,
    has_new_draft: bool,
}

impl Engine {
    pub fn new(registry: Registry, environment: Environment, tag: MarkerTag, size: Size) -> Self {
        let display = Display::detect(|name| std::env::var(name).ok());
        let Environment { paths, waker, args, .. } = &environment;
        let (judge, watch) = (Judge::new(&paths.agent, args.is_approved), Watch::new(waker));
        let (remote, errands) = Remote::new(waker);
        let cx = Context {
            remote,
            settings: Settings::load(&paths.agent, registry.schema()),
            look: Rc::new(Look::new(Default::default(), &display, Default::default())),
            registry: Rc::new(registry),
            environment,
            session: Session::default(),
            trust: Default::default(),
            themes: Rc::default(),
            display,
            keys: Vec::new(),
            keyboard: Keyboard::default(),
            ghost: Vec::new(),
            second_keys: BTreeMap::new(),
            problems: Vec::new(),
            size,
            has_focus: true,
            budget: protocol::Pressure::Fine,
            now: Instant::now(),
            wall_clock: SystemTime::now(),
            timers: BTreeSet::new(),
            slots: BTreeMap::new(),
            watched: BTreeSet::new(),
            failures: Vec::new(),
            held: BTreeMap::new(),
            is_session_reserved: false,
            calls: Default::default(),
            requests: Vec::new(),
            outputs: Vec::new(),
        };
        let overlays = Stack::default();
        let mut engine = Self {
            cx,
            tag,
            overlays,
            judge,
            watch,
            reload_at: None,
            layout: Vec::new(),
            tools: Vec::new(),
            errands,
            is_attached: false,
            needs_draw: true,
            has_new_draft: false,
        };
        engine.reconfigure();
        engine.apply_requests();
        engine
    }

    pub fn context(&mut self) -> &mut Context {
        &mut self.cx
    }

    pub fn session(&self) -> &Session {
        &self.cx.session
    }

    /// Whether pi has a session open and the bridge is there to serve it.
    pub fn is_live(&self) -> bool {
        self.is_attached && self.cx.session.opened.is_some() && !self.cx.session.has_quit
    }

    pub fn has_overlay(&self) -> bool {
        !self.overlays.is_empty()
    }

    /// Whether every key is ours.
    pub fn is_capturing(&self) -> bool {
        self.has_overlay() || (self.is_live() && matches!(self.cx.keyboard, Keyboard::Taken { .. }))
    }

    pub fn has_ghost(&self) -> bool {
        !self.cx.ghost.is_empty()
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.cx.timers.first().copied()
    }

    /// Starts a batch of events. `has_rung` says that a job or a watcher has woken the loop.
    pub fn advance(&mut self, now: Instant, has_rung: bool) {
        (self.cx.now, self.cx.wall_clock) = (now, SystemTime::now());
        let is_due = self.deadline().is_some_and(|deadline| deadline <= now);
        if !is_due && !has_rung {
            return;
        }
        self.cx.timers.retain(|at| *at > now);
        if self.watch.take_changed() && self.reload_at.is_none() {
            self.reload_at = Some(now + SETTLE);
            self.cx.timers.extend(self.reload_at);
        }
        if let Some(Err(error)) = self.cx.settings.take_saved(&self.cx.environment.waker) {
            self.cx.notify(Level::Error, &format!("The change was not saved: {error:#}"));
            self.reload_at = Some(now);
        }
        if self.reload_at.take_if(|at| *at <= now).is_some() {
            self.reconfigure();
        }
        self.run_errands();
        self.broadcast(&Event::Wake);
    }

    fn run_errands(&mut self) {
        while let Some(errand) = self.errands.next() {
            self.cx.contain("a task was dropped", errand);
            self.needs_draw = true;
        }
    }

    pub fn receive(&mut self, message: serde_json::Result<FromBridge>) {
        match message {
            Ok(FromBridge::Hello { protocol, pi_version, package_dir }) => {
                self.greet(protocol, Session::of(pi_version, package_dir))
            }
            Ok(FromBridge::Facts(changed)) => self.learn(changed),
            Ok(FromBridge::Event(event)) => {
                let (phase, needed_draw) = (self.cx.session.activity.phase(), self.needs_draw);
                self.cx.session.follow(&event, self.cx.now);
                match event {
                    PiEvent::SessionStart { .. } => self.cx.retool(),
                    PiEvent::AgentEnd => {
                        std::mem::take(&mut self.cx.calls.run_end).set();
                        self.cx.calls.cancels.clear();
                    }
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
            Ok(FromBridge::Command { name, args }) => self.cx.run(&name, &args),
            Ok(FromBridge::Complete { id, name, prefix }) => {
                let value = serde_json::to_value(self.complete(&name, &prefix)).unwrap_or_default();
                self.cx.outputs.push(Output::Bridge(ToBridge::Reply { id, value }));
            }
            Ok(FromBridge::Ask { id, event }) => {
                self.broadcast(&Event::Pi(&event));
                self.cx.owe_answer(id);
            }
            Ok(FromBridge::Gate { id, request }) => {
                let ticket = self.cx.ticket(id);
                self.broadcast(&Event::Gate(&RefCell::new(
                    serde_json::from_str(request.get()).ok().map(|gate| (gate, ticket)),
                )));
            }
            Ok(FromBridge::Tool { id, name, call_id, input, cwd }) => {
                let (cancel, ticket) = (Cancel::default(), self.cx.ticket(id));
                self.cx.calls.cancels.insert(call_id.clone(), cancel.clone());
                if let Some(tool) = self.cx.registry().tools.iter().find(|tool| tool.name == name) {
                    (tool.run)(ToolUse { call_id, input, cwd, cancel, ticket }, &mut self.cx);
                }
                self.needs_draw = true;
            }
            Ok(FromBridge::Cancel(call_id)) => {
                self.cx.calls.cancels.remove(&call_id).inspect(|cancel| cancel.set());
                self.broadcast(&Event::Wake);
            }
            Ok(FromBridge::Prompt { id, mut options }) => {
                self.cx.briefing().inspect(|briefing| briefing.shape(&mut options));
                let options = RefCell::new(options);
                self.broadcast(&Event::Prompt(&options));
                self.cx.ticket(id).answer(options.into_inner());
            }
            Ok(FromBridge::Compact { id }) => {
                self.broadcast(&Event::Compact(&Some(self.cx.ticket(id)).into()))
            }
            Ok(FromBridge::Suggest { id, text }) => {
                self.broadcast(&Event::Suggest { text: &text, ticket: &Some(self.cx.ticket(id)).into() })
            }
            Ok(FromBridge::Picked(value)) => self.broadcast(&Event::Picked(&value)),
            Ok(FromBridge::Edit { id, cause, draft }) => {
                let value = serde_json::to_value(self.edit(cause, draft)).unwrap_or_default();
                self.cx.outputs.push(Output::Bridge(ToBridge::Reply { id, value }));
            }
            Ok(FromBridge::Returned { id, result }) => {
                if let Some(then) = self.cx.calls.invocations.remove(&id) {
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
                let edit = self.cx.calls.edits.remove(&request)?;
                self.needs_draw = true;
                self.cx.contain("the draft was left alone", |cx| edit(&mut draft.borrow_mut(), cx))?;
            }
        }
        let is_key_kept = std::mem::take(&mut self.cx.calls.is_key_kept);
        Some(draft.into_inner()).filter(|after| is_key_kept || *after != before)
    }

    /// Keeps the latest complaint about the bridge, for the doctor.
    fn fail(&mut self, text: String) {
        self.cx.failures.retain(|failure| failure.topic != "bridge");
        self.cx.failures.push(Finding::new(Severity::Error, "bridge", text));
    }

    fn greet(&mut self, version: u32, session: Session) {
        let refusal = match check_version(&session.pi_version) {
            Err(error) => Some(error.to_string()),
            Ok(()) if version != protocol::VERSION => {
                Some("another version replaced the bridge; start again".into())
            }
            Ok(()) => None,
        };
        self.cx.session = session;
        self.is_attached = refusal.is_none();
        if let Some(reason) = refusal {
            self.fail(reason.clone());
            return self.cx.outputs.push(Output::Bridge(ToBridge::Refuse { reason }));
        }
        self.tools = self.offered_tools();
        let is_interactive = self.cx.is_interactive();
        let commands = self
            .cx
            .registry
            .commands
            .iter()
            .filter(|command| is_interactive && command.switch.is_none_or(|key| self.cx.is_on(key)))
            .flat_map(|command| {
                let names = std::iter::once(command.name).chain(command.aliases.iter().copied());
                names.map(|name| CommandInfo { name, description: command.about })
            });
        let activity = protocol::ACTIVITY_EVENTS.into_iter().filter(|_| is_interactive);
        let manifest = Manifest {
            marker_tag: self.tag.as_str().into(),
            commands: commands.collect(),
            events: protocol::SESSION_EVENTS.into_iter().chain(activity).collect(),
            entry_fields: protocol::ENTRY_FIELDS,
            core_tools: crate::pi::gate::CORE_TOOLS,
            tools: self.tools.clone(),
        };
        self.cx.outputs.insert(0, Output::Bridge(ToBridge::Manifest(manifest)));
        self.cx.send_claims();
        self.cx.outputs.push(Output::Bridge(ToBridge::Wants(self.cx.calls.wants.clone())));
        self.layout.clear();
        self.needs_draw = true;
    }

    fn offered_tools(&mut self) -> Vec<Tool> {
        let registry = self.cx.registry();
        let offered = registry.tools.iter().filter_map(|spec| {
            let mut tool = self.cx.call(&spec.offer, "")??;
            tool.name = spec.name;
            Some(tool)
        });
        offered.collect()
    }

    fn retool(&mut self) {
        let tools = self.offered_tools();
        if tools != self.tools {
            self.tools.clone_from(&tools);
            self.cx.outputs.push(Output::Bridge(ToBridge::Tools(tools)));
        }
    }

    /// The bridge has gone, with or without pi.
    pub fn detach(&mut self) {
        self.is_attached = false;
        self.cx.timers.clear();
        self.cx.calls.invocations.clear();
        std::mem::take(&mut self.cx.calls.run_end).set();
        std::mem::take(&mut self.cx.calls.cancels).values().for_each(Cancel::set);
        self.overlays.clear();
        self.cx.outputs.extend([Output::Overlay(None), Output::Ghost(Vec::new(), false)]);
    }

    fn learn(&mut self, changed: Map<String, Value>) {
        let has_moved = changed.contains_key("cwd") || changed.contains_key("isTrusted");
        if let Err(error) = self.cx.session.update_facts(changed) {
            return self.fail(format!("pi sent something unexpected: {error}"));
        }
        let Context { session, settings, display, trust, calls, .. } = &mut self.cx;
        let facts = &session.facts;
        calls
            .first_provider
            .get_or_insert_with(|| facts.model.iter().map(|model| &*model.provider).collect());
        if has_moved {
            *trust = self.judge.trust(&facts.cwd, facts.is_trusted, settings.global());
            settings.enter_project(&facts.cwd, *trust);
        }
        let is_restyled = facts.theme != display.pi_theme;
        display.pi_theme.clone_from(&facts.theme);
        if has_moved || is_restyled {
            self.reconfigure();
        }
        self.broadcast(&Event::Facts);
    }

    /// Reads every settings file again.
    fn reconfigure(&mut self) {
        let cx = &mut self.cx;
        let themes = cx.paths().agent.join("wishcraft/themes");
        if cx.is_interactive() {
            let files = cx.settings.files().map(Into::into).chain(cx.watched.iter().cloned());
            self.watch.aim(files.chain([themes.clone()]));
        }
        cx.settings.reload();
        cx.themes = Rc::new(theme::load(&themes));
        cx.problems.clear();
        let LookSettings { appearance, motion_level } = cx.settings.get("powerline");
        let theme = appearance.mix(&cx.themes, &cx.settings, &mut cx.problems);
        cx.look = Rc::new(Look::new(theme, &cx.display, motion_level));
        cx.keys = keymap::resolve(&cx.registry.shortcuts, &cx.settings, &mut cx.problems);
        cx.outputs.push(Output::Depth(cx.look.depth));
        cx.retool();
        self.broadcast(&Event::Settings);
    }

    fn broadcast(&mut self, event: &Event) {
        for index in 0..self.cx.registry.members.len() {
            self.cx.with_member(index, |feature, cx| feature.handle(event, cx));
        }
        self.needs_draw = true;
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

    /// Offers a key, a click or a paste. Returns whether it was taken. What it makes a feature ask of
    /// the editor goes to `to_pi`, in its place among the keys.
    pub fn offer(&mut self, input: &Input, to_pi: &mut Outbox) -> bool {
        self.cx.calls.in_band = Some(Vec::new());
        let is_taken = self.dispatch(input);
        for request in self.cx.calls.in_band.take().into_iter().flatten() {
            to_pi.push(format!("\x1b_{};{request}\x1b\\", self.tag.as_str()).as_bytes());
        }
        is_taken
    }

    fn dispatch(&mut self, input: &Input) -> bool {
        let keyboard = if self.is_live() { self.cx.keyboard } else { Keyboard::Unwatched };
        let shortcut = self.cx.registry.shortcuts.iter().position(|shortcut| {
            let is_allowed = !matches!(keyboard, Keyboard::Taken { except } if except != shortcut.name);
            is_allowed && self.is_live() && self.cx.is_shortcut(shortcut.name, input)
        });
        if self.has_overlay() {
            let overlays = &mut self.overlays;
            if self.cx.contain("the overlay was closed", |cx| overlays.input(input, cx)).is_none() {
                self.overlays.clear();
            }
        } else if let Some(index) = shortcut {
            let outcome = self.cx.call(&self.cx.registry().shortcuts[index].run, "");
            self.report(outcome);
        } else if keyboard == Keyboard::Unwatched {
            return false;
        } else {
            self.broadcast(&Event::Input(input));
            if !std::mem::take(&mut self.cx.calls.is_key_kept) && keyboard == Keyboard::Watched {
                return false;
            }
        }
        self.needs_draw = true;
        // The next key of this read must find any overlay that this one opened.
        self.apply_requests();
        true
    }

    /// Offers a click or a turn of the wheel on a line of a slot. Returns whether it was taken.
    pub fn point(&mut self, slot: usize, line: u16, input: &Input) -> bool {
        match (input.click(), input.scroll(1)) {
            (Some(at), _) => self.broadcast(&Event::Click { slot: Slot(slot), line, column: at.x }),
            (_, Some(rows)) => self.broadcast(&Event::Scroll { slot: Slot(slot), rows }),
            _ => {}
        }
        self.apply_requests();
        std::mem::take(&mut self.cx.calls.is_key_kept) || self.has_overlay()
    }

    pub fn resize(&mut self, size: Size) {
        (self.cx.size, self.needs_draw) = (size, true);
    }

    pub fn set_focus(&mut self, has_focus: bool) {
        self.cx.has_focus = has_focus;
    }

    pub fn set_background(&mut self, background: Rgb) {
        if self.cx.display.background.replace(background) != Some(background) {
            self.cx.requests.push(Request::Reconfigure);
        }
    }

    fn report(&mut self, outcome: Option<Result<()>>) {
        if let Some(Err(error)) = outcome {
            self.cx.notify(Level::Error, &format!("{error:#}"));
        }
    }

    fn apply_requests(&mut self) {
        while !self.cx.requests.is_empty() {
            self.needs_draw = true;
            match self.cx.requests.remove(0) {
                Request::Open(overlay) => self.overlays.push(overlay),
                Request::CloseOverlays => self.overlays.clear(),
                Request::ShowPage { id, argument } => {
                    self.broadcast(&Event::ShowPage { id: &id, argument: &argument })
                }
                Request::Run { command, args } => {
                    let registry = self.cx.registry();
                    let outcome = registry
                        .command(&command)
                        .and_then(|command| self.cx.call(&command.run, args.trim()));
                    self.report(outcome);
                }
                Request::Imitate(event) => self.receive(Ok(FromBridge::Event(*event))),
                Request::Retool => {
                    self.cx.requests.retain(|request| !matches!(request, Request::Retool));
                    if self.is_attached {
                        self.retool();
                    }
                }
                Request::Trust => {
                    let Context { session, settings, trust, .. } = &mut self.cx;
                    self.judge.grant(&session.facts.cwd);
                    settings.enter_project(&session.facts.cwd, *trust);
                    self.reconfigure();
                }
                Request::Reconfigure => {
                    self.cx.requests.retain(|request| !matches!(request, Request::Reconfigure));
                    self.reconfigure();
                }
            }
        }
    }

    /// Ends a batch of events: draws what they changed, and hands over all that is to be done.
    pub fn finish(&mut self) -> Vec<Output> {
        self.apply_requests();
        self.run_errands();
        self.apply_requests();
        self.cx.send_answers();
        if self.is_attached && self.cx.is_interactive() && std::mem::take(&mut self.needs_draw) {
            self.draw();
        }
        std::mem::take(&mut self.cx.outputs)
    }

    fn draw(&mut self) {
        for index in 0..self.cx.registry.members.len() {
            self.cx.with_member(index, |feature, cx| feature.draw(cx));
        }
        let (overlays, screen) = (&mut self.overlays, Rect::from((Default::default(), self.cx.size)));
        let layer = self.cx.contain("the overlay was closed", |cx| overlays.draw(screen, cx)).flatten();
        if layer.is_none() {
            self.overlays.clear();
        }
        self.cx.outputs.push(Output::Overlay(layer));
        self.cx.outputs.push(Output::Ghost(self.cx.ghost.clone(), std::mem::take(&mut self.has_new_draft)));
        let layout: Vec<SlotLayout> =
            self.cx.slots.iter().map(|(&id, &(place, rows))| SlotLayout { id, place, rows }).collect();
        if layout != self.layout {
            self.layout.clone_from(&layout);
            self.cx.outputs.push(Output::Bridge(ToBridge::Slots(layout)));
        }
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        self.overlays.clear();
        self.broadcast(&Event::Exit);
    }
}
