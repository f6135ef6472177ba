//! The sandbox's checks of every tool call.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use super::diagnosis::explain;
use super::running::RunningCommand;
use super::search_results;
use super::tool_lock::ToolLock;
use crate::api::Remote;
use crate::api::pipeline::{CallContext, PendingCall, Phase, Step, StepEvent};
use crate::base::runtime::{CancellationToken, block_on, lock};
use crate::base::{links, paths};
use crate::features::safety::sandbox::filesystem::hidden::Hidden;
use crate::features::safety::sandbox::filesystem::layout::Layout;
use crate::features::safety::sandbox::filesystem::placeholders::{Placeholders, Wanted};
use crate::features::safety::sandbox::filesystem::places::{Access, Places};
use crate::features::safety::sandbox::filesystem::readings;
use crate::features::safety::sandbox::filesystem::scan::{self, DiskScan};
use crate::features::safety::sandbox::rules::consent::{self, Consent};
use crate::features::safety::sandbox::rules::policy::{Policy, STATE_VARIABLE};
use crate::features::safety::sandbox::rules::{List, Switch};
use crate::features::safety::sandbox::{Sandbox, backends, foreign_bash};
use crate::pi::gate::{CORE_TOOLS, Spawn, ToolCall, ToolResult};
use crate::pi::tool::text_block;

pub const ADVICE: &str = "Do not work around it: do without it, or tell the user what you need.";
const SEARCHES: [&str; 5] = ["grep", "find", "ls", "glob", "search"];

pub struct ToolChecks {
    pub consent: Arc<Consent>,
    pub tool_lock: ToolLock,
    pub wanted: Mutex<Wanted>,
    scan: Mutex<DiskScan>,
    /// The program that has started a sandbox, with whether it was the weaker kind.
    program: Mutex<Option<(PathBuf, bool)>>,
}

impl ToolChecks {
    pub fn new(policy: Arc<Policy>) -> Self {
        let (tool_lock, wanted, scan, program) = Default::default();
        Self { consent: Consent::new(policy).into(), tool_lock, wanted, scan, program }
    }

    /// A failure is tried again each time, so that a fix takes effect at once.
    pub fn probe(&self, policy: &Policy) -> Result<PathBuf, String> {
        let (mut known, is_weaker) = (lock(&self.program), policy.rules().has(Switch::HostProc));
        if let Some((program, _)) = known.as_ref().filter(|(_, was_weaker)| *was_weaker == is_weaker) {
            return Ok(program.clone());
        }
        let program = backends::probe(&Places::new(policy), policy.rules())?;
        *known = Some((program.clone(), is_weaker));
        Ok(program)
    }

