//! One shell as the user sees it: what it is running, where it is, and how the last command ended.

use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::Arc;

use alacritty_terminal::sync::FairMutex;
use anyhow::Result;

use super::dialect::Dialect;
use super::process::{Process, ProcessEvent, Shared};
use super::settings::ShellSettings;
use super::transcript::Transcript;
use crate::api::{Context, Ui};
use crate::base::process::describe;
use crate::term::Size;
use crate::term::input::Input;

#[derive(Clone)]
pub struct Run {
    pub command: String,
    /// Where it started.
    pub cwd: PathBuf,
    /// `None` while it runs.
    pub status: Option<i32>,
    /// It is ours, such as the `initScript`, and not something that the user typed.
    pub is_setup: bool,
}

pub enum SessionEvent {
    Finished(Run),
    Unread(String),
    /// These were waiting their turn when the shell ended.
    NeverRun(Vec<String>),
}

pub struct ShellSession {
    pub transcript: Shared,
    pub cwd: PathBuf,
    /// pi's directory, as last seen.
    project: PathBuf,
    /// The command that runs, or that ran last.
    pub run: Option<Run>,
    /// Gone after `exit`, until the next command starts another.
    process: Option<Process>,
    is_ready: bool,
    /// Commands that wait their turn, each with its `is_setup`.
    waiting: VecDeque<(String, bool)>,
    size: Size,
}

impl ShellSession {
    pub fn new(cx: &Context) -> Self {
        let transcript =
            Transcript::new(cx.ui.size(), ShellSettings::read(&cx.config).limits(), cx.ui.look().background);
        let (cwd, waiting) = (cx.session().facts.cwd.clone(), VecDeque::new());
        Self {
            transcript: Arc::new(FairMutex::new(transcript)),
            project: cwd.clone(),
            cwd,
            run: None,
            process: None,
            is_ready: false,
            waiting,
            size: cx.ui.size(),
        }
    }

    pub fn name(&self) -> &str {
        self.process.as_ref().map_or("shell", |process| &process.name)
    }

    /// Whether a command has been given and has not finished, so that keys belong to it.
    pub fn is_busy(&self) -> bool {
        let is_preparing =
            !self.is_ready || self.run.as_ref().is_some_and(|run| run.is_setup && run.status.is_none());
        let is_asking = || {
            let transcript = self.transcript.lock();
            transcript.width_of(transcript.cursor_line()) > 0
        };
        match self.process {
            // A start-up file gets keys only for a question of its own, such as a passphrase.
            Some(_) if is_preparing => !self.waiting.iter().all(|(_, is_setup)| *is_setup) || is_asking(),
            _ => self.is_running(),
        }
    }

    pub fn is_running(&self) -> bool {
        self.run.as_ref().is_some_and(|run| run.status.is_none())
    }

    pub fn start(&mut self, cx: &Context) -> Result<()> {
        if self.process.is_none() {
            if !self.cwd.is_dir() {
                self.cwd.clone_from(&cx.session().facts.cwd);
            }
            self.process = Some(Process::start(
                &self.cwd,
                self.size,
                self.transcript.clone(),
                cx.executor.waker().clone(),
            )?);
            self.is_ready = false;
            self.waiting.extend(
                ShellSettings::read(&cx.config)
                    .init_script
                    .filter(|script| !script.trim().is_empty())
                    .map(|script| (script, true)),
            );
        }
        Ok(())
    }

    /// Changes to pi's directory after that has changed, once any command has ended.
    pub fn follow_project(&mut self, cx: &Context) {
        if self.project != cx.session().facts.cwd {
            self.project.clone_from(&cx.session().facts.cwd);
            match self.process {
                Some(_) => self.waiting.push_back((
                    format!("cd {}", Dialect::choose().0.quote(&self.project.to_string_lossy())),
                    true,
                )),
                None => self.cwd.clone_from(&self.project),
            }
            self.run_next(&cx.ui);
        }
    }

    pub fn submit(&mut self, command: String, cx: &Context) -> Result<()> {
        self.start(cx)?;
        self.waiting.push_back((command, false));
        self.run_next(&cx.ui);
        Ok(())
    }

    fn run_next(&mut self, ui: &Ui) {
        let Some(process) = self.process.as_ref().filter(|_| self.is_ready && !self.is_running()) else {
            return;
        };
        let Some((command, is_setup)) = self.waiting.pop_front() else { return };
        if !is_setup {
            let look = ui.look();
            self.transcript.lock().begin_command(&command, look.pick("❯", ">"), look.hues[0]);
        }
        process.run(&command);
        self.run = Some(Run { command, cwd: self.cwd.clone(), status: None, is_setup });
    }

    pub fn type_input(&self, input: &Input) {
        let bytes = super::keys::encode(input, self.transcript.lock().mode());
        self.process.iter().for_each(|process| process.type_keys(bytes.clone()));
    }

    pub fn resize(&mut self, size: Size) {
        if std::mem::replace(&mut self.size, size) != size {
            self.transcript.lock().resize(size);
            self.process.iter().for_each(|process| process.resize(size));
        }
    }

    fn finish(&mut self, status: i32) -> Option<SessionEvent> {
        let run = self.run.as_mut().filter(|run| run.status.is_none())?;
        run.status = Some(status);
        Some(SessionEvent::Finished(run.clone()))
    }

    pub fn take_events(&mut self, cx: &Context) -> Vec<SessionEvent> {
        let mut events = Vec::new();
        for event in self.process.iter_mut().flat_map(Process::take_events).collect::<Vec<_>>() {
            match event {
                ProcessEvent::Ready => self.is_ready = true,
                ProcessEvent::Unread(keys) => match events.last_mut() {
                    Some(SessionEvent::Unread(before)) => *before += &keys,
                    _ => events.push(SessionEvent::Unread(keys)),
                },
                ProcessEvent::Finished { status, cwd } => {
                    events.extend(self.finish(status));
                    self.cwd = cwd.unwrap_or_else(|| self.cwd.clone());
                }
                ProcessEvent::Exited(status) => {
                    let notice =
                        format!("{} {}. The next command starts a new one.", self.name(), describe(status));
                    self.transcript.lock().print_notice(&notice);
                    self.process = None;
                    events.extend(self.finish(status.code().unwrap_or(1)));
                    let users = self.waiting.drain(..).filter(|(_, is_setup)| !is_setup);
                    let commands: Vec<String> = users.map(|(command, _)| command).collect();
                    events.extend((!commands.is_empty()).then_some(SessionEvent::NeverRun(commands)));
                }
            }
        }
        self.run_next(&cx.ui);
        events
    }

    /// Ends the shell and whatever it is running, however stuck.
    pub fn kill(self) {
        self.process
            .iter()
            .filter(|_| self.is_running() || !self.is_ready)
            .for_each(Process::kill_foreground_job);
    }
}
