//! After pi dies: keep the draft, and offer to resume the session.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitStatus;
use std::time::{Duration, Instant};

use super::attachment::{Attachment, point_stderr};
use super::host::TYPING_GAP;
use super::launch::Launch;
use super::session::SessionProcess;
use super::signals;
use crate::base::log::LogError;
use crate::base::poll::{Interest, wait};
use crate::base::process::describe;
use crate::base::{rescue, terminal_env, text};
use crate::pi::draft::Draft;
use crate::services::sessions::{FromClient, Incoming, LONGEST_IDLE, Reply, Request, State};
use crate::services::unfinished::Unfinished;
use crate::term::input::{Input, KeyReader};
use crate::term::output::Snapshot;

/// With nobody at the keyboard, the shell or script that started us must get pi's status in the end.
const TIMEOUT: Duration = Duration::from_secs(10);

pub struct Crash {
    pub status: ExitStatus,
    pub project: PathBuf,
    pub session_file: Option<PathBuf>,
    pub draft: String,
    pub is_mid_typing: bool,
    pub screen: Snapshot,
}

pub struct Resume {
    pub args: Vec<OsString>,
    pub draft: Option<String>,
}

pub fn offer(mut crash: Crash, launch: &Launch, session: &mut SessionProcess) -> Option<Resume> {
    let mut waiting = Waiting { session, screen: crash.screen, keys: KeyReader::default(), is_over: false };
    // Someone who was typing has not seen the crash yet. Their keys are more draft, not an answer.
    while crash.is_mid_typing
        && let Some(input) = waiting.next_key(Instant::now() + TYPING_GAP)
    {
        input.type_into(&mut crash.draft);
    }

    let draft = Some(crash.draft.trim_end_matches('\n').to_owned()).filter(|draft| !draft.trim().is_empty());
    let mut lines = vec![String::new(), format!("wishcraft: pi {}.", describe(crash.status))];
    if let Some(draft) = &draft {
        lines.extend(rescue::keep("draft", draft, &launch.paths));
    }
    let action = if crash.session_file.is_some() { "resume this session" } else { "start pi again" };
    lines.push(format!("Press r to {action}. Any other key, or {} s, exits.", TIMEOUT.as_secs()));

    // The draft stays locked until the user answers, so that no other instance takes it.
    // Unless they resume, the next start offers it.
    let mut draft_file = Unfinished::draft_file(&launch.paths.agent);
    let left = draft.iter().map(|draft| Unfinished {
        queued: 0,
        draft: Draft::of(draft),
        cut_off: None,
        origin: launch.origin.clone(),
    });
    draft_file.save(&crash.project, left.collect()).or_log("cannot save the draft");
    let is_unseen = waiting.session.terminal.is_none();
    waiting.session.registration.update(|record| {
        record.set_state(State::Failed);
        (record.detail, record.needs_attention) = (format!("pi {}", describe(crash.status)), is_unseen);
    });
    let terminal = waiting.terminal()?;
    lines.iter().for_each(|line| terminal.out.push(format!("{}\r\n", text::printable(line)).as_bytes()));
    terminal.out.drain(&terminal.tty.output, TIMEOUT).ok()?;
    waiting.next_key(Instant::now() + TIMEOUT).filter(|answer| matches!(answer.text(), Some('r' | 'R')))?;
    draft_file.clear();
    let session = crash.session_file.into_iter().flat_map(|file| ["--session".into(), file.into()]);
    let args = session.chain(launch.args.lasting.iter().cloned()).collect();
    Some(Resume { args, draft })
}

/// A session that has no pi.
struct Waiting<'a> {
    session: &'a mut SessionProcess,
    screen: Snapshot,
    keys: KeyReader,
    /// It was told to end.
    is_over: bool,
}

impl Waiting<'_> {
    /// A detached session waits for someone to attach, so that its crash is not missed.
    fn terminal(&mut self) -> Option<&mut Attachment> {
        let deadline = Instant::now() + LONGEST_IDLE;
        while self.session.terminal.is_none() && !self.is_over && Instant::now() < deadline {
            wait([self.session.server.interest(), Interest::read(&self.session.signals)], Some(deadline));
            self.serve();
        }
        self.session.terminal.as_mut()
    }

    /// The next key or paste. `None` at the deadline, or when we are told to end.
    fn next_key(&mut self, deadline: Instant) -> Option<Input> {
        loop {
            if let Some(key) = self.keys.take() {
                return Some(key);
            }
            let SessionProcess { terminal, server, signals, .. } = &*self.session;
            let terminal = terminal.as_ref().filter(|_| !self.is_over && Instant::now() < deadline)?;
            let others = [terminal.client.interest(), server.interest(), Interest::read(signals)];
            self.is_over = !self.keys.wait(&terminal.tty, others, Some(deadline));
            self.serve();
        }
    }

    fn serve(&mut self) {
        self.is_over |= self.session.signals.take().into_iter().any(signals::is_ending);
        while let Some(terminal) = self.session.terminal.as_mut().filter(|_| !self.is_over) {
            match terminal.client.try_receive() {
                Ok(None) => break,
                Ok(Some(FromClient::Resize(window) | FromClient::Resume { window, .. })) => {
                    self.session.window = window.into()
                }
                Ok(Some(FromClient::Signal(_))) | Err(_) => self.is_over = true,
            }
        }
        self.session.server.take().into_iter().for_each(|incoming| self.answer(incoming));
    }

    fn answer(&mut self, Incoming { request, mut connection, peer }: Incoming) {
        match (request, connection.take_tty()) {
            (Request::Attach { env, .. }, Some(tty)) if self.session.terminal.is_none() => {
                self.session.terminal = Some(Attachment::new(tty, connection, peer));
                if self.session.await_resume().is_ok() {
                    terminal_env::replace(env);
                    self.session.registration.update(|record| record.attached = true);
                } else {
                    self.session.terminal = None;
                    point_stderr(None);
                }
            }
            (Request::Watch { .. }, _) => drop(connection.send(&Reply::Screen(self.screen.clone()))),
            (Request::Stop, _) => {
                self.session.stoppers.push(connection);
                self.is_over = true;
            }
            _ => drop(connection.send(&Reply::Refused("pi has died in that session".into()))),
        }
    }
}
