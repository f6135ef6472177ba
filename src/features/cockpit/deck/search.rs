//! `/` in the Deck: every page, command and setting in one list.

use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::text::{Line, Span};

use crate::api::Context;
use crate::api::views::Prompt;
use crate::base::text;
use crate::term::input::Input;
use crate::ui::draw;
use crate::ui::picker::Picker;
use crate::ui::view::{Hint, Outcome, View};

enum Target {
    Page(&'static str),
    Command { name: &'static str, usage: &'static str },
    Setting,
}

struct Hit {
    target: Target,
    name: String,
    about: String,
}

pub struct Search {
    hits: Vec<Hit>,
    picker: Picker,
}

impl Search {
    pub fn new(cx: &Context) -> Self {
        let registry = cx.registry();
        let pages = registry.pages.iter().map(|page| Hit {
            target: Target::Page(page.id),
            name: page.title.into(),
            about: page.about.into(),
        });
        let commands = registry.commands.iter().map(|command| Hit {
            target: Target::Command { name: command.name, usage: command.usage },
            name: format!("/{}", command.name),
            about: command.about.into(),
        });
        let leaves = cx.config.settings().schema().leaves().into_iter();
        let settings =
            leaves.map(|leaf| Hit { target: Target::Setting, about: leaf.about(), name: leaf.key });
        let hits: Vec<Hit> = pages.chain(commands).chain(settings).collect();
        Self {
            picker: Picker::new(hits.iter().map(|hit| format!("{} {}", hit.name, hit.about)).collect())
                .filtering(""),
            hits,
        }
    }
}

impl View<Context> for Search {
    fn draw(&mut self, area: Rect, buffer: &mut Buffer, cx: &mut Context) -> Option<Position> {
        let look = cx.ui.look();
        let about = self.picker.selected().map_or("", |index| &self.hits[index].about);
        let list = draw::with_note(buffer, area, draw::NOTE_ROWS, about, look.muted, &look);
        self.picker.draw(list, buffer, &look, |index, width| {
            let hit = &self.hits[index];
            let (kind, color) = match hit.target {
                Target::Page(_) => ("page", look.primary),
                Target::Command { .. } => ("command", look.secondary),
                Target::Setting => ("setting", look.dim),
            };
            let name = text::clip_start(&hit.name, usize::from(width).saturating_sub(9), look.ellipsis())
                .into_owned();
            Line::from(vec![draw::column(kind, 9, "", color), Span::styled(name, look.text)])
        })
    }

    fn input(&mut self, input: &Input, cx: &mut Context) -> Outcome {
        let outcome = self.picker.input(input).or_else(|index| {
            let hit = &self.hits[index];
            let run = |name: &str, args: &str, cx: &mut Context| {
                cx.ui.close_overlays();
                cx.run_command(name, args);
            };
            match hit.target {
                Target::Page(id) => cx.ui.show_page(id, ""),
                Target::Setting => cx.ui.show_page("settings", &hit.name),
                Target::Command { name, usage }
                    if !usage.contains('<') || usage.starts_with('[') && usage.ends_with(']') =>
                {
                    run(name, "", cx)
                }
                Target::Command { name, usage } => {
                    cx.ui.open(Prompt::overlay(&hit.name, usage, "", move |args, cx| {
                        run(name, args, cx);
                        Ok(())
                    }))
                }
            }
            Outcome::Handled
        });
        if self.picker.is_filtering() && !input.is("escape") { outcome } else { Outcome::Close }
    }

    fn hints(&self) -> Vec<Hint> {
        vec![("↑↓", "move"), ("enter", "choose"), ("esc", "back")]
    }
}
