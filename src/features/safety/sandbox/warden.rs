//! The sandbox's steps in the way of every tool call.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use super::consent::{self, Consent};
use super::diagnosis::explain;
use super::hidden::Hidden;
use super::layout::Layout;
use super::placeholders::{Placeholders, Wanted};
use super::places::{Access, Places};
use super::rules::{List, Switch};
use super::run::Run;
use super::survey::{self, Survey};
use super::terms::{LEGACY, Terms};
use super::turns::Turns;
use super::{Sandbox, listing, lock, platform, resolve};
use crate::api::{Remote, Site, Stage};
use crate::base::paths;
use crate::base::runtime::CancellationToken;
use crate::pi::gate::{CORE_TOOLS, Spawn, ToolCall, ToolResult};
use crate::pi::tool::text_block;

pub const ADVICE: &str = "Do not work around it: do without it, or tell the user what you need.";
const SEARCHES: [&str; 5] = ["grep", "find", "ls", "glob", "search"];

pub struct Warden {
    pub consent: Arc<Consent>,
    pub turns: Turns,
    pub wanted: Mutex<Wanted>,
    survey: Mutex<Survey>,
    /// The program that has started a sandbox, with whether it was the weaker kind.
    program: Mutex<Option<(PathBuf, bool)>>,
}

impl Warden {
    pub fn new(terms: Arc<Terms>) -> Self {
        let (turns, wanted, survey, program) = Default::default();
        Self { consent: Consent::new(terms).into(), turns, wanted, survey, program }
    }

    /// A failure is tried again each time, so that a fix takes effect at once.
    pub fn probe(&self, terms: &Terms) -> Result<PathBuf, String> {
        let (mut known, is_weaker) = (lock(&self.program), terms.rules().has(Switch::HostProc));
        if let Some((program, _)) = known.as_ref().filter(|(_, was_weaker)| *was_weaker == is_weaker) {
            return Ok(program.clone());
        }
        let program = platform::probe(&Places::new(terms), terms.rules())?;
        *known = Some((program.clone(), is_weaker));
        Ok(program)
    }

