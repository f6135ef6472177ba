//! Running pi in the way that its arguments call for.

use std::ffi::OsString;
use std::io::{self, IsTerminal, Write};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, ExitCode};

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::client::{self, Client};
use super::headless;
use crate::api::{Engine, Environment};
use crate::base::leftovers;
use crate::base::paths::{self, Paths};
use crate::base::process::exit_like;
use crate::base::waker::WakePipe;
use crate::base::{runtime, terminal_env};
use crate::features;
use crate::pi::args::{Args, Mode};
use crate::pi::link::Link;
use crate::pi::program::Program;
use crate::services::agent;
use crate::services::git::worktree::Worktrees;
use crate::services::sessions::{self, Record, Registration};
use crate::sys;
use crate::term::Size;
use crate::term::output::MarkerTag;

const HELP: &str = "
wishcraft runs pi with a cockpit around it. Every argument above is pi's.
  --worktree <name>        Start in a git worktree, which is made if there is none
  --sandbox, --no-sandbox  Confine the model's commands, or do not
  alt+p, /wishcraft        Open the Deck, which also lists the live sessions
  wishcraft ctl --help     wishcraft's own commands, such as attach and doctor
  WISHCRAFT_LOG=debug      Log more; `wishcraft ctl log` prints it
  WISHCRAFT=0              Run bare pi
  WISHCRAFT_PI=<path>      Choose which pi to run
";

/// A pi to run, and what we understand of its arguments.
pub struct Launch {
    pub program: Program,
    pub args: Args,
    pub paths: Paths,
    /// For an agent, the file that tells its sidecar so.
    pub briefing: Option<PathBuf>,
    /// The directory of the shell that started us.
    pub origin: PathBuf,
    /// Where pi starts, and starts again after a crash.
    pub folder: PathBuf,
    /// The session's entry in the list. There is none without a terminal.
    pub registration: Option<Registration>,
}

impl Launch {
    pub fn new(program: Program, args: &[OsString]) -> Self {
        let args = Args::parse(args);
        let origin = std::env::current_dir().unwrap_or_default();
        Self {
            program,
            paths: Paths::discover(args.agent_dir.as_deref()),
            args,
            briefing: None,
            registration: None,
            folder: origin.clone(),
            origin,
        }
    }

    /// Goes to the folder that `--worktree` names, if it was given.
    pub fn enter_worktree(&mut self) -> Result<()> {
        let Some(name) = &self.args.worktree else { return Ok(()) };
        let enter = || {
            ensure!(!name.is_empty(), "it needs a name");
            let folder = Worktrees::of(&self.origin)?.open(name)?;
            std::env::set_current_dir(&folder)?;
            Ok(folder)
        };
        self.folder = enter().context("--worktree")?;
        Ok(())
    }

    /// The detached session that has the conversation which the arguments ask for.
    fn detached_holder(&self) -> Option<Record> {
        self.args.wanted()?;
        let records = sessions::list().ok()?;
        let holder = sessions::continued(&records, &self.args, &self.paths.agent, &self.folder);
        holder.filter(|holder| !holder.attached).cloned()
    }

    /// The command for pi with the bridge in front of `args`, and the link that it will connect to.
    pub fn bridged(&self, args: &[OsString]) -> Result<(Command, Link)> {
        let mut pi = self.program.command();
        let link = Link::open(&self.paths, &mut pi)?;
        sys::mark_as_models(terminal_env::apply(&mut pi)).args(args);
        if self.folder != self.origin {
            pi.env("PWD", &self.folder);
        }
        if self.folder.is_dir() {
            pi.current_dir(&self.folder);
        }
        Ok((pi, link))
    }

    pub fn engine(&self, is_interactive: bool, wake_pipe: &WakePipe, tag: MarkerTag, size: Size) -> Engine {
        super::log::capture_panics();
        runtime::spawn_blocking(leftovers::sweep);
        let environment = Environment {
            paths: self.paths.clone(),
            is_interactive,
            args: self.args.clone(),
            origin: self.origin.clone(),
            pi_path: self.program.path.clone(),
            briefing: self.briefing.as_deref().map(agent::take_briefing),
            registration: self.registration.clone(),
        };
        Engine::new(features::registry(), environment, &wake_pipe.waker(), tag, size)
    }
}

pub fn run(args: &[OsString]) -> Result<ExitCode> {
    let mut launch = Launch::new(Program::find()?, args);
    let is_off = std::env::var("WISHCRAFT")
        .is_ok_and(|value| ["0", "false", "off", "no"].contains(&&*value.trim().to_lowercase()));
    if is_off {
        return exec(launch.program.command().args(args));
    }
    let args = &launch.args.for_pi.clone();
    if launch.args.mode == Mode::Utility {
        return exec(launch.program.command().args(args));
    }
    if launch.args.mode == Mode::Help {
        let status = launch.program.command().args(args).status().context("cannot run pi")?;
        // Whoever pipes this into `head` has seen enough.
        let _ = io::stdout().write_all(HELP.as_bytes());
        exit_like(status);
    }
    launch.program.check_version()?;
    if launch.args.mode == Mode::Session && io::stdin().is_terminal() && io::stdout().is_terminal() {
        // What cannot be told here, such as the choice in `-r`, is caught once pi has opened the conversation.
        return match launch.detached_holder().filter(|_| launch.args.worktree.is_none()) {
            Some(holder) => Client::new()?.attach(&holder.id, sessions::arrival(&holder, &launch.args)),
            None => client::start(launch, args),
        };
    }
    if let Err(error) = launch.enter_worktree() {
        return Ok(super::print_error(&error, 1));
    }
    if let Some(Record { id, .. }) = launch.detached_holder() {
        let refusal = anyhow!(
            "this conversation is open in the detached session {id}, and two writers would split it. \
             Prompt it with `wishcraft ctl sessions send {id} <text>`, or end it with `wishcraft ctl sessions stop {id}`"
        );
        return Ok(super::print_error(&refusal, 1));
    }
    run_headless(&launch, args)
}

/// Runs pi as another wishcraft's agent.
pub fn run_agent(args: &[OsString]) -> Result<ExitCode> {
    let [briefing, args @ ..] = args else { bail!("an agent is started by wishcraft itself") };
    run_headless(&Launch { briefing: Some(briefing.into()), ..Launch::new(Program::find()?, args) }, args)
}

fn run_headless(launch: &Launch, args: &[OsString]) -> Result<ExitCode> {
    let (mut pi, link) = launch.bridged(args)?;
    let _lifeline = headless::start(launch, link)?;
    exec(&mut pi)
}

/// Becomes pi, so that its streams, signals and exit status are exactly its own.
fn exec(pi: &mut Command) -> Result<ExitCode> {
    let error = pi.exec();
    Err(error).with_context(|| format!("cannot run {}", paths::display(pi.get_program().as_ref())))
}
