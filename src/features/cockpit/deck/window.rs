//! The Deck's frame, and the way from page to page.

use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::style::{Style, Stylize};
use ratatui::text::{Line, Span};

use super::search::Search;
use crate::api::{Context, Page, PageSpec};
use crate::term::input::Input;
use crate::ui::look::Look;
use crate::ui::view::{Hint, Outcome, View};
use crate::ui::{draw, frame, pager};

const MENU_WIDTH: u16 = 17;
/// Narrower than this, the menu shows only while a jump is pending.
const ROOMY: u16 = 70;

pub struct Window {
    current: usize,
    is_wide: bool,
    /// Opened when first needed, because the feature that asked for it is busy until then.
    page: Option<Page>,
    argument: String,
    /// Stands in for the page while it is open.
    search: Option<Page>,
    /// `g` was pressed, and the next letter picks a page.
    is_jumping: bool,
    /// The page has a field, which gets every letter.
    takes_text: bool,
    area: Rect,
    menu: Rect,
    /// The first entry that shows.
    menu_top: usize,
}

impl Window {
    pub fn new(id: &str, argument: &str, cx: &Context) -> Self {
        let current = cx.registry().pages.iter().position(|page| page.id == id).unwrap_or(0);
        Self {
            current,
            is_wide: cx.registry().pages[current].is_wide,
            page: None,
            search: None,
            argument: argument.into(),
            is_jumping: false,
            takes_text: false,
            area: Rect::ZERO,
            menu: Rect::ZERO,
            menu_top: 0,
        }
    }

    fn page(&mut self, cx: &mut Context) -> Option<&mut Page> {
        if self.page.is_none() {
            self.page = cx.registry().pages[self.current].open(&std::mem::take(&mut self.argument), cx);
        }
        self.search.as_mut().or(self.page.as_mut())
    }

    fn turn_to(&mut self, index: usize, cx: &Context) -> Outcome {
        self.is_wide = cx.registry().pages[index].is_wide;
        (self.current, self.page, self.search) = (index, None, None);
        Outcome::Handled
    }

    fn draw_menu(&self, buffer: &mut Buffer, cx: &Context, look: &Look) {
        let pages = &cx.registry().pages;
        for (index, page) in pages.iter().enumerate() {
            let is_current = index == self.current;
            let pointer = format!("{} ", if is_current { look.pointer() } else { " " });
            let line = Line::from(vec![
                Span::styled(if self.is_menu_tight(pages) { "" } else { &pointer }, look.primary),
                Span::styled(
                    format!("{} ", page.jump),
                    if self.is_jumping { Style::new().fg(look.secondary).bold() } else { look.dim.into() },
                ),
                if is_current {
                    Span::styled(page.title, look.primary).bold()
                } else {
                    Span::styled(page.title, look.muted)
                },
            ]);
            draw::line(buffer, self.menu_entry(index, pages), &line, look.ellipsis());
        }
    }

    /// Entries go on in further columns. Where those would not fit, they follow each other like words.
    fn menu_entry(&self, index: usize, pages: &[PageSpec]) -> Rect {
        if self.is_menu_tight(pages) {
            return pages[..=index]
                .iter()
                .fold(Rect { width: 0, height: 1, ..self.menu }, |last, page| {
                    let (width, x) = (page.title.len() as u16 + 2, last.right() + 2 * last.width.min(1));
                    let (x, y) =
                        if x + width <= self.menu.right() { (x, last.y) } else { (self.menu.x, last.y + 1) };
                    Rect::new(x, y, width, 1)
                })
                .intersection(self.menu);
        }
        let Some(index) = index.checked_sub(self.menu_top) else { return Rect::ZERO };
        let height = usize::from(self.menu.height.max(1));
        let column = draw::after(self.menu, MENU_WIDTH.saturating_mul((index / height) as u16));
        draw::row(Rect { width: column.width.min(MENU_WIDTH), ..column }, index % height)
    }

    fn is_menu_tight(&self, pages: &[PageSpec]) -> bool {
        let columns = pages.len().div_ceil(self.menu.height.max(1).into());
        self.menu.width > MENU_WIDTH && columns * usize::from(MENU_WIDTH) > usize::from(self.menu.width)
    }
}

impl View<Context> for Window {
    fn area(&self, screen: Rect) -> Rect {
        if self.is_wide {
            return screen;
        }
        // Where there is room, Signal and the editor stay in sight below.
        let room =
            if screen.height >= 27 { Rect { y: 1, height: screen.height - 7, ..screen } } else { screen };
        frame::centered(room, if screen.width >= 90 { (screen.width - 8).min(112) } else { screen.width }, 32)
    }

