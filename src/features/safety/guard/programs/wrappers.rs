//! Programs that run another command, each in a way of its own. The regular ones are in `runners`.

use crate::features::safety::guard::options::Options;
use crate::features::safety::guard::rules::Id;
use crate::features::safety::guard::simulator::Simulator;
use crate::features::safety::guard::word::{BREAK, SECRET, is_among, unknown};

/// `None` for any other program.
pub fn run(sim: &mut Simulator, name: &str, args: &[String], input: &str) -> Option<String> {
    Some(match name {
        "sh" | "bash" | "zsh" | "dash" | "ksh" | "ash" | "fish" => interpreter(sim, args, input),
        "env" => sim.subshell(|sim| env(sim, args, input)),
        "rtk" => match Options::leading(args, "").1 {
            [verb, files @ ..] if verb == "read" => sim.run(&[&["cat".into()], files].concat(), input),
            [verb, command @ ..] if is_among(verb, "proxy run err test summary") => {
                script(sim, &Options::leading(command, "").1.join(" "), &[], input)
            }
            command => sim.run(command, input),
        },
        "command" if Options::leading(args, "").0.has("-v -V") => Options::leading(args, "").1.join("\n"),
        "nix-shell" => {
            script(sim, Options::parse(args, "--run --command").value("--run --command")?, &[], input)
        }
        "parallel" => parallel(sim, args, input),
        "concurrently" => {
            let commands =
                Options::parse(args, "-n -c -p -s -m --names --prefix-colors --prefix --success").operands;
            commands.into_iter().map(|command| script(sim, command, &[], "")).collect()
        }
        "xargs" => xargs(sim, args, input),
        "watch" => script(sim, &Options::leading(args, "-n --interval").1.join(" "), &[], ""),
        "sudo" | "doas" | "pkexec" | "run0" => {
            sim.findings.add(Id::Sudo);
            let (options, command) =
                Options::leading(args, "-u -g -h -p -C -D -R -T -U --user --group --chdir");
            if command.is_empty() && options.has("-s -i") {
                return Some(script(sim, input, &[], ""));
            }
            sim.subshell(|sim| with_environment(sim, options.value("-D --chdir"), command, input))
        }
        "su" | "runuser" => {
            sim.findings.add(Id::Sudo);
            script(sim, Options::parse(args, "-c --command").value("-c --command").unwrap_or(input), &[], "")
        }
        _ => return None,
    })
}

pub fn script(sim: &mut Simulator, source: &str, arguments: &[String], input: &str) -> String {
    sim.subshell(|sim| {
        sim.position.arguments = arguments.into();
        sim.script(&source.replace(BREAK, " "), input)
    })
}

fn interpreter(sim: &mut Simulator, args: &[String], input: &str) -> String {
    let (options, operands) = Options::leading(args, "-o -O --rcfile --init-file");
    sim.subshell(|sim| {
        sim.position.stops_at_failure = options.has("-e");
        match operands {
            _ if options.has("-n") => String::new(),
            [source, rest @ ..] if options.has("-c") => {
                script(sim, source, rest.get(1..).unwrap_or_default(), input)
            }
            [file, ..] if !options.has("-s") && !is_among(file, "- /dev/stdin") => {
                sim.findings.add_if(sim.is_download(file), Id::RunDownload);
                unknown()
            }
            _ => script(sim, input, operands, ""),
        }
    })
}

fn env(sim: &mut Simulator, args: &[String], input: &str) -> String {
    let (options, command) = Options::leading(args, "-u -C -S --unset --chdir --split-string");
    match options.value("-S --split-string") {
        Some(start) => sim.script(&format!("{start} {}", command.join(" ")), input),
        None if command.is_empty() => SECRET.into(),
        None => with_environment(sim, options.value("-C --chdir"), command, input),
    }
}

/// Runs a command that may start with assignments.
pub fn with_environment(
    sim: &mut Simulator,
    folder: Option<&str>,
    mut command: &[String],
    input: &str,
) -> String {
    if let Some(folder) = folder {
        sim.position.cwd = sim.locate(folder).map(Into::into);
    }
    while let [first, rest @ ..] = command
        && let Some((name, value)) = first.split_once('=')
    {
        sim.variables.set(name, value.into());
        command = rest;
    }
    sim.run(command, input)
}

fn xargs(sim: &mut Simulator, args: &[String], input: &str) -> String {
    let valued = "-a -d -E -I -J -L -n -P -s --arg-file --delimiter --max-args --max-procs --max-lines";
    let (options, command) = Options::leading(args, valued);
    if command.is_empty() {
        return input.into();
    }
    let mut items: Vec<String> =
        input.split([' ', '\t', '\n', BREAK]).filter(|item| !item.is_empty()).map(Into::into).collect();
    if items.is_empty() {
        items.push(unknown());
    }
    match options.value("-I -J --replace").or(options.has("-i --replace").then_some("{}")) {
        Some(placeholder) => for_each(sim, command, placeholder, &items),
        None => sim.run(&[command, &items].concat(), ""),
    }
}

/// GNU parallel hands each line to a shell. Without a command, the items are the commands.
fn parallel(sim: &mut Simulator, args: &[String], input: &str) -> String {
    let valued = "-j -P -n -N -L -I -a -S -d -C --jobs --max-args --arg-file --sshlogin --colsep --delimiter \
        --halt --joblog --results --timeout --delay --retries --tagstring --workdir --env";
    let (options, rest) = Options::leading(args, valued);
    let is_border = |arg: &String| arg.starts_with(":::");
    let (command, listed) = rest.split_at(rest.iter().position(is_border).unwrap_or(rest.len()));
    let mut items: Vec<String> = match listed.first() {
        None => input.split(['\n', BREAK]).filter(|item| !item.is_empty()).map(Into::into).collect(),
        Some(border) if border.starts_with("::::") => Vec::new(),
        Some(_) => listed.iter().filter(|arg| !is_border(arg)).cloned().collect(),
    };
    if items.is_empty() {
        items.push(unknown());
    }
    if command.is_empty() {
        return items.iter().map(|item| script(sim, item, &[], "")).collect();
    }
    if options.has("--dry-run --dryrun") {
        return unknown();
    }
    let written = if options.has("-q --quote") {
        shlex::try_join(command.iter().map(String::as_str)).unwrap_or_default()
    } else {
        command.join(" ")
    };
    let placeholders = [options.value("-I").unwrap_or("{}"), "{1}", "{2}", "{.}"];
    let mut line =
        placeholders.iter().fold(written.clone(), |line, placeholder| line.replace(placeholder, "$1"));
    if line == written {
        line.push_str(" $1");
    }
    items.chunks(1).map(|item| script(sim, &line, item, "")).collect()
}

/// Runs `command` once for each item, which takes the place of `placeholder`.
pub fn for_each(sim: &mut Simulator, command: &[String], placeholder: &str, items: &[String]) -> String {
    let mut output = String::new();
    for item in items {
        let size = |arg: &String| arg.len() + 1 + arg.matches(placeholder).count() * item.len();
        if !sim.spend(command.iter().map(size).sum()) {
            break;
        }
        let argv: Vec<String> = command.iter().map(|arg| arg.replace(placeholder, item)).collect();
        output.push_str(&sim.subshell(|sim| sim.run(&argv, "")));
    }
    output
}
