//! The shell's process on its own PTY, and the task that reads it.
//!
//! Output is parsed in that task, so that a flood costs the keyboard nothing.

use std::fs::{self, File};
use std::io::Write;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;
use std::sync::Arc;
use std::time::{Duration, Instant};

use alacritty_terminal::sync::FairMutex;
use anyhow::{Context, Result};
use portable_pty::PtySize;
use rustix::process::{Signal, kill_process_group};
use tokio::io::unix::AsyncFd;
use tokio::process::Child;
use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};
use tokio::time::sleep_until;

use super::dialect::Dialect;
use super::markers::{Markers, Piece};
use super::transcript::Transcript;
use crate::base::leftovers::Temporary;
use crate::base::log::LogError;
use crate::base::outbox::Outbox;
use crate::base::waker::Waker;
use crate::base::{paths, runtime, store, terminal_env};
use crate::term::Size;
use crate::term::pty::Pty;

/// The most output that is parsed before the runtime's other tasks get a turn.
const CHUNK: usize = 4096;
/// The screen is redrawn no more often than this during a flood.
const FRAME: Duration = Duration::from_millis(16);

/// The one thing that the reading task and the event loop share.
pub type Shared = Arc<FairMutex<Transcript>>;

enum Request {
    Run(String),
    Type(Vec<u8>),
}

pub enum ProcessEvent {
    /// The shell has read its start-up files.
    Ready,
    Finished {
        status: i32,
        cwd: Option<PathBuf>,
    },
    /// This was typed for a command that ended without reading it.
    Unread(String),
    Exited(ExitStatus),
}

/// Dropping it hangs up on the shell and its jobs, as closing a terminal does.
pub struct Process {
    pub name: String,
    pty: Arc<Pty>,
    requests: UnboundedSender<Request>,
    events: UnboundedReceiver<ProcessEvent>,
    /// The start-up files, the command and the pipe on which the hooks wait.
    _folder: Temporary,
}

impl Process {
    pub fn start(cwd: &Path, size: Size, transcript: Shared, loop_waker: Waker) -> Result<Self> {
        let (dialect, program) = Dialect::choose();
        let folder = store::private_folder(Ok).context("cannot make a temporary folder")?;
        let tag = format!("7719;{:x}", fastrand::u64(..));
        let answer_path = folder.path().join("answer");
        crate::sys::make_fifo(&answer_path)?;
        let answer = File::options().read(true).write(true).open(answer_path)?;

        let mut command = dialect.command(&program, folder.path(), &tag)?;
        // Programs must be told of the terminal that they really have, which is ours.
        let foreign = [
            "KITTY_WINDOW_ID",
            "KITTY_SHELL_INTEGRATION",
            "TERM_PROGRAM",
            "TERM_PROGRAM_VERSION",
            "OSC7577_TOKEN",
            "COLUMNS",
            "LINES",
        ];
        foreign
            .iter()
            .fold(terminal_env::apply_lasting(&mut command), |command, name| command.env_remove(name));
        command
            .current_dir(cwd)
            .env("TERM", "xterm-256color")
            .env("COLORTERM", "truecolor")
            .env("INSIDE_WISHCRAFT", "1");
        let pty = Arc::new(Pty::open(pty_size(size))?);
        pty.attach(&mut command)?;
        let _runtime = runtime::enter();
        // SAFETY: it owns the descriptor.
        let master = unsafe { AsyncFd::register(pty.as_fd().try_clone_to_owned()?) }?;
        let mut child = tokio::process::Command::from(command)
            .spawn()
            .with_context(|| format!("cannot run {} in {}", paths::display(&program), paths::display(cwd)))?;

        let (requests, request_receiver) = mpsc::unbounded_channel();
        let (event_sender, events) = mpsc::unbounded_channel();
        let reader = Reader {
            dialect,
            pty: pty.clone(),
            command_file: folder.path().join("command"),
            answer,
            transcript,
            events: event_sender,
            loop_waker,
            keys: Outbox::default(),
            early_keys: Vec::new(),
            has_typed_without_echo: false,
            state: State::Starting,
        };
        runtime::spawn(async move {
            reader.run(master, Markers::new(&tag), &mut child, request_receiver).await;
            child.wait().await
        });
        let name = program.file_name().unwrap_or_default().to_string_lossy().into();
        Ok(Self { name, pty, requests, events, _folder: folder })
    }

    /// Only once it is ready, and the command before has finished.
    pub fn run(&self, command: &str) {
        let _ = self.requests.send(Request::Run(command.into()));
    }

    pub fn type_keys(&self, bytes: Vec<u8>) {
        let _ = self.requests.send(Request::Type(bytes));
    }

    pub fn resize(&self, size: Size) {
        self.pty.resize(pty_size(size));
    }

    pub fn take_events(&mut self) -> Vec<ProcessEvent> {
        std::iter::from_fn(|| self.events.try_recv().ok()).collect()
    }

    /// For a program that ignores even a hang-up.
    pub fn kill_foreground_job(&self) {
        if let Some(job) = self.pty.foreground() {
            let _ = kill_process_group(job, Signal::KILL);
        }
    }
}

fn pty_size(size: Size) -> PtySize {
    PtySize { rows: size.height, cols: size.width, ..PtySize::default() }
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Starting,
    Idle,
    /// Our line is on its way, and its echo is not for the transcript.
    Sent,
    Running,
}