    /// Does all that comes before a command, and tells the loop how it went.
    pub fn prepare<'a>(
        &self,
        policy: &'a Arc<Policy>,
        remote: &Remote,
    ) -> Result<(PathBuf, Places<'a>), String> {
        let mut scan = lock(&self.scan);
        let prepared = self.probe(policy).map(|program| (program, scan.places(policy)));
        let health = prepared.as_ref().map(|_| scan.is_partial()).map_err(String::clone);
        remote.tell(|sandbox: &mut Sandbox, cx| sandbox.learn_health(health, &mut cx.ui));
        prepared
    }

    /// As a command would find them now.
    pub fn places<'a>(&self, policy: &'a Arc<Policy>) -> Places<'a> {
        lock(&self.scan).places(policy)
    }

    fn check(&self, call: &ToolCall, context: &CallContext, policy: &Policy) -> Result<(), String> {
        if let Some(fault) = &policy.state.fault {
            return Err(format!("its settings are broken, and the user must mend them: {fault}"));
        }
        if let Some(owner) = &call.foreign_owner {
            return Err(foreign_bash(owner));
        }
        let is_exempt = || policy.rules().list(List::UnconfinedTools).contains(&call.tool_name);
        match call.commands().first() {
            _ if call.tool_name == "bash" || is_exempt() => Ok(()),
            Some(_) => Err(format!(
                "{} would run its command outside the sandbox. Use bash; or the user can list it in {}",
                call.tool_name,
                List::UnconfinedTools.key()
            )),
            None => self.check_paths(call, context),
        }
    }

    fn check_paths(&self, call: &ToolCall, context: &CallContext) -> Result<(), String> {
        let mut allowed = Vec::new();
        loop {
            // Another extension's tool may well run a command of its own before it returns.
            if CORE_TOOLS.contains(&&*call.tool_name) {
                block_on(self.tool_lock.begin_file_call(&call.tool_call_id, &context.run_end));
            }
            let policy = self.consent.policy();
            check_reading(call, context, &Hidden::new(&policy))?;
            let Some(written) = call.written_path() else { return Ok(()) };
            let (mut places, readings) = (Places::new(&policy), readings::of(&context.cwd, written));
            if readings.iter().any(|path| places.access_for_tools(path).0 == Access::Protected) {
                places.ordinary = self.places(&policy).ordinary;
            }
            let verdicts = readings.iter().map(|path| places.access_for_tools(path));
            let worst = verdicts
                .filter(|(access, _)| *access != Access::Writable)
                .min_by_key(|(access, _)| *access == Access::Unlisted);
            let Some((access, place)) = worst else { return Ok(()) };
            let entry = consent::entry_for(&place, false)
                .filter(|entry| access == Access::Unlisted && !allowed.contains(entry));
            let entry = entry.ok_or_else(|| explain(access, &place))?;
            // The user may take long, and the path is checked anew afterwards.
            self.tool_lock.end(&call.tool_call_id);
            self.ask_to_write(&entry, &place, call.names().last().unwrap_or_default(), context)?;
            allowed.push(entry);
        }
    }

    pub fn ask_to_write(
        &self,
        entry: &str,
        place: &Path,
        tool: &str,
        context: &CallContext,
    ) -> Result<(), String> {
        let reason =
            format!("{tool} wants to write {}, which the sandbox does not list.", paths::display(place));
        let answer = self.consent.ask(List::AllowWrite, entry, reason, context, &context.run_end);
        answer.map_err(|why| format!("{} {why}", paths::display(place)))
    }
}

fn is_search(call: &ToolCall) -> bool {
    let name = call.tool_name.to_lowercase();
    name.split(['_', '-']).any(|word| SEARCHES.contains(&word))
        || name.ends_with("grep")
        || name.ends_with("find")
}

/// Each path that the call may read.
fn read_paths(call: &ToolCall, context: &CallContext) -> Vec<PathBuf> {
    let listed = call.input["paths"].as_array().into_iter().flatten().filter_map(Value::as_str);
    let named = call.path().or(is_search(call).then_some(".")).into_iter().chain(listed);
    named.flat_map(|path| readings::of(&context.cwd, path)).collect()
}

fn check_reading(call: &ToolCall, context: &CallContext, hidden: &Hidden) -> Result<(), String> {
    let secret = read_paths(call, context).into_iter().find(|path| hidden.is_on_the_way_to(path));
    secret.map_or(Ok(()), |path| Err(explain(Access::Hidden, &path)))
}

fn amend_search(result: &mut ToolResult, context: &CallContext, hidden: &Hidden) {
    let mut folders: Vec<PathBuf> =
        read_paths(&result.call, context).iter().map(|path| links::resolve(path)).collect();
    // pi's own tools name files from the folder that they searched, and others' may do so from the project.
    folders.extend((!CORE_TOOLS.contains(&&*result.call.tool_name)).then(|| links::resolve(&context.cwd)));
    folders.dedup();
    folders.iter_mut().filter(|folder| folder.is_file()).for_each(|file| _ = file.pop());
    // A line that merely ends in a hidden name is about no file.
    let is_real = |path: &Path| {
        path.symlink_metadata().is_ok()
            || path.to_string_lossy().contains(char::REPLACEMENT_CHARACTER)
            || path.parent().is_some_and(|folder| hidden.covers_for_tools(folder) && folder.exists())
    };
    let is_hidden = |path: &Path| {
        folders
            .iter()
            .map(|folder| folder.join(path))
            .any(|path| hidden.covers_for_tools(&path) && is_real(&path))
    };
    let parts = [&mut result.content, &mut result.details, &mut result.structured_content];
    let is_changed = search_results::filter_each(parts.into_iter(), &is_hidden);
    if is_changed && result.text().trim().is_empty() {
        // pi's own words for no result, so that a match in a hidden file cannot be told from none.
        let nothing = match &*result.call.tool_name {
            "find" => "No files found matching pattern",
            "ls" => "(empty directory)",
            _ => "No matches found",
        };
        result.content = json!([text_block(nothing.into())]);
    }
}

