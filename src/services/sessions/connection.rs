//! A socket to or from a session, which carries lines of JSON and descriptors. It blocks only where it says so.

use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use rustix::io::{Errno, FdFlags};
use rustix::net::{
    self, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage,
    SendFlags,
};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::protocol::{Hello, Reply, Request, VERSION};
use crate::base::outbox::Outbox;
use crate::base::poll::{Interest, wait};
use crate::sys;
use crate::term::tty::Tty;

const LONGEST_MESSAGE: usize = 128 << 20;
/// How long the other end may be silent when an answer is due at once.
const PATIENCE: Duration = Duration::from_secs(10);

pub struct Connection {
    stream: UnixStream,
    inbox: Vec<u8>,
    /// This much of the inbox has no line feed.
    searched: usize,
    descriptors: Vec<OwnedFd>,
    outbox: Outbox,
}

impl Connection {
    pub fn new(stream: UnixStream) -> io::Result<Self> {
        stream.set_nonblocking(true)?;
        Ok(Self {
            stream,
            inbox: Vec::new(),
            searched: 0,
            descriptors: Vec::new(),
            outbox: Outbox::default(),
        })
    }

    /// Makes a request of a session. It blocks.
    pub fn open(id: &str, request: &Request, tty: Option<&Tty>) -> Result<Self> {
        let open = || {
            let mut connection = Self::new(sys::with_short_path(&super::file(id, "socket"), |path| {
                UnixStream::connect(path)
            })?)?;
            if let Some(Tty { input, output }) = tty {
                connection.send_descriptors(&[input.as_fd(), output.as_fd()])?;
            }
            // A refusal closes the socket, and says more than this failure would.
            let _ = connection.send(&Hello { version: VERSION, request }).and_then(|()| connection.drain());
            io::Result::Ok(connection)
        };
        open().with_context(|| format!("cannot reach session {id}"))
    }

