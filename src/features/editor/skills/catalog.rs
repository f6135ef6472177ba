//! The skills that pi has loaded, and pi's rules for their names.

use std::path::{Path, PathBuf};

use crate::api::Context;
use crate::pi::protocol::PiCommand;
use crate::pi::session::Session;

pub const COMMAND: &str = "/skill:";
const LONGEST_NAME: usize = 64;

/// A skill in pi's own list.
#[derive(Clone, Copy, PartialEq)]
pub struct Listed<'a> {
    pub name: &'a str,
    pub description: &'a str,
    pub path: &'a Path,
}

impl<'a> Listed<'a> {
    fn of(command: &'a PiCommand) -> Option<Self> {
        let name = command.name.strip_prefix("skill:").filter(|_| command.kind == "skill")?;
        Some(Self { name, description: &command.description, path: &command.path })
    }
}

/// A copy that outlasts pi's next report.
#[derive(Clone)]
pub struct Skill {
    pub name: String,
    pub description: String,
    pub path: PathBuf,
}

impl Skill {
    pub fn listed(&self) -> Listed<'_> {
        Listed { name: &self.name, description: &self.description, path: &self.path }
    }
}

impl From<Listed<'_>> for Skill {
    fn from(Listed { name, description, path }: Listed) -> Self {
        Self { name: name.into(), description: description.into(), path: path.into() }
    }
}

pub fn all(session: &Session) -> impl Iterator<Item = Listed<'_>> {
    session.facts.commands.iter().filter_map(Listed::of)
}

pub fn find<'a>(name: &str, cx: &'a Context) -> Option<Listed<'a>> {
    all(cx.session()).find(|skill| skill.name == name)
}

/// The skill that pi will expand in `prompt`, and the request after it. Only a space ends the name.
pub fn invoked<'a, 'p>(prompt: &'p str, cx: &'a Context) -> Option<(Listed<'a>, &'p str)> {
    let command = prompt.strip_prefix(COMMAND)?;
    let (name, request) = command.split_once(' ').unwrap_or((command, ""));
    Some((find(name, cx)?, request))
}

/// Why the Agent Skills specification, which pi checks, rules out `name`.
pub fn objection(name: &str) -> Option<&'static str> {
    if !name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-')) {
        Some("use only lower-case letters, digits and hyphens")
    } else if !(1..=LONGEST_NAME).contains(&name.len()) {
        Some("use 1 to 64 characters")
    } else if name.split('-').any(str::is_empty) {
        Some("a hyphen must stand between two letters or digits")
    } else {
        None
    }
}

#[cfg(test)]
mod tests {
    use std::path::Component;

    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    #[test]
    fn names_follow_the_specification() {
        for name in ["a", "pdf-tools", "3d", &"x".repeat(64)] {
            assert_eq!(objection(name), None, "{name}");
        }
        for name in ["", "PDF", "a b", "a_b", "-a", "a-", "a--b", "é", &"x".repeat(65)] {
            assert!(objection(name).is_some(), "{name}");
        }
    }

    proptest! {
        #![proptest_config(seeded(500))]

        #[test]
        fn an_accepted_name_is_one_visible_folder(name in "[ab./~\\\\\\x00-]{0,4}") {
            let parts: Vec<Component> = Path::new(&name).components().collect();
            let is_one_folder = parts == [Component::Normal(name.as_ref())] && !name.starts_with('.');
            prop_assert!(objection(&name).is_some() || is_one_folder);
        }
    }
}
