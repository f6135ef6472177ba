//! The shell's process on its own PTY, and the thread that reads it.
//!
//! Parsing happens on that thread, so that a flood costs the keyboard nothing.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};

use alacritty_terminal::sync::FairMutex;
use anyhow::{Context, Result};
use rustix::process::{Signal, kill_process_group};

use super::dialect::Dialect;
use super::markers::{Markers, Piece};
use super::transcript::Transcript;
use crate::base::leftovers::Temporary;
use crate::base::outbox::Outbox;
use crate::base::process::{Interest, wait};
use crate::base::waker::{WakePipe, Waker};
use crate::base::{paths, store};
use crate::term::Size;
use crate::term::pty::Pair;

/// The screen is redrawn no more often than this during a flood.
const FRAME: Duration = Duration::from_millis(16);

/// The one thing that the reading thread and the event loop share.
pub type Shared = Arc<FairMutex<Transcript>>;

enum Order {
    Run(String),
    Type(Vec<u8>),
    Exited(ExitStatus),
    Quit,
}

pub enum News {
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
    pty: Arc<Pair>,
    orders: Sender<Order>,
    waker: Waker,
    news: Receiver<News>,
    /// The start-up files, the command and the pipe on which the hooks wait.
    _folder: Temporary,
}

impl Process {
    pub fn start(cwd: &Path, size: Size, transcript: Shared, loop_waker: Waker) -> Result<Self> {
        let (dialect, program) = Dialect::choose();
        let folder = store::private_folder(Ok).context("cannot make a temporary folder")?;
        let tag = format!("7719;{:x}", fastrand::u64(..));
        let answer_path = folder.path().join("answer");
        rustix::fs::mkfifoat(rustix::fs::CWD, &answer_path, rustix::fs::Mode::RWXU)?;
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
        foreign.iter().fold(&mut command, |command, name| command.env_remove(name));
        command
            .current_dir(cwd)
            .env("TERM", "xterm-256color")
            .env("COLORTERM", "truecolor")
            .env("INSIDE_WISHCRAFT", "1");
        let pty = Arc::new(Pair::open(None, Pair::window(size))?);
        let mut child = pty
            .spawn_session(&mut command)
            .with_context(|| format!("cannot run {} in {}", paths::display(&program), paths::display(cwd)))?;

        let (bell, (orders, inbox), (outbox, news)) = (WakePipe::new()?, mpsc::channel(), mpsc::channel());
        let (waker, on_exit) = (bell.waker(), (orders.clone(), bell.waker()));
        std::thread::Builder::new().spawn(move || {
            let _ = child.wait().map(|status| on_exit.0.send(Order::Exited(status)));
            on_exit.1.wake();
        })?;
        let reader = Reader {
            dialect,
            pty: pty.clone(),
            command_file: folder.path().join("command"),
            answer,
            transcript,
            news: outbox,
            loop_waker,
            keys: Outbox::default(),
            early_keys: Vec::new(),
            has_typed_unseen: false,
            state: State::Starting,
        };
        std::thread::Builder::new()
            .name("shell".into())
            .spawn(move || reader.run(Markers::new(&tag), &bell, &inbox))?;
        let name = program.file_name().unwrap_or_default().to_string_lossy().into();
        Ok(Self { name, pty, orders, waker, news, _folder: folder })
    }

    fn order(&self, order: Order) {
        let _ = self.orders.send(order);
        self.waker.wake();
    }

    /// Only once it is ready, and the command before has finished.
    pub fn run(&self, command: &str) {
        self.order(Order::Run(command.into()));
    }

    pub fn type_keys(&self, bytes: Vec<u8>) {
        self.order(Order::Type(bytes));
    }

    pub fn resize(&self, size: Size) {
        self.pty.resize(Pair::window(size));
    }

    pub fn take_news(&self) -> Vec<News> {
        self.news.try_iter().collect()
    }

