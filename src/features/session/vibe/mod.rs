//! Themed messages in the place of pi's "Working". See docs/session-commands.md.

mod commands;
mod phrases;
mod settings;

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use self::phrases::ShuffleBag;
use self::settings::{Mode, Settings};
use crate::api::{Context, Declare, Event, Feature, Level, ModelRequest};
use crate::base::text;
use crate::pi::calls;
use crate::pi::protocol::PiEvent;
use crate::pi::session::Session;

const PROMPT: &str = "Write one loading message of two to five words, in the theme \"{theme}\", for this task: {task}\n\
    {exclude}\nAnswer with the message alone.";
const DEADLINE: Duration = Duration::from_secs(4);
const REMEMBERED: usize = 5;

#[derive(Default)]
pub struct Vibe {
    settings: Settings,
    bag: ShuffleBag,
    /// How the run's prompt starts.
    task: String,
    /// When the message last changed in this run.
    changed: Option<Instant>,
    /// A model is to be asked, once the run's own request has been answered.
    is_due: bool,
    is_asking: bool,
    is_showing: bool,
    has_warned: bool,
    recent: VecDeque<String>,
}

impl Feature for Vibe {
    fn declare(declare: &mut Declare<Self>) {
        declare.settings::<Settings>("");
        declare.model_setting(commands::MODEL);
        let usage = "vibe [<theme>|off|model [id]|mode [generate|file]|generate <theme> [n]|test <theme>]";
        declare
            .command(usage, "Show themed messages while the agent works", commands::run)
            .completion(commands::complete);
    }

    fn handle(&mut self, event: &Event, cx: &mut Context) {
        match event {
            Event::Settings if cx.env.is_interactive => {
                let settings = cx.config.settings().get("");
                if settings != self.settings {
                    (self.settings, self.has_warned, self.bag) = (settings, false, ShuffleBag::default());
                    self.load(cx);
                }
            }
            Event::Pi(PiEvent::AgentSettled { .. }) => {
                (self.changed, self.is_due) = (None, false);
                if std::mem::take(&mut self.is_showing) {
                    cx.pi.invoke(calls::set_working_message(None));
                }
            }
            Event::Pi(event) if self.settings.theme().is_some() => self.follow(event, cx),
            _ => {}
        }
    }
}

impl Vibe {
    fn load(&mut self, cx: &mut Context) {
        let Some(theme) = self.settings.theme().map(String::from) else { return };
        let (agent, wanted) = (cx.env.paths.agent.clone(), theme.clone());
        cx.executor.run_then(
            move || phrases::load(&agent, &wanted),
            move |vibe: &mut Self, list, cx| match list {
                Ok(list) if vibe.settings.theme() == Some(&theme) => vibe.bag = ShuffleBag::new(list),
                Ok(_) => {}
                Err(error) => cx.ui.notify(Level::Warning, &format!("wishcraft: {error:#}")),
            },
        );
    }

    fn follow(&mut self, event: &PiEvent, cx: &mut Context) {
        let interval = Duration::from_secs(self.settings.refresh_seconds.into());
        match event {
            PiEvent::BeforeAgentStart { prompt } => {
                self.task =
                    text::clip(&text::headline(prompt.as_deref().unwrap_or_default()), 150, "").into();
                self.change(cx);
            }
            PiEvent::ToolExecutionStart { .. }
                if self.changed.is_some_and(|at| cx.clock.now() - at >= interval) =>
            {
                self.change(cx)
            }
            // A local server takes one request at a time, and ours must not be the first.
            PiEvent::MessageUpdate { .. } if self.is_due => self.ask(cx),
            _ => {}
        }
    }

    fn change(&mut self, cx: &mut Context) {
        self.changed = Some(cx.clock.now());
        let writer = self.writer(!self.bag.is_empty(), cx.session());
        if writer.is_none() || !self.is_showing {
            let phrase = self.bag.deal().unwrap_or(&self.settings.fallback).to_owned();
            self.show(&phrase, cx);
        }
        let provider = cx.session().facts.model.as_ref().map(|model| format!("{}/", model.provider));
        self.is_due = writer.is_some();
        if writer.is_some_and(|writer| provider.is_none_or(|provider| !writer.starts_with(&provider))) {
            self.ask(cx);
        }
    }

    /// The model that writes the messages, if one does.
    fn writer(&self, has_list: bool, session: &Session) -> Option<String> {
        let own = || session.facts.model.as_ref().filter(|_| !has_list).map(|model| model.key());
        self.settings.model.clone().or_else(own).filter(|_| self.settings.mode == Mode::Generate)
    }

    fn request(&self, model: String, theme: &str, task: &str) -> ModelRequest {
        let used = Vec::from_iter(self.recent.iter().cloned()).join("; ");
        let exclude = if used.is_empty() { used } else { format!("Do not use: {used}") };
        let template = self.settings.prompt.as_deref().unwrap_or(PROMPT);
        let prompt =
            template.replace("{theme}", theme).replace("{exclude}", &exclude).replace("{task}", task);
        ModelRequest { kind: "vibe", model, text: prompt, image: None, max_tokens: 200, deadline: DEADLINE }
    }

    fn ask(&mut self, cx: &mut Context) {
        self.is_due = false;
        let (Some(model), Some(theme), false) =
            (self.writer(!self.bag.is_empty(), cx.session()), self.settings.theme(), self.is_asking)
        else {
            return;
        };
        let (request, changed) = (self.request(model.clone(), theme, &self.task), self.changed);
        self.is_asking = true;
        cx.pi.ask_model(request, move |answer, cx| {
            cx.with(|vibe: &mut Self, cx| {
                vibe.is_asking = false;
                match answer.map(|text| phrases::parse(&text).into_iter().next()) {
                    Ok(Some(phrase)) if vibe.changed == changed => {
                        vibe.show(&phrase, cx);
                        vibe.recent.truncate(REMEMBERED - 1);
                        vibe.recent.push_front(text::clip(&phrase, 80, "").into());
                    }
                    Err(cause) if !std::mem::replace(&mut vibe.has_warned, true) => {
                        cx.ui.notify(Level::Warning, &format!("{model} wrote no vibe: {cause}"));
                    }
                    _ => {}
                }
            });
        });
    }

    fn shown(&self, phrase: &str) -> String {
        let room = usize::from(self.settings.max_length).saturating_sub(3).max(1);
        format!("{}...", text::clip(text::headline(phrase).trim_end_matches('.'), room, "").trim_end())
    }

    fn show(&mut self, phrase: &str, cx: &mut Context) {
        self.is_showing = true;
        cx.pi.invoke(calls::set_working_message(Some(self.shown(phrase))));
    }
}
