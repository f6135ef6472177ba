//! sandbox.json: where it is, reading it, and adding one entry to it.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use jsonc_parser::cst::{CstInputValue, CstObject, CstRootNode};
use serde_json::{Value, json};

use super::{Enabled, INHERITED, Layer, List, Switch};
use super::{patterns, typos};
use crate::base::stamp::{Stamp, stamp};
use crate::base::{links, paths, store};
use crate::config::validate::{self, Validator};
use crate::config::{LARGEST_FILE, Problem, read_edited};
use crate::features::safety::sandbox::network::domain::Pattern;

pub const NAME: &str = "sandbox.json";
/// Holds what the user allowed for one project, where that project's own file would not be believed.
const PROJECTS: &str = "projects";
const MOST_ENTRIES: usize = 1000;
/// Keys of other sandboxes' files that have no meaning here.
const IGNORED: [&str; 6] = [
    "ignoreViolations",
    "allowPty",
    "enableWeakerNetworkIsolation",
    "network.allowUnixSockets",
    "network.httpProxyPort",
    "network.socksProxyPort",
];

/// The folders of a project that may hold its file: the one named like the agent directory, and `.pi`.
pub fn profiles() -> Vec<OsString> {
    let chosen = std::env::var_os("PI_CODING_AGENT_DIR");
    let named = chosen.and_then(|folder| Some(Path::new(&folder).file_name()?.to_owned()));
    named.filter(|name| name != ".pi").into_iter().chain([".pi".into()]).collect()
}

pub fn of_project(project: &Path) -> PathBuf {
    let mut files = profiles().into_iter().map(|profile| project.join(profile).join(NAME));
    files.find(|file| file.exists()).unwrap_or_else(|| project.join(".pi").join(NAME))
}

#[derive(Clone, Default)]
pub struct File {
    pub path: PathBuf,
    pub stamp: Stamp,
    pub layer: Layer,
    pub projects: Vec<(PathBuf, Layer)>,
    pub problems: Vec<Problem>,
    /// Nothing in it could be read, not even whether it turns the sandbox on.
    pub is_unreadable: bool,
}

impl File {
    pub fn read(path: PathBuf) -> Self {
        let mut file = Self { stamp: stamp(&path), path, ..Self::default() };
        if fs::metadata(&file.path)
            .is_err_and(|error| matches!(error.raw_os_error(), Some(libc::ENOENT | libc::ENOTDIR)))
        {
            return file;
        }
        match read_edited(&file.path) {
            Ok((object, repeats)) => {
                file.take(object);
                file.problems.extend(repeats);
            }
            Err(problem) => (file.problems, file.is_unreadable) = (vec![problem], true),
        }
        file
    }

    /// The first mistake. Any could leave something unprotected.
    pub fn fault(&self) -> Option<&Problem> {
        self.problems.first()
    }

    fn problem(&self, key: &str, cause: String) -> Problem {
        Problem { file: self.path.clone(), key: key.into(), cause, is_minor: false }
    }

    fn complain(&mut self, key: &str, cause: impl Into<String>) {
        self.problems.push(self.problem(key, cause.into()));
    }

    fn take(&mut self, mut object: Value) {
        let (layer, mut schema) = (schema(), schema());
        schema["properties"][PROJECTS] = json!({ "additionalProperties": layer });
        for (key, cause) in typos::take_unknown(&mut object, &schema, &layer, "") {
            self.complain(&key, cause);
        }
        validate::conform(&mut object, &schema, "", &mut Validator::own(&self.path, &mut self.problems));
        self.layer = self.layer_of(&object, "");
        self.layer.enabled = match object.get("enabled") {
            None => Enabled::Implied,
            Some(Value::Null) => Enabled::Unsaid,
            Some(Value::Bool(is_on)) => Enabled::Stated(*is_on),
            Some(_) => {
                self.complain("enabled", "expected true or false");
                Enabled::Stated(true)
            }
        };
        for (project, section) in object[PROJECTS].as_object().into_iter().flatten() {
            let key = validate::join(PROJECTS, project);
            let layer = self.layer_of(section, &key);
            match typos::expand_home(project).map(|folder| paths::expand_tilde(folder.as_ref())) {
                Ok(folder) if folder.is_absolute() => self.projects.push((links::resolve(&folder), layer)),
                // One that wishcraft saved may have anything in its name.
                _ if project.starts_with('/') => self.projects.push((project.into(), layer)),
                _ => self.complain(&key, "expected a project's whole path"),
            }
        }
    }

