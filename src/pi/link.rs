//! Our end of the bridge: installing it, and the socket that it connects to.

use std::fs;
use std::io::{ErrorKind, Read};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use super::protocol::{FromBridge, ToBridge};
use crate::base::leftovers::Temporary;
use crate::base::outbox::Outbox;
use crate::base::paths::Paths;
use crate::base::poll::Interest;
use crate::base::store;

pub const BRIDGE_NAME: &str = "wishcraft.ts";
pub const SOCKET: &str = "socket";
const GUEST_NAME: &str = "wishcraft-guest.ts";
/// Room for a draft with the largest paste that pi can hold comfortably.
const LONGEST_MESSAGE: usize = 256 * 1024 * 1024;

enum State {
    Listening(UnixListener),
    Connected(UnixStream),
    Closed,
}

/// Takes one connection, from the pi that we started. It then stops listening and removes the
/// socket's file, so nothing that pi runs can reach it.
pub struct Link {
    state: State,
    /// The private folder that holds the socket, until it has been removed.
    folder: Option<Temporary>,
    inbox: Vec<u8>,
    outbox: Outbox,
    /// Since the last flush.
    has_replied: bool,
}

impl Link {
    /// Listens, and makes `pi` load a bridge that will connect.
    pub fn open(paths: &Paths, pi: &mut Command) -> Result<Self> {
        let (folder, listener) =
            listen().context("cannot make a socket in any temporary folder; WISHCRAFT=0 runs bare pi")?;
        pi.env("WISHCRAFT_SOCKET", folder.path().join(SOCKET));
        // A terminal may store pi's command line to resume it, so the bridge keeps one path.
        let bridge = install(&paths.data).or_else(|_| install(folder.path()))?;
        pi.arg("-e").arg(bridge);
        // pi does not start if it cannot cache what it has compiled.
        if store::is_disk_full(&std::env::temp_dir()) {
            pi.env("JITI_FS_CACHE", "false");
        }
        Ok(Self::adopt(listener, folder))
    }

    /// Goes on with a link that another process has opened.
    pub fn adopt(listener: UnixListener, folder: Temporary) -> Self {
        Self {
            state: State::Listening(listener),
            folder: Some(folder),
            inbox: Vec::new(),
            outbox: Outbox::default(),
            has_replied: false,
        }
    }

    /// One that a guest's process has made by starting us.
    pub fn connected(stream: UnixStream) -> std::io::Result<Self> {
        stream.set_nonblocking(true)?;
        Ok(Self {
            state: State::Connected(stream),
            folder: None,
            inbox: Vec::new(),
            outbox: Outbox::default(),
            has_replied: false,
        })
    }

    /// Gives up a link that is still listening, for another process to adopt.
    pub fn release(mut self) -> Option<(UnixListener, PathBuf)> {
        match std::mem::replace(&mut self.state, State::Closed) {
            State::Listening(listener) => Some((listener, self.folder.take()?.keep())),
            _ => None,
        }
    }

    pub fn is_closed(&self) -> bool {
        matches!(self.state, State::Closed)
    }

    pub fn close(&mut self) {
        self.state = State::Closed;
    }

