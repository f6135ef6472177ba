//! The list of skills, with a preview of the selected one.

use anyhow::Result;
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::text::{Line, Span};

use super::catalog::{self, Skill};
use super::counts::{self, UseCount, UseCounts};
use super::insert::insert;
use super::panes::Panes;
use super::preview::{Preview, one_line};
use super::{NEW, PAGE, Skills};
use crate::api::Context;
use crate::base::pending::Pending;
use crate::base::{paths, text};
use crate::term::input::Input;
use crate::ui::draw;
use crate::ui::look::Look;
use crate::ui::picker::Picker;
use crate::ui::view::{Hint, Outcome, View};

/// From this width on, the preview stands beside the list.
const ROOMY: u16 = 72;
const NAME_WIDTH: usize = 24;
const COUNT_WIDTH: usize = 5;

#[derive(Default)]
pub struct Library {
    /// In pi's order.
    skills: Vec<Skill>,
    /// For each of the picker's items, which go by name, its place in `skills`.
    order: Vec<usize>,
    revision: u64,
    panes: Panes,
    preview: Preview,
    counting: Pending<Result<UseCounts>>,
    use_counts: Option<UseCounts>,
}

impl Library {
    /// With a `query`, typing starts in the filter.
    pub fn new(query: Option<&str>, revision: u64, cx: &Context) -> Self {
        let agent = cx.env.paths.agent.clone();
        let mut library =
            Self { revision, counting: cx.executor.run(move || counts::read(&agent)), ..Self::default() };
        library.panes.picker = query.map(|query| Picker::default().filtering(query)).unwrap_or_default();
        library.follow_pi(cx);
        library
    }

    fn selected(&self) -> Option<&Skill> {
        Some(&self.skills[self.order[self.panes.picker.selected()?]])
    }

    /// Takes over pi's list if it differs, and keeps the selection on its skill.
    fn follow_pi(&mut self, cx: &Context) {
        if self.skills.iter().map(Skill::listed).eq(catalog::all(cx.session())) {
            return;
        }
        let selected = self.selected().map(|skill| skill.name.clone());
        self.skills = catalog::all(cx.session()).map(Skill::from).collect();
        self.order = (0..self.skills.len()).collect();
        self.order.sort_unstable_by_key(|index| &self.skills[*index].name);
        let mut sorted = self.order.iter().map(|index| &self.skills[*index]);
        self.panes.picker.set_detailed_items(sorted.clone().map(|skill| {
            (skill.name.clone(), [&*skill.description, &paths::display(&skill.path)].join(" "))
        }));
        if let Some(item) = selected.and_then(|name| sorted.position(|skill| skill.name == name)) {
            self.panes.picker.select(item);
        }
    }
}

impl View<Context> for Library {
    fn draw(&mut self, area: Rect, buffer: &mut Buffer, cx: &mut Context) -> Option<Position> {
        let (look, revision) = (cx.ui.look(), cx.state::<Skills>().borrow_mut().revision);
        if std::mem::replace(&mut self.revision, revision) != revision {
            self.follow_pi(cx);
        }
        if let Some(use_counts) = self.counting.take() {
            self.use_counts = use_counts.ok();
        }
        if self.skills.is_empty() {
            let note = "pi has loaded no skills. /skills new writes one, and the Doctor lists any that it could not load.";
            draw::with_note(buffer, area, area.height, note, look.muted, &look);
            return None;
        }

        let Self { skills, order, panes, preview, use_counts, .. } = self;
        let list = match area.width {
            ROOMY.. => panes.beside(area, (area.width / 3).max(28), buffer, &look),
            _ => panes.above(area, (area.height * 2 / 5).max(4), buffer, &look),
        };
        let use_count =
            |skill: &Skill| Some(use_counts.as_ref()?.get(&skill.name).copied().unwrap_or_default());
        let cursor = panes.picker.draw(list, buffer, &look, |item, width| {
            let skill = &skills[order[item]];
            row(skill, use_count(skill), width, &look)
        });
        if let Some(skill) = panes.picker.selected().map(|item| &skills[order[item]]) {
            panes.draw_text(buffer, preview.lines(skill, use_count(skill), panes.text_width(), cx), &look);
        }
        cursor
    }

    fn input(&mut self, input: &Input, cx: &mut Context) -> Outcome {
        if input.is("n") && !self.panes.picker.is_filtering() {
            cx.run_command(PAGE, NEW);
            return Outcome::Close;
        }
        self.panes.input(input).or_else(|item| {
            let skill = self.skills[self.order[item]].clone();
            cx.editor.edit(move |draft, cx| insert(&skill, draft, cx));
            Outcome::Close
        })
    }

    fn hints(&self) -> Vec<Hint> {
        match self.panes.picker.is_filtering() {
            _ if !self.skills.is_empty() => self.panes.hints(("enter", "insert"), ("n", "new")),
            true => Vec::new(),
            false => vec![("n", "new")],
        }
    }
}

/// The name, the description where there is room for it, and the number of uses.
fn row(skill: &Skill, use_count: Option<UseCount>, width: u16, look: &Look) -> Line<'static> {
    let room = usize::from(width).saturating_sub(COUNT_WIDTH);
    let name_width = if room >= 2 * NAME_WIDTH { NAME_WIDTH } else { room };
    let mut line =
        Line::from(draw::column(&text::printable(&skill.name), name_width, look.ellipsis(), look.text));
    if let Some(rest) = room.checked_sub(name_width + 1) {
        let description = text::headline(&one_line(&skill.description, 8 * rest));
        line.extend([Span::raw(" "), draw::column(&description, rest, look.ellipsis(), look.muted)]);
    }
    let count =
        use_count.filter(|use_count| use_count.count > 0).map(|use_count| text::count(use_count.count));
    line.extend(count.map(|count| Span::styled(format!("{count:>COUNT_WIDTH$}"), look.dim)));
    line
}