    /// For a program that ignores even a hang-up.
    pub fn kill_foreground_job(&self) {
        if let Some(job) = self.pty.foreground() {
            let _ = kill_process_group(job, Signal::KILL);
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.order(Order::Quit);
    }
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
    pty: Arc<Pair>,
    command_file: PathBuf,
    answer: File,
    transcript: Shared,
    news: Sender<News>,
    loop_waker: Waker,
    keys: Outbox,
    /// Keys for a command that has not begun yet, which the shell must not see.
    early_keys: Vec<u8>,
    /// Something was typed with echo off, and may be a password.
    has_typed_unseen: bool,
    state: State,
}

impl Reader {
    fn run(mut self, mut markers: Markers, bell: &WakePipe, orders: &Receiver<Order>) {
        let mut buffer = vec![0; 64 * 1024];
        let (mut woke_loop, mut is_news_due) = (Instant::now() - FRAME, false);
        loop {
            let frame_deadline = self.transcript.lock().frame_deadline();
            let deadline = is_news_due.then(|| woke_loop + FRAME).into_iter().chain(frame_deadline).min();
            let [_, rung] = wait(
                [Interest::new(&*self.pty, true, !self.keys.is_empty()), Interest::read(bell)],
                deadline,
            );
            is_news_due |= self.read(&mut markers, &mut buffer);
            if frame_deadline.is_some_and(|deadline| deadline <= Instant::now()) {
                self.transcript.lock().end_frame();
                is_news_due = true;
            }
            if rung.is_readable() {
                bell.drain();
            }
            for order in orders.try_iter() {
                match order {
                    Order::Run(command) => self.send(&command),
                    Order::Type(bytes) => self.type_keys(&bytes),
                    Order::Quit => return,
                    Order::Exited(status) => {
                        (0..64).all(|_| self.read(&mut markers, &mut buffer));
                        return self.tell(News::Exited(status));
                    }
                }
            }
            if self.keys.flush(&*self.pty).is_err() {
                self.keys.take();
            }
            if is_news_due && woke_loop.elapsed() >= FRAME {
                (woke_loop, is_news_due) = (Instant::now(), false);
                self.loop_waker.wake();
            }
        }
    }

    /// Returns whether there was anything.
    fn read(&mut self, markers: &mut Markers, buffer: &mut [u8]) -> bool {
        let read = self.pty.read(buffer);
        markers.feed(&buffer[..read], |piece| match piece {
            Piece::Output(bytes) if self.state == State::Sent || bytes.is_empty() => {}
            Piece::Output(bytes) => self.transcript.lock().feed(bytes),
            Piece::Begin => {
                self.state = State::Running;
                let _ = fs::remove_file(&self.command_file);
                let early = std::mem::take(&mut self.early_keys);
                self.type_keys(&early);
            }
            Piece::End { status, cwd } => self.end(status, Path::new(std::ffi::OsStr::from_bytes(cwd))),
        });
        let answers = self.transcript.lock().take_answers();
        // At a prompt they would become part of the next line. Only fish reads its own there.
        let is_heard =
            matches!(self.state, State::Starting | State::Running) || self.dialect == Dialect::Fish;
        if is_heard && !self.keys.is_full() {
            self.keys.push(answers.as_bytes());
        }
        read > 0
    }

    fn send(&mut self, command: &str) {
        (self.state, self.has_typed_unseen) = (State::Sent, false);
        match fs::write(&self.command_file, self.dialect.command_file(command)) {
            Ok(()) => self.keys.push(self.dialect.run_line().as_bytes()),
            Err(error) => {
                self.state = State::Idle;
                self.transcript
                    .lock()
                    .remark(&format!("cannot write {}: {error}", paths::display(&self.command_file)));
                self.tell(News::Finished { status: 126, cwd: None });
            }
        }
    }

    fn type_keys(&mut self, bytes: &[u8]) {
        match self.state {
            State::Sent => self.early_keys.extend(bytes),
            // The command ended just before these came.
            State::Idle => self.tell(News::Unread(String::from_utf8_lossy(bytes).into())),
            State::Starting | State::Running => {
                self.has_typed_unseen |= !bytes.is_empty() && !self.pty.echoes();
                self.keys.push(bytes);
            }
        }
    }

    /// The prompt reports each end a second time, which is only answered.
    fn end(&mut self, status: i32, cwd: &Path) {
        if matches!(self.state, State::Starting | State::Running) {
            let unread = [self.pty.take_unread(), self.keys.take()].concat();
            self.transcript.lock().end_command();
            self.transcript.lock().take_answers();
            let is_first = std::mem::replace(&mut self.state, State::Idle) == State::Starting;
            self.tell(if is_first { News::Ready } else { News::Finished { status, cwd: Some(cwd.into()) } });
            if !unread.is_empty() && !self.has_typed_unseen {
                self.tell(News::Unread(String::from_utf8_lossy(&unread).into()));
            }
        }
        let _ = self.answer.write_all(b"\n");
    }

    fn tell(&self, news: News) {
        let _ = self.news.send(news);
        self.loop_waker.wake();
    }
}
