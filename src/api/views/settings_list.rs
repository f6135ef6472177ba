//! Settings as a list: each value in force, where it came from, and a way to change it.

use anyhow::bail;
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::text::{Line, Span};
use serde_json::Value;

use super::Prompt;
use crate::api::Context;
use crate::base::text;
use crate::config::Origin;
use crate::term::input::Input;
use crate::ui::draw;
use crate::ui::picker::Picker;
use crate::ui::view::{Hint, Outcome, View};

struct Setting {
    key: String,
    about: String,
    default: Value,
    /// Its type's few values, if it has few.
    choices: Vec<Value>,
    takes_text: bool,
}

impl Setting {
    fn value<'a>(&'a self, cx: &'a Context) -> &'a Value {
        cx.config.settings().value(&self.key).unwrap_or(&self.default)
    }
}

pub struct SettingsList {
    settings: Vec<Setting>,
    /// What is cut from the start of keys.
    prefix: &'static str,
    picker: Picker,
}

impl SettingsList {
    /// The settings whose key `is_listed`. `query` is a key to select, or else text to filter by.
    pub fn new(prefix: &'static str, is_listed: fn(&str) -> bool, query: &str, cx: &Context) -> Self {
        let leaves = cx.config.settings().schema().leaves().into_iter().filter(|leaf| is_listed(&leaf.key));
        let mut settings: Vec<Setting> = leaves
            .map(|leaf| Setting {
                about: leaf.about(),
                default: leaf.default().clone(),
                choices: leaf.choices(),
                takes_text: leaf.allows("string"),
                key: leaf.key,
            })
            .collect();
        // Keys stay together by section, with the many options of segments last.
        settings.sort_by_key(|setting| {
            (setting.key.contains(".segmentOptions."), !setting.key.ends_with(".preset"))
        });
        let mut picker = Picker::new(settings.iter().map(|setting| setting.key.clone()).collect());
        match settings.iter().position(|setting| setting.key == query) {
            Some(exact) => picker.select(exact),
            None if query.is_empty() => {}
            None => picker = picker.filtering(query),
        }
        Self { settings, prefix, picker }
    }

    /// Steps through the choices where there are some, and otherwise asks for a value.
    fn change(setting: &Setting, cx: &mut Context) {
        if let Some(model) = cx.registry().model_settings.iter().find(|model| model.key == setting.key) {
            return model.choose("", cx);
        }
        let named: Vec<Value> =
            crate::api::reports::choices(&setting.key, cx).into_iter().map(Value::from).collect();
        let choices = if named.is_empty() { &setting.choices } else { &named };
        if !choices.is_empty()
            && (!named.is_empty() || !setting.takes_text || choices.iter().any(Value::is_string))
        {
            let next = choices.iter().position(|choice| choice == setting.value(cx)).map_or(0, |at| at + 1);
            return cx.config.set(&setting.key, Some(choices[next % choices.len()].clone()));
        }
        let (key, takes_text) = (setting.key.clone(), setting.takes_text);
        let current = Some(setting.value(cx)).filter(|value| !value.is_null()).map(shown).unwrap_or_default();
        cx.ui.open(Prompt::overlay(&setting.key, &setting.about, &current, move |typed, cx| {
            let as_json = typed.parse::<Value>().ok().filter(|value| !takes_text || value.is_boolean());
            let candidates = as_json.into_iter().chain([if typed.is_empty() && !takes_text {
                Value::Null
            } else {
                typed.into()
            }]);
            let mut objection = None;
            for value in candidates {
                match cx.config.settings().objection(&key, &value) {
                    Some(cause) => drop(objection.get_or_insert(cause)),
                    None => {
                        cx.config.set(&key, Some(value).filter(|value| !value.is_null()));
                        return Ok(());
                    }
                }
            }
            bail!("{}", objection.unwrap_or_default())
        }));
    }
}

fn shown(value: &Value) -> String {
    match value {
        Value::Null => "not set".into(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

impl View<Context> for SettingsList {
    fn draw(&mut self, area: Rect, buffer: &mut Buffer, cx: &mut Context) -> Option<Position> {
        let look = cx.ui.look();
        let about = self.picker.selected().map_or("", |index| &self.settings[index].about);
        let list = draw::with_note(buffer, area, draw::NOTE_ROWS, about, look.muted, &look);
        self.picker.draw(list, buffer, &look, |index, width| {
            let setting = &self.settings[index];
            let (origin, color) = match cx.config.settings().origin(&setting.key) {
                Origin::Default => ("default", look.muted),
                Origin::Imported => ("adopted", look.primary),
                Origin::Overruled => ("package", look.warning),
                Origin::Global => ("global", look.primary),
                Origin::Project => ("project", look.secondary),
            };
            let room = usize::from(width).saturating_sub(9);
            let key =
                text::clip_start(setting.key.trim_start_matches(self.prefix), room * 2 / 3, look.ellipsis());
            Line::from(vec![
                draw::column(&key, room * 2 / 3 + 1, "", look.text),
                draw::column(&shown(setting.value(cx)), room - room * 2 / 3, look.ellipsis(), color),
                Span::styled(format!(" {origin}"), look.dim),
            ])
        })
    }

    fn input(&mut self, input: &Input, cx: &mut Context) -> Outcome {
        if let Some(selected) = self.picker.selected().filter(|_| input.is("ctrl+r")) {
            cx.config.set(&self.settings[selected].key, None);
            return Outcome::Handled;
        }
        self.picker.input(input).or_else(|chosen| {
            Self::change(&self.settings[chosen], cx);
            Outcome::Handled
        })
    }

    fn hints(&self) -> Vec<Hint> {
        [("enter", "change"), ("ctrl+r", "reset")].into_iter().chain(self.picker.hint()).collect()
    }
}
