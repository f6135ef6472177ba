//! Signal's page in the Deck: Navigate, Configure and Status.

use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::text::{Line, Span};
use serde_json::json;

use super::Signal;
use super::settings::Group;
use crate::api::views::{Report, SettingsList, Tabs, fact, heading};
use crate::api::{Context, Page, reports};
use crate::config::validate::is_same_name;
use crate::term::input::Input;
use crate::ui::draw;
use crate::ui::picker::Picker;
use crate::ui::view::{Hint, Outcome, View};

/// `argument` names a tab, or a segment to select.
pub fn open(_: &mut Signal, argument: &str, cx: &mut Context) -> Page {
    let is_signals = |key: &str| {
        (key.starts_with("powerline.") && !key.ends_with(".template"))
            || ["wishcraft.signalEnabled", "showLastPrompt"].contains(&key)
    };
    let navigator = Navigator { picker: Picker::default(), rows: Vec::new(), wanted: Some(argument.into()) };
    let settings = SettingsList::new("powerline.", is_signals, "", cx);
    Tabs::page(
        vec![
            ("Navigate", Box::new(navigator)),
            ("Configure", Box::new(settings)),
            ("Status", Report::page(status)),
        ],
        argument,
    )
}

struct Row {
    id: String,
    value: Line<'static>,
    page: &'static str,
    is_disabled: bool,
}

/// Every segment of the layout with its whole value, also those that the row has no room for.
struct Navigator {
    picker: Picker,
    rows: Vec<Row>,
    wanted: Option<String>,
}

impl Navigator {
    fn refresh(&mut self, cx: &mut Context) -> Option<()> {
        let (state, look) = (cx.state::<Signal>(), cx.ui.look());
        let Signal { bar, renderer, plan, .. } = &mut *state.borrow_mut();
        let items = bar.items(renderer.as_ref()?, cx);
        let shown = bar.segments.iter().enumerate().map(|(index, live)| {
            let pieces = items
                .iter()
                .find(|item| item.entry == index)
                .map(|item| item.pieces.iter().map(|piece| Span::styled(piece.text.clone(), piece.color)));
            let value = pieces.map_or(Line::styled("nothing to show", look.dim), Iterator::collect);
            Row { id: live.entry.id.clone(), value, page: live.page, is_disabled: false }
        });
        let hidden = plan.disabled.iter().map(|id| Row {
            id: id.clone(),
            value: Line::styled("switched off", look.dim),
            page: "signal",
            is_disabled: true,
        });
        let selected =
            self.wanted.take().or_else(|| Some(self.rows.get(self.picker.selected()?)?.id.clone()));
        self.rows = shown.chain(hidden).collect();
        self.picker.set_items(self.rows.iter().map(|row| row.id.clone()).collect());
        self.picker.select(self.rows.iter().position(|row| Some(&row.id) == selected.as_ref())?);
        Some(())
    }
}

impl View<Context> for Navigator {
    fn draw(&mut self, area: Rect, buffer: &mut Buffer, cx: &mut Context) -> Option<Position> {
        self.refresh(cx);
        let (look, registry) = (cx.ui.look(), cx.registry());
        if self.rows.is_empty() {
            draw::line(
                buffer,
                area,
                &Line::styled("Signal is off. /signal turns it on.", look.muted),
                look.ellipsis(),
            );
        }
        let spec = self
            .picker
            .selected()
            .and_then(|at| registry.segments.iter().find(|spec| spec.id == self.rows[at].id));
        let list = draw::with_note(
            buffer,
            area,
            draw::NOTE_ROWS,
            spec.map_or("", |spec| spec.about),
            look.muted,
            &look,
        );
        self.picker.draw(list, buffer, &look, |index, width| {
            let Row { id, value, .. } = &self.rows[index];
            let value = value
                .spans
                .iter()
                .map(|span| Span::styled(span.content.clone(), value.style.patch(span.style)));
            std::iter::once(draw::column(id, usize::from(width / 2).min(20), look.ellipsis(), look.text))
                .chain(value)
                .collect()
        })
    }

    fn input(&mut self, input: &Input, cx: &mut Context) -> Outcome {
        if let Some(row) = self.picker.selected().filter(|_| input.is("space")).map(|at| &self.rows[at]) {
            const KEY: &str = "powerline.disabledSegments";
            let mut disabled: Vec<String> = cx.config.settings().get(KEY);
            disabled.retain(|id| {
                !is_same_name(id.trim_start_matches("custom:"), row.id.trim_start_matches("custom:"))
            });
            disabled.extend((!row.is_disabled).then(|| row.id.clone()));
            cx.config.set(KEY, Some(json!(disabled)));
            return Outcome::Handled;
        }
        self.picker.input(input).or_else(|chosen| {
            if self.rows[chosen].page != "signal" {
                cx.ui.show_page(self.rows[chosen].page, "");
            }
            Outcome::Handled
        })
    }

    fn hints(&self) -> Vec<Hint> {
        vec![("enter", "detail"), ("space", "on/off")]
    }
}

fn status(width: u16, cx: &mut Context) -> Vec<Line<'static>> {
    let (state, look, findings) = (cx.state::<Signal>(), cx.ui.look(), reports::findings(cx));
    let signal = state.borrow();
    let mut lines = Vec::new();
    let add = |lines: &mut Vec<Line<'static>>, label: &str, value: &str| {
        lines.extend(fact(label, value, look.text, width, &look))
    };
    heading(&mut lines, "Layout", &look);
    for (label, group) in
        [("identity", Group::Left), ("context", Group::Right), ("second row", Group::Secondary)]
    {
        let ids: Vec<&str> = signal
            .plan
            .entries
            .iter()
            .filter(|entry| entry.group == Some(group))
            .map(|entry| &*entry.id)
            .collect();
        add(&mut lines, label, &if ids.is_empty() { "empty".into() } else { ids.join(" ") });
    }
    heading(&mut lines, "State", &look);
    for finding in findings
        .iter()
        .filter(|finding| ["signal", "settings", "font", "colours", "git"].contains(&finding.topic))
    {
        add(&mut lines, finding.topic, &finding.text);
    }
    if !signal.published.is_empty() {
        heading(&mut lines, "Published for other extensions", &look);
        signal
            .published
            .iter()
            .for_each(|(key, value)| add(&mut lines, key.trim_start_matches("powerline."), value));
    }
    lines
}
