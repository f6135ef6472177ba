//! The shell of a read-only agent, which runs only what is known to change nothing.
//!
//! A command must be plain words, so that what is judged is what the program gets.

mod programs;
#[cfg(test)]
mod tests;

use std::sync::LazyLock;

use regex::Regex;
use tree_sitter::Node;

use crate::api::pipeline::{CallContext, PendingCall, Phase, Step};
use crate::services::shell::syntax::{self, Syntax, children};

const NOT_PLAIN: &str = "it is not made of plain words, joined by `|`, `&&`, `||` and `;`. There are no variables, \
    substitutions, loops or comments; put a `$` in single quotes";

pub struct OnlyReading;

impl Step for OnlyReading {
    fn phases(&self) -> &'static [Phase] {
        &[Phase::Role]
    }

    fn before(&self, _: Phase, pending: &mut PendingCall, _: &CallContext) -> Result<(), String> {
        // What runs must be what is judged here.
        pending.is_fixed = true;
        let call = &pending.call;
        let verdict =
            if call.tool_name == "bash" { judge(call.bash_command().unwrap_or("$")) } else { Ok(()) };
        verdict.map_err(|cause| format!("You are read-only, so this command is refused: {cause}."))
    }
}

/// An argument, as the program gets it.
#[derive(Default)]
struct Word {
    text: String,
    /// Where its first wildcard is, if the shell will put names of files in its place.
    wildcard: Option<usize>,
}

fn judge(command: &str) -> Result<(), String> {
    let is_odd = |c: char| c.is_control() && c != '\n' && c != '\t';
    let tree = Syntax::default().parse(command).filter(|tree| syntax::is_faithful(tree.root_node(), command));
    let tree = tree.filter(|_| !command.contains(is_odd) && !command.contains("\\\n")).ok_or(NOT_PLAIN)?;
    let (mut pending, mut end) = (vec![tree.root_node()], 0);
    // The grammar passes over more than a shell does.
    let is_blank =
        |gap: Option<&str>| gap.is_some_and(|gap| gap.bytes().all(|byte| b" \t\n".contains(&byte)));
    while let Some(node) = pending.pop() {
        match node.kind() {
            "program" | "list" | "pipeline" | "redirected_statement" => {
                pending.extend(children(node).into_iter().rev());
                continue;
            }
            _ if !is_blank(command.get(end..node.start_byte())) => return Err(NOT_PLAIN.into()),
            "|" | "|&" | "&&" | "||" | ";" => {}
            "file_redirect" => judge_redirect(node, command)?,
            "command" => programs::judge(&words(node, command).ok_or(NOT_PLAIN)?)?,
            _ => return Err(NOT_PLAIN.into()),
        }
        end = node.end_byte();
    }
    if is_blank(command.get(end..)) { Ok(()) } else { Err(NOT_PLAIN.into()) }
}

fn judge_redirect(node: Node, command: &str) -> Result<(), String> {
    static HARMLESS: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^([12&]?>>? */dev/null|[12]?>&[12]|< *[A-Za-z0-9_.][A-Za-z0-9_./-]*)$")
            .expect("it is valid")
    });
    let (redirect, next) = (syntax::text(node, command), command.as_bytes().get(node.end_byte()));
    match HARMLESS.is_match(redirect) && next.is_none_or(|next| b" \t\n;|&".contains(next)) {
        true => Ok(()),
        false => {
            Err(format!("`{redirect}` could write; output can only go to /dev/null, after the last argument"))
        }
    }
}

/// `None` unless the command is only words, with a space between each two.
fn words(node: Node, command: &str) -> Option<Vec<Word>> {
    let parts = children(node);
    let is_apart = |pair: &[Node]| {
        let gap = command.get(pair[0].end_byte()..pair[1].start_byte());
        gap.is_some_and(|gap| !gap.is_empty() && gap.bytes().all(|byte| byte == b' ' || byte == b'\t'))
    };
    parts.windows(2).all(is_apart).then_some(())?;
    parts.into_iter().map(|part| unquote(syntax::text(part, command))).collect()
}

/// `None` if the shell would do more with it than take off its quotes and match file names.
fn unquote(written: &str) -> Option<Word> {
    let (mut word, mut rest, mut quote) = (Word::default(), written.chars().peekable(), None);
    let has_list = written.contains(',') || written.contains("..");
    while let Some(c) = rest.next() {
        match (quote, c) {
            (Some(open), _) if c == open => quote = None,
            (Some('\''), _) => word.text.push(c),
            (None, '\'' | '"') => quote = Some(c),
            (None, '\\') => word.text.push(rest.next()?),
            (Some(_), '\\') => word.text.push(rest.next_if(|next| "$`\"\\".contains(*next)).unwrap_or(c)),
            // As in the pattern "a$" or "a$|b".
            (Some(_), '$') if matches!(rest.peek(), Some('"' | '|')) => word.text.push(c),
            (_, '$' | '`') | (None, '(' | ')' | '<' | '>' | '|' | '&' | ';' | ' ' | '\t' | '\n') => {
                return None;
            }
            (None, '#') if word.text.is_empty() => return None,
            // As in HEAD@{2}, but not {a,b} or {1..3}.
            (None, '{') if has_list && !(word.text.ends_with(['@', '^']) && is_plain_brace(rest.clone())) => {
                return None;
            }
            (None, '*' | '?' | '[') => {
                word.wildcard.get_or_insert(word.text.len());
                word.text.push(c);
            }
            _ => word.text.push(c),
        }
    }
    (quote.is_none() && !written.is_empty()).then_some(word)
}

/// Whether what follows a `{` is one word and a `}`, with no comma later that bash would go on to.
fn is_plain_brace(rest: impl Iterator<Item = char>) -> bool {
    let rest: String = rest.collect();
    rest.split_once('}').is_some_and(|(inside, after)| {
        !inside.is_empty() && inside.chars().all(|c| c.is_ascii_alphanumeric()) && !after.contains([',', '}'])
    })
}
