//! Commands that change the shell itself, or print text that can be known beforehand.

use std::path::Path;

use crate::base::paths::normalize;
use crate::features::safety::guard::options::Options;
use crate::features::safety::guard::rules::Id;
use crate::features::safety::guard::simulator::Simulator;
use crate::features::safety::guard::word::{self, SECRET, UNKNOWN, UNSET};

/// `None` for any other command.
pub fn run(simulator: &mut Simulator, name: &str, args: &[String], input: &str) -> Option<String> {
    let operand = || Options::parse(args, "").operands.first().copied();
    match name {
        "echo" => {
            let (options, words) = Options::leading(args, "");
            let line = words.join(" ") + "\n";
            return Some(if options.has("-e") { word::unescape(&line) } else { line });
        }
        "printf" => return Some(printf(simulator, args)),
        "pwd" => return Some(simulator.variable("PWD")),
        "which" => return operand().map(Into::into),
        "realpath" | "readlink" => return Some(simulator.locate(operand()?)?.to_string_lossy().into()),
        "dirname" => {
            let folder = Path::new(operand().filter(|path| word::is_literal(path))?).parent()?.to_str()?;
            return Some(if folder.is_empty() { "." } else { folder }.into());
        }
        "mktemp" => return Some(format!("/tmp/tmp.{UNKNOWN}")),
        "set" if args.is_empty() => return Some(SECRET.into()),
        "set" => set(simulator, args),
        "shift" => {
            simulator.position.arguments = simulator.position.arguments.get(1..).unwrap_or_default().into()
        }
        "cd" => change_directory(simulator, operand()),
        "pushd" => {
            simulator.directories.push(simulator.position.cwd.clone());
            change_directory(simulator, operand());
        }
        "popd" => {
            (simulator.position.cwd, simulator.position.stranded) =
                (simulator.directories.pop().flatten(), None)
        }
        "read" => read(simulator, args, input),
        "eval" => return Some(simulator.script(&args.join(" "), input)),
        "trap" => drop(simulator.subshell(|simulator| simulator.script(operand().unwrap_or_default(), ""))),
        "source" | "." => {
            match operand() {
                Some("/dev/stdin") => return Some(simulator.script(input, "")),
                Some(file) => simulator.findings.add_if(simulator.is_download(file), Id::RunDownload),
                None => {}
            }
            // A file that is read in may set any variable.
            simulator.position.stops_at_unset = true;
        }
        _ => return None,
    }
    Some(String::new())
}

fn change_directory(simulator: &mut Simulator, operand: Option<&str>) {
    let target = match operand {
        None => simulator.variable("HOME"),
        Some("-") => simulator.variable("OLDPWD"),
        Some("") => return,
        Some(target) => target.into(),
    };
    let destination = simulator.locate(&target).map(|path| normalize(&path));
    let is_noticed = simulator.is_checked || simulator.position.stops_at_failure;
    let is_missing = || {
        !simulator.has_run_programs
            && word::is_literal(&target)
            && destination.as_ref().is_some_and(|to| !to.is_dir())
    };
    // With an empty variable `cd` succeeds, so `&&` is no help there.
    let may_stay = target.chars().all(|c| c == UNSET) || !is_noticed && is_missing();
    simulator.spend(destination.as_ref().map_or(0, |path| path.as_os_str().len()));
    simulator.variables.set("OLDPWD", simulator.variable("PWD"));
    let left = std::mem::replace(&mut simulator.position.cwd, destination.map(Into::into));
    simulator.position.stranded = left.filter(|_| may_stay);
}

fn set(simulator: &mut Simulator, args: &[String]) {
    let (options, arguments) = Options::leading(args, "-o");
    let is_on = |letter, name| options.has(letter) || options.values("-o").any(|option| option == name);
    simulator.position.stops_at_failure |= is_on("-e", "errexit");
    simulator.position.stops_at_unset |= is_on("-u", "nounset");
    if arguments.first().is_some_and(|first| !first.starts_with('+')) {
        simulator.position.arguments = arguments.into();
    }
}

/// A loop that reads lines is followed once, with all of them at a time.
fn read(simulator: &mut Simulator, args: &[String], input: &str) {
    let names = Options::parse(args, "-d -n -N -p -t -u").operands;
    let lines = input.trim().replace('\n', &word::BREAK.to_string());
    let value = if names.len() == 1 && !lines.is_empty() { lines } else { word::derived(input).into() };
    names.into_iter().for_each(|name| simulator.variables.set(name, value.clone()));
}

fn printf(simulator: &mut Simulator, args: &[String]) -> String {
    let [format, values @ ..] = Options::leading(args, "-v").1 else { return String::new() };
    let (format, mut values, mut output) = (word::unescape(format), values.iter(), String::new());
    while simulator.spend(format.len() + 1) {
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
