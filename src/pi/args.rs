//! Just enough of pi's command line to know how to run it. All but our own three flags pass unchanged.

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;

use crate::base::text;

const SUBCOMMANDS: [&str; 8] = ["install", "remove", "uninstall", "update", "list", "config", "auth", "mcp"];

/// Options that take the next argument whatever it looks like, and whether a resumed run keeps them.
const VALUED: [(&str, bool); 22] = [
    ("--provider", false),
    ("--model", false),
    ("--thinking", false),
    ("--name", false),
    ("-n", false),
    ("--session", false),
    ("--session-id", false),
    ("--fork", false),
    ("--export", false),
    ("--api-key", true),
    ("--system-prompt", true),
    ("--append-system-prompt", true),
    ("--session-dir", true),
    ("--models", true),
    ("--tools", true),
    ("-t", true),
    ("--exclude-tools", true),
    ("-xt", true),
    ("--extension", true),
    ("-e", true),
    ("--skill", true),
    ("--prompt-template", true),
];

/// Long options that take nothing. Any other long option takes a following plain word.
const SWITCHES: [&str; 17] = [
    "--help",
    "--version",
    "--continue",
    "--resume",
    "--no-session",
    "--no-tools",
    "--no-builtin-tools",
    "--no-extensions",
    "--no-mcp",
    "--no-skills",
    "--no-prompt-templates",
    "--no-themes",
    "--no-context-files",
    "--verbose",
    "--approve",
    "--no-approve",
    "--offline",
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mode {
    /// No session starts: a subcommand, `--version`, `--export` or `--list-models`.
    Utility,
    Help,
    /// Print, JSON or RPC mode was asked for.
    Headless,
    /// Interactive on a terminal, and print mode in a pipe.
    Session,
}

/// An earlier conversation that the arguments ask for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Wanted<'a> {
    Latest,
    Picked,
    File(&'a str),
    IdStart(&'a str),
    Id(&'a str),
}

const CHOOSE_CONVERSATION: &str = "--continue -c --resume -r --session --session-id --session-dir";

#[derive(Clone, Debug, PartialEq)]
pub struct Args {
    pub mode: Mode,
    pub agent_dir: Option<PathBuf>,
    /// `--approve` was given.
    pub is_approved: bool,
    /// There is no prompt to send and no session to open.
    pub starts_blank: bool,
    /// The options that shape a run, without those that choose a session, a model or a first prompt.
    pub lasting: Vec<OsString>,
    /// `--no-context-files` was not given.
    pub has_context_files: bool,
    /// `--worktree`, which is empty when it was given no name.
    pub worktree: Option<String>,
    /// `--sandbox` or `--no-sandbox`.
    pub sandbox: Option<bool>,
    /// Every option of pi's, with its value.
    options: Vec<(String, Option<String>)>,
    /// The prompts, and the files that go with the first.
    pub messages: Vec<String>,
    /// What pi is given.
    pub for_pi: Vec<OsString>,
}

impl Args {
    pub fn parse(args: &[OsString]) -> Self {
        let (worktree, sandbox, for_pi) = take_ours(args);
        let (agent_dir, args) = take_agent_dir(&for_pi);
        let mut lasting: Vec<OsString> =
            agent_dir.iter().flat_map(|dir| ["--agent-dir".into(), dir.into()]).collect();
        let is_subcommand = args.first().is_some_and(|first| SUBCOMMANDS.iter().any(|name| first == name));
        let (mut exits, mut helps, mut lists, mut prints, mut is_protocol, mut is_approved) =
            (is_subcommand, false, false, false, false, false);
        let mut rest = args.into_iter().take_while(|_| !is_subcommand).peekable();
        let (mut starts_blank, mut has_context_files) = (true, true);
        let (mut options, mut messages) = (Vec::new(), Vec::new());
        let text = |arg: &OsStr| arg.to_string_lossy().into_owned();
        while let Some(arg) = rest.next() {
            let name = arg.to_string_lossy();
            if name == "--" {
                starts_blank &= rest.peek().is_none();
                messages.extend(rest.map(text));
                break;
            }
            let valued = VALUED.iter().find(|(option, _)| *option == name);
            let value = rest.next_if(|next| {
                let next = next.as_encoded_bytes();
                let is_word = !next.starts_with(b"-") && !next.starts_with(b"@");
                match &*name {
                    _ if valued.is_some() => true,
                    "--theme" => true,
                    "-p" | "--print" => is_word || next.starts_with(b"---"),
                    long => {
                        is_word && long.starts_with("--") && !long.contains('=') && !SWITCHES.contains(&long)
                    }
                }
            });
            match &*name {
                "--version" | "-v" => exits = true,
                "--export" => exits |= value.is_some_and(|file| !file.is_empty()),
                "--help" | "-h" => helps = true,
                "--list-models" => lists = true,
                "--print" | "-p" => prints = true,
                "--mode" => is_protocol = value.is_some_and(|mode| mode == "json" || mode == "rpc"),
                "--no-context-files" | "-nc" => has_context_files = false,
                "--approve" | "-a" => is_approved = true,
                "--no-approve" | "-na" => is_approved = false,
                _ => {}
            }
            if name.starts_with('-') {
                options.push((text(arg), value.map(text)));
            } else {
                messages.push(text(arg));
            }
            let picks_session =
                matches!(&*name, "--continue" | "-c" | "--resume" | "-r" | "--session" | "--fork");
            starts_blank &= name.starts_with('-') && !picks_session;
            if valued.map_or(name.starts_with('-') && !picks_session, |(_, lasts)| *lasts) {
                lasting.extend([Some(arg), value].into_iter().flatten().map(OsString::from));
            }
        }
        let mode = match () {
            _ if exits => Mode::Utility,
            _ if helps => Mode::Help,
            _ if lists => Mode::Utility,
            _ if prints || is_protocol => Mode::Headless,
            _ => Mode::Session,
        };
        Self {
            mode,
            agent_dir,
            is_approved,
            starts_blank,
            lasting,
            has_context_files,
            worktree,
            sandbox,
            options,
            messages,
            for_pi,
        }
    }

    pub fn value_of(&self, option: &str) -> Option<&str> {
        self.options.iter().rfind(|(name, _)| name == option)?.1.as_deref()
    }

    /// In pi's order of precedence. A fork is a new conversation.
    pub fn wanted(&self) -> Option<Wanted<'_>> {
        let has = |names| self.options.iter().any(|(name, _)| text::is_among(name, names));
        match self.value_of("--session") {
            _ if has("--no-session --fork") => None,
            Some(file) if file.contains(['/', '\\']) || file.ends_with(".jsonl") => Some(Wanted::File(file)),
            Some(start) if !start.is_empty() => Some(Wanted::IdStart(start)),
            _ if has("--resume -r") => Some(Wanted::Picked),
            _ if has("--continue -c") => Some(Wanted::Latest),
            _ => self.value_of("--session-id").map(Wanted::Id),
        }
    }

    fn sandbox_flag(&self) -> Option<String> {
        self.sandbox.map(|is_on| if is_on { "--sandbox" } else { "--no-sandbox" }.into())
    }

    /// The options that shape a run, each with a hash of it and its value.
    pub fn option_hashes(&self) -> Vec<(String, u32)> {
        let shaping = self.options.iter().filter(|(name, _)| !text::is_among(name, CHOOSE_CONVERSATION));
        let hash = |option: (String, Option<String>)| {
            let hash = xxhash_rust::xxh3::xxh3_64(format!("{option:?}").as_bytes());
            (option.0, hash as u32)
        };
        shaping.cloned().chain(self.sandbox_flag().map(|flag| (flag, None))).map(hash).collect()
    }

    /// The arguments for a new session under the same rules.
    pub fn for_another_session(&self) -> Vec<String> {
        self.lasting.iter().map(|arg| arg.to_string_lossy().into()).chain(self.sandbox_flag()).collect()
    }

    pub fn has_skills(&self) -> bool {
        self.lasting_options().iter().all(|(name, _)| name != "--no-skills" && name != "-ns")
    }

    /// Each of [`Args::lasting`], with its value.
    pub fn lasting_options(&self) -> Vec<(String, Option<String>)> {
        let mut rest = self.lasting.iter().map(|arg| arg.to_string_lossy().into_owned()).peekable();
        let options = std::iter::from_fn(|| {
            let name = rest.next()?;
            let is_valued = VALUED.iter().any(|(option, _)| *option == name);
            Some((name, rest.next_if(|next| is_valued || !next.starts_with('-') || next.starts_with("---"))))
        });
        options.collect()
    }
}

fn take_ours(args: &[OsString]) -> (Option<String>, Option<bool>, Vec<OsString>) {
    let (mut worktree, mut sandbox, mut others) = (None, None, Vec::new());
    let is_subcommand =
        take_agent_dir(args).1.first().is_some_and(|first| SUBCOMMANDS.iter().any(|name| first == name));
    let mut rest = args.iter().cloned().peekable();
    while let Some(arg) = rest.next_if(|arg| arg != "--" && !is_subcommand) {
        match &*arg.to_string_lossy() {
            "--worktree" => {
                let name = rest.next_if(|name| !name.as_encoded_bytes().starts_with(b"-"));
                worktree = Some(name.unwrap_or_default().to_string_lossy().into());
            }
            flag @ ("--sandbox" | "--no-sandbox") => sandbox = Some(flag == "--sandbox"),
            other => match other.strip_prefix("--worktree=") {
                Some(name) => worktree = Some(name.into()),
                None => {
                    let is_valued = ["--agent-dir", "--theme"].contains(&other)
                        || VALUED.iter().any(|(option, _)| *option == other);
                    others.push(arg.clone());
                    others.extend(rest.next_if(|_| is_valued));
                }
            },
        }
    }
    others.extend(rest);
    (worktree, sandbox, others)
}

/// pi takes `--agent-dir` out before it reads anything else, even a subcommand.
fn take_agent_dir(args: &[OsString]) -> (Option<PathBuf>, Vec<&OsStr>) {
    let (mut agent_dir, mut others) = (None, Vec::new());
    let mut rest = args.iter().map(OsString::as_os_str);
    while let Some(arg) = rest.next() {
        if arg == "--agent-dir" {
            agent_dir = rest.next().map(PathBuf::from);
            continue;
        }
        others.push(arg);
        if arg == "--" {
            others.extend(&mut rest);
        }
    }
    (agent_dir, others)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    fn parse(line: &str) -> Args {
        Args::parse(&line.split_whitespace().map(OsString::from).collect::<Vec<_>>())
    }

    #[test]
    fn the_mode_is_the_one_pi_would_choose() {
        let cases = [
            ("", Mode::Session),
            ("list", Mode::Utility),
            ("--agent-dir x list", Mode::Utility),
            ("install --help", Mode::Utility),
            ("--offline list", Mode::Session),
            ("-- --version", Mode::Session),
            ("--name --version", Mode::Session),
            ("--system-prompt -p", Mode::Session),
            ("--model m -v", Mode::Utility),
            ("--export a.jsonl", Mode::Utility),
            ("--list-models --help", Mode::Help),
            ("--mode text", Mode::Session),
            ("--mode rpc", Mode::Headless),
            ("--plan -p hello", Mode::Headless),
        ];
        for (line, mode) in cases {
            assert_eq!(parse(line).mode, mode, "pi {line}");
        }
    }

    #[test]
    fn a_resumed_run_keeps_its_limits_and_repeats_no_prompt() {
        let args =
            parse("-c --model m -t read --offline hello @a.txt --preset fast --agent-dir d -a bye -- -x");
        assert_eq!(args.lasting, ["--agent-dir", "d", "-t", "read", "--offline", "--preset", "fast", "-a"]);
        assert!(args.is_approved);
    }

    #[test]
    fn our_flags_are_taken_out_unless_they_are_a_value_or_a_prompt() {
        let args = parse("--sandbox --name --worktree --worktree fix --no-sandbox hi -- --sandbox");
        assert_eq!((args.worktree.as_deref(), args.sandbox), (Some("fix"), Some(false)));
        assert_eq!(args.for_pi, ["--name", "--worktree", "hi", "--", "--sandbox"]);
        assert_eq!(parse("mcp add x server --no-sandbox").for_pi.len(), 5);
    }

    #[test]
    fn the_conversation_is_the_one_pi_would_open() {
        let cases = [
            ("hello", None),
            ("-c hello", Some(Wanted::Latest)),
            ("-c -r", Some(Wanted::Picked)),
            ("-c --session 01a", Some(Wanted::IdStart("01a"))),
            ("--session a.jsonl", Some(Wanted::File("a.jsonl"))),
            ("--session-id mine", Some(Wanted::Id("mine"))),
            ("--name -c", None),
            ("--fork 01a --session-id mine", None),
            ("--no-session -c", None),
        ];
        for (line, wanted) in cases {
            assert_eq!(parse(line).wanted(), wanted, "pi {line}");
        }
        assert_eq!(parse("-c one --model m @two -- -x").messages, ["one", "@two", "-x"]);
    }

    proptest! {
        #![proptest_config(seeded(500))]

        #[test]
        fn nothing_after_a_double_dash_counts(
            tail in prop::collection::vec(prop::sample::select(&["-p", "-v", "list", "--agent-dir", "x", "-a", "--", "--sandbox", "--worktree"][..]), 0..6),
        ) {
            let [with, without] = [format!("-t read hi -- {}", tail.join(" ")), "-t read hi".into()].map(|line| Args { for_pi: Vec::new(), messages: Vec::new(), ..parse(&line) });
            prop_assert_eq!(with, without);
        }
    }
}
