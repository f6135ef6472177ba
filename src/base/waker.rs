//! Waking the event loop from another thread.

use std::io::{self, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::sync::Arc;

/// Readable whenever a [`Waker`] has been called since the last [`WakePipe::drain`].
pub struct WakePipe {
    reader: UnixStream,
    waker: Waker,
}

impl WakePipe {
    pub fn new() -> io::Result<Self> {
        let (reader, writer) = UnixStream::pair()?;
        reader.set_nonblocking(true)?;
        writer.set_nonblocking(true)?;
        Ok(Self { reader, waker: Waker(Arc::new(writer)) })
    }

    pub fn waker(&self) -> Waker {
        self.waker.clone()
    }

    pub fn drain(&self) {
        let mut bytes = [0; 256];
        while (&self.reader).read(&mut bytes).is_ok_and(|read| read == bytes.len()) {}
    }
}

impl AsFd for WakePipe {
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
