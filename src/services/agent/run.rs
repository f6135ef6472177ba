//! Starting an agent, and following its runs over pi's RPC protocol.

mod turn;

use std::io::Write;
use std::path::Path;
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;
use std::{fs, io};

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::{ChildStdin, ChildStdout};
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep_until, timeout};

use self::turn::Turn;
use super::records::Lines;
use super::{Ending, Event, Handle, Inbox, Inherited, Outcome, Spec};
use crate::base::child::{self, Child, Cleanup, Options};
use crate::base::leftovers::Temporary;
use crate::base::pid_lock::PidLock;
use crate::base::runtime::{self, CancellationToken, run_blocking};
use crate::base::{paths, process, store, terminal_env, text};
use crate::pi::briefing::Briefing;

/// Its arguments are the briefing's file and then pi's. It goes on to become pi.
pub const ROLE: &str = "wishcraft-agent";
/// How much of pi's standard error is kept, to explain its end.
const STDERR_KEPT: usize = 4096;
/// An agent that is being ended has gone by then, with all that it started.
const TO_END: Duration = Duration::from_secs(10);

const NO_PLAN: &str = "`plan: true` needs an extension with a plan mode, and it has none. Install one, as with \
    `pi install npm:@plannotator/pi-extension`, and add it to any `extensions` of its definition; or remove `plan`";

/// A pi child. Dropping it ends it and all that it started; [`Agent::end`] also waits for that.
pub struct Agent {
    /// `None` once it has been ended.
    child: Option<Child>,
    input: ChildStdin,
    unsent: Vec<u8>,
    output: ChildStdout,
    lines: Lines,
    stderr: JoinHandle<Vec<u8>>,
    handle: Handle,
    inbox: Option<Arc<Inbox>>,
    deadline: Option<Duration>,
    wants_plan: bool,
    /// Why it takes no more prompts.
    ending: Option<Ending>,
    _briefing: Temporary,
    /// Keeps a second agent out of the conversation.
    _session_lock: PidLock,
}

impl Agent {
    /// It blocks on the disk, but does not wait for pi. If pi cannot start, the first prompt's outcome says why.
    pub fn start(inherited: &Inherited, spec: &Spec, inbox: Option<Arc<Inbox>>) -> Result<Self> {
        ensure!(spec.directory.is_dir(), "{} is not a directory", paths::display(&spec.directory));
        let spec = Spec { session: std::path::absolute(&spec.session)?, ..spec.clone() };
        let (session, lock_file) =
            (paths::display(&spec.session), spec.session.with_added_extension("alive"));
        let briefing = write_briefing(&spec).with_context(|| format!("cannot write beside {session}"))?;
        let session_lock = PidLock::claim(&lock_file, TO_END)?
            .with_context(|| format!("another agent is using {session}"))?;
        session_lock.share()?;
        let mut command = process::this_program(ROLE)?;
        command.arg(briefing.path()).args(spec.args(inherited)).current_dir(&spec.directory);
        terminal_env::apply_lasting(&mut command);
        command.env("PWD", &spec.directory).envs(&inherited.env).envs(&spec.env);
        command.envs(inherited.pi.iter().map(|pi| ("WISHCRAFT_PI", pi)));
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let options = Options { cleanup: Cleanup::Descendants, lock: Some(lock_file), ..Options::default() };
        let mut child = Child::spawn_with(command, options).context("cannot start an agent")?;
        let (input, output) = child.stdin.take().zip(child.stdout.take()).context("no pipes")?;
        let stderr = runtime::spawn(child::read_tail(child.stderr.take().context("no pipe")?, STDERR_KEPT));
        let handle = Handle::default();
        handle.requests().can_steer = true;
        if let Some(inbox) = &inbox {
            inbox.attach(handle.clone(), &spec.session);
        }
        Ok(Self {
            child: Some(child),
            input,
            unsent: Vec::new(),
            output,
            lines: Lines::default(),
            stderr,
            handle,
            inbox,
            deadline: spec.deadline,
            wants_plan: spec.wants_plan,
            ending: None,
            _briefing: briefing,
            _session_lock: session_lock,
        })
    }

    /// Sends `message`, with what waits in the inbox, and returns when pi has nothing more to do, steering
    /// included. `stop` ends this prompt and every later one. `observe` must not block.
    pub async fn prompt(
        &mut self,
        mut message: String,
        stop: &CancellationToken,
        mut observe: impl FnMut(Event),
    ) -> Outcome {
        let mut turn = Turn::new(self.handle.clone(), self.deadline, stop.clone());
        if self.ending.is_none() {
            if let Some(inbox) = &self.inbox {
                message = run_blocking(inbox, |inbox| inbox.with_waiting(message)).await;
            }
            turn.begin(&message);
            self.ending = self.follow(&mut turn, stop, &mut observe).await;
        }
        turn.finish(self.ending.clone())
    }

