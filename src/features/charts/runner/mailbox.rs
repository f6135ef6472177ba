//! How others reach a runner: a line written to a named pipe in the run's folder. No process id is involved.

use std::ffi::CString;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::features::charts::folder::{Run, fresh_id, read_json, write_json};

const PIPE: &str = "runner.pipe";

/// Short enough to be written in one piece.
#[derive(Serialize, Deserialize)]
pub enum Order {
    Stop,
    Answered { branch: String, seq_id: u64 },
    Steer { id: String },
}

#[derive(Serialize, Deserialize)]
pub struct Steering {
    pub branch: String,
    pub state: String,
    pub message: String,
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

pub(super) fn steering_folder(run: &Run) -> PathBuf {
    run.file("sessions/steering")
}

pub fn send_steering(run: &Run, steering: &Steering) -> Result<bool> {
    let id = fresh_id();
    write_json(&steering_folder(run).join(&id).with_extension("json"), steering)?;
    Ok(send(run, &Order::Steer { id }))
}

pub(super) fn take_steering(run: &Run, id: &str) -> Option<Steering> {
    let file = steering_folder(run).join(format!("{:032x}.json", u128::from_str_radix(id, 16).ok()?));
    read_json(&file).ok()?.inspect(|_| drop(fs::remove_file(&file)))
}
