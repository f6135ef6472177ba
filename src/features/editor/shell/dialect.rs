//! Starting each kind of shell with the user's own files, and then our hooks.
//!
//! A command never passes through the shell's line editor. It is put in a file, and a fixed line
//! evaluates it, so a tab, a heredoc or an unclosed quote is only ever the command's own business.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

const POSIX: &str = include_str!("hooks/posix.sh");

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Dialect {
    Bash,
    Zsh,
    Fish,
    Sh,
}

impl Dialect {
    /// The user's shell if we can drive it, and otherwise the best that is there.
    pub fn choose() -> (Self, PathBuf) {
        let preferred = std::env::var_os("SHELL").map(PathBuf::from).into_iter();
        let usable = |shell: PathBuf| {
            let dialect = match shell.file_name()?.to_str()?.split('-').next()? {
                "bash" => Self::Bash,
                "zsh" => Self::Zsh,
                "fish" => Self::Fish,
                "sh" | "dash" | "ash" | "ksh" | "mksh" => Self::Sh,
                _ => return None,
            };
            Some((dialect, which::which(shell).ok()?))
        };
        preferred.chain(["bash".into()]).find_map(usable).unwrap_or((Self::Sh, "/bin/sh".into()))
    }

    pub fn quote(self, text: &str) -> String {
        let text = text.replace('\0', "");
        let inside = if self == Self::Fish {
            text.replace('\\', r"\\").replace('\'', r"\'")
        } else {
            text.replace('\'', r"'\''")
        };
        format!("'{inside}'")
    }

    fn assign(self, name: &str, value: &str) -> String {
        let value = self.quote(value);
        if self == Self::Fish {
            format!("set -g __wishcraft_{name} {value}\n")
        } else {
            format!("__wishcraft_{name}={value}\n")
        }
    }

    /// The content of the file from which [`Dialect::run_line`] takes its command.
    pub fn command_file(self, command: &str) -> String {
        if !matches!(self, Self::Bash | Self::Zsh) {
            return self.assign("command", command);
        }
        // Our own line overwrites `$_`, so it is handed from one command to the next inside the `eval`.
        let uses_last = command.contains("$_") || command.contains("${_");
        let before = if uses_last {
            "__wishcraft_return \"$__wishcraft_last\" && : \"$__wishcraft_last\"\n"
        } else {
            ""
        };
        let is_whole = super::unfinished::still_open(command, false).is_none();
        let after = if is_whole {
            "\n__wishcraft_status=$? __wishcraft_last=$_; __wishcraft_return && :"
        } else {
            ""
        };
        self.assign("command", &[before, command, after].concat())
    }

    /// What is typed into the shell for every command. The space keeps it out of fish's history.
    pub fn run_line(self) -> &'static str {
        match self {
            Self::Fish => " __wishcraft_begin; eval $__wishcraft_command; __wishcraft_end\n",
            // Without `command`, a syntax error would keep the rest of the line from running.
            Self::Sh => {
                " __wishcraft_begin && :; command eval \"$__wishcraft_command\"; __wishcraft_end && :\n"
            }
            Self::Bash | Self::Zsh => {
                " __wishcraft_begin && :; eval \"$__wishcraft_command\"; __wishcraft_end && :\n"
            }
        }
    }

    /// Writes the start-up files into `folder`, and returns the command that reads them.
    pub fn command(self, program: &Path, folder: &Path, tag: &str) -> io::Result<Command> {
        let variables = self.assign("folder", &folder.to_string_lossy()) + &self.assign("tag", tag);
        // The variable that leads the shell to us gets its own value back.
        let restore = |name: &str| match std::env::var(name) {
            Ok(value) => format!("{name}={}\n", self.quote(&value)),
            Err(_) => format!("unset {name}\n"),
        };
        let (mut command, start) = (Command::new(program), folder.join("start"));
        let script = match self {
            Self::Bash => {
                command.arg("--rcfile").arg(&start).arg("-i");
                let users = "if [ -f ~/.bashrc ]; then . ~/.bashrc; elif [ -f ~/.bash_profile ]; then . ~/.bash_profile; fi\n";
                [users, &variables, POSIX, include_str!("hooks/bash.sh")].concat()
            }
            Self::Zsh => {
                command.env("ZDOTDIR", folder).arg("-i");
                let users = |file: &str| {
                    format!(
                        "[[ ! -f ${{ZDOTDIR:-$HOME}}/{file} ]] || source \"${{ZDOTDIR:-$HOME}}/{file}\"\n"
                    )
                };
                let detour = format!(
                    "__wishcraft_zdotdir=${{ZDOTDIR-}}\nZDOTDIR={}\n",
                    self.quote(&folder.to_string_lossy())
                );
                fs::write(folder.join(".zshenv"), [restore("ZDOTDIR"), users(".zshenv"), detour].concat())?;
                std::os::unix::fs::symlink(&start, folder.join(".zshrc"))?;
                let back = "ZDOTDIR=$__wishcraft_zdotdir\n[[ -n $ZDOTDIR ]] || unset ZDOTDIR\n";
                [back, &users(".zshrc"), &variables, POSIX, include_str!("hooks/zsh.zsh")].concat()
            }
            Self::Fish => {
                command
                    .arg("-i")
                    .arg("--init-command")
                    .arg(format!("source {}", self.quote(&start.to_string_lossy())));
                variables + include_str!("hooks/fish.fish")
            }
            Self::Sh => {
                command.env("ENV", &start).arg("-i");
                [
                    &restore("ENV"),
                    "if [ -f \"${ENV-}\" ]; then . \"$ENV\"; fi\n",
                    &variables,
                    POSIX,
                    include_str!("hooks/sh.sh"),
                ]
                .concat()
            }
        };
        fs::write(start, script)?;
        Ok(command)
    }
}
