//! Queries, and what they find.

#[cfg(test)]
mod tests;
mod walk;

use std::cmp::Reverse;

use foldhash::HashMap;

use super::term::{self, Term};
use crate::services::tree::Folder;

const MOST_TERMS: usize = 12;
/// A query of one word is also tried across folders, up to this length.
const LONGEST_SPAN: usize = 48;
/// Below this, a match is a guess.
const CONVINCING: i32 = term::INSIDE - 100;

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Hit {
    rank: (Reverse<i32>, usize),
    /// From the root. A folder's ends in a slash.
    pub path: String,
}

impl Hit {
    fn score(&self) -> i32 {
        self.rank.0.0
    }
}

/// Points for paths, whatever the query.
#[derive(Default)]
pub struct Boosts {
    points: i32,
    below: HashMap<String, Boosts>,
}

impl Boosts {
    pub fn add(&mut self, path: &str, points: i32) {
        path.split('/').fold(self, |node, name| node.below.entry(name.into()).or_default()).points += points;
    }
}

struct Word {
    term: Term,
    /// If a slash follows it: how many folders were typed between it and the name.
    levels_up: Option<i32>,
}

pub struct Query {
    words: Vec<Word>,
    /// All up to the last slash.
    typed_folder: String,
    typed_name: String,
    /// For a query of one word: what is left of it after each number of bytes.
    tails: Vec<Option<Term>>,
}

impl Query {
    pub fn new(text: &str) -> Self {
        let mut words = Vec::new();
        for phrase in text.split_whitespace() {
            let parts: Vec<&str> = phrase.split('/').collect();
            for (index, part) in parts.iter().enumerate().filter(|(_, part)| !matches!(**part, "" | ".")) {
                let levels_up = (parts.len() - index).checked_sub(2).map(|levels| levels as i32);
                words.push(Word { term: Term::new(part), levels_up });
            }
        }
        let (typed_folder, typed_name) = text.split_at(text.rfind('/').map_or(0, |slash| slash + 1));
        if typed_name == "." {
            words.push(Word { term: Term::new("."), levels_up: None });
        }
        words.drain(..words.len().saturating_sub(MOST_TERMS));
        let word = text.trim();
        let spans = words.len() == 1 && typed_folder.is_empty() && (3..=LONGEST_SPAN).contains(&word.len());
        let tails = (0..if spans { word.len() } else { 0 }).map(|at| word.get(at..).map(Term::new)).collect();
        Self { words, typed_folder: typed_folder.into(), typed_name: typed_name.into(), tails }
    }

    pub fn is_convinced_by(&self, hit: &Hit) -> bool {
        hit.score() >= CONVINCING * self.words.len() as i32 || self.words.is_empty()
    }

    /// The best first. Those that are far behind it would only be noise, and are left out.
    pub fn rank(&self, top: &Folder, boosts: &Boosts, limit: usize) -> Vec<Hit> {
        let mut hits = walk::best(self, top, boosts, limit);
        if let Some(best) = hits.first().map(Hit::score).filter(|best| *best > 0 && !self.words.is_empty()) {
            hits.retain(|hit| hit.score() >= best / 4);
        }
        hits
    }
}
