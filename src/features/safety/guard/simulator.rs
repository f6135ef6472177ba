//! Follows a script's statements as a shell would, through every branch, and runs nothing.
//!
//! Each statement takes the text on its standard input and returns the text that it prints, as far as either
//! is known.

use std::path::Path;
use std::rc::Rc;

use foldhash::HashMap;
use tree_sitter::Node;

use super::files::FileLog;
use super::notes::Notes;
use super::places::Map;
use super::rules::{Findings, Id};
use super::scope::{Position, Variables};
use super::syntax::{self, Step, Syntax, children, text};
use super::word::{self, BREAK, SECRET};
use super::{salvage, secrets};

pub const LONGEST: usize = 1 << 20;
pub const DEEPEST: usize = 64;
/// Fuel is counted in bytes handled. Loops and functions go over the same text again, and this bounds them.
const FUEL: usize = 1 << 20;
const FUEL_PER_BYTE: usize = 64;
const FUEL_PER_STEP: usize = 32;

pub struct Simulator<'a> {
    pub map: &'a Map,
    pub findings: Findings,
    /// Kept only when the files are asked for.
    pub log: Option<FileLog>,
    pub notes: Notes,
    pub position: Position,
    pub variables: Variables,
    /// What `pushd` left.
    pub directories: Vec<Option<Rc<Path>>>,
    /// Whether a program has run, which may have made a folder that is not there yet.
    pub has_run_programs: bool,
    /// Whether `&&` or `||` follows the present command.
    pub is_checked: bool,
    syntax: &'a mut Syntax,
    functions: HashMap<String, Rc<str>>,
    depth: usize,
    fuel: usize,
}

/// What the redirections of one command come to.
#[derive(Default)]
struct Streams {
    input: Option<String>,
    /// The grammar takes the words after a redirection for more of its targets.
    arguments: Vec<String>,
    /// The file that takes the output.
    output: Option<String>,
    is_sent: bool,
}

impl<'a> Simulator<'a> {
    pub fn new(map: &'a Map, syntax: &'a mut Syntax, cwd: &Path) -> Self {
        Self {
            map,
            findings: Findings::default(),
            log: None,
            notes: Notes::default(),
            position: Position { cwd: Some(cwd.into()), ..Position::default() },
            variables: Variables::default(),
            directories: Vec::new(),
            has_run_programs: false,
            is_checked: false,
            syntax,
            functions: HashMap::default(),
            depth: 0,
            fuel: FUEL,
        }
    }

    pub fn act_out(&mut self, command: &str) {
        if command.len() > LONGEST {
            return self.findings.add(Id::TooComplex);
        }
        self.fuel += command.len() * FUEL_PER_BYTE;
        self.script(command, "");
    }

    /// Whether there was fuel left.
    pub fn spend(&mut self, amount: usize) -> bool {
        self.fuel = self.fuel.saturating_sub(amount);
        self.findings.add_if(self.fuel == 0, Id::TooComplex);
        self.fuel > 0
    }

