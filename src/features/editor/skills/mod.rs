//! Skills: finding, checking, writing and counting the skills that pi loads. See docs/skills.md.

mod body;
mod catalog;
mod counts;
mod diagnosis;
mod doctor;
mod evidence;
mod inline;
mod insert;
mod library;
mod mentions;
mod panes;
mod preview;
mod scaffold;
mod uses;

use anyhow::Result;

use self::doctor::Doctor;
use self::inline::{Inline, InlineSettings};
use self::library::Library;
use self::scaffold::Scaffold;
use self::uses::Uses;
use crate::api::views::Tabs;
use crate::api::{Completion, Context, Declare, Event, Feature, Finding, Page, Severity};
use crate::pi::protocol::PiEvent;

const PAGE: &str = "skills";
const DOCTOR: &str = "doctor";
const NEW: &str = "new";

#[derive(Default)]
pub struct Skills {
    inline: Inline,
    uses: Uses,
    scaffold: Scaffold,
    /// Changes whenever pi's list may have.
    revision: u64,
    /// The page is being opened by the command, and not from within the Deck.
    starts_in_filter: bool,
}

impl Feature for Skills {
    fn declare(declare: &mut Declare<Self>) {
        let about = "Find and insert a skill, check them all, or write a new one";
        declare.command("skills [query | doctor | new [name] [template]]", about, Self::run).completion(
            |_, typed, _| match typed.trim_start().split_once(' ') {
                Some((NEW, args)) => scaffold::completions(args),
                _ => vec![
                    Completion::new(DOCTOR, "What is wrong with each skill, and what it costs"),
                    Completion::new(NEW, "Write a skill from a template"),
                ],
            },
        );
        declare.page(PAGE, "Skills", 'k', about, Self::open);
        declare.settings::<InlineSettings>(InlineSettings::KEY);
        declare.check(|skills, _| {
            skills.uses.failure.iter().map(|failure| Finding::new(Severity::Note, PAGE, failure)).collect()
        });
    }

    fn handle(&mut self, event: &Event, cx: &mut Context) {
        match event {
            Event::Facts => self.revision += 1,
            Event::Pi(event) => {
                self.uses.follow(event, cx);
                // What another extension sends is not the user's writing.
                if let PiEvent::Input { text, source } = event
                    && source != "extension"
                {
                    self.inline.begin(text, cx);
                }
            }
            Event::Wake => self.inline.advance(cx).iter().for_each(|name| self.uses.count(name, cx)),
            _ => {}
        }
    }
}

impl Skills {
    fn run(&mut self, args: &str, cx: &mut Context) -> Result<()> {
        if let [NEW, words @ ..] = &args.split_whitespace().collect::<Vec<_>>()[..] {
            return self.scaffold.run(words, cx);
        }
        self.starts_in_filter = args != DOCTOR;
        cx.ui.show_page(PAGE, args);
        Ok(())
    }

    fn open(&mut self, argument: &str, cx: &mut Context) -> Page {
        let (tab, query) = if argument == DOCTOR { (DOCTOR, "") } else { ("", argument) };
        let is_filtering = std::mem::take(&mut self.starts_in_filter) || !query.is_empty();
        let library = Library::new(is_filtering.then_some(query), self.revision, cx);
        Tabs::page(vec![("Library", Box::new(library)), ("Doctor", Box::new(Doctor::default()))], tab)
    }
}
