//! Commands that change the shell itself, or print text that can be known beforehand.

use std::path::Path;

use crate::base::paths::normalize;
use crate::features::safety::guardrails::guard::options::Options;
use crate::features::safety::guardrails::guard::rules::Id;
use crate::features::safety::guardrails::guard::shell::Shell;
use crate::features::safety::guardrails::guard::word::{self, SECRET, UNKNOWN, UNSET};

/// `None` for any other command.
pub fn run(shell: &mut Shell, name: &str, args: &[String], input: &str) -> Option<String> {
    let operand = || Options::parse(args, "").operands.first().copied();
    match name {
        "echo" => {
            let (options, words) = Options::leading(args, "");
            let line = words.join(" ") + "\n";
            return Some(if options.has("-e") { word::unescape(&line) } else { line });
        }
        "printf" => return Some(printf(shell, args)),
        "pwd" => return Some(shell.variable("PWD")),
        "which" => return operand().map(Into::into),
        "realpath" | "readlink" => return Some(shell.locate(operand()?)?.to_string_lossy().into()),
        "dirname" => {
            let folder = Path::new(operand().filter(|path| word::is_literal(path))?).parent()?.to_str()?;
            return Some(if folder.is_empty() { "." } else { folder }.into());
        }
        "mktemp" => return Some(format!("/tmp/tmp.{UNKNOWN}")),
        "set" if args.is_empty() => return Some(SECRET.into()),
        "set" => set(shell, args),
        "shift" => shell.position.arguments = shell.position.arguments.get(1..).unwrap_or_default().into(),
        "cd" => change_directory(shell, operand()),
        "pushd" => {
            shell.directories.push(shell.position.cwd.clone());
            change_directory(shell, operand());
        }
        "popd" => (shell.position.cwd, shell.position.stranded) = (shell.directories.pop().flatten(), None),
        "read" => read(shell, args, input),
        "eval" => return Some(shell.script(&args.join(" "), input)),
        "trap" => drop(shell.subshell(|shell| shell.script(operand().unwrap_or_default(), ""))),
        "source" | "." => {
            match operand() {
                Some("/dev/stdin") => return Some(shell.script(input, "")),
                Some(file) => shell.findings.add_if(shell.is_download(file), Id::RunDownload),
                None => {}
            }
            // A file that is read in may set any variable.
            shell.position.stops_at_unset = true;
        }
        _ => return None,
    }
    Some(String::new())
}

fn change_directory(shell: &mut Shell, operand: Option<&str>) {
    let target = match operand {
        None => shell.variable("HOME"),
        Some("-") => shell.variable("OLDPWD"),
        Some("") => return,
        Some(target) => target.into(),
    };
    let destination = shell.locate(&target).map(|path| normalize(&path));
    let is_noticed = shell.is_checked || shell.position.stops_at_failure;
    let is_missing = || {
        !shell.has_run_programs
            && word::is_literal(&target)
            && destination.as_ref().is_some_and(|to| !to.is_dir())
    };
    // With an empty variable `cd` succeeds, so `&&` is no help there.
    let may_stay = target.chars().all(|c| c == UNSET) || !is_noticed && is_missing();
    shell.spend(destination.as_ref().map_or(0, |path| path.as_os_str().len()));
    shell.variables.set("OLDPWD", shell.variable("PWD"));
    let left = std::mem::replace(&mut shell.position.cwd, destination.map(Into::into));
    shell.position.stranded = left.filter(|_| may_stay);
}

fn set(shell: &mut Shell, args: &[String]) {
    let (options, arguments) = Options::leading(args, "-o");
    let is_on = |letter, name| options.has(letter) || options.values("-o").any(|option| option == name);
    shell.position.stops_at_failure |= is_on("-e", "errexit");
    shell.position.stops_at_unset |= is_on("-u", "nounset");
    if arguments.first().is_some_and(|first| !first.starts_with('+')) {
        shell.position.arguments = arguments.into();
    }
}

/// A loop that reads lines is followed once, with all of them at a time.
fn read(shell: &mut Shell, args: &[String], input: &str) {
    let names = Options::parse(args, "-d -n -N -p -t -u").operands;
    let lines = input.trim().replace('\n', &word::BREAK.to_string());
    let value = if names.len() == 1 && !lines.is_empty() { lines } else { word::derived(input).into() };
    names.into_iter().for_each(|name| shell.variables.set(name, value.clone()));
}

fn printf(shell: &mut Shell, args: &[String]) -> String {
    let [format, values @ ..] = Options::leading(args, "-v").1 else { return String::new() };
    let (format, mut values, mut output) = (word::unescape(format), values.iter(), String::new());
    while shell.spend(format.len() + 1) {
        let mut pieces = format.split('%');
        output.extend(pieces.next());
        for piece in pieces {
            output.extend(values.next().map(String::as_str));
            output.extend(piece.trim_start_matches(|c: char| !c.is_ascii_alphabetic()).get(1..));
        }
        if values.len() == 0 || !format.contains('%') {
            break;
        }
    }
    output
}
