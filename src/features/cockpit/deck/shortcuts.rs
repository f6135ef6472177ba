//! The page of our keys, on which a key is changed by pressing the new one.

use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::text::{Line, Span};
use serde_json::Value;

use crate::api::{Context, Finding, Severity, reports};
use crate::term::input::{Input, Key};
use crate::ui::draw;
use crate::ui::picker::Picker;
use crate::ui::view::{Hint, Outcome, View};

pub struct Shortcuts {
    picker: Picker,
    /// The shortcut that the next key is for.
    listening: Option<usize>,
    refusal: Option<String>,
}

impl Shortcuts {
    pub fn new(cx: &Context) -> Self {
        let names = cx
            .registry()
            .shortcuts
            .iter()
            .map(|shortcut| format!("{} {}", shortcut.about, shortcut.name))
            .collect();
        Self { picker: Picker::new(names), listening: None, refusal: None }
    }
}

/// Taking another shortcut's key would leave that one with none.
fn unused(key: Key, index: usize, cx: &Context) -> Result<Key, String> {
    let registry = cx.registry();
    let mut others = registry.shortcuts.iter().enumerate().filter(|(other, _)| *other != index);
    match others.find(|(_, other)| cx.keyboard.key(other.name) == Some(key)) {
        Some((_, owner)) => Err(format!("{key} belongs to {}: change or unbind that first", owner.name)),
        None => Ok(key),
    }
}

fn setting(index: usize, cx: &Context) -> String {
    format!("powerlineShortcuts.{}", cx.registry().shortcuts[index].name)
}

impl View<Context> for Shortcuts {
    fn draw(&mut self, area: Rect, buffer: &mut Buffer, cx: &mut Context) -> Option<Position> {
        let (look, registry, findings) = (cx.ui.look(), cx.registry(), reports::findings(cx));
        let conflict = |index: usize| -> Option<&Finding> {
            let key = setting(index, cx);
            let is_about = |text: &str| text.split([' ', ':']).any(|word| word == key);
            findings.iter().find(|finding| finding.severity > Severity::Note && is_about(&finding.text))
        };
        let (note, color) = match (&self.refusal, self.picker.selected()) {
            (Some(refusal), _) => (refusal.clone(), look.error),
            (_, Some(index)) => match conflict(index) {
                Some(found) => (found.text.clone(), look.warning),
                None => (format!("{} ({})", registry.shortcuts[index].about, setting(index, cx)), look.muted),
            },
            _ => (String::new(), look.muted),
        };
        let list = draw::with_note(buffer, area, draw::NOTE_ROWS, &note, color, &look);
        self.picker.draw(list, buffer, &look, |index, _| {
            let shortcut = &registry.shortcuts[index];
            let (key, color) = match cx.keyboard.key(shortcut.name) {
                _ if self.listening == Some(index) => ("press a key".into(), look.secondary),
                Some(key) => (key.to_string(), look.primary),
                None => ("none".into(), look.dim),
            };
            let mark = Span::styled(if conflict(index).is_some() { "! " } else { "" }, look.warning);
            Line::from(vec![draw::column(&key, 18, "", color), mark, Span::styled(shortcut.about, look.text)])
        })
    }

    fn input(&mut self, input: &Input, cx: &mut Context) -> Outcome {
        self.refusal = None;
        if let Some(index) = self.listening.take() {
            match input {
                Input::Key(key) if !input.is("escape") && !input.is("ctrl+c") => {
                    match key.bindable().and_then(|key| unused(key, index, cx)) {
                        Ok(key) => cx.config.set(&setting(index, cx), Some(key.to_string().into())),
                        Err(cause) => self.refusal = Some(cause),
                    }
                }
                _ => {}
            }
            return Outcome::Handled;
        }
        match self.picker.selected() {
            Some(index) if input.is("ctrl+r") => cx.config.set(&setting(index, cx), None),
            Some(index) if input.is("ctrl+x") => cx.config.set(&setting(index, cx), Some(Value::Null)),
            _ => {
                return self.picker.input(input).or_else(|index| {
                    self.listening = Some(index);
                    Outcome::Handled
                });
            }
        }
        Outcome::Handled
    }

    fn hints(&self) -> Vec<Hint> {
        vec![("enter", "change"), ("ctrl+x", "unbind"), ("ctrl+r", "reset")]
    }
}
