//! Programs that pick processes, and those that end them.

use std::{env, process};

use super::wrappers::script;
use crate::features::safety::guard::options::Options;
use crate::features::safety::guard::rules::Id;
use crate::features::safety::guard::simulator::Simulator;
use crate::features::safety::guard::word::{MATCHED, UNKNOWN, basename, is_among};

/// Returns the output, where it is known.
pub fn judge(sim: &mut Simulator, name: &str, args: &[String]) -> Option<String> {
    let is_probe = || {
        args.iter().any(|arg| is_among(arg, "-0 -l -L -V --list --signal=0"))
            || args.windows(2).any(|pair| is_among(&pair[0], "-s -n --signal") && pair[1] == "0")
    };
    match name {
        "kill" if !is_probe() => kill(sim, args),
        "pkill" if !is_probe() => sim.findings.extend(selection(sim, args)),
        "killall" | "skill" if !is_probe() => sim.findings.add_if(!args.is_empty(), Id::KillByName),
        "fkill" | "fkill-cli" => {
            // `fkill :3000` goes by port.
            for target in Options::parse(args, "-t").operands.iter().filter(|arg| !arg.starts_with(':')) {
                sim.findings.add_if(target.parse::<u32>().is_err(), Id::KillByName);
                sim.findings.add_if(is_vital(sim, target), Id::KillSession);
            }
        }
        "taskkill" | "taskkill.exe" => {
            let is_by_name = args.iter().any(|arg| arg.trim_start_matches('/').eq_ignore_ascii_case("im"));
            sim.findings.add_if(is_by_name, Id::KillByName);
        }
        "fuser" => {
            let options = Options::parse(args, "-n");
            let is_port =
                options.has("-n") || options.operands.iter().all(|file| is_among(basename(file), "tcp udp"));
            sim.findings.add_if(options.has("-k --kill") && !is_port, Id::KillByName);
        }
        "pgrep" => return selection(sim, args).map(|_| MATCHED.into()),
        "pidof" => return Some(MATCHED.into()),
        "lsof" => return Options::parse(args, "-c -u -i -p").has("-c -u").then(|| MATCHED.into()),
        "ps" => return ps(sim, args),
        "tmux" => tmux(sim, args),
        _ => {}
    }
    None
}

fn is_vital(sim: &Simulator, pid: &str) -> bool {
    pid.trim_start_matches('-').parse().is_ok_and(|pid| pid == 0 || sim.map.ancestors.is_vital(pid))
}

fn kill(sim: &mut Simulator, args: &[String]) {
    // The first option is the signal, and any later one a group of processes.
    let targets = match args {
        [option, _, rest @ ..] if is_among(option, "-s -n --signal") => rest,
        [signal, rest @ ..] if signal.starts_with('-') && !rest.is_empty() => rest,
        _ => args,
    };
    for target in targets {
        if target == "-1" {
            sim.findings.add(Id::KillAll);
        } else if target == "0" {
            sim.findings.add(Id::KillGroup);
        } else if target.contains(MATCHED) {
            sim.findings.add(Id::KillByName);
        } else {
            sim.findings.add_if(is_vital(sim, target), Id::KillSession);
        }
    }
}

/// The rule for ending what `pgrep` or `pkill` picks. The children of one process are picked by its id.
fn selection(sim: &Simulator, args: &[String]) -> Option<Id> {
    // `-TERM` is a signal, not four options.
    let is_signal = |arg: &&String| {
        arg.len() > 3 && arg.starts_with('-') && arg[1..].bytes().all(|byte| byte.is_ascii_uppercase())
    };
    let args: Vec<String> = args.iter().filter(|arg| !is_signal(arg)).cloned().collect();
    let by_id = "-P -g -s -F --parent --pgroup --session --pidfile";
    let options = Options::parse(&args, by_id);
    match options.value(by_id) {
        Some(pids) => pids.split(',').any(|pid| is_vital(sim, pid)).then_some(Id::KillSession),
        None => Some(Id::KillByName),
    }
}

fn ps(sim: &Simulator, args: &[String]) -> Option<String> {
    let options = Options::parse(args, "-o -p -C -u -U --pid --ppid");
    let Some(pid) = options.value("-p --pid --ppid").or(options
        .operands
        .last()
        .copied()
        .filter(|_| options.has("-o") && !options.has("-e -A -a -x -C -u -U")))
    else {
        return Some(MATCHED.into());
    };
    // The parent of the shell, `$$`, is wishcraft.
    let climbs = pid.starts_with(UNKNOWN) && options.values("-o").any(|columns| columns.starts_with("ppid"));
    (climbs || is_vital(sim, pid)).then(|| process::id().to_string())
}

fn tmux(sim: &mut Simulator, args: &[String]) {
    let (global, rest) = Options::leading(args, "-L -S -f -c -T");
    let is_users = global.value("-L -S").map(basename).is_none_or(|socket| {
        socket == "default"
            || env::var("TMUX").is_ok_and(|ours| ours.split(',').next().map(basename) == Some(socket))
    });
    for command in rest.split(|arg| arg == ";") {
        let [verb, args @ ..] = command else { continue };
        let (options, operands) = Options::leading(args, "-t -s -n -c -e -x -y -l -F");
        if verb.starts_with("kill") {
            let session =
                options.value("-t").and_then(|target| target.trim_start_matches('=').split(':').next());
            let is_own = !verb.starts_with("kill-ser")
                && !options.has("-a")
                && sim.notes.sessions.iter().any(|own| Some(own.as_str()) == session);
            sim.findings.add_if(is_users && !is_own, Id::KillMultiplexer);
        } else if let ("send" | "send-keys", [line, enter]) = (verb.as_str(), operands)
            && is_among(enter, "Enter C-m")
        {
            sim.subshell(|sim| {
                sim.position.cwd = None;
                script(sim, line, &[], "")
            });
        } else if is_among(verb, "new new-session neww new-window splitw split-window") {
            sim.notes.sessions.extend(options.value("-s").map(Into::into));
            sim.subshell(|sim| {
                if let Some(folder) = options.value("-c") {
                    sim.position.cwd = sim.locate(folder).map(Into::into);
                }
                if let [line] = operands { script(sim, line, &[], "") } else { sim.run(operands, "") }
            });
        }
    }
}
