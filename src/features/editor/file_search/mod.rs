//! `@` in pi's editor, answered from an index in memory.

mod cli;
mod finder;
mod frecency;
mod likelihood;
mod mention;
mod rank;
mod term;

use std::path::Path;
use std::time::SystemTime;

pub use self::cli::FindArgs;
use self::finder::{Finder, Request};
use self::frecency::{Frecency, Uses};
use self::mention::Mention;
pub use self::rank::{Boosts, Query};
use crate::api::{BackgroundWriter, Context, Declare, Event, Feature, Finding, Severity};
use crate::base::paths;
use crate::pi::protocol::PiEvent;
use crate::pi::session::Session;

const SWITCH: &str = "wishcraft.search.enabled";

#[derive(Default)]
pub struct Search {
    is_on: bool,
    finder: Option<Finder>,
    unsaved: Uses,
    writer: BackgroundWriter,
    failure: Option<String>,
}

impl Feature for Search {
    fn declare(declare: &mut Declare<Self>) {
        declare.toggle(
            SWITCH,
            "Answer `@` from a fuzzy index, ranked by use and git status. When off, pi's own search answers.",
        );
        declare.check(|search, _| {
            let finding = |failure| {
                Finding::new(Severity::Note, "search", format!("{failure}; uses of files are not kept"))
            };
            search.failure.iter().map(finding).collect()
        });
    }

    fn handle(&mut self, event: &Event, cx: &mut Context) {
        match event {
            Event::Settings => {
                self.is_on = cx.env.is_interactive && cx.config.is_on(SWITCH);
                self.finder.take_if(|_| !self.is_on);
                cx.pi.want(|wants| wants.suggest = self.is_on.then_some("@"));
            }
            _ if !self.is_on => {}
            Event::Suggest { text, responder } => {
                let Some(mention) = Mention::at_end_of(text) else { return };
                let Some(query) = mention.query().map(String::from) else { return };
                let Some(responder) = responder.take() else { return };
                let reply =
                    Box::new(move |paths: Vec<String>| responder.respond(mention.suggestions(&paths)));
                let request = Request { query, unsaved: self.unsaved.clone(), reply };
                self.finder(cx).ask(request);
            }
            // Picking a folder only continues the search, so it is no use of a file.
            Event::Picked(value) if !mention::path_in(value).ends_with('/') => {
                self.note(mention::path_in(value), frecency::PICKED, cx.session());
                self.save(cx);
            }
            Event::Pi(PiEvent::ToolExecutionStart { tool_name, args, .. }) => {
                let weight = match tool_name.as_str() {
                    "read" => frecency::READ,
                    "edit" | "patch" | "write" => frecency::CHANGED,
                    _ => return,
                };
                if let Some(path) = args.get("path").and_then(|path| path.as_str()) {
                    self.note(path, weight, cx.session());
                }
            }
            Event::Pi(PiEvent::AgentEnd) | Event::Exit => self.save(cx),
            _ => {}
        }
    }
}

impl Search {
    fn finder(&mut self, cx: &Context) -> &Finder {
        let (cwd, is_trusted) =
            (&cx.session().facts.cwd, cx.config.is_project_trusted() && !cx.pipeline.is_model_confined());
        self.finder.take_if(|finder| finder.folder != *cwd || finder.is_trusted != is_trusted);
        self.finder
            .get_or_insert_with(|| Finder::start(cwd.clone(), is_trusted, Frecency::new(&cx.env.paths)))
    }

    /// A file counts once in a run, however often the model goes back to it.
    fn note(&mut self, path: &str, weight: f64, session: &Session) {
        let path = session.facts.cwd.join(paths::expand_tilde(Path::new(path)));
        let noted = self.unsaved.entry(path.components().collect()).or_default();
        *noted = noted.max(weight);
    }

    fn save(&mut self, cx: &Context) {
        if !self.unsaved.is_empty() {
            let (frecency, uses) = (Frecency::new(&cx.env.paths), std::mem::take(&mut self.unsaved));
            let save = move |_: &mut ()| frecency.record(&uses, SystemTime::now());
            self.writer.write(&cx.executor, save, |search: &mut Self, outcome, _| {
                search.failure = outcome.err().map(|error| format!("{error:#}"));
            });
        }
    }
}
