//! Starting an agent, and following its runs over pi's RPC protocol.

mod turn;

use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::{Child, ChildStdin, ChildStdout, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use self::turn::Turn;
use super::records::Lines;
use super::{Ending, Event, Handle, Inherited, Outcome, Spec, keeper};
use crate::base::leftovers::Temporary;
use crate::base::outbox::Outbox;
use crate::base::process::{self, Interest, wait};
use crate::base::waker::WakePipe;
use crate::base::{paths, store, text};

/// How much of pi's standard error is kept, to explain its end.
const COMPLAINTS_KEPT: usize = 4096;

const NO_PLAN: &str = "`plan: true` needs an extension with a plan mode, and it has none. Install one, as with \
    `pi install npm:@plannotator/pi-extension`, and add it to any `extensions` of its definition; or remove `plan`";

/// A pi child. Dropping it ends it and all that it started, and blocks until they have gone.
pub struct Agent {
    keeper: Child,
    input: ChildStdin,
    output: ChildStdout,
    /// pi's standard error. The keeper acts when we hang up.
    lifeline: UnixStream,
    has_lifeline: bool,
    complaints: Vec<u8>,
    outbox: Outbox,
    lines: Lines,
    bell: WakePipe,
    handle: Handle,
    deadline: Option<Duration>,
    wants_plan: bool,
    /// Why it takes no more prompts.
    end: Option<Ending>,
}

impl Agent {
    /// Returns at once. If pi cannot start, the first prompt's outcome says why.
    pub fn start(inherited: &Inherited, spec: &Spec) -> Result<Self> {
        ensure!(spec.directory.is_dir(), "{} is not a directory", paths::display(&spec.directory));
        let spec = Spec { session: std::path::absolute(&spec.session)?, ..spec.clone() };
        let ((lifeline, far_end), bell) = (UnixStream::pair()?, WakePipe::new()?);
        let briefing = write_briefing(&spec)
            .with_context(|| format!("cannot write beside {}", paths::display(&spec.session)))?;
        let mut command = process::this_program(keeper::ROLE)?;
        command
            .arg(&spec.session)
            .arg(briefing.path())
            .args(spec.args(inherited))
            .current_dir(&spec.directory);
        command.env("PWD", &spec.directory).envs(&inherited.env).envs(&spec.env);
        command.envs(inherited.pi.iter().map(|pi| ("WISHCRAFT_PI", pi)));
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(OwnedFd::from(far_end));
        let mut keeper = process::detach(&mut command).spawn().context("cannot start an agent")?;
        briefing.keep();
        let (input, output) = keeper.stdin.take().zip(keeper.stdout.take()).context("no pipes")?;
        rustix::io::ioctl_fionbio(&input, true)?;
        lifeline.set_nonblocking(true)?;
        let agent = Self {
            keeper,
            input,
            output,
            lifeline,
            has_lifeline: true,
            complaints: Vec::new(),
            outbox: Outbox::default(),
            lines: Lines::default(),
            handle: Handle::new(bell.waker()),
            bell,
            deadline: spec.deadline,
            wants_plan: spec.wants_plan,
            end: None,
        };
        agent.handle.orders().is_listening = true;
        Ok(agent)
    }

    pub fn handle(&self) -> Handle {
        self.handle.clone()
    }

    /// Sends `message` and blocks until pi has nothing more to do, steering included. `observe` must not block.
    pub fn prompt(&mut self, message: &str, mut observe: impl FnMut(Event)) -> Outcome {
        let mut turn = Turn::new(self.handle(), self.deadline, &mut observe);
        if let Some(end) = self.end.clone() {
            return turn.finish(Some(end));
        }
        turn.begin(message);
        let mut chunk = vec![0; 32 * 1024];
        let end = loop {
            turn.follow_orders();
            for command in turn.commands.drain(..) {
                self.outbox.push(format!("{command}\n").as_bytes());
            }
            if self.outbox.flush(&self.input).is_err() {
                // Reading finds out why.
                self.outbox.take();
            }
            if turn.is_over() {
                break turn.interruption.clone();
            }
            let interests = [
                Interest::read(&self.output),
                Interest::read(&self.bell),
                Interest::new(&self.lifeline, self.has_lifeline, false),
                Interest::new(&self.input, false, !self.outbox.is_empty()),
            ];
            let [output, bell, lifeline, _] = wait(interests, turn.wake_at());
            if bell.is_readable() {
                self.bell.drain();
            }
            if lifeline.is_readable() {
                self.hear_complaints();
            }
            match output.is_readable().then(|| self.output.read(&mut chunk)) {
                None => {}
                Some(Ok(read @ 1..)) => self.lines.feed(&chunk[..read], |record| turn.hear(&record)),
                Some(Err(error)) if error.kind() == io::ErrorKind::Interrupted => {}
                Some(_) => break Some(turn.interruption.clone().unwrap_or_else(|| self.autopsy())),
            }
        };
        if end.is_some() {
            self.hang_up();
        }
        self.end.clone_from(&end);
        turn.finish(end)
    }

    fn hear_complaints(&mut self) {
        let mut chunk = [0; COMPLAINTS_KEPT];
        match self.lifeline.read(&mut chunk) {
            Ok(read @ 1..) => {
                self.complaints.extend_from_slice(&chunk[..read]);
                self.complaints.drain(..self.complaints.len().saturating_sub(COMPLAINTS_KEPT));
            }
            Err(error) if matches!(error.kind(), io::ErrorKind::WouldBlock | io::ErrorKind::Interrupted) => {}
            _ => self.has_lifeline = false,
        }
    }

    fn hang_up(&self) {
        let _ = self.lifeline.shutdown(Shutdown::Write);
    }

    fn autopsy(&mut self) -> Ending {
        let status = self.await_end().map_or_else(|_| "was lost".into(), process::describe);
        let complaints = String::from_utf8_lossy(&self.complaints);
        let unknown = complaints.lines().filter_map(|line| Some(line.split_once("Unknown option")?.1));
        if self.wants_plan
            && unknown.flat_map(|rest| rest.split([' ', ',', '\x1b'])).any(|word| word == "--plan")
        {
            return Ending::Died(NO_PLAN.into());
        }
        let last: Vec<_> =
            complaints.lines().rev().map(text::headline).filter(|line| !line.is_empty()).take(6).collect();
        let said: String = last.iter().rev().map(|line| format!("\n{line}")).collect();
        Ending::Died(format!("its pi {status}{said}"))
    }

    /// Its streams are read meanwhile, or pi could not finish writing them.
    fn await_end(&mut self) -> io::Result<std::process::ExitStatus> {
        self.hang_up();
        let (deadline, mut has_output) = (Instant::now() + Duration::from_secs(8), true);
        while self.has_lifeline && Instant::now() < deadline {
            let interests = [Interest::read(&self.lifeline), Interest::new(&self.output, has_output, false)];
            let [lifeline, output] = wait(interests, Some(deadline));
            if lifeline.is_readable() {
                self.hear_complaints();
            }
            if output.is_readable() {
                has_output = self.output.read(&mut [0; 4096]).is_ok_and(|read| read > 0);
            }
        }
        self.has_lifeline = false;
        self.keeper.wait()
    }
}

fn write_briefing(spec: &Spec) -> Result<Temporary> {
    let (name, mut file) = Temporary::file(store::create_parent(&spec.session)?)?;
    file.write_all(&serde_json::to_vec(&spec.briefing)?)?;
    Ok(name)
}

impl Drop for Agent {
    fn drop(&mut self) {
        self.handle.orders().is_listening = false;
        let _ = self.await_end();
    }
}