    /// All recursion passes through here, so the stack stays shallow.
    pub fn nested<T: Default>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        if self.depth == DEEPEST || !self.spend(FUEL_PER_STEP) {
            self.findings.add(Id::TooComplex);
            return T::default();
        }
        self.depth += 1;
        let result = work(self);
        self.depth -= 1;
        result
    }

    pub fn subshell<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        let (position, mark) = (self.position.clone(), self.variables.mark());
        let result = work(self);
        self.position = position;
        self.variables.undo_to(mark);
        result
    }

    pub fn script(&mut self, source: &str, input: &str) -> String {
        self.well_formed(source, input).unwrap_or_else(|| {
            salvage::act_out(self, source);
            word::unknown()
        })
    }

    /// `None`, with nothing judged, when the grammar fails at `source`.
    pub fn well_formed(&mut self, source: &str, input: &str) -> Option<String> {
        if !self.spend(source.len()) {
            return Some(String::new());
        }
        let Some(tree) = self.syntax.parse(source) else {
            self.findings.add(Id::TooComplex);
            return Some(String::new());
        };
        let root = tree.root_node();
        syntax::is_faithful(root, source).then(|| self.block(root, source, input))
    }

    /// Any node that only holds statements, or words in which statements may hide.
    pub fn block(&mut self, node: Node, source: &str, input: &str) -> String {
        self.nested(|sim| {
            let parts = children(node).into_iter().filter(|child| child.is_named());
            parts.map(|part| sim.statement(part, source, input)).collect()
        })
    }

    fn statement(&mut self, node: Node, source: &str, input: &str) -> String {
        let (mut printed, mut pipe) = (String::new(), None::<String>);
        for step in syntax::steps(node) {
            let piped = pipe.take();
            let input = piped.as_deref().unwrap_or(input);
            if !self.spend(FUEL_PER_STEP + input.len()) {
                break;
            }
            let output = if step.is_piped || piped.is_some() {
                self.subshell(|sim| sim.step(&step, source, input))
            } else {
                self.step(&step, source, input)
            };
            if step.is_piped {
                pipe = Some(output);
            } else {
                printed.push_str(&output);
                self.notes.piped.clear();
            }
        }
        printed
    }

    fn step(&mut self, step: &Step, source: &str, input: &str) -> String {
        let mut streams = Streams::default();
        step.redirects.iter().for_each(|&redirect| self.redirect(redirect, source, &mut streams));
        let output = match step.body {
            Some(body) if body.kind() == "command" => {
                self.command(body, source, input, step.is_checked, &mut streams)
            }
            Some(body) => self.compound(body, source, streams.input.as_deref().unwrap_or(input)),
            None => streams.input.take().unwrap_or_default(),
        };
        self.findings.add_if(streams.is_sent && output.contains(SECRET), Id::SendSecrets);
        let Some(file) = streams.output else { return output };
        self.note_text(&file, output);
        String::new()
    }

    fn compound(&mut self, node: Node, source: &str, input: &str) -> String {
        match node.kind() {
            "subshell" | "command_substitution" | "process_substitution" => {
                return self.subshell(|sim| sim.block(node, source, input));
            }
            "for_statement" => return self.for_loop(node, source, input),
            "variable_assignment" => self.assign(node, source),
            "function_definition" => self.define(node, source),
            "unset_command" => {
                let names = children(node).into_iter().skip(1);
                names.for_each(|name| self.variables.set(text(name, source), word::UNSET.into()));
            }
            _ if node.child_count() == 0 => {}
            _ => return self.block(node, source, input),
        }
        String::new()
    }

    fn command(
        &mut self,
        node: Node,
        source: &str,
        input: &str,
        is_checked: bool,
        streams: &mut Streams,
    ) -> String {
        let (mut assignments, mut words) = (Vec::new(), Vec::new());
        for child in children(node) {
            match child.kind() {
                "variable_assignment" => assignments.push(child),
                "file_redirect" | "herestring_redirect" => {
                    self.redirect(child, source, streams);
                }
                "subshell" => drop(self.compound(child, source, input)),
                _ => words.push(child),
            }
        }
        let mut argv = self.arguments(&words, source);
        argv.append(&mut streams.arguments);
        let input = streams.input.as_deref().unwrap_or(input);
        self.is_checked = is_checked;
        if assignments.is_empty() {
            return self.call(&argv, input);
        }
        let mark = self.variables.mark();
        assignments.into_iter().for_each(|assignment| self.assign(assignment, source));
        let output = self.call(&argv, input);
        self.variables.undo_to(mark);
        output
    }

    fn call(&mut self, argv: &[String], input: &str) -> String {
        // While it runs a function is off the table, so recursion is followed once.
        let Some((name, body)) = argv.first().and_then(|name| self.functions.remove_entry(name)) else {
            return self.run(argv, input);
        };
        let outer = std::mem::replace(&mut self.position.arguments, argv[1..].into());
        let output = self.script(&body, input);
        self.position.arguments = outer;
        self.functions.insert(name, body);
        output
    }

    fn define(&mut self, node: Node, source: &str) {
        let [name, body] = ["name", "body"].map(|field| node.child_by_field_name(field));
        let Some((name, body)) = name.zip(body) else { return };
        let (name, body) = (text(name, source), text(body, source));
        self.findings.add_if(is_fork_bomb(name, body), Id::ForkBomb);
        self.functions.insert(name.into(), body.into());
    }

    fn assign(&mut self, node: Node, source: &str) {
        let Some(name) = node.child_by_field_name("name") else { return };
        let name = text(name, source);
        let mut value = match node.child_by_field_name("value") {
            Some(array) if array.kind() == "array" => {
                let items: Vec<Node> = children(array).into_iter().filter(|item| item.is_named()).collect();
                self.arguments(&items, source).iter().flat_map(|item| item.chars().chain([BREAK])).collect()
            }
            Some(value) => self.value(value, source),
            None => String::new(),
        };
        if node.child(1).is_some_and(|operator| operator.kind() == "+=") {
            value.insert_str(0, self.variables.get(name).unwrap_or_default());
            self.spend(value.len());
        }
        self.variables.set(name, value);
    }

    fn for_loop(&mut self, node: Node, source: &str, input: &str) -> String {
        let [name, body] = ["variable", "body"].map(|field| node.child_by_field_name(field));
        let Some((name, body)) = name.zip(body) else { return String::new() };
        let words: Vec<Node> = node.children_by_field_name("value", &mut node.walk()).collect();
        let mut values =
            if words.is_empty() { self.position.arguments.to_vec() } else { self.arguments(&words, source) };
        if values.is_empty() {
            values.push(word::unknown());
        }
        // A body with a condition acts on only some of what `*` matches.
        let is_choosy = can_branch(text(body, source));
        let turn = |mut value: String| {
            if is_choosy && word::is_everything(word::basename(&value)) {
                value.insert(value.trim_end_matches('/').len(), word::UNKNOWN);
            }
            self.variables.set(text(name, source), value);
            self.block(body, source, input)
        };
        values.into_iter().map(turn).collect()
    }

    fn redirect(&mut self, node: Node, source: &str, streams: &mut Streams) {
        let parts = children(node);
        let Some(at) = parts.iter().position(|part| !part.is_named()) else { return };
        let (operator, words) = (parts[at].kind(), &parts[at + 1..]);
        if matches!(operator, "<<" | "<<-") {
            let words: Vec<Node> = node.children_by_field_name("argument", &mut node.walk()).collect();
            streams.arguments.extend(self.arguments(&words, source));
            streams.input = Some(self.heredoc(&parts, source));
            return;
        }
        let mut words = self.arguments(words, source).into_iter();
        let target = if operator.ends_with('-') { None } else { words.next() };
        streams.arguments.extend(words);
        let Some(target) = target else { return };
        match operator {
            "<<<" => streams.input = Some(target),
            "<" => {
                self.log_named(&target);
                self.note_piped(&target);
                streams.input = Some(secrets::contents(&target).into());
            }
            "<&" | ">&" if target.bytes().all(|byte| byte.is_ascii_digit()) => {}
            _ => {
                let socket = target.strip_prefix("/dev/tcp/").or_else(|| target.strip_prefix("/dev/udp/"));
                streams.is_sent |= socket.is_some_and(|address| !secrets::is_loopback(address));
                if operator.ends_with(">>") {
                    self.append_to(&target)
                } else {
                    self.write(&target)
                }
                if at == 0 || text(parts[0], source) == "1" {
                    streams.output = Some(target);
                }
            }
        }
    }
}

/// A function that calls itself in a new process, with nothing that could ever stop it.
fn is_fork_bomb(name: &str, body: &str) -> bool {
    body.contains(['|', '&']) && rough_commands(body).any(|command| command == name) && !can_branch(body)
}

fn can_branch(body: &str) -> bool {
    let mut programs =
        rough_commands(body).filter_map(|command| command.split_whitespace().find(|&first| first != "do"));
    body.contains("||")
        || body.contains("&&")
        || programs.any(|program| word::is_among(program, "if case for while until return exit"))
}

fn rough_commands(body: &str) -> impl Iterator<Item = &str> {
    body.split(['|', '&', ';', '\n', '{', '}', '(', ')']).map(str::trim)
}