struct Reader {
    dialect: Dialect,
    pty: Arc<Pty>,
    command_file: PathBuf,
    answer: File,
    transcript: Shared,
    events: UnboundedSender<ProcessEvent>,
    loop_waker: Waker,
    keys: Outbox,
    /// Keys for a command that has not begun yet, which the shell must not see.
    early_keys: Vec<u8>,
    /// Something was typed with echo off, and may be a password.
    has_typed_without_echo: bool,
    state: State,
}

impl Reader {
    /// Returns when the shell has ended, or its [`Process`] has been dropped.
    async fn run(
        mut self,
        master: AsyncFd<OwnedFd>,
        mut markers: Markers,
        child: &mut Child,
        mut requests: UnboundedReceiver<Request>,
    ) {
        let (mut next_redraw, mut needs_redraw) = (Instant::now(), false);
        loop {
            let frame_deadline = self.transcript.lock().frame_deadline();
            let deadline = needs_redraw.then_some(next_redraw).into_iter().chain(frame_deadline).min();
            tokio::select! {
                // Keys go first, so that ctrl+c does not wait behind a flood.
                biased;
                request = requests.recv() => match request {
                    Some(Request::Run(command)) => self.send(&command),
                    Some(Request::Type(bytes)) => self.type_keys(&bytes),
                    None => return,
                },
                Ok(status) = child.wait() => {
                    // A job that it left behind could write for ever.
                    (0..64).all(|_| self.read(&mut markers));
                    return self.emit(ProcessEvent::Exited(status));
                }
                Ok(mut ready) = master.readable() => {
                    match self.read(&mut markers) {
                        true => needs_redraw = true,
                        false => ready.clear_ready(),
                    }
                    tokio::task::yield_now().await;
                }
                Ok(mut ready) = master.writable(), if !self.keys.is_empty() => ready.clear_ready(),
                () = async { sleep_until(deadline.unwrap_or(next_redraw).into()).await }, if deadline.is_some() => {}
            }
            if self.keys.flush(&*self.pty).is_err() {
                self.keys.take();
            }
            let now = Instant::now();
            if frame_deadline.is_some_and(|deadline| deadline <= now) {
                self.transcript.lock().end_frame();
                needs_redraw = true;
            }
            if needs_redraw && now >= next_redraw {
                (next_redraw, needs_redraw) = (now + FRAME, false);
                self.loop_waker.wake();
            }
        }
    }

    /// Returns whether there was anything.
    fn read(&mut self, markers: &mut Markers) -> bool {
        let mut buffer = [0; CHUNK];
        let read = self.pty.read(&mut buffer);
        markers.feed(&buffer[..read], |piece| match piece {
            Piece::Output(bytes) if self.state == State::Sent || bytes.is_empty() => {}
            Piece::Output(bytes) => self.transcript.lock().feed(bytes),
            Piece::Begin => {
                self.state = State::Running;
                fs::remove_file(&self.command_file).or_log("cannot remove the shell's command file");
                let early = std::mem::take(&mut self.early_keys);
                self.type_keys(&early);
            }
            Piece::End { status, cwd } => self.end(status, Path::new(std::ffi::OsStr::from_bytes(cwd))),
        });
        let replies = self.transcript.lock().take_replies();
        // At a prompt they would become part of the next line. Only fish reads its own there.
        let is_read = matches!(self.state, State::Starting | State::Running) || self.dialect == Dialect::Fish;
        if is_read && !self.keys.is_full() {
            self.keys.push(replies.as_bytes());
        }
        read > 0
    }

    fn send(&mut self, command: &str) {
        (self.state, self.has_typed_without_echo) = (State::Sent, false);
        match fs::write(&self.command_file, self.dialect.command_file(command)) {
            Ok(()) => self.keys.push(self.dialect.run_line().as_bytes()),
            Err(error) => {
                self.state = State::Idle;
                self.transcript
                    .lock()
                    .print_notice(&format!("cannot write {}: {error}", paths::display(&self.command_file)));
                self.emit(ProcessEvent::Finished { status: 126, cwd: None });
            }
        }
    }

    fn type_keys(&mut self, bytes: &[u8]) {
        match self.state {
            State::Sent => self.early_keys.extend(bytes),
            // The command ended just before these came.
            State::Idle => self.emit(ProcessEvent::Unread(String::from_utf8_lossy(bytes).into())),
            State::Starting | State::Running => {
                self.has_typed_without_echo |= !bytes.is_empty() && !self.pty.echoes();
                self.keys.push(bytes);
            }
        }
    }

    /// The hook waits for our answer. The prompt reports each end a second time, which changes nothing.
    fn end(&mut self, status: i32, cwd: &Path) {
        if matches!(self.state, State::Starting | State::Running) {
            let unread = [self.pty.take_unread(), self.keys.take()].concat();
            self.transcript.lock().end_command();
            self.transcript.lock().take_replies();
            let is_first = std::mem::replace(&mut self.state, State::Idle) == State::Starting;
            self.emit(if is_first {
                ProcessEvent::Ready
            } else {
                ProcessEvent::Finished { status, cwd: Some(cwd.into()) }
            });
            if !unread.is_empty() && !self.has_typed_without_echo {
                self.emit(ProcessEvent::Unread(String::from_utf8_lossy(&unread).into()));
            }
        }
        self.answer.write_all(b"\n").or_log("cannot release the shell's hook");
    }

    fn emit(&self, event: ProcessEvent) {
        let _ = self.events.send(event);
        self.loop_waker.wake();
    }
}