    fn layer_of(&mut self, object: &Value, parent: &str) -> Layer {
        let mut layer = Layer::default();
        let at = |key: &str| key.split('.').fold(object, |value, name| &value[name]);
        for section in ["filesystem", "network", "env", "tools"] {
            if !at(section).is_null() && !at(section).is_object() {
                self.complain(&validate::join(parent, section), "expected an object");
            }
        }
        for list in List::ALL.into_iter().filter(|list| !at(list.key()).is_null()) {
            let key = validate::join(parent, list.key());
            let Some(items) = at(list.key()).as_array().filter(|items| items.len() <= MOST_ENTRIES) else {
                self.complain(&key, format!("expected a list of at most {MOST_ENTRIES} strings"));
                continue;
            };
            let entries = layer.lists.entry(list).or_default();
            for (index, item) in items.iter().enumerate() {
                match item
                    .as_str()
                    .ok_or_else(|| "expected a string".into())
                    .and_then(|text| entry(list, text))
                {
                    Ok(entry) => entries.extend((!entry.is_empty()).then_some(entry)),
                    Err(cause) => self.complain(&format!("{key}[{index}]"), cause),
                }
            }
        }
        for switch in Switch::ALL {
            match at(switch.key()) {
                Value::Null => {}
                Value::Bool(is_on) => drop(layer.switches.insert(switch, *is_on)),
                _ => self.complain(&validate::join(parent, switch.key()), "expected true or false"),
            }
        }
        layer
    }
}

fn schema() -> Value {
    let lists = List::ALL.map(|list| (list.key(), json!({ "type": "array" })));
    let switches = Switch::ALL.map(Switch::key).into_iter().chain(["enabled"]);
    let switches = switches.map(|key| (key, json!({ "type": "boolean" })));
    let mut schema = json!({});
    for (key, leaf) in lists.into_iter().chain(switches).chain(IGNORED.map(|key| (key, json!({})))) {
        *key.split('.').fold(&mut schema, |parent, name| &mut parent["properties"][name]) = leaf;
    }
    schema
}

/// An entry as the rules hold it, or what is wrong with it.
fn entry(list: List, text: &str) -> Result<String, String> {
    let is_path = matches!(list, List::AllowWrite | List::AllowRead | List::DenyWrite | List::DenyRead);
    let text = &*if is_path { typos::expand_home(text.trim())? } else { text.trim().into() };
    let folder = text.strip_suffix("/**").map_or(text, |folder| if folder.is_empty() { "/" } else { folder });
    match list {
        _ if text.is_empty() || text == INHERITED => Ok(text.into()),
        _ if text.contains('\0') => Err("it holds a NUL".into()),
        List::Strip if text.contains('$') => Err("name the variable without its $".into()),
        List::Strip if text.contains(' ') || (text.contains(',') && !text.contains('{')) => {
            Err("give each variable an entry of its own".into())
        }
        List::AllowedDomains | List::DeniedDomains => text.parse::<Pattern>().map(|_| text.to_lowercase()),
        List::AllowWrite | List::AllowRead if folder.contains('*') => {
            Err("a wildcard cannot allow a path; name the folder".into())
        }
        List::AllowWrite | List::AllowRead => Ok(folder.into()),
        List::DenyWrite | List::DenyRead | List::Strip => patterns::glob(folder).map(|_| folder.into()),
        List::UnconfinedTools => Ok(text.into()),
    }
}

/// Adds `entry` to a list, for every project or under one, and changes nothing else.
pub fn save(file: &Path, project: Option<&str>, list: List, entry: &str) -> Result<()> {
    let _lock = store::Lock::acquire(file)?;
    if let Some(fault) = File::read(file.into()).fault() {
        return Err(anyhow!("{fault}"));
    }
    // A new file would otherwise turn the sandbox on for every later run.
    let text = store::read_text(file, LARGEST_FILE)?.unwrap_or_else(|| "{\n  \"enabled\": null\n}\n".into());
    store::write(file, with_entry(&text, project, list, &entry.replace('$', r"\$"))?.as_bytes())
}

