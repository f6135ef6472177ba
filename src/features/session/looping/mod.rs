//! `/loop`: a task that is sent again until it is done, at once or at an interval. See docs/session-commands.md.

mod file;
mod record;
mod request;

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result};
use jiff::Timestamp;
use jiff::tz::TimeZone;

use self::file::LoopFile;
use self::record::Record;
use self::request::{PROMISE, Request};
use crate::api::events::SessionMoving;
use crate::api::segment::{Priority, Reading, SegmentSpec};
use crate::api::{Completion, Context, Declare, Event, Feature, Level, Timing, Work, trust};
use crate::base::{store, text};
use crate::pi::activity::Phase;
use crate::pi::calls::{self, CustomMessage, MessageOptions};
use crate::pi::protocol::PiEvent;
use crate::services::packages::Package;
use crate::ui::look::Look;
use crate::ui::theme::Role;

const PROJECT_TASK: &str = ".pi/loop.md";
const MAINTENANCE: &str = "Look after this project. Finish any work that this conversation left open, then run its checks \
    and fix what fails. Start nothing new, and do nothing that cannot be undone.";
/// pi starts a run at once, unless the task is a command that makes none or there is no model.
const START_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(PartialEq)]
enum State {
    /// It starts when the agent is idle.
    Due,
    Sent(Instant),
    Running {
        is_promised: bool,
    },
    Sleeping(Instant),
    Paused(String),
}

struct Loop {
    record: Record,
    state: State,
}

#[derive(Default)]
pub struct Looping {
    is_session_moving: bool,
    current: Option<Loop>,
    file: Option<LoopFile>,
    session: String,
    /// The text so far of the answer that is streaming.
    answer: String,
}

impl Feature for Looping {
    fn declare(declare: &mut Declare<Self>) {
        declare.on(|looping, SessionMoving(is_moving), _| looping.is_session_moving = *is_moving);
        let about =
            "Repeat a task until it is done, at once or at an interval; or status, pause, resume, stop";
        declare.command("loop [--max N] [interval] [task]", about, Self::command).completion(
            |looping, typed, _| {
                let words = [
                    ("status", "Show the loop"),
                    ("stop", "End it"),
                    ("pause", "Send no more for now"),
                    ("resume", "Go on after a pause"),
                ];
                let words = words.into_iter().filter(|_| looping.current.is_some() && !typed.is_empty());
                words.map(|(word, about)| Completion::new(word, about)).collect()
            },
        );
        declare.command("cancel-loop", "End the loop", |looping, _, cx| looping.command("stop", cx));
        let segment = SegmentSpec::plain("loop", "The loop's iteration, and its next wake-up", |look, cx| {
            Some(cx.state::<Self>().borrow_mut().current.as_ref()?.reading(look))
        });
        declare.segment(segment.icon("\u{f01e}", "↻", "loop").priority(Priority::Vital));
        declare.work(|looping| {
            let current =
                looping.current.as_ref().filter(|current| !matches!(current.state, State::Paused(_)))?;
            Some(Work::Agent(format!("loop {}", current.status())))
        });
        declare.fact("Loop", |looping, _| Some(looping.current.as_ref()?.status()));
    }

    fn handle(&mut self, event: &Event, cx: &mut Context) {
        match event {
            Event::Facts if cx.env.is_interactive => self.follow_session(cx),
            Event::Pi(event) => self.follow_run(event, cx),
            Event::Wake => {}
            _ => return,
        }
        self.advance(cx);
    }
}

impl Looping {
    fn command(&mut self, args: &str, cx: &mut Context) -> Result<()> {
        const NONE: &str = "No loop is running. Start one with /loop <task>";
        match request::parse(args)? {
            Request::Status => {
                let status = self.current.as_ref().map(|current| {
                    format!("Loop {}: {}", current.status(), text::headline(&current.record.task))
                });
                cx.ui.notify(Level::Info, status.as_deref().unwrap_or(NONE));
            }
            Request::Stop if self.current.is_none() => cx.ui.notify(Level::Info, NONE),
            Request::Stop => self.end("stopped", cx),
            Request::Resume => {
                let current = self.current.as_mut().context(NONE)?;
                if matches!(current.state, State::Paused(_) | State::Sleeping(_)) {
                    current.state = State::Due;
                }
            }
            Request::Pause => {
                self.current.as_ref().context(NONE)?;
                self.pause("you paused it".into(), cx);
            }
            Request::Start { task, max, interval } if task.is_empty() => {
                let start = move |is_trusted: bool, cx: &mut Context| {
                    let project = Some(&*cx.session().facts.cwd).filter(|_| is_trusted);
                    match default_task(project, &cx.env.paths.agent) {
                        Ok(task) => cx.with(|looping: &mut Self, cx| looping.start(task, max, interval, cx)),
                        Err(error) => cx.ui.notify(Level::Error, &format!("{error:#}")),
                    }
                };
                match cx.session().facts.cwd.join(PROJECT_TASK).exists() {
                    true => trust::ask(cx, PROJECT_TASK, start),
                    false => cx.executor.remote().post(move |cx| start(false, cx)),
                }
            }
            Request::Start { task, max, interval } => self.start(task, max, interval, cx),
        }
        self.advance(cx);
        Ok(())
    }

