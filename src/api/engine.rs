//! Runs the features. It takes messages, keys and the time, and gives back [`Output`]s.

mod bridge;
mod input;
mod terminal;
mod tools;

use std::rc::Rc;
use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant};

use anyhow::Result;
use ratatui::buffer::{Buffer, Cell};
use ratatui::layout::Rect;

use super::queue::Request;
use super::remote::Callback;
use super::{
    Context, Environment, Event, Feature, Level, Listening, Registry, Remote, Timing, Tool, commands, guests,
    keymap,
};
use crate::base::waker::Waker;
use crate::config::trust::TrustResolver;
use crate::pi::protocol::{CommandInfo, FromBridge, SlotLayout, ToBridge};
use crate::pi::session::Session;
use crate::services::sessions::Release;
use crate::services::watch::{self, Watch};
use crate::term::Size;
use crate::term::color::{Depth, Rgb};
use crate::term::output::{MarkerTag, OverlayFrame, Override};
use crate::ui::look::{Look, LookSettings};
use crate::ui::theme;
use crate::ui::view::Stack;

/// An editor that saves in place leaves the file empty for a moment.
const SETTLE: Duration = Duration::from_millis(30);

pub enum Output {
    Bridge(ToBridge),
    Slot(usize, Buffer),
    Overlay(Option<OverlayFrame>),
    /// With whether it belongs to a draft that pi is about to draw.
    Ghost(Vec<Cell>, bool),
    Announce(String),
    Hold(&'static str, Option<Override>),
    WatchFocus(bool),
    Depth(Depth),
    TitlePrefix(String),
    Release(Release),
    /// The session is to end.
    End,
}

pub struct Engine {
    cx: Context,
    tag: MarkerTag,
    overlays: Stack<Context>,
    trust_resolver: TrustResolver,
    watch: Watch,
    reload_at: Option<Instant>,
    /// The slots that the bridge knows of.
    layout: Vec<SlotLayout>,
    /// The commands that it has registered.
    commands: Vec<CommandInfo>,
    /// The tools that it knows of.
    tools: Vec<Tool>,
    /// Those that were first offered while pi was read-only.
    late_tools: Vec<&'static str>,
    callbacks: Receiver<Callback>,
    is_connected: bool,
    /// The bridge has gone, or was refused.
    is_disconnected: bool,
    needs_draw: bool,
    has_new_draft: bool,
}

impl Engine {
    pub fn new(registry: Registry, env: Environment, waker: &Waker, tag: MarkerTag, size: Size) -> Self {
        let (trust_resolver, watch) =
            (TrustResolver::new(&env.paths.agent, env.args.is_approved), Watch::new(waker));
        let (remote, callbacks) = Remote::new(waker);
        let cx = Context::new(registry, env, remote, size);
        let overlays = Stack::default();
        let mut engine = Self {
            cx,
            tag,
            overlays,
            trust_resolver,
            watch,
            reload_at: None,
            layout: Vec::new(),
            commands: Vec::new(),
            tools: Vec::new(),
            late_tools: Vec::new(),
            callbacks,
            is_connected: false,
            is_disconnected: false,
            needs_draw: true,
            has_new_draft: false,
        };
        tracing::debug!(version = env!("CARGO_PKG_VERSION"), engine.cx.env.is_interactive, "started");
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
        self.is_connected && self.cx.session.opened.is_some() && !self.cx.session.has_quit
    }

    pub fn has_overlay(&self) -> bool {
        !self.overlays.is_empty()
    }

    /// Whether every key is ours.
    pub fn is_capturing(&self) -> bool {
        self.has_overlay()
            || (self.is_live() && matches!(self.cx.keyboard.listening(), Listening::Taken { .. }))
    }

    pub fn has_ghost(&self) -> bool {
        !self.cx.editor.ghost.is_empty()
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.cx.clock.timers.first().copied()
    }

    /// Whether [`Engine::finish`] has something to do.
    pub fn has_work(&self) -> bool {
        (self.needs_draw || self.cx.queue.has_requests()) && !self.is_disconnected
    }

    /// Starts a batch of events. `is_woken` says that another thread has woken the loop.
    pub fn advance(&mut self, now: Instant, is_woken: bool) {
        if self.cx.clock.advance(now) {
            watch::note_activity();
        } else if !is_woken {
            return;
        }
        if self.watch.take_changed() && self.reload_at.is_none() {
            self.reload_at = Some(now + SETTLE);
            self.cx.clock.timers.extend(self.reload_at);
        }
        // Once pi has gone, typed text that failed to save could not be shown again. The exit rescues it.
        if is_woken && (self.is_live() || self.cx.session.opened.is_none()) {
            self.cx.executor.writes.clone().report(&mut self.cx);
        }
        if self.reload_at.take_if(|at| *at <= now).is_some() {
            self.reconfigure();
        }
        self.run_callbacks();
        self.broadcast(&Event::Wake);
    }

    fn run_callbacks(&mut self) {
        while let Ok(callback) = self.callbacks.try_recv() {
            self.cx.contain("a task was dropped", callback);
            self.needs_draw = true;
        }
    }

