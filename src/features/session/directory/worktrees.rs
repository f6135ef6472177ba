//! `/worktree`.

use std::path::PathBuf;

use anyhow::{Context as _, Result, bail, ensure};

use super::{Directory, target};
use crate::api::views::Question;
use crate::api::{Completion, Context, Level, Remote};
use crate::base::{paths, text};
use crate::config::validate::suggest;
use crate::services::git::worktree::{Losses, Worktree, Worktrees};

const ACTIONS: [(&str, &str); 4] = [
    ("list", "Show this repository's worktrees"),
    ("create", "Make one, on a new branch from HEAD"),
    ("switch", "Continue the conversation in one"),
    ("remove", "Delete one, asking first if work would go"),
];
const MOST_LOSSES_SHOWN: usize = 200;

enum Done {
    Said(String),
    Enter(PathBuf),
}

pub fn run(directory: &mut Directory, args: &str, cx: &mut Context) -> Result<()> {
    let (action, name) = text::first_word(args);
    let action = if action.is_empty() { "list".into() } else { action.to_lowercase() };
    let name = target::readings(name).last().unwrap_or_default();
    ensure!(
        ACTIONS.iter().any(|(known, _)| *known == action),
        "/worktree has no {action:?}; {}",
        suggest(&action, ACTIONS.iter().map(|(known, _)| *known))
    );
    ensure!(action == "list" || !name.is_empty(), "/worktree {action} needs a name");
    let (folder, user) = (directory.current.clone(), cx.executor.remote());
    let work = move || {
        let worktrees = Worktrees::of(&folder)?;
        Ok(match &*action {
            "list" => Done::Said(list(&worktrees)),
            "create" => Done::Said(format!(
                "Made {} from HEAD, without uncommitted changes. `/worktree switch {name}` goes there.",
                paths::display(&worktrees.create(&name)?)
            )),
            "switch" => {
                Done::Enter(target::resolve(&find(&worktrees, &name)?.path.to_string_lossy(), &folder, None)?)
            }
            _ => Done::Said(remove(&worktrees, find(&worktrees, &name)?, &user)?),
        })
    };
    cx.executor.run_then(work, |directory: &mut Directory, done: Result<Done>, cx| {
        directory.known_worktrees.clear();
        let outcome = done.and_then(|done| match done {
            Done::Said(text) => {
                cx.ui.notify(Level::Info, &text);
                Ok(())
            }
            Done::Enter(folder) => directory.go(folder, cx),
        });
        if let Err(error) = outcome {
            cx.ui.notify(Level::Error, &format!("{error:#}"));
        }
    });
    Ok(())
}

pub fn complete(directory: &mut Directory, typed: &str, cx: &mut Context) -> Vec<Completion> {
    // The names are there by the time that the action has been typed.
    if directory.known_worktrees.is_empty() {
        let folder = directory.current.clone();
        cx.executor.run_then(
            move || Worktrees::of(&folder).map(|found| found.all).unwrap_or_default(),
            |directory: &mut Directory, all, _| {
                directory.known_worktrees = all.into_iter().map(|each| each.name).collect()
            },
        );
    }
    match typed.trim_start().split_once(' ') {
        None => ACTIONS.iter().map(|(action, about)| Completion::new(action, about)).collect(),
        Some((action @ ("switch" | "remove"), _)) => {
            let names = directory.known_worktrees.iter().skip(usize::from(action == "remove"));
            names.map(|name| Completion::new(&format!("{action} {name}"), "")).collect()
        }
        Some(_) => Vec::new(),
    }
}

fn find<'a>(worktrees: &'a Worktrees, name: &str) -> Result<&'a Worktree> {
    let names = worktrees.all.iter().map(|each| &*each.name);
    worktrees.find(name).with_context(|| format!("There is no worktree {name:?}; {}", suggest(name, names)))
}

fn list(worktrees: &Worktrees) -> String {
    let cells = |each: &Worktree| {
        [&*each.name, each.branch.as_deref().unwrap_or("detached")]
            .map(|cell| text::printable(cell).into_owned())
    };
    let [names, branches] = [0, 1]
        .map(|column| worktrees.all.iter().map(|each| text::width(&cells(each)[column])).max().unwrap_or(0));
    let rows = worktrees.all.iter().map(|each| {
        let (mark, [name, branch]) = (if worktrees.current() == Some(each) { '*' } else { ' ' }, cells(each));
        let gone = if each.path.is_dir() { "" } else { " (gone)" };
        format!("{mark} {name:names$}  {branch:branches$}  {}{gone}", paths::display(&each.path))
    });
    rows.collect::<Vec<_>>().join("\n")
}

fn remove(worktrees: &Worktrees, worktree: &Worktree, user: &Remote) -> Result<String> {
    let name = &worktree.name;
    ensure!(!worktree.is_main, "{name} is the repository itself");
    if worktrees.current() == Some(worktree) {
        bail!(
            "The conversation is in {name}. Leave it first, with `/worktree switch {}`",
            worktrees.all[0].name
        );
    }
    let (mut agreed, mut keeps_branch) = (Losses::default(), false);
    // An agent may still be working there, so the answer holds only for what was shown.
    loop {
        let losses = worktrees.losses(worktree)?;
        if losses == agreed {
            break;
        }
        let question = question(worktree, &losses);
        let last = question.answers.len() - 1;
        match user.ask(question) {
            None | Some(0) => return Ok(format!("Kept {name}.")),
            Some(chosen) => (agreed, keeps_branch) = (losses, chosen < last),
        }
    }
    worktrees.remove(worktree, keeps_branch)?;
    Ok(match worktree.branch.as_ref().filter(|_| keeps_branch || worktree.own_branch().is_none()) {
        Some(branch) => format!("Removed {name}. Its branch {branch} stays."),
        None => format!("Removed {name}."),
    })
}

fn question(worktree: &Worktree, losses: &Losses) -> Question {
    let ignored = losses.files.iter().filter(|line| line.starts_with("!!")).count();
    let counts = [
        (losses.files.len() - ignored, "uncommitted change"),
        (ignored, "ignored path"),
        (losses.commits.len(), "unmerged commit"),
    ];
    let counts: Vec<String> = counts
        .into_iter()
        .filter(|(count, _)| *count > 0)
        .map(|(count, noun)| text::plural(count, noun))
        .collect();
    let shown = |lines: &[String]| lines.iter().take(MOST_LOSSES_SHOWN).cloned().collect::<Vec<_>>();
    let mut question = Question::new(format!("Remove {}?", worktree.name))
        .reason(format!("This would destroy {}.", counts.join(", ")))
        .subject([shown(&losses.files), shown(&losses.commits)].concat().join("\n"))
        .answer("No", "nothing is removed");
    if let Some(branch) = worktree.own_branch().filter(|_| !losses.commits.is_empty()) {
        question = question.answer("Keep the commits", format!("the files go, and {branch} stays"));
    }
    question.answer("Remove it all", "this cannot be undone")
}
