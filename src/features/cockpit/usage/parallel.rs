//! Sharing a report's work among the processor's cores.

use std::sync::Mutex;
use std::thread;

use crate::base::runtime::{self, lock};

/// Items start in order. Each thread works on a state of its own, and all the states are returned.
pub fn fold<T: Send, S: Default + Send>(items: Vec<T>, work: impl Fn(&mut S, T) + Sync) -> Vec<S> {
    let (count, queue) = (items.len(), Mutex::new(items.into_iter()));
    runtime::on_all_cores(count, || {
        let mut state = S::default();
        std::iter::from_fn(|| lock(&queue).next()).for_each(|item| work(&mut state, item));
        vec![state]
    })
}

/// Runs `here` on this thread and `beside` on another.
pub fn join<A, B: Send>(here: impl FnOnce() -> A, beside: impl FnOnce() -> B + Send) -> (A, B) {
    thread::scope(|threads| {
        let beside = threads.spawn(beside);
        (here(), beside.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })
}
