//! Waiting on descriptors, for the event loop. Everything else waits on the [runtime](super::runtime).

use std::io;
use std::os::fd::{AsFd, AsRawFd};
use std::time::{Duration, Instant};

/// A failure, such as a lack of memory, may last, and the caller's loop must not spin on it.
const AFTER_FAILURE: Duration = Duration::from_millis(100);

/// One descriptor in a [`wait`].
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct Interest(filedescriptor::pollfd);

impl Interest {
    pub const NONE: Self = Self(filedescriptor::pollfd { fd: -1, events: 0, revents: 0 });

    pub fn new(fd: impl AsFd, read: bool, write: bool) -> Self {
        let events = if read { libc::POLLIN } else { 0 } | if write { libc::POLLOUT } else { 0 };
        if events == 0 {
            return Self::NONE;
        }
        Self(filedescriptor::pollfd { fd: fd.as_fd().as_raw_fd(), events, revents: 0 })
    }

    pub fn read(fd: impl AsFd) -> Self {
        Self::new(fd, true, false)
    }

    /// A read would return data, an error or the end of the stream.
    pub fn is_readable(&self) -> bool {
        self.0.revents & !libc::POLLOUT != 0
    }
}

/// Sleeps until a descriptor is ready, a signal arrives or `deadline` passes.
pub fn wait<const N: usize>(interests: [Interest; N], deadline: Option<Instant>) -> [Interest; N] {
    // `poll` counts whole milliseconds; rounding down would spin until the deadline.
    let timeout =
        deadline.map(|at| at.saturating_duration_since(Instant::now()) + Duration::from_micros(999));
    let mut fds = [Interest::NONE.0; N];
    let mut used = 0;
    for interest in interests.iter().filter(|interest| interest.0.fd >= 0) {
        fds[used] = interest.0;
        used += 1;
    }
    match filedescriptor::poll(&mut fds[..used], timeout) {
        Ok(_) => {}
        Err(filedescriptor::Error::Poll(error)) if error.kind() == io::ErrorKind::Interrupted => {}
        Err(error) => {
            tracing::warn!("cannot wait for input: {error:?}");
            std::thread::sleep(AFTER_FAILURE);
        }
    }
    let mut results = fds.into_iter();
    interests
        .map(|interest| if interest.0.fd < 0 { interest } else { results.next().map_or(interest, Interest) })
}
