//! The panel, and the Deck's page.

mod agents;
mod conversation;
mod lists;
pub mod panel;

use std::sync::Arc;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use ratatui::text::{Line, Span};

use self::agents::Agents;
use self::lists::{Defined, Runs};
use super::Teams;
use super::catalog::Team;
use super::handoffs::Kind;
use super::run::Run;
use crate::api::views::{Report, Tabs};
use crate::api::{Context, Page};
use crate::base::text;
use crate::ui::draw;

const MOST_HANDOFFS: usize = 300;

/// `argument` is the name of a tab, or the number of an assignment.
pub fn page(teams: &mut Teams, argument: &str, cx: &mut Context) -> Page {
    Teams::reload(cx, |_, _| Ok(()));
    let run = teams.active.as_ref().map(|active| active.run.clone());
    let first = if argument.is_empty() && run.is_none() { "teams" } else { argument };
    let tabs: Vec<(&str, Page)> = vec![
        ("Agents", Box::new(Agents::new(run, argument.parse().ok()))),
        ("Teams", Box::new(Defined::default())),
        ("Handoffs", Report::page(handoffs)),
        ("Runs", Box::new(Runs::default())),
    ];
    Tabs::page(tabs, first)
}

fn active(cx: &Context) -> Option<(Arc<Team>, Arc<Run>)> {
    cx.state::<Teams>().borrow_mut().active.as_ref().map(|active| (active.team.clone(), active.run.clone()))
}

/// Newest first.
fn handoffs(width: u16, cx: &mut Context) -> Vec<Line<'static>> {
    let (look, mut lines) = (cx.ui.look(), Vec::new());
    let Some((_, run)) = active(cx) else { return vec![Line::styled("No team is active.", look.muted)] };
    let zone = TimeZone::system();
    for each in run.handoffs().iter().rev().take(MOST_HANDOFFS) {
        let time = each
            .timestamp
            .parse::<Timestamp>()
            .map(|at| at.to_zoned_datetime(zone.clone()).strftime("%H:%M:%S").to_string());
        let color = match each.kind {
            _ if each.stopped => look.warning,
            Kind::Completion => look.success,
            Kind::Failure => look.error,
            Kind::Dispatch | Kind::Resume => look.primary,
        };
        let (arrow, agent) = if each.is_outgoing() {
            (look.pick("→", ">"), &each.to_agent)
        } else {
            (look.pick("←", "<"), &each.from_agent)
        };
        lines.push(Line::from(vec![
            draw::column(&time.unwrap_or_default(), 10, "", look.dim),
            draw::column(each.verb(), 11, "", color),
            Span::styled(format!("{arrow} {agent}  "), look.text),
            Span::styled(each.task_id.clone(), look.dim),
        ]));
        lines.extend(
            draw::labelled(Span::raw(" ".repeat(10)), &text::headline(&each.summary), look.muted, width)
                .into_iter()
                .take(2),
        );
    }
    if lines.is_empty() { vec![Line::styled("Nothing has been dispatched yet.", look.muted)] } else { lines }
}
