//! The Deck's Guardrails page: each layer's state, the log, the switches and the repairs.

use ratatui::text::{Line, Span};

use super::{Guardrails, SWITCHES};
use crate::api::pipeline::Outcome;
use crate::api::pipeline::settings::items;
use crate::api::views::{self, Report, SettingsList, Tabs};
use crate::api::{Context, Page};
use crate::base::text;
use crate::ui::draw;

pub fn open(tab: &str, cx: &Context) -> Page {
    let switches = SettingsList::new(
        "wishcraft.",
        |key| key.strip_prefix("wishcraft.").is_some_and(|name| SWITCHES.contains(&name)),
        "",
        cx,
    );
    let report = |lines: fn(&Guardrails, u16, &Context) -> Vec<Line<'static>>| {
        Report::page(move |width, cx| lines(&cx.state::<Guardrails>().borrow(), width, cx))
    };
    Tabs::page(
        vec![("State", report(state)), ("Switches", Box::new(switches)), ("Repairs", report(repairs))],
        tab,
    )
}

fn state(guardrails: &Guardrails, width: u16, cx: &Context) -> Vec<Line<'static>> {
    let (look, config) = (cx.ui.look(), cx.pipeline.settings());
    let (switches, rulebook) = (&config.switches, &config.rulebook);
    let hooks: usize =
        rulebook.hooks.as_object().into_iter().flatten().map(|(_, groups)| items(groups).len()).sum();
    let counted = |count: usize, what: &str| {
        if count == 0 {
            format!("on, with no {what}s")
        } else {
            format!("on, with {count} {what}{}", if count == 1 { "" } else { "s" })
        }
    };
    let guard = if switches.guard_allow.is_empty() {
        "on".into()
    } else {
        format!("on, and allows {}", switches.guard_allow.join(", "))
    };
    let layers = [
        ("Repairs", switches.repairs_enabled, "on".into()),
        ("Policy", switches.policy_enabled, counted(items(&rulebook.policy).len(), "rule")),
        ("Hooks", switches.hooks_enabled, counted(hooks, "hook")),
        ("Guard", switches.guard_enabled, guard),
        ("Redaction", switches.redaction_enabled, "on".into()),
        ("Injection", switches.injection_warnings, "on".into()),
        ("Read hints", switches.read_hints, "on".into()),
    ];
    let mut lines = Vec::new();
    for (label, is_on, state) in layers {
        let (state, color) = if is_on { (state, look.success) } else { ("off".into(), look.warning) };
        lines.extend(views::fact(label, &text::printable(&state), color, width, &look));
    }
    for fault in config.unreadable.iter().chain(&guardrails.faults) {
        lines.extend(views::fact("Broken", fault, look.error, width, &look));
    }
    for name in &guardrails.unguarded {
        lines.extend(views::fact("Unguarded", name, look.warning, width, &look));
    }
    views::heading(&mut lines, "Decisions", &look);
    lines.extend(
        guardrails.log.is_empty().then(|| Line::styled("Nothing has been stopped or changed.", look.muted)),
    );
    for decision in &guardrails.log {
        let color = match decision.outcome {
            outcome if outcome.is_denial() => look.error,
            Outcome::Warned | Outcome::Allowed => look.warning,
            _ => look.secondary,
        };
        let age = text::duration(cx.clock.wall().duration_since(decision.at).unwrap_or_default());
        lines.push(Line::from(vec![
            draw::column(&age, 7, "", look.muted),
            draw::column(&decision.outcome.word(), 9, "", color),
            Span::styled(
                format!("{}: {}  ", decision.layer.name(), text::printable(&decision.rule)),
                look.primary,
            ),
            Span::styled(text::printable(&decision.subject).into_owned(), look.text),
        ]));
    }
    lines
}

fn repairs(guardrails: &Guardrails, _: u16, cx: &Context) -> Vec<Line<'static>> {
    let look = cx.ui.look();
    if guardrails.repairs.is_empty() {
        return vec![Line::styled("No tool input has needed a repair.", look.muted)];
    }
    let rows = guardrails.repairs.iter().map(|((tool, repair), count)| {
        Line::from(vec![
            Span::styled(format!("{count:>5}  "), look.primary),
            draw::column(repair, 26, "", look.text),
            Span::styled(text::printable(tool).into_owned(), look.muted),
        ])
    });
    rows.collect()
}
