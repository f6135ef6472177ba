//! The best paths in a tree for a query, in one walk.
//!
//! What a folder's path contributes is worked out once for all that it holds, and a name is read only if its
//! letters could lift it over the worst of the results so far.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};
use std::sync::Mutex;
use std::sync::atomic::{AtomicI32, Ordering};

use super::super::term::{self, Term, letters_in_order};
use super::{Boosts, Hit, MOST_TERMS, Query};
use crate::base::{runtime, text};
use crate::services::tree::{Entry, Folder};

const BRANCHES_TO_SHARE: usize = 512;
const EACH_LEVEL: i32 = 3;
/// For each level between where a word matched and where it was typed.
const OUT_OF_PLACE: i32 = 25;
/// For being in or below the very folder that was typed, and for being the very path.
const IN_TYPED_FOLDER: i32 = 150;
const TYPED_PATH: i32 = 500;
/// For a word that starts with the first letters of folders, as `srcmain` does.
const ACROSS_FOLDERS: i32 = 330;
/// For a word whose letters are merely in order along the path.
const ALONG_PATH: i32 = 150;
/// Tenths of its score that a word with no slash after it gets from a folder. The last is meant for the name.
const LAST_WORD_SHARE: i32 = 4;
const OTHER_WORD_SHARE: i32 = 9;

pub fn best(query: &Query, top: &Folder, boosts: &Boosts, limit: usize) -> Vec<Hit> {
    let new_search = |floor| Search { query, limit, best: BinaryHeap::new(), floor };
    let mut search = new_search(i32::MIN / 2);
    let path_match = PathMatch { reached: 1, ..PathMatch::default() };
    let mut branches =
        VecDeque::from([Branch { folder: top, path: String::new(), path_match, boosts: Some(boosts) }]);
    // The shallowest names go first, since they set a high floor, until there is enough to share out.
    while branches.len() < BRANCHES_TO_SHARE {
        let Some(Branch { folder, path, path_match, boosts }) = branches.pop_front() else {
            return search.best.into_sorted_vec();
        };
        search.try_names(folder, &path, &path_match, boosts);
        branches.extend(folder.subfolders().map(|(entry, folder)| {
            let boosts = boosts.and_then(|boosts| boosts.below.get(entry.name()));
            let path_match = search.extend(&path_match, entry, boosts.is_some());
            Branch { folder, path: [&path, entry.name(), "/"].concat(), path_match, boosts }
        }));
    }
    let (floor, branches) = (AtomicI32::new(search.floor), Mutex::new(branches));
    let mut hits = runtime::on_all_cores(usize::MAX, || {
        let mut search = new_search(floor.load(Ordering::Relaxed));
        while let Some(mut branch) = branches.lock().ok().and_then(|mut branches| branches.pop_front()) {
            search.floor = search.floor.max(floor.fetch_max(search.floor, Ordering::Relaxed));
            search.visit(branch.folder, &mut branch.path, &branch.path_match, branch.boosts);
        }
        search.best.into_vec()
    });
    hits.extend(search.best);
    hits.sort();
    hits.truncate(limit);
    hits
}

struct Branch<'a> {
    folder: &'a Folder,
    path: String,
    path_match: PathMatch,
    boosts: Option<&'a Boosts>,
}

/// What the path down to a folder has matched.
#[derive(Clone, Copy, Default)]
struct PathMatch {
    depth: i32,
    /// For each word: its best score among the folders, and the depth of that one.
    found: [(i16, i16); MOST_TERMS],
    /// Bit `n` is set if the first `n` bytes of the word can be made of the starts of folders' names.
    reached: u64,
    in_order: usize,
}

struct Search<'a> {
    query: &'a Query,
    limit: usize,
    /// The worst is on top.
    best: BinaryHeap<Hit>,
    /// A score must be above this to be of use.
    floor: i32,
}

/// What all the names in a folder have in common.
struct Place {
    points: i32,
    /// The words that a name could match, and what each is worth if it does not.
    open: [(usize, i32); MOST_TERMS],
    open_count: usize,
    is_typed_folder: bool,
}

#[derive(Clone, Copy)]
struct LetterFilter<'a> {
    term: &'a Term,
    needed: i32,
    /// The letters that are left for the name if the word starts in the path.
    tail: u64,
}

impl LetterFilter<'_> {
    #[inline]
    fn passes(&self, letters: u64) -> bool {
        self.term.may_match(letters, self.needed) || self.tail & !letters == 0
    }
}

