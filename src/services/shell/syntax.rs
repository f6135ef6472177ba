//! tree-sitter's parser, held to a budget, and its trees in the order in which a shell runs them.

use std::cell::Cell;
use std::ops::ControlFlow;

use tree_sitter::{Node, ParseOptions, ParseState, Parser, Tree};

/// The parser gets its text in pieces, so that going over it again shows in the count of them.
const PIECE: usize = 256;

#[derive(Default)]
pub struct Syntax {
    parser: Option<Parser>,
}

impl Syntax {
    /// `None` when the work is out of all proportion to the length.
    pub fn parse(&mut self, source: &str) -> Option<Tree> {
        let parser = self.parser.get_or_insert_with(|| {
            let mut parser = Parser::new();
            parser.set_language(&tree_sitter_bash::LANGUAGE.into()).expect("the grammar suits the parser");
            parser
        });
        // The grammar's scanner hands code points to C's `isdigit`, which is only defined for bytes.
        // No syntax is outside ASCII, and this keeps every offset.
        let mut ascii: Vec<u8> =
            source.bytes().map(|byte| if matches!(byte, 1..128) { byte } else { b'%' }).collect();
        // It also loses a heredoc that starts with a backslash, as `\connect` does.
        for at in memchr::memmem::find_iter(source.as_bytes(), "\n\\") {
            if ascii.get(at + 2).is_some_and(u8::is_ascii_alphabetic) {
                ascii[at + 1] = b'%';
            }
        }
        let budget = Cell::new(4096 + source.len() / 4);
        let spend = || budget.replace(budget.get().saturating_sub(1)) > 0;
        let mut read = |at: usize, _| match ascii.get(at..) {
            Some(rest) if spend() => &rest[..rest.len().min(PIECE)],
            _ => &[][..],
        };
        let mut progress =
            |_: &ParseState| if spend() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) };
        let options = ParseOptions::new().progress_callback(&mut progress);
        let tree = parser.parse_with_options(&mut read, None, Some(options));
        parser.reset();
        tree.filter(|_| budget.get() > 0)
    }
}

/// Whether the tree says what a shell would do. Besides its errors, the grammar at times runs a command on into
/// the next line, or takes two substitutions in backquotes for one, and either would hide a command.
pub fn is_faithful(root: Node, source: &str) -> bool {
    if root.has_error() || !source.trim_end().contains(['\n', '`']) {
        return !root.has_error();
    }
    let mut pending = vec![root];
    while let Some(node) = pending.pop() {
        let parts = children(node);
        let is_wrong = match node.kind() {
            "``" => true,
            "word" => text(node, source).starts_with('\n'),
            "command"
            | "declaration_command"
            | "unset_command"
            | "file_redirect"
            | "redirected_statement" => {
                let mut gaps =
                    parts.windows(2).filter_map(|pair| source.get(pair[0].end_byte()..pair[1].start_byte()));
                gaps.any(|gap| {
                    gap.split_inclusive('\n').any(|line| line.ends_with('\n') && !line.ends_with("\\\n"))
                })
            }
            _ => false,
        };
        if is_wrong {
            return false;
        }
        pending.extend(parts);
    }
    true
}

pub fn text<'s>(node: Node, source: &'s str) -> &'s str {
    source.get(node.byte_range()).unwrap_or_default()
}

pub fn children(node: Node) -> Vec<Node> {
    if node.child_count() == 0 { Vec::new() } else { node.children(&mut node.walk()).collect() }
}

/// One command of a list or a pipeline.
#[derive(Default)]
pub struct Step<'t> {
    /// Absent for a bare redirection.
    pub body: Option<Node<'t>>,
    pub redirects: Vec<Node<'t>>,
    /// Its output goes to the next step.
    pub is_piped: bool,
    /// `&&` or `||` follows, so a failure is noticed.
    pub is_checked: bool,
}

/// The commands of a statement, in order.
///
/// The grammar hangs a redirection on the whole list before it, and the rest of a line below a heredoc. Reading
/// the leaves in order undoes both, and needs no recursion however long the list is.
pub fn steps(statement: Node) -> Vec<Step> {
    let (mut steps, mut step, mut pending) = (Vec::new(), Step::default(), vec![statement]);
    while let Some(node) = pending.pop() {
        match node.kind() {
            "list" | "pipeline" | "redirected_statement" | "negated_command" => {
                pending.extend(children(node).into_iter().rev());
            }
            operator @ ("|" | "|&" | "&&" | "||") => {
                step.is_piped = matches!(operator, "|" | "|&");
                step.is_checked = !step.is_piped;
                steps.push(std::mem::take(&mut step));
            }
            "file_redirect" | "herestring_redirect" => step.redirects.push(node),
            "heredoc_redirect" => {
                step.redirects.push(node);
                let right = node.child_by_field_name("right");
                pending.extend(children(node).into_iter().rev().filter(|child| {
                    Some(*child) == right
                        || matches!(child.kind(), "pipeline" | "file_redirect" | "&&" | "||")
                }));
            }
            "!" | "comment" => {}
            _ => step.body = Some(node),
        }
    }
    steps.push(step);
    steps
}
