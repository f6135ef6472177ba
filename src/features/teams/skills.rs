//! The skills that an agent's definition names, and the two that come with teams.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
use globset::{GlobBuilder, GlobMatcher};
use serde_json::{Value, json};

use super::catalog::PROJECT_FOLDER;
use crate::api::Context;
use crate::base::{paths, store, text, yaml};
use crate::config::vet::closest;
use crate::pi::protocol::Facts;
use crate::services::agent::Definition;

pub const READ_ONLY: &str = "read-only";
pub const NOTES: &str = "workspace-notes";
const BUNDLED: [(&str, &str); 2] =
    [(READ_ONLY, include_str!("bundled/read-only.md")), (NOTES, include_str!("bundled/workspace-notes.md"))];
const LARGEST: u64 = 1 << 20;
/// How far below an entry of `pi.skills` a skill may lie.
const DEEPEST: usize = 6;

/// Where skills are looked for: among pi's, then in the project's `pi.skills`, then among ours.
#[derive(Clone)]
pub struct Library {
    /// By name, in lower case.
    of_pi: BTreeMap<String, PathBuf>,
    project: PathBuf,
    is_trusted: bool,
}

fn of_pi(facts: &Facts) -> BTreeMap<String, PathBuf> {
    let skills = facts.commands.iter().filter(|command| command.kind == "skill");
    skills.map(|skill| (skill.name.trim_start_matches("skill:").to_lowercase(), skill.path.clone())).collect()
}

fn body(text: String) -> String {
    yaml::frontmatter(&text).map_or(text, |(_, body)| body).trim().into()
}

impl Library {
    pub fn new(project: &Path, is_trusted: bool, cx: &Context) -> Self {
        let mut of_pi = of_pi(&cx.session().facts);
        of_pi.retain(|name, file| *file != bundled_file(name, cx));
        Self { of_pi, project: project.into(), is_trusted }
    }

    /// The text of the agent's skills.
    pub fn text_for(&self, agent: &Definition) -> Result<String> {
        let needs_package = agent.skills.iter().any(|name| !self.of_pi.contains_key(&name.to_lowercase()));
        let mut known =
            if needs_package && self.is_trusted { of_package(&self.project) } else { BTreeMap::new() };
        known.extend(self.of_pi.clone());
        let load = |name: &String| -> Result<String> {
            let by_path = name
                .contains('/')
                .then(|| paths::locate(&self.project, name))
                .map(|path| if path.is_dir() { path.join("SKILL.md") } else { path });
            let file = by_path.or_else(|| known.get(&name.to_lowercase()).cloned());
            let text = match &file {
                Some(file) => store::read_text(file, LARGEST)?,
                None => BUNDLED
                    .iter()
                    .find(|(own, _)| own.eq_ignore_ascii_case(name))
                    .map(|(_, text)| text.to_string()),
            };
            let text = text.with_context(|| {
                let all = known.keys().map(String::as_str).chain(BUNDLED.map(|(own, _)| own));
                let hint =
                    closest(name, all).map(|meant| format!("; did you mean {meant:?}?")).unwrap_or_default();
                format!(
                    "{} names the skill {name:?}, which pi does not have{hint}",
                    paths::display(&agent.file)
                )
            })?;
            let home = file
                .as_deref()
                .and_then(Path::parent)
                .map(|folder| format!("\n\nIts paths start in {}.", folder.display()));
            Ok(format!("\n\n## Skill: {name}\n\n{}{}", body(text), home.unwrap_or_default()))
        };
        agent.skills.iter().map(load).collect()
    }
}

