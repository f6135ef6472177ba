//! The masks that the model has been shown.

use std::hash::BuildHasher;

use foldhash::fast::FixedState;
use foldhash::{HashMap, HashSet};

use super::detect::assignment;
use super::mask::{self, END, Run, Secret, Shape};

/// Beyond this many, a mask is recognised only by its looks, as after a resume.
const CAPACITY: usize = 100_000;
/// A shorter run beside one end is more likely someone's own `sk-****` than half of a mask.
const SHORTEST_HALF: usize = 9;

#[derive(Default)]
pub struct Issued {
    /// A hash of the one value that each mask stood for, or `None` if it stood for several.
    values: HashMap<Shape, Option<u64>>,
    /// The length and label of each mask that shows nothing.
    bare: HashSet<(usize, u64)>,
    heads: HashSet<[u8; END]>,
    tails: HashSet<[u8; END]>,
}

fn hash(bytes: &[u8]) -> u64 {
    FixedState::default().hash_one(bytes)
}

impl Issued {
    pub fn record(&mut self, text: &[u8], secret: &Secret) {
        if self.values.len() + self.bare.len() >= CAPACITY {
            return;
        }
        let (shape, value) = (secret.shape(text), Some(hash(&text[secret.range.clone()])));
        let earlier = self.values.entry(shape).or_insert(value);
        if *earlier != value {
            *earlier = None;
        }
        if let Some((head, tail)) = shape.ends {
            self.heads.insert(head);
            self.tails.insert(tail);
        } else {
            let label = mask::label(text, secret.range.start);
            self.bare.extend((!label.is_empty()).then(|| (shape.length, hash(label))));
        }
    }

    /// Whether this mask has also stood for something other than `value`.
    pub fn has_other_value(&self, shape: Shape, value: &[u8]) -> bool {
        self.values.get(&shape).is_some_and(|&issued| issued != Some(hash(value)))
    }

    /// Whether a run is a mask or half of one, be it one that we remember or one from before a resume.
    pub fn is_mask(&self, run: &Run) -> bool {
        let (head, tail) = (run.head(), run.tail());
        let is_long = run
            .as_long()
            .is_some_and(|shape| (head.is_some() && tail.is_some()) || self.values.contains_key(&shape));
        let is_half = run.range.len() >= SHORTEST_HALF
            && (head.is_some_and(|head| self.heads.contains(&head))
                || tail.is_some_and(|tail| self.tails.contains(&tail)));
        let is_bare = run.as_bare().is_some_and(|shape| {
            self.bare.contains(&(shape.length, hash(mask::label(run.text, run.range.start))))
                || assignment::expects_secret(run.text, run.range.start)
        });
        is_long || is_half || is_bare
    }
}
