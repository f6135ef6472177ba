//! How others reach a runner: a line written to a named pipe in the run's folder. No process id is involved.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::net::unix::pipe;

use crate::base::log::LogError;
use crate::base::runtime;
use crate::features::agents::charts::folder::Run;
use crate::sys;

const PIPE: &str = "runner.pipe";

/// Short enough to be written in one piece.
#[derive(Serialize, Deserialize)]
pub enum Request {
    Stop,
    Answered {
        branch: String,
        seq_id: u64,
    },
    /// There is a new message for the agent of this try.
    Steer {
        seq_id: u64,
    },
}

/// Passes on each request, and each signal to end as a stop.
pub(super) fn listen(run: &Run, receive: impl Fn(Request) + Clone + Send + 'static) -> Result<()> {
    let path = run.file(PIPE);
    let _ = fs::remove_file(&path);
    sys::make_fifo(&path).context("cannot make the runner's pipe")?;
    let (_runtime, on_signal) = (runtime::enter(), receive.clone());
    // With a writer of our own, it never reads as ended.
    let pipe = pipe::Receiver::from_file(File::options().read(true).write(true).open(&path)?)?;
    runtime::spawn(async move {
        let mut lines = BufReader::new(pipe).split(b'\n');
        while let Some(Some(line)) = lines.next_segment().await.or_log("cannot read the runner's pipe") {
            serde_json::from_slice(&line).into_iter().for_each(&receive);
        }
    });
    Ok(runtime::on_signals(&[libc::SIGTERM, libc::SIGINT, libc::SIGHUP], move || on_signal(Request::Stop))?)
}

/// Returns whether a runner was listening.
pub fn send(run: &Run, request: &Request) -> bool {
    let pipe = File::options().write(true).custom_flags(libc::O_NONBLOCK).open(run.file(PIPE));
    pipe.and_then(|mut pipe| pipe.write_all(format!("{}\n", serde_json::json!(request)).as_bytes())).is_ok()
}
