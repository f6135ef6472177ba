//! The Deck's page: a list, with the selected item in full below it.

use std::cell::RefCell;
use std::rc::Rc;

use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Position, Rect};
use ratatui::text::{Line, Span};

use super::actions::{self, ACTIONS};
use super::contents::Listing;
use super::item::{self, Item, Key};
use super::target::Scope;
use super::{Ideas, rows};
use crate::api::views::Tabs;
use crate::api::{Context, Page};
use crate::term::input::Input;
use crate::ui::draw;
use crate::ui::look::Look;
use crate::ui::pager::Pager;
use crate::ui::picker::{Pick, Picker};
use crate::ui::view::{Hint, Outcome, View};

pub const QUEUE: &str = "Queue";

#[derive(Clone, Copy)]
enum Tab {
    Ideas,
    Queue,
    All,
}

impl Tab {
    fn shows(self, item: &Item, scope: &Scope) -> bool {
        match self {
            Self::Ideas => item.is_idea() && scope.holds(item),
            Self::Queue => item.is_open() && scope.holds(item),
            Self::All => true,
        }
    }

    /// Within a rank, the oldest is first. So the top row is what goes out next.
    fn rank(self, item: &Item) -> bool {
        match self {
            Self::Queue => item.is_idea(),
            Self::Ideas | Self::All => !item.is_open(),
        }
    }
}

pub fn open(listing: &Rc<RefCell<Listing>>, wanted: &str) -> Page {
    let tabs = [("Ideas", Tab::Ideas), (QUEUE, Tab::Queue), ("All", Tab::All)].map(|(title, tab)| {
        let list = List {
            tab,
            listing: listing.clone(),
            version: 0,
            scope: Scope::default(),
            shown: Vec::new(),
            selected: None,
            picker: Picker::default(),
            reader: Reader::default(),
        };
        (title, Box::new(list) as Page)
    });
    Tabs::page(tabs.into(), wanted)
}

struct List {
    tab: Tab,
    listing: Rc<RefCell<Listing>>,
    /// The version of the listing that `shown` points into.
    version: u64,
    scope: Scope,
    shown: Vec<usize>,
    selected: Option<Key>,
    picker: Picker,
    reader: Reader,
}

/// The selected item's text, wrapped once for as long as it stays the same.
#[derive(Default)]
struct Reader {
    area: Rect,
    wrapped: Option<(Key, u64, u16)>,
    lines: Vec<Line<'static>>,
    pager: Pager,
}

impl Reader {
    fn draw(&mut self, item: &Item, version: u64, area: Rect, buffer: &mut Buffer, look: &Look) {
        let wanted = (item.key(), version, area.width);
        if self.wrapped.as_ref() != Some(&wanted) {
            self.lines = rows::body(item, area.width, look);
            if self.wrapped.replace(wanted).is_none_or(|(key, ..)| !item.has_key(&key)) {
                self.pager = Pager::default();
            }
        }
        self.area = area;
        self.pager.draw(area, buffer, &self.lines, look);
    }

    fn overflows(&self) -> bool {
        self.lines.len() > usize::from(self.area.height)
    }

    fn wants(&self, input: &Input) -> bool {
        match input {
            Input::Mouse(mouse) => self.area.contains(Position::new(mouse.column, mouse.row)),
            _ => self.overflows() && (input.is("pageup") || input.is("pagedown")),
        }
    }
}

impl List {
    /// Follows the listing, and keeps the selection on its item while others come and go.
    fn update(&mut self, listing: &Listing, cx: &mut Context) {
        let Some(items) = listing.items.as_ref().filter(|_| self.version != listing.version) else { return };
        cx.with(|ideas: &mut Ideas, _| self.scope.clone_from(&ideas.contents.summary.scope));
        self.version = listing.version;
        self.shown = (0..items.len()).filter(|index| self.tab.shows(&items[*index], &self.scope)).collect();
        self.shown.sort_by_key(|index| self.tab.rank(&items[*index]));
        let shown = || self.shown.iter().map(|index| &items[*index]);
        self.picker.set_detailed_items(shown().map(rows::searched));
        if let Some(row) = self.selected.as_ref().and_then(|key| shown().position(|item| item.has_key(key))) {
            self.picker.select(row);
        }
        self.remember(listing);
    }

