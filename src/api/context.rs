//! What a feature may look at, and what it may ask for.

use std::any::{Any, TypeId};
use std::collections::{BTreeMap, BTreeSet};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::{Duration, Instant, SystemTime};

use ratatui::buffer::{Buffer, Cell};
use ratatui::layout::Rect;
use ratatui::style::Style;
use serde_json::Value;

use super::calls::Calls;
use super::registry::{Method, Named, PageSpec};
use super::{Feature, Finding, Level, Output, Page, Place, Registry, Remote, Severity, Slot};
use crate::base::job::{self, Job, Waker};
use crate::base::paths::Paths;
use crate::config::catalog::Catalog;
use crate::config::trust::Trust;
use crate::config::{Problem, Settings};
use crate::pi::args::Args;
use crate::pi::briefing::Briefing;
use crate::pi::protocol::Pressure;
use crate::pi::session::Session;
use crate::services::packages::Loaded;
use crate::services::programs::Programs;
use crate::term::Size;
use crate::term::input::{Input, Key};
use crate::term::output::Held;
use crate::ui::draw;
use crate::ui::look::{Display, Look};
use crate::ui::theme::Theme;

/// Where this run's features can be seen.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Surface {
    Terminal,
    /// Print, JSON or RPC mode, whose output must stay exactly pi's.
    Headless,
}

/// How much of the keyboard features see as [`Event::Input`](super::Event::Input), outside overlays.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Keyboard {
    #[default]
    Unwatched,
    /// Every key that is not a shortcut. pi gets it too, unless it is kept.
    Watched,
    /// Every key and paste but one shortcut's. pi gets none.
    Taken { except: &'static str },
}

/// What is fixed for a whole run.
#[derive(Clone)]
pub struct Environment {
    pub paths: Paths,
    pub surface: Surface,
    pub args: Args,
    /// The directory of the shell that started us.
    pub origin: PathBuf,
    pub pi_path: PathBuf,
    /// For an agent, what its parent has told it.
    pub briefing: Option<Briefing>,
    pub waker: Waker,
}

/// Changes that the engine applies once the feature that asked has returned.
pub(super) enum Request {
    Open(Page),
    CloseOverlays,
    ShowPage {
        id: String,
        argument: String,
    },
    Run {
        command: String,
        args: String,
    },
    /// Acts as if pi had sent this.
    Imitate(Box<crate::pi::protocol::PiEvent>),
    Reconfigure,
    Retool,
    /// The user trusts the project, for this run.
    Trust,
}

pub struct Context {
    pub(super) environment: Environment,
    pub(super) registry: Rc<Registry>,
    pub(super) session: Session,
    pub(super) settings: Settings,
    pub(super) packages: Vec<Loaded>,
    pub(super) trust: Trust,
    pub(super) themes: Rc<Catalog<Theme>>,
    pub(super) display: Display,
    pub(super) look: Rc<Look>,
    pub(super) keys: Vec<Option<Key>>,
    pub(super) second_keys: BTreeMap<&'static str, Key>,
    pub(super) keyboard: Keyboard,
    /// An overlay had the text cursor when the screen was last drawn.
    pub(super) has_field: bool,
    pub(super) ghost: Vec<Cell>,
    pub(super) problems: Vec<Problem>,
    pub(super) size: Size,
    pub(super) has_focus: bool,
    pub(super) budget: Pressure,
    pub(super) now: Instant,
    pub(super) wall_clock: SystemTime,
    pub(super) timers: BTreeSet<Instant>,
    pub(super) slots: BTreeMap<usize, (Place, u16)>,
    pub(super) watched: BTreeSet<PathBuf>,
    pub(super) failures: Vec<Finding>,
    pub(super) held: BTreeMap<&'static str, Option<Held>>,
    pub(super) is_session_reserved: bool,
    pub(super) calls: Calls,
    pub(super) remote: Remote,
    pub(super) requests: Vec<Request>,
    pub(super) outputs: Vec<Output>,
}

impl Context {
    pub fn paths(&self) -> &Paths {
        &self.environment.paths
    }

    pub fn pi_path(&self) -> &Path {
        &self.environment.pi_path
    }

