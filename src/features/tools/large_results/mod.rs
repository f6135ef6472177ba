//! A result that is too large for the conversation goes to a file, and the model gets its path and its two ends.
//! The user still sees all of it.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Once};
use std::time::Duration;

use crate::api::pipeline::{CallContext, Phase, Step};
use crate::api::{Context, Declare, Event, Feature};
use crate::base::log::LogError;
use crate::pi::gate::{Abridgement, ToolResult};

const SWITCH: &str = "wishcraft.oversize.enabled";
const LARGEST_RESULT: usize = 30_000;
/// Of each end, because those are where a command says how it went.
const KEPT_END: usize = 800;
const KEPT_FOR: Duration = Duration::from_secs(7 * 86_400);
const MOST_KEPT_BYTES: u64 = 1 << 30;

#[derive(Default)]
pub struct LargeResults;

impl Feature for LargeResults {
    fn declare(declare: &mut Declare<Self>) {
        declare
            .toggle(SWITCH, "Save a result over 30 KB to a file, and give the model its path and both ends.");
    }

    fn handle(&mut self, event: &Event, cx: &mut Context) {
        if let Event::Settings = event {
            let store = ResultStore { folder: cx.env.paths.cache.join("results"), swept: Once::new() };
            cx.pipeline.set_step(cx.config.is_on(SWITCH).then(|| Arc::new(store)));
        }
    }
}

struct ResultStore {
    folder: PathBuf,
    swept: Once,
}

impl Step for ResultStore {
    fn phases(&self) -> &'static [Phase] {
        &[Phase::Save]
    }

    fn after(&self, _: Phase, result: &mut ToolResult, _: &CallContext) {
        let call = &result.call;
        let own = result
            .content
            .as_array()
            .and_then(|blocks| blocks.get(result.own_blocks.clone()))
            .unwrap_or_default();
        let texts: Vec<&str> = own.iter().filter_map(|block| block["text"].as_str()).collect();
        // pi has cut the output of bash short, and kept the whole, already masked, in a file of its own.
        let whole = result.details["fullOutputPath"].as_str().filter(|_| call.tool_name == "bash");
        if call.tool_name == "read"
            || call.parent_tool_call_id.is_some()
            || texts.iter().map(|text| text.len()).sum::<usize>() <= LARGEST_RESULT
        {
            return;
        }
        let text = texts.join("\n");
        let whole = whole.and_then(|path| Some((path, File::open(path).ok()?)));
        let saved = match &whole {
            Some((_, whole)) => self.save(&call.tool_name, whole),
            None => self.save(&call.tool_name, text.as_bytes()),
        };
        // With nowhere to put it, the model gets all of it.
        let Ok(Saved { file, bytes, lines, start }) = saved else { return };
        let is_kept = |line: &&str| whole.as_ref().is_none_or(|(path, _)| !line.contains(path));
        let end: String = text.split_inclusive('\n').filter(is_kept).collect();
        let end = &end[end.ceil_char_boundary(end.len().saturating_sub(KEPT_END))..];
        result.abridgement = Some(Abridgement {
            whole: texts.into_iter().map(String::from).collect(),
            text: format!(
                "[The result has {bytes} bytes in {lines} lines, and is saved whole in {}. Search it, or read it with offset and limit. It starts:]\n{start}\n[It ends:]\n{end}",
                file.display(),
            ),
        });
    }
}

struct Saved {
    file: PathBuf,
    bytes: usize,
    lines: usize,
    start: String,
}

impl ResultStore {
    fn save(&self, tool: &str, mut content: impl Read) -> io::Result<Saved> {
        fs::DirBuilder::new().recursive(true).mode(0o700).create(&self.folder)?;
        self.swept.call_once(|| sweep(&self.folder));
        let name: String = tool.chars().filter(|c| c.is_ascii_alphanumeric() || *c == '_').take(40).collect();
        let mut file =
            tempfile::Builder::new().prefix(&format!("{name}-")).suffix(".txt").tempfile_in(&self.folder)?;
        let (mut chunk, mut bytes, mut lines, mut last) = (vec![0; 256 * 1024], 0, 0, b'\n');
        let mut start = Vec::new();
        while let read @ 1.. = content.read(&mut chunk)? {
            file.write_all(&chunk[..read])?;
            start.extend(&chunk[..read.min(KEPT_END - start.len())]);
            (bytes, lines, last) =
                (bytes + read, lines + memchr::memchr_iter(b'\n', &chunk[..read]).count(), chunk[read - 1]);
        }
        // The cut may fall inside a character.
        let start = start.utf8_chunks().map(|piece| piece.valid()).collect();
        Ok(Saved { file: file.keep()?.1, bytes, lines: lines + usize::from(last != b'\n'), start })
    }
}

/// Removes what is old, and the oldest of whatever is too much.
fn sweep(folder: &Path) {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut files: Vec<(Duration, u64, PathBuf)> = entries
        .filter_map(|entry| {
            let meta = entry.metadata().ok()?;
            Some((meta.modified().ok()?.elapsed().unwrap_or_default(), meta.len(), entry.path()))
        })
        .collect();
    files.sort();
    let mut total = 0;
    for (age, size, file) in files {
        total += size;
        if age > KEPT_FOR || total > MOST_KEPT_BYTES {
            fs::remove_file(file).or_log("cannot remove an old result");
        }
    }
}
