//! What the agent is told when an item is sent.

use super::item::{self, Item};
use crate::base::paths;

const FILE_AN_ISSUE: &str = "\
Turn the idea below into an issue. Do not implement it.
1. Find the repository that it is about. Go on only if that repository is clearly mine or one that I \
maintain; if in doubt, stop and ask me.
2. Search its open and closed issues. If one covers the idea already, give me its link and file nothing.
3. Otherwise file one issue that stands by itself, with no secrets or private paths, and give me its link.";

#[derive(Clone, Debug, PartialEq)]
pub enum SendAs {
    Plain,
    AsIssue,
    WithSkill(String),
}

pub fn compose(item: &Item, send_as: &SendAs) -> String {
    let Item { id, text, source, .. } = item;
    let place = if source.cwd.as_os_str().is_empty() {
        String::new()
    } else {
        format!(" in {}", paths::display(&source.cwd))
    };
    let header = format!("[Idea {id}, captured earlier: {} ago{place}]", item.age(item::now()));
    let body = if item.is_idea() { format!("{header}\n{text}") } else { text.clone() };
    match send_as {
        SendAs::Plain => body,
        SendAs::AsIssue => format!("{header}\n{FILE_AN_ISSUE}\n\n{text}"),
        SendAs::WithSkill(name) => format!("/skill:{name} {body}"),
    }
}
