//! Which files are likely to be wanted, whatever is typed: those in use, changed or lately committed.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::frecency::Uses;
use super::rank::Boosts;
use crate::services::git::Repository;

// Together they can lift a name over a somewhat better match, but not a guess over a whole name.
const MOST_FOR_USE: f64 = 130.0;
const FOR_CHANGE: i32 = 50;
const MOST_FOR_COMMIT: usize = 25;
/// The weight that earns half of [`MOST_FOR_USE`].
const FAIR_USE: f64 = 3.0;
const COMMITS: usize = 30;
/// More changed files than this say nothing about any one of them.
const MOST_CHANGED: usize = 5_000;
const MOST_COMMITTED: usize = 500;

/// Absolute paths.
#[derive(Default)]
pub struct GitFiles {
    changed: Vec<PathBuf>,
    /// The newest first.
    committed: Vec<PathBuf>,
}

impl GitFiles {
    pub fn read(folder: &Path, is_trusted: bool) -> Self {
        let Some(repository) = Repository::discover(folder, is_trusted) else { return Self::default() };
        let changed = repository.changed_files().ok().filter(|files| files.len() <= MOST_CHANGED);
        let (mut seen, committed) = (HashSet::new(), repository.committed_files(COMMITS).into_iter());
        let committed = committed.filter(|file| seen.insert(file.clone())).take(MOST_COMMITTED).collect();
        Self { changed: changed.unwrap_or_default(), committed }
    }
}

pub fn boosts(root: &Path, uses: &[&Uses], git: &GitFiles) -> Boosts {
    let mut weights = Uses::new();
    for (path, weight) in uses.iter().copied().flatten().filter(|(path, _)| path.starts_with(root)) {
        *weights.entry(path.clone()).or_default() += weight.max(0.0);
    }
    let used =
        weights.iter().map(|(path, weight)| (path, (MOST_FOR_USE * weight / (weight + FAIR_USE)) as i32));
    let changed = git.changed.iter().map(|path| (path, FOR_CHANGE));
    let by_age = git.committed.iter().enumerate();
    let committed = by_age.map(|(age, path)| (path, (MOST_FOR_COMMIT * 40 / (40 + age)) as i32));
    let mut boosts = Boosts::default();
    for (path, points) in used.chain(changed).chain(committed) {
        if let Some(path) = path.strip_prefix(root).ok().and_then(Path::to_str) {
            boosts.add(path, points);
        }
    }
    boosts
}