    /// Returns why pi can take no more prompts, if it cannot.
    async fn follow(
        &mut self,
        turn: &mut Turn,
        stop: &CancellationToken,
        observe: &mut impl FnMut(Event),
    ) -> Option<Ending> {
        let mut chunk = vec![0; 32 << 10];
        loop {
            turn.advance();
            self.unsent
                .extend(turn.commands.drain(..).flat_map(|command| format!("{command}\n").into_bytes()));
            self.report(turn, observe).await;
            if turn.is_over() {
                return turn.interruption.clone();
            }
            let wake_at = turn.wake_at().map(Instant::from_std);
            tokio::select! {
                biased;
                written = self.input.write(&self.unsent), if !self.unsent.is_empty() => {
                    // After a failure, reading finds out why.
                    self.unsent.drain(..written.unwrap_or(self.unsent.len()));
                }
                read = self.output.read(&mut chunk) => match read {
                    Ok(read @ 1..) => self.lines.feed(&chunk[..read], |record| turn.read(&record)),
                    _ => break,
                },
                _ = self.child.as_ref()?.wait() => break,
                () = self.handle.changed() => {}
                () = stop.cancelled(), if turn.interruption.is_none() => {}
                () = sleep_until(wake_at.unwrap_or_else(Instant::now)), if wake_at.is_some() => {}
            }
            self.report(turn, observe).await;
        }
        let death = self.cause_of_death(turn).await;
        self.report(turn, observe).await;
        turn.interruption.clone().or(Some(Ending::Died(death)))
    }

    async fn report(&self, turn: &mut Turn, observe: &mut impl FnMut(Event)) {
        for event in std::mem::take(&mut turn.events) {
            if let (Event::Received(message), Some(inbox)) = (&event, &self.inbox) {
                let message = message.clone();
                run_blocking(inbox, move |inbox| {
                    inbox.mark_read(&message);
                    // One that came just before this prompt could not be passed on then.
                    inbox.deliver();
                })
                .await;
            }
            observe(event);
        }
    }

    async fn cause_of_death(&mut self, turn: &mut Turn) -> String {
        let status = match &self.child {
            Some(child) => timeout(TO_END, child.wait()).await.ok().and_then(io::Result::ok),
            None => None,
        };
        self.end_child(|record| turn.read(&record)).await;
        let stderr = timeout(TO_END, &mut self.stderr).await.ok().and_then(Result::ok).unwrap_or_default();
        let stderr = String::from_utf8_lossy(&stderr);
        let unknown = stderr.lines().filter_map(|line| Some(line.split_once("Unknown option")?.1));
        if self.wants_plan
            && unknown.flat_map(|rest| rest.split([' ', ',', '\x1b'])).any(|word| word == "--plan")
        {
            return NO_PLAN.into();
        }
        let last: Vec<_> =
            stderr.lines().rev().map(text::headline).filter(|line| !line.is_empty()).take(6).collect();
        let said: String = last.iter().rev().map(|line| format!("\n{line}")).collect();
        format!("its pi {}{said}", status.map_or("was lost".into(), process::describe))
    }

    /// Returns once pi and all that it started have gone.
    pub async fn end(mut self) {
        self.end_child(drop).await;
    }

    /// Its output is read meanwhile, or pi could not finish writing it.
    async fn end_child(&mut self, mut take: impl FnMut(Value)) {
        self.handle.requests().can_steer = false;
        let Some(child) = self.child.take() else { return };
        let reading = async {
            let mut chunk = [0; 4096];
            while let Ok(read @ 1..) = self.output.read(&mut chunk).await {
                self.lines.feed(&chunk[..read], &mut take);
            }
        };
        let _ = tokio::join!(child.end(), timeout(TO_END, reading));
    }
}

fn write_briefing(spec: &Spec) -> Result<Temporary> {
    let (name, mut file) = Temporary::file(store::create_parent(&spec.session)?)?;
    file.write_all(&serde_json::to_vec(&spec.briefing)?)?;
    Ok(name)
}

/// For the agent's sidecar. An agent that could not be briefed is one with nobody to ask.
pub fn take_briefing(file: &Path) -> Briefing {
    let briefing = serde_json::from_slice(&fs::read(file).unwrap_or_default()).unwrap_or_default();
    let _ = fs::remove_file(file);
    briefing
}
