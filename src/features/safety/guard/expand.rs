//! From the words of a script to the arguments that a program would get.

use tree_sitter::Node;

use super::rules::Id;
use super::simulator::Simulator;
use super::syntax::{children, text};
use super::word::{self, BREAK, CLOSE, COMMA, ONE, OPEN, SECRET, STAR, UNKNOWN, UNSET};
use super::{braces, secrets};

impl Simulator<'_> {
    pub fn arguments(&mut self, words: &[Node], source: &str) -> Vec<String> {
        let (mut arguments, mut word) = (Vec::with_capacity(words.len()), String::new());
        let mut start = 0;
        for (index, &node) in words.iter().enumerate() {
            self.append(node, source, true, &mut word);
            // The grammar cuts some words in two, as at a line's continuation.
            let gap = words.get(index + 1).and_then(|next| source.get(node.end_byte()..next.start_byte()));
            if matches!(gap, Some("" | "\\\n")) {
                continue;
            }
            let written = source.get(words[start].start_byte()..node.end_byte()).unwrap_or_default();
            start = index + 1;
            let word = std::mem::take(&mut word);
            let is_whole = if word.contains(BREAK) {
                let mut fields = word.split(BREAK).filter(|field| !field.is_empty());
                fields.all(|field| braces::expand(field.into(), &mut arguments).is_some())
            } else if word.is_empty() && !written.contains(['"', '\'']) {
                true
            } else {
                braces::expand(word, &mut arguments).is_some()
            };
            self.findings.add_if(!is_whole, Id::TooComplex);
        }
        self.spend(arguments.iter().map(|argument| argument.len() + 1).sum());
        arguments
    }

    /// The right side of an assignment, which is neither split nor matched against files.
    pub fn value(&mut self, node: Node, source: &str) -> String {
        let mut value = String::new();
        self.append(node, source, false, &mut value);
        value.chars().map(braces::literal).collect()
    }

    fn append(&mut self, node: Node, source: &str, is_split: bool, word: &mut String) {
        let written = text(node, source);
        let inside =
            |opening: usize| written.get(opening..written.len().saturating_sub(1)).unwrap_or_default();
        match node.kind() {
            "raw_string" => word.push_str(inside(1)),
            "ansi_c_string" => word.push_str(&word::unescape(inside(2))),
            "string" => self.double_quoted(node, source, word),
            "command_name" | "concatenation" | "translated_string" => self.nested(|sim| {
                children(node).into_iter().for_each(|part| sim.append(part, source, is_split, word));
            }),
            "simple_expansion" | "expansion" | "command_substitution" => {
                let value = self.substitute(node, source);
                word.extend(value.chars().map(|c| match c {
                    ' ' | '\t' | '\n' if is_split => BREAK,
                    '*' if is_split => STAR,
                    other => other,
                }));
            }
            "process_substitution" => {
                let output = self.subshell(|sim| sim.block(node, source, ""));
                word.push(word::derived(&output));
            }
            _ if node.child_count() == 0 => self.bare(written, word),
            _ => {
                self.block(node, source, "");
                word.push(UNKNOWN);
            }
        }
    }

    /// Text outside any quotes.
    pub fn bare(&self, written: &str, word: &mut String) {
        let mut chars = written.chars();
        while let Some(c) = chars.next() {
            match c {
                '\\' => word.extend(chars.next().filter(|&escaped| escaped != '\n')),
                '~' if word.is_empty() || word.ends_with([OPEN, COMMA, '=']) => {
                    let rest = chars.as_str();
                    let (user, rest) = rest.split_at(rest.find(['/', ',', '}']).unwrap_or(rest.len()));
                    word.push_str(&match user {
                        "" => self.variable("HOME"),
                        "+" => self.variable("PWD"),
                        "-" => self.variable("OLDPWD"),
                        user => self.map.home_of(user).to_string_lossy().into(),
                    });
                    chars = rest.chars();
                }
                '*' => word.push(STAR),
                '?' => word.push(ONE),
                '{' => word.push(OPEN),
                ',' => word.push(COMMA),
                '}' => word.push(CLOSE),
                other => word.push(other),
            }
        }
    }

    fn double_quoted(&mut self, node: Node, source: &str, word: &mut String) {
        let mut from = node.end_byte() - text(node, source).trim_start().len() + 1;
        for part in children(node) {
            if part.kind().ends_with("expansion") || part.kind() == "command_substitution" {
                // The grammar counts blanks before a `$` as part of it.
                let start = part.end_byte() - text(part, source).trim_start().len();
                push_quoted(source.get(from..start).unwrap_or_default(), word);
                word.push_str(&self.substitute(part, source));
                from = part.end_byte();
            }
        }
        push_quoted(source.get(from..node.end_byte() - 1).unwrap_or_default(), word);
    }

    fn substitute(&mut self, node: Node, source: &str) -> String {
        let value = match node.kind() {
            "simple_expansion" => self.variable(text(node, source).trim_start().get(1..).unwrap_or_default()),
            "expansion" => self.nested(|sim| sim.parameter(node, source)),
            "command_substitution" => {
                self.subshell(|sim| sim.block(node, source, "")).trim_end_matches('\n').into()
            }
            _ => self.block(node, source, "") + &word::unknown(),
        };
        if self.spend(value.len()) { value } else { word::unknown() }
    }

    /// `${NAME}`, with or without an operator.
    fn parameter(&mut self, node: Node, source: &str) -> String {
        let parts = children(node);
        let [_, name, rest @ .., _] = &parts[..] else { return word::unknown() };
        let name = text(*name, source);
        let name = name.strip_suffix("[@]").or_else(|| name.strip_suffix("[*]")).unwrap_or(name);
        let value = self.variable(name);
        let [operator, operand @ ..] = rest else { return value };
        let operand: String = operand.iter().map(|&part| self.value(part, source)).collect();
        let is_missing = value.chars().all(|c| c == UNSET);
        match operator.kind() {
            ":-" | "-" if is_missing => operand,
            ":=" | "=" if is_missing => {
                self.variables.set(name, operand.clone());
                operand
            }
            ":?" | "?" if is_missing => word::unknown(),
            ":-" | "-" | ":=" | "=" | ":?" | "?" => value,
            "%" | "%%" if word::is_literal(&operand) => value.strip_suffix(&operand).unwrap_or(&value).into(),
            "#" | "##" if word::is_literal(&operand) => value.strip_prefix(&operand).unwrap_or(&value).into(),
            _ if value.contains(SECRET) || text(node, source).contains(SECRET) => SECRET.into(),
            _ => word::unknown(),
        }
    }

    pub fn variable(&self, name: &str) -> String {
        if let Some(value) = self.variables.get(name) {
            return value.into();
        }
        let arguments = &self.position.arguments;
        let unset = || String::from(if self.position.stops_at_unset { UNKNOWN } else { UNSET });
        match name {
            "PWD" => {
                self.position.cwd.as_ref().map_or_else(word::unknown, |cwd| cwd.to_string_lossy().into())
            }
            "@" | "*" => arguments.join(&BREAK.to_string()),
            // It is pi, whose id is not known here. To the rules, wishcraft's is the same.
            "PPID" => std::process::id().to_string(),
            "0" | "$" | "?" | "!" | "#" | "_" | "RANDOM" | "UID" | "OLDPWD" => word::unknown(),
            _ if secrets::is_secret_name(name) => SECRET.into(),
            _ => match name.parse::<usize>() {
                Ok(number) => arguments.get(number.saturating_sub(1)).cloned().unwrap_or_else(unset),
                Err(_) => self.map.variable(name).unwrap_or_else(unset),
            },
        }
    }
}

fn push_quoted(text: &str, word: &mut String) {
    let mut chars = text.chars().peekable();
    while let Some(c) = chars.next() {
        match chars.next_if(|next| c == '\\' && matches!(next, '$' | '`' | '"' | '\\' | '\n')) {
            Some('\n') => {}
            escaped => word.push(escaped.unwrap_or(c)),
        }
    }
}
