//! Puts secrets into a shell command so that each arrives exactly as it is, whatever characters it holds.
//!
//! The shell's own quoting is undone by quoting. A program that reads its argument as code or as a pattern has
//! rules of its own, so there a secret may hold only characters that mean nothing to it.

use tree_sitter::Node;

use super::restore::{Use, substitute};
use crate::base::text::is_among;
use crate::services::shell::syntax::{self, Syntax, children};

/// They pass their input on as it is.
const COPIERS: &str = "echo printf cat tee sponge dd";
/// They join all their arguments into one script.
const JOINERS: &str = "eval ssh watch";
const INTERPRETERS: &str = "sh bash zsh dash ksh fish su python node deno bun php lua psql mysql mariadb sqlite \
    mongo mongosh redis-cli sqlcmd clickhouse-client jq yq expect osascript pwsh";
/// To these, `/`, `@` and more are syntax even between quotes.
const PATTERN_READERS: &str = "sed gsed perl ruby awk gawk mawk ed ex vim sd";
const SEARCHERS: &str = "grep egrep rg ag";

/// Besides letters and digits: what means nothing to a shell, to other languages, and in a pattern.
const IDLE_IN_SHELL: &str = "_-.+=/:,@%";
const IDLE_IN_CODE: &str = "_-.+=/:,";
const IDLE_IN_PATTERN: &str = "_-.=";

pub struct Placed {
    pub command: String,
    /// One for each mask.
    pub stores: Vec<Store>,
}

/// Where a command may put a secret for good.
#[derive(Clone, Copy, PartialEq)]
pub enum Store {
    Nowhere,
    /// The files that the shell or a known program writes.
    Output,
    /// Those, and the files that its code or patch names.
    NamedFiles,
    /// This file of its folder.
    File(&'static str),
    /// The message of a commit or tag.
    History,
}

#[derive(Clone, Copy, PartialEq)]
enum Quoting {
    Bare,
    Single,
    Double,
    /// `$'...'`
    Escaped,
    Heredoc {
        is_quoted: bool,
    },
    Comment,
    /// Backquotes, `${...}`, or a command that the grammar misreads.
    Unclear,
}

/// Where a mask stands.
struct Position<'a> {
    quoting: Quoting,
    /// The word or heredoc up to the mask, as the program gets it.
    lead: String,
    /// Whether the word is a text with more in it than the mask and a name.
    is_phrase: bool,
    /// The words of its command before it, and those of its whole pipeline, without folders or versions.
    earlier: Vec<&'a str>,
    pipeline: Vec<&'a str>,
    is_first_argument: bool,
}

/// `is_bash` says that `echo` leaves backslashes alone. An error is the reason to refuse the call.
pub fn place(command: &str, uses: &[Use], is_bash: bool) -> Result<Placed, String> {
    // A `#` would start a comment, and this keeps every offset.
    let blank = substitute(command, uses, |each| "%".repeat(each.range.len()));
    let tree = Syntax::default().parse(&blank).filter(|tree| syntax::is_faithful(tree.root_node(), &blank));
    let (mut texts, mut stores) = (Vec::new(), Vec::new());
    for each in uses {
        let position = Position::of(tree.as_ref().map(|tree| tree.root_node()), &blank, each);
        let mask = &command[each.range.clone()];
        let text = match position.quoting {
            Quoting::Comment => Ok(mask.into()),
            _ => position
                .for_program(&each.value, is_bash)
                .and_then(|value| position.for_shell(&value, &blank[..each.range.start])),
        };
        texts.push(text.map_err(|cause| {
            format!(
                "The secret behind `{mask}` cannot be passed exactly there: {cause}. Give the mask as an argument \
                or a variable of its own, in single quotes, or change the file with a file tool"
            )
        })?);
        stores.push(position.store(&blank));
    }
    let mut texts = texts.into_iter();
    Ok(Placed { command: substitute(command, uses, |_| texts.next().unwrap_or_default()), stores })
}

/// The same for a tool's argument that is code in a language that we do not know.
pub fn check_in_code(text: &str, used: &Use) -> Result<(), String> {
    let mask = &text[used.range.clone()];
    let line = text[..used.range.start].rsplit('\n').next().unwrap_or_default();
    (is_safe_in_code(&used.value, open_quote(line))).then_some(()).ok_or_else(|| {
        format!("The secret behind `{mask}` cannot be passed exactly there: it holds characters that are syntax in code")
    })
}

