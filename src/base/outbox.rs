//! Bytes waiting for a non-blocking descriptor to take them.

use std::io;
use std::os::fd::AsFd;
use std::time::{Duration, Instant};

use rustix::io::Errno;

use super::poll::{Interest, wait};

/// Above this, whoever fills an outbox stops reading its source, so memory stays bounded.
const HIGH_WATER: usize = 256 * 1024;

#[derive(Default)]
pub struct Outbox {
    bytes: Vec<u8>,
    sent: usize,
}

impl Outbox {
    /// The buffer to append to.
    pub fn tail(&mut self) -> &mut Vec<u8> {
        &mut self.bytes
    }

    pub fn push(&mut self, bytes: &[u8]) {
        self.bytes.extend_from_slice(bytes);
    }

    /// Moves all of `other` to the end, with no copy if this is empty.
    pub fn append(&mut self, other: &mut Self) {
        if self.is_empty() {
            std::mem::swap(self, other);
        } else {
            self.push(&other.bytes[other.sent..]);
        }
        other.clear();
    }

    pub fn clear(&mut self) {
        self.bytes.clear();
        self.sent = 0;
    }

    pub fn len(&self) -> usize {
        self.bytes.len() - self.sent
    }

    pub fn is_empty(&self) -> bool {
        self.sent == self.bytes.len()
    }

    pub fn is_full(&self) -> bool {
        self.len() >= HIGH_WATER
    }

    /// Removes and returns all that is unsent.
    pub fn take(&mut self) -> Vec<u8> {
        let Self { mut bytes, sent } = std::mem::take(self);
        bytes.drain(..sent);
        bytes
    }

    /// Writes as much as `fd` takes without blocking.
    pub fn flush(&mut self, fd: impl AsFd) -> io::Result<()> {
        while !self.is_empty() {
            match rustix::io::write(&fd, &self.bytes[self.sent..]) {
                Ok(written) => self.sent += written,
                Err(Errno::INTR) => {}
                Err(Errno::AGAIN) => break,
                Err(error) => return Err(error.into()),
            }
        }
        if self.is_empty() || self.sent >= HIGH_WATER {
            self.bytes.drain(..self.sent);
            self.bytes.shrink_to(2 * HIGH_WATER);
            self.sent = 0;
        }
        Ok(())
    }

    /// Blocks until all is written, or `fd` has taken nothing for `patience`.
    pub fn drain(&mut self, fd: impl AsFd, patience: Duration) -> io::Result<()> {
        loop {
            self.flush(&fd)?;
            if self.is_empty() {
                return Ok(());
            }
            let deadline = Instant::now() + patience;
            wait([Interest::new(&fd, false, true)], Some(deadline));
            if Instant::now() >= deadline {
                return Err(io::ErrorKind::TimedOut.into());
            }
        }
    }
}
