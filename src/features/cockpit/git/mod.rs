//! The `git` segment: the branch and the state of the working tree, right within a second.

mod monitor;
mod watched;

use std::cell::RefCell;
use std::path::PathBuf;
use std::rc::{Rc, Weak};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::monitor::{Monitor, Snapshot};
use crate::api::segment::{Icon, Priority, Reading, Segment, SegmentSpec};
use crate::api::{Context, Declare, Event, Feature, Finding, Severity, pages};
use crate::base::text;
use crate::pi::protocol::PiEvent;
use crate::services::git::{Repository, Status};
use crate::ui::look::Look;
use crate::ui::theme::Role;

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct Options {
    /// Follow the whole working tree, only the branch, or read the branch after each run.
    polling: Polling,
    /// Show the branch, or the commit when detached.
    show_branch: bool,
    /// Count staged files.
    show_staged: bool,
    /// Count changed files that are not staged.
    show_unstaged: bool,
    /// Count untracked files.
    show_untracked: bool,
    /// Show the last commit's subject, when there is room.
    show_commit: bool,
    /// Count commits ahead of and behind the upstream.
    show_ahead_behind: bool,
    /// With a Nerd Font, show the logo of the remote's host.
    host_icon: bool,
    /// The most columns that the commit's subject takes.
    max_commit_subject_length: u16,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            polling: Polling::Full,
            show_branch: true,
            show_staged: true,
            show_unstaged: true,
            show_untracked: true,
            show_commit: true,
            show_ahead_behind: true,
            host_icon: false,
            max_commit_subject_length: 24,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
enum Polling {
    Full,
    Branch,
    Off,
}

#[derive(Default)]
pub struct Git {
    /// What the segment knows, for as long as there is one.
    latest: Weak<RefCell<Snapshot>>,
}

impl Feature for Git {
    fn declare(declare: &mut Declare<Self>) {
        let about = "The branch, any rebase or merge, and staged (+), unstaged (~), untracked (?) and conflicted (!) files";
        let build = |options| GitSegment { options, monitor: None, latest: Rc::default() };
        declare.segment(
            SegmentSpec::new("git", about, build)
                .icon("\u{e0a0}", "⎇", "")
                .priority(Priority::Vital)
                .page(pages::CHANGES),
        );
        declare.fact("Git", |git, cx| {
            let options = Options { max_commit_subject_length: 50, ..Options::default() };
            Some(reading(git.latest.upgrade()?.borrow().status.as_ref()?, &options, &cx.ui.look()).text())
        });
        declare.check(|git, cx| {
            let Snapshot { note, refusal, .. } = git.latest.upgrade().unwrap_or_default().borrow().clone();
            // Without a terminal there is no segment to ask, and no key to hold up.
            let ask = || Some(Repository::open(&cx.session().facts.cwd, false).err()?.to_string());
            if let Some(refusal) = if cx.env.is_interactive { refusal } else { ask() } {
                return vec![Finding::new(Severity::Warning, "git", refusal)];
            }
            vec![match (which::which("git"), note) {
                (Err(_), _) => {
                    Finding::new(Severity::Note, "git", "not installed, so Signal shows no branch")
                }
                (_, Some(note)) => Finding::new(Severity::Note, "git", note),
                (Ok(path), None) => Finding::new(Severity::Ok, "git", path.display().to_string()),
            }]
        });
    }
}

struct GitSegment {
    options: Options,
    /// With the directory that it follows, and whether that is trusted.
    monitor: Option<(PathBuf, bool, Monitor)>,
    latest: Rc<RefCell<Snapshot>>,
}

impl Segment for GitSegment {
    fn handle(&mut self, event: &Event, _: &mut Context) {
        let Some((_, _, monitor)) = &mut self.monitor else { return };
        match event {
            Event::Wake if monitor.snapshots.has_changed().unwrap_or_default() => {
                self.latest.borrow_mut().clone_from(&monitor.snapshots.borrow_and_update())
            }
            // For `polling: off`, and for file systems that report no changes.
            Event::Pi(PiEvent::AgentSettled { .. }) => monitor.refresh(),
            _ => {}
        }
    }

    fn read(&mut self, look: &Look, cx: &mut Context) -> Option<Reading> {
        let (cwd, is_trusted) =
            (&cx.session().facts.cwd, cx.config.is_project_trusted() && !cx.pipeline.is_model_confined());
        if self
            .monitor
            .as_ref()
            .is_none_or(|(folder, was_trusted, _)| folder != cwd || *was_trusted != is_trusted)
        {
            let monitor = Monitor::start(cwd.clone(), self.options.polling, is_trusted, cx.executor.waker());
            (self.monitor, self.latest) = (Some((cwd.clone(), is_trusted, monitor)), Rc::default());
            cx.state::<Git>().borrow_mut().latest = Rc::downgrade(&self.latest);
        }
        if self.latest.borrow().refusal.is_some() {
            return Some(Reading::of("refused by git".to_owned(), look.error));
        }
        Some(reading(self.latest.borrow().status.as_ref()?, &self.options, look))
    }
}

fn reading(status: &Status, options: &Options, look: &Look) -> Reading {
    let is_dirty = status.staged + status.unstaged + status.untracked + status.conflicted > 0;
    let role = if is_dirty { Role::GitDirty } else { Role::GitClean };
    let mut reading = Reading::of(if options.show_branch { status.head() } else { String::new() }, role);
    let mut add = |priority, shown: String, color| {
        let gap = if reading.parts.is_empty() { "" } else { " " };
        reading = std::mem::take(&mut reading).and(priority, format!("{gap}{shown}"), color);
    };
    if let Some(operation) = &status.operation {
        add(Priority::High, operation.clone(), look.error);
    }
    let counts = [
        (true, "!", status.conflicted, look.error, Priority::High),
        (options.show_staged, "+", status.staged, look.success, Priority::High),
        (options.show_unstaged, "~", status.unstaged, look.warning, Priority::High),
        (options.show_untracked, "?", status.untracked, look.muted, Priority::High),
        (options.show_ahead_behind, look.pick("↑", "^"), status.ahead, look.secondary, Priority::Normal),
        (options.show_ahead_behind, look.pick("↓", "v"), status.behind, look.secondary, Priority::Normal),
    ];
    for (_, sign, count, color, priority) in
        counts.into_iter().filter(|(is_shown, _, count, ..)| *is_shown && *count > 0)
    {
        add(priority, format!("{sign}{count}"), color);
    }
    if options.show_commit && !status.subject.is_empty() {
        add(
            Priority::Trivia,
            text::clip(&status.subject, options.max_commit_subject_length.into(), look.ellipsis()).into(),
            look.dim,
        );
    }
    let logos = [("github", "\u{f09b}"), ("gitlab", "\u{f296}"), ("bitbucket", "\u{f171}")];
    let logo = logos.into_iter().find(|(host, _)| options.host_icon && status.remote.contains(host));
    Reading { icon: logo.map(|(_, nerd)| Icon { nerd, unicode: "⎇", ascii: "" }), ..reading }
}
