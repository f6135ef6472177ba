//! Programs that prepare something, then run the command in their arguments.

use std::sync::LazyLock;

use super::index::Index;
use super::one_liners;
use super::wrappers::{script, with_environment};
use crate::features::safety::guard::options::Options;
use crate::features::safety::guard::rules::Id;
use crate::features::safety::guard::secrets::is_loopback;
use crate::features::safety::guard::simulator::Simulator;
use crate::features::safety::guard::word::{DOWNLOAD, is_among};

/// Where the command starts.
#[derive(Clone, Copy)]
enum Start {
    /// After the options, and this many operands.
    Operand(usize),
    /// After one of these arguments.
    After(&'static str),
    /// It is a line for a shell, and the value of one of these options, which may follow this many operands.
    Line(usize, &'static str),
    /// It is a line for a shell, and the last argument.
    LastLine,
}
use Start::{After, LastLine, Line, Operand};

const UV: &str = "-p -w --python --with --with-requirements --with-editable --from --project --directory \
    --package --extra --group --only-group --env-file --index --index-url";
const NPM: &str = "-p -w --package --workspace --prefix --registry";
const PNPM: &str = "-C -F --dir --filter --package --cwd";
const CONDA: &str = "-n -p -e --name --prefix --cwd --environment --manifest-path";
/// Those of a runner's options that say where the command runs.
const FOLDERS: &str = "-C --cwd --dir --directory";
/// After these, a word may also be their own command, or a project's script.
const AMBIGUOUS: &str = "npm pnpm yarn bun";
/// Programs that such a word is not taken for.
const NAMESAKES: &str = "rm install unlink ln env init set exec reboot shutdown halt crontab killall wipe";

/// The names, the subcommands that lead to the command, the options that take a value, and where it starts.
type Runner = (&'static str, &'static str, &'static str, Start);

static INDEX: LazyLock<Index<Runner>> = LazyLock::new(|| Index::new(RUNNERS, |runner| runner.0));

/// The first row that fits counts.
#[rustfmt::skip]
const RUNNERS: &[Runner] = &[
    ("builtin busybox command nohup setsid unbuffer chronic cross-env fakeroot corepack", "", "", Operand(0)),
    ("caffeinate", "", "-t -w", Operand(0)),
    ("chrt taskset", "", "", Operand(1)),
    ("exec", "", "-a", Operand(0)),
    ("flock script", "", "-w -E --timeout", Line(1, "-c --command")),
    ("flock", "", "-w -E --timeout --conflict-exit-code", Operand(1)),
    ("timeout gtimeout", "", "-k -s --kill-after --signal", Operand(1)),
    ("ionice", "", "-c -n --class --classdata", Operand(0)),
    ("nice", "", "-n --adjustment", Operand(0)),
    ("stdbuf", "", "-i -o -e", Operand(0)),
    ("strace ltrace", "", "-e -o -p -s", Operand(0)),
    ("time", "", "-f -o --format --output", Operand(0)),
    ("xvfb-run", "", "-n -s -e -f", Operand(0)),
    ("sshpass", "", "-p -f -d", Operand(0)),
    ("systemd-run", "", "-p -u -E --property --unit", Operand(0)),

    ("npx", "", NPM, Line(0, "-c --call")),
    ("npx bunx pnpx", "", NPM, Operand(0)),
    ("npm", "exec|x", NPM, Line(0, "-c --call")),
    ("npm", "exec|x", NPM, Operand(0)),
    ("pnpm", "exec", PNPM, Line(0, "-c --shell-mode")),
    ("bun", "exec", "", LastLine),
    ("pnpm yarn bun", "exec|dlx|x", PNPM, Operand(0)),
    ("npm", "run", NPM, Operand(0)),
    ("pnpm yarn bun", "run", PNPM, Operand(0)),
    ("yarn", "workspace", PNPM, Operand(1)),
    ("pnpm yarn bun", "", PNPM, Operand(0)),
    ("lerna turbo", "exec", "", After("--")),
    ("deno", "run|x|serve|task", "-c --config", Operand(0)),
    ("volta", "run", "--node --npm --yarn --pnpm", Operand(0)),
    ("fnm", "exec", "--using", Operand(0)),
    ("nvm", "exec", "", Operand(1)),

    ("uv", "run", UV, Operand(0)),
    ("uv", "tool run", UV, Operand(0)),
    ("uvx", "", UV, Operand(0)),
    ("hatch", "run", "-e -p --env --project", Operand(0)),
    ("hatch", "env run", "-e -i -x --env --include --exclude", Operand(0)),
    ("poetry pipenv pdm rye", "run", "-C -P -p --directory --project", Operand(0)),
    ("pipx", "run", "--spec --python", Operand(0)),
    ("conda mamba micromamba pixi", "run", CONDA, Operand(0)),

    ("bundle bundler composer rbenv pyenv nodenv asdf opam cabal stack", "exec", "--gemfile", Operand(0)),
    ("spring symfony", "", "", Operand(0)),
    ("rustup", "run", "", Operand(1)),
    ("go", "run|tool", "-tags", Operand(0)),
    ("dotnet", "tool run", "", Operand(0)),

    ("mise rtx", "exec|x", "", After("--")),
    ("mise rtx", "exec|x", "", Line(1, "-c --command")),
    ("direnv", "exec", "", Operand(1)),
    ("nix", "develop|shell", "", After("-c --command")),
    ("nix", "run", "", Operand(0)),
    ("devbox devenv flox guix", "run|shell|activate", "", After("--")),
    ("devbox devenv", "run|shell", "", Operand(0)),
    ("dotenv dotenv-cli dotenvx", "run", "-f -e --file --env --env-file", Operand(0)),
    ("dotenv dotenv-cli env-cmd", "", "-e -f -v -c --file", Operand(0)),
    ("op doppler infisical bws aws-vault chamber teller", "run|exec", "", After("--")),
    ("doppler infisical", "run", "", Line(1, "-c --command")),
    ("railway foreman honcho", "run", "-e -s --environment --service --env", Operand(0)),
    ("envchain envdir", "", "", Operand(1)),
    ("sops", "exec-env", "", LastLine),
    ("microk8s k3s minikube", "", "", Operand(0)),
];

/// `None` for any other program, and for a runner's other uses.
pub fn run(sim: &mut Simulator, name: &str, args: &[String], input: &str) -> Option<String> {
    if is_among(
        name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.'),
        "python pypy node ruby perl php tsx ts-node",
    ) {
        return interpreter(sim, args, input);
    }
    if name == "cargo" && args.first().is_some_and(|first| first == "sqlx") {
        return Some(sim.run(args, input));
    }
    if name == "deno" {
        let script = Options::leading(args, "").1.first();
        sim.findings.add_if(script.is_some_and(|script| is_remote_script(script)), Id::RunDownload);
    }
    INDEX.rows(name).iter().find_map(|&&(_, subcommands, valued, start)| {
        let (mut options, mut rest) = (Vec::new(), args);
        for subcommand in subcommands.split_ascii_whitespace() {
            let (before, from) = Options::leading(rest, valued);
            let (first, after) = from.split_first()?;
            subcommand.split('|').find(|choice| choice == first)?;
            options.push(before);
            rest = after;
        }
        let (before, operands) = Options::leading(rest, valued);
        options.push(before);
        let folder = options.iter().find_map(|options| options.value(FOLDERS));
        let after = |marks: &str| rest.iter().position(|arg| is_among(arg, marks)).map(|at| &rest[at + 1..]);
        let command = match start {
            Operand(count) => operands.get(count..)?,
            After(marks) => after(marks)?,
            LastLine => return Some(script(sim, operands.last()?, &[], input)),
            Line(count, marks) => {
                // Further on, the option would be the command's own, as in `npx prettier -c .`.
                let valued = [valued, marks].join(" ");
                let (first, operands) = Options::leading(rest, &valued);
                let later = || Options::leading(operands.get(count..)?, &valued).0.value(marks);
                let line = first.value(marks).or_else(later)?;
                return Some(script(sim, line, &[], input));
            }
        };
        let command = command.strip_prefix(&["--".to_string()]).unwrap_or(command);
        let is_ambiguous = is_among(name, AMBIGUOUS) && !subcommands.starts_with("exec");
        if is_ambiguous && is_among(command.first()?, NAMESAKES) {
            return None;
        }
        Some(launch(sim, name, folder, command, input))
    })
}

fn launch(
    sim: &mut Simulator,
    runner: &str,
    folder: Option<&str>,
    command: &[String],
    input: &str,
) -> String {
    // These run a builtin in the present shell, as in `command cd`.
    if is_among(runner, "builtin command time") {
        return sim.run(command, input);
    }
    let mut command = command.to_vec();
    if (runner == "nix" || is_among(runner, AMBIGUOUS)) && command.get(1).is_some_and(|arg| arg == "--") {
        command.remove(1);
    }
    sim.findings.add_if(command.first().is_some_and(|first| is_remote_script(first)), Id::RunDownload);
    if runner == "hatch" {
        // `+py=3.13` picks environments, and `prod:` before the program names one.
        command.drain(..command.iter().take_while(|arg| arg.starts_with('+')).count());
        if let Some(program) = command.first_mut() {
            program.drain(..program.find(':').map_or(0, |colon| colon + 1));
        }
    }
    if let Some(program) = command.first_mut().filter(|first| !first.contains('=')) {
        *program = program_of(program).into();
    }
    sim.subshell(|sim| with_environment(sim, folder, &command, input))
}

fn is_remote_script(program: &str) -> bool {
    (program.starts_with("https://") || program.starts_with("http://")) && !is_loopback(program)
}

/// `prisma` for `prisma@latest`, `npm:prisma`, `nixpkgs#prisma` and `node_modules/prisma/build/index.js`.
fn program_of(package: &str) -> &str {
    if let Some((_, inside)) =
        package.rsplit_once("node_modules/").filter(|(_, inside)| !inside.starts_with(['.', '@']))
    {
        return inside.split('/').next().unwrap_or(inside);
    }
    let name = package.trim_start_matches("npm:").trim_start_matches("nixpkgs#");
    name.rsplit_once('@')
        .filter(|(name, version)| !name.is_empty() && !version.contains('/'))
        .map_or(name, |(name, _)| name)
}

/// A script or a module is judged by its name, as `manage.py` and `artisan` are.
fn interpreter(sim: &mut Simulator, args: &[String], input: &str) -> Option<String> {
    let inline = "-c -e -E -p -r --eval --print";
    let module = args.iter().take_while(|arg| arg.starts_with('-')).position(|arg| arg == "-m");
    if let Some(at) = module {
        return Some(sim.subshell(|sim| sim.run(&args[at + 1..], input)));
    }
    let (options, command) = Options::leading(args, &[inline, "-W -X -d -I --require --import"].join(" "));
    let is_download = match command.first() {
        _ if options.has(inline) => options.values(inline).any(|code| code.starts_with(DOWNLOAD)),
        Some(file) if file != "-" => sim.is_download(file),
        _ => input.contains(DOWNLOAD),
    };
    sim.findings.add_if(is_download, Id::RunDownload);
    let reads_input = !options.has(inline) && command.first().is_none_or(|file| file == "-");
    let code = options.values(inline).chain(reads_input.then_some(input));
    code.for_each(|code| one_liners::judge_code(sim, code));
    let is_script = !options.has("-c -e -E -p --eval --print") && !command.is_empty();
    is_script.then(|| launch(sim, "", None, command, input))
}
