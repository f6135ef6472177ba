//! Syntax colours. They come from pi, so that code looks here as it does in the conversation.

use std::collections::HashMap;
use std::path::Path;

use ratatui::style::Color;

use super::file_diff::Text;
use crate::api::{Pi, Returned};
use crate::base::pending::Pending;
use crate::base::text;
use crate::pi::calls;
use crate::term::output::colored_runs;

/// pi does nothing else meanwhile, so it is asked for one block at a time, when that shows.
const BLOCK_LINES: usize = 1000;
const LARGEST_BLOCK: usize = 96 << 10;

#[derive(Default)]
struct Block {
    asked: Pending<Returned<Option<String>>>,
    /// Each colour, with the byte of the text at which it ends.
    runs: Vec<(usize, Option<Color>)>,
}

/// One version's.
#[derive(Default)]
pub struct Syntax(HashMap<usize, Block>);

impl Syntax {
    /// The colours of the block that has `line`. There are none until pi has answered.
    pub fn around(
        &mut self,
        line: usize,
        text: &Text,
        file: &Path,
        pi: &mut Pi,
    ) -> &[(usize, Option<Color>)] {
        let first = line - line % BLOCK_LINES;
        let span = text.span(first..first + BLOCK_LINES);
        let block = self.0.entry(first).or_insert_with(|| {
            let code = (span.len() <= LARGEST_BLOCK).then(|| without_controls(&text.string[span.clone()]));
            let asked = code.map(|code| pi.invoke_pending(calls::highlight(&code, &file.to_string_lossy())));
            Block { asked: asked.unwrap_or_default(), runs: Vec::new() }
        });
        if let Some(Ok(Some(styled))) = block.asked.take() {
            // The dots keep white space at either end from being trimmed.
            let runs = colored_runs(&format!(".{styled}.")).into_iter();
            let ends = runs.scan(span.start, |end, (color, run)| {
                *end += run.len();
                Some((*end - 1, color))
            });
            block.runs = Some(ends.collect::<Vec<_>>())
                .filter(|runs| runs.last().is_some_and(|last| last.0 == span.end + 1))
                .unwrap_or_default();
        }
        &block.runs
    }
}

/// Every byte keeps its place.
fn without_controls(code: &str) -> String {
    let mut clean = String::with_capacity(code.len());
    for character in code.chars() {
        match character != '\n' && text::is_unprintable(character) {
            true => clean.extend(std::iter::repeat_n(' ', character.len_utf8())),
            false => clean.push(character),
        }
    }
    clean
}