    fn current<'a>(&self, listing: &'a Listing) -> Option<&'a Item> {
        listing.items.as_ref()?.get(self.shown[self.picker.selected()?])
    }

    fn remember(&mut self, listing: &Listing) {
        self.selected = self.current(listing).map(Item::key);
    }

    fn draw_empty(&self, area: Rect, buffer: &mut Buffer, cx: &mut Context) {
        let (look, mut lines) = (cx.ui.look(), Vec::new());
        cx.with(|ideas: &mut Ideas, _| {
            let sigil = ideas.settings.sigil().unwrap_or("/idea");
            let (state, advice) = match self.tab {
                Tab::Ideas => (
                    "No ideas here.",
                    format!("Press n, or type \"{sigil} your idea\" in the editor at any time."),
                ),
                Tab::Queue => ("Nothing is waiting.", "/queue after-compact <text> queues a prompt.".into()),
                Tab::All => ("The inbox is empty.", "Ideas of every project and session show here.".into()),
            };
            let warnings =
                ideas.contents.summary.warnings.iter().map(|warning| (warning.clone(), look.warning));
            lines.extend([(state.into(), look.text), (advice, look.muted)].into_iter().chain(warnings));
        });
        let wrapped = lines.iter().flat_map(|(line, color)| {
            draw::wrap(line, area.width).into_iter().map(move |part| (part, *color))
        });
        for (row, (part, color)) in area.rows().zip(wrapped) {
            draw::put(buffer, row.x, row.y, row.right(), &part, color);
        }
    }
}

/// A rule with a caption set into it.
fn draw_rule(area: Rect, buffer: &mut Buffer, caption: Option<Line>, look: &Look) {
    let end = caption.map_or(area.x, |caption| draw::line(buffer, area, &caption, look.ellipsis()) + 1);
    draw::rule(buffer, draw::after(area, end - area.x), look);
}

impl View<Context> for List {
    fn draw(&mut self, area: Rect, buffer: &mut Buffer, cx: &mut Context) -> Option<Position> {
        let (look, listing, now) = (cx.ui.look(), self.listing.clone(), item::now());
        let listing = listing.borrow();
        self.update(&listing, cx);
        let items = listing.items.as_ref()?;
        let note = listing.note.as_ref().map(|(note, has_failed)| {
            Line::from(Span::styled(note, if *has_failed { look.warning } else { look.success }))
        });
        let (gap, text_rows) = (u16::from(area.height > 12), (area.height * 2 / 5).max(2));
        let [list, _, rule, text] = Layout::vertical([
            Constraint::Fill(1),
            Constraint::Length(gap),
            Constraint::Length(1),
            Constraint::Length(text_rows),
        ])
        .areas(area);
        if self.shown.is_empty() {
            self.reader = Reader::default();
            self.draw_empty(area, buffer, cx);
            let bottom = draw::row(area, area.height.saturating_sub(1).into());
            note.inspect(|note| _ = draw::line(buffer, bottom, note, look.ellipsis()));
            return None;
        }
        let cursor = self.picker.draw(list, buffer, &look, |row, width| {
            rows::row(&items[self.shown[row]], &self.scope, now, width, &look)
        });
        let current = self.current(&listing);
        draw_rule(
            rule,
            buffer,
            note.or_else(|| Some(rows::caption(current?, &self.scope, now, &look))),
            &look,
        );
        current.inspect(|item| self.reader.draw(item, self.version, text, buffer, &look));
        cursor
    }

    fn input(&mut self, input: &Input, cx: &mut Context) -> Outcome {
        if self.reader.wants(input) {
            return self.reader.pager.input(input);
        }
        let listing = self.listing.clone();
        if !matches!(input, Input::Mouse(_)) || input.click().is_some() {
            listing.borrow_mut().note = None;
        }
        self.update(&listing.borrow(), cx);
        let pick = if self.shown.is_empty() { Pick::Ignored } else { self.picker.input(input) };
        self.remember(&listing.borrow());
        let current = || self.current(&listing.borrow()).cloned();
        match (pick, input.text()) {
            (Pick::Handled, _) => {}
            (Pick::Chosen(_), _) => current().into_iter().for_each(|item| actions::open_menu(item, cx)),
            (_, Some('n')) => Ideas::ask_for_idea(cx),
            (_, Some('u')) => cx.with(Ideas::undo_delete),
            (_, letter) => {
                let letter = if input.is("ctrl+x") { Some('d') } else { letter };
                let action = ACTIONS.iter().find(|(action, _)| action.chars().next() == letter);
                let Some(((action, _), item)) = action.and_then(|action| Some((action, current()?))) else {
                    return Outcome::Ignored;
                };
                actions::perform(action, &item, cx);
            }
        }
        Outcome::Handled
    }

    fn hints(&self) -> Vec<Hint> {
        let more = self.reader.overflows().then_some(("pagedown", "the rest"));
        let letters: &[Hint] = match self.picker.hint() {
            _ if self.shown.is_empty() => return vec![("n", "new")],
            Some(filter) => &[("s", "send"), ("e", "edit"), ("n", "new"), filter, ("ctrl+x", "delete")],
            None => &[],
        };
        [("enter", "actions")].into_iter().chain(more).chain(letters.iter().copied()).collect()
    }
}
