//! After pi dies: keep the draft, and offer to resume the session.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitStatus;
use std::time::{Duration, Instant};

use libc::{SIGCHLD, SIGCONT, SIGWINCH};

use super::host::{TYPING_GAP, escape_timeout};
use super::launch::Launch;
use super::signals::Signals;
use crate::base::log::LogError;
use crate::base::outbox::Outbox;
use crate::base::poll::{Interest, wait};
use crate::base::process::describe;
use crate::base::{rescue, text};
use crate::pi::draft::Draft;
use crate::services::unfinished::Unfinished;
use crate::term::input::{Input, InputHandler, Report, Router};
use crate::term::tty::Tty;

/// With nobody at the keyboard, the shell or script that started us must get pi's status in the end.
const TIMEOUT: Duration = Duration::from_secs(10);

pub struct Crash {
    pub status: ExitStatus,
    pub project: PathBuf,
    pub session_file: Option<PathBuf>,
    pub draft: String,
    pub is_mid_typing: bool,
}

pub struct Resume {
    pub args: Vec<OsString>,
    pub draft: Option<String>,
}

pub fn offer(mut crash: Crash, launch: &Launch, tty: &mut Tty, signals: &mut Signals) -> Option<Resume> {
    let mut keyboard = Keyboard { tty, signals, router: Router::new(escape_timeout()), typed: Vec::new() };
    // Someone who was typing has not seen the crash yet. Their keys are more draft, not an answer.
    while crash.is_mid_typing
        && let Some(input) = keyboard.next(Instant::now() + TYPING_GAP)
    {
        match input {
            Input::Paste(pasted) => crash.draft.push_str(&pasted),
            _ if input.is("backspace") => drop(crash.draft.pop()),
            _ => crash.draft.extend(input.text()),
        }
    }

    let draft = Some(crash.draft).filter(|draft| !draft.trim().is_empty());
    let mut lines = vec![String::new(), format!("wishcraft: pi {}.", describe(crash.status))];
    if let Some(draft) = &draft {
        lines.extend(rescue::keep("draft", draft, &launch.paths));
    }
    let action = if crash.session_file.is_some() { "resume this session" } else { "start pi again" };
    lines.push(format!("Press r to {action}. Any other key, or {} s, exits.", TIMEOUT.as_secs()));
    let mut message = Outbox::default();
    lines.iter().for_each(|line| message.push(format!("{}\r\n", text::printable(line)).as_bytes()));
    keyboard.tty.drain(&mut message);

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
    keyboard.next(Instant::now() + TIMEOUT).filter(|answer| matches!(answer.text(), Some('r' | 'R')))?;
    draft_file.clear();
    let session = crash.session_file.into_iter().flat_map(|file| ["--session".into(), file.into()]);
    let args = session.chain(launch.args.lasting.iter().cloned()).collect();
    Some(Resume { args, draft })
}

struct Keyboard<'a> {
    tty: &'a Tty,
    signals: &'a mut Signals,
    router: Router,
    typed: Vec<Input>,
}

impl Keyboard<'_> {
    /// The next key or paste. `None` at the deadline, or when we are told to end.
    fn next(&mut self, deadline: Instant) -> Option<Input> {
        let mut buffer = [0; 4096];
        while self.typed.is_empty() && Instant::now() < deadline {
            let wake_at = self.router.deadline(true).map_or(deadline, |at| at.min(deadline));
            let [keys, _] =
                wait([Interest::read(self.tty.input()), Interest::read(&*self.signals)], Some(wake_at));
            if self.signals.take().iter().any(|signal| ![SIGCHLD, SIGCONT, SIGWINCH].contains(signal)) {
                return None;
            }
            let read = match keys.is_readable() {
                true => rustix::io::read(self.tty.input(), &mut buffer).ok().filter(|read| *read > 0)?,
                false => 0,
            };
            self.router.route(&buffer[..read], Instant::now(), &mut self.typed);
        }
        (!self.typed.is_empty()).then(|| self.typed.remove(0))
    }
}

/// Keeps keys and pastes. Late replies and mouse reports were meant for pi, and are dropped.
impl InputHandler for Vec<Input> {
    fn is_capturing(&self) -> bool {
        true
    }

    fn offer(&mut self, input: Input) -> bool {
        self.extend(Some(input).filter(|input| !matches!(input, Input::Mouse(_))));
        true
    }

    fn report(&mut self, _: Report) -> bool {
        true
    }

    fn forward(&mut self, _: &[u8]) {}
}
