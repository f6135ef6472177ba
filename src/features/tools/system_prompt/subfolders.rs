//! The instructions of folders below the working directory. pi loads only those of it and above.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use memchr::memmem;
use serde::Deserialize;
use serde_json::Value;

use crate::api::pipeline::{CallContext, Phase, Step};
use crate::base::runtime::lock;
use crate::base::store;
use crate::pi::calls;
use crate::pi::gate::ToolResult;

/// pi's names, of which a folder's first counts.
const NAMES: [&str; 5] = ["AGENTS.override.md", "AGENTS.md", "AGENTS.MD", "CLAUDE.md", "CLAUDE.MD"];
const LARGEST: u64 = 128 * 1024;
const OPENING: &str = "<folder_instructions path=";

#[derive(Default)]
pub struct Subfolders(Mutex<Given>);

#[derive(Default)]
struct Given {
    /// As they are quoted.
    files: HashSet<String>,
    /// A session file that may show more of them. It is read when that first matters.
    earlier: Option<PathBuf>,
}

impl Subfolders {
    pub fn after(session: Option<PathBuf>) -> Self {
        Self(Mutex::new(Given { files: HashSet::new(), earlier: session }))
    }

    fn is_new(&self, quoted: &str, context: &CallContext) -> bool {
        let mut given = lock(&self.0);
        if let Some(session) = given.earlier.take() {
            let leaf = context.remote.invoke(calls::leaf_id()).unwrap_or_default();
            given.files = given_in(&session, leaf);
        }
        given.files.insert(quoted.into())
    }
}

impl Step for Subfolders {
    fn phases(&self) -> &'static [Phase] {
        &[Phase::Amend]
    }

    fn after(&self, _: Phase, result: &mut ToolResult, context: &CallContext) {
        let call = &result.call;
        let is_touch = !result.is_error
            && call.parent_tool_call_id.is_none()
            && (call.tool_name == "read" || call.written_path().is_some());
        let Some(touched) =
            call.path().filter(|_| is_touch).and_then(|path| context.locate(path).canonicalize().ok())
        else {
            return;
        };
        let project = context.cwd.canonicalize().unwrap_or_default();
        for file in instructions_above(&touched, &project) {
            let quoted = serde_json::json!(file).to_string();
            if !self.is_new(&quoted, context) || file == touched {
                continue;
            }
            let text = store::read_text(&file, LARGEST)
                .unwrap_or_else(|error| Some(format!("Read it yourself; wishcraft {error:#}.")));
            if let Some(text) = text.filter(|text| !text.trim().is_empty()) {
                result.append(&format!(
                    "{OPENING}{quoted}>\n{}\n</folder_instructions>",
                    text.replace("\r\n", "\n").trim()
                ));
            }
        }
    }
}

/// Outermost first. A dependency's are not the project's, and a link may only lead to other Markdown of the project's.
fn instructions_above(touched: &Path, project: &Path) -> Vec<PathBuf> {
    let inside = touched.parent().and_then(|folder| folder.strip_prefix(project).ok());
    let own = inside.into_iter().flatten().take_while(|name| *name != "node_modules");
    let folders = own.scan(project.to_path_buf(), |folder, name| {
        folder.push(name);
        Some(folder.clone())
    });
    let is_safe = |file: &PathBuf| {
        file.canonicalize().is_ok_and(|real| {
            real.starts_with(project)
                && real.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("md"))
        })
    };
    folders
        .filter_map(|folder| {
            NAMES.iter().map(|name| folder.join(name)).find(|file| file.is_file()).filter(is_safe)
        })
        .collect()
}

/// The files that a stored conversation has been given on the way to `leaf`, since it was last compacted.
fn given_in(session: &Path, mut leaf: Option<String>) -> HashSet<String> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Link {
        r#type: String,
        id: String,
        parent_id: Option<String>,
    }
    let (mut given, opening) = (HashSet::new(), memmem::Finder::new(OPENING));
    let stored =
        std::fs::read(session).ok().filter(|stored| opening.find(stored).is_some()).unwrap_or_default();
    // An entry comes after its parent.
    for line in stored.rsplit(|byte| *byte == b'\n') {
        let Some(link) =
            serde_json::from_slice::<Link>(line).ok().filter(|link| Some(&link.id) == leaf.as_ref())
        else {
            continue;
        };
        if link.r#type == "compaction" {
            break;
        }
        leaf = link.parent_id;
        let entry: Value =
            opening.find(line).and_then(|_| serde_json::from_slice(line).ok()).unwrap_or_default();
        let texts = entry["message"]["content"]
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(|block| block["text"].as_str());
        given.extend(texts.filter_map(|text| {
            Some(text.trim_start().strip_prefix(OPENING)?.split_once(">\n")?.0.to_owned())
        }));
    }
    given
}