fn is_idle(value: &str, idle: &str) -> bool {
    value.chars().all(|c| c.is_alphanumeric() || idle.contains(c))
}

fn is_safe_in_code(value: &str, quote: Option<char>) -> bool {
    match quote {
        Some('\'') => !value.contains(['\'', '\\', '{', '}', '%']),
        Some(_) => !value.contains(['"', '\\', '$', '`', '{', '}', '%']),
        None => is_idle(value, IDLE_IN_CODE),
    }
}

fn escape(value: &str, special: &[char]) -> String {
    super::text::backslashed(value, |c| special.contains(&c))
}

impl<'a> Position<'a> {
    fn of(root: Option<Node>, source: &'a str, used: &Use) -> Self {
        let Some(leaf) =
            root.and_then(|root| root.descendant_for_byte_range(used.range.start, used.range.end))
        else {
            let words: Vec<&str> = source.split_ascii_whitespace().map(program_name).collect();
            let (lead, earlier) = (String::new(), words.clone());
            let quoting = Quoting::Unclear;
            return Self {
                quoting,
                lead,
                is_phrase: true,
                earlier,
                pipeline: words,
                is_first_argument: true,
            };
        };
        let ancestors: Vec<Node> = std::iter::successors(Some(leaf), Node::parent).collect();
        let is_in_word = |node: &&Node| {
            is_among(node.kind(), "word raw_string string string_content ansi_c_string concatenation")
                || is_among(node.kind(), "heredoc_body heredoc_content")
        };
        let word = *ancestors.iter().take_while(is_in_word).last().unwrap_or(&leaf);
        let quoting = quoting(&ancestors, source, used.range.start);
        let as_read = |text: &str| match quoting {
            Quoting::Heredoc { .. } => text.into(),
            _ => unquote(text),
        };
        let is_statement = |node: &&Node| !is_among(node.kind(), "list program compound_statement do_group");
        let pipeline = ancestors.iter().take_while(is_statement).last().map(|node| words(*node, source));
        let command = ancestors.iter().find(|node| is_among(node.kind(), "command redirected_statement"));
        let mut earlier = command.map(|node| words(*node, source)).unwrap_or_default();
        earlier.retain(|(start, _)| *start < word.start_byte());
        let is_operand = |node: &Node| !is_among(syntax::text(*node, source), "--");
        let previous = std::iter::successors(word.prev_sibling(), Node::prev_sibling).find(is_operand);
        Self {
            quoting,
            lead: as_read(&source[word.start_byte().min(used.range.start)..used.range.start]),
            is_phrase: as_read(syntax::text(word, source))
                .trim()
                .contains(|c: char| c.is_whitespace() || "'\"(){};".contains(c)),
            earlier: earlier.into_iter().map(|(_, word)| word).collect(),
            pipeline: pipeline.unwrap_or_default().into_iter().map(|(_, word)| word).collect(),
            is_first_argument: previous.is_some_and(|node| node.kind() == "command_name"),
        }
    }

    fn follows(&self, programs: &str) -> Option<&str> {
        self.earlier.iter().copied().find(|word| is_among(word, programs))
    }

    fn has_flag(&self, letter: char) -> bool {
        self.earlier
            .iter()
            .any(|word| word.starts_with('-') && !word.starts_with("--") && word.contains(letter))
    }

    /// `curl -H "Authorization: ..." > out.json` uses a secret, and does not store it.
    fn store(&self, command: &str) -> Store {
        let runs = |program: &str, actions: &str| {
            self.pipeline.contains(&program) && self.pipeline.iter().any(|word| is_among(word, actions))
        };
        let has = |programs: &str| self.pipeline.iter().any(|word| is_among(word, programs));
        let saves = ["write", "dump", "save", "append", "put_contents", ">"]
            .iter()
            .any(|verb| command.contains(verb));
        if self.quoting == Quoting::Comment {
            Store::Nowhere
        } else if runs("git", "commit tag notes") {
            Store::History
        } else if runs("npm", "pkg") || runs("pnpm", "pkg") {
            Store::File("package.json")
        } else if runs("git", "apply am")
            || has("patch")
            || saves && has("python node deno bun php ruby perl lua") && self.is_phrase
        {
            Store::NamedFiles
        } else if self.earlier.is_empty()
            || [COPIERS, PATTERN_READERS, "sh bash python node jq yq envsubst"]
                .iter()
                .any(|list| self.follows(list).is_some())
        {
            Store::Output
        } else {
            Store::Nowhere
        }
    }

