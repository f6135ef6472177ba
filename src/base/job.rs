//! Slow work on other threads, whose results return to the event loop.

use std::io::{self, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};
use std::thread;

/// A panic has already failed its own work, and must not fail all later work.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Runs `work` at once on another thread. With no thread to be had it is dropped, and this returns false.
///
/// One thread stays parked for the next piece of work, with its caches warm: a tool call passes several gates.
pub fn run(work: impl FnOnce() + Send + 'static) -> bool {
    type Work = Box<dyn FnOnce() + Send>;
    static SPARE: Mutex<Option<Sender<Work>>> = Mutex::new(None);

    fn next() -> Option<Work> {
        let (sender, receiver) = mpsc::channel();
        // The thread that this replaces ends.
        *lock(&SPARE) = Some(sender);
        receiver.recv().ok()
    }

    let (work, spare): (Work, _) = (Box::new(work), lock(&SPARE).take());
    match spare {
        Some(spare) => spare.send(work).is_ok(),
        None => {
            let serve = || std::iter::once(work).chain(std::iter::from_fn(next)).for_each(|work| work());
            thread::Builder::new().spawn(serve).is_ok()
        }
    }
}

/// Readable whenever a [`Waker`] has been called since the last [`Bell::silence`].
pub struct Bell {
    reader: UnixStream,
    waker: Waker,
}

impl Bell {
    pub fn new() -> io::Result<Self> {
        let (reader, writer) = UnixStream::pair()?;
        reader.set_nonblocking(true)?;
        writer.set_nonblocking(true)?;
        Ok(Self { reader, waker: Waker(Arc::new(writer)) })
    }

    pub fn waker(&self) -> Waker {
        self.waker.clone()
    }

    pub fn silence(&self) {
        let mut rings = [0; 256];
        while (&self.reader).read(&mut rings).is_ok_and(|read| read == rings.len()) {}
    }
}

impl AsFd for Bell {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.reader.as_fd()
    }
}

#[derive(Clone)]
pub struct Waker(Arc<UnixStream>);

impl Waker {
    pub fn wake(&self) {
        // A full socket already holds a wake-up.
        let _ = (&*self.0).write(&[0]);
    }
}

/// The result of work that runs on a thread of its own. The default job is no work at all.
pub struct Job<T>(Option<Receiver<T>>);

impl<T> Default for Job<T> {
    fn default() -> Self {
        Self(None)
    }
}

impl<T: Send + 'static> Job<T> {
    pub fn spawn(waker: &Waker, work: impl FnOnce() -> T + Send + 'static) -> Self {
        let (sender, receiver) = mpsc::channel();
        let waker = waker.clone();
        let has_started = run(move || {
            if sender.send(work()).is_ok() {
                waker.wake();
            }
        });
        Self(has_started.then_some(receiver))
    }

    /// A job whose result comes from somewhere other than a thread.
    pub fn promised() -> (Self, Sender<T>) {
        let (sender, receiver) = mpsc::channel();
        (Self(Some(receiver)), sender)
    }

    pub fn is_running(&self) -> bool {
        self.0.is_some()
    }

    /// Blocks for the result. Only for when there is no event loop left to hold up.
    pub fn wait(self) -> Option<T> {
        self.0?.recv().ok()
    }

    /// The result, once. A job that panicked just stops running.
    pub fn take(&mut self) -> Option<T> {
        match self.0.as_ref()?.try_recv() {
            Err(mpsc::TryRecvError::Empty) => None,
            result => {
                self.0 = None;
                result.ok()
            }
        }
    }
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
