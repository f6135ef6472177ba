use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::api::Context;
use crate::api::segment::{Priority, Reading, SegmentSpec};
use crate::pi::session::Session;
use crate::ui::look::Look;
use crate::ui::theme::Role;

/// The API of a model that routes each request to another.
const VIRTUAL_API: &str = "pi-virtual";

#[derive(Default, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct Options {
    /// The model's name, or `provider/id`.
    display: Display,
    /// Put the thinking level after the model.
    show_thinking_level: bool,
}

#[derive(Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
enum Display {
    #[default]
    Name,
    Qualified,
}

pub fn segments() -> Vec<SegmentSpec> {
    let is_experimental = std::env::var_os("PI_EXPERIMENTAL").is_some_and(|value| value == "1");
    vec![
        SegmentSpec::new(
            "model",
            "The model, its provider when there are several, and where a router sent the last request",
            move |options: Options| {
                move |look: &Look, cx: &mut Context| model(&options, is_experimental, look, cx)
            },
        )
        .icon("\u{f2db}", "", "")
        .priority(Priority::Vital),
        SegmentSpec::plain("thinking", "The thinking level, for a model that reasons", |_, cx| {
            thinking(cx.session()).map(|level| Reading::of(level.to_owned(), role_of(level)))
        })
        .icon("\u{f0eb}", "think", "think"),
    ]
}

fn role_of(level: &str) -> Role {
    match level {
        "minimal" => Role::ThinkingMinimal,
        "low" => Role::ThinkingLow,
        "medium" => Role::ThinkingMedium,
        _ => Role::Thinking,
    }
}

fn thinking(session: &Session) -> Option<&str> {
    let facts = &session.facts;
    facts.thinking.as_deref().filter(|_| facts.model.as_ref().is_some_and(|model| model.reasoning))
}

fn model(options: &Options, is_experimental: bool, look: &Look, cx: &Context) -> Option<Reading> {
    let session = cx.session();
    let Some(model) = session.facts.model.as_ref() else {
        return Some(Reading::of("no model", look.warning));
    };
    let mut reading = match options.display {
        Display::Qualified => {
            Reading::default().and(Priority::Normal, format!("{}/", model.provider), Role::Model)
        }
        Display::Name => Reading::default(),
    };
    let name =
        if options.display == Display::Qualified || model.name.is_empty() { &model.id } else { &model.name };
    reading = reading.and(Priority::Vital, name.clone(), Role::Model);
    if options.display == Display::Name && session.facts.provider_count > Some(1) {
        reading = reading.and(Priority::Normal, format!(" ({})", model.provider), look.muted);
    }
    if let Some((_, routed)) = session.last_answer.as_ref().filter(|_| model.api == VIRTUAL_API) {
        reading = reading.and(Priority::High, format!(" {} {routed}", look.pick("→", "->")), Role::Model);
    }
    if let Some(level) = thinking(cx.session()).filter(|_| options.show_thinking_level) {
        reading = reading.and(Priority::Normal, format!("{}{level}", look.dot()), role_of(level));
    }
    Some(reading.and(Priority::Normal, if is_experimental { " xp" } else { "" }, look.warning))
}
