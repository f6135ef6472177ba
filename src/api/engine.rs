//! Runs the features. It takes messages, keys and the time, and gives back [`Output`]s.

mod bridge;
mod input;

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::time::{Duration, Instant, SystemTime};

use anyhow::Result;
use ratatui::buffer::{Buffer, Cell};
use ratatui::layout::Rect;

use super::context::Request;
use super::remote::Errands;
use super::{Context, Environment, Event, Keyboard, Level, Registry, Remote, Timing, Tool, keymap};
use crate::config::Settings;
use crate::config::trust::Judge;
use crate::pi::protocol::{self, FromBridge, SlotLayout, ToBridge};
use crate::pi::session::Session;
use crate::services::watch::Watch;
use crate::term::Size;
use crate::term::color::{Depth, Rgb};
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
            packages: Vec::new(),
            themes: Rc::default(),
            display,
            keys: Vec::new(),
            keyboard: Keyboard::default(),
            has_field: false,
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
            let is_new = |name: &&str| self.tools.iter().all(|tool| tool.name != *name);
            self.cx.note_latecomers(tools.iter().map(|tool| tool.name).filter(is_new));
            self.tools.clone_from(&tools);
            self.cx.outputs.push(Output::Bridge(ToBridge::Tools(tools)));
        }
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

    pub fn dismiss(&mut self) {
        self.broadcast(&Event::Dismissed);
    }

    /// Makes the draft the caller's to keep.
    pub fn take_draft(&mut self) -> super::Draft {
        std::mem::take(&mut self.cx.session.draft)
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
                Request::CloseOverlays => self.overlays.keep_only_questions(),
                Request::ShowPage { id, argument } => {
                    self.broadcast(&Event::ShowPage { id: &id, argument: &argument })
                }
                Request::Run { command, args } => {
                    if let Some((_, theirs)) = self.cx.ceded_command(&command) {
                        let line = format!("/{} {args}", theirs.name);
                        self.cx.prompt(line.trim_end().into(), Timing::FollowUp);
                        continue;
                    }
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
        // Drawing may itself ask for something, such as an overlay, and no later event need come.
        for _ in 0..2 {
            if self.is_attached && self.cx.is_interactive() && std::mem::take(&mut self.needs_draw) {
                self.draw();
                self.apply_requests();
            }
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
        self.cx.has_field = layer.as_ref().is_some_and(|layer| layer.cursor.is_some());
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
