//! Takes requests on a session's socket, checks who sends them, and hands them to the event loop.

use std::io;
use std::os::unix::net::UnixListener;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use rustix::process::Pid;
use serde::Deserialize;
use serde_json::Value;
use tokio::net::unix::UCred;

use super::protocol::{Hello, VERSION};
use super::{Connection, Registration, Reply, Request};
use crate::base::log::LogError;
use crate::base::poll::Interest;
use crate::base::runtime;
use crate::base::waker::{WakePipe, Waker};
use crate::sys;

pub struct Incoming {
    pub request: Request,
    pub connection: Connection,
    pub peer: Pid,
}

pub struct Server {
    wake_pipe: WakePipe,
    sender: Option<Sender<Incoming>>,
    requests: Receiver<Incoming>,
}

impl Server {
    pub fn new() -> io::Result<Self> {
        let (sender, requests) = mpsc::channel();
        Ok(Self { wake_pipe: WakePipe::new()?, sender: Some(sender), requests })
    }

    /// Lists the session, and starts to take requests. Only the first call does anything.
    pub fn start(&mut self, registration: &Registration) {
        let Some(sender) = self.sender.take() else { return };
        let Some(listener) = registration.list() else { return };
        let accepting = accept(listener, registration.clone(), sender, self.wake_pipe.waker());
        runtime::spawn(async { accepting.await.or_log("cannot take requests") });
    }

    pub fn interest(&self) -> Interest {
        Interest::read(&self.wake_pipe)
    }

    pub fn take(&self) -> Vec<Incoming> {
        self.wake_pipe.drain();
        self.requests.try_iter().collect()
    }
}

async fn accept(
    listener: UnixListener,
    registration: Registration,
    requests: Sender<Incoming>,
    waker: Waker,
) -> io::Result<()> {
    let listener = tokio::net::UnixListener::from_std(listener)?;
    loop {
        let accepted = listener
            .accept()
            .await
            .and_then(|(stream, _)| Ok((stream.peer_cred()?, Connection::new(stream.into_std()?)?)));
        let Some((peer, mut connection)) = accepted.or_log("cannot accept a connection") else {
            // A lack of descriptors lasts, and must not make this spin.
            tokio::time::sleep(Duration::from_millis(100)).await;
            continue;
        };
        let (registration, requests, waker) = (registration.clone(), requests.clone(), waker.clone());
        runtime::spawn_blocking(move || match read_request(&mut connection, peer) {
            Err(error) => drop(connection.send(&Reply::Refused(format!("{error:#}")))),
            Ok((Request::Wait, _)) => registration.add_waiter(connection),
            Ok((request, peer)) => {
                drop(requests.send(Incoming { request, connection, peer }).map(|()| waker.wake()))
            }
        });
    }
}

fn read_request(connection: &mut Connection, peer: UCred) -> Result<(Request, Pid)> {
    let Hello::<Value> { version, request } = connection.receive_soon()?;
    ensure!(peer.uid() == rustix::process::geteuid().as_raw(), "the session belongs to another user");
    let Some(request) = Request::deserialize(request).ok().filter(|_| version == VERSION) else {
        bail!("the session runs wishcraft {}, which does not know this request", env!("CARGO_PKG_VERSION"))
    };
    let id = peer.pid().and_then(Pid::from_raw).context("the session cannot tell who is asking")?;
    // Otherwise a model could switch off its own guardrails, answer its own question, or use another's rules.
    ensure!(
        request == Request::Wait || sys::is_models(id) == Some(false),
        "a program that pi or its model has started cannot read or drive a session. Use your own shell, or bash mode"
    );
    ensure!(
        !matches!(request, Request::Attach { .. }) || !is_our_descendant(id),
        "a session cannot be attached from inside itself"
    );
    Ok((request, id))
}

fn is_our_descendant(id: Pid) -> bool {
    let ours = rustix::process::getpid();
    std::iter::successors(Some(id), |id| sys::process(*id)?.parent).take(1000).any(|id| id == ours)
}
