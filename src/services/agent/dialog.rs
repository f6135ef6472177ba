//! An agent's question for the user.

use serde_json::{Value, json};

use super::Handle;
use super::records::string;
use crate::base::runtime::CancellationToken;
use crate::base::text;
use crate::pi::briefing::Query;

#[derive(Clone, Debug, PartialEq)]
pub enum DialogKind {
    /// One of the query's answers.
    Choice,
    /// No or yes, in that order.
    Consent,
    Text {
        initial: String,
        is_multiline: bool,
    },
}

/// A question for the user. It can be sent to any thread; dropped unanswered, it is refused.
pub struct Dialog {
    pub query: Query,
    pub kind: DialogKind,
    /// Set when the agent no longer waits for the answer.
    pub until: CancellationToken,
    response: Value,
    handle: Handle,
}

impl Dialog {
    /// `None` for a request that needs no answer.
    pub(super) fn of(request: &Value, handle: &Handle) -> Option<Self> {
        let whole = string(&request["title"]);
        let (title, rest) = whole.trim().split_once('\n').unwrap_or((&whole, ""));
        let mut query = Query {
            title: text::headline(title),
            subject: rest.trim_matches('\n').into(),
            ..Query::default()
        };
        let plain = |answer: &str| (answer.to_owned(), String::new());
        let kind = match request["method"].as_str()? {
            "select" => {
                query.answers = request["options"]
                    .as_array()
                    .into_iter()
                    .flatten()
                    .filter_map(Value::as_str)
                    .map(plain)
                    .collect();
                query = Query::from_title(&whole).unwrap_or(query);
                DialogKind::Choice
            }
            "confirm" => {
                query.reasons.extend(request["message"].as_str().map(String::from));
                query.answers = ["No", "Yes"].map(plain).into();
                DialogKind::Consent
            }
            method @ ("input" | "editor") => {
                query.reasons.extend(request["placeholder"].as_str().map(String::from));
                DialogKind::Text { initial: string(&request["prefill"]), is_multiline: method == "editor" }
            }
            _ => return None,
        };
        let response = json!({ "type": "extension_ui_response", "id": request["id"] });
        Some(Self { query, kind, until: CancellationToken::default(), response, handle: handle.clone() })
    }

    pub fn choose(mut self, index: usize) {
        match (&self.kind, self.query.answers.get(index)) {
            (DialogKind::Consent, Some(_)) => self.response["confirmed"] = (index == 1).into(),
            (DialogKind::Choice, Some((answer, _))) => self.response["value"] = answer.as_str().into(),
            _ => {}
        }
    }

    pub fn write(mut self, text: &str) {
        self.response["value"] = text.into();
    }
}

impl Drop for Dialog {
    fn drop(&mut self) {
        if self.response["value"].is_null() && self.response["confirmed"].is_null() {
            self.response["cancelled"] = true.into();
        }
        self.handle.answer(self.response.take());
    }
}
