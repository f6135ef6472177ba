//! The text of a heredoc. The grammar overlooks backquotes there, and substitutions on an indented line.

use tree_sitter::Node;

use super::simulator::Simulator;
use super::syntax::text;
use super::word::UNKNOWN;

impl Simulator<'_> {
    pub fn heredoc(&mut self, parts: &[Node], source: &str) -> String {
        let part = |kind| parts.iter().find(|part| part.kind() == kind).map(|&part| text(part, source));
        let body = part("heredoc_body").unwrap_or_default();
        let is_quoted = part("heredoc_start").is_some_and(|start| start.contains(['\'', '"', '\\']));
        if is_quoted { body.into() } else { self.interpolate(body) }
    }

    fn interpolate(&mut self, mut rest: &str) -> String {
        let mut content = String::new();
        while let Some(at) = rest.find(['\\', '`', '$']) {
            content.push_str(&rest[..at]);
            let (value, length) = self.special(&rest[at..]);
            if !self.spend(value.len()) {
                break;
            }
            content.push_str(&value);
            rest = rest.get(at + length..).unwrap_or_default();
        }
        content + rest
    }

    /// What the escape or expansion at the start of `text` stands for, and its length.
    fn special(&mut self, text: &str) -> (String, usize) {
        let name = |from: usize| {
            text[from..].split(|c: char| !c.is_ascii_alphanumeric() && c != '_').next().unwrap_or_default()
        };
        let mut run = |script: &str| {
            self.nested(|sim| sim.subshell(|sim| sim.script(script, ""))).trim_end().to_string()
        };
        match text.as_bytes() {
            [b'\\', b'\n', ..] => (String::new(), 2),
            [b'\\', b'$' | b'`' | b'\\', ..] => (text[1..2].into(), 2),
            [b'`', ..] => match text[1..].split_once('`') {
                Some((script, _)) => (run(script), script.len() + 2),
                None => (String::new(), 1),
            },
            [b'$', b'(', b'(', ..] => (UNKNOWN.into(), 3),
            [b'$', b'(', ..] => {
                let script = until_closed(&text[2..]);
                (run(script), script.len() + 3)
            }
            [b'$', b'{', ..] if text[2 + name(2).len()..].starts_with('}') => {
                (self.variable(name(2)), name(2).len() + 3)
            }
            [b'$', b'{', ..] => (UNKNOWN.into(), 2),
            [b'$', ..] if !name(1).is_empty() => (self.variable(name(1)), name(1).len() + 1),
            _ => (text[..1].into(), 1),
        }
    }
}

/// `text` up to the parenthesis that closes an open one.
fn until_closed(text: &str) -> &str {
    let (mut depth, mut quote) = (0_usize, None);
    for (at, c) in text.char_indices() {
        match (c, quote) {
            (_, Some(open)) => quote = quote.filter(|_| c != open),
            ('\'' | '"', _) => quote = Some(c),
            ('(', _) => depth += 1,
            (')', _) if depth == 0 => return &text[..at],
            (')', _) => depth -= 1,
            _ => {}
        }
    }
    text
}
