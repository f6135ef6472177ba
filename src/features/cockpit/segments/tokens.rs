use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::api::Context;
use crate::api::segment::{Priority, Reading, SegmentSpec};
use crate::base::text;
use crate::pi::session::Session;
use crate::ui::look::Look;
use crate::ui::theme::Role;

#[derive(Default, Deserialize, Serialize, JsonSchema)]
#[serde(default)]
struct CacheOptions {
    /// The tokens read from the cache, the last answer's hit rate, or both.
    format: CacheFormat,
}

#[derive(Default, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
enum CacheFormat {
    Tokens,
    Percent,
    #[default]
    Both,
}

pub fn segments() -> Vec<SegmentSpec> {
    let segments = [
        SegmentSpec::plain("token_in", "The session's input tokens", |_, cx| count(cx.session().spent.input))
            .icon("\u{f062}", "↑", "in"),
        SegmentSpec::plain("token_out", "The session's output tokens", |_, cx| {
            count(cx.session().spent.output)
        })
        .icon("\u{f063}", "↓", "out"),
        SegmentSpec::plain("token_total", "All the session's tokens, cache included", |_, cx| {
            count(cx.session().spent.tokens())
        })
        .icon("\u{f1c0}", "Σ", "tok")
        .priority(Priority::Low),
        SegmentSpec::new(
            "cache_read",
            "Tokens read from the cache, and the hit rate",
            |options: CacheOptions| move |_: &Look, cx: &mut Context| cache_read(&options, cx.session()),
        )
        .icon("\u{f1da}", "cache", "cache"),
        SegmentSpec::plain("cache_write", "Tokens written to the cache", |_, cx| {
            count(cx.session().spent.cache_write)
        })
        .icon("\u{f0c7}", "wrote", "wrote")
        .priority(Priority::Low),
    ];
    segments.map(|segment| segment.page(crate::api::pages::USAGE)).into()
}

fn count(tokens: u64) -> Option<Reading> {
    (tokens > 0).then(|| Reading::of(text::count(tokens), Role::Tokens))
}

fn cache_read(options: &CacheOptions, session: &Session) -> Option<Reading> {
    let tokens = count(session.spent.cache_read)?;
    let rate = session.last_answer.as_ref().and_then(|(spent, _)| spent.hit_rate());
    Some(match (&options.format, rate) {
        (CacheFormat::Percent, rate) => Reading::of(format!("{:.0}%", rate?), Role::Tokens),
        (CacheFormat::Both, Some(rate)) => tokens.and(Priority::Low, format!(" ({rate:.0}%)"), Role::Tokens),
        _ => tokens,
    })
}
