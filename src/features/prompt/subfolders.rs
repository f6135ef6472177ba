//! The instructions of folders below the working directory. pi loads only those of it and above.

use std::collections::HashSet;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use memchr::memmem;

use crate::api::{Site, Stage};
use crate::base::store;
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

    fn is_new(&self, quoted: &str) -> bool {
        let mut given = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(session) = given.earlier.take() {
            given.files = given_in(&session);
        }
        given.files.insert(quoted.into())
    }
}

impl Stage for Subfolders {
    fn amend(&self, result: &mut ToolResult, site: &Site) -> bool {
        let call = &result.call;
        let is_touch = !result.is_error
            && call.parent_tool_call_id.is_none()
            && (call.tool_name == "read" || call.written_path().is_some());
        let Some(touched) =
            call.path().filter(|_| is_touch).and_then(|path| site.locate(path).canonicalize().ok())
        else {
            return false;
        };
        let project = site.cwd.canonicalize().unwrap_or_default();
        let mut has_added = false;
        for file in instructions_above(&touched, &project) {
            let quoted = serde_json::json!(file).to_string();
            if !self.is_new(&quoted) || file == touched {
                continue;
            }
            let text = store::read_text(&file, LARGEST)
                .unwrap_or_else(|error| Some(format!("Read it yourself; wishcraft {error:#}.")));
            if let Some(text) = text.filter(|text| !text.trim().is_empty()) {
                result.append(&format!(
                    "{OPENING}{quoted}>\n{}\n</folder_instructions>",
                    text.replace("\r\n", "\n").trim()
                ));
                has_added = true;
            }
        }
        has_added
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

/// The files that a stored conversation has been given since it was last compacted.
fn given_in(session: &Path) -> HashSet<String> {
    let mut given = HashSet::new();
    let (opening, lines) = (
        memmem::Finder::new(OPENING),
        std::fs::File::open(session).map(|file| BufReader::new(file).split(b'\n')),
    );
    for line in lines.into_iter().flatten().map_while(Result::ok) {
        if line.starts_with(br#"{"type":"compaction""#) {
            given.clear();
        } else if opening.find(&line).is_some() {
            let entry: serde_json::Value = serde_json::from_slice(&line).unwrap_or_default();
            let texts = entry["message"]["content"]
                .as_array()
                .into_iter()
                .flatten()
                .filter_map(|block| block["text"].as_str());
            given.extend(texts.filter_map(|text| {
                Some(text.trim_start().strip_prefix(OPENING)?.split_once(">\n")?.0.to_owned())
            }));
        }
    }
    given
}
