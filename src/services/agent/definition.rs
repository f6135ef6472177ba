//! An agent's definition: a Markdown file whose frontmatter says how to start it.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, anyhow, bail};
use serde::Deserialize;
use serde_json::Value;
use serde_saphyr::Spanned;

use super::Tools;
use crate::base::{paths, store, yaml};
use crate::config::validate;

const LARGEST: u64 = 1 << 20;
const LEVELS: [&str; 7] = ["off", "minimal", "low", "medium", "high", "xhigh", "max"];
const PI_TOOLS: [&str; 7] = ["read", "bash", "edit", "write", "grep", "find", "ls"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PromptMode {
    Append,
    Replace,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Definition {
    pub file: PathBuf,
    pub name: String,
    pub package: Option<String>,
    pub description: String,
    pub role: Option<String>,
    pub model: Option<String>,
    pub thinking: Option<String>,
    pub toolset: Option<String>,
    pub tools: Tools,
    pub skills: Vec<String>,
    pub extensions: Option<Vec<String>>,
    /// Teams append unless told otherwise, and charts replace.
    pub prompt_mode: Option<PromptMode>,
    pub wants_plan: bool,
    pub timeout: Option<Duration>,
    pub body: String,
}

type Field<T = Value> = Option<Spanned<T>>;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Frontmatter {
    name: Field<String>,
    package: Option<String>,
    description: Option<String>,
    role: Option<String>,
    model: Option<String>,
    thinking: Field<String>,
    toolset: Option<String>,
    #[serde(deserialize_with = "even_if_empty")]
    tools: Field,
    disallowed_tools: Field,
    skills: Field,
    #[serde(deserialize_with = "even_if_empty")]
    extensions: Field,
    system_prompt_mode: Field<String>,
    plan: Field<String>,
    timeout_minutes: Field<String>,
}

/// `tools:` with nothing after it must not read as every tool.
fn even_if_empty<'de, D: serde::Deserializer<'de>>(from: D) -> Result<Field, D::Error> {
    Spanned::deserialize(from).map(Some)
}

impl Definition {
    /// Each `.md` file in `folder` that has frontmatter, by name. A bad one costs only itself.
    pub fn all_in(folder: &Path) -> Vec<(PathBuf, Result<Self>)> {
        let files = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
        let mut files: Vec<_> = files
            .filter(|file| {
                file.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("md")) && file.is_file()
            })
            .collect();
        files.sort();
        let read = |file: &Path| match store::read_text(file, LARGEST).transpose()? {
            Ok(text) => text.trim_start().starts_with("---").then(|| Self::parse(file, &text)),
            Err(error) => Some(Err(error)),
        };
        files.into_iter().filter_map(|file| read(&file).map(|found| (file, found))).collect()
    }

    /// For a file that was asked for by name, and so needs no frontmatter.
    pub fn read_named_by_file(file: &Path) -> Result<Self> {
        let text = store::read_text(file, LARGEST)?.unwrap_or_default();
        Self::parse_as(file, &text, true)
    }

    /// An error names the file and the line.
    pub fn parse(file: &Path, text: &str) -> Result<Self> {
        Self::parse_as(file, text, false)
    }

    fn parse_as(file: &Path, text: &str, is_asked_for: bool) -> Result<Self> {
        let is_bare = is_asked_for && !text.trim_start().starts_with("---");
        let Some((head, body)) = yaml::frontmatter(text).or(is_bare.then(|| ("\n".into(), text.into())))
        else {
            bail!("{}:1: it must start with frontmatter between two `---` lines", paths::display(file));
        };
        let head = respell_keys(&head);
        let keys = yaml::parse::<Option<Frontmatter>>(file, &head)
            .or_else(|error| yaml::parse(file, &quote_prose(&head)).map_err(|_| error))?
            .unwrap_or_default();
        refuse_misspelt_keys(file, &head)?;
        let list = |key: &str, field: Field| {
            let names = |field: Spanned<Value>| {
                yaml::names(&field.value)
                    .ok_or_else(|| yaml::fault(file, &field, &format!("`{key}` must be a list of names")))
            };
            field.map(names).transpose()
        };
        let word = |key: &str, field: Field<String>, words: &[&str]| {
            let known = |field: Spanned<String>| {
                let position = words.iter().position(|word| word.eq_ignore_ascii_case(field.value.trim()));
                position.ok_or_else(|| {
                    yaml::fault(file, &field, &format!("`{key}` must be one of {}", words.join(", ")))
                })
            };
            field.map(known).transpose()
        };
        if let Some(name) = keys.name.as_ref().filter(|name| !is_name(name.value.trim())) {
            return Err(yaml::fault(
                file,
                name,
                "`name` must be at most 64 letters, digits, `.`, `_` and `-`",
            ));
        }
        let stem =
            file.file_stem().and_then(|stem| stem.to_str()).filter(|stem| is_asked_for || is_name(stem));
        let name = keys.name.as_ref().map(|name| name.value.trim()).or(stem);
        let name = name.ok_or_else(|| anyhow!("{}:1: `name` is missing", paths::display(file)))?;
        let timeout = keys.timeout_minutes.map(|minutes| {
            let seconds = minutes.value.trim().parse().map_or(0.0, |minutes: f64| minutes * 60.0);
            let span = Duration::try_from_secs_f64(seconds).ok().filter(|span| !span.is_zero());
            span.ok_or_else(|| yaml::fault(file, &minutes, "`timeoutMinutes` must be a number above 0"))
        });
        let filled =
            |text: Option<String>| text.map(|text| text.trim().to_owned()).filter(|text| !text.is_empty());
        Ok(Self {
            file: file.into(),
            name: name.into(),
            package: filled(keys.package),
            description: filled(keys.description).unwrap_or_default(),
            role: filled(keys.role),
            model: filled(keys.model).filter(|model| !model.eq_ignore_ascii_case("inherit")),
            thinking: word("thinking", keys.thinking, &LEVELS)?.map(|level| LEVELS[level].into()),
            toolset: filled(keys.toolset),
            tools: Tools {
                allowed: list("tools", keys.tools)?.map(as_pi_spells),
                denied: list("disallowedTools", keys.disallowed_tools)?.map(as_pi_spells).unwrap_or_default(),
            },
            skills: list("skills", keys.skills)?.unwrap_or_default(),
            extensions: list("extensions", keys.extensions)?,
            prompt_mode: word("systemPromptMode", keys.system_prompt_mode, &["append", "replace"])?
                .map(|mode| [PromptMode::Append, PromptMode::Replace][mode]),
            wants_plan: word("plan", keys.plan, &["true", "false", "yes", "no", "on", "off"])?
                .is_some_and(|at| at % 2 == 0),
            timeout: timeout.transpose()?,
            body: body.trim().into(),
        })
    }
}

/// `Model` and `timeout_minutes` are our keys, and not another program's.
fn respell_keys(head: &str) -> String {
    const KEYS: &str = "name package description role model thinking toolset tools disallowedTools skills \
        extensions systemPromptMode plan timeoutMinutes";
    let respelled = |line: &str| {
        let key = yaml::key_of(line)?;
        Some(line.replacen(key, KEYS.split(' ').find(|ours| validate::is_same_name(ours, key))?, 1))
    };
    head.split_inclusive('\n').map(|line| respelled(line).unwrap_or_else(|| line.into())).collect()
}

/// Other programs' keys are ignored, but a slip in one of these would change the agent's reach or cost unseen.
fn refuse_misspelt_keys(file: &Path, head: &str) -> Result<()> {
    const LIMITS: [&str; 7] =
        ["tools", "disallowedTools", "skills", "extensions", "model", "thinking", "timeoutMinutes"];
    const LOOKALIKES: [&str; 2] = ["toolset", "mode"];
    for (index, line) in head.lines().enumerate() {
        let Some(key) = yaml::key_of(line).filter(|key| !LIMITS.contains(key) && !LOOKALIKES.contains(key))
        else {
            continue;
        };
        let is_other_spelling = validate::is_same_name("allowedTools", key);
        let meant = validate::closest(key, LIMITS.into_iter()).or(is_other_spelling.then_some("tools"));
        if let Some(meant) = meant {
            bail!("{}:{}: there is no key `{key}`; did you mean `{meant}`?", paths::display(file), index + 1);
        }
    }
    Ok(())
}

/// Whether it can also name a folder.
pub fn is_name(name: &str) -> bool {
    name.starts_with(char::is_alphanumeric)
        && name.len() <= 64
        && name.chars().all(|c| c.is_alphanumeric() || "._-".contains(c))
}

fn as_pi_spells(tools: Vec<String>) -> Vec<String> {
    let spell = |tool: String| {
        PI_TOOLS.iter().find(|own| own.eq_ignore_ascii_case(&tool)).map_or(tool, |own| own.to_string())
    };
    // No tool's name has a space in it.
    tools.iter().flat_map(|tools| tools.split_whitespace()).map(String::from).map(spell).collect()
}

/// Definitions written for line-by-line readers have `description: Does this: and that` and `tools: *`.
fn quote_prose(head: &str) -> String {
    let quoted =
        head.lines().map(|line| match line.split_once(": ").map(|(key, value)| (key, value.trim())) {
            Some((key @ ("description" | "tools" | "disallowedTools"), value))
                if !value.starts_with(['"', '\'', '|', '>', '[', '{'])
                    && (key == "description" || value.starts_with('*')) =>
            {
                format!("{key}: {}\n", Value::from(value))
            }
            _ => format!("{line}\n"),
        });
    quoted.collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    fn parse(text: &str) -> Result<Definition, String> {
        Definition::parse("a.md".as_ref(), text).map_err(|error| error.to_string())
    }

    #[test]
    fn lists_take_either_form_and_an_empty_one_grants_nothing() {
        let clean =
            parse("---\nname: a\ndescription: 'Does: it'\ntools: [read, grep]\nthinking: off\n---\nOne\nTwo")
                .unwrap();
        let odd = "\n--- \r\nname:  a # why\r\n\r\ndescription: Does: it\r\ntools: Read  grep,\r\nthinking: OFF\r\n---\r\n\r\nOne\r\nTwo\r\n";
        assert_eq!(parse(odd).unwrap(), clean);
        assert_eq!(clean.tools.allowed.unwrap(), ["read", "grep"]);
        for tools in ["", "[]", "''"] {
            assert_eq!(
                parse(&format!("---\nname: a\ntools: {tools}\n---\n")).unwrap().tools.allowed,
                Some(Vec::new())
            );
        }
    }

    #[test]
    fn the_spelling_of_a_key_and_quotes_around_a_value_change_nothing() {
        let clean =
            parse("---\nname: a\nmodel: m\ndisallowedTools: bash\ntimeoutMinutes: 5\nplan: true\n---\n")
                .unwrap();
        let odd =
            "---\nName : a\nMODEL: m\ndisallowed-tools: Bash\ntimeout_minutes: '5'\nPlan: \"Yes\"\n---\n";
        assert_eq!(parse(odd).unwrap(), clean);
        assert_eq!((clean.wants_plan, clean.timeout), (true, Some(Duration::from_mins(5))));
        assert!(parse("---\nname: a\nmodle: m\n---\n").unwrap_err().contains("did you mean `model`?"));
        assert!(parse("---\nname: a\nmode: subagent\n---\n").is_ok());
    }

    #[test]
    fn the_file_names_an_agent_that_does_not_name_itself() {
        let text = "---\ndescription: Writes\n---\n";
        assert_eq!(parse(text).unwrap().name, "a");
        let error = Definition::parse("a b.md".as_ref(), text).unwrap_err();
        assert_eq!(error.to_string(), "a b.md:1: `name` is missing");
    }

    #[test]
    fn errors_name_the_file_and_the_line() {
        for (text, start) in [
            ("no frontmatter", "a.md:1: it must start"),
            ("---\nname: ../up\n---\n", "a.md:2: `name` must"),
            ("\n---\nname: a\nthinking: hard\n---\n", "a.md:4: `thinking` must be one of off,"),
            ("---\nname: a\ntools: {read: 1}\n---\n", "a.md:3: `tools` must be a list"),
            (
                "---\nname: a\ncolor: red\ntool: read\n---\n",
                "a.md:4: there is no key `tool`; did you mean `tools`?",
            ),
            ("---\nname: a\nplan: perhaps\n---\n", "a.md:3: `plan` must be one of true, false"),
            ("---\nname: a\nName: b\n---\n", "a.md:3: `name`: "),
            ("---\nname: a\nmodel: [m]\n---\n", "a.md:3: `model`: "),
            ("---\nname: a\ntimeoutMinutes: 1,5\n---\n", "a.md:3: `timeoutMinutes` must be a number"),
            ("---\nname: a\ntools:read\n---\n", "a.md:3: "),
            ("---\nname: a\ndescription: x\n  tools: read\n---\n", "a.md:4: "),
        ] {
            let error = parse(text).unwrap_err();
            assert!(error.starts_with(start), "{error}");
        }
    }

    proptest! {
        #![proptest_config(seeded(300))]

        #[test]
        fn any_frontmatter_gives_a_safe_name_or_a_located_error(head in "((name|tools|plan|skills): [a./*&\\[\\]{}:'\" -]{0,8}\n){0,4}") {
            match parse(&format!("---\n{head}---\nbody")) {
                Ok(definition) => prop_assert!(is_name(&definition.name)),
                Err(error) => prop_assert!(error.starts_with("a.md:"), "{}", error),
            }
        }
    }
}
