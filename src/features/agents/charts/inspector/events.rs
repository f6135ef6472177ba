//! Server-sent events, which say that there is something new to fetch.

use std::io::{self, Write};
use std::net::TcpStream;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use foldhash::HashSet;

use super::Server;
use super::http::{Body, Reply};
use crate::base::process::{self, Interest};
use crate::base::runtime::lock;
use crate::base::waker::WakePipe;
use crate::features::agents::charts::runs::{Run, news_file};
use crate::services::watch::Watch;

/// A busy run writes thousands of records a second.
const BETWEEN_EVENTS: Duration = Duration::from_millis(150);
/// Only for when the system has no watcher to spare.
const UNWATCHED: Duration = Duration::from_secs(2);

/// The runs whose runner is being waited for. One that is killed changes no file.
#[derive(Clone, Default)]
pub struct Runners(Arc<Mutex<HashSet<String>>>);

impl Runners {
    fn mind(&self, run: Run) {
        if lock(&self.0).insert(run.id.clone()) {
            let minded = self.clone();
            let _ = thread::Builder::new().spawn(move || {
                run.await_runner();
                lock(&minded.0).remove(&run.id);
            });
        }
    }
}

impl Server {
    /// Until the client goes or the inspector closes.
    pub(super) fn follow(&self, id: Option<&str>, mut client: &TcpStream) -> io::Result<()> {
        let run = id.and_then(|id| self.run(id).ok());
        let (bell, closed) = (WakePipe::new()?, crate::base::runtime::cancel_pipe(&self.closing)?);
        let mut watch = Watch::new(&bell.waker());
        Reply::new(200, "text/event-stream", Body::Open).send(client)?;
        loop {
            watch.aim(run.iter().flat_map(files).chain([news_file(&self.caller.paths.agent)]));
            let is_live = |run: &Run| run.status().is_ok_and(|status| status.state.is_live());
            let shown = if run.is_some() { Vec::from_iter(run.clone()) } else { self.caller.runs() };
            shown.into_iter().filter(is_live).for_each(|run| self.runners.mind(run));
            client.write_all(b"retry: 1000\ndata: changed\n\n")?;
            process::wait([Interest::read(&closed)], Some(Instant::now() + BETWEEN_EVENTS));
            loop {
                let deadline = (!watch.is_working()).then(|| Instant::now() + UNWATCHED);
                let [gone, ..] = process::wait(
                    [Interest::read(client), Interest::read(&closed), Interest::read(&bell)],
                    deadline,
                );
                if gone.is_readable() || self.closing.is_cancelled() {
                    return Ok(());
                }
                bell.drain();
                if watch.take_changed() || deadline.is_some() {
                    break;
                }
            }
        }
    }
}

/// Its log, and the transcripts of its running branches.
fn files(run: &Run) -> Vec<PathBuf> {
    let branches = run.status().map(|status| status.branch_ids).unwrap_or_default();
    branches.iter().map(|branch| run.file("sessions").join(branch)).chain([run.log_file()]).collect()
}
