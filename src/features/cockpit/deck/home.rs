//! The Deck's first page: the live session.

use ratatui::text::{Line, Span};

use super::Deck;
use crate::api::views::{Report, fact, heading};
use crate::api::{Context, Page, reports};
use crate::base::{paths, text};
use crate::pi::session::Session;
use crate::ui::look::Look;

pub fn page() -> Page {
    Report::page(lines)
}

fn lines(width: u16, cx: &mut Context) -> Vec<Line<'static>> {
    let (look, more_facts, glances) = (cx.ui.look(), reports::facts(cx), reports::glances(cx));
    let (session, dot) = (cx.session(), look.dot());
    let facts = &session.facts;
    let mut lines = Vec::new();
    let add = |lines: &mut Vec<Line<'static>>, label: &str, value: &str| {
        lines.extend(fact(label, value, look.text, width, &look))
    };

    heading(&mut lines, "Session", &look);
    let model = facts.model.as_ref().map_or("none: use /login or /model".into(), |model| {
        let thinking =
            facts.thinking.as_ref().filter(|_| model.reasoning).map(|level| format!("{dot}thinking {level}"));
        format!("{}{dot}{}{}", model.name, model.provider, thinking.unwrap_or_default())
    });
    add(&mut lines, "Model", &model);
    let (label, detail) = cx.session().waiting_for().unwrap_or_else(|| session.activity.phase().words());
    add(
        &mut lines,
        "Activity",
        &text::clip(&format!("{label} {detail}"), usize::from(width).saturating_sub(12), look.ellipsis()),
    );
    add(&mut lines, "Directory", &paths::display(&facts.cwd));
    more_facts.iter().for_each(|(label, value)| add(&mut lines, label, value));
    facts.session_name.iter().for_each(|name| add(&mut lines, "Name", name));
    add(&mut lines, "Id", &facts.session_id);
    add(
        &mut lines,
        "pi",
        &format!("{}{dot}{}", session.pi_version, facts.tui_mode.as_deref().unwrap_or_default()),
    );

    heading(&mut lines, "Context", &look);
    lines.extend(gauge(session, width, &look));
    let spent = session.spent;
    let [input, output, read, written] =
        [spent.input, spent.output, spent.cache_read, spent.cache_write].map(text::count);
    add(&mut lines, "Tokens", &format!("{input} in{dot}{output} out"));
    if spent.cache_read + spent.cache_write > 0 {
        add(
            &mut lines,
            "Cache",
            &format!("{read} read{dot}{written} written{dot}{:.0}% hits", spent.hit_rate().unwrap_or(0.0)),
        );
    }
    add(&mut lines, "Cost", &format!("${:.3}", spent.cost));

    if !glances.is_empty() {
        heading(&mut lines, "At a glance", &look);
        glances.iter().for_each(|(label, value)| add(&mut lines, label, value));
    }
    recent(&mut lines, cx, &look);
    lines
}

fn recent(lines: &mut Vec<Line<'static>>, cx: &Context, look: &Look) {
    let state = cx.state::<Deck>();
    let deck = state.borrow();
    if deck.journal.0.is_empty() {
        return;
    }
    heading(lines, "Recent activity", look);
    lines.extend(deck.journal.0.iter().map(|each| {
        let time = jiff::ZonedDateTime::try_from(each.at)
            .map(|at| at.strftime("%H:%M:%S    ").to_string())
            .unwrap_or_default();
        let what = Span::styled(
            format!("{} ", each.what),
            if each.has_failed { look.error } else { look.secondary },
        );
        Line::from(vec![Span::styled(time, look.dim), what, Span::raw(each.detail.clone())])
    }));
}

fn gauge(session: &Session, width: u16, look: &Look) -> Vec<Line<'static>> {
    let Some(context) = session.facts.context else { return Vec::new() };
    let window = text::count(context.context_window as u64);
    let (Some(tokens), Some(percent)) = (context.tokens, context.percent) else {
        return fact("Used", &format!("unknown until the next answer, of {window}"), look.muted, width, look);
    };
    let color = [look.primary, look.warning, look.error][context.pressure() as usize];
    let [full, empty] = look.meter(percent / 100.0, usize::from(width).saturating_sub(34).min(24));
    let mut lines = fact("Used", " ", color, width, look);
    let figures = format!(" {percent:.1}%{}{} of {window}", look.dot(), text::count(tokens as u64));
    lines[0].extend([Span::styled(full, color), Span::styled(empty, look.dim), Span::raw(figures)]);
    lines
}
