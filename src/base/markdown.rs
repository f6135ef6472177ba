//! Telling prose from code in Markdown.

use std::ops::Range;

use pulldown_cmark::{Event, Parser, Tag};

/// In a prompt, neither a `<tag>` nor indentation says that what follows is code, or that it is not.
fn code(text: &str, has_spans: bool) -> impl Iterator<Item = Range<usize>> + use<> {
    let untagged = text.replace('<', "x");
    let has_marks = |block: &str| has_fence(block) || (has_spans && block.contains('`'));
    let ranges = Parser::new(&untagged).into_offset_iter().filter_map(|(event, range)| match event {
        Event::Start(Tag::CodeBlock(_)) if has_marks(&text[range.clone()]) => Some(range),
        Event::Code(_) if has_spans => Some(range),
        _ => None,
    });
    ranges.collect::<Vec<_>>().into_iter()
}

fn has_fence(text: &str) -> bool {
    text.contains("```") || text.contains("~~~")
}

/// Each line with its line break, and whether it belongs to a fenced block. An open fence runs to the end.
pub fn lines(text: &str) -> impl Iterator<Item = (&str, bool)> {
    let (mut blocks, mut start) = (code(if has_fence(text) { text } else { "" }, false).peekable(), 0);
    text.split_inclusive('\n').map(move |line| {
        while blocks.next_if(|block| block.end <= start).is_some() {}
        start += line.len();
        (line, blocks.peek().is_some_and(|block| block.start < start))
    })
}

/// The stretches between fenced blocks and code spans.
pub fn prose(text: &str) -> impl Iterator<Item = Range<usize>> {
    let mut end = 0;
    let all = code(text, true).chain(std::iter::once(text.len()..text.len()));
    all.map(move |code| std::mem::replace(&mut end, code.end)..code.start)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    #[test]
    fn a_fence_is_closed_only_by_its_own_kind() {
        let text = "a\r\n````\r\n```\r\n~~~\r\n````\r\nb\n- ~~~sh\n  c\n  ~~~\n\n    d\n```\ne";
        let outside: String = lines(text).filter(|(_, is_fenced)| !is_fenced).map(|(line, _)| line).collect();
        assert_eq!(outside, "a\r\nb\n\n    d\n");
    }

    #[test]
    fn code_is_found_inside_a_tag_and_when_indented() {
        let text = "<task>\na `b`\n```\nc\n```\n</task>\n\n    ```\n    d\n\n    e\n    ```\nf";
        let words: String = prose(text).flat_map(|range| text[range].split_whitespace()).collect();
        assert_eq!(words, "<task>a</task>f");
    }

    proptest! {
        #![proptest_config(seeded(500))]

        #[test]
        fn prose_is_in_order_and_on_no_line_inside_a_fence(text in "(```|~~~|`|\n|\r\n|- |> |  |é){0,24}") {
            prop_assert_eq!(&lines(&text).map(|(line, _)| line).collect::<String>(), &text);
            let stretches: Vec<_> = prose(&text).collect();
            prop_assert!(stretches.iter().flat_map(|range| [range.start, range.end]).is_sorted());
            let words = |text: &str| text.matches('é').count();
            let unfenced: usize = lines(&text).filter(|(_, is_fenced)| !is_fenced).map(|(line, _)| words(line)).sum();
            prop_assert!(stretches.into_iter().map(|range| words(&text[range])).sum::<usize>() <= unfenced);
        }
    }
}
