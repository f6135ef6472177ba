//! The functions of pi's that features call.
//!
//! To add one, write its signature and its path here, and regenerate the bridge's types. `tsc` then checks
//! it against pi's own declarations. A path starts at `pi` (the extension API), `ctx` (its context),
//! `command` (a command's context), `agent` (the package's exports), `process`, or `adapters`, where the
//! bridge wraps what pi offers only through classes, callbacks and fields.

mod types;

use std::collections::BTreeSet;
use std::marker::PhantomData;
use std::path::{Path, PathBuf};

use serde_json::Value;

pub use self::types::*;
use super::protocol::{Model, ToBridge};

/// A call that is ready to be made, and returns a `T`.
#[must_use]
pub struct Call<T> {
    path: &'static str,
    args: Vec<Value>,
    result: PhantomData<fn() -> T>,
}

impl<T> Call<T> {
    pub fn path(&self) -> &'static str {
        self.path
    }

    /// With an `id`, the bridge sends the result back.
    pub fn message(self, id: Option<u64>) -> ToBridge {
        ToBridge::Invoke { id, path: self.path, args: self.args }
    }
}

/// `arg: Type as "Name"` gives pi's name for an argument that Rust passes on without checking it.
macro_rules! calls {
    ($(
        $(#[$doc:meta])*
        $name:ident($($arg:ident: $type:ty $(as $pi_type:literal)?),*) -> $result:ty = $path:literal;
    )*) => {
        $(
            $(#[$doc])*
            pub fn $name($($arg: $type),*) -> Call<$result> {
                let args = vec![$(serde_json::to_value($arg).unwrap_or_default()),*];
                Call { path: $path, args, result: PhantomData }
            }
        )*

        #[cfg(test)]
        pub(super) fn declare(output: &mut super::typescript::Generator) {
            $(
                let args = [$((stringify!($arg), output.argument::<$type>(&[$($pi_type)?]))),*];
                output.call::<$result>($path, &args);
            )*
        }
    };
}

calls! {
    send_message(message: CustomMessage, options: MessageOptions) -> () = "pi.sendMessage";
    send_user_message(text: &str, options: PromptOptions) -> () = "pi.sendUserMessage";
    append_entry(kind: &str, data: Value) -> () = "pi.appendEntry";
    append_usage(record: UsageRecord) -> () = "pi.appendUsage";
    active_tools() -> Vec<String> = "pi.getActiveTools";
    set_active_tools(names: BTreeSet<String>) -> () = "pi.setActiveTools";
    thinking_level() -> String = "pi.getThinkingLevel";
    /// pi takes the nearest level that the model has.
    set_thinking_level(level: &str as "ThinkingLevel") -> () = "pi.setThinkingLevel";
    /// pi's whole record of it, to give to [`set_model`].
    model() -> Value = "adapters.model";
    set_model(model: Value as "PiModel<Api>") -> bool = "pi.setModel";
    /// pi checks `server`.
    register_mcp_server(name: &str, server: Value as "McpServerConfig") -> () = "pi.registerMcpServer";
    unregister_mcp_server(name: &str) -> () = "pi.unregisterMcpServer";

    abort() -> () = "ctx.abort";
    is_idle() -> bool = "ctx.isIdle";
    wait_for_idle() -> () = "command.waitForIdle";
    switch_session(file: &Path) -> SwitchOutcome = "command.switchSession";
    /// At a prompt, the conversation goes to the entry before it, and a blank editor gets its text.
    navigate_tree(entry: &str) -> SwitchOutcome = "command.navigateTree";

    /// `None` while the conversation is empty.
    position() -> Option<Position> = "adapters.position";
    outline() -> Outline = "adapters.outline";
    prompt_text(entry: &str) -> Option<String> = "adapters.promptText";
    leaf_id() -> Option<String> = "ctx.sessionManager.getLeafId";
    session_header() -> Value = "ctx.sessionManager.getHeader";
    session_entries() -> Vec<Value> = "ctx.sessionManager.getEntries";
    session_file() -> Option<PathBuf> = "ctx.sessionManager.getSessionFile";
    session_dir() -> PathBuf = "ctx.sessionManager.getSessionDir";
    uses_default_session_dir() -> bool = "ctx.sessionManager.usesDefaultSessionDir";
    /// From now on the session is kept in memory only, as with `--no-session`.
    stop_persisting() -> () = "adapters.stopPersisting";

    set_status(key: &str, text: Option<String>) -> () = "ctx.ui.setStatus";
    set_working_message(text: Option<String>) -> () = "ctx.ui.setWorkingMessage";
    select(title: &str, options: Vec<String>) -> Option<String> = "ctx.ui.select";
    editor(title: &str, text: &str) -> Option<String> = "ctx.ui.editor";
    /// pi's `externalEditor`, or else `$VISUAL` or `$EDITOR`.
    editor_command() -> String = "adapters.editorCommand";
    /// Lends a program the terminal. Its exit code is `None` after a signal.
    run_in_terminal(program: &str, args: Vec<String>) -> Option<i32> = "adapters.runInTerminal";
    /// In the colours of pi's theme. `None` if pi does not know the file's language.
    highlight(code: &str, file: &str) -> Option<String> = "adapters.highlight";
    copy_to_clipboard(text: &str) -> () = "agent.copyToClipboard";

    /// Those that have a key.
    available_models() -> Vec<Model> = "ctx.modelRegistry.getAvailable";
    /// `model` is `provider/id`.
    complete(model: &str, prompt: ModelPrompt) -> ModelAnswer = "adapters.complete";
    /// Writes the summary that a request to compact asks for. `None` if the user cancels it.
    compact(model: &str, request_id: u64) -> Option<Compaction> = "adapters.compact";

    resolve_resources(cwd: &str, agent_dir: &str, is_trusted: bool) -> Resources = "adapters.resolveResources";
    load_skills(options: LoadSkillsOptions) -> LoadedSkills = "agent.loadSkills";
    format_skills(skills: Vec<SkillSummary>) -> String = "adapters.formatSkills";
    strip_frontmatter(text: &str) -> String = "agent.stripFrontmatter";

    process_cwd() -> PathBuf = "process.cwd";
    set_env(name: &str, value: &str) -> () = "adapters.setEnv";
    write_stderr(text: &str) -> bool = "process.stderr.write";
    exit(status: u8) -> () = "process.exit";
}
