//! What an agent is started with, as arguments for pi.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::base::text::is_among;
use crate::pi::args::Args;
use crate::pi::briefing::Briefing;

/// pi's options that an agent does not inherit: they concern the parent's user, or a [`Spec`] sets them.
const NOT_INHERITED: &str = "--agent-dir --api-key --append-system-prompt --approve -a --mode --models \
    --no-approve -na --no-builtin-tools -nbt --no-session --no-tools -nt --print -p --session-dir \
    --system-prompt --theme --tools -t --tui-mode --use-theme --verbose --exclude-tools -xt";
/// pi's own options that are inherited. Any other belongs to an extension.
const INHERITED: &str = "--extension -e --no-context-files -nc --no-extensions -ne --no-mcp \
    --no-prompt-templates -np --no-skills -ns --no-themes --offline --prompt-template --skill";

/// The settings that every agent inherits from the pi that starts it. It can hold an API key, so store it privately.
#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Inherited {
    /// If `None`, pi is looked for as usual.
    pub pi: Option<PathBuf>,
    pub agent_dir: PathBuf,
    /// Whether the project is trusted, if that has been decided.
    pub is_trusted: Option<bool>,
    /// For an agent that names none, as `provider/id`.
    pub model: Option<String>,
    pub env: BTreeMap<String, String>,
    options: Vec<String>,
    /// Passed on only to an agent that loads the same extensions, since pi refuses an unknown option.
    extension_options: Vec<String>,
    denied_tools: Vec<String>,
    /// A provider, and the key that `--api-key` gave it.
    pub api_key: Option<(String, String)>,
}

impl Inherited {
    /// Paths in `args` are relative to `origin`. `--api-key` belongs to `first_provider`, that of the parent's first model.
    pub fn new(agent_dir: &Path, args: &Args, origin: &Path, first_provider: Option<&str>) -> Self {
        let mut inherited = Self { agent_dir: agent_dir.into(), ..Self::default() };
        for (name, value) in args.lasting_options() {
            match &*name {
                "--api-key" => inherited.api_key = first_provider.map(String::from).zip(value),
                "--exclude-tools" | "-xt" => inherited.denied_tools.extend(value),
                _ if is_among(name.split('=').next().unwrap_or_default(), NOT_INHERITED) => {}
                _ if is_among(&name, INHERITED) => {
                    let anchored = |value: String| match origin.join(&value) {
                        path if path.exists() => path.to_string_lossy().into(),
                        _ => value,
                    };
                    inherited.options.extend([Some(name), value.map(anchored)].into_iter().flatten());
                }
                _ => inherited.extension_options.extend([Some(name), value].into_iter().flatten()),
            }
        }
        inherited
    }
}

/// Names, or patterns with `*`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
pub struct Tools {
    /// `None` is pi's usual selection. A list is all that there is, from MCP servers too, even if it is empty.
    pub allowed: Option<Vec<String>>,
    pub denied: Vec<String>,
}

impl Tools {
    fn args(&self, also_denied: &[String]) -> Vec<String> {
        let mut args = Vec::new();
        match self.allowed.clone() {
            None => {}
            Some(none) if none.is_empty() => args.extend(["--no-tools".into(), "--no-mcp".into()]),
            Some(mut allowed) => {
                // `patch` does its work inside a call of `edit`.
                if allowed.iter().any(|name| name == "edit" || name == "patch") {
                    allowed.extend(["edit".into(), "patch".into()]);
                }
                if !allowed.iter().any(|name| name.contains("mcp_") || name.contains('*')) {
                    args.push("--no-mcp".into());
                }
                // pi lets every MCP tool through unless an entry starts like this.
                allowed.push("mcp__".into());
                args.extend(["--tools".into(), allowed.join(",")]);
            }
        }
        let mut denied = [&self.denied, also_denied].concat();
        if denied.iter().any(|name| name == "edit") {
            denied.push("patch".into());
        }
        if !denied.is_empty() {
            args.extend(["--exclude-tools".into(), denied.join(",")]);
        }
        args
    }
}