impl<'a> Search<'a> {
    fn visit(&mut self, folder: &Folder, path: &mut String, path_match: &PathMatch, boosts: Option<&Boosts>) {
        folder.prefetch_subfolders();
        self.try_names(folder, path, path_match, boosts);
        for (entry, child) in folder.subfolders() {
            let (name, length) = (entry.name(), path.len());
            path.push_str(name);
            path.push('/');
            let boosts = boosts.and_then(|boosts| boosts.below.get(name));
            self.visit(child, path, &self.extend(path_match, entry, boosts.is_some()), boosts);
            path.truncate(length);
        }
    }

    fn extend(&self, path_match: &PathMatch, folder: Entry, is_boosted: bool) -> PathMatch {
        let mut next = PathMatch { depth: path_match.depth + 1, ..*path_match };
        // A lone word that matches only a folder cannot lift a name over good results.
        let is_lone = self.query.words.len() == 1 && self.query.typed_folder.is_empty() && !is_boosted;
        let useless = if is_lone { self.floor.max(0) * 10 / LAST_WORD_SHARE - 10 } else { 0 };
        for (word, (score, depth)) in self.query.words.iter().zip(&mut next.found) {
            let to_beat = (i32::from(*score) - OUT_OF_PLACE * (next.depth - i32::from(*depth))).max(0);
            let to_beat = to_beat.max(useless);
            if word.term.may_match(folder.letters, to_beat) {
                let here = word.term.score(folder.name(), folder.letters, to_beat);
                if here > to_beat {
                    (*score, *depth) = (here as i16, next.depth as i16);
                }
            }
        }
        if let Some(Some(whole)) = self.query.tails.first()
            && (is_boosted || self.floor < term::BEST - ACROSS_FOLDERS)
        {
            let (word, name) = (&whole.folded[..whole.folded.len() - 1], folder.name().as_bytes());
            for at in bits(path_match.reached) {
                let same =
                    word[at..].iter().zip(name).take_while(|(a, b)| **a == b.to_ascii_lowercase()).count();
                next.reached |= ((1 << same) - 1) << (at + 1);
            }
            next.in_order += letters_in_order(&word[path_match.in_order..], name);
        }
        next
    }

    /// `None` if the path lacks a folder that the query names.
    #[inline]
    fn place(&self, path: &str, path_match: &PathMatch) -> Option<Place> {
        let Query { words, typed_folder, typed_name, .. } = self.query;
        let is_within = !typed_folder.is_empty() && path.starts_with(typed_folder);
        let is_typed_folder = is_within && path.len() == typed_folder.len();
        let mut points = if is_within { IN_TYPED_FOLDER } else { 0 } - EACH_LEVEL * path_match.depth;
        if typed_name.is_empty() && is_typed_folder {
            points += TYPED_PATH;
        }
        let mut place = Place { points, open: Default::default(), open_count: 0, is_typed_folder };
        for (index, (word, (score, depth))) in words.iter().zip(path_match.found).enumerate().rev() {
            let distance = (path_match.depth - i32::from(depth) - word.levels_up.unwrap_or(0)).abs();
            let score = if score > 0 { (i32::from(score) - OUT_OF_PLACE * distance).max(1) } else { 0 };
            if word.levels_up.is_some() {
                place.points += (score > 0).then_some(score)?;
            } else {
                let share = if index + 1 == words.len() { LAST_WORD_SHARE } else { OTHER_WORD_SHARE };
                place.open[place.open_count] = (index, (score * share + 9) / 10);
                place.open_count += 1;
            }
        }
        Some(place)
    }

    fn try_names(&mut self, folder: &Folder, path: &str, path_match: &PathMatch, boosts: Option<&Boosts>) {
        let Some(place) = &self.place(path, path_match) else { return };
        let filter = self.filter(path_match, place).filter(|_| boosts.is_none() && !place.is_typed_folder);
        for entry in folder.entries() {
            if filter.is_some_and(|filter| !filter.passes(entry.letters)) {
                continue;
            }
            let mut points = place.points;
            if let Some(boosts) = boosts {
                points += boosts.below.get(entry.name()).map_or(0, |boost| boost.points);
            }
            if place.is_typed_folder && entry.name() == self.query.typed_name {
                points += TYPED_PATH;
            }
            if let Some(score) = self.score(entry, path_match, place, self.floor - points) {
                self.offer(points + score, path, entry);
            }
        }
    }

