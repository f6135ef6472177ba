//! The questions of one call, as the entries of a form, and the result that their answers make.

use anyhow::{Result, ensure};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::api::ToolOutput;
use crate::api::views::form::{Control, Entry};

const MOST_QUESTIONS: usize = 20;
const MOST_OPTIONS: usize = 100;
const LONGEST_TEXT: usize = 10_000;

#[derive(Deserialize, JsonSchema)]
pub struct Params {
    questions: Vec<Question>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Kind {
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

/// Each question's id, and its entry.
pub fn entries(Params { questions }: Params) -> Result<(Vec<String>, Vec<Entry>)> {
    ensure!(
        (1..=MOST_QUESTIONS).contains(&questions.len()),
        "questions must hold from 1 to {MOST_QUESTIONS}."
    );
    questions.into_iter().enumerate().map(|(index, question)| entry(index, question)).collect()
}

fn entry(
    index: usize,
    Question { id, kind, question, options, default }: Question,
) -> Result<(String, Entry)> {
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
    ensure!(kind == Kind::Text || !options.is_empty(), "questions[{index}] is a choice, and has no options.");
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
    let selected = ticks.iter().position(|is_ticked| *is_ticked && kind == Kind::Single).unwrap_or(0);
    let mut entry = match kind {
        Kind::Text => Entry::new(&question, Control::Text, options, &default),
        Kind::Single => Entry::new(&question, Control::Single, options, ""),
        Kind::Multi => Entry::new(&question, Control::Multi, options, ""),
    };
    entry.ticks = ticks;
    entry.picker.select(selected);
    Ok((id.unwrap_or_else(|| (index + 1).to_string()), entry))
}

pub fn answered(ids: &[String], entries: &[Entry]) -> ToolOutput {
    let lines: Vec<_> =
        entries.iter().map(|entry| format!("{}: {}", entry.label.trim(), entry.summary())).collect();
    let answer = |(id, entry): (&String, &Entry)| {
        let value: Value = if entry.control == Control::Multi {
            entry.answers().into()
        } else {
            entry.answers().concat().into()
        };
        json!({ "id": id, "value": value })
    };
    ToolOutput::text(lines.join("\n"))
        .details(json!({ "answers": ids.iter().zip(entries).map(answer).collect::<Value>() }))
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
            entries(params).err().map(|error| error.to_string())
        };
        assert_eq!(refusal(20, 100, 10_000), None);
        assert_eq!(refusal(21, 2, 1).unwrap(), "questions must hold from 1 to 20.");
        assert_eq!(refusal(1, 101, 1).unwrap(), "questions[0] has more than 100 options.");
        assert_eq!(refusal(1, 2, 10_001).unwrap(), "questions[0] has a text of more than 10000 bytes.");
    }
}
