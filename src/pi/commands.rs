//! The shell commands in a tool's input. Other extensions' tools are known only by their keys and schemas.

use serde_json::Value;

use crate::base::text::is_among;

/// As [`normalize_key`] spells them.
const KEYS: &str = "command commands cmd cmds shellcommand bashcommand commandline cmdline argv";
const FOLDER_KEYS: [&str; 6] =
    ["cwd", "workdir", "workingDirectory", "working_directory", "working_dir", "directory"];
/// How a schema says that a key with any other name holds a command.
const PHRASES: [&str; 5] =
    ["shell command", "bash command", "gate command", "command to run", "command to execute"];
/// Keys that only these packages' manuals explain: pi-subagents' check after a run, and what pi-processes types
/// into a process, which may be a shell.
const KEYS_BY_TOOL: [(&str, &str); 2] = [("subagent", "gate"), ("process", "input")];
const DEEPEST: usize = 32;

#[derive(Debug, PartialEq)]
pub struct ToolCommand {
    pub text: String,
    /// Its JSON pointer, if it stands in the input whole, and is certain to reach a shell.
    pub pointer: Option<String>,
    /// The folder that the input gives for it.
    pub cwd: Option<String>,
}

pub fn find(tool: &str, input: &Value, schema: &Value) -> Vec<ToolCommand> {
    let mut found = Vec::new();
    let is_shell = ["bash", "shell", "terminal"].iter().any(|word| tool.to_lowercase().contains(word));
    let listed = KEYS_BY_TOOL.iter().find(|(name, _)| *name == tool).map(|(_, key)| *key);
    let own_keys = listed.unwrap_or(if is_shell { "script code input stdin keys chars" } else { "" });
    visit(input, &alternatives(schema), "", None, own_keys, &mut found);
    found
}

fn visit(
    value: &Value,
    schemas: &[&Value],
    pointer: &str,
    cwd: Option<&str>,
    own_keys: &str,
    found: &mut Vec<ToolCommand>,
) {
    if pointer.matches('/').count() > DEEPEST {
        return;
    }
    let below = |step: &dyn Fn(&Value) -> &Value| -> Vec<&Value> {
        schemas.iter().flat_map(|schema| alternatives(step(schema))).collect()
    };
    for (index, item) in value.as_array().into_iter().flatten().enumerate() {
        visit(item, &below(&|schema| &schema["items"]), &format!("{pointer}/{index}"), cwd, own_keys, found);
    }
    let cwd = FOLDER_KEYS.iter().find_map(|key| value.get(key)?.as_str()).or(cwd);
    for (key, member, pointer) in own_members(value, pointer, &["bash"]) {
        let schemas = below(&|schema| &schema["properties"][key]);
        let name = normalize_key(key);
        let is_named = is_among(&name, KEYS) || is_among(&name, own_keys);
        // An editor's `command` is one of `view`, `create` and the like.
        let is_choice = schemas.iter().any(|schema| schema.get("enum").or(schema.get("const")).is_some());
        let is_command = (is_named || schemas.iter().any(|schema| describes_command(schema))) && !is_choice;
        let joined = |text: String| ToolCommand { text, pointer: None, cwd: cwd.map(String::from) };
        let whole = |text: &str, pointer| ToolCommand { pointer: Some(pointer), ..joined(text.into()) };
        match (member, words(member), words(&value["args"])) {
            (Value::String(text), ..) if !is_command || text.trim().is_empty() => {}
            (Value::String(program), _, Some(args)) => {
                found.push(joined(format!("{program} {}", quoted(&args))))
            }
            // It is judged as a command, but may as well be data.
            (Value::String(text), ..) if is_among(&name, "input stdin keys chars") => {
                found.push(joined(text.clone()))
            }
            (Value::String(text), ..) => found.push(whole(text, pointer)),
            (_, Some(list), _) if is_command && name.ends_with('s') => {
                found.extend(
                    list.iter().enumerate().map(|(index, text)| whole(text, format!("{pointer}/{index}"))),
                );
            }
            (_, Some(args), _) if is_command => found.push(joined(quoted(&args))),
            _ => visit(member, &schemas, &pointer, cwd, own_keys, found),
        }
    }
}

pub fn normalize_key(key: &str) -> String {
    key.to_lowercase().replace(['_', '-'], "")
}

