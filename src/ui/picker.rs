//! A list to choose from, with a fuzzy filter.

use std::cmp::Reverse;

use frizbee::{CaseMatching, Config, Matcher, Pattern, SortStrategy};
use memchr::memmem::Finder;
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::style::Style;
use ratatui::text::Line;

use super::field::Field;
use super::look::Look;
use super::view::{Hint, Outcome};
use super::{draw, pager};
use crate::term::input::Input;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Pick {
    Ignored,
    Handled,
    /// Enter, or a click on the selected row, chose this item.
    Chosen(usize),
}

impl Pick {
    pub fn or_else(self, choose: impl FnOnce(usize) -> Outcome) -> Outcome {
        match self {
            Self::Ignored => Outcome::Ignored,
            Self::Handled => Outcome::Handled,
            Self::Chosen(item) => choose(item),
        }
    }
}

/// It knows items only by their number and by the text to search. Rows are drawn on demand.
#[derive(Default)]
pub struct Picker {
    haystacks: Vec<String>,
    /// More text for each item or for none, in lower case.
    details: Vec<String>,
    matches: Vec<usize>,
    /// An index into `matches`.
    selected: usize,
    top: usize,
    filter: Field,
    /// Whether typing goes to the filter. Until then, letters are free to be shortcuts.
    is_filtering: bool,
    list: Rect,
}

impl Picker {
    pub fn new(haystacks: Vec<String>) -> Self {
        let mut picker = Self::default();
        picker.set_items(haystacks);
        picker
    }

    /// Starts with typing going to the filter.
    pub fn filtering(mut self, query: &str) -> Self {
        (self.filter, self.is_filtering) = (Field::new(query), true);
        self.refilter();
        self
    }

    pub fn is_filtering(&self) -> bool {
        self.is_filtering
    }

    pub fn hint(&self) -> Option<Hint> {
        (!self.is_filtering).then_some(("f", "filter"))
    }

    /// Keeps the filter, and the selection's place in the list.
    pub fn set_items(&mut self, haystacks: Vec<String>) {
        (self.haystacks, self.details) = (haystacks, Vec::new());
        self.refilter();
    }

    /// Items with a name, and with prose in which a word must occur as it is typed: any few letters
    /// are scattered somewhere in a paragraph. Matches by name come first.
    pub fn set_detailed_items(&mut self, items: impl Iterator<Item = (String, String)>) {
        (self.haystacks, self.details) = items.map(|(name, details)| (name, details.to_lowercase())).unzip();
        self.refilter();
    }

    pub fn selected(&self) -> Option<usize> {
        self.matches.get(self.selected).copied()
    }

    pub fn select(&mut self, item: usize) {
        self.selected = self.matches.iter().position(|each| *each == item).unwrap_or(self.selected);
    }

    fn refilter(&mut self) {
        let config = Config {
            max_typos: Some(0),
            casing: CaseMatching::Ignore,
            sort: SortStrategy::IndexAsc,
            ..Config::default()
        };
        let mut scored: Vec<(usize, u32)> = (0..self.haystacks.len()).map(|item| (item, 0)).collect();
        for word in self.filter.value().split_whitespace() {
            let names: Vec<&String> = scored.iter().map(|(item, _)| &self.haystacks[*item]).collect();
            let by_name = Matcher::new(Pattern::from(word), &config).match_list(&names);
            let (mut by_name, mut places) = (by_name.iter().peekable(), 0..);
            let lowered = word.to_lowercase();
            let finder = Finder::new(&lowered);
            scored.retain_mut(|(item, score)| {
                let place = places.next();
                let found = by_name.next_if(|found| Some(found.index) == place);
                *score += found.map_or(0, |found| 1 + u32::from(found.score));
                found.is_some()
                    || self
                        .details
                        .get(*item)
                        .is_some_and(|details| finder.find(details.as_bytes()).is_some())
            });
        }
        scored.sort_by_key(|(_, score)| Reverse(*score));
        self.matches = scored.into_iter().map(|(item, _)| item).collect();
        self.selected = self.selected.min(self.matches.len().saturating_sub(1));
    }

    pub fn input(&mut self, input: &Input) -> Pick {
        if let Some(rows) = input.scroll(self.list.height) {
            self.selected =
                self.selected.saturating_add_signed(rows).min(self.matches.len().saturating_sub(1));
            return Pick::Handled;
        }
        if let Some(click) = input.click().filter(|click| self.list.contains(*click)) {
            let clicked = self.top + usize::from(click.y - self.list.y);
            let was_selected =
                clicked < self.matches.len() && std::mem::replace(&mut self.selected, clicked) == clicked;
            return self.selected().filter(|_| was_selected).map_or(Pick::Handled, Pick::Chosen);
        }
        if input.is("enter") {
            return self.selected().map_or(Pick::Handled, Pick::Chosen);
        }
        if !self.is_filtering {
            self.is_filtering = input.is("f");
            return if self.is_filtering { Pick::Handled } else { Pick::Ignored };
        }
        if input.is("backspace") && self.filter.value().is_empty() {
            self.is_filtering = false;
            return Pick::Handled;
        }
        let before = self.filter.value().to_owned();
        // With nothing to move through, the arrows are left to whatever holds the list.
        if (before.is_empty() && (input.is("left") || input.is("right"))) || !self.filter.input(input) {
            return Pick::Ignored;
        }
        if self.filter.value() != before {
            self.selected = 0;
            self.refilter();
        }
        Pick::Handled
    }

    /// `row` gives an item's line for a width.
    pub fn draw<'a>(
        &mut self,
        area: Rect,
        buffer: &mut Buffer,
        look: &Look,
        mut row: impl FnMut(usize, u16) -> Line<'a>,
    ) -> Option<Position> {
        let cursor =
            self.is_filtering.then(|| self.filter.draw(area, buffer, "type to search", look)).flatten();
        self.list = draw::below(area, if self.is_filtering { 1 + u16::from(area.height > 9) } else { 0 });
        let height = usize::from(self.list.height.max(1));
        self.top = self.top.clamp((self.selected + 1).saturating_sub(height), self.selected);
        self.top = self.top.min(self.matches.len().saturating_sub(height));
        for (area, at) in self.list.rows().zip(self.top..self.matches.len()) {
            let content = draw::after(area, 2);
            draw::line(buffer, content, &row(self.matches[at], content.width), look.ellipsis());
            if at == self.selected {
                draw::put(buffer, area.x, area.y, area.right(), look.pointer(), look.primary);
                buffer.set_style(
                    area,
                    look.selection.map_or(Style::new().bold(), |color| Style::new().bg(color)),
                );
            }
        }
        if self.matches.is_empty() && !self.haystacks.is_empty() {
            draw::line(
                buffer,
                draw::after(self.list, 2),
                &Line::styled("Nothing matches.", look.muted),
                look.ellipsis(),
            );
        }
        pager::scrollbar(buffer, self.list, self.top, self.matches.len(), look);
        cursor
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_match_loosely_and_first_and_details_only_as_typed() {
        let items = [("notes", "Export a PDF"), ("plan", "Put down features"), ("pdf-tools", "Split files")];
        let found = |query| {
            let mut picker = Picker::default().filtering(query);
            picker.set_detailed_items(items.iter().map(|&(name, details)| (name.into(), details.into())));
            picker.matches
        };
        assert_eq!(found(""), [0, 1, 2]);
        assert_eq!(found("pdf"), [2, 0]);
        assert_eq!(found("ptls"), [2]);
        assert_eq!(found("EXPORT nts"), [0]);
        assert_eq!(found("export split"), [0; 0]);
    }
}