    fn draw(&mut self, area: Rect, buffer: &mut Buffer, cx: &mut Context) -> Option<Position> {
        let (look, registry) = (cx.ui.look(), cx.registry());
        let mut inner = frame::inner(area);
        let has_margin = inner.height > 14;
        if has_margin {
            inner = Rect { y: inner.y + 1, height: inner.height - 2, ..inner };
        }
        // A sidebar that is too low scrolls, and gives way to the whole menu while a jump is pending.
        let (count, rows) = (registry.pages.len(), usize::from(inner.height));
        let has_sidebar =
            !self.is_wide && area.width >= ROOMY && has_margin && (rows >= count || !self.is_jumping);
        let last_top = if has_sidebar { count.saturating_sub(rows) } else { 0 };
        self.menu_top =
            self.menu_top.clamp((self.current + 1).saturating_sub(rows.max(1)), self.current).min(last_top);
        self.area = area;
        self.menu = match has_sidebar {
            true => Rect { width: MENU_WIDTH, ..inner },
            false if self.is_jumping => inner,
            false => Rect::ZERO,
        };
        self.draw_menu(buffer, cx, &look);
        let body = draw::after(inner, self.menu.width + if has_sidebar { 2 } else { 0 });
        for y in (inner.top()..inner.bottom()).filter(|_| has_sidebar) {
            draw::put(buffer, self.menu.right() - 1, y, body.x, look.pick("│", "|"), look.edge(0.2));
        }
        if has_sidebar {
            pager::scrollbar(
                buffer,
                Rect { width: MENU_WIDTH - 1, ..self.menu },
                self.menu_top,
                count,
                &look,
            );
        }
        let cursor = self.page(cx).filter(|_| !body.is_empty()).and_then(|page| page.draw(body, buffer, cx));
        self.takes_text = cursor.is_some();
        let title = if self.search.is_some() { "Search" } else { registry.pages.get(self.current)?.title };
        let mut hints = self.hints();
        if has_margin && frame::fitting(&hints, inner.width) < hints.len() {
            // The page's own keys move up into the margin.
            let own = self.page.as_ref().map_or(0, |page| page.hints().len());
            let margin = Rect::new(inner.x - 1, inner.bottom(), inner.width + 2, 1);
            let raised: Vec<Hint> = hints.drain(..frame::fitting(&hints, margin.width).min(own)).collect();
            draw::line(buffer, margin, &frame::hint_line(&raised, margin.width, &look), "");
        }
        frame::draw(buffer, area, &["wishcraft", title], &hints, &look);
        cursor
    }

    fn input(&mut self, input: &Input, cx: &mut Context) -> Outcome {
        let registry = cx.registry();
        let count = registry.pages.len();
        let was_jumping = std::mem::take(&mut self.is_jumping);
        if let Some(click) = input.click() {
            if let Some(index) =
                (0..count).find(|index| self.menu_entry(*index, &registry.pages).contains(click))
            {
                return self.turn_to(index, cx);
            } else if !self.area.contains(click) {
                return Outcome::Close;
            }
        }
        if was_jumping {
            let chosen = registry.pages.iter().position(|page| Some(page.jump) == input.text());
            return chosen.map_or(Outcome::Handled, |index| self.turn_to(index, cx));
        }
        match self.page(cx).map_or(Outcome::Ignored, |page| page.input(input, cx)) {
            Outcome::Close if self.search.take().is_some() => Outcome::Handled,
            Outcome::Ignored if cx.keyboard.key("menu").is_some_and(|key| *input == Input::Key(key)) => {
                Outcome::Close
            }
            Outcome::Ignored if input.text() == Some('/') => {
                self.search = Some(Box::new(Search::new(cx)));
                Outcome::Handled
            }
            Outcome::Ignored if input.is("tab") => self.turn_to((self.current + 1) % count, cx),
            Outcome::Ignored if input.is("shift+tab") => self.turn_to((self.current + count - 1) % count, cx),
            Outcome::Ignored if input.is("g") => {
                self.is_jumping = true;
                Outcome::Handled
            }
            outcome => outcome,
        }
    }

    fn hints(&self) -> Vec<Hint> {
        if self.is_jumping {
            return vec![("letter", "go to page"), ("esc", "stay")];
        }
        if let Some(search) = &self.search {
            return search.hints();
        }
        let of_page = self.page.iter().flat_map(|page| page.hints());
        let letters = [("g", "go to"), ("/", "search")].into_iter().filter(|_| !self.takes_text);
        of_page.chain(letters).chain([("tab", "next page"), ("esc", "close")]).collect()
    }
}
