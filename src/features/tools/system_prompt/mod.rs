//! A system prompt that is small, and the same at each launch. See docs/tokens.md.

mod subfolders;

use std::path::PathBuf;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::subfolders::Subfolders;
use crate::api::{Context, Declare, Event, Feature, SystemPrompt};
use crate::base::store;
use crate::pi::protocol::PiEvent;

const DOCS_SKILL: &str = include_str!("pi-docs.md");
const DOCS_ABOUT: &str =
    "The manual of pi, this harness: its settings, extensions, SDK, themes, skills and TUI.";
const TERSE: &str = "Lead with the answer or the result. Leave out greetings, praise, restating the request, \
    narrating what you are about to do, closing summaries and offers of more. Use the fewest words that stay \
    exact, and a list only for things that are a list. Never shorten code, commands, error text or warnings.";

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct Settings {
    /// Sort tools, guidelines and skills, so that a provider's cache outlasts a launch.
    sorted: bool,
    /// Move pi's notes on its own manual out of the prompt, into a `pi-docs` skill.
    docs_skill: bool,
    /// Ask the model for short answers.
    terse: bool,
    /// Add a subfolder's AGENTS.md or CLAUDE.md when a file under it is first read or changed.
    subfolder_context: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self { sorted: true, docs_skill: true, terse: false, subfolder_context: true }
    }
}

#[derive(Default)]
pub struct Prompt {
    settings: Settings,
    subfolders: Arc<Subfolders>,
}

impl Feature for Prompt {
    fn declare(declare: &mut Declare<Self>) {
        declare.settings::<Settings>("wishcraft.prompt");
    }

    fn handle(&mut self, event: &Event, cx: &mut Context) {
        match event {
            Event::Prompt(prompt) => return self.shape(&mut prompt.borrow_mut(), cx),
            Event::Settings => {
                self.settings = cx.config.settings().get("wishcraft.prompt");
                cx.pi.want(|wants| wants.sorted_tools = self.settings.sorted);
            }
            Event::Pi(PiEvent::SessionStart { .. } | PiEvent::SessionTree { .. }) => {
                self.subfolders = Subfolders::after(cx.session().facts.session_file.clone()).into()
            }
            Event::Pi(PiEvent::SessionCompact) => self.subfolders = Arc::default(),
            _ => return,
        }
        let is_on = self.settings.subfolder_context && cx.env.args.has_context_files;
        cx.pipeline.set_step(is_on.then(|| self.subfolders.clone()));
    }
}

impl Prompt {
    fn shape(&self, prompt: &mut SystemPrompt, cx: &mut Context) {
        let can_read = prompt.selected_tools.iter().any(|tool| tool == "read" || tool == "bash");
        if self.settings.docs_skill
            && can_read
            && prompt.custom_prompt.is_none()
            && let Some(file) = docs_skill(cx)
        {
            prompt.add_skill("pi-docs", DOCS_ABOUT, &file);
            // An empty section would leave pi's in place.
            prompt.sections.insert("docs".into(), "See the pi-docs skill.".into());
        }
        if self.settings.terse {
            prompt.sections.insert("response_style".into(), TERSE.into());
        }
        if self.settings.sorted {
            prompt.prompt_guidelines.sort();
            prompt.skills.sort_by(|a, b| a["name"].as_str().cmp(&b["name"].as_str()));
        }
    }
}

/// It names this pi's folder, so each installation has its own.
fn docs_skill(cx: &Context) -> Option<PathBuf> {
    let package = cx.session().package_dir.to_str()?;
    let file = cx
        .env
        .paths
        .cache
        .join(format!("pi-docs/{:04x}/SKILL.md", xxhash_rust::xxh3::xxh3_64(package.as_bytes()) as u16));
    let text = DOCS_SKILL.replace("{about}", DOCS_ABOUT).replace("{package}", package);
    store::refresh(&file, text.as_bytes()).ok().map(|()| file)
}