    fn start(&mut self, task: String, max: u32, interval: Option<Duration>, cx: &mut Context) {
        let pace = interval.map_or("until it is done".into(), |interval| {
            format!("every {:#}", jiff::SignedDuration::try_from(interval).unwrap_or_default())
        });
        let lead = if self.current.is_some() { "Replaced the loop. Looping" } else { "Looping" };
        let wait = if cx.session().facts.is_idle { "" } else { ", once this run ends" };
        cx.ui.notify(
            Level::Info,
            &format!(
                "{lead} {pace}, at most {}{wait}. /loop stop ends it.",
                text::plural(max as usize, "time")
            ),
        );
        let (session, started) = (self.session.clone(), Timestamp::now());
        let record = Record { task, iteration: 0, max, interval, next_run: None, session, started };
        self.current = Some(Loop { record, state: State::Due });
        self.save(cx);
        self.advance(cx);
    }

    fn save(&mut self, cx: &Context) {
        if let Some(current) = &self.current {
            let file = self.file.get_or_insert_with(|| LoopFile::new(cx.session().facts.cwd.clone()));
            file.save(current.record.clone(), cx);
        }
    }

    fn end(&mut self, how: &str, cx: &mut Context) {
        self.file.iter_mut().for_each(|file| file.erase(&cx.executor));
        if let Some(Loop { record, .. }) = self.current.take() {
            cx.ui.notify(
                Level::Info,
                &format!("Loop {how}, after {}.", text::plural(record.iteration as usize, "iteration")),
            );
        }
    }

    /// A loop belongs to its conversation: it moves with `/cd`, and waits in its file while another is open.
    fn follow_session(&mut self, cx: &mut Context) {
        let facts = &cx.session().facts;
        if facts.session_id == self.session {
            if let Some(mut left) = self.file.take_if(|file| file.project != facts.cwd) {
                left.erase(&cx.executor);
                self.save(cx);
            }
            return;
        }
        if self.current.is_some() {
            cx.ui.notify(Level::Info, "The loop stays, paused, with the conversation that you left.");
        }
        let facts = &cx.session().facts;
        let is_new = self.session.is_empty() && cx.env.args.starts_blank;
        (self.current, self.file, self.session) = (None, None, facts.session_id.clone());
        // That package keeps its loop in the same file, and would go on with it too.
        if is_new || cx.config.is_beside(Package::ClaudeAddons) {
            return;
        }
        let (project, session, cache) = (facts.cwd.clone(), self.session.clone(), cx.env.paths.cache.clone());
        cx.executor.run_then(
            move || file::find(&project, &session, &cache),
            |looping: &mut Self, found, cx| {
                if let Some(record) =
                    found.filter(|record| record.session == looping.session && looping.current.is_none())
                {
                    looping.current = Some(Loop { record, state: State::Due });
                    looping.pause("its conversation was closed".into(), cx);
                }
            },
        );
    }

    fn pause(&mut self, cause: String, cx: &mut Context) {
        let Some(current) = &mut self.current else { return };
        cx.ui.notify(
            Level::Warning,
            &format!("Loop paused: {cause}. /loop resume goes on, and /loop stop ends it."),
        );
        (current.state, current.record.next_run) = (State::Paused(cause), None);
        self.save(cx);
    }

    fn follow_run(&mut self, event: &PiEvent, cx: &mut Context) {
        let Some(Loop { state, .. }) = &mut self.current else { return };
        match (event, &mut *state) {
            (PiEvent::AgentStart, State::Sent(_)) => *state = State::Running { is_promised: false },
            (PiEvent::TurnStart, _) => self.answer.clear(),
            (PiEvent::MessageUpdate { assistant_message_event: delta }, State::Running { .. })
                if delta.kind == "text_delta" =>
            {
                self.answer += &delta.delta;
            }
            (PiEvent::MessageEnd { message }, State::Running { is_promised })
                if message.role == "assistant" =>
            {
                *is_promised |= request::is_promised(&std::mem::take(&mut self.answer));
            }
            (PiEvent::AgentSettled { .. }, State::Running { is_promised: true }) => self.end("done", cx),
            (PiEvent::AgentSettled { aborted }, State::Running { .. } | State::Due) => {
                match cx.session().activity.phase() {
                    _ if *aborted => self.pause("you stopped the run".into(), cx),
                    Phase::Failed { cause } => {
                        self.pause(text::clip(cause.trim_end_matches('.'), 120, "...").into(), cx)
                    }
                    _ if *state != State::Due => self.rest(cx),
                    _ => {}
                }
            }
            _ => {}
        }
    }

