//! The questions of one call, and the answers so far.

use anyhow::{Result, ensure};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::api::ToolOutput;
use crate::ui::field::Field;
use crate::ui::picker::Picker;

const MOST_QUESTIONS: usize = 20;
const MOST_OPTIONS: usize = 100;
const LONGEST_TEXT: usize = 10_000;

#[derive(Deserialize, JsonSchema)]
pub struct Params {
    questions: Vec<Question>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Text,
    Single,
    Multi,
}

#[derive(Deserialize, JsonSchema)]
struct Question {
    id: Option<String>,
    #[serde(rename = "type")]
    kind: Kind,
    question: String,
    /// For single and multi. "Other" is added.
    options: Option<Vec<String>>,
    /// For multi, comma-separated
    default: Option<String>,
}

pub struct Step {
    id: String,
    pub kind: Kind,
    pub question: String,
    /// The row after them is the user's own.
    pub options: Vec<String>,
    pub ticks: Vec<bool>,
    pub picker: Picker,
    /// A text answer, or the user's own option.
    pub field: Field,
    /// What the field started with.
    offered: String,
}

pub fn steps(Params { questions }: Params) -> Result<Vec<Step>> {
    ensure!(
        (1..=MOST_QUESTIONS).contains(&questions.len()),
        "questions must hold from 1 to {MOST_QUESTIONS}."
    );
    questions.into_iter().enumerate().map(|(index, question)| Step::new(index, question)).collect()
}

impl Step {
    fn new(index: usize, Question { id, kind, question, options, default }: Question) -> Result<Self> {
        let (given, default) =
            (options.filter(|_| kind != Kind::Text).unwrap_or_default(), default.unwrap_or_default());
        ensure!(!question.trim().is_empty(), "questions[{index}].question is empty.");
        ensure!(given.len() <= MOST_OPTIONS, "questions[{index}] has more than {MOST_OPTIONS} options.");
        ensure!(
            given.iter().chain([&question, &default]).all(|text| text.len() <= LONGEST_TEXT),
            "questions[{index}] has a text of more than {LONGEST_TEXT} bytes."
        );
        let mut options: Vec<String> = Vec::new();
        for option in given.iter().map(|option| option.trim()) {
            if !option.is_empty()
                && !option.eq_ignore_ascii_case("other")
                && !options.iter().any(|known| known == option)
            {
                options.push(option.into());
            }
        }
        ensure!(
            kind == Kind::Text || !options.is_empty(),
            "questions[{index}] is a choice, and has no options."
        );
        // An option may have commas of its own.
        let listed = |text: &str| {
            format!(",{},", text.to_lowercase().split(',').map(str::trim).collect::<Vec<_>>().join(","))
        };
        let defaults = listed(&default);
        let is_default = |option: &String| match kind {
            Kind::Multi => defaults.contains(&listed(option)),
            _ => defaults == listed(option),
        };
        let ticks: Vec<bool> = options.iter().map(is_default).collect();
        let mut picker = Picker::new(vec![String::new(); options.len() + 1]);
        picker.select(ticks.iter().position(|is_ticked| *is_ticked && kind == Kind::Single).unwrap_or(0));
        let offered = if kind == Kind::Text { default } else { String::new() };
        let field = if kind == Kind::Text { Field::multiline(&offered) } else { Field::default() };
        Ok(Self {
            id: id.unwrap_or_else(|| (index + 1).to_string()),
            kind,
            question,
            options,
            ticks,
            picker,
            field,
            offered,
        })
    }

    /// Whether typing goes to the field.
    pub fn is_writing(&self) -> bool {
        self.picker.selected() == Some(self.options.len())
    }

    pub fn answers(&self) -> Vec<&str> {
        let is_chosen = |index: &usize| match self.kind {
            Kind::Multi => self.ticks[*index],
            _ => self.picker.selected() == Some(*index),
        };
        let own = Some(self.field.value().trim())
            .filter(|own| !own.is_empty() && (self.kind == Kind::Multi || self.is_writing()));
        (0..self.options.len()).filter(is_chosen).map(|index| &*self.options[index]).chain(own).collect()
    }

    /// What the user has written here.
    pub fn typed(&self) -> Option<&str> {
        Some(self.field.value()).filter(|value| *value != self.offered && !value.trim().is_empty())
    }

    pub fn summary(&self) -> String {
        Some(self.answers().join(", "))
            .filter(|answer| !answer.is_empty())
            .unwrap_or_else(|| "(no answer)".into())
    }
}

pub fn answered(steps: &[Step]) -> ToolOutput {
    let lines: Vec<_> =
        steps.iter().map(|step| format!("{}: {}", step.question.trim(), step.summary())).collect();
    let entry = |step: &Step| {
        let value: Value =
            if step.kind == Kind::Multi { step.answers().into() } else { step.answers().concat().into() };
        json!({ "id": step.id, "value": value })
    };
    ToolOutput::text(lines.join("\n"))
        .details(json!({ "answers": steps.iter().map(entry).collect::<Value>() }))
}

pub fn cancelled() -> ToolOutput {
    ToolOutput::text("The user closed the questions without answering.").details(json!({ "cancelled": true }))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_form_past_a_limit_is_refused() {
        let refusal = |questions: usize, options: usize, length: usize| {
            let options: Vec<String> = (0..options).map(|at| at.to_string()).collect();
            let question = json!({ "type": "single", "question": "q".repeat(length), "options": options });
            let params = Params::deserialize(json!({ "questions": vec![question; questions] })).unwrap();
            steps(params).err().map(|error| error.to_string())
        };
        assert_eq!(refusal(20, 100, 10_000), None);
        assert_eq!(refusal(21, 2, 1).unwrap(), "questions must hold from 1 to 20.");
        assert_eq!(refusal(1, 101, 1).unwrap(), "questions[0] has more than 100 options.");
        assert_eq!(refusal(1, 2, 10_001).unwrap(), "questions[0] has a text of more than 10000 bytes.");
    }
}
