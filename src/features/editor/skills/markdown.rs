//! Telling prose from code in Markdown.

/// Each line with its line break, and whether it belongs to a fenced block. An open fence runs to the end.
pub fn lines(text: &str) -> impl Iterator<Item = (&str, bool)> {
    let mut open: Option<&str> = None;
    text.split_inclusive('\n').map(move |line| {
        let was_open = open.is_some();
        match (open, fence(line)) {
            (None, Some((marks, _))) => open = Some(marks),
            (Some(opening), Some((marks, ""))) if marks.starts_with(opening) => open = None,
            _ => {}
        }
        (line, was_open || open.is_some())
    })
}

/// The marks of a fence and the words after them. It may stand in a list or a quotation.
fn fence(line: &str) -> Option<(&str, &str)> {
    let line = line.trim_start_matches(|c: char| c.is_ascii_digit() || " \t>-*+.)".contains(c));
    let mark = line.chars().next().filter(|c| matches!(c, '`' | '~'))?;
    let (marks, words) = line.split_at(line.len() - line.trim_start_matches(mark).len());
    (marks.len() >= 3 && !(mark == '`' && words.contains('`'))).then_some((marks, words.trim()))
}

/// The runs of lines between blank lines and fenced blocks.
pub fn paragraphs(text: &str) -> Vec<&str> {
    let (mut found, mut start, mut end) = (Vec::new(), 0, 0);
    for (line, is_fenced) in lines(text).chain([("", true)]) {
        if is_fenced || line.trim().is_empty() {
            found.extend((start < end).then(|| &text[start..end]));
            start = end + line.len();
        }
        end += line.len();
    }
    found
}

/// How many bytes the code span at the start of `text` takes. Backticks that nothing closes are only
/// themselves.
pub fn span_length(text: &str) -> usize {
    let run = |at: usize| text[at..].bytes().take_while(|byte| *byte == b'`').count();
    let opening = run(0);
    let mut at = opening;
    while let Some(skipped) = text[at..].find('`') {
        let length = run(at + skipped);
        at += skipped + length;
        if length == opening {
            return at;
        }
    }
    opening
}