    /// After an iteration.
    fn rest(&mut self, cx: &mut Context) {
        let Some(Loop { record, state }) = &mut self.current else { return };
        *state = State::Due;
        if record.iteration >= record.max {
            self.end("at its limit", cx);
        } else if let Some(interval) = record.interval {
            (*state, record.next_run) =
                (State::Sleeping(cx.clock.now() + interval), Timestamp::now().checked_add(interval).ok());
            self.save(cx);
        }
    }

    fn advance(&mut self, cx: &mut Context) {
        let Some(Loop { record, state }) = &mut self.current else { return };
        let session = cx.session();
        let is_idle =
            session.facts.is_idle && session.activity.run_started().is_none() && !self.is_session_moving;
        match *state {
            State::Sleeping(at) | State::Sent(at) if cx.clock.now() < at => cx.clock.wake_at(at),
            State::Sent(_) if is_idle && record.interval.is_none() => {
                self.pause("its task started no run".into(), cx)
            }
            State::Sent(_) if is_idle => {
                self.rest(cx);
                self.advance(cx);
            }
            State::Due | State::Sleeping(_) if is_idle => {
                // An interrupted last iteration is run again.
                (record.iteration, record.next_run) =
                    (record.iteration.saturating_add(1).min(record.max), None);
                *state = State::Sent(cx.clock.now() + START_TIMEOUT);
                cx.clock.wake_at(cx.clock.now() + START_TIMEOUT);
                let note = CustomMessage::hidden("loop", instructions(record));
                cx.pi.invoke(calls::send_message(note, MessageOptions::NO_TURN));
                cx.pi.prompt(record.task.clone(), Timing::FollowUp);
                self.save(cx);
            }
            _ => {}
        }
    }
}

impl Loop {
    fn next_run(&self) -> Option<String> {
        let format = match self.record.interval?.as_secs() {
            ..60 => "%H:%M:%S",
            60..72_000 => "%H:%M",
            _ => "%b %-d %H:%M",
        };
        Some(self.record.next_run?.to_zoned_datetime(TimeZone::system()).strftime(format).to_string())
    }

    fn status(&self) -> String {
        let state = match &self.state {
            State::Due => "waiting for the agent".into(),
            State::Sent(_) | State::Running { .. } => "running".into(),
            State::Sleeping(_) => format!("next at {}", self.next_run().unwrap_or_default()),
            State::Paused(cause) => format!("paused ({cause})"),
        };
        format!("{} of {}, {state}", self.record.iteration, self.record.max)
    }

    fn reading(&self, look: &Look) -> Reading {
        let count = Reading::of(format!("{}/{}", self.record.iteration, self.record.max), Role::Queue);
        match &self.state {
            State::Due if self.record.iteration == 0 => count.and(Priority::High, " queued", look.muted),
            State::Sleeping(_) => count.and(
                Priority::Vital,
                format!(" next {}", self.next_run().unwrap_or_default()),
                look.muted,
            ),
            State::Paused(_) => count.and(Priority::Vital, " paused", look.warning),
            _ => count,
        }
    }
}

fn instructions(record: &Record) -> String {
    let (again, end) = match record.interval {
        Some(_) => (
            "It is sent again after a wait, so do it once and do not wait yourself",
            "it never needs doing again",
        ),
        None => (
            "It is sent again whenever you stop, so build on what is already done",
            "it is complete and you have verified that",
        ),
    };
    format!(
        "The next message is a task in a loop, iteration {} of at most {}. {again}. Only when {end}, end your answer with {PROMISE} on a line of its own.",
        record.iteration, record.max
    )
}

fn default_task(project: Option<&Path>, agent_dir: &Path) -> Result<String> {
    for file in
        project.map(|project| project.join(PROJECT_TASK)).into_iter().chain([agent_dir.join("loop.md")])
    {
        let text =
            text::printable_paste(&store::read_text(&file, file::LARGEST_TASK)?.unwrap_or_default(), "    ");
        match text.trim() {
            "" => {}
            // A file's text is a prompt, and never a command.
            task if task.starts_with('/') => return Ok(format!("Task: {task}")),
            task => return Ok(task.into()),
        }
    }
    Ok(MAINTENANCE.into())
}
