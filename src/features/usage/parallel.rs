//! Sharing work among the processor's cores.

use std::num::NonZero;
use std::sync::{LazyLock, Mutex};
use std::thread::{self, ScopedJoinHandle};

const MOST_THREADS: usize = 8;

static THREADS: LazyLock<usize> =
    LazyLock::new(|| thread::available_parallelism().map_or(1, NonZero::get).min(MOST_THREADS));

/// Items start in order. Each thread works on a state of its own, and all the states are returned.
pub fn fold<T: Send, S: Default + Send>(items: Vec<T>, work: impl Fn(&mut S, T) + Sync) -> Vec<S> {
    let count = items.len().min(*THREADS);
    let queue = Mutex::new(items.into_iter());
    let drain = || {
        let mut state = S::default();
        std::iter::from_fn(|| queue.lock().ok()?.next()).for_each(|item| work(&mut state, item));
        state
    };
    thread::scope(|threads| {
        let others: Vec<_> = (1..count).map(|_| threads.spawn(drain)).collect();
        std::iter::once(drain()).chain(others.into_iter().map(finish)).collect()
    })
}

/// Runs `here` on this thread and `beside` on another.
pub fn join<A, B: Send>(here: impl FnOnce() -> A, beside: impl FnOnce() -> B + Send) -> (A, B) {
    thread::scope(|threads| {
        let beside = threads.spawn(beside);
        (here(), finish(beside))
    })
}

fn finish<T>(thread: ScopedJoinHandle<T>) -> T {
    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}
