//! Moving the conversation to another directory: `/cd` and `/worktree`. See docs/session-commands.md.

mod relocate;
mod target;
mod worktrees;

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use self::relocate::{EmptySessionFile, Move};
use crate::api::events::SessionMoving;
use crate::api::{Context, Declare, Event, EventResult, Feature, Level, Timing};
use crate::base::log::LogError;
use crate::base::{paths, text};
use crate::pi::protocol::PiEvent;
use crate::term::output::Override;

#[derive(Default)]
pub struct Directory {
    is_moving: bool,
    current: PathBuf,
    previous: Option<PathBuf>,
    /// The file of a conversation that was moved before it began.
    empty_file: Option<EmptySessionFile>,
    /// Prompts that were sent while the conversation was moving.
    held: Vec<String>,
    /// The names of the worktrees, as last seen.
    known_worktrees: Vec<String>,
}

impl Feature for Directory {
    fn declare(declare: &mut Declare<Self>) {
        declare
            .command("cd [path]", "Continue the conversation in another directory", Self::cd)
            .completion(|directory, typed, _| target::complete(typed, &directory.current));
        declare
            .command(
                "worktree [list|create <name>|switch <name>|remove <path>]",
                "List, make, enter or remove git worktrees",
                worktrees::run,
            )
            .completion(worktrees::complete);
    }

    fn handle(&mut self, event: &Event, cx: &mut Context) {
        match event {
            Event::Facts if cx.env.is_interactive => {
                let facts = &cx.session().facts;
                self.empty_file.take_if(|empty_file| facts.session_file.as_ref() != Some(&empty_file.0));
                if facts.cwd != self.current {
                    self.follow(cx);
                }
            }
            // The session that would get it is about to be closed.
            Event::Pi(PiEvent::Input { text, .. })
                if self.is_moving && cx.session().activity.run_started().is_none() =>
            {
                self.held.push(text.clone());
                cx.pi.answer(EventResult::Handled);
            }
            Event::Exit => self.empty_file = None,
            _ => {}
        }
    }
}

impl Directory {
    fn cd(&mut self, args: &str, cx: &mut Context) -> Result<()> {
        if args.is_empty() {
            cx.ui.notify(Level::Info, &paths::display(&self.current));
            return Ok(());
        }
        let folder = target::resolve(args, &self.current, self.previous.as_deref())?;
        self.go(folder, cx)
    }

    fn set_moving(&mut self, is_moving: bool, cx: &mut Context) {
        self.is_moving = is_moving;
        cx.emit(SessionMoving(is_moving));
    }

    fn go(&mut self, folder: PathBuf, cx: &mut Context) -> Result<()> {
        ensure!(!self.is_moving, "The conversation is already on its way to another directory");
        let shown = paths::display(&folder);
        if folder == self.current {
            cx.ui.notify(Level::Info, &format!("Already in {shown}."));
            return Ok(());
        }
        if !cx.session().facts.is_idle {
            cx.ui.notify(Level::Info, &format!("Moving to {shown} when this run ends."));
        }
        self.set_moving(true, cx);
        let job = Move { folder, agent_dir: cx.env.paths.agent.clone(), pi: cx.executor.remote() };
        cx.executor.run_then(
            move || job.run(),
            move |directory: &mut Self, outcome, cx| {
                directory.set_moving(false, cx);
                match outcome {
                    Ok(empty_file) => {
                        directory.empty_file = empty_file;
                        cx.ui.notify(Level::Info, &format!("Now in {shown}."));
                    }
                    Err(error) => cx.ui.notify(Level::Error, &format!("Cannot move to {shown}: {error:#}")),
                }
                if !directory.held.is_empty() {
                    cx.pi.prompt(std::mem::take(&mut directory.held).join("\n\n"), Timing::FollowUp);
                }
            },
        );
        Ok(())
    }

    /// Tells the terminal where pi now is. tmux looks at this process instead.
    fn follow(&mut self, cx: &mut Context) {
        let before = std::mem::replace(&mut self.current, cx.session().facts.cwd.clone());
        self.previous = Some(before).filter(|before| !before.as_os_str().is_empty());
        self.known_worktrees.clear();
        std::env::set_current_dir(&self.current).or_log("cannot follow pi to its directory");
        let origin = &cx.env.origin;
        let held =
            (self.current != *origin).then(|| Override { set: report(&self.current), undo: report(origin) });
        cx.ui.hold("directory", held);
    }
}

/// OSC 7.
fn report(folder: &Path) -> String {
    let host = text::printable(&rustix::system::uname().nodename().to_string_lossy()).into_owned();
    format!("\x1b]7;{}\x1b\\", paths::to_url(folder).replacen("//", &format!("//{host}"), 1))
}
