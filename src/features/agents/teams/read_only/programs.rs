//! The programs that only read, and the options with which some of them would do more.

use std::slice;
use std::sync::LazyLock;

use regex::Regex;

use super::Word;
use crate::base::text::is_among;
use crate::services::shell::options::Options;
use crate::services::shell::{GIT_READERS, READERS};

const FIND_OPTIONS: &str = "-H -L -P -a -and -atime -ctime -depth -empty -executable -false -group -iname -ipath \
    -iregex -iwholename -links -lname -ls -maxdepth -mindepth -mmin -mtime -name -newer -newermt -not -o -or -path \
    -perm -print -print0 -printf -prune -quit -readable -regex -regextype -size -true -type -user -wholename -xdev";
const DATE_OPTIONS: &str = "-u --utc --universal -R --rfc-email --rfc-3339 --iso-8601 -I -Idate -Ihours -Iminutes \
    -Iseconds -Ins --date --reference";
/// They say where `git config` looks and how it prints.
const GIT_CONFIG_OPTIONS: &str =
    "--global --local --system --worktree --show-origin --show-scope --name-only --bool --int";
/// Any of these puts `git branch` and `git tag` in their listing mode.
const GIT_FILTERS: &str = "--list --contains --no-contains --merged --no-merged --points-at";
const GIT_LISTING: &str =
    "-a --all -r --remotes -v -vv --verbose --show-current --no-color -n -l --sort --format";

pub fn judge(words: &[Word]) -> Result<(), String> {
    let [name, rest @ ..] = words else { return Ok(()) };
    let (name, args) = (name.text.as_str(), Vec::from_iter(rest.iter().map(|word| word.text.clone())));
    if is_among(name, READERS) {
        return Ok(());
    }
    let refuse = |options| first_of(&args, options).map_or(Ok(()), |arg| Err(arg.to_owned()));
    let verdict = match name {
        "git" => git(&args),
        "rg" => refuse("--pre --hostname-bin -z --search-zip"),
        "sort" => refuse("-o --output -T --temporary-directory --compress-program"),
        "tree" => refuse("-o -R"),
        "file" => refuse("-C --compile -z -Z --uncompress --uncompress-noreport -p --preserve-date"),
        "find" => only(&args, |arg| {
            let is_amount = |rest: &str| rest.starts_with(|c: char| c.is_ascii_digit());
            arg.strip_prefix('-').is_none_or(is_amount) || is_among(arg, FIND_OPTIONS)
        }),
        // Its second operand is written.
        "uniq" => match Options::leading(&args, "-f -s -w").1 {
            [_, second, ..] => Err(second.clone()),
            _ => only_if(rest.iter().all(|word| word.wildcard.is_none()), &args),
        },
        "sed" => sed(&args),
        "date" => only_if(rest.iter().all(|word| word.wildcard.is_none()), &args).and_then(|()| date(&args)),
        _ => {
            return Err(format!(
                "`{name}` is not known to only read. You have git, rg, find, sort, uniq, tree, file, date, `sed -n 1,9p` and {READERS}"
            ));
        }
    };
    verdict.map_err(|part| format!("with `{part}`, {name} could do more than read"))?;
    // A file can be called `--output=x`.
    match rest.iter().find(|word| word.wildcard.is_some_and(|at| at == 0 || word.text.starts_with('-'))) {
        Some(word) => {
            Err(format!("`{}` could turn into an option; quote it, or start it with ./", word.text))
        }
        None => Ok(()),
    }
}

/// Each argument is read by itself, since `--` ends the options only where it is not another's value.
fn first_of<'a>(args: &'a [String], options: &str) -> Option<&'a str> {
    args.iter()
        .find(|arg| Options::parse(slice::from_ref(*arg), "").abbreviated().has(options))
        .map(String::as_str)
}

fn only(args: &[String], is_allowed: impl Fn(&str) -> bool) -> Result<(), String> {
    args.iter().find(|arg| !is_allowed(arg)).map_or(Ok(()), |arg| Err(arg.clone()))
}

fn only_if(is_allowed: bool, args: &[String]) -> Result<(), String> {
    if is_allowed { Ok(()) } else { Err(args.join(" ")) }
}

/// Only as a way to print ranges of lines.
fn sed(args: &[String]) -> Result<(), String> {
    static RANGES: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"^(([0-9]+|\$)(,([0-9]+|\$))?p;? *)+$").expect("it is valid"));
    match args {
        [quiet, script, files @ ..] if quiet == "-n" && RANGES.is_match(script) => {
            only(files, |file| !file.starts_with('-'))
        }
        _ => only_if(false, args),
    }
}

/// `-s` sets the clock, and so does an operand that is not a format.
fn date(args: &[String]) -> Result<(), String> {
    let mut rest = args.iter();
    while let Some(arg) = rest.next() {
        let name = arg.split('=').next().unwrap_or_default();
        if is_among(arg, "-d --date -r --reference") {
            rest.next();
        } else if !(arg.starts_with('+') || is_among(name, DATE_OPTIONS)) {
            return Err(arg.clone());
        }
    }
    Ok(())
}

fn git(mut args: &[String]) -> Result<(), String> {
    let (verb, args) = loop {
        args = match args {
            [option, folder, rest @ ..] if option == "-C" && !folder.contains(['*', '?', '[']) => rest,
            [option, rest @ ..] if is_among(option, "--no-pager -P --no-optional-locks --version") => rest,
            [verb, rest @ ..] => break (verb.as_str(), rest),
            [] => return Ok(()),
        };
    };
    let unsafe_here = if verb == "grep" {
        "--help --output -O --open-files-in-pager"
    } else {
        "--help --output --ext-diff"
    };
    first_of(args, unsafe_here).map_or(Ok(()), |arg| Err(arg.to_owned()))?;
    let (first, rest) = args.split_first().map_or(("", args), |(first, rest)| (first.as_str(), rest));
    let reads = match verb {
        "branch" | "tag" => {
            let name = |arg: &str| arg.split('=').next().unwrap_or_default().to_owned();
            only(args, |arg| {
                !arg.starts_with('-')
                    || [GIT_FILTERS, GIT_LISTING].iter().any(|list| is_among(&name(arg), list))
            })?;
            let options = Options::parse(args, "--sort --format");
            let has_wildcard = args.iter().any(|arg| arg.contains(['*', '?', '[']));
            (options.operands.is_empty() && !has_wildcard)
                || options.has(GIT_FILTERS)
                || (verb == "tag" && options.has("-l"))
        }
        "remote" => {
            first == "get-url" || (rest.is_empty() && (args.is_empty() || is_among(first, "-v --verbose")))
        }
        "stash" => is_among(first, "list show"),
        "worktree" => first == "list",
        "reflog" => args.is_empty() || first == "show",
        "config" => {
            let mut words = args.iter().skip_while(|arg| is_among(arg, GIT_CONFIG_OPTIONS));
            let (first, mut rest) = (words.next().map_or("", String::as_str), words.peekable());
            // A key alone is read. With anything after it, it is set.
            let is_key = first.contains('.') && !first.starts_with('-') && !first.contains(['*', '?', '[']);
            (is_key && rest.peek().is_none())
                || (is_among(first, "get list --get --get-all --get-regexp --list -l")
                    && rest.all(|arg| !arg.starts_with('-') || is_among(arg, GIT_CONFIG_OPTIONS)))
        }
        _ => is_among(verb, GIT_READERS),
    };
    if reads { Ok(()) } else { Err([&[verb.to_owned()], args].concat().join(" ")) }
}
