//! What each program would do with its arguments. One that is not named here is taken to do no harm.

mod archives;
mod builtins;
mod commands;
mod elsewhere;
mod files;
mod find;
mod git;
mod index;
mod network;
mod one_liners;
mod pattern;
mod processes;
mod push;
mod queries;
mod runners;
mod system;
mod transfer;
mod wrappers;

use super::options::Options;
use super::rules::Id;
use super::secrets;
use super::simulator::Simulator;
use super::word::{self, DOWNLOAD, MATCHED, SECRET, UNKNOWN, UNSET, is_among};

/// Programs that print the files they are given, in some form.
const READERS: &str = "cat tac head tail base64 base32 xxd od hexdump strings gzip bzip2 xz zstd tar zip \
    grep rg sed awk cut sort openssl gpg";
/// Programs whose output gives nothing of their input away.
const DIGESTS: &str = "wc md5sum sha1sum sha256sum sha512sum shasum";

impl Simulator<'_> {
    /// Judges one command, and returns what it prints.
    pub fn run(&mut self, argv: &[String], input: &str) -> String {
        let [program, args @ ..] = argv else { return String::new() };
        self.nested(|sim| {
            // As in `$SUDO make install`.
            if program.chars().all(|c| c == UNSET) {
                return sim.run(args, input);
            }
            sim.log_arguments(if program.contains('/') { argv } else { args });
            let is_download =
                program.starts_with(DOWNLOAD) || program.ends_with(".sh") && sim.is_download(program);
            sim.findings.add_if(is_download, Id::RunDownload);
            // As in `ps | awk '{ print "kill", $1 }' | sh`.
            sim.findings.add_if(program.starts_with(MATCHED), Id::KillByName);
            let name = word::basename(program);
            if let Some(output) = builtins::run(sim, name, args, input) {
                return output;
            }
            let is_help = args.first().is_some_and(|arg| arg == "--help" || arg == "--version");
            let output = if is_help { None } else { external(sim, name, args, input) };
            sim.has_run_programs = true;
            output.unwrap_or_else(|| opaque_output(name, args, input).into())
        })
    }
}

/// `None` when the output is not known.
fn external(sim: &mut Simulator, name: &str, args: &[String], input: &str) -> Option<String> {
    match name {
        "find" => Some(find::find(sim, args)),
        "fd" | "fdfind" => Some(find::fd(sim, args)),
        "git" => git::judge(sim, args),
        _ => wrappers::run(sim, name, args, input).or_else(|| {
            system::judge(sim, name, args);
            network::judge(sim, name, args, input);
            commands::judge(sim, name, args, input);
            archives::judge(sim, name, args);
            one_liners::judge(sim, name, args, input);
            let rows = queries::judge(sim, name, args, input);
            elsewhere::judge(sim, name, args, input);
            rows.or_else(|| files::judge(sim, name, args, input))
                .or_else(|| network::download(sim, name, args))
                .or_else(|| processes::judge(sim, name, args))
                .or_else(|| runners::run(sim, name, args, input))
        }),
    }
}

fn opaque_output(name: &str, args: &[String], input: &str) -> char {
    let is_secret = match (name, args) {
        ("printenv", [variable, ..]) => secrets::is_secret_name(variable),
        ("printenv", []) => true,
        ("gh", [first, second, ..]) => first == "auth" && second == "token",
        ("curl" | "wget" | "ssh", _) => false,
        ("jq", _) if args.iter().any(|arg| arg.contains(SECRET)) => true,
        ("jq", [_, .., file]) if secrets::is_credential_file(file) => true,
        _ if is_among(name, READERS) && reads_secret(name, args) => true,
        _ if is_among(name, DIGESTS) => false,
        _ => return word::derived(input),
    };
    if is_secret { SECRET } else { UNKNOWN }
}

fn reads_secret(name: &str, args: &[String]) -> bool {
    // These name a file without printing it.
    let options = Options::parse(args, if name == "zip" { "-x" } else { "--exclude" });
    options.operands.iter().any(|file| secrets::contents(file) == SECRET)
}
