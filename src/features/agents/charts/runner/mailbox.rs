//! How others reach a runner: a line written to a named pipe in the run's folder. No process id is involved.

use std::ffi::CString;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::fs::OpenOptionsExt;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::features::agents::charts::folder::Run;

const PIPE: &str = "runner.pipe";

/// Short enough to be written in one piece.
#[derive(Serialize, Deserialize)]
pub enum Order {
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

/// Passes on each order, and each signal to end as a stop.
pub(super) fn listen(run: &Run, hear: impl Fn(Order) + Clone + Send + 'static) -> Result<()> {
    let path = run.file(PIPE);
    let _ = fs::remove_file(&path);
    let name = CString::new(path.as_os_str().as_encoded_bytes())?;
    // SAFETY: the name ends in a zero byte, and outlives the call.
    if unsafe { libc::mkfifo(name.as_ptr(), 0o600) } != 0 {
        return Err(io::Error::last_os_error()).context("cannot make the runner's pipe");
    }
    // With a writer of our own, it never reads as ended.
    let (pipe, on_signal) = (File::options().read(true).write(true).open(&path)?, hear.clone());
    let orders = BufReader::new(pipe)
        .split(b'\n')
        .map_while(Result::ok)
        .filter_map(|line| serde_json::from_slice(&line).ok());
    std::thread::Builder::new().spawn(move || orders.for_each(hear))?;
    let mut signals = signal_hook::iterator::Signals::new([libc::SIGTERM, libc::SIGINT, libc::SIGHUP])?;
    std::thread::Builder::new().spawn(move || signals.forever().for_each(|_| on_signal(Order::Stop)))?;
    Ok(())
}

/// Returns whether a runner was listening.
pub fn send(run: &Run, order: &Order) -> bool {
    let pipe = File::options().write(true).custom_flags(libc::O_NONBLOCK).open(run.file(PIPE));
    pipe.and_then(|mut pipe| pipe.write_all(format!("{}\n", serde_json::json!(order)).as_bytes())).is_ok()
}
