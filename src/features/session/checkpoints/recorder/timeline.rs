//! Who made a change. The system does not say, so it is judged by what the run was doing at the time.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::super::disk::CLOCK_LAG;

/// What the run could be changing.
#[derive(Clone, Debug, PartialEq)]
pub enum Reach {
    /// These, and whatever is above or below them.
    Only(Vec<PathBuf>),
    Anything,
}

impl Reach {
    pub const NOTHING: Self = Self::Only(Vec::new());

    fn names(&self, path: &Path) -> bool {
        matches!(self, Self::Only(paths) if paths.iter().any(|named| path.starts_with(named) || named.starts_with(path)))
    }
}

#[derive(Default)]
pub struct Work {
    /// The tools that are running, by call.
    pub calls: HashMap<String, Reach>,
    pub hooks: usize,
    /// From a tool's or a turn's end to the next request, other extensions may act, as a formatter does.
    pub is_handling: bool,
}

impl Work {
    pub fn reach(&self) -> Reach {
        let mut paths = Vec::new();
        for reach in self.calls.values() {
            let Reach::Only(named) = reach else { return Reach::Anything };
            paths.extend_from_slice(named);
        }
        paths.sort();
        if self.hooks > 0 || self.is_handling && self.calls.is_empty() {
            Reach::Anything
        } else {
            Reach::Only(paths)
        }
    }
}

/// The run's reach since the whole tree was last looked at. Mostly that is one period, and no time is compared.
pub struct Timeline {
    /// Each with its start.
    periods: Vec<(i64, Reach)>,
}

impl Timeline {
    pub fn new(start: i64, reach: Reach) -> Self {
        Self { periods: vec![(start, reach)] }
    }

    pub fn start(&self) -> i64 {
        self.periods[0].0
    }

    pub fn reach(&self) -> &Reach {
        &self.periods[self.periods.len() - 1].1
    }

    pub fn push(&mut self, start: i64, reach: Reach) {
        self.periods.push((start, reach));
    }

    pub fn names(&self, path: &Path) -> bool {
        self.periods.iter().any(|(_, reach)| reach.names(path))
    }

    pub fn has_writes(&self) -> bool {
        self.periods.iter().any(|(_, reach)| *reach != Reach::NOTHING)
    }

    /// Whether the run could have changed `path` at `time`. An earlier time says nothing, as after a move.
    pub fn could_change(&self, path: &Path, time: i64) -> bool {
        let ends = self.periods.iter().skip(1).map(|(start, _)| *start).chain([i64::MAX]);
        let mut unlimited = self.periods.iter().zip(ends).filter(|((_, reach), _)| *reach == Reach::Anything);
        self.names(path)
            || unlimited
                .any(|((start, _), end)| time < self.start() || (start - CLOCK_LAG..=end).contains(&time))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_decide_only_between_periods_that_no_look_has_parted() {
        const SECOND: i64 = 1_000_000_000;
        let (file, named) = (Path::new("/p/file"), Path::new("/p/out/named"));
        let mut timeline = Timeline::new(SECOND, Reach::NOTHING);
        assert!(!timeline.could_change(file, 0));
        timeline.push(2 * SECOND, Reach::Anything);
        timeline.push(4 * SECOND, Reach::Only(vec!["/p/out".into()]));
        let by_second = |path| [0, 1, 3, 5].map(|second| timeline.could_change(path, second * SECOND));
        assert_eq!(by_second(file), [true, false, true, false]);
        assert_eq!(by_second(named), [true; 4]);
    }
}