    /// What a name here must have, if the path alone is not enough.
    fn filter(&self, path_match: &PathMatch, place: &Place) -> Option<LetterFilter<'a>> {
        let &(index, from_path) = place.open[..place.open_count].first()?;
        let needed = (self.floor - place.points - term::BEST * (place.open_count - 1) as i32).max(0);
        let tail_letters = |at: usize| self.query.tails.get(at)?.as_ref().map(|tail| tail.letters);
        // A later tail has no letter that an earlier one lacks, so the last that is reached asks for least.
        let last_tail = match needed {
            ..ALONG_PATH => path_match.in_order,
            _ if needed < term::BEST - ACROSS_FOLDERS => bits(path_match.reached & !3).last().unwrap_or(0),
            _ => 0,
        };
        let tail = if last_tail == 0 { u64::MAX } else { tail_letters(last_tail).unwrap_or(0) };
        (from_path <= needed).then_some(LetterFilter { term: &self.query.words[index].term, needed, tail })
    }

    /// `None` unless it is above `floor`.
    #[inline]
    fn score(&self, entry: Entry, path_match: &PathMatch, place: &Place, floor: i32) -> Option<i32> {
        let mut total = 0;
        for (done, &(index, mut best)) in place.open[..place.open_count].iter().enumerate() {
            let term = &self.query.words[index].term;
            let needed = floor - total - term::BEST * (place.open_count - done - 1) as i32;
            if term.may_match(entry.letters, needed.max(best)) {
                let score = term.score(entry.name(), entry.letters, needed.max(best));
                // A folder's whole name is worth what a file's is without its extension.
                let most = if entry.folder().is_some() { term::STEM } else { term::BEST };
                best = best.max(score.min(most));
            }
            if path_match.in_order > 0 && needed.max(best) < term::BEST - ACROSS_FOLDERS {
                best = best.max(self.across_folders(entry, path_match, needed.max(best)));
            }
            total += (best > needed.max(0)).then_some(best)?;
        }
        (total > floor).then_some(total)
    }

    fn across_folders(&self, entry: Entry, path_match: &PathMatch, floor: i32) -> i32 {
        let tail =
            |at: usize| self.query.tails[at].as_ref().filter(|tail| tail.letters & !entry.letters == 0);
        let mut best = 0;
        // One letter of a folder, or of a name, is chance.
        for tail in bits(path_match.reached & !3).filter_map(tail).filter(|tail| tail.folded.len() > 1) {
            if entry
                .name()
                .as_bytes()
                .get(..tail.folded.len())
                .is_some_and(|start| start.eq_ignore_ascii_case(&tail.folded))
            {
                best = best.max(tail.score(entry.name(), entry.letters, term::STEM) - ACROSS_FOLDERS);
            }
        }
        if best.max(floor) < ALONG_PATH
            && let Some(tail) = tail(path_match.in_order)
            && letters_in_order(&tail.folded, entry.name().as_bytes()) == tail.folded.len()
        {
            return ALONG_PATH - entry.name().len().min(60) as i32;
        }
        best
    }

    fn offer(&mut self, score: i32, folder: &str, entry: Entry) {
        let (name, slash) = (entry.name(), if entry.folder().is_some() { "/" } else { "" });
        // A listing reads best in the order of the alphabet. Elsewhere the shorter path wins a tie.
        let length = if self.query.typed_name.is_empty() { 0 } else { folder.len() + name.len() };
        let rank = (Reverse(score), length);
        let bytes = || folder.bytes().chain(name.bytes()).chain(slash.bytes());
        let loses_to =
            |worst: &Hit| rank.cmp(&worst.rank).then_with(|| bytes().cmp(worst.path.bytes())).is_ge();
        if self.best.len() == self.limit && self.best.peek().is_none_or(loses_to) {
            return;
        }
        let path = [folder, name, slash].concat();
        // Such a name could not be put in a prompt as it is, nor shown.
        if text::printable(&path) != path {
            return;
        }
        self.best.push(Hit { rank, path });
        if self.best.len() > self.limit {
            self.best.pop();
        }
        if let Some(worst) = self.best.peek().filter(|_| self.best.len() == self.limit) {
            self.floor = self.floor.max(worst.score() - 1);
        }
    }
}

fn bits(mut set: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lowest = (set != 0).then(|| set.trailing_zeros() as usize)?;
        set &= set - 1;
        Some(lowest)
    })
}