/// The skills that `pi.skills` of the project's package.json leads to: files, folders and globs, less those after `!`.
fn of_package(project: &Path) -> BTreeMap<String, PathBuf> {
    let manifest = crate::config::read_object(&project.join("package.json")).unwrap_or_default();
    let entries = manifest["pi"]["skills"].as_array().into_iter().flatten().filter_map(Value::as_str);
    let (excluded, included): (Vec<&str>, Vec<&str>) =
        entries.map(str::trim).partition(|entry| entry.starts_with('!'));
    let tidy =
        |entry: &str| entry.trim_start_matches('!').trim_start_matches("./").trim_end_matches('/').to_owned();
    let glob =
        |entry: &str| Some(GlobBuilder::new(entry).literal_separator(true).build().ok()?.compile_matcher());
    let covers = |glob: &GlobMatcher, file: &Path| {
        file.strip_prefix(project).unwrap_or(file).ancestors().any(|place| glob.is_match(place))
    };
    let excluded: Vec<_> = excluded.into_iter().filter_map(|entry| glob(&tidy(entry))).collect();
    let mut found = BTreeMap::new();
    for entry in included.into_iter().map(tidy) {
        let fixed: PathBuf = Path::new(&entry)
            .iter()
            .take_while(|part| !part.to_string_lossy().contains(['*', '?', '[', '{']))
            .collect();
        let wanted = glob(&entry).filter(|_| fixed != Path::new(&entry));
        let mut walk = ignore::WalkBuilder::new(project.join(fixed));
        walk.standard_filters(false).hidden(true).follow_links(true).max_depth(Some(DEEPEST));
        walk.filter_entry(|each| each.file_name() != "node_modules").sort_by_file_name(Ord::cmp);
        for each in walk.build().flatten() {
            let (file, is_own_folder) = (each.path(), each.file_name() == "SKILL.md");
            let is_skill =
                is_own_folder || (each.depth() < 2 && file.extension().is_some_and(|ending| ending == "md"));
            if is_skill
                && wanted.as_ref().is_none_or(|glob| covers(glob, file))
                && !excluded.iter().any(|glob| covers(glob, file))
            {
                let unnamed =
                    if is_own_folder { file.parent().and_then(Path::file_name) } else { file.file_stem() };
                let name = declared_name(file)
                    .unwrap_or_else(|| unnamed.unwrap_or_default().to_string_lossy().into());
                found.entry(name.to_lowercase()).or_insert_with(|| file.into());
            }
        }
    }
    found
}

fn declared_name(file: &Path) -> Option<String> {
    let (head, _) = yaml::frontmatter(&store::read_text(file, LARGEST).ok()??)?;
    yaml::parse::<Value>(file, &head).ok()?["name"].as_str().map(|name| name.trim().into())
}

fn bundled_file(name: &str, cx: &Context) -> PathBuf {
    cx.paths().cache.join("skills").join(name).join("SKILL.md")
}

/// The file of a bundled skill, unless pi has another of that name.
fn publish((name, text): (&str, &str), cx: &Context) -> Option<PathBuf> {
    let file = bundled_file(name, cx);
    let is_free = of_pi(&cx.session().facts).get(name).is_none_or(|known| *known == file);
    (is_free && store::refresh(&file, text.as_bytes()).is_ok()).then_some(file)
}

/// Adds the bundled skills to pi's, where agents are defined. Elsewhere they would only cost tokens.
pub fn offer(cx: &mut Context) {
    let folders = [cx.session().facts.cwd.join(PROJECT_FOLDER), cx.paths().agent.join("agents")];
    if cx.briefing().is_none() && folders.iter().any(|folder| folder.is_dir()) && cx.args().has_skills() {
        let files: Vec<_> = BUNDLED.into_iter().filter_map(|skill| publish(skill, cx)).collect();
        cx.answer(
            json!({ "skillPaths": files.iter().map(|file| file.to_string_lossy()).collect::<Vec<_>>() }),
        );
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
        cx.answer(json!({ "action": "transform", "text": format!("{block}\n\n{request}").trim_end() }));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_package_names_its_skills_by_folder_file_or_glob() {
        let project = tempfile::tempdir().unwrap();
        let entries = ["./skills/", "one/Tea.md", "packs/*/skills", "!skills/draft", "gone"];
        for (file, text) in [
            ("package.json", &*json!({ "pi": { "skills": entries } }).to_string()),
            ("skills/deep/brew/SKILL.md", "---\nname: Coffee\n---\n"),
            ("skills/deep/brew/notes.md", ""),
            ("skills/draft/SKILL.md", ""),
            ("one/Tea.md", ""),
            ("packs/a/skills/mate/SKILL.md", ""),
            ("packs/a/other/SKILL.md", ""),
        ] {
            store::write(&project.path().join(file), text.as_bytes()).unwrap();
        }
        assert_eq!(Vec::from_iter(of_package(project.path()).into_keys()), ["coffee", "mate", "tea"]);
    }
}