    /// The value as the program must get it.
    fn for_program(&self, value: &str, is_bash: bool) -> Result<String, String> {
        let checked = |is_safe: bool, program: &str| match is_safe {
            true => Ok(value.into()),
            false => Err(format!("it holds characters that {program} would read as syntax")),
        };
        let is_argument = !matches!(self.quoting, Quoting::Heredoc { .. });
        let is_reader =
            |word: &&str| [JOINERS, INTERPRETERS, PATTERN_READERS].iter().any(|list| is_among(word, list));
        let inner = self.lead.split(|c: char| c.is_whitespace() || ";|&(".contains(c)).map(program_name);
        let inner = inner.filter(|word| is_reader(word) || is_among(word, SEARCHERS) || *word == "printf");
        let readers: Vec<&str> = self.pipeline.iter().copied().filter(is_reader).collect();
        if let Some(program) = self.follows(PATTERN_READERS).filter(|_| is_argument) {
            return match replacement_delimiter(&self.lead)
                .filter(|_| program.ends_with("sed") && readers.len() == 1)
            {
                Some(delimiter) => Ok(escape(value, &['\\', '&', delimiter])),
                None => checked(is_idle(value, IDLE_IN_PATTERN), program),
            };
        }
        if let Some(program) = readers.first().filter(|_| self.is_phrase || self.follows(JOINERS).is_some()) {
            let is_nested = readers.len() + inner.count() > 1 || is_among(program, PATTERN_READERS);
            let is_safe = match is_nested {
                true => is_idle(value, IDLE_IN_PATTERN),
                false => is_safe_in_code(value, open_quote(&self.lead)),
            };
            checked(is_safe, program)?;
        }
        if let Some(program) = self.follows(SEARCHERS).filter(|_| is_argument) {
            let is_fixed = self.has_flag('F') || self.follows("--fixed-strings").is_some();
            return checked(is_fixed || !value.contains(|c| r"\[]*^$+?(){}|".contains(c)), program);
        }
        match self.follows(COPIERS) {
            Some("printf") if self.is_first_argument => Ok(escape(value, &['\\']).replace('%', "%%")),
            Some("echo") => checked(!value.contains('\\') || is_bash && !self.has_flag('e'), "echo"),
            Some(_) => Ok(value.into()),
            // A string inside the argument, as in a JSON body.
            None => checked(
                open_quote(&self.lead).is_none_or(|quote| !value.contains([quote, '\\'])),
                "the program",
            ),
        }
    }

    /// The text that makes the shell produce `value`, after the text `before`.
    fn for_shell(&self, value: &str, before: &str) -> Result<String, String> {
        let is_literal = matches!(self.quoting, Quoting::Single | Quoting::Heredoc { is_quoted: true });
        let is_escaped = (before.len() - before.trim_end_matches('\\').len()) % 2 == 1;
        let stem = before.trim_end_matches(|c: char| c.is_ascii_alphanumeric() || c == '_');
        let follows_variable = stem.ends_with('$') && !stem.ends_with("\\$");
        if !is_literal && (is_escaped || follows_variable && stem.len() == before.len()) {
            return Err("the character before it would change it".into());
        }
        Ok(match self.quoting {
            Quoting::Bare => format!("'{}'", value.replace('\'', r"'\''")),
            Quoting::Single => value.replace('\'', r"'\''"),
            Quoting::Double => format!("\"\"{}", escape(value, &['\\', '$', '`', '"'])),
            Quoting::Escaped => escape(value, &['\\', '\'']),
            Quoting::Heredoc { is_quoted: true } => value.into(),
            Quoting::Heredoc { is_quoted: false } if !follows_variable => escape(value, &['\\', '$', '`']),
            _ if is_idle(value, IDLE_IN_SHELL) && !follows_variable => value.into(),
            _ => return Err("it needs quotes, and how the shell reads that place is not certain".into()),
        })
    }
}

