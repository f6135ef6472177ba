//! Everything that features have declared. Completion, the Deck, the schema and the reference all read it.

use std::any::{Any, TypeId};
use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;

use anyhow::Result;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::json;

use super::pipeline::{Pipeline, Step};
use super::segment::SegmentSpec;
use super::views::ModelSetting;
use super::{Completion, Context, Feature, Finding, Page, Tool, ToolUse, keymap};
use crate::config::schema::{Schema, Section};
use crate::services::programs::Programs;
use crate::ui::look::LookSettings;

/// Rows that pi keeps blank for a feature. Slots in one place stack in the order they were declared.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Slot(pub(super) usize);

pub(super) struct Member {
    pub name: &'static str,
    pub feature: Rc<RefCell<dyn Feature>>,
    /// It panicked, and is left alone from then on.
    pub has_failed: Cell<bool>,
}

/// A function of the feature that declared it.
pub(super) struct Method<R> {
    pub owner: usize,
    pub call: Box<Call<R>>,
}

type Call<R> = dyn Fn(&str, &mut Context) -> R;

pub struct Command {
    pub name: &'static str,
    /// What may follow the name, for the reference.
    pub usage: &'static str,
    pub about: &'static str,
    pub aliases: Vec<&'static str>,
    pub(super) switch: Option<&'static str>,
    pub(super) run: Method<Result<()>>,
    pub(super) complete: Option<Method<Vec<Completion>>>,
}

pub struct Shortcut {
    /// Its key under `powerlineShortcuts`.
    pub name: &'static str,
    pub default: Option<&'static str>,
    pub about: &'static str,
    /// It works whatever has the keyboard: an overlay, or a program that pi or the shell has started.
    pub(super) is_global: bool,
    pub(super) run: Method<Result<()>>,
}

/// Something under way that is not a run of pi's.
pub enum Work {
    /// An agent's, in a few words. The session counts as working.
    Agent(String),
    /// A command of the user's.
    Command,
}

pub struct PageSpec {
    pub id: &'static str,
    pub title: &'static str,
    /// The letter that follows `g`.
    pub jump: char,
    pub about: &'static str,
    /// It takes the whole screen.
    pub is_wide: bool,
    pub(super) open: Method<Page>,
}

impl PageSpec {
    /// `None` if its feature has been switched off.
    pub fn open(&self, argument: &str, cx: &mut Context) -> Option<Page> {
        cx.call(&self.open, argument)
    }
}

pub struct ToolSpec {
    pub name: &'static str,
    pub about: &'static str,
    pub(super) offer: Method<Option<Tool>>,
    pub(super) run: Box<Runner>,
}

type Runner = dyn Fn(ToolUse, &mut Context);
type Subscriber = dyn Fn(&dyn Any, &mut Context);

type Reader<F> = fn(&mut F, &mut Context) -> Option<String>;
pub(super) type Named<R> = (&'static str, Method<R>);

#[derive(Default)]
pub struct Registry {
    pub(super) members: Vec<Member>,
    /// Each feature's place among the members, and its state under its own type.
    states: HashMap<TypeId, (usize, Rc<dyn Any>)>,
    pub(super) subscribers: Vec<Box<Subscriber>>,
    pub commands: Vec<Command>,
    pub shortcuts: Vec<Shortcut>,
    pub pages: Vec<PageSpec>,
    pub segments: Vec<SegmentSpec>,
    pub tools: Vec<ToolSpec>,
    pub(super) model_settings: Vec<ModelSetting>,
    pub(super) facts: Vec<Named<Option<String>>>,
    pub(super) glances: Vec<Named<Option<String>>>,
    pub(super) statuses: Vec<Named<Option<String>>>,
    pub(super) work: Vec<Method<Option<Work>>>,
    pub(super) choices: Vec<Named<Vec<String>>>,
    pub(super) checks: Vec<Method<Vec<Finding>>>,
    /// Each adds a new step to the pipeline.
    pub(super) steps: Vec<fn(&mut Pipeline)>,
    pub(super) before_call: Vec<Method<()>>,
    sections: Vec<Section>,
    slots: usize,
}

impl Registry {
    pub fn with<F: Feature + Default>(mut self) -> Self {
        let path = std::any::type_name::<F>();
        let name = path.rsplit("::").next().unwrap_or(path);
        let (owner, feature) = (self.members.len(), Rc::new(RefCell::new(F::default())));
        self.members.push(Member { name, feature: feature.clone(), has_failed: Cell::new(false) });
        self.states.insert(TypeId::of::<F>(), (owner, feature.clone()));
        F::declare(&mut Declare { registry: &mut self, owner, feature });
        self
    }

    /// A step that is always in the pipeline. Each session gets a new one.
    pub fn with_step<S: Step + Default>(mut self) -> Self {
        self.steps.push(|pipeline| pipeline.set_step(Some(S::default().into())));
        self
    }

    pub(super) fn member<F: Feature>(&self) -> (usize, Rc<RefCell<F>>) {
        let (index, state) = self.states.get(&TypeId::of::<F>()).expect("every feature is in the registry");
        (*index, state.clone().downcast().expect("it is filed under its own type"))
    }

    pub fn command(&self, name: &str) -> Option<&Command> {
        self.commands.iter().find(|command| command.name == name || command.aliases.contains(&name))
    }

    pub fn schema(&self) -> Schema {
        let mut sections = self.sections.clone();
        sections.extend([
            Section::of::<LookSettings>("powerline"),
            Section::of::<Programs>("wishcraft"),
            keymap::section(&self.shortcuts),
        ]);
        for segment in &self.segments {
            sections.extend(segment.sections("powerline.segmentOptions"));
            for parent in ["powerline", "powerline.presets.*.segmentOptions"] {
                sections.extend(segment.sections(parent).into_iter().map(Section::alias));
            }
        }
        Schema::new(sections)
    }
}

/// Collects the declarations of feature `F`.
pub struct Declare<'a, F> {
    registry: &'a mut Registry,
    owner: usize,
    feature: Rc<RefCell<F>>,
}

