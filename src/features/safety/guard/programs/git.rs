//! Git commands that lose work.

use std::path::{Path, PathBuf};

use super::push;
use super::wrappers::script;
use crate::base::links::resolve;
use crate::features::safety::guard::options::Options;
use crate::features::safety::guard::rules::Id;
use crate::features::safety::guard::simulator::Simulator;
use crate::features::safety::guard::word::{ONE, STAR, UNKNOWN, is_among};
use crate::services::git::Folders;

/// Returns the output, where it is known.
pub fn judge(sim: &mut Simulator, args: &[String]) -> Option<String> {
    let (global, rest) = Options::leading(args, "-C -c --git-dir --work-tree --namespace");
    let (command, args) = rest.split_first()?;
    if args.iter().any(|arg| arg == "-h" || arg == "--help") {
        return None;
    }
    sim.subshell(|sim| {
        for folder in global.values("-C") {
            sim.position.cwd = sim.locate(folder).map(Into::into);
        }
        let is_redirected = global.has("--git-dir --work-tree")
            || ["GIT_DIR", "GIT_WORK_TREE"].iter().any(|name| sim.variables.get(name).is_some());
        // Which repository that is cannot be told from the folder.
        let folder = sim.position.cwd.clone().filter(|_| !is_redirected && sim.position.stranded.is_none());
        subcommand(sim, folder.as_deref(), command, args)
    })
}

fn subcommand(sim: &mut Simulator, folder: Option<&Path>, command: &str, args: &[String]) -> Option<String> {
    let valued = match command {
        "push" => "-o --push-option --repo",
        "clean" => "-e --exclude",
        "checkout" => "-b -B --orphan",
        "switch" => "-c -C --create --orphan",
        "restore" => "-s --source",
        "clone" => "-b -o -c --branch --origin --depth",
        "rebase" => "-x --exec --onto",
        _ => "",
    };
    let options = Options::parse(args, valued).abbreviated();
    let (is_forced, is_dry) = (options.has("-f --force"), options.has("-n --dry-run"));
    let action = options.operands.first().copied().unwrap_or_default();
    let (id, is_met) = match command {
        "rev-parse" if options.has("--show-toplevel") => {
            let top = Folders::around(&sim.locate(".")?).map(|folders| folders.top);
            return Some(top.as_ref().unwrap_or(&sim.map.given.project).to_string_lossy().into());
        }
        "rev-parse" if options.has("--abbrev-ref") && action == "HEAD" => {
            return push::branch(sim, folder);
        }
        "branch" if options.has("--show-current") => return push::branch(sim, folder),
        "push" if !is_dry => {
            push::judge(sim, folder, &options);
            return None;
        }
        "init" | "clone" | "remote" => {
            sim.notes.has_made_repository |= command != "remote";
            let remote = match options.operands[..] {
                [url, ..] if command == "clone" => Some(url),
                ["add" | "set-url", .., url] => Some(url),
                _ => None,
            };
            sim.notes.has_real_remote |= remote.is_some_and(|url| !push::is_scratch_remote(sim, url));
            return None;
        }
        "reset" => (Id::HardReset, options.has("--hard")),
        "clean" => (Id::ForceClean, is_forced && !is_dry),
        "checkout" | "switch" => {
            let takes_files = command == "checkout" && checks_out_files(sim, &options, args);
            if !takes_files {
                let branch = options.value(valued).unwrap_or(action);
                let is_named =
                    !is_among(branch, "- HEAD") && !options.has("-t --track") && !branch.is_empty();
                sim.notes.branch =
                    Some((folder.map(Into::into), if is_named { branch.into() } else { UNKNOWN.into() }));
            }
            (Id::DiscardChanges, takes_files || is_forced || options.has("--discard-changes"))
        }
        "restore" => {
            let spares_files = options.has("-S --staged") && !options.has("-W --worktree");
            (Id::DiscardChanges, !spares_files && !options.has("--ours --theirs"))
        }
        "checkout-index" => (Id::DiscardChanges, is_forced && !options.has("--prefix")),
        "read-tree" => (Id::DiscardChanges, options.has("--reset") && options.has("-u") && !is_dry),
        "stash" => (Id::DiscardStash, matches!(action, "drop" | "clear")),
        "branch" => (Id::DiscardBranch, options.has("-D") || is_forced && options.has("-d --delete")),
        "worktree" => (Id::DiscardChanges, action == "remove" && is_forced),
        "reflog" => (Id::DiscardReflog, action == "expire" && !is_dry),
        "filter-repo" => (Id::DiscardReflog, is_forced && !is_dry && !options.has("--analyze")),
        "rm" => (Id::DiscardChanges, is_forced && action == "." && !is_dry && !options.has("--cached")),
        "rebase" => {
            if let [_, branch] = options.operands[..] {
                sim.notes.branch = Some((folder.map(Into::into), branch.into()));
            }
            return Some(options.values("-x --exec").map(|line| script(sim, line, &[], "")).collect());
        }
        "bisect" if action == "run" => return Some(sim.run(&args[1..], "")),
        "submodule" if action == "foreach" => {
            sim.position.cwd = None;
            return Some(script(sim, &Options::leading(args.get(1..)?, "").1.join(" "), &[], ""));
        }
        _ => return None,
    };
    sim.findings.add_if(is_met && !is_scratch(sim, folder), id);
    None
}

/// Whether all of the repository at `folder` is in a temporary folder. A worktree there has its refs elsewhere.
pub fn is_scratch(sim: &Simulator, folder: Option<&Path>) -> bool {
    let is_scratch = |path: &PathBuf| sim.map.is_scratch(&resolve(path));
    folder.map(resolve).is_some_and(|folder| {
        is_scratch(&folder)
            && Folders::around(&folder).is_none_or(|found| [found.top, found.common].iter().all(is_scratch))
    })
}

/// Rather than a branch. Taking one side of a conflict is the point of resolving it.
fn checks_out_files(sim: &Simulator, options: &Options, args: &[String]) -> bool {
    if options.has("-b -B --orphan --ours --theirs") {
        return false;
    }
    let folder = sim.locate(".");
    // A bare name such as `docs` may be both a folder and a branch, and then Git takes the branch.
    let branches = sim.map.given.project.join(".git/refs/heads");
    let is_path = |operand: &str| {
        operand.starts_with(['.', ':'])
            || operand.ends_with('/')
            || operand.contains([STAR, ONE, '*'])
            || folder.as_ref().is_some_and(|folder| folder.join(operand).exists())
                && !branches.join(operand).is_file()
    };
    args.iter().rev().skip(1).any(|arg| arg == "--")
        || options.operands.len() > 1
        || options.operands.iter().any(|operand| is_path(operand))
}