/// An object's keys, members and their JSON pointers. If it asks for a call of one of `tools`, as
/// `{"tool": "bash", "input": {...}}` does, that input is left out: it is checked when the call is made.
pub fn own_members<'a>(
    value: &'a Value,
    pointer: &str,
    tools: &[&str],
) -> impl Iterator<Item = (&'a str, &'a Value, String)> {
    let names_tool = |key: &&str| value[key].as_str().is_some_and(|name| tools.contains(&name));
    let is_call = ["tool", "toolName", "name"].iter().any(names_tool) && value.get("server").is_none();
    let mut inputs =
        ["input", "args", "arguments", "params"].into_iter().filter(|key| value[key].is_object());
    // Of two, either could be the one that is not forwarded.
    let forwarded = inputs.next().filter(|_| is_call && inputs.next().is_none());
    let members = value.as_object().into_iter().flatten().filter(move |(key, _)| Some(&***key) != forwarded);
    members.map(move |(key, member)| {
        (&**key, member, format!("{pointer}/{}", key.replace('~', "~0").replace('/', "~1")))
    })
}

/// A schema, and those of which it is a union.
fn alternatives(schema: &Value) -> Vec<&Value> {
    let members = ["anyOf", "oneOf", "allOf"].iter().filter_map(|key| schema[key].as_array()).flatten();
    std::iter::once(schema).chain(members).filter(|schema| schema.is_object()).collect()
}

fn describes_command(schema: &Value) -> bool {
    let opening = schema["description"].as_str().unwrap_or_default().split_whitespace().take(4);
    let opening = opening.collect::<Vec<_>>().join(" ").to_lowercase();
    PHRASES.iter().any(|phrase| opening.contains(phrase))
        && !opening.contains(" of ")
        && !opening.contains(" for ")
}

fn words(value: &Value) -> Option<Vec<&str>> {
    value.as_array().filter(|items| !items.is_empty())?.iter().map(Value::as_str).collect()
}

fn quoted(args: &[&str]) -> String {
    shlex::Quoter::new().allow_nul(true).join(args.iter().copied()).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;
    use crate::testing::seeded;

    fn texts(input: Value, schema: Value) -> Vec<String> {
        find("subagent", &input, &schema).into_iter().map(|command| command.text).collect()
    }

    #[test]
    fn a_command_is_found_under_any_usual_key_and_at_any_depth() {
        let none = || Value::Null;
        assert_eq!(texts(json!({ "action": "start", "command": "make", "name": "x" }), none()), ["make"]);
        assert_eq!(texts(json!({ "steps": [{ "Cmd": "a" }, { "shell_command": "b" }] }), none()), ["a", "b"]);
        assert_eq!(texts(json!({ "commands": ["a b", "c"] }), none()), ["a b", "c"]);
        assert_eq!(texts(json!({ "command": ["sh", "-c", "a b"] }), none()), ["sh -c 'a b'"]);
        assert_eq!(texts(json!({ "command": "git", "args": ["push", "-f"] }), none()), ["git push -f"]);
        assert_eq!(texts(json!({ "tool": "bash", "input": { "command": "a" } }), none()), [""; 0]);
        assert_eq!(texts(json!({ "options": { "gate": "make check" } }), none()), ["make check"]);
        let input = json!({ "cwd": "web", "job": { "command": "a" } });
        assert_eq!(find("job", &input, &none())[0].cwd.as_deref(), Some("web"));
    }

    #[test]
    fn only_the_input_of_a_forwarded_bash_call_is_left_for_later() {
        for input in [
            json!({ "name": "bash", "args": {}, "command": "a" }),
            json!({ "tool": "bash", "input": { "command": "later" }, "then": { "cmd": "a" } }),
            json!({ "name": "bash", "input": {}, "params": { "command": "a" } }),
            json!({ "name": "ls", "params": { "command": "a" } }),
        ] {
            assert_eq!(texts(input, Value::Null), ["a"]);
        }
    }

    #[test]
    fn a_schema_says_what_else_is_a_command_and_what_is_not() {
        let schema = json!({ "properties": {
            "command": { "anyOf": [{ "const": "view" }, { "const": "create" }] },
            "check": { "description": "Shell command that must pass" },
            "label": { "description": "Name of shell command" },
        } });
        assert_eq!(texts(json!({ "command": "view", "check": "make", "label": "build" }), schema), ["make"]);
        assert_eq!(texts(json!({ "command": " ", "code": "1 + 1" }), Value::Null), [""; 0]);
    }

    proptest! {
        #![proptest_config(seeded(200))]

        #[test]
        fn a_pointer_leads_to_its_command(keys in prop::collection::vec("[a-c~/]{0,3}", 0..6), text in "[a-z ]{0,9}x") {
            let input = keys.iter().fold(json!({ "command": text }), |inner, key| json!({ key: [inner] }));
            let found = find("job", &input, &Value::Null);
            prop_assert_eq!(found.len(), 1);
            prop_assert_eq!(input.pointer(found[0].pointer.as_ref().unwrap()), Some(&json!(text)));
        }
    }
}
