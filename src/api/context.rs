//! What a feature works with, one part for each concern. A function takes only the parts that it uses.

use std::any::Any;
use std::cell::RefCell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;

use super::queue::{Queue, Request};
use super::registry::Method;
use super::{
    Clock, Config, Editor, Environment, Executor, Feature, Finding, Keyboard, Level, Listening, Pi, Pipeline,
    Registry, Remote, Severity, Terminal, Ui,
};
use crate::config::Settings;
use crate::pi::session::Session;
use crate::term::Size;

pub struct Context {
    pub env: Rc<Environment>,
    pub config: Config,
    pub clock: Clock,
    pub ui: Ui,
    pub keyboard: Keyboard,
    pub editor: Editor,
    pub terminal: Terminal,
    pub pi: Pi,
    pub pipeline: Pipeline,
    pub executor: Executor,
    pub(super) session: Session,
    pub(super) registry: Rc<Registry>,
    /// Our own faults, for the doctor.
    pub(super) failures: Vec<Finding>,
    pub(super) queue: Queue,
}

impl Context {
    pub(super) fn new(registry: Registry, env: Environment, remote: Remote, size: Size) -> Self {
        let (queue, executor) = (Queue::new(env.is_interactive), Executor::new(remote));
        let registration = env.registration.clone();
        let settings = Settings::load(&env.paths.agent, registry.schema());
        Self {
            env: Rc::new(env),
            config: Config::new(settings, executor.clone(), queue.clone()),
            clock: Clock::new(),
            ui: Ui::new(size, queue.clone()),
            keyboard: Keyboard::default(),
            editor: Editor::new(queue.clone()),
            terminal: Terminal::new(registration, queue.clone()),
            pi: Pi::new(queue.clone()),
            pipeline: Pipeline::new(&registry, queue.clone()),
            executor,
            session: Session::default(),
            registry: Rc::new(registry),
            failures: Vec::new(),
            queue,
        }
    }

    /// pi's state, as it last reported it.
    pub fn session(&self) -> &Session {
        &self.session
    }

    /// Says what of ours pi is waiting for, or would have to, as a label and its detail.
    pub fn set_waiting_for(&mut self, waiting_for: Option<(String, String)>) {
        self.session.waiting_for = waiting_for;
    }

    /// What all features have declared.
    pub fn registry(&self) -> Rc<Registry> {
        self.registry.clone()
    }

    /// Passes one of the [`events`](super::events) to its subscribers, once the running feature has returned.
    pub fn emit(&mut self, event: impl Any) {
        self.queue.request(Request::Emit(Box::new(event)));
    }

    /// Runs one of the feature's own slash commands, or one that the user has chosen.
    pub fn run_command(&mut self, command: &str, args: &str) {
        self.queue.request(Request::Run { command: command.into(), args: args.into() });
    }

    /// A feature's state, for its own views and segments. Borrowing it panics inside the feature's own methods.
    pub fn state<F: Feature>(&self) -> Rc<RefCell<F>> {
        self.registry.member::<F>().1
    }

    /// Runs a callback with its feature, unless that has been switched off.
    pub fn with<F: Feature>(&mut self, action: impl FnOnce(&mut F, &mut Self)) {
        let (index, state) = self.registry.member::<F>();
        self.as_member(index, |cx| action(&mut state.borrow_mut(), cx));
    }

    pub(super) fn call<R>(&mut self, method: &Method<R>, argument: &str) -> Option<R> {
        self.as_member(method.owner, |cx| (method.call)(argument, cx))
    }

    /// A feature that panics is switched off, and everything else goes on. From then on this returns `None`.
    pub(super) fn as_member<R>(&mut self, index: usize, action: impl FnOnce(&mut Self) -> R) -> Option<R> {
        let registry = self.registry();
        let member = Some(&registry.members[index]).filter(|member| !member.has_failed.get())?;
        let result = self.contain(format_args!("{} is off for this run", member.name), action);
        member.has_failed.set(result.is_none());
        result
    }

    pub(super) fn contain<R>(
        &mut self,
        consequence: impl std::fmt::Display,
        action: impl FnOnce(&mut Self) -> R,
    ) -> Option<R> {
        let panic = match catch_unwind(AssertUnwindSafe(|| action(self))) {
            Ok(result) => return Some(result),
            Err(panic) => panic,
        };
        let text =
            format!("{consequence}, after an internal error: {}", crate::base::panic::message(&*panic));
        self.ui.notify(Level::Error, &format!("wishcraft: {text}"));
        self.failures.push(Finding::new(Severity::Error, "wishcraft", text));
        // What it was showing would never change again. The others show theirs anew.
        self.ui.slots.clear();
        self.editor.ghost.clear();
        self.keyboard.listen(Listening::Unwatched);
        None
    }
}
