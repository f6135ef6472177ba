//! What a session file says of the masks that its conversation was shown before this run.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::ops::{ControlFlow, Range};
use std::path::Path;

use foldhash::HashSet;
use memchr::memmem::Finder;
use serde_json::{Value, json};

use super::shown::Record;
use super::{mask, strings, text};

/// The `customType` of our entries. The first also says that every mask after it has a tag.
pub const ENTRY_TYPE: &str = "wishcraft.masks";

pub fn entry_data(records: &[Record]) -> Value {
    json!({ "masks": records })
}

/// Passes `visit` each entry whose line holds one of `words`. The rest of a large file is never parsed.
fn entries_with(session: &Path, words: &[&str], mut visit: impl FnMut(Value) -> ControlFlow<()>) {
    let Ok(file) = File::open(session) else { return };
    let words: Vec<Finder> = words.iter().map(Finder::new).collect();
    let (mut reader, mut line) = (BufReader::with_capacity(256 << 10, file), Vec::new());
    while reader.read_until(b'\n', &mut line).is_ok_and(|length| length > 0) {
        if words.iter().any(|word| word.find(&line).is_some())
            && serde_json::from_slice(&line).is_ok_and(|entry| visit(entry).is_break())
        {
            return;
        }
        line.clear();
    }
}

fn is_ours(entry: &Value) -> bool {
    entry["type"] == "custom" && entry["customType"] == ENTRY_TYPE
}

/// Oldest first. `None` if the file has no entry of ours.
pub fn records(session: &Path) -> Option<Vec<Record>> {
    let mut records: Option<Vec<Record>> = None;
    entries_with(session, &[ENTRY_TYPE], |entry| {
        if is_ours(&entry) {
            let listed = entry["data"]["masks"].as_array().into_iter().flatten();
            let readable = listed.filter_map(|record| serde_json::from_value(record.clone()).ok());
            records.get_or_insert_default().extend(readable);
        }
        ControlFlow::Continue(())
    });
    records
}

/// Passes `visit` the texts that are stored unmasked: prompts, injected messages and the output of `!`.
pub fn messages(session: &Path, mut visit: impl FnMut(&str)) {
    entries_with(session, &["\"role\":\"user\"", "\"bashExecution\"", "\"custom_message\""], |entry| {
        let message = entry.get("message").unwrap_or(&entry);
        ["content", "command", "output"].iter().flat_map(|key| strings(&message[key])).for_each(&mut visit);
        ControlFlow::Continue(())
    });
}

/// The masks without a tag that an earlier release showed this conversation. Their secrets cannot be told.
pub fn untagged_masks(session: &Path) -> HashSet<Vec<u8>> {
    let mut masks = HashSet::default();
    entries_with(session, &[ENTRY_TYPE, "####", "****", "????"], |entry| {
        if is_ours(&entry) {
            return ControlFlow::Break(());
        }
        let is_result = entry["message"]["role"] == "toolResult";
        for shown in strings(if is_result { &entry["message"]["content"] } else { &entry["summary"] }) {
            let shown = shown.as_bytes();
            masks.extend(untagged_in(shown).map(|range| shown[range].to_vec()));
        }
        ControlFlow::Continue(())
    });
    masks
}

/// Whatever in `text` could be a mask without a tag, rather than a heading or a rule.
pub fn untagged_in(text: &[u8]) -> impl Iterator<Item = Range<usize>> {
    mask::runs(text).filter(|run| run.len() > mask::FILL).filter_map(|run| {
        let ends = run.start.checked_sub(3).map(|start| start..run.end + 3).filter(|whole| {
            let is_end = |end: Range<usize>| text.get(end).is_some_and(mask::is_end);
            run.len() >= 10 && is_end(whole.start..run.start) && is_end(run.end..whole.end)
        });
        let is_heading = run.len() <= 6
            && matches!(text[run.end..], [b' ', next, ..] if !next.is_ascii_whitespace())
            && text::before(text, run.start, 1) != b"=";
        let is_alone = [text::before(text, run.start, 1), &text[run.end..text.len().min(run.end + 1)]]
            .iter()
            .all(|side| side.iter().all(|byte| b"\r\n".contains(byte)));
        let is_rule = is_alone && run.len() >= 20;
        ends.or((text[run.start] == b'#' && !is_heading && !is_rule).then_some(run))
    })
}
