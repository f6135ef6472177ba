use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::api::Context;
use crate::api::segment::{Priority, Reading, SegmentSpec};
use crate::base::text;
use crate::ui::look::Look;
use crate::ui::theme::Role;

#[derive(Default, Deserialize, Serialize, JsonSchema)]
#[serde(default)]
struct Options {
    /// A gauge, the percentage and the window's size, or only the percentage.
    format: Format,
}

#[derive(Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
enum Format {
    #[default]
    Full,
    Percent,
}

pub fn segments() -> Vec<SegmentSpec> {
    vec![
        SegmentSpec::new(
            "context_pct",
            "How full the context is: a warning above 70%, an error above 90%, `?` when unknown",
            |options: Options| move |look: &Look, cx: &mut Context| used(&options, look, cx),
        )
        .options_key("context")
        .priority(Priority::Vital),
        SegmentSpec::plain("context_total", "The size of the context window", |_, cx| {
            Some(Reading::of(text::count(cx.session().facts.context?.context_window as u64), Role::Context))
        })
        .icon("\u{f0e4}", "window", "window")
        .priority(Priority::Trivia),
    ]
}

fn used(options: &Options, look: &Look, cx: &Context) -> Option<Reading> {
    let context = cx.session().facts.context?;
    let role = [Role::Context, Role::ContextWarn, Role::ContextError][context.pressure() as usize];
    if options.format == Format::Percent {
        return Some(Reading::of(
            context.percent.map_or("?%".into(), |percent| format!("{percent:.0}%")),
            role,
        ));
    }
    let [full, empty] = look.meter(context.percent.unwrap_or(0.0) / 100.0, 6);
    let compacts = cx.config.settings().value("compaction.enabled").is_none_or(|enabled| enabled != false);
    let gauge =
        Reading::default().and(Priority::Low, full, role).and(Priority::Low, format!("{empty} "), look.dim);
    let reading = gauge.and(
        Priority::Vital,
        context.percent.map_or("?%".into(), |percent| format!("{percent:.1}%")),
        role,
    );
    let reading =
        reading.and(Priority::Normal, format!("/{}", text::count(context.context_window as u64)), look.muted);
    Some(reading.and(Priority::Low, if compacts { " auto" } else { "" }, look.dim))
}
