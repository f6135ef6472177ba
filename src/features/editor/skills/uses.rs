//! Noticing that a skill is used, and writing that down off the event loop.

use std::collections::HashSet;

use serde_json::{Map, Value};

use super::{Skills, catalog, counts};
use crate::api::{BackgroundWriter, Context, Level};
use crate::base::paths;
use crate::pi::protocol::PiEvent;

#[derive(Default)]
pub struct Uses {
    /// Since the last prompt. A long file is read in several calls, and that is still one use.
    counted: HashSet<String>,
    /// Running tool calls, each with a skill that it reads.
    reads: Vec<(String, String)>,
    writer: BackgroundWriter,
    /// Why the last write failed.
    pub failure: Option<String>,
}

impl Uses {
    pub fn follow(&mut self, event: &PiEvent, cx: &Context) {
        match event {
            PiEvent::Input { text, .. } => {
                self.counted.clear();
                if let Some((skill, _)) = catalog::invoked(text, cx) {
                    self.count(skill.name, cx);
                }
            }
            PiEvent::ToolExecutionStart { tool_call_id, tool_name, args } => {
                for file in files_read(tool_name, args).iter().filter(|file| file.ends_with(".md")) {
                    let path = paths::anchor(&cx.session().facts.cwd, file);
                    let skill = catalog::all(cx.session()).find(|skill| skill.path == path);
                    self.reads.extend(skill.map(|skill| (tool_call_id.clone(), skill.name.into())));
                }
            }
            PiEvent::ToolExecutionEnd { tool_call_id, is_error } => {
                let ended: Vec<_> = self.reads.extract_if(.., |(call, _)| call == tool_call_id).collect();
                ended.iter().filter(|_| !is_error).for_each(|(_, name)| self.count(name, cx));
            }
            PiEvent::AgentEnd => self.reads.clear(),
            _ => {}
        }
    }

    pub fn count(&mut self, name: &str, cx: &Context) {
        if !self.counted.insert(name.into()) {
            return;
        }
        let (uses, agent) = ([(name.into(), cx.clock.wall())], cx.env.paths.agent.clone());
        self.writer.write(
            &cx.executor,
            move |()| counts::add(&agent, &uses),
            |skills: &mut Skills, outcome, cx| {
                let failure = outcome.err().map(|error| format!("A skill's use was not counted: {error:#}"));
                if let (None, Some(first)) = (&skills.uses.failure, &failure) {
                    cx.ui.notify(Level::Warning, first);
                }
                skills.uses.failure = failure;
            },
        );
    }
}

/// Without the read tool, pi tells the model to load skills with bash.
fn files_read(tool: &str, args: &Map<String, Value>) -> Vec<String> {
    let argument = |name| args.get(name).and_then(Value::as_str);
    match tool {
        "read" => argument("path").map(|path| path.trim_start_matches('@').into()).into_iter().collect(),
        "bash" => {
            let words = argument("command").and_then(shlex::split).unwrap_or_default();
            let is_reader = words.first().is_some_and(|program| matches!(&**program, "cat" | "head"));
            let is_plain = |word: &String| is_reader && !word.contains(['>', '<', '|', '&', ';']);
            words.into_iter().take_while(is_plain).skip(1).collect()
        }
        _ => Vec::new(),
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use serde_json::json;

    use super::*;

    #[test]
    fn only_reading_a_file_is_a_use() {
        let files = |tool, args: Value| files_read(tool, args.as_object().unwrap());
        assert_eq!(files("read", json!({ "path": "@a.md" })), ["a.md"]);
        assert_eq!(files("bash", json!({ "command": "cat 'a b.md' c.md | wc d.md" })), ["a b.md", "c.md"]);
        for command in ["cat > a.md", "rm a.md", "cat 'a.md"] {
            assert_eq!(files("bash", json!({ "command": command })), [""; 0]);
        }
        assert_eq!(files("write", json!({ "path": "a.md" })), [""; 0]);
        assert_eq!(paths::anchor(Path::new("/x/a"), "../b/./c.md"), Path::new("/x/b/c.md"));
    }
}
