//! The skills that an agent's definition names, and what the two bundled ones do to its tools.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use globset::{GlobBuilder, GlobMatcher};
use serde_json::Value;

use super::{Definition, Spec, Tools};
use crate::base::{paths, store, yaml};
use crate::config::validate::closest;

/// The key, among the notes of an agent's briefing, that restricts its shell to reading.
pub const READ_ONLY_NOTE: &str = "readOnly";
const READING_TOOLS: [&str; 4] = ["read", "grep", "find", "ls"];
/// They change nothing in the project.
const HARMLESS_TOOLS: [&str; 2] = ["manage_tasks", "ask"];
const READ_ONLY: &str = "read-only";
const NOTES: &str = "workspace-notes";
pub const BUNDLED: [(&str, &str); 2] =
    [(READ_ONLY, include_str!("read-only.md")), (NOTES, include_str!("workspace-notes.md"))];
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

/// The name by which a [`Library`] knows the skill that one of pi's commands runs.
pub fn name_of_command(command: &str) -> String {
    command.trim_start_matches("skill:").to_lowercase()
}

/// A skill's text without its frontmatter.
pub fn body(text: String) -> String {
    yaml::frontmatter(&text).map_or(text, |(_, body)| body).trim().into()
}

fn has(skills: &[String], skill: &str) -> bool {
    skills.iter().any(|name| name.eq_ignore_ascii_case(skill))
}

impl Definition {
    pub fn is_read_only(&self) -> bool {
        has(&self.skills, READ_ONLY)
    }
}

/// The tools of an agent that has these skills and lists these tools.
pub fn tools(skills: &[String], listed: &Tools) -> Tools {
    let mut tools = listed.clone();
    if has(skills, READ_ONLY) {
        let is_allowed = |tool: &&str| {
            listed
                .allowed
                .as_ref()
                .is_none_or(|allowed| allowed.iter().any(|name| name == tool || name == "*"))
        };
        let shell = listed.allowed.iter().flatten().find(|name| *name == "bash").cloned();
        let usual = READING_TOOLS.into_iter().chain(HARMLESS_TOOLS).filter(is_allowed).map(String::from);
        tools.allowed = Some(usual.chain(shell).collect());
    }
    if let Some(allowed) = tools.allowed.as_mut().filter(|_| has(skills, NOTES)) {
        allowed.push("manage_tasks".into());
    }
    tools
}

impl Spec {
    /// Restricts its shell to reading, if `skills` ask for that.
    pub fn with_shell_for(mut self, skills: &[String]) -> Self {
        if has(skills, READ_ONLY) {
            self.briefing.notes.insert(READ_ONLY_NOTE.into(), true.into());
            self.env.extend(read_only_environment());
        }
        self
    }
}

/// Keeps git from writing as it reads, and from obeying a repository that is only files in the project.
fn read_only_environment() -> BTreeMap<String, String> {
    let settings = [("safe.bareRepository", "explicit"), ("core.fsmonitor", "false")];
    let first =
        std::env::var("GIT_CONFIG_COUNT").ok().and_then(|count| count.parse().ok()).unwrap_or(0_usize);
    let plain = [("GIT_OPTIONAL_LOCKS", "0"), ("GIT_NO_LAZY_FETCH", "1")];
    let mut env: BTreeMap<_, _> = plain.map(|(name, value)| (name.into(), value.into())).into();
    for (at, (key, value)) in (first..).zip(settings) {
        env.extend([
            (format!("GIT_CONFIG_KEY_{at}"), key.into()),
            (format!("GIT_CONFIG_VALUE_{at}"), value.into()),
        ]);
    }
    env.insert("GIT_CONFIG_COUNT".into(), (first + settings.len()).to_string());
    env
}

impl Library {
    pub fn new(of_pi: BTreeMap<String, PathBuf>, project: &Path, is_trusted: bool) -> Self {
        Self { of_pi, project: project.into(), is_trusted }
    }

    /// The text of the agent's skills.
    pub fn text_for(&self, agent: &Definition) -> Result<String> {
        self.text_of(&agent.skills, &agent.file)
    }

    /// `definition` is the file that names them.
    pub fn text_of(&self, names: &[String], definition: &Path) -> Result<String> {
        let needs_package = names.iter().any(|name| !self.of_pi.contains_key(&name.to_lowercase()));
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
                    paths::display(definition)
                )
            })?;
            let home = file
                .as_deref()
                .and_then(Path::parent)
                .map(|folder| format!("\n\nIts paths start in {}.", folder.display()));
            Ok(format!("\n\n## Skill: {name}\n\n{}{}", body(text), home.unwrap_or_default()))
        };
        names.iter().map(load).collect()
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

#[cfg(test)]
mod tests {
    use serde_json::json;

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

    #[test]
    fn a_read_only_agent_has_no_tool_that_writes_whatever_it_lists() {
        let allowed = |keys: &str| {
            let agent = Definition::parse("a.md".as_ref(), &format!("---\nname: a\n{keys}\n---\n")).unwrap();
            tools(&agent.skills, &agent.tools).allowed.unwrap()
        };
        assert_eq!(
            allowed("skills: Read-Only\ntools: bash, read, mcp__db__*, codemode, edit"),
            ["read", "bash"]
        );
        assert_eq!(allowed("skills: read-only, workspace-notes\ntools: write"), ["manage_tasks"]);
        assert_eq!(allowed("skills: read-only"), ["read", "grep", "find", "ls", "manage_tasks", "ask"]);
    }
}
