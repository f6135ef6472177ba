//! pi's skills as a team sees them, and the bundled ones as pi sees them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::catalog::PROJECT_FOLDER;
use crate::api::{Context, Environment};
use crate::base::{store, text};
use crate::pi::protocol::EventResult;
use crate::pi::protocol::Facts;
use crate::services::agent::skills::{BUNDLED, Library, body, name_of_command};

fn of_pi(facts: &Facts) -> BTreeMap<String, PathBuf> {
    let skills = facts.commands.iter().filter(|command| command.kind == "skill");
    skills.map(|skill| (name_of_command(&skill.name), skill.path.clone())).collect()
}

pub fn library(project: &Path, is_trusted: bool, cx: &Context) -> Library {
    let mut of_pi = of_pi(&cx.session().facts);
    of_pi.retain(|name, file| *file != bundled_file(name, &cx.env));
    Library::new(of_pi, project, is_trusted)
}

fn bundled_file(name: &str, env: &Environment) -> PathBuf {
    env.paths.cache.join("skills").join(name).join("SKILL.md")
}

/// The file of a bundled skill, unless pi has another of that name.
fn publish((name, text): (&str, &str), cx: &Context) -> Option<PathBuf> {
    let file = bundled_file(name, &cx.env);
    let is_free = of_pi(&cx.session().facts).get(name).is_none_or(|known| *known == file);
    (is_free && store::refresh(&file, text.as_bytes()).is_ok()).then_some(file)
}

/// Adds the bundled skills to pi's, where agents are defined. Elsewhere they would only cost tokens.
pub fn offer(cx: &mut Context) {
    let folders = [cx.session().facts.cwd.join(PROJECT_FOLDER), cx.env.paths.agent.join("agents")];
    if cx.env.briefing.as_ref().is_none()
        && folders.iter().any(|folder| folder.is_dir())
        && cx.env.args.has_skills()
    {
        let files: Vec<_> = BUNDLED.into_iter().filter_map(|skill| publish(skill, cx)).collect();
        let skill_paths = files.iter().map(|file| file.to_string_lossy().into()).collect();
        cx.pi.answer(EventResult::Resources { skill_paths });
    }
}

/// Expands `/skill:<name>` as pi would, for a bundled skill that it has not been offered.
pub fn expand(prompt: &str, cx: &mut Context) {
    let Some((name, request)) = prompt.strip_prefix("/skill:").map(text::first_word) else { return };
    let skill =
        BUNDLED.into_iter().find(|(own, _)| *own == name && !of_pi(&cx.session().facts).contains_key(name));
    if let Some(((_, text), file)) = skill.and_then(|skill| Some((skill, publish(skill, cx)?))) {
        let block = format!(
            "<skill name=\"{name}\" location=\"{}\">\n{}\n</skill>",
            file.display(),
            body(text.into())
        );
        cx.pi.answer(EventResult::Transform { text: format!("{block}\n\n{request}").trim_end().into() });
    }
}
