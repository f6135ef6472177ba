//! Bytes waiting for a non-blocking descriptor to take them.

use std::io;
use std::os::fd::AsFd;

use rustix::io::Errno;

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

    pub fn is_empty(&self) -> bool {
        self.sent == self.bytes.len()
    }

    pub fn is_full(&self) -> bool {
        self.bytes.len() - self.sent >= HIGH_WATER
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
}
