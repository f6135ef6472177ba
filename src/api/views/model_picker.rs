//! Choosing one of pi's models for a setting.

use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::text::Line;

use crate::api::{Context, Level};
use crate::base::pending::Pending;
use crate::base::text;
use crate::config::validate::suggest;
use crate::term::input::Input;
use crate::ui::frame;
use crate::ui::picker::Picker;
use crate::ui::view::{Outcome, View};

const NONE: &str = "none";

/// A setting whose value is `provider/id`.
#[derive(Clone, Copy)]
pub struct ModelSetting {
    pub key: &'static str,
    pub title: &'static str,
    /// What happens with no model.
    pub unset: &'static str,
    pub needs_vision: bool,
}

impl ModelSetting {
    /// Sets it to the model that `typed` names, with or without its provider. With nothing typed, shows a list.
    pub fn choose(self, typed: &str, cx: &mut Context) {
        if typed.is_empty() {
            // It opens before pi has named its models, so that no key meant for it reaches the editor.
            let (loading, loaded) = Pending::channel();
            self.list(cx, move |names, _| drop(loaded.send(names)));
            let picker = Picker::new(Vec::new()).filtering("");
            return cx.ui.open(Box::new(List { setting: self, loading, names: Vec::new(), picker }));
        }
        let typed = typed.to_lowercase();
        self.list(cx, move |names, cx| {
            let exact = names.iter().find(|name| name.to_lowercase() == typed);
            let has_id =
                |name: &&String| name.split_once('/').is_some_and(|(_, id)| id.to_lowercase() == typed);
            match (exact, &names.iter().filter(has_id).collect::<Vec<_>>()[..]) {
                (Some(name), _) | (None, &[name]) => self.set(name, cx),
                (None, several) => {
                    let kind = if self.needs_vision { "model that sees images" } else { "model" };
                    let text = match several {
                        [] => format!(
                            "pi has no {kind} called {typed:?}; {}",
                            suggest(&typed, names.iter().map(String::as_str).take(12))
                        ),
                        [first, ..] => format!("Several providers have {typed}; name one, as in {first}"),
                    };
                    cx.ui.notify(Level::Error, &text);
                }
            }
        });
    }

    fn list(self, cx: &mut Context, then: impl FnOnce(Vec<String>, &mut Context) + 'static) {
        cx.pi.list_models(move |models, cx| {
            let able =
                models.into_iter().filter(|(_, sees)| *sees || !self.needs_vision).map(|(model, _)| model);
            then(std::iter::once(NONE.into()).chain(able).collect(), cx);
        });
    }

    fn set(self, name: &str, cx: &mut Context) {
        cx.config.set(self.key, (name != NONE).then(|| name.into()));
        cx.ui.notify(
            Level::Info,
            &format!("{}: {}.", self.title, if name == NONE { self.unset } else { name }),
        );
    }
}

struct List {
    setting: ModelSetting,
    loading: Pending<Vec<String>>,
    names: Vec<String>,
    picker: Picker,
}

impl View<Context> for List {
    fn area(&self, screen: Rect) -> Rect {
        frame::centered(screen, 68, 16)
    }

    fn draw(&mut self, area: Rect, buffer: &mut Buffer, cx: &mut Context) -> Option<Position> {
        if let Some(names) = self.loading.take() {
            self.picker.set_items(names.clone());
            let current = cx
                .config
                .settings()
                .value(self.setting.key)
                .and_then(|value| names.iter().position(|name| value == name));
            current.into_iter().for_each(|current| self.picker.select(current));
            self.names = names;
        }
        let look = cx.ui.look();
        frame::draw(buffer, area, &[self.setting.title], &[("enter", "choose"), ("esc", "cancel")], &look);
        self.picker.draw(frame::inner(area), buffer, &look, |index, _| match index {
            0 => Line::styled(format!("{NONE}: {}", self.setting.unset), look.muted),
            _ => Line::styled(text::printable(&self.names[index]).into_owned(), look.text),
        })
    }

    fn input(&mut self, input: &Input, cx: &mut Context) -> Outcome {
        self.picker.input(input).or_else(|chosen| {
            self.setting.set(&self.names[chosen], cx);
            Outcome::Close
        })
    }
}