impl<F: Feature> Declare<'_, F> {
    fn method<R>(&self, method: impl Fn(&mut F, &str, &mut Context) -> R + 'static) -> Method<R> {
        let feature = self.feature.clone();
        let call = move |argument: &str, cx: &mut Context| method(&mut feature.borrow_mut(), argument, cx);
        Method { owner: self.owner, call: Box::new(call) }
    }

    /// Subscribes to one of the [`events`](super::events) that features emit.
    pub fn on<E: Any>(&mut self, handle: fn(&mut F, &E, &mut Context)) {
        self.registry.subscribers.push(Box::new(move |event, cx| {
            if let Some(event) = event.downcast_ref() {
                cx.with(|feature, cx| handle(feature, event, cx));
            }
        }));
    }

    /// A slash command, written as its name and then its usage. An error is shown to the user.
    pub fn command(
        &mut self,
        signature: &'static str,
        about: &'static str,
        run: impl Fn(&mut F, &str, &mut Context) -> Result<()> + 'static,
    ) -> &mut Self {
        let (name, usage) = signature.split_once(' ').unwrap_or((signature, ""));
        self.registry.commands.push(Command {
            name,
            usage,
            about,
            aliases: Vec::new(),
            switch: None,
            run: self.method(run),
            complete: None,
        });
        self
    }

    /// Another name for the last command.
    pub fn alias(&mut self, name: &'static str) -> &mut Self {
        self.registry.commands.last_mut().into_iter().for_each(|command| command.aliases.push(name));
        self
    }

    /// A [toggle](Self::toggle) for the last command. Off at the start, it leaves the name to another extension.
    pub fn switch(&mut self, key: &'static str) -> &mut Self {
        let name = self.registry.commands.last().map_or("", |command| command.name);
        self.toggle(key, &format!("Have the /{name} command, from the next start."));
        self.registry.commands.last_mut().into_iter().for_each(|command| command.switch = Some(key));
        self
    }

    /// Candidates for the last command's arguments. Those that do not start with what is typed are dropped.
    pub fn completion(&mut self, complete: fn(&mut F, &str, &mut Context) -> Vec<Completion>) -> &mut Self {
        let complete = self.method(complete);
        if let Some(command) = self.registry.commands.last_mut() {
            command.complete = Some(complete);
        }
        self
    }

    pub fn shortcut(
        &mut self,
        name: &'static str,
        default: Option<&'static str>,
        about: &'static str,
        run: impl Fn(&mut F, &mut Context) -> Result<()> + 'static,
    ) {
        let run = self.method(move |feature, _, cx| run(feature, cx));
        self.registry.shortcuts.push(Shortcut { name, default, about, is_global: false, run });
    }

    /// Has the last shortcut work whatever has the keyboard.
    pub fn global(&mut self) {
        self.registry.shortcuts.last_mut().into_iter().for_each(|shortcut| shortcut.is_global = true);
    }

    /// A command that opens a page of the Deck with its arguments.
    pub fn page_command(&mut self, signature: &'static str, page: &'static str, about: &'static str) {
        self.command(signature, about, move |_, args, cx| {
            cx.ui.show_page(page, args);
            Ok(())
        });
    }

    pub fn page_shortcut(
        &mut self,
        name: &'static str,
        default: Option<&'static str>,
        page: &'static str,
        about: &'static str,
    ) {
        self.shortcut(name, default, about, move |_, cx| {
            cx.ui.show_page(page, "");
            Ok(())
        });
    }

    /// A page of the Deck. `open` gets whatever followed the page's name in the command.
    pub fn page(
        &mut self,
        id: &'static str,
        title: &'static str,
        jump: char,
        about: &'static str,
        open: fn(&mut F, &str, &mut Context) -> Page,
    ) {
        self.registry.pages.push(PageSpec {
            id,
            title,
            jump,
            about,
            is_wide: false,
            open: self.method(open),
        });
    }

    /// Gives the last page the whole screen.
    pub fn wide(&mut self) {
        self.registry.pages.last_mut().into_iter().for_each(|page| page.is_wide = true);
    }

    /// One line about the session, for the Deck's home page.
    pub fn fact(&mut self, label: &'static str, read: Reader<F>) {
        let fact = self.reader(label, read);
        self.registry.facts.push(fact);
    }

    fn reader(&self, name: &'static str, read: Reader<F>) -> Named<Option<String>> {
        (name, self.method(move |feature, _, cx| read(feature, cx)))
    }

    /// One line worth a look before starting work, for the Deck's home page and the welcome.
    pub fn glance(&mut self, label: &'static str, read: Reader<F>) {
        let glance = self.reader(label, read);
        self.registry.glances.push(glance);
    }

    /// A status that Signal publishes for other extensions to read.
    pub fn status(&mut self, key: &'static str, read: Reader<F>) {
        let status = self.reader(key, read);
        self.registry.statuses.push(status);
    }

    /// What the feature has under way, for which a session is kept when its connection drops.
    pub fn work(&mut self, read: fn(&mut F) -> Option<Work>) {
        let read = self.method(move |feature, _, _| read(feature));
        self.registry.work.push(read);
    }

    /// The names that the setting `key` can take.
    pub fn choices(&mut self, key: &'static str, list: fn(&mut F) -> Vec<String>) {
        let list = self.method(move |feature, _, _| list(feature));
        self.registry.choices.push((key, list));
    }

    /// Findings for the doctor. It runs whenever settings change, so it must be quick.
    pub fn check(&mut self, check: fn(&mut F, &mut Context) -> Vec<Finding>) {
        let check = self.method(move |feature, _, cx| check(feature, cx));
        self.registry.checks.push(check);
    }

    /// A tool for the model, which is there while `offer` describes it; see [`Pi::refresh_tools`](super::Pi::refresh_tools). `about` is
    /// for the reference. If another extension has the name, it stays theirs.
    pub fn tool(
        &mut self,
        name: &'static str,
        about: &'static str,
        offer: fn(&mut F, &mut Context) -> Option<Tool>,
        run: fn(&mut F, ToolUse, &mut Context),
    ) {
        let offer = self.method(move |feature, _, cx| offer(feature, cx));
        let run = Box::new(move |call, cx: &mut Context| cx.with(|feature, cx| run(feature, call, cx)));
        self.registry.tools.push(ToolSpec { name, about, offer, run });
    }

    /// Brings the feature's step up to date before each tool call. Once the feature has failed, calls are refused.
    pub fn before_call(&mut self, update: fn(&mut F, &mut Context)) {
        let update = self.method(move |feature, _, cx| update(feature, cx));
        self.registry.before_call.push(update);
    }

    pub fn segment(&mut self, segment: SegmentSpec) {
        self.registry.segments.push(segment);
    }

    /// The keys of `T` under a dotted path of settings.json.
    pub fn settings<T: DeserializeOwned + JsonSchema>(&mut self, path: &str) {
        self.registry.sections.push(Section::of::<T>(path));
    }

    /// A section whose one key, `enabled`, is true by default. [`Config::is_on`](super::Config::is_on) reads it.
    pub fn toggle(&mut self, key: &str, about: &str) {
        #[derive(serde::Deserialize)]
        struct Toggle {
            #[serde(rename = "enabled")]
            _enabled: Option<bool>,
        }
        let schema = json!({ "type": "object", "properties": { "enabled": { "description": about, "type": "boolean", "default": true } } });
        self.registry.sections.push(Section::with_schema::<Toggle>(key.trim_end_matches(".enabled"), schema));
    }

    /// Has the Deck offer pi's models for a setting.
    pub fn model_setting(&mut self, setting: ModelSetting) {
        self.registry.model_settings.push(setting);
    }

    pub fn slot(&mut self, keep: fn(&mut F, Slot)) {
        let slot = Slot(self.registry.slots);
        self.registry.slots += 1;
        keep(&mut self.feature.borrow_mut(), slot);
    }
}