    /// Reads every settings file again.
    fn reconfigure(&mut self) {
        tracing::debug!("reading the settings");
        let cx = &mut self.cx;
        let themes = cx.env.paths.agent.join("wishcraft/themes");
        if cx.env.is_interactive {
            let files = cx.config.settings.files().map(Into::into).chain(cx.config.watched.iter().cloned());
            self.watch.set_paths(files.chain([themes.clone()]));
        }
        cx.config.settings.reload();
        cx.ui.themes = Rc::new(theme::load(&themes));
        cx.config.problems.clone_from(&cx.ui.themes.problems);
        let LookSettings { appearance, motion_level } = cx.config.settings.get("powerline");
        let theme = appearance.mix(&cx.ui.themes, &cx.config.settings, &mut cx.config.problems);
        cx.ui.look = Rc::new(Look::new(theme, &cx.ui.display, motion_level));
        cx.keyboard.keys =
            keymap::resolve(&cx.registry.shortcuts, &cx.config.settings, &mut cx.config.problems);
        cx.queue.output(Output::Depth(cx.ui.look.depth));
        cx.pipeline.configure(&cx.config.settings);
        cx.pi.refresh_tools();
        self.broadcast(&Event::Settings);
    }

    fn broadcast(&mut self, event: &Event) {
        self.for_each_feature(|feature, cx| feature.handle(event, cx));
        self.needs_draw = true;
    }

    fn for_each_feature(&mut self, action: impl Fn(&mut dyn Feature, &mut Context)) {
        for (index, member) in self.cx.registry().members.iter().enumerate() {
            self.cx.as_member(index, |cx| action(&mut *member.feature.borrow_mut(), cx));
        }
    }

    pub fn dismiss(&mut self) {
        self.broadcast(&Event::Dismissed);
    }

    /// Makes the draft the caller's to keep.
    pub fn take_draft(&mut self) -> super::Draft {
        std::mem::take(&mut self.cx.session.draft)
    }

    pub fn resize(&mut self, size: Size) {
        (self.cx.ui.size, self.needs_draw) = (size, true);
    }

    pub fn set_focus(&mut self, has_focus: bool) {
        self.cx.ui.has_focus = has_focus;
    }

    pub fn set_background(&mut self, background: Rgb) {
        if self.cx.ui.display.background.replace(background) != Some(background) {
            self.cx.queue.request(Request::Reconfigure);
        }
    }

    fn report(&mut self, outcome: Option<Result<()>>) {
        if let Some(Err(error)) = outcome {
            self.cx.ui.notify(Level::Error, &format!("{error:#}"));
        }
    }

    fn apply_requests(&mut self) {
        while let Some(request) = self.cx.queue.next_request() {
            self.needs_draw = true;
            match request {
                Request::Open(overlay) => self.overlays.push(overlay),
                Request::CloseOverlays => self.overlays.keep_only_questions(),
                Request::Emit(event) => {
                    self.cx.registry().subscribers.iter().for_each(|tell| tell(&*event, &mut self.cx))
                }
                Request::Run { command, args } => {
                    tracing::debug!("running /{command}");
                    if let Some((_, theirs)) = commands::replacement(&command, &self.cx) {
                        let line = format!("/{} {args}", theirs.name);
                        self.cx.pi.prompt(line.trim_end().into(), Timing::FollowUp);
                        continue;
                    }
                    let registry = self.cx.registry();
                    let outcome = registry
                        .command(&command)
                        .and_then(|command| self.cx.call(&command.run, args.trim()));
                    self.report(outcome);
                }
                Request::Imitate(event) => self.receive(Ok(FromBridge::Event(*event))),
                Request::RefreshTools if self.is_connected => self.refresh_tools(),
                Request::RefreshTools => {}
                Request::RefreshChildRules => guests::update_child_rules(&mut self.cx),
                Request::Trust => {
                    let Context { session, config, .. } = &mut self.cx;
                    self.trust_resolver.grant(&session.facts.cwd);
                    config.settings.enter_project(&session.facts.cwd, config.trust);
                    self.reconfigure();
                }
                Request::Reconfigure => self.reconfigure(),
            }
        }
    }

    /// Ends a batch of events: draws what they changed, and hands over all that is to be done.
    pub fn finish(&mut self) -> Vec<Output> {
        self.apply_requests();
        self.run_callbacks();
        self.apply_requests();
        self.cx.pi.send_answers(&mut self.cx.clock);
        // Drawing may itself ask for something, such as an overlay, and no later event need come.
        for _ in 0..2 {
            if !self.is_disconnected && self.cx.env.is_interactive && std::mem::take(&mut self.needs_draw) {
                self.draw();
                self.apply_requests();
            }
        }
        self.cx.queue.take_outputs()
    }

    fn draw(&mut self) {
        self.for_each_feature(|feature, cx| feature.draw(cx));
        let (overlays, screen) = (&mut self.overlays, Rect::from((Default::default(), self.cx.ui.size)));
        let layer = self.cx.contain("the overlay was closed", |cx| overlays.draw(screen, cx)).flatten();
        if layer.is_none() {
            self.overlays.clear();
        }
        self.cx.keyboard.has_field = layer.as_ref().is_some_and(|layer| layer.cursor.is_some());
        self.cx.queue.output(Output::Overlay(layer));
        self.cx
            .queue
            .output(Output::Ghost(self.cx.editor.ghost.clone(), std::mem::take(&mut self.has_new_draft)));
        let layout: Vec<SlotLayout> =
            self.cx.ui.slots.iter().map(|(&id, &(place, rows))| SlotLayout { id, place, rows }).collect();
        if layout != self.layout {
            self.layout.clone_from(&layout);
            self.cx.queue.send(ToBridge::Slots(layout));
        }
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        self.overlays.clear();
        let writes = self.cx.executor.writes.clone();
        writes.is_exiting.set(true);
        self.broadcast(&Event::Exit);
        writes.report(&mut self.cx);
    }
}
