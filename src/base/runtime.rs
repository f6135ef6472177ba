//! The one tokio runtime, on which all I/O off the key path runs.
//!
//! It starts on first use, so nothing may use it before a fork that does not `exec`.

use std::future;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::Duration;

use tokio::io::AsyncReadExt;
use tokio::runtime::{Builder, Handle};
use tokio::task::JoinHandle;
pub use tokio_util::sync::CancellationToken;

/// Long enough that a tool call's gates share a thread. After that an idle process has none to wake.
const THREAD_KEEP_ALIVE: Duration = Duration::from_millis(500);

/// One thread drives every future, so a future must never block or compute for long.
static RUNTIME: LazyLock<Handle> = LazyLock::new(|| {
    let runtime = Builder::new_current_thread().enable_all().thread_keep_alive(THREAD_KEEP_ALIVE).build();
    let runtime = runtime.expect("cannot start the runtime");
    let handle = runtime.handle().clone();
    thread::spawn(move || runtime.block_on(future::pending::<()>()));
    handle
});

pub fn spawn<T: Send + 'static>(future: impl Future<Output = T> + Send + 'static) -> JoinHandle<T> {
    RUNTIME.spawn(future)
}

/// For file I/O and computation.
pub fn spawn_blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> JoinHandle<T> {
    RUNTIME.spawn_blocking(work)
}

/// [`spawn_blocking`] for a future that shares `state` with the work. A panic is passed on.
pub async fn run_blocking<S: Send + Sync + 'static, T: Send + 'static>(
    state: &Arc<S>,
    work: impl FnOnce(&S) -> T + Send + 'static,
) -> T {
    let state = state.clone();
    let done = spawn_blocking(move || work(&state)).await;
    done.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()))
}

/// Calls `listener`, which must not block, after each of `signals` from now on.
pub fn on_signals(signals: &[i32], listener: impl Fn() + Send + 'static) -> std::io::Result<()> {
    let _runtime = enter();
    let (mut reader, writer) = tokio::net::UnixStream::pair()?;
    let writer = writer.into_std()?;
    for &signal in signals {
        signal_hook::low_level::pipe::register(signal, writer.try_clone()?)?;
    }
    spawn(async move {
        while let Ok(1..) = reader.read(&mut [0; 256]).await {
            listener();
        }
    });
    Ok(())
}

/// For blocking work and `ctl`. Never call it in a future, or on the event loop before it has ended.
pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    RUNTIME.block_on(future)
}

/// Lets this thread make tokio's pipes and sockets, until the guard is dropped.
pub fn enter() -> tokio::runtime::EnterGuard<'static> {
    RUNTIME.enter()
}

/// A panic has already failed its own work, and must not fail all later work.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Runs `work` on this thread and on others at once, `most_threads` at most, and joins what they return.
pub fn on_all_cores<T: Send>(most_threads: usize, work: impl Fn() -> Vec<T> + Sync) -> Vec<T> {
    static CORES: LazyLock<usize> =
        LazyLock::new(|| thread::available_parallelism().map_or(1, usize::from).min(8));
    thread::scope(|scope| {
        let start = |_| thread::Builder::new().spawn_scoped(scope, &work).ok();
        let helpers: Vec<_> = (1..most_threads.min(*CORES)).filter_map(start).collect();
        let mut all = work();
        for helper in helpers {
            all.extend(helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        all
    })
}

/// Maps `items` in their order, with a thread for every `per_thread` of them.
pub fn map_on_all_cores<T: Sync, U: Send>(
    items: &[T],
    per_thread: usize,
    map: impl Fn(&T) -> U + Sync,
) -> Vec<U> {
    let next = AtomicUsize::new(0);
    let mut mapped = on_all_cores(items.len().div_ceil(per_thread), || {
        let claimed = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        claimed.map_while(|at| Some((at, map(items.get(at)?)))).collect()
    });
    mapped.sort_by_key(|(at, _)| *at);
    mapped.into_iter().map(|(_, item)| item).collect()
}