    /// Does all that comes before a command, and tells the loop how it went.
    pub fn prepare<'a>(
        &self,
        terms: &'a Arc<Terms>,
        remote: &Remote,
    ) -> Result<(PathBuf, Places<'a>), String> {
        let mut survey = lock(&self.survey);
        let prepared = self.probe(terms).map(|program| (program, survey.places(terms)));
        let health = prepared.as_ref().map(|_| survey.is_partial()).map_err(String::clone);
        remote.tell(|sandbox: &mut Sandbox, cx| sandbox.learn_health(health, cx));
        prepared
    }

    /// As a command would find them now.
    pub fn places<'a>(&self, terms: &'a Arc<Terms>) -> Places<'a> {
        lock(&self.survey).places(terms)
    }

    fn check(&self, call: &ToolCall, site: &Site, terms: &Terms) -> Result<(), String> {
        if let Some(fault) = &terms.legacy.fault {
            return Err(format!("its settings are broken, and the user must mend them: {fault}"));
        }
        if let Some(owner) = &call.foreign_owner {
            return Err(super::foreign_bash(owner));
        }
        let is_exempt = || terms.rules().list(List::UnconfinedTools).contains(&call.tool_name);
        match call.commands().first() {
            _ if call.tool_name == "bash" || is_exempt() => Ok(()),
            Some(_) => Err(format!(
                "{} would run its command outside the sandbox. Use bash; or the user can list it in {}",
                call.tool_name,
                List::UnconfinedTools.key()
            )),
            None => self.check_paths(call, site),
        }
    }

    fn check_paths(&self, call: &ToolCall, site: &Site) -> Result<(), String> {
        let mut allowed = Vec::new();
        loop {
            // Another extension's tool may well run a command of its own before it returns.
            if CORE_TOOLS.contains(&&*call.tool_name) {
                self.turns.begin_file_call(&call.tool_call_id, &site.run_end);
            }
            let terms = self.consent.terms();
            check_reading(call, site, &Hidden::new(&terms))?;
            let Some(written) = call.written_path() else { return Ok(()) };
            let (mut places, readings) = (Places::new(&terms), resolve::readings(&site.cwd, written));
            if readings.iter().any(|path| places.access_for_tools(path).0 == Access::Protected) {
                places.ordinary = self.places(&terms).ordinary;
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
            self.turns.end(&call.tool_call_id);
            self.ask_to_write(&entry, &place, call.names().last().unwrap_or_default(), site)?;
            allowed.push(entry);
        }
    }

    pub fn ask_to_write(&self, entry: &str, place: &Path, tool: &str, site: &Site) -> Result<(), String> {
        let reason =
            format!("{tool} wants to write {}, which the sandbox does not list.", paths::display(place));
        let answer = self.consent.ask(List::AllowWrite, entry, reason, site, &site.run_end);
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
fn read_paths(call: &ToolCall, site: &Site) -> Vec<PathBuf> {
    let listed = call.input["paths"].as_array().into_iter().flatten().filter_map(Value::as_str);
    let named = call.path().or(is_search(call).then_some(".")).into_iter().chain(listed);
    named.flat_map(|path| resolve::readings(&site.cwd, path)).collect()
}

fn check_reading(call: &ToolCall, site: &Site, hidden: &Hidden) -> Result<(), String> {
    let secret = read_paths(call, site).into_iter().find(|path| hidden.is_on_the_way_to(path));
    secret.map_or(Ok(()), |path| Err(explain(Access::Hidden, &path)))
}

fn amend_search(result: &mut ToolResult, site: &Site, hidden: &Hidden) -> bool {
    let mut folders: Vec<PathBuf> =
        read_paths(&result.call, site).iter().map(|path| resolve::real(path)).collect();
    // pi's own tools name files from the folder that they searched, and others' may do so from the project.
    folders.extend((!CORE_TOOLS.contains(&&*result.call.tool_name)).then(|| resolve::real(&site.cwd)));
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
    let is_changed = listing::filter_each(parts.into_iter(), &is_hidden);
    if is_changed && result.text().trim().is_empty() {
        // pi's own words for no result, so that a match in a hidden file cannot be told from none.
        let nothing = match &*result.call.tool_name {
            "find" => "No files found matching pattern",
            "ls" => "(empty directory)",
            _ => "No matches found",
        };
        result.content = json!([text_block(nothing.into())]);
    }
    is_changed
}

fn refusal(reason: &str, site: &Site) -> String {
    consent::record(site, reason);
    format!("Refused by the sandbox: {reason}. {ADVICE}")
}

impl Stage for Warden {
    fn binds_guests(&self) -> bool {
        true
    }

    fn hides_file(&self, file: &Path) -> bool {
        let terms = self.consent.terms();
        terms.legacy.is_on && Hidden::new(&terms).is_on_the_way_to(file)
    }

    fn hides_variable(&self, name: &str) -> bool {
        let terms = self.consent.terms();
        terms.legacy.strips() && terms.compiled().variables.is_match(name)
    }

    fn admit(&self, call: &ToolCall, site: &Site) -> Result<(), String> {
        let terms = self.consent.terms();
        let checked = if terms.legacy.is_on { self.check(call, site, &terms) } else { Ok(()) };
        checked.map_err(|reason| {
            self.turns.end(&call.tool_call_id);
            refusal(&reason, site)
        })
    }

    fn spawn(&self, spawn: &mut Spawn, site: &Site) -> Result<(), String> {
        let terms = self.consent.terms();
        spawn.env.retain(|name, _| name != LEGACY && !self.hides_variable(name));
        if !terms.legacy.is_on {
            return Ok(());
        }
        let cannot = |cause: String| refusal(&format!("it cannot start, so no command runs: {cause}"), site);
        self.turns.begin_command(&spawn.tool_call_id, &site.run_end);
        let mut placeholders = Placeholders::default();
        placeholders.add_folders(&terms);
        let (program, places) = self.prepare(&terms, &site.remote).map_err(cannot)?;
        placeholders.add_roots(&places, &spawn.command, std::mem::take(&mut lock(&self.wanted)));
        let run = Arc::new(Run {
            consent: self.consent.clone(),
            site: site.clone(),
            end: CancellationToken::default(),
            forbidden: survey::absent_redirects(&places),
            placeholders: placeholders.into(),
            notes: Mutex::default(),
        });
        self.turns.attach(&spawn.tool_call_id, run.clone());
        if site.run_end.is_cancelled() {
            self.turns.end(&spawn.tool_call_id);
        }
        platform::confine(spawn, &program, &Layout::of(&places), &terms, run)
            .map_err(|error| cannot(error.to_string()))
    }

    fn amend(&self, result: &mut ToolResult, site: &Site) -> bool {
        let terms = self.consent.terms();
        let is_exempt = terms.rules().list(List::UnconfinedTools).contains(&result.call.tool_name);
        if terms.legacy.is_on && !is_exempt && is_search(&result.call) {
            let is_changed = amend_search(result, site, &Hidden::new(&terms));
            self.turns.end(&result.call.tool_call_id);
            return is_changed;
        }
        self.turns.end(&result.call.tool_call_id).is_some_and(|run| self.amend_command(result, &run, site))
    }
}