    fn fd(&self) -> Option<BorrowedFd<'_>> {
        match &self.state {
            State::Listening(listener) => Some(listener.as_fd()),
            State::Connected(stream) => Some(stream.as_fd()),
            State::Closed => None,
        }
    }

    pub fn interest(&self) -> Interest {
        self.fd().map_or(Interest::NONE, |fd| Interest::new(fd, true, !self.outbox.is_empty()))
    }

    /// The messages that have arrived. A line that we cannot read is an error of its own.
    pub fn receive(&mut self) -> Vec<serde_json::Result<FromBridge>> {
        self.accept();
        let mut messages = Vec::new();
        let mut chunk = [0; 16 * 1024];
        while let State::Connected(stream) = &mut self.state {
            match stream.read(&mut chunk) {
                Ok(read @ 1..) if self.inbox.len() < LONGEST_MESSAGE => {
                    for piece in chunk[..read].split_inclusive(|byte| *byte == b'\n') {
                        self.inbox.extend_from_slice(piece);
                        if piece.ends_with(b"\n") {
                            messages.push(serde_json::from_slice(&self.inbox));
                            self.inbox.clear();
                            self.inbox.shrink_to(chunk.len());
                        }
                    }
                }
                Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => break,
                _ => self.close(),
            }
        }
        messages
    }

    fn accept(&mut self) {
        let State::Listening(listener) = &self.state else { return };
        let Ok((stream, _)) = listener.accept() else { return };
        self.state = stream.set_nonblocking(true).map_or(State::Closed, |()| State::Connected(stream));
    }

    fn remove_socket(&mut self) {
        // The folder stays if it holds the bridge, which pi reads again on each reload.
        self.folder.take_if(|folder| {
            fs::remove_file(folder.path().join(SOCKET)).and_then(|()| fs::remove_dir(folder.path())).is_ok()
        });
    }

    pub fn send(&mut self, message: &ToBridge) {
        self.has_replied |= matches!(message, ToBridge::Reply { .. } | ToBridge::Refuse { .. });
        if !self.is_closed() && serde_json::to_writer(self.outbox.tail(), message).is_ok() {
            self.outbox.push(b"\n");
        }
    }

    pub fn flush(&mut self) {
        let State::Connected(stream) = &self.state else { return };
        // After an error there may still be messages to read, and reading finds the end.
        if self.outbox.flush(stream).is_err() {
            self.outbox.take();
        }
        // Not earlier, because pi waits for the manifest.
        if std::mem::take(&mut self.has_replied) {
            self.remove_socket();
        }
    }
}

/// A socket named [`SOCKET`] in a new private folder.
pub fn listen() -> Option<(Temporary, UnixListener)> {
    store::private_folder(|folder| {
        let listener = UnixListener::bind(folder.path().join(SOCKET))?;
        listener.set_nonblocking(true)?;
        Ok((folder, listener))
    })
}

fn install(folder: &Path) -> Result<PathBuf> {
    let path = folder.join(BRIDGE_NAME);
    store::refresh(&path, super::bridge::source().as_bytes())?;
    store::refresh(&folder.join(GUEST_NAME), super::bridge::GUEST_SOURCE.as_bytes())?;
    Ok(path)
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use proptest::prelude::*;

    use super::*;
    use crate::testing::{chunks, seeded};

    #[test]
    fn a_message_that_is_too_long_closes_the_link() {
        let (folder, listener) = listen().unwrap();
        let mut bridge = UnixStream::connect(folder.path().join(SOCKET)).unwrap();
        let mut link = Link::adopt(listener, folder);
        link.inbox = vec![0; LONGEST_MESSAGE];
        bridge.write_all(b"more").unwrap();
        assert!(link.receive().is_empty() && link.is_closed());
    }

    proptest! {
        #![proptest_config(seeded(64))]

        #[test]
        fn messages_survive_any_split_and_a_bad_line_costs_only_itself(
            drafts in prop::collection::vec("\\PC{0,20}\n?", 1..6),
            junk in "[^\n]{0,20}",
            lengths in prop::collection::vec(1..30usize, 1..4),
        ) {
            let (folder, listener) = listen().unwrap();
            let mut bridge = UnixStream::connect(folder.path().join(SOCKET)).unwrap();
            let path = folder.path().to_owned();
            let mut link = Link::adopt(listener, folder);
            let line = |text| format!("{}\n{junk}\n", serde_json::json!({ "draft": { "text": text } }));
            let lines: String = drafts.iter().map(line).collect();
            let mut received = Vec::new();
            for piece in chunks(lines.as_bytes(), &lengths) {
                bridge.write_all(piece).unwrap();
                received.extend(link.receive().into_iter().filter_map(|message| match message {
                    Ok(FromBridge::Draft { text, .. }) => Some(text),
                    _ => None,
                }));
            }
            prop_assert_eq!(received, drafts);
            // A child that another test has forked holds the listener until its `exec`.
            let is_refused = || {
                std::thread::sleep(std::time::Duration::from_millis(1));
                UnixStream::connect(path.join(SOCKET)).is_err()
            };
            prop_assert!((0..1_000).any(|_| is_refused()));
            link.send(&ToBridge::Reply { id: 0, value: serde_json::Value::Null });
            link.flush();
            prop_assert!(!path.exists());
        }
    }
}
