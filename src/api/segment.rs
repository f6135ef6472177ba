//! One reading on Signal. Any feature can contribute one.

use std::borrow::Cow;
use std::rc::{Rc, Weak};

use ratatui::style::Color;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::{Context, Event};
use crate::config::merge;
use crate::config::schema::{Section, schema_of};
use crate::ui::look::Look;
use crate::ui::theme::Role;

/// A segment exists only while the layout shows it, so one that is not shown costs nothing.
pub trait Segment {
    fn handle(&mut self, _event: &Event, _cx: &mut Context) {}

    /// What to show now. `None` hides the segment. It does no I/O, but may start a job or set a timer.
    fn read(&mut self, look: &Look, cx: &mut Context) -> Option<Reading>;
}

/// A segment with no state is just a function.
impl<F: FnMut(&Look, &mut Context) -> Option<Reading>> Segment for F {
    fn read(&mut self, look: &Look, cx: &mut Context) -> Option<Reading> {
        self(look, cx)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Tone {
    Role(Role),
    Color(Color),
}

impl From<Role> for Tone {
    fn from(role: Role) -> Self {
        Self::Role(role)
    }
}

impl From<Color> for Tone {
    fn from(color: Color) -> Self {
        Self::Color(color)
    }
}

/// What is given up first when the row is too short.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Priority {
    Trivia,
    Low,
    Normal,
    High,
    /// Never dropped, only cut short.
    Vital,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Part {
    pub text: Cow<'static, str>,
    pub tone: Tone,
    pub priority: Priority,
}

/// A segment's value, in parts that can be dropped one by one.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Reading {
    pub parts: Vec<Part>,
    /// Stands in for the segment's own icon.
    pub icon: Option<Icon>,
}

impl Reading {
    /// A reading of one part, which stays as long as the segment does.
    pub fn of(text: impl Into<Cow<'static, str>>, tone: impl Into<Tone>) -> Self {
        Self::default().and(Priority::Vital, text, tone)
    }

    /// Adds a part, which includes any space before it.
    pub fn and(
        mut self,
        priority: Priority,
        text: impl Into<Cow<'static, str>>,
        tone: impl Into<Tone>,
    ) -> Self {
        let text = text.into();
        if !text.is_empty() {
            self.parts.push(Part { text, tone: tone.into(), priority });
        }
        self
    }

    pub fn text(&self) -> String {
        self.parts.iter().map(|part| &*part.text).collect()
    }
}

/// What stands before a value, for each charset.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Icon {
    pub nerd: &'static str,
    pub unicode: &'static str,
    pub ascii: &'static str,
}

#[derive(Default, Deserialize, Serialize, JsonSchema)]
pub struct NoOptions {}

/// The options that every segment has.
#[derive(Default, Deserialize, Serialize, JsonSchema)]
#[serde(default)]
pub struct CommonOptions {
    /// Text to show instead, in which `{value}` stands for the segment's value.
    pub template: Option<String>,
}

/// A preset's options for a segment, under those in the settings. Each may go by its id or its key.
pub fn options_of(id: &str, of_preset: &Map<String, Value>, cx: &Context) -> Value {
    let spec = cx.registry.segments.iter().find(|segment| segment.id == id);
    let key = spec.map_or(id.trim_start_matches("custom:"), |segment| segment.options_key);
    let of_preset = Value::Object(of_preset.clone());
    let section = cx.config.settings().value("powerline").unwrap_or(&Value::Null);
    let mut options = json!({});
    for table in [&of_preset, section, &section["segmentOptions"]] {
        for written in [&table[key], &table[id]].into_iter().filter(|written| written.is_object()) {
            merge(&mut options, written);
        }
    }
    options
}

/// A segment's options, for the page and the status that go with it and outlive it.
#[derive(Default)]
pub struct SharedOptions<O> {
    shown: Weak<O>,
    configured: Rc<O>,
}

impl<O: DeserializeOwned + Default> SharedOptions<O> {
    /// Reads what the settings say, which applies while no layout shows the segment.
    pub fn configure(&mut self, id: &str, cx: &Context) {
        self.configured = Rc::new(O::deserialize(options_of(id, &Map::new(), cx)).unwrap_or_default());
    }

    /// Follows a segment's own options for as long as it keeps them.
    pub fn show(&mut self, options: &Rc<O>) {
        self.shown = Rc::downgrade(options);
    }

    pub fn is_shown(&self) -> bool {
        self.shown.strong_count() > 0
    }

    pub fn get(&self) -> Rc<O> {
        self.shown.upgrade().unwrap_or_else(|| self.configured.clone())
    }
}

type Build = Box<dyn Fn(&Value) -> Box<dyn Segment>>;

pub struct SegmentSpec {
    pub id: &'static str,
    pub about: &'static str,
    /// The key of its options, where that is not its id.
    pub options_key: &'static str,
    pub icon: Icon,
    pub priority: Priority,
    /// The page of the Deck that a click opens.
    pub page: &'static str,
    /// Its options are saved under `powerline.segmentOptions.<key>`.
    pub(super) options: Section,
    build: Build,
}

impl SegmentSpec {
    pub fn new<O, S>(id: &'static str, about: &'static str, build: impl Fn(O) -> S + 'static) -> Self
    where
        O: DeserializeOwned + JsonSchema + Default,
        S: Segment + 'static,
    {
        Self {
            id,
            about,
            options_key: id,
            icon: Icon::default(),
            priority: Priority::Normal,
            page: super::pages::HOME,
            options: Section::with_schema::<O>("", schema_of::<O>()),
            build: Box::new(move |options| Box::new(build(O::deserialize(options).unwrap_or_default()))),
        }
    }

    /// A segment with neither state nor options.
    pub fn plain(
        id: &'static str,
        about: &'static str,
        read: fn(&Look, &mut Context) -> Option<Reading>,
    ) -> Self {
        Self::new(id, about, move |NoOptions {}| read)
    }

    pub fn options_key(self, options_key: &'static str) -> Self {
        Self { options_key, ..self }
    }

    pub fn icon(self, nerd: &'static str, unicode: &'static str, ascii: &'static str) -> Self {
        Self { icon: Icon { nerd, unicode, ascii }, ..self }
    }

    pub fn priority(self, priority: Priority) -> Self {
        Self { priority, ..self }
    }

    pub fn page(self, page: &'static str) -> Self {
        Self { page, ..self }
    }

    pub fn build(&self, options: &Value) -> Box<dyn Segment> {
        (self.build)(options)
    }

    /// The sections for its options under `parent`. The first two are the ones to list.
    pub fn sections(&self, parent: &str) -> Vec<Section> {
        let at = |key| crate::config::validate::join(parent, key);
        let listed =
            [self.options.at(&at(self.options_key)), Section::of::<CommonOptions>(&at(self.options_key))];
        let aliases = listed
            .iter()
            .filter(|_| self.id != self.options_key)
            .map(|section| section.at(&at(self.id)).alias());
        listed.iter().cloned().chain(aliases).collect()
    }
}