fn with_entry(text: &str, project: Option<&str>, list: List, entry: &str) -> Result<String> {
    let root = CstRootNode::parse(if text.trim().is_empty() { "{}\n" } else { text }, &Default::default())?;
    let spelled = |object: &CstObject, name: &str| {
        let mut names = object.properties().into_iter().filter_map(|each| each.name()?.decoded_value().ok());
        names.rfind(|other| validate::is_same_name(other, name)).unwrap_or_else(|| name.into())
    };
    let mut object = root.object_value_or_set();
    if let Some(project) = project {
        object = object.object_value_or_set(&spelled(&object, PROJECTS)).object_value_or_set(project);
    }
    let (section, name) = list.key().split_once('.').context("a list has a section")?;
    let section = object.object_value_or_set(&spelled(&object, section));
    let name = spelled(&section, name);
    let is_new = section.array_value(&name).is_none();
    let array = section.array_value_or_set(&name);
    for text in is_new.then_some(INHERITED).into_iter().chain([entry]) {
        if !array.elements().iter().any(|element| element.to_serde_value() == Some(text.into())) {
            array.append(CstInputValue::String(text.into()));
        }
    }
    Ok(root.to_string())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::super::Rules;
    use super::*;
    use crate::testing::seeded;

    fn read(text: &str) -> File {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, text).unwrap();
        File::read(file.path().into())
    }

    #[test]
    fn odd_spelling_reads_like_a_clean_file() {
        let clean = read(r#"{"enabled": true, "network": {"allowedDomains": ["a.test"]}}"#);
        let odd = read(
            "\u{feff}{\r\n\"Enabled\": \"TRUE\", \"allowPty\": true,\r\n\"Network\": {\"allowed_domains\": [\" A.test \", \"\"]}}",
        );
        assert_eq!((odd.layer, odd.problems), (clean.layer, Vec::new()));
    }

    #[test]
    fn remarks_are_passed_over_and_home_is_expanded() {
        let clean = read(r#"{"filesystem": {"denyRead": ["~/a", "~", "routes/$id.tsx"]}}"#);
        let odd = read(
            r#"{"$schema": "x", "//": 1, "//": 2, "_why": 3, "ignoreViolations": {"*": []},
                "filesystem": {"comment": "", "//denyRead": [], "denyRead": ["$HOME/a", "${HOME}", "routes/$id.tsx"]}}"#,
        );
        assert_eq!((odd.layer, odd.problems), (clean.layer, Vec::new()));
    }

    #[test]
    fn each_mistake_is_a_fault_with_its_key() {
        for (text, expected) in [
            ("{,}", "not valid JSON"),
            (r#"{"enabled": 3}"#, "enabled: expected true or false"),
            (r#"{"filesystem": []}"#, "filesystem: expected an object"),
            (r#"{"filesystem": {"denyReed": []}}"#, "filesystem.denyReed: unknown key; did you mean"),
            (r#"{"filesystem": {"deniedRead": []}}"#, r#"did you mean "filesystem.denyRead"?"#),
            (r#"{"denyRead": []}"#, r#"denyRead: unknown key; did you mean "filesystem.denyRead"?"#),
            (r#"{"projects": {"/p": {"fs": {}}}}"#, "projects./p.fs: unknown key; choose from filesystem"),
            (r#"{"projects": {"p": {}}}"#, "projects.p: expected a project's whole path"),
            (r#"{"env": {"strip": ["A"], "strip": []}}"#, "env.strip: written twice"),
            (r#"{"env": {"strip": ["A,B"]}}"#, "env.strip[0]: give each variable"),
            (
                &json!({ "env": { "strip": vec!["A"; MOST_ENTRIES + 1] } }).to_string(),
                "a list of at most 1000",
            ),
            (r#"{"env": {"strip": ["$A"]}}"#, "env.strip[0]: name the variable"),
            (r#"{"filesystem": {"denyRead": ["$HOMES/a"]}}"#, "denyRead[0]: only a leading $HOME"),
            (r#"{"filesystem": {"allowWrite": ["/a/${USER}"]}}"#, "allowWrite[0]: only a leading $HOME"),
            (r#"{"filesystem": {"denyRead": ["~root/a"]}}"#, "denyRead[0]: ~ stands only"),
            (r#"{"filesystem": {"denyRead": "x"}}"#, "filesystem.denyRead: expected a list"),
            (r#"{"filesystem": {"denyWrite": ["a", "[b"]}}"#, "filesystem.denyWrite[1]: "),
            (r#"{"filesystem": {"allowWrite": ["a/*/b"]}}"#, "filesystem.allowWrite[0]: a wildcard"),
            (r#"{"network": {"deniedDomains": ["https://a.test"]}}"#, "network.deniedDomains[0]: "),
        ] {
            let fault = read(text).fault().map(Problem::to_string).unwrap_or_default();
            assert!(fault.contains(expected), "{text} gave {fault:?}");
        }
    }

    #[test]
    fn saving_keeps_the_layout_and_never_replaces_a_broken_file() {
        let text = "{\r\n\t\"x\": 1.50, \"Network\": {\"allowed_domains\":   [\"a.test\"]}\r\n}";
        let saved = with_entry(text, None, List::AllowedDomains, "b.test").unwrap();
        assert_eq!(saved, text.replace("\"a.test\"", "\"a.test\", \"b.test\""));
        let broken = tempfile::NamedTempFile::new().unwrap();
        fs::write(&broken, "{,}").unwrap();
        assert!(save(broken.path(), None, List::AllowWrite, "/srv").is_err());
        assert_eq!(fs::read_to_string(&broken).unwrap(), "{,}");
    }

    proptest! {
        #![proptest_config(seeded(20))]

        #[test]
        fn saved_entries_are_all_that_changes(entries in prop::collection::vec("/[aA$\"\\\\é]{1,4}", 1..4), is_scoped: bool) {
            let folder = tempfile::tempdir().unwrap();
            let (path, mut expected) = (folder.path().join(".pi").join(NAME), Rules::default());
            for entry in &entries {
                save(&path, is_scoped.then_some("/a.b"), List::AllowWrite, entry).unwrap();
                expected.add(List::AllowWrite, entry);
            }
            let file = File::read(path);
            let rules = file.projects.iter().map(|(_, layer)| layer).fold(Rules::default().with(&file.layer), Rules::with);
            prop_assert_eq!((rules, file.problems, file.projects.len()), (expected, Vec::new(), usize::from(is_scoped)));
        }
    }
}