/// `ancestors` starts with the node that holds the mask.
fn quoting(ancestors: &[Node], source: &str, at: usize) -> Quoting {
    let is_unclear = |node: &Node| {
        is_among(node.kind(), "expansion arithmetic_expansion subscript translated_string")
            || node.kind() == "command_substitution" && syntax::text(*node, source).starts_with('`')
    };
    if ancestors.iter().any(is_unclear) {
        return Quoting::Unclear;
    }
    match ancestors[0].kind() {
        "word" => Quoting::Bare,
        "raw_string" => Quoting::Single,
        "string" | "string_content" => Quoting::Double,
        "ansi_c_string" => Quoting::Escaped,
        "comment" => Quoting::Comment,
        "heredoc_body" | "heredoc_content" => {
            let heredoc = ancestors.iter().find(|node| node.kind() == "heredoc_redirect");
            let start = heredoc
                .and_then(|node| children(*node).into_iter().find(|part| part.kind() == "heredoc_start"));
            let Some(start) = start else { return Quoting::Unclear };
            let is_quoted = syntax::text(start, source).contains(['\'', '"', '\\']);
            // The grammar overlooks some substitutions in a heredoc.
            let lead = &source[start.end_byte()..at];
            let is_open = |open: &str, close: char| {
                lead.rsplit_once(open).is_some_and(|(_, rest)| !rest.contains(close))
            };
            let is_inside = is_open("$(", ')') || is_open("${", '}') || lead.matches('`').count() % 2 == 1;
            if is_inside && !is_quoted { Quoting::Unclear } else { Quoting::Heredoc { is_quoted } }
        }
        _ => Quoting::Unclear,
    }
}

/// The unquoted words of a statement, and where each starts. The grammar hangs a redirection on the whole list
/// before it, of which only the last command is meant.
fn words<'a>(statement: Node, source: &'a str) -> Vec<(usize, &'a str)> {
    let (mut words, mut pending) = (Vec::new(), vec![statement]);
    while let Some(node) = pending.pop() {
        match node.kind() {
            "word" => words.push((node.start_byte(), program_name(syntax::text(node, source)))),
            "list" => pending.extend(children(node).pop()),
            "file_redirect" | "variable_assignment" => {}
            _ => pending.extend(children(node).into_iter().rev()),
        }
    }
    words
}

fn program_name(word: &str) -> &str {
    word.rsplit('/').next().unwrap_or(word).trim_end_matches(|c: char| c.is_ascii_digit() || c == '.')
}

/// A word, or the start of one, without the shell's quotes.
fn unquote(word: &str) -> String {
    ["", "'", "\""]
        .iter()
        .find_map(|close| shlex::split(&format!("{word}{close}")))
        .unwrap_or_default()
        .join(" ")
}

/// The quote of the string that `text` ends in.
fn open_quote(text: &str) -> Option<char> {
    let (mut open, mut chars) = (None, text.chars());
    while let Some(c) = chars.next() {
        match (c, open) {
            ('\\', _) => drop(chars.next()),
            ('\'' | '"', None) => open = Some(c),
            _ if open == Some(c) => open = None,
            _ => {}
        }
    }
    open
}

/// The delimiter of sed's `s` command, if `script` ends in that command's replacement.
fn replacement_delimiter(script: &str) -> Option<char> {
    let ends_in_replacement = |command: &str| {
        let mut chars = command.strip_prefix('s')?.chars();
        let delimiter = chars.next().filter(|&c| c.is_ascii_punctuation() && c != '\\' && c != '&')?;
        let mut count = 0;
        while let Some(c) = chars.next() {
            count += usize::from(c == delimiter);
            if c == '\\' {
                chars.next()?;
            }
        }
        (count == 1).then_some(delimiter)
    };
    // Only a script's one command, or the last after simple ones, is read.
    let last = script.rsplit([';', '\n']).next().unwrap_or_default();
    let commands = [script, last].map(str::trim_start);
    commands.into_iter().find_map(ends_in_replacement)
}
