//! The best commands for a prefix, out of a million, in microseconds.
//!
//! Commands are sorted, so a prefix is a range. The best score of each block of the list finds the best
//! of any range without looking at all of it.

use std::collections::BinaryHeap;
use std::ops::Range;

const BLOCK: usize = 512;

#[derive(Clone, Copy)]
struct Item {
    start: u32,
    length: u32,
    score: u32,
}

#[derive(Default)]
pub struct Index {
    text: String,
    items: Vec<Item>,
    /// The best item of each block.
    champions: Vec<u32>,
}

impl Index {
    /// `commands` has the oldest first. A command scores by its latest use, and gains from being common.
    pub fn new<'a>(commands: impl IntoIterator<Item = &'a str>) -> Self {
        let mut uses: Vec<(&str, u32)> = commands.into_iter().zip(0..).collect();
        uses.sort_unstable();
        let mut index = Self::default();
        for same in uses.chunk_by(|a, b| a.0 == b.0) {
            let (command, latest) = same[same.len() - 1];
            index.items.push(Item {
                start: index.text.len() as u32,
                length: command.len() as u32,
                score: latest + 100 * same.len().ilog2(),
            });
            index.text.push_str(command);
        }
        let blocks = (0..index.items.len()).step_by(BLOCK);
        index.champions = blocks
            .filter_map(|start| index.scan(start..index.items.len().min(start + BLOCK)))
            .map(|at| at as u32)
            .collect();
        index.text.shrink_to_fit();
        index.items.shrink_to_fit();
        index
    }

    fn command(&self, item: &Item) -> &str {
        &self.text[item.start as usize..][..item.length as usize]
    }

    fn scan(&self, candidates: impl Iterator<Item = usize>) -> Option<usize> {
        candidates.max_by_key(|at| self.items[*at].score)
    }

    fn best(&self, range: Range<usize>) -> Option<usize> {
        let blocks = range.start.div_ceil(BLOCK)..range.end / BLOCK;
        if blocks.is_empty() {
            return self.scan(range);
        }
        let edges = (range.start..blocks.start * BLOCK).chain(blocks.end * BLOCK..range.end);
        self.scan(edges.chain(self.champions[blocks].iter().map(|at| *at as usize)))
    }

    /// The commands that start with `prefix`, best first.
    pub fn starting_with(&self, prefix: &str) -> impl Iterator<Item = &str> {
        let start = self.items.partition_point(|item| self.command(item) < prefix);
        let end = start + self.items[start..].partition_point(|item| self.command(item).starts_with(prefix));
        let lead = |range: Range<usize>| {
            self.best(range.clone()).map(|at| (self.items[at].score, at, range.start, range.end))
        };
        let mut ranges: BinaryHeap<_> = lead(start..end).into_iter().collect();
        std::iter::from_fn(move || {
            let (_, at, start, end) = ranges.pop()?;
            ranges.extend([start..at, at + 1..end].into_iter().filter_map(lead));
            Some(self.command(&self.items[at]))
        })
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    proptest! {
        #![proptest_config(seeded(24))]

        #[test]
        fn it_agrees_with_looking_at_everything(commands in prop::collection::vec("[abé]{1,9}", 0..4000), prefix in "[abé]{0,2}") {
            let mut uses = BTreeMap::<&str, (u32, u32)>::new();
            for (command, at) in commands.iter().zip(0..).filter(|(command, _)| command.starts_with(&prefix)) {
                let (latest, count) = uses.entry(command).or_default();
                (*latest, *count) = (at, *count + 1);
            }
            let score = |command: &str| uses[command].0 + 100 * uses[command].1.ilog2();
            let index = Index::new(commands.iter().map(String::as_str));
            let found: Vec<&str> = index.starting_with(&prefix).collect();
            prop_assert_eq!(found.len(), uses.len());
            prop_assert!(found.is_sorted_by(|a, b| score(a) >= score(b)));
        }
    }
}
