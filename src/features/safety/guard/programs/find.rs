//! `find` and `fd`: what they pick, and what they do to it.

use super::wrappers::for_each;
use crate::features::safety::guard::options::Options;
use crate::features::safety::guard::simulator::Simulator;
use crate::features::safety::guard::word::{BELOW, STAR, is_among};

/// Parts of an expression that leave every file of a tree picked, as far as its owner would care.
const NEUTRAL: &str = "-depth -xdev -mount -mindepth -maxdepth -follow -print -print0 -o -a";

/// Stands for what a search below `root` finds.
fn found(root: &str, is_narrowed: bool) -> String {
    if is_narrowed { format!("{root}/{BELOW}") } else { format!("{root}/{BELOW}{STAR}") }
}

pub fn find(sim: &mut Simulator, args: &[String]) -> String {
    let args = &args[args.iter().take_while(|arg| is_among(arg, "-H -L -P -E -x")).count()..];
    let count = args.iter().take_while(|arg| !arg.starts_with(['-', '(', '!'])).count();
    let (roots, mut expression) = args.split_at(count);
    let paths = |is_narrowed| match roots {
        [] => vec![found(".", is_narrowed)],
        roots => roots.iter().map(|root| found(root, is_narrowed)).collect(),
    };
    // Order matters: an action before a test acts on everything.
    let (mut is_narrowed, mut output) = (false, String::new());
    let name = expression.windows(2).find(|pair| pair[0] == "-name").map(|pair| pair[1].as_str());
    let removes = |pair: &[String]| pair[0].starts_with("-exec") && pair[1] == "rm";
    if expression.iter().any(|arg| arg == "-delete") || expression.windows(2).any(removes) {
        let roots = roots.iter().map(String::as_str).chain(roots.is_empty().then_some("."));
        roots.for_each(|root| sim.log_destroyed_below(root, name.unwrap_or("*")));
    }
    while let Some(part) = expression.split_off_first() {
        let value = expression.first().map_or("", String::as_str);
        match part.as_str() {
            "-delete" if sim.spend(roots.len()) => {
                paths(is_narrowed).iter().for_each(|path| sim.remove(path, true));
            }
            "-exec" | "-execdir" | "-ok" | "-okdir" if sim.spend(roots.len()) => {
                let length = expression.iter().take_while(|arg| !is_among(arg, "; +")).count();
                let command;
                (command, expression) = expression.split_at(length);
                output.push_str(&for_each(sim, command, "{}", &paths(is_narrowed)));
                // Its exit status is a test too.
                is_narrowed = true;
            }
            "-name" | "-iname" | "-path" if value == "*" => {}
            // All but a few names is as good as all.
            "!" | "-not" if is_among(value, "-name -iname -path") => expression = &expression[1..],
            "-type" => is_narrowed |= !is_among(value, "f d"),
            test => is_narrowed |= test.starts_with('-') && !is_among(test, NEUTRAL),
        }
    }
    if output.is_empty() { paths(is_narrowed).join("\n") } else { output }
}

pub fn fd(sim: &mut Simulator, args: &[String]) -> String {
    let length = args.iter().take_while(|arg| !is_among(arg, "-x -X --exec --exec-batch")).count();
    let options = Options::parse(&args[..length], "-e -t -d -E -S --extension --type --max-depth --exclude");
    let (pattern, roots) =
        options.operands.split_first().map_or(("", &[][..]), |(first, rest)| (*first, rest));
    let is_narrowed =
        !matches!(pattern, "" | ".") || options.has("-e -S --extension --size --changed-before");
    let roots = if roots.is_empty() { &["."] } else { roots };
    let paths: Vec<String> = roots.iter().map(|root| found(root, is_narrowed)).collect();
    let mut command = args.get(length + 1..).unwrap_or_default().to_vec();
    if command.is_empty() {
        return paths.join("\n");
    }
    if !command.iter().any(|arg| arg.contains('{')) {
        command.push("{}".into());
    }
    for_each(sim, &command, "{}", &paths)
}
