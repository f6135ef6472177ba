//! Putting a skill into the draft. pi expands one `/skill:name`, and only at the very start.

use super::catalog::{self, COMMAND, Skill};
use super::{inline, mentions};
use crate::api::{Context, Draft, Level};
use crate::base::text;

pub fn insert(skill: &Skill, draft: &mut Draft, cx: &mut Context) {
    let name = &skill.name;
    let indent = draft.text.len() - draft.text.trim_start().len();
    let leader = catalog::invoked(&draft.text[indent..], cx).map(|(leader, _)| leader.name.to_owned());
    let mention = format!("${name} ");
    match leader {
        Some(leader) if leader == *name => _ = request_start(draft, indent, &leader),
        // pi loads a skill with such a name, but no command can reach it.
        _ if name.contains(|c: char| c.is_whitespace() || c.is_control()) => {
            let at = leader.map_or(0, |leader| request_start(draft, indent, &leader));
            let path = skill.path.to_string_lossy();
            draft.splice(at..at, &format!("Read and follow the skill in {}. ", text::printable(&path)));
        }
        Some(leader) if inline::is_on(&cx.config) && mentions::find(&mention) == [name] => {
            let at = request_start(draft, indent, &leader);
            if !mentions::find(&draft.text).contains(&name.as_str()) {
                draft.splice(at..at, &mention);
            }
        }
        _ => {
            draft.splice(0..0, &format!("{COMMAND}{name} "));
            if let Some(leader) = leader {
                let notice = format!(
                    "pi expands only the first skill of a prompt, so {COMMAND}{leader} is now plain text. \
                     With wishcraft.inlineSkills, $name adds more."
                );
                cx.ui.notify(Level::Warning, &notice);
            }
        }
    }
}

/// Where the text after the leading command starts. Adds the space if the draft ends without one.
fn request_start(draft: &mut Draft, indent: usize, leader: &str) -> usize {
    let end = indent + COMMAND.len() + leader.len();
    if end == draft.text.len() {
        draft.splice(end..end, " ");
    }
    end + 1
}
