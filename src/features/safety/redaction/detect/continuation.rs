//! Values on the lines below their name: block scalars, here-documents, lists and wrapped statements.

use super::assignment::{self, Field};
use super::findings::Findings;
use super::margin::{self, Layout};
use super::names::{KeptLabel, Label};
use super::values::{self, Syntax};
use super::{literal, text};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Form {
    /// Every line that is indented further is text.
    Block,
    /// The next line is text, wherever it starts.
    NextLine,
    /// Lines count while each is one string, or one word if `may_be_bare`.
    Values { may_be_bare: bool },
}

#[derive(Clone)]
pub struct Continuation {
    label: KeptLabel,
    indent: usize,
    form: Form,
}

impl Continuation {
    /// If the field's line ends without its value.
    pub fn open(label: Label, field: &Field, line: &[u8]) -> Option<Self> {
        let start = field.value_start(line);
        if line.len() - start > 128 {
            return None;
        }
        let rest = &line[start..assignment::setting_end(line, start)];
        let form = match rest {
            [b'|' | b'>', marks @ ..] if marks.iter().all(|byte| b"+-123456789".contains(byte)) => {
                Form::Block
            }
            [b'<', b'<', ..] | b"\"\"\"" | b"'''" | b"\"\"\"\\" => Form::NextLine,
            [] | b"\\" => {
                let is_setting = line[field.separator] != b'=' || !rest.is_empty();
                Form::Values { may_be_bare: is_setting && margin::starts_line(line, field.range.start) }
            }
            b"(" | b"[" => Form::Values { may_be_bare: false },
            _ => return None,
        };
        Some(Self { label: label.keep(), indent: Layout::of(line).indent, form })
    }

    /// The block scalar that `line` opens.
    pub fn block(label: Label, line: &[u8]) -> Self {
        Self { label: label.keep(), indent: Layout::of(line).indent, form: Form::Block }
    }

    /// Returns whether the next line may still belong to the value.
    pub fn advance(&mut self, found: &mut Findings) -> bool {
        let line = found.line.trim_ascii_end();
        let Layout { start, indent, .. } = Layout::of(line);
        if self.form != Form::NextLine && indent <= self.indent {
            return start == line.len() && self.form == Form::Block;
        }
        let is_word = !line[start..].iter().any(|&byte| text::is_blank(byte) || text::is_quote(byte));
        let label = self.label.get();
        match (self.form, literal::at(line, start)) {
            (Form::Values { .. }, Some(string)) => {
                let is_alone = line[string.end..].iter().all(|byte| b" ,;+)\\".contains(byte));
                let is_item = line[string.end..].starts_with(b",");
                is_alone
                    && found.judge(
                        label,
                        string.value,
                        if is_item { Syntax::Argument } else { Syntax::Apart },
                    )
            }
            (Form::Values { may_be_bare }, None) => {
                may_be_bare && is_word && found.judge(label, start..line.len(), Syntax::Inline)
            }
            _ => {
                // The text may be a file, whose own names say which of its values are secret.
                let name = text::run_end(line, start, text::is_name);
                let is_setting = matches!(line[name..], [b':'] | [b'=', b'!'..=b'<' | b'>'..=b'~', ..]);
                if is_word && !is_setting || values::is_passphrase(&line[start..]) {
                    found.judge(label, start..line.len(), Syntax::Apart);
                }
                self.form == Form::Block
            }
        }
    }
}
