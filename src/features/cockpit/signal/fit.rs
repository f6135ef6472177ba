//! Making a row of segments fit: the least important thing goes first.

use std::borrow::Cow;

use ratatui::style::Color;

use crate::api::segment::Priority;
use crate::base::text;

/// Before anything important goes, long names are cut to this.
const LONG_NAME: usize = 18;

#[derive(Clone, Debug)]
pub struct Piece {
    pub text: Cow<'static, str>,
    pub color: Color,
    pub priority: Priority,
    width: usize,
}

impl Piece {
    pub fn new(text: Cow<'static, str>, color: Color, priority: Priority) -> Self {
        Self { width: text::width(&text), text, color, priority }
    }
}

/// A segment, ready to draw.
#[derive(Clone, Debug)]
pub struct Item {
    /// Its place in the plan.
    pub entry: usize,
    pub priority: Priority,
    pub is_right: bool,
    pub pieces: Vec<Piece>,
}

impl Item {
    pub fn width(&self) -> usize {
        self.pieces.iter().map(|piece| piece.width).sum()
    }

    /// Drops its pieces of one priority together, so that a gauge or a set of counts is never half there.
    fn shed(&mut self, priority: Priority) {
        if self.pieces.iter().any(|piece| piece.priority > priority) {
            self.pieces.retain(|piece| piece.priority != priority);
        }
    }

    /// Cuts from the end, through as many pieces as it takes.
    pub fn cut_to(&mut self, width: usize, ellipsis: &str) {
        let mut excess = self.width().saturating_sub(width);
        let mut is_marked = excess == 0;
        for piece in self.pieces.iter_mut().rev().filter(|piece| piece.priority == Priority::Vital) {
            if excess == 0 && is_marked {
                break;
            }
            let room = piece.width.saturating_sub(excess);
            let kept = match room > text::width(ellipsis) + 1 {
                true => text::clip(&format!("{}{ellipsis} ", piece.text), room, ellipsis).into_owned(),
                false => String::new(),
            };
            // The word before a space is whole, and needs no mark.
            is_marked = !kept.is_empty() || piece.text.starts_with(' ');
            excess = excess.saturating_sub(piece.width - text::width(&kept));
            *piece = Piece::new(kept.into(), piece.color, piece.priority);
        }
        self.pieces.retain(|piece| piece.width > 0);
    }

    /// Fits it alone into `width`: its lesser pieces go only when its text would be cut very short.
    pub fn squeeze(&mut self, width: usize, ellipsis: &str) {
        for priority in [Priority::Trivia, Priority::Low, Priority::Normal, Priority::High] {
            if self.width() > width && width < 2 * LONG_NAME {
                self.shed(priority);
            }
        }
        self.cut_to(width, ellipsis);
    }
}

pub struct Fitter<'a> {
    pub width: usize,
    /// The columns between two segments.
    pub gap: usize,
    pub ellipsis: &'a str,
}

impl Fitter<'_> {
    pub fn excess(&self, items: &[Item]) -> usize {
        let lanes = [false, true]
            .into_iter()
            .filter(|is_right| items.iter().any(|item| item.is_right == *is_right))
            .count();
        (items.iter().map(Item::width).sum::<usize>() + self.gap * (items.len() - lanes))
            .saturating_sub(self.width)
    }

    /// Returns the places in the plan of the segments that had to go.
    pub fn fit(&self, items: &mut Vec<Item>) -> Vec<usize> {
        let mut dropped = Vec::new();
        for priority in [Priority::Trivia, Priority::Low, Priority::Normal, Priority::High] {
            if priority == Priority::High {
                self.cut(items, LONG_NAME);
            }
            // Segments go before pieces: a segment can still show in the second row, but a piece is gone.
            while self.excess(items) > 0
                && let Some(index) = items.iter().rposition(|item| item.priority == priority)
            {
                dropped.push(items.remove(index).entry);
            }
            for index in (0..items.len()).rev() {
                if self.excess(items) > 0 {
                    items[index].shed(priority);
                }
            }
        }
        self.cut(items, 3);
        while self.excess(items) > 0 {
            dropped.extend(items.pop().map(|item| item.entry));
        }
        dropped
    }

    /// Takes columns from the widest segments, leaving each at least `least`.
    fn cut(&self, items: &mut [Item], least: usize) {
        let excess = self.excess(items);
        if excess == 0 {
            return;
        }
        let cuttable = |item: &Item| {
            item.pieces
                .iter()
                .filter(|piece| piece.priority == Priority::Vital)
                .map(|piece| piece.width)
                .sum::<usize>()
        };
        let saved =
            |level: usize| items.iter().map(|item| cuttable(item).saturating_sub(level)).sum::<usize>();
        let level =
            (least..=self.width.max(least)).rev().find(|level| saved(*level) >= excess).unwrap_or(least);
        for item in items {
            item.cut_to(item.width() - cuttable(item).saturating_sub(level), self.ellipsis);
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    const PRIORITIES: [Priority; 5] =
        [Priority::Trivia, Priority::Low, Priority::Normal, Priority::High, Priority::Vital];

    #[test]
    fn a_label_that_fits_stays_whole_when_its_detail_goes() {
        let pieces =
            ["needs you", " Allow bash?"].map(|text| Piece::new(text.into(), Color::Reset, Priority::Vital));
        let mut item = Item { entry: 0, priority: Priority::Vital, is_right: false, pieces: pieces.into() };
        item.cut_to(10, "…");
        assert_eq!(item.pieces.iter().map(|piece| &*piece.text).collect::<String>(), "needs you");
    }

    proptest! {
        #![proptest_config(seeded(500))]

        #[test]
        fn a_row_always_fits_and_gives_up_the_least_important_first(
            shapes in prop::collection::vec((0..5usize, "[a日👍]{1,30}", 0..4usize, "[b ]{0,9}", any::<bool>()), 1..9),
            width in 0..150usize,
        ) {
            let item = |(entry, (rank, name, extra_rank, extra, is_right)): (usize, &(usize, String, usize, String, bool))| {
                let pieces = [(name, 4), (extra, *extra_rank)].map(|(text, rank)| Piece::new(text.clone().into(), Color::Reset, PRIORITIES[rank]));
                Item { entry, priority: PRIORITIES[*rank], is_right: *is_right, pieces: pieces.into() }
            };
            let mut items: Vec<Item> = shapes.iter().enumerate().map(item).collect();
            let fitter = Fitter { width, gap: 3, ellipsis: "…" };
            let dropped = fitter.fit(&mut items);
            prop_assert_eq!(fitter.excess(&items), 0);
            prop_assert_eq!(items.len() + dropped.len(), shapes.len());
            let weakest_kept = items.iter().map(|item| item.priority).min().unwrap_or(Priority::Vital);
            prop_assert!(dropped.iter().all(|entry| PRIORITIES[shapes[*entry].0] <= weakest_kept));
        }
    }
}
