//! Git commands that lose work.

use crate::features::guardrails::guard::options::Options;
use crate::features::guardrails::guard::rules::Id;
use crate::features::guardrails::guard::shell::Shell;
use crate::features::guardrails::guard::word::{ONE, STAR};

/// Returns the output, where it is known.
pub fn judge(shell: &mut Shell, args: &[String]) -> Option<String> {
    let (global, rest) = Options::leading(args, "-C -c --git-dir --work-tree --namespace");
    let (command, args) = rest.split_first()?;
    let valued = match command.as_str() {
        "push" => "-o --push-option --repo",
        "clean" => "-e --exclude",
        "checkout" => "-b -B --orphan",
        "switch" => "-c -C --orphan",
        "restore" => "-s --source",
        _ => "",
    };
    let options = Options::parse(args, valued);
    if options.has("-h --help") {
        return None;
    }
    let (is_forced, is_dry) = (options.has("-f --force"), options.has("-n --dry-run"));
    let action = options.operands.first().copied().unwrap_or_default();
    let (id, is_met) = match command.as_str() {
        "rev-parse" if options.has("--show-toplevel") => {
            let cwd = shell.locate(global.value("-C").unwrap_or("."))?;
            let top = cwd.ancestors().find(|folder| folder.join(".git").exists());
            return Some(top.unwrap_or(&shell.map.given.project).to_string_lossy().into());
        }
        "push" => {
            let overwrites = is_forced
                || options.has("--force-with-lease --mirror --prune -d --delete")
                || options.operands.iter().any(|refspec| refspec.starts_with(['+', ':']));
            (Id::ForcePush, overwrites && !is_dry)
        }
        "reset" => (Id::HardReset, options.has("--hard")),
        "clean" => (Id::ForceClean, is_forced && !is_dry),
        "checkout" => (Id::DiscardWork, is_forced || checks_out_files(shell, &global, &options, args)),
        "restore" => {
            let spares_files = options.has("-S --staged") && !options.has("-W --worktree");
            (Id::DiscardWork, !spares_files && !options.has("--ours --theirs"))
        }
        "switch" => (Id::DiscardWork, is_forced || options.has("--discard-changes")),
        "stash" => (Id::DiscardWork, matches!(action, "drop" | "clear")),
        "branch" => (Id::DiscardWork, options.has("-D") || is_forced && options.has("-d --delete")),
        "worktree" => (Id::DiscardWork, action == "remove" && is_forced),
        "reflog" => (Id::DiscardWork, action == "expire" && !is_dry),
        "rm" => (Id::DiscardWork, is_forced && action == "." && !is_dry && !options.has("--cached")),
        "submodule" if action == "foreach" => {
            let script = Options::leading(args.get(1..)?, "").1.join(" ");
            return Some(shell.subshell(|shell| {
                shell.position.cwd = None;
                shell.script(&script, "")
            }));
        }
        _ => return None,
    };
    shell.findings.add_if(is_met, id);
    None
}

/// Rather than a branch. Taking one side of a conflict is the point of resolving it.
fn checks_out_files(shell: &Shell, global: &Options, options: &Options, args: &[String]) -> bool {
    if options.has("-b -B --orphan --ours --theirs") {
        return false;
    }
    let folder = shell.locate(global.value("-C").unwrap_or("."));
    // A bare name such as `docs` may be both a folder and a branch, and then Git takes the branch.
    let branches = shell.map.given.project.join(".git/refs/heads");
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
