//! One thing that a form asks for, and the answer so far.

use crate::ui::field::Field;
use crate::ui::picker::Picker;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Control {
    Text,
    /// One of the options.
    Single,
    /// Any of the options.
    Multi,
}

pub struct Entry {
    pub label: String,
    /// Shown while it has the focus.
    pub note: String,
    /// Shown while it is empty.
    pub placeholder: String,
    /// Whether a choice can be left at none of its options.
    pub is_optional: bool,
    pub control: Control,
    pub options: Vec<String>,
    pub ticks: Vec<bool>,
    /// Its row after the options stands for none of them, and holds the field.
    pub picker: Picker,
    /// A text answer, or the user's own option.
    pub field: Field,
    initial: String,
}

impl Entry {
    /// `initial` is text, or one of the options.
    pub fn new(label: &str, control: Control, options: Vec<String>, initial: &str) -> Self {
        let mut entry = Self {
            label: label.into(),
            note: String::new(),
            placeholder: String::new(),
            is_optional: false,
            control,
            ticks: vec![false; options.len()],
            picker: Picker::new(vec![String::new(); options.len() + 1]),
            options,
            field: Field::default(),
            initial: initial.into(),
        };
        entry.set_text(initial);
        entry
    }

    /// The selected option, or else what is in the field.
    pub fn text(&self) -> &str {
        self.selected_option().unwrap_or(self.field.value())
    }

    pub fn set_text(&mut self, text: &str) {
        let option = self.options.iter().position(|option| option == text);
        self.picker.select(option.unwrap_or(self.options.len()));
        if self.control == Control::Text {
            self.field = Field::multiline(text);
        }
    }

    /// [`Entry::text`], if the user has changed it.
    pub fn changed_text(&self) -> Option<&str> {
        Some(self.text()).filter(|text| *text != self.initial)
    }

    /// What the user has written in the field.
    pub fn typed(&self) -> Option<&str> {
        Some(self.field.value()).filter(|value| *value != self.initial && !value.trim().is_empty())
    }

    pub(super) fn selected_option(&self) -> Option<&str> {
        self.options.get(self.picker.selected()?).map(String::as_str)
    }

    /// Whether typing goes to the field.
    pub(super) fn is_writing(&self) -> bool {
        self.selected_option().is_none()
    }

    pub(super) fn is_chosen(&self, row: usize) -> bool {
        match self.control {
            Control::Multi => self.ticks.get(row).copied().unwrap_or(!self.field.value().trim().is_empty()),
            _ => self.picker.selected() == Some(row),
        }
    }

    /// The chosen options, and then the user's own.
    pub fn answers(&self) -> Vec<&str> {
        let rows = self.options.iter().map(String::as_str).chain([self.field.value().trim()]).enumerate();
        rows.filter(|(row, text)| self.is_chosen(*row) && !text.is_empty()).map(|(_, text)| text).collect()
    }

    pub fn summary(&self) -> String {
        Some(self.answers().join(", "))
            .filter(|answer| !answer.is_empty())
            .unwrap_or_else(|| "(no answer)".into())
    }

    /// Goes to the next option or the one before, and past the end to none if it is optional.
    pub(super) fn cycle(&mut self, step: isize) {
        let count = self.options.len() + usize::from(self.is_optional);
        let at = self.picker.selected().filter(|at| *at < count);
        let next = at.map_or(step.min(0), |at| at as isize + step).rem_euclid(count as isize);
        self.picker.select(next as usize);
    }
}
