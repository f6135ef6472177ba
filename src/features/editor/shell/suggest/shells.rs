//! The history files of bash, zsh and fish.

use std::borrow::Cow;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use super::super::unfinished::still_open;
use super::Index;
use crate::base::paths;

/// Of a larger file, the newest part is read.
const MOST_BYTES: u64 = 256 * 1024 * 1024;

#[derive(Clone, Copy, Debug)]
enum Format {
    Bash,
    Zsh,
    Fish,
}

/// All of them in one index, with the file that was written last counting as the newest.
pub fn load() -> Index {
    let folder = |variable: &str, default: &str| {
        std::env::var_os(variable)
            .filter(|dir| !dir.is_empty())
            .map_or(paths::home().join(default), PathBuf::from)
    };
    let is_zsh = std::env::var("SHELL").is_ok_and(|shell| shell.ends_with("zsh"));
    let chosen = std::env::var_os("HISTFILE")
        .map(|file| (PathBuf::from(file), if is_zsh { Format::Zsh } else { Format::Bash }));
    let usual = [
        (paths::home().join(".bash_history"), Format::Bash),
        (folder("ZDOTDIR", "").join(".zsh_history"), Format::Zsh),
        (folder("ZDOTDIR", "").join(".histfile"), Format::Zsh),
        (folder("XDG_DATA_HOME", ".local/share").join("fish/fish_history"), Format::Fish),
    ];
    let mut files: Vec<_> = chosen
        .into_iter()
        .chain(usual)
        .filter_map(|(path, format)| Some((path.metadata().ok()?.modified().ok()?, path, format)))
        .collect();
    files.sort_by(|a, b| (a.0, &a.1).cmp(&(b.0, &b.1)));
    files.dedup_by(|a, b| a.1 == b.1);
    let texts: Vec<(String, Format)> = files
        .into_iter()
        .filter_map(|(_, path, format)| Some((decode(read_end(&path)?, format), format)))
        .collect();
    let commands: Vec<Cow<str>> = texts.iter().flat_map(|(text, format)| parse(text, *format)).collect();
    Index::new(
        commands.iter().filter(|command| super::is_worth_keeping(command)).map(|command| command.trim_end()),
    )
}

fn read_end(path: &Path) -> Option<Vec<u8>> {
    let (mut file, mut bytes) = (File::open(path).ok().filter(|_| path.is_file())?, Vec::new());
    file.seek(SeekFrom::Start(file.metadata().ok()?.len().saturating_sub(MOST_BYTES)))
        .and_then(|_| file.read_to_end(&mut bytes))
        .ok()?;
    Some(bytes)
}

fn decode(mut bytes: Vec<u8>, format: Format) -> String {
    if let Format::Zsh = format {
        // zsh writes some bytes as 0x83 and the byte with one bit flipped.
        let mut is_escaped = false;
        bytes.retain_mut(|byte| {
            let was_escaped = std::mem::replace(&mut is_escaped, false);
            is_escaped = !was_escaped && *byte == 0x83;
            *byte ^= if was_escaped { 0x20 } else { 0 };
            !is_escaped
        });
    }
    String::from_utf8(bytes).unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into())
}

/// With timestamps, a command runs from one to the next. A shell that writes none can share the file, so lines
/// that are many or last stand alone, unless the first of them needs the others.
fn parse_bash(lines: std::str::Lines<'_>) -> Vec<Cow<'_, str>> {
    let is_timestamp = |line: &&str| line.strip_prefix('#').is_some_and(|rest| rest.parse::<u64>().is_ok());
    let lines: Vec<&str> = lines.collect();
    let (mut blocks, mut commands) = (lines.split(is_timestamp).enumerate().peekable(), Vec::new());
    while let Some((index, block)) = blocks.next() {
        let is_short = || block.iter().map(|line| line.len()).sum::<usize>() <= super::LONGEST_COMMAND;
        let is_open = || block[0].ends_with('(') || still_open(block[0], false).is_some();
        if index > 0 && block.len() > 1 && is_short() && (blocks.peek().is_some() || is_open()) {
            commands.push(block.join("\n").into());
        } else {
            commands.extend(block.iter().copied().map(Cow::from));
        }
    }
    commands
}

fn parse(text: &str, format: Format) -> Vec<Cow<'_, str>> {
    let mut lines = text.trim_start_matches('\u{feff}').lines();
    match format {
        Format::Bash => parse_bash(lines),
        Format::Fish => {
            let unescape = |command: &str| {
                command.split(r"\\").map(|part| part.replace(r"\n", "\n")).collect::<Vec<_>>().join(r"\")
            };
            lines
                .filter_map(|line| line.strip_prefix("- cmd: "))
                .map(|command| if command.contains('\\') { unescape(command).into() } else { command.into() })
                .collect()
        }
        Format::Zsh => std::iter::from_fn(|| {
            let line = lines.next()?;
            let timed = line
                .strip_prefix(": ")
                .and_then(|rest| rest.split_once(';'))
                .filter(|(time, _)| time.bytes().all(|byte| b"0123456789:".contains(&byte)));
            let mut command = Cow::from(timed.map_or(line, |(_, command)| command));
            while command.ends_with('\\')
                && let Some(next) = lines.next()
            {
                command.to_mut().pop();
                command.to_mut().extend(["\n", next]);
            }
            Some(command)
        })
        .collect(),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    #[test]
    fn the_last_timed_command_is_whole_and_later_untimed_ones_are_apart() {
        let parsed = |text| parse(text, Format::Bash);
        assert_eq!(parsed("#17\nfor a in b; do\n  c\ndone\n"), ["for a in b; do\n  c\ndone"]);
        assert_eq!(parsed("#17\nls\npwd\n"), ["ls", "pwd"]);
    }

    proptest! {
        #![proptest_config(seeded(300))]

        #[test]
        fn what_each_shell_writes_reads_back(commands in prop::collection::vec("[a-z]([a ;:#ā日\\\\\n]{0,9}[a-z])?", 1..6), ending in "\r?\n") {
            let write = |entry: &dyn Fn(&str) -> String| commands.iter().map(|command| entry(command)).collect::<String>().replace('\n', &ending);
            let fish = write(&|command| format!("- cmd: {}\n  when: 17\n", command.replace('\\', r"\\").replace('\n', r"\n")));
            prop_assert_eq!(&parse(&fish, Format::Fish), &commands);

            let zsh = write(&|command| format!(": 17:0;{}\n", command.replace('\n', "\\\n")));
            let escaped = zsh.bytes().flat_map(|byte| if (0x83..=0xa2).contains(&byte) { vec![0x83, byte ^ 0x20] } else { vec![byte] }).collect();
            let zsh = decode(escaped, Format::Zsh);
            prop_assert_eq!(&parse(&zsh, Format::Zsh), &commands);

            let bash = write(&|command| format!("#1700000000\n{command}\n")) + "#1700000001\n";
            prop_assert_eq!(&parse(&bash, Format::Bash), &commands);
            let untimed = write(&|command| format!("{}\n", command.replace('\n', " ")));
            let lines = commands.iter().map(|command| command.replace('\n', " "));
            let both = untimed + &bash;
            prop_assert_eq!(parse(&both, Format::Bash), lines.chain(commands.clone()).collect::<Vec<_>>());
        }
    }
}