    pub fn is_interactive(&self) -> bool {
        self.environment.surface == Surface::Terminal
    }

    pub fn starts_blank(&self) -> bool {
        self.environment.args.starts_blank
    }

    pub fn args(&self) -> &Args {
        &self.environment.args
    }

    /// `--sandbox` or `--no-sandbox`.
    pub fn sandbox_flag(&self) -> Option<bool> {
        self.environment.args.sandbox
    }

    /// The directory of the shell that started us.
    pub fn origin(&self) -> &Path {
        &self.environment.origin
    }

    /// Asks features to start no run for now, because the conversation is about to move.
    pub fn reserve_session(&mut self, is_reserved: bool) {
        self.is_session_reserved = is_reserved;
    }

    pub fn is_session_reserved(&self) -> bool {
        self.is_session_reserved
    }

    pub fn registry(&self) -> Rc<Registry> {
        self.registry.clone()
    }

    pub fn session(&self) -> &Session {
        &self.session
    }

    /// Whether the user has really decided that this project may run code.
    pub fn is_project_trusted(&self) -> bool {
        self.trust == Trust::Granted
    }

    /// Whether [`Context::ask`] can reach the user.
    pub fn can_ask(&self) -> bool {
        self.is_interactive() || self.briefing().is_some_and(|briefing| briefing.can_ask)
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// The value of a [toggle](super::Declare::toggle).
    pub fn is_on(&self, key: &str) -> bool {
        self.settings.value(key).is_none_or(|is_on| *is_on != false)
    }

    /// What is wrong in the settings and theme files, as far as the engine can tell.
    pub fn problems(&self) -> impl Iterator<Item = &Problem> {
        self.settings.problems().iter().chain(&self.themes.problems).chain(&self.problems)
    }

    pub fn look(&self) -> Rc<Look> {
        self.look.clone()
    }

    pub fn themes(&self) -> Rc<Catalog<Theme>> {
        self.themes.clone()
    }

    /// How another theme would look here.
    pub fn look_of(&self, theme: &Theme) -> Look {
        Look::new(theme.clone(), &self.display, self.look.motion_level)
    }

    /// The key that a shortcut has now.
    pub fn key(&self, shortcut: &str) -> Option<Key> {
        *self.keys.get(self.registry.shortcuts.iter().position(|each| each.name == shortcut)?)?
    }

    pub fn is_shortcut(&self, shortcut: &str, input: &Input) -> bool {
        matches!(input, Input::Key(key) if self.key(shortcut) == Some(*key) || self.second_keys.get(shortcut) == Some(key))
    }

    pub fn listen(&mut self, keyboard: Keyboard) {
        self.keyboard = keyboard;
    }

    pub fn keyboard(&self) -> Keyboard {
        self.keyboard
    }

    /// Whether some feature listens, so that the draft is not a prompt.
    pub fn is_editor_borrowed(&self) -> bool {
        self.keyboard != Keyboard::Unwatched
    }

    /// Whether typing goes to a field or a program, and not to pi's editor.
    pub fn is_typing_elsewhere(&self) -> bool {
        self.has_field || matches!(self.keyboard, Keyboard::Taken { .. })
    }

    /// Shows the first line of `text`, faintly, after the caret. It is never part of the draft.
    pub fn set_ghost(&mut self, text: Option<&str>) {
        self.ghost.clear();
        if let Some(text) = text {
            let mut row = Buffer::empty(Rect::new(0, 0, self.size.width, 1));
            let shown = text
                .split_once('\n')
                .map_or(text.into(), |(first, _)| format!("{first} {}", self.look.ellipsis()));
            let end =
                draw::put(&mut row, 0, 0, self.size.width, &shown, Style::new().fg(self.look.dim).italic());
            self.ghost.extend_from_slice(&row.content[..end.into()]);
        }
    }

    /// Gives a shortcut a second key, or takes it away.
    pub fn bind_also(&mut self, shortcut: &'static str, key: Option<Key>) {
        self.second_keys.remove(shortcut);
        self.second_keys.extend(key.map(|key| (shortcut, key)));
    }

    /// How far today's tokens have eaten into the daily budget.
    pub fn budget(&self) -> Pressure {
        self.budget
    }

    pub fn set_budget(&mut self, budget: Pressure) {
        self.budget = budget;
    }

    pub fn size(&self) -> Size {
        self.size
    }

    /// False only once the terminal has said so. See [`Context::watch_focus`].
    pub fn has_focus(&self) -> bool {
        self.has_focus
    }

    /// When the current batch of events began.
    pub fn now(&self) -> Instant {
        self.now
    }

    pub fn wall_clock(&self) -> SystemTime {
        self.wall_clock
    }

    /// Sends every feature [`Event::Wake`](super::Event::Wake) at this time, and draws again.
    pub fn wake_at(&mut self, at: Instant) {
        const SAME_TICK: Duration = Duration::from_millis(2);
        if self.timers.range(at - SAME_TICK..at + SAME_TICK).next().is_none() {
            self.timers.insert(at + SAME_TICK / 2);
        }
    }

    /// Wakes when the clock next reaches a multiple of `period`, and returns the number of the period
    /// that is running. All that repeats uses this, so that it shares its wake-ups.
    pub fn tick(&mut self, period: Duration) -> u64 {
        let elapsed = self.wall_clock.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_micros();
        let period = period.as_micros().max(1_000);
        self.wake_at(self.now + Duration::from_micros((period - elapsed % period) as u64 + 1_000));
        (elapsed / period) as u64
    }

    pub fn waker(&self) -> &Waker {
        &self.environment.waker
    }

    pub fn spawn<T: Send + 'static>(&self, work: impl FnOnce() -> T + Send + 'static) -> Job<T> {
        Job::spawn(self.waker(), work)
    }

