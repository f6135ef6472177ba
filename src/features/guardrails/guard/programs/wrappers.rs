//! Programs that run another command.

use crate::features::guardrails::guard::options::Options;
use crate::features::guardrails::guard::rules::Id;
use crate::features::guardrails::guard::shell::Shell;
use crate::features::guardrails::guard::word::{BREAK, SECRET, is_among, unknown};

/// The name, the options that take a value, and how many operands come before the command.
const PREFIXES: &[(&str, &str, usize)] = &[
    ("builtin", "", 0),
    ("busybox", "", 0),
    ("bunx", "", 0),
    ("caffeinate", "-t -w", 0),
    ("chrt", "", 1),
    ("command", "", 0),
    ("exec", "-a", 0),
    ("flock", "-w -E --timeout --conflict-exit-code", 1),
    ("gtimeout", "-k -s --kill-after --signal", 1),
    ("ionice", "-c -n --class --classdata", 0),
    ("nice", "-n --adjustment", 0),
    ("nohup", "", 0),
    ("npx", "-p --package", 0),
    ("setsid", "", 0),
    ("stdbuf", "-i -o -e", 0),
    ("strace", "-e -o -p -s", 0),
    ("taskset", "", 1),
    ("time", "-f -o --format --output", 0),
    ("timeout", "-k -s --kill-after --signal", 1),
    ("unbuffer", "", 0),
];

/// `None` for any other program.
pub fn run(shell: &mut Shell, name: &str, args: &[String], input: &str) -> Option<String> {
    Some(match name {
        "sh" | "bash" | "zsh" | "dash" | "ksh" | "ash" | "fish" => interpreter(shell, args, input),
        "env" => shell.subshell(|shell| env(shell, args, input)),
        "rtk" => match Options::leading(args, "").1 {
            [verb, files @ ..] if verb == "read" => shell.run(&[&["cat".into()], files].concat(), input),
            [verb, command @ ..] if is_among(verb, "proxy run err test summary") => {
                script(shell, &Options::leading(command, "").1.join(" "), &[], input)
            }
            command => shell.run(command, input),
        },
        "xargs" => xargs(shell, args, input),
        "watch" => script(shell, &Options::leading(args, "-n --interval").1.join(" "), &[], ""),
        "sudo" | "doas" | "pkexec" | "run0" => {
            shell.findings.add(Id::Sudo);
            let (options, command) =
                Options::leading(args, "-u -g -h -p -C -D -R -T -U --user --group --chdir");
            if command.is_empty() && options.has("-s -i") {
                return Some(script(shell, input, &[], ""));
            }
            shell.subshell(|shell| with_environment(shell, options.value("-D --chdir"), command, input))
        }
        "su" | "runuser" => {
            shell.findings.add(Id::Sudo);
            script(
                shell,
                Options::parse(args, "-c --command").value("-c --command").unwrap_or(input),
                &[],
                "",
            )
        }
        _ => {
            let &(_, valued, operands) = PREFIXES.iter().find(|prefix| prefix.0 == name)?;
            let (options, rest) = Options::leading(args, valued);
            match rest.get(operands..).unwrap_or_default() {
                command if name == "command" && options.has("-v -V") => command.join("\n"),
                [flag, source, ..] if flag == "-c" => script(shell, source, &[], input),
                command => shell.run(command, input),
            }
        }
    })
}

fn script(shell: &mut Shell, source: &str, arguments: &[String], input: &str) -> String {
    shell.subshell(|shell| {
        shell.position.arguments = arguments.into();
        shell.script(&source.replace(BREAK, " "), input)
    })
}

fn interpreter(shell: &mut Shell, args: &[String], input: &str) -> String {
    let (options, operands) = Options::leading(args, "-o -O --rcfile --init-file");
    shell.subshell(|shell| {
        shell.position.stops_at_failure = options.has("-e");
        match operands {
            _ if options.has("-n") => String::new(),
            [source, rest @ ..] if options.has("-c") => {
                script(shell, source, rest.get(1..).unwrap_or_default(), input)
            }
            [file, ..] if !options.has("-s") && !is_among(file, "- /dev/stdin") => unknown(),
            _ => script(shell, input, operands, ""),
        }
    })
}

fn env(shell: &mut Shell, args: &[String], input: &str) -> String {
    let (options, command) = Options::leading(args, "-u -C -S --unset --chdir --split-string");
    match options.value("-S --split-string") {
        Some(start) => shell.script(&format!("{start} {}", command.join(" ")), input),
        None if command.is_empty() => SECRET.into(),
        None => with_environment(shell, options.value("-C --chdir"), command, input),
    }
}

/// Runs a command that may start with assignments.
fn with_environment(shell: &mut Shell, folder: Option<&str>, mut command: &[String], input: &str) -> String {
    if let Some(folder) = folder {
        shell.position.cwd = shell.locate(folder).map(Into::into);
    }
    while let [first, rest @ ..] = command
        && let Some((name, value)) = first.split_once('=')
    {
        shell.variables.set(name, value.into());
        command = rest;
    }
    shell.run(command, input)
}

fn xargs(shell: &mut Shell, args: &[String], input: &str) -> String {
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
        Some(placeholder) => for_each(shell, command, placeholder, &items),
        None => shell.run(&[command, &items].concat(), ""),
    }
}

/// Runs `command` once for each item, which takes the place of `placeholder`.
pub fn for_each(shell: &mut Shell, command: &[String], placeholder: &str, items: &[String]) -> String {
    let mut output = String::new();
    for item in items {
        let size = |arg: &String| arg.len() + 1 + arg.matches(placeholder).count() * item.len();
        if !shell.spend(command.iter().map(size).sum()) {
            break;
        }
        let argv: Vec<String> = command.iter().map(|arg| arg.replace(placeholder, item)).collect();
        output.push_str(&shell.subshell(|shell| shell.run(&argv, "")));
    }
    output
}
