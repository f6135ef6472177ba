//! Expanding `$name` in a prompt. pi waits while the skills are read.

use tokio::sync::oneshot::Sender;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::body::Body;
use super::{catalog, mentions};
use crate::api::{Config, Context, EventResult, Level, Ui};
use crate::pi::session::Session;

const BLOCK: &str = "<skill name=\"";

#[derive(Default, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct InlineSettings {
    /// Expand `$name` in a prompt to that skill, outside code.
    inline_skills: bool,
}

impl InlineSettings {
    pub const KEY: &str = "wishcraft";
}

pub fn is_on(config: &Config) -> bool {
    config.settings().get::<InlineSettings>(InlineSettings::KEY).inline_skills
}

#[derive(Default)]
pub struct Inline(Vec<Expansion>);

struct Expansion {
    /// A leading `/skill:name `, which must stay in front for pi to expand it.
    command: String,
    request: String,
    skills: Vec<(String, Body)>,
    answer: Sender<EventResult>,
}

impl Inline {
    pub fn begin(&mut self, prompt: &str, cx: &mut Context) {
        // A prompt that is taken back from the session and sent again has its skills already.
        if !is_on(&cx.config) || prompt.starts_with(BLOCK) || is_template(prompt, cx.session()) {
            return;
        }
        let (invoked, request) =
            catalog::invoked(prompt, cx).map_or((None, prompt), |(skill, request)| (Some(skill), request));
        let skills: Vec<(String, Body)> = mentions::find(request)
            .into_iter()
            .filter_map(|name| catalog::find(name, cx).filter(|skill| Some(*skill) != invoked))
            .map(|skill| (skill.name.into(), Body::fetch(skill.path, &cx.executor)))
            .collect();
        if !skills.is_empty() {
            let command = prompt[..prompt.len() - request.len()].into();
            self.0.push(Expansion { command, request: request.into(), skills, answer: cx.pi.answer_later() });
        }
    }

    /// Returns the names of the skills that have just gone to pi.
    pub fn advance(&mut self, cx: &mut Context) -> Vec<String> {
        for (_, body) in self.0.iter_mut().flat_map(|expansion| &mut expansion.skills) {
            body.advance(&mut cx.pi);
        }
        let is_ready = |each: &mut Expansion| each.skills.iter().all(|(_, body)| body.outcome().is_some());
        self.0.extract_if(.., is_ready).flat_map(|expansion| expansion.send(&mut cx.ui)).collect()
    }
}

/// pi splits what follows a prompt template into arguments, which a skill's text would not survive.
fn is_template(prompt: &str, session: &Session) -> bool {
    let name = prompt.strip_prefix('/').and_then(|rest| rest.split(char::is_whitespace).next());
    name.is_some_and(|name| {
        session.facts.commands.iter().any(|command| command.kind == "prompt" && command.name == name)
    })
}

impl Expansion {
    fn send(self, ui: &mut Ui) -> Vec<String> {
        let (mut text, mut sent) = (self.command, Vec::new());
        for (name, body) in self.skills {
            match body.outcome() {
                Some(Ok(instructions)) => {
                    let (file, folder) = (body.path(), body.path().parent().unwrap_or(body.path()));
                    text += &format!("{BLOCK}{name}\" location=\"{}\">\n", file.display());
                    text += &format!("References are relative to {}.\n\n", folder.display());
                    text += &format!("{instructions}\n</skill>\n\n");
                    sent.push(name);
                }
                Some(Err(cause)) => ui.notify(Level::Warning, &format!("${name} was not expanded: {cause}")),
                None => {}
            }
        }
        if self.answer.send(EventResult::Transform { text: text + &self.request }).is_err() {
            for name in sent.drain(..) {
                ui.notify(
                    Level::Warning,
                    &format!("${name} was not expanded: its file took too long to read"),
                );
            }
        }
        sent
    }
}