    /// They need a byte to travel with, and JSON ignores a space.
    fn send_descriptors(&self, descriptors: &[BorrowedFd]) -> io::Result<()> {
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(2))];
        let mut control = SendAncillaryBuffer::new(&mut space);
        control.push(SendAncillaryMessage::ScmRights(descriptors));
        Ok(net::sendmsg(&self.stream, &[IoSlice::new(b" ")], &mut control, SendFlags::empty()).map(drop)?)
    }

    pub fn take_tty(&mut self) -> Option<Tty> {
        let [input, output] = <[OwnedFd; 2]>::try_from(std::mem::take(&mut self.descriptors)).ok()?;
        Some(Tty { input, output })
    }

    /// What the socket does not take now waits for [`Connection::flush`] or [`Connection::drain`].
    pub fn send(&mut self, message: &impl Serialize) -> io::Result<()> {
        self.outbox.push(&serde_json::to_vec(message)?);
        self.outbox.push(b"\n");
        self.flush().map(drop)
    }

    /// Returns whether all has been sent.
    pub fn flush(&mut self) -> io::Result<bool> {
        self.outbox.flush(&self.stream).map(|()| self.outbox.is_empty())
    }

    /// It blocks.
    pub fn drain(&mut self) -> io::Result<()> {
        self.outbox.drain(&self.stream, PATIENCE)
    }

    pub fn interest(&self) -> Interest {
        Interest::new(&self.stream, true, !self.outbox.is_empty())
    }

    /// The next message, if one has arrived. It fails once the other end has closed.
    pub fn try_receive<T: DeserializeOwned>(&mut self) -> io::Result<Option<T>> {
        loop {
            while let Some(end) = memchr::memchr(b'\n', &self.inbox[self.searched..]) {
                let line = self.inbox.drain(..=std::mem::take(&mut self.searched) + end);
                if let Ok(message) = serde_json::from_slice(line.as_slice()) {
                    return Ok(Some(message));
                }
            }
            self.searched = self.inbox.len();
            if self.searched > LONGEST_MESSAGE {
                return Err(io::Error::other("the message is too long"));
            }
            if !self.fill()? {
                return Ok(None);
            }
        }
    }

    /// Returns whether anything came.
    fn fill(&mut self) -> io::Result<bool> {
        let (mut chunk, mut space) =
            ([0; 16 << 10], [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(2))]);
        let mut control = RecvAncillaryBuffer::new(&mut space);
        #[cfg(target_os = "linux")]
        let flags = RecvFlags::CMSG_CLOEXEC;
        #[cfg(not(target_os = "linux"))]
        let flags = RecvFlags::empty();
        let read = match net::recvmsg(&self.stream, &mut [IoSliceMut::new(&mut chunk)], &mut control, flags) {
            Err(Errno::AGAIN | Errno::INTR) => return Ok(false),
            Ok(received) if received.bytes == 0 => return Err(io::ErrorKind::UnexpectedEof.into()),
            received => received?.bytes,
        };
        for message in control.drain() {
            let RecvAncillaryMessage::ScmRights(descriptors) = message else { continue };
            self.descriptors = descriptors.collect();
            self.descriptors.iter().try_for_each(|each| rustix::io::fcntl_setfd(each, FdFlags::CLOEXEC))?;
        }
        self.inbox.extend(&chunk[..read]);
        Ok(true)
    }

    /// Blocks for the next message. It fails with `TimedOut` at the deadline.
    pub fn receive<T: DeserializeOwned>(&mut self, deadline: Option<Instant>) -> io::Result<T> {
        loop {
            if let Some(message) = self.try_receive()? {
                return Ok(message);
            }
            if deadline.is_some_and(|deadline| Instant::now() >= deadline) {
                return Err(io::ErrorKind::TimedOut.into());
            }
            wait([Interest::read(&self.stream)], deadline);
        }
    }

    /// [`Connection::receive`], for a message that is due at once.
    pub fn receive_soon<T: DeserializeOwned>(&mut self) -> io::Result<T> {
        self.receive(Some(Instant::now() + PATIENCE))
    }

    /// Blocks for the answer to a request. A refusal is an error.
    pub fn answer(&mut self) -> Result<Reply> {
        match self.receive_soon() {
            Ok(Reply::Refused(reason)) => bail!(reason),
            Ok(reply) => Ok(reply),
            Err(error) if error.kind() == io::ErrorKind::TimedOut => bail!("the session does not answer"),
            Err(_) => bail!("the session has ended"),
        }
    }

    /// Ends the connection when it is dropped, even while another thread waits on it.
    pub fn closer(&self) -> io::Result<impl Drop + use<>> {
        struct Closer(UnixStream);
        impl Drop for Closer {
            fn drop(&mut self) {
                let _ = self.0.shutdown(std::net::Shutdown::Both);
            }
        }
        self.stream.try_clone().map(Closer)
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use proptest::prelude::*;

    use super::*;
    use crate::testing::{chunks, seeded};

    proptest! {
        #![proptest_config(seeded(100))]

        #[test]
        fn messages_survive_any_split_and_one_of_a_later_version_is_skipped(
            texts in prop::collection::vec("\\PC{0,20}\n?", 1..6),
            lengths in prop::collection::vec(1..30usize, 1..4),
        ) {
            let (mut theirs, ours) = UnixStream::pair().unwrap();
            let (mut ours, mut received) = (Connection::new(ours).unwrap(), Vec::new());
            let sent: Vec<Reply> = texts.into_iter().map(Reply::Refused).collect();
            let lines: String = sent.iter().map(|each| format!("{{\"later\":1}}\n{}\n", serde_json::json!(each))).collect();
            for piece in chunks(lines.as_bytes(), &lengths) {
                theirs.write_all(piece).unwrap();
                received.extend(std::iter::from_fn(|| ours.try_receive::<Reply>().unwrap()));
            }
            prop_assert_eq!(received, sent);
        }
    }
}