fn refusal(reason: &str, context: &CallContext) -> String {
    consent::record(context, reason);
    format!("Refused by the sandbox: {reason}. {ADVICE}")
}

impl Step for ToolChecks {
    fn phases(&self) -> &'static [Phase] {
        &[Phase::Sandbox, Phase::Filter]
    }

    fn handle(&self, event: &mut StepEvent, _: &CallContext) {
        if let StepEvent::RunEnd = event {
            self.tool_lock.end_with_their_runs();
        }
    }

    fn hides_file(&self, file: &Path) -> bool {
        let policy = self.consent.policy();
        policy.state.is_on && Hidden::new(&policy).is_on_the_way_to(file)
    }

    fn hides_variable(&self, name: &str) -> bool {
        let policy = self.consent.policy();
        policy.state.strips() && policy.compiled().variables.is_match(name)
    }

    fn before(
        &self,
        _: Phase,
        PendingCall { call, .. }: &mut PendingCall,
        context: &CallContext,
    ) -> Result<(), String> {
        let policy = self.consent.policy();
        let checked = if policy.state.is_on { self.check(call, context, &policy) } else { Ok(()) };
        checked.map_err(|reason| {
            self.tool_lock.end(&call.tool_call_id);
            refusal(&reason, context)
        })
    }

    fn spawn(&self, spawn: &mut Spawn, context: &CallContext) -> Result<(), String> {
        let policy = self.consent.policy();
        spawn.env.retain(|name, _| name != STATE_VARIABLE && !self.hides_variable(name));
        if !policy.state.is_on {
            return Ok(());
        }
        let cannot =
            |cause: String| refusal(&format!("it cannot start, so no command runs: {cause}"), context);
        block_on(self.tool_lock.begin_command(&spawn.tool_call_id, &context.run_end));
        let mut placeholders = Placeholders::default();
        placeholders.add_folders(&policy);
        let (program, places) = self.prepare(&policy, &context.remote).map_err(cannot)?;
        placeholders.add_roots(&places, &spawn.command, std::mem::take(&mut lock(&self.wanted)));
        let run = Arc::new(RunningCommand {
            consent: self.consent.clone(),
            context: context.clone(),
            end: CancellationToken::default(),
            forbidden: scan::absent_redirects(&places),
            placeholders: placeholders.into(),
            notes: Mutex::default(),
        });
        self.tool_lock.attach(&spawn.tool_call_id, run.clone());
        if context.run_end.is_cancelled() {
            self.tool_lock.end(&spawn.tool_call_id);
        }
        backends::confine(spawn, &program, &Layout::of(&places), &policy, run)
            .map_err(|error| cannot(error.to_string()))
    }

    fn after(&self, _: Phase, result: &mut ToolResult, context: &CallContext) {
        let policy = self.consent.policy();
        let is_exempt = policy.rules().list(List::UnconfinedTools).contains(&result.call.tool_name);
        if policy.state.is_on && !is_exempt && is_search(&result.call) {
            amend_search(result, context, &Hidden::new(&policy));
        }
        if let Some(run) = self.tool_lock.end(&result.call.tool_call_id) {
            self.amend_command(result, &run, context);
        }
    }
}
