//! Commands that change the shell itself, or print text that can be known beforehand.

use std::path::Path;

use crate::base::paths::normalize;
use crate::features::safety::guard::options::Options;
use crate::features::safety::guard::rules::Id;
use crate::features::safety::guard::simulator::Simulator;
use crate::features::safety::guard::word::{self, SECRET, UNKNOWN, UNSET};

/// `None` for any other command.
pub fn run(sim: &mut Simulator, name: &str, args: &[String], input: &str) -> Option<String> {
    let operand = || Options::parse(args, "").operands.first().copied();
    match name {
        "echo" => {
            let (options, words) = Options::leading(args, "");
            let line = words.join(" ") + "\n";
            return Some(if options.has("-e") { word::unescape(&line) } else { line });
        }
        "printf" => return Some(printf(sim, args)),
        "pwd" => return Some(sim.variable("PWD")),
        "which" => return operand().map(Into::into),
        "realpath" | "readlink" => return Some(sim.locate(operand()?)?.to_string_lossy().into()),
        "dirname" => {
            let folder = Path::new(operand().filter(|path| word::is_literal(path))?).parent()?.to_str()?;
            return Some(if folder.is_empty() { "." } else { folder }.into());
        }
        "mktemp" => return Some(format!("/tmp/tmp.{UNKNOWN}")),
        "set" if args.is_empty() => return Some(SECRET.into()),
        "set" => set(sim, args),
        "shift" => sim.position.arguments = sim.position.arguments.get(1..).unwrap_or_default().into(),
        "cd" => change_directory(sim, operand()),
        "pushd" => {
            sim.directories.push(sim.position.cwd.clone());
            change_directory(sim, operand());
        }
        "popd" => (sim.position.cwd, sim.position.stranded) = (sim.directories.pop().flatten(), None),
        "read" => read(sim, args, input),
        "eval" => return Some(sim.script(&args.join(" "), input)),
        "trap" => drop(sim.subshell(|sim| sim.script(operand().unwrap_or_default(), ""))),
        "source" | "." => {
            match operand() {
                Some("/dev/stdin") => return Some(sim.script(input, "")),
                Some(file) => sim.findings.add_if(sim.is_download(file), Id::RunDownload),
                None => {}
            }
            // A file that is read in may set any variable.
            sim.position.stops_at_unset = true;
        }
        _ => return None,
    }
    Some(String::new())
}

fn change_directory(sim: &mut Simulator, operand: Option<&str>) {
    let target = match operand {
        None => sim.variable("HOME"),
        Some("-") => sim.variable("OLDPWD"),
        Some("") => return,
        Some(target) => target.into(),
    };
    let destination = sim.locate(&target).map(|path| normalize(&path));
    let is_noticed = sim.is_checked || sim.position.stops_at_failure;
    let is_missing = || {
        !sim.has_run_programs
            && word::is_literal(&target)
            && destination.as_ref().is_some_and(|to| !to.is_dir())
    };
    // With an empty variable `cd` succeeds, so `&&` is no help there.
    let may_stay = target.chars().all(|c| c == UNSET) || !is_noticed && is_missing();
    sim.spend(destination.as_ref().map_or(0, |path| path.as_os_str().len()));
    sim.variables.set("OLDPWD", sim.variable("PWD"));
    let left = std::mem::replace(&mut sim.position.cwd, destination.map(Into::into));
    sim.position.stranded = left.filter(|_| may_stay);
}

fn set(sim: &mut Simulator, args: &[String]) {
    let (options, arguments) = Options::leading(args, "-o");
    let is_on = |letter, name| options.has(letter) || options.values("-o").any(|option| option == name);
    sim.position.stops_at_failure |= is_on("-e", "errexit");
    sim.position.stops_at_unset |= is_on("-u", "nounset");
    if arguments.first().is_some_and(|first| !first.starts_with('+')) {
        sim.position.arguments = arguments.into();
    }
}

/// A loop that reads lines is followed once, with all of them at a time.
fn read(sim: &mut Simulator, args: &[String], input: &str) {
    let names = Options::parse(args, "-d -n -N -p -t -u").operands;
    let lines = input.trim().replace('\n', &word::BREAK.to_string());
    let value = if names.len() == 1 && !lines.is_empty() { lines } else { word::derived(input).into() };
    names.into_iter().for_each(|name| sim.variables.set(name, value.clone()));
}

fn printf(sim: &mut Simulator, args: &[String]) -> String {
    let [format, values @ ..] = Options::leading(args, "-v").1 else { return String::new() };
    let (format, mut values, mut output) = (word::unescape(format), values.iter(), String::new());
    while sim.spend(format.len() + 1) {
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