#[derive(Clone, Debug, Default)]
pub struct Spec {
    pub directory: PathBuf,
    /// Its conversation, which goes on if the file exists. One agent has it at a time.
    pub session: PathBuf,
    pub model: Option<String>,
    pub thinking: Option<String>,
    pub tools: Tools,
    /// Listed beside the skills that pi finds.
    pub skills: Vec<PathBuf>,
    /// In the place of the extensions that pi would find. The guardrails and the parent's `-e` stay.
    pub extensions: Option<Vec<String>>,
    /// Loaded in any case.
    pub more_extensions: Vec<String>,
    /// Passes `--plan`, which an extension must define.
    pub wants_plan: bool,
    /// Starts no MCP server, whatever its tools are.
    pub skips_mcp: bool,
    pub briefing: Briefing,
    pub env: BTreeMap<String, String>,
    /// For each prompt. Time spent waiting for the user does not count.
    pub deadline: Option<Duration>,
}

impl Spec {
    pub(super) fn args(&self, inherited: &Inherited) -> Vec<OsString> {
        let mut args: Vec<OsString> = vec!["--mode".into(), "rpc".into()];
        let mut option = |name: &str, value: OsString| args.extend([name.into(), value]);
        option("--agent-dir", (&inherited.agent_dir).into());
        option("--session", (&self.session).into());
        if let Some(model) = self.model.as_ref().or(inherited.model.as_ref()) {
            option("--model", model.into());
            // pi would give the key to whichever provider the model has.
            let provider = model.split_once('/').map(|(provider, _)| provider);
            if let Some((_, key)) = inherited.api_key.as_ref().filter(|(its, _)| provider == Some(its)) {
                option("--api-key", key.into());
            }
        }
        self.thinking.iter().for_each(|level| option("--thinking", level.into()));
        self.skills.iter().for_each(|skill| option("--skill", skill.into()));
        let extensions = self.extensions.iter().flatten().chain(&self.more_extensions);
        extensions.for_each(|extension| option("--extension", extension.into()));
        args.extend(self.tools.args(&inherited.denied_tools).into_iter().map(Into::into));
        args.extend(
            inherited.is_trusted.map(|is_so| if is_so { "--approve" } else { "--no-approve" }.into()),
        );
        args.extend(self.wants_plan.then(|| "--plan".into()));
        args.extend(self.skips_mcp.then(|| "--no-mcp".into()));
        args.extend(inherited.options.iter().map(Into::into));
        match self.extensions {
            Some(_) => args.push("--no-extensions".into()),
            None => args.extend(inherited.extension_options.iter().map(Into::into)),
        }
        args
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn line(spec: &Spec, parent: &str) -> String {
        let args = Args::parse(&parent.split_whitespace().map(OsString::from).collect::<Vec<_>>());
        let inherited = Inherited::new("/a".as_ref(), &args, "/".as_ref(), Some("one"));
        spec.args(&inherited)[6..].join(" ".as_ref()).into_string().unwrap()
    }

    #[test]
    fn a_child_inherits_what_shapes_a_run_and_a_key_only_for_its_provider() {
        let parent = "-p hi --system-prompt -x -e usr --offline --api-key k -t read -xt bash --host h -a";
        let on = |model: &str| Spec { model: Some(model.into()), ..Spec::default() };
        assert_eq!(
            line(&on("one/m"), parent),
            "--model one/m --api-key k --exclude-tools bash -e /usr --offline --host h"
        );
        assert!(!line(&on("two/m"), parent).contains("--api-key"));
        assert!(
            line(&Spec { extensions: Some(vec![]), ..on("m") }, parent)
                .ends_with("--offline --no-extensions")
        );
    }

    #[test]
    fn an_allowlist_is_all_that_there_is() {
        let allowing = |names: &[&str]| {
            let allowed = Some(names.iter().map(|name| name.to_string()).collect());
            Tools { allowed, denied: Vec::new() }.args(&[]).join(" ")
        };
        assert_eq!(allowing(&[]), "--no-tools --no-mcp");
        assert_eq!(allowing(&["edit"]), "--no-mcp --tools edit,edit,patch,mcp__");
        assert_eq!(allowing(&["mcp__docs__*"]), "--tools mcp__docs__*,mcp__");
    }
}
