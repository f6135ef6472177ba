//! A form whose entries make a JSON value: a chart's arguments, or a gate's reply.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;

use anyhow::Result;
use indexmap::IndexMap;
use serde_json::{Map, Value};

use super::rows::Row;
use crate::api::Context;
use crate::api::views::form::{Entry, Form, FormOwner};
use crate::base::pending::Pending;
use crate::base::runtime::CancellationToken;
use crate::base::text;
use crate::base::waker::Waker;
use crate::features::agents::charts::chart::source::Argument;

/// The rows that the user has changed, by name.
pub type Typed = IndexMap<String, String>;

/// What has been typed into forms and not sent. It is there again when they are reopened.
#[derive(Default)]
pub struct Drafts(Rc<RefCell<HashMap<String, Typed>>>);

impl Drafts {
    /// `None` once its form has been sent.
    pub fn get(&self, name: &str) -> Option<Typed> {
        self.0.borrow().get(name).cloned()
    }

    /// What is here already is newer, and stays.
    pub fn offer(&self, name: &str, typed: Typed) {
        self.0.borrow_mut().entry(name.into()).or_insert(typed);
    }

    pub fn has_open_form(&self) -> bool {
        Rc::strong_count(&self.0) > 1
    }
}

#[derive(Default)]
pub struct JsonForm {
    form: Form,
    rows: Vec<Row>,
    /// Its one row is the value itself, rather than a property.
    is_bare: bool,
    /// What its last answer held, if that was rejected.
    rejected: Typed,
}

impl JsonForm {
    pub fn of_schema(schema: &Value) -> Self {
        let is_required = |name: &str| {
            schema["required"].as_array().is_some_and(|names| names.iter().any(|each| each == name))
        };
        match schema["properties"].as_object().filter(|properties| !properties.is_empty()) {
            Some(properties) => {
                let rows = properties
                    .iter()
                    .map(|(name, property)| Row::of_schema(name, property, is_required(name)));
                Self { rows: rows.collect(), ..Self::default() }
            }
            None => {
                Self { rows: vec![Row::of_schema("reply", schema, true)], is_bare: true, ..Self::default() }
            }
        }
    }

    /// There must be at least one.
    pub fn of_arguments(arguments: &IndexMap<String, Argument>, given: &Map<String, Value>) -> Self {
        let rows = arguments.iter().map(|(name, argument)| Row::of_argument(name, argument, given.get(name)));
        Self { rows: rows.collect(), ..Self::default() }
    }

    pub fn titled(mut self, title: [&str; 2], intro: &str, verb: &'static str) -> Self {
        self.form = Form { title: title.map(String::from).into(), intro: intro.into(), verb, ..self.form };
        self
    }

    /// Starts from the answer that a guard has rejected, if there is one.
    pub fn after_rejection(mut self, reason: Option<&str>, output: Option<&Value>) -> Self {
        let held = |row: &Row| {
            let value = if self.is_bare { output } else { output?.get(&row.name) };
            Some((row.name.clone(), row.spell(value?)))
        };
        self.rejected = self.rows.iter().filter(|_| reason.is_some()).filter_map(held).collect();
        self.form.error = reason.map(|reason| format!("Rejected: {}", text::head(reason, 2_000)));
        self
    }

    pub fn until(mut self, until: CancellationToken) -> Self {
        self.form.until = until;
        self
    }

    /// `submit` runs on a thread. If it fails, the form stays open with its error.
    pub fn open(
        self,
        drafts: &Drafts,
        name: String,
        submit: impl Fn(Option<Value>) -> Result<()> + Send + Sync + 'static,
        cx: &mut Context,
    ) {
        let Self { mut form, rows, is_bare, rejected } = self;
        let typed = drafts.get(&name).filter(|typed| !typed.is_empty()).unwrap_or(rejected);
        form.entries = rows.iter().map(Row::entry).collect();
        for entry in &mut form.entries {
            typed.get(&entry.label).inspect(|text| entry.set_text(text));
        }
        drafts.0.borrow_mut().insert(name.clone(), typed);
        let (drafts, waker) = (Drafts(drafts.0.clone()), cx.executor.waker().clone());
        form.open(Owner { rows, is_bare, submit: Arc::new(submit), drafts, name, waker }, cx);
    }
}

struct Owner {
    rows: Vec<Row>,
    is_bare: bool,
    submit: Arc<dyn Fn(Option<Value>) -> Result<()> + Send + Sync>,
    drafts: Drafts,
    name: String,
    waker: Waker,
}

impl Owner {
    fn value(&self, entries: &[Entry]) -> Result<Option<Value>> {
        if self.is_bare {
            return self.rows[0].value(entries[0].text());
        }
        let mut object = Map::new();
        for (row, entry) in self.rows.iter().zip(entries) {
            object.extend(row.value(entry.text())?.map(|value| (row.name.clone(), value)));
        }
        Ok(Some(object.into()))
    }
}

impl FormOwner for Owner {
    /// The feature saves the drafts when it wakes.
    fn changed(&mut self, entries: &[Entry], _: &Context) {
        let typed =
            entries.iter().filter_map(|entry| Some((entry.label.clone(), entry.changed_text()?.into())));
        self.drafts.0.borrow_mut().insert(self.name.clone(), typed.collect());
        self.waker.wake();
    }

    fn submit(&mut self, entries: &[Entry], cx: &Context) -> Result<Option<Pending<Result<()>>>> {
        let (value, submit) = (self.value(entries)?, self.submit.clone());
        Ok(Some(cx.executor.run(move || submit(value))))
    }

    fn closed(&mut self, _: &[Entry], is_sent: bool) {
        if is_sent {
            self.drafts.0.borrow_mut().remove(&self.name);
        }
        // A gate may have been waiting for its turn.
        self.waker.wake();
    }
}