    /// Runs `work` on a thread of its own, and then `then` on the loop.
    pub fn spawn_then<F: Feature, T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
        then: impl FnOnce(&mut F, T, &mut Self) + Send + 'static,
    ) {
        let remote = self.remote();
        job::run(move || {
            let result = work();
            remote.tell(|feature, cx| then(feature, result, cx));
        });
    }

    pub fn remote(&self) -> Remote {
        self.remote.clone()
    }

    /// Reaches a feature from a callback or a view. `None` while one of its own methods runs.
    pub fn with<F: Feature, R>(&mut self, action: impl FnOnce(&mut F, &mut Self) -> R) -> Option<R> {
        let index = self.registry.members.iter().position(|member| member.kind == TypeId::of::<F>())?;
        self.with_member(index, |feature, cx| Some(action((feature as &mut dyn Any).downcast_mut()?, cx)))?
    }

    /// Where a program is: at the path that `wishcraft.dependencies` gives it, or else on `PATH`.
    pub fn program(&self, name: &str) -> Option<PathBuf> {
        self.programs().find(name)
    }

    /// For looking programs up on another thread.
    pub fn programs(&self) -> Programs {
        self.settings.get("wishcraft")
    }

    /// Makes a change to this file, or to a file in this folder, count as a change of settings.
    pub fn watch_config(&mut self, path: PathBuf) {
        if self.watched.insert(path) {
            self.requests.push(Request::Reconfigure);
        }
    }

    /// Changes a setting at once and saves it. `None` goes back to the default.
    pub fn set_setting(&mut self, key: &str, value: Option<Value>) {
        self.settings.set(key, value, &self.environment.waker);
        self.requests.push(Request::Reconfigure);
    }

    /// Writes a sequence that draws nothing, such as a notification, to the terminal.
    pub fn announce(&mut self, sequence: String) {
        self.outputs.push(Output::Announce(sequence));
    }

    /// Keeps a state of the terminal's in force while pi's interface is in front, or no longer.
    pub fn hold(&mut self, name: &'static str, held: Option<Held>) {
        if self.held.insert(name, held.clone()).flatten() != held {
            self.outputs.push(Output::Hold(name, held));
        }
    }

    pub fn watch_focus(&mut self, watch: bool) {
        self.outputs.push(Output::WatchFocus(watch));
    }

    /// Has pi keep as many rows as `content` has, and paints them. It must be as wide as the terminal.
    pub fn show(&mut self, slot: Slot, place: Place, content: Buffer) {
        self.slots.insert(slot.0, (place, content.area.height));
        self.outputs.push(Output::Slot(slot.0, content));
    }

    pub fn hide(&mut self, slot: Slot) {
        self.slots.remove(&slot.0);
    }

    pub fn open(&mut self, overlay: Page) {
        self.requests.push(Request::Open(overlay));
    }

    /// Questions stay.
    pub fn close_overlays(&mut self) {
        self.requests.push(Request::CloseOverlays);
    }

    /// Opens the Deck on a page.
    pub fn show_page(&mut self, id: &str, argument: &str) {
        self.requests.push(Request::ShowPage { id: id.into(), argument: argument.into() });
    }

    /// Runs one of our slash commands.
    pub fn run(&mut self, command: &str, args: &str) {
        self.requests.push(Request::Run { command: command.into(), args: args.into() });
    }

    pub fn open_page(&mut self, page: &PageSpec, argument: &str) -> Option<Page> {
        self.call(&page.open, argument)
    }

    /// Each feature's line about the session, by label.
    pub fn facts(&mut self) -> Vec<(&'static str, String)> {
        self.read_all(&self.registry().facts)
    }

    /// Each feature's line for an overview, by label.
    pub fn glances(&mut self) -> Vec<(&'static str, String)> {
        self.read_all(&self.registry().glances)
    }

    /// Each feature's status for other extensions, by key.
    pub fn statuses(&mut self) -> Vec<(&'static str, String)> {
        self.read_all(&self.registry().statuses)
    }

    fn read_all(&mut self, readers: &[Named<Option<String>>]) -> Vec<(&'static str, String)> {
        readers.iter().filter_map(|(name, read)| Some((*name, self.call(read, "")??))).collect()
    }

    /// The names that a setting can take, where they come from files rather than from its type.
    pub fn choices(&mut self, key: &str) -> Vec<String> {
        if key.starts_with("powerline.appearance.") {
            return self.themes.iter().map(|(name, _)| name.into()).collect();
        }
        let registry = self.registry();
        registry
            .choices
            .iter()
            .find(|(other, _)| *other == key)
            .and_then(|(_, list)| self.call(list, ""))
            .unwrap_or_default()
    }

    /// The findings of every feature but the one that asks.
    pub fn findings(&mut self) -> Vec<Finding> {
        let registry = self.registry();
        let findings: Vec<Finding> =
            registry.checks.iter().filter_map(|check| self.call(check, "")).flatten().collect();
        [findings, self.failures.clone()].concat()
    }

    pub(super) fn call<R>(&mut self, method: &Method<R>, argument: &str) -> Option<R> {
        self.with_member(method.owner, |feature, cx| (method.call)(feature, argument, cx))?
    }

    /// A feature that panics is switched off, and everything else goes on.
    pub(super) fn with_member<R>(
        &mut self,
        index: usize,
        action: impl FnOnce(&mut dyn Feature, &mut Self) -> R,
    ) -> Option<R> {
        let registry = self.registry();
        let member = registry.members.get(index).filter(|member| !member.has_failed.get())?;
        let mut feature = member.feature.try_borrow_mut().ok()?;
        let result =
            self.contain(&format!("{} is off for this run", member.name), |cx| action(&mut **feature, cx));
        member.has_failed.set(result.is_none());
        result
    }

    pub(super) fn contain<R>(&mut self, consequence: &str, action: impl FnOnce(&mut Self) -> R) -> Option<R> {
        let panic = match catch_unwind(AssertUnwindSafe(|| action(self))) {
            Ok(result) => return Some(result),
            Err(panic) => panic,
        };
        let text =
            format!("{consequence}, after an internal error: {}", crate::base::panic::message(&*panic));
        self.notify(Level::Error, &format!("wishcraft: {text}"));
        self.failures.push(Finding::new(Severity::Error, "wishcraft", text));
        // What it was showing would never change again. The others show theirs anew.
        self.slots.clear();
        self.ghost.clear();
        self.keyboard = Keyboard::Unwatched;
        None
    }
}
