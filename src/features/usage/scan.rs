//! Brings the digests of a source up to date, reading only the files that have changed.

use std::cmp::Reverse;
use std::num::NonZero;
use std::path::Path;
use std::sync::Mutex;
use std::thread;

use super::cache::{Cache, Digests};
use super::digest::Digest;
use super::sources::{self, Source};
use crate::base::paths;

const MOST_THREADS: usize = 8;
/// Opening a file takes about as long as reading this many bytes.
const COST_OF_OPENING: u64 = 16 * 1024;

pub struct Scan {
    pub source: Source,
    pub digests: Digests,
    pub problems: Vec<String>,
}

impl Scan {
    pub fn of(source: Source, cache_folder: &Path) -> Self {
        let cache = Cache::of(&source.path, cache_folder);
        let (cached, listing) = thread::scope(|threads| {
            let cached = threads.spawn(|| cache.load());
            let listing = source.list();
            (cached.join().ok().flatten(), listing)
        });
        let (cached, cache_size) = cached.unwrap_or_default();
        let mut forgotten = cached.len();
        let mut cached = cached.into_iter().peekable();
        let (mut digests, mut stamps) = (Digests::new(), Vec::new());
        for (name, stamp) in listing.files {
            while cached.next_if(|(other, _)| *other < name).is_some() {}
            let known = cached.next_if(|(other, _)| *other == name);
            forgotten -= usize::from(known.is_some());
            digests.push(known.unwrap_or((name, Digest::default())));
            stamps.push(stamp);
        }

        let mut scan = Self { source, digests, problems: listing.problems };
        let mut stale: Vec<_> = scan
            .digests
            .iter_mut()
            .zip(stamps)
            .filter(|((_, digest), stamp)| !digest.is_current(*stamp))
            .collect();
        // The largest go first, so that the threads finish together.
        stale.sort_unstable_by_key(|(_, stamp)| Reverse(stamp.size));
        let mut work = 0;
        for outcome in in_parallel(stale, |((name, digest), _), buffer| {
            let path = scan.source.locate(name);
            digest.update(&path, buffer).map_err(|error| sources::problem(&path, &error))
        }) {
            match outcome {
                Ok(read) => work += read + COST_OF_OPENING,
                Err(problem) => scan.problems.extend(problem),
            }
        }
        // Until it is, reading the few changed files again is cheaper than writing the cache.
        let is_worth_saving = work > cache_size || forgotten > 0;
        if is_worth_saving && let Err(error) = cache.save(&scan.digests) {
            scan.problems.push(format!("{error:#}"));
        }
        scan.note_damage();
        scan
    }

    fn note_damage(&mut self) {
        for (name, Digest { damaged, .. }) in self.digests.iter().filter(|(_, digest)| digest.damaged > 0) {
            let (file, lines) =
                (self.source.locate(name), if *damaged == 1 { "line is" } else { "lines are" });
            self.problems.push(format!("{}: {damaged} damaged {lines} not counted", paths::display(&file)));
        }
    }
}

/// The results come in any order. Each thread has one buffer for all its work.
fn in_parallel<T: Send, R: Send>(items: Vec<T>, work: impl Fn(T, &mut Vec<u8>) -> R + Sync) -> Vec<R> {
    let wanted = items.len().min(MOST_THREADS);
    let count =
        if wanted > 1 { thread::available_parallelism().map_or(1, NonZero::get).min(wanted) } else { 1 };
    let queue = Mutex::new(items.into_iter());
    let drain = || {
        let mut buffer = Vec::new();
        std::iter::from_fn(|| queue.lock().ok()?.next())
            .map(|item| work(item, &mut buffer))
            .collect::<Vec<R>>()
    };
    thread::scope(|threads| {
        let others: Vec<_> = (1..count).map(|_| threads.spawn(drain)).collect();
        let mut results = drain();
        for other in others {
            results.extend(other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        results
    })
}
