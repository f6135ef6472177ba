//! What is typed into forms, which is on the disk until it is sent. A gate's is in its run's folder, and goes to
//! the draft if the gate closes first.

use std::collections::HashSet;
use std::fs;
use std::path::PathBuf;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::gates::{Key, key};
use super::scan::RunSummary;
use super::views::form::{Drafts, Typed};
use super::{Charts, closed_gates};
use crate::api::{BackgroundWriter, Context, Environment, Executor, Level};
use crate::base::log::LogError;
use crate::base::runtime::CancellationToken;
use crate::base::{store, text};
use crate::features::agents::charts::folder;
use crate::features::agents::charts::folder::read_json;
use crate::features::agents::charts::runs::{Gate, Run, Step, Try};

const FOLDER: &str = "unsent-replies";

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Unsent {
    branch_id: String,
    seq_id: u64,
    deadline: Option<u64>,
    typed: Typed,
    #[serde(default)]
    state: String,
    /// It has been sent, and the log has its text. A guard may still reject it.
    #[serde(default)]
    is_claimed: bool,
}

impl Unsent {
    fn new(gate: &Gate, typed: Typed) -> Self {
        let (branch_id, state) = (gate.branch_id.clone(), gate.state.clone());
        Self { branch_id, seq_id: gate.seq_id, deadline: gate.deadline, typed, state, is_claimed: false }
    }

    /// A sent answer gets another key than its form, so that each is handed back once.
    fn key(&self, run: &Run) -> Key {
        (run.id.clone(), if self.is_claimed { !self.seq_id } else { self.seq_id }, self.branch_id.clone())
    }

    fn file(&self, run: &Run) -> PathBuf {
        run.folder.join(FOLDER).join(format!("{}-{}.json", self.seq_id, self.branch_id))
    }

    fn is_empty(&self) -> bool {
        self.typed.is_empty() && !self.is_claimed
    }

    /// For a claim: its text and the cause, once it has been rejected and is no longer asked for.
    fn judged(mut self, run: &Run) -> Option<(Self, String)> {
        let snapshot = run.snapshot(Some(&self.branch_id)).ok()?;
        let found = snapshot.instances.iter().filter(|at| at.path == self.state).find_map(|at| {
            let mut tries =
                at.visits.iter().flat_map(|visit| visit.tries.iter().map(move |made| (visit, made)));
            let (visit, made) = tries.find(|(_, made)| made.seq_id == self.seq_id)?;
            let has_ended = matches!(at.status, Step::Done | Step::Failed | Step::Cancelled);
            Some((made, has_ended || at.visits.last()?.number != visit.number))
        });
        match found {
            Some((_, false)) => None,
            Some((Try { rejection: Some(reason), output: Some(output), .. }, true)) => {
                self.typed = match output.as_object() {
                    Some(fields) => {
                        fields.iter().map(|(name, value)| (name.clone(), text::of_json(value))).collect()
                    }
                    None => [("reply".into(), text::of_json(output))].into(),
                };
                Some((
                    self,
                    format!("has closed, after it rejected your answer ({})", text::headline(reason)),
                ))
            }
            _ => {
                let _ = fs::remove_file(self.file(run));
                None
            }
        }
    }

    /// With nothing typed, it removes the file.
    fn save(&self, run: &Run) -> Result<()> {
        if self.is_empty() {
            let _ = fs::remove_file(self.file(run));
        } else if run.folder.exists() {
            store::write(&self.file(run), &serde_json::to_vec(self)?)?;
        }
        Ok(())
    }

    /// Those of a run whose gates have closed, each with the cause.
    pub fn stranded(run: &Run) -> Vec<(Self, String)> {
        let read = |file: PathBuf| read_json::<Self>(&file).ok()?.filter(|unsent| unsent.file(run) == file);
        let mut all: Vec<Self> =
            folder::entries(&run.folder.join(FOLDER)).into_iter().filter_map(read).collect();
        // The next form starts from a rejected claim, and takes over from it.
        let places: Vec<_> =
            all.iter().map(|it| (it.branch_id.clone(), it.state.clone(), it.seq_id)).collect();
        let is_superseded = |it: &mut Self| {
            it.is_claimed
                && places.iter().any(|(branch, state, seq_id)| {
                    (branch, state) == (&it.branch_id, &it.state) && *seq_id > it.seq_id
                })
        };
        all.extract_if(.., is_superseded).for_each(|it| drop(fs::remove_file(it.file(run))));
        let Some(Ok(open)) = (!all.is_empty()).then(|| run.open_gates()) else { return Vec::new() };
        all.retain(|it| !open.iter().any(|gate| gate.branch_id == it.branch_id && gate.seq_id == it.seq_id));
        let explain = |it: Self| {
            if it.is_claimed {
                return it.judged(run);
            }
            let cause = closed_gates::cause(run, &it.branch_id, it.seq_id, it.deadline);
            Some((it, cause))
        };
        all.into_iter().filter_map(explain).collect()
    }
}

#[derive(Default)]
pub struct Replies {
    forms: Vec<OpenForm>,
    plain: Vec<PlainForm>,
    /// Their text has been sent, or has gone to the draft.
    settled: HashSet<Key>,
    writer: BackgroundWriter,
}

struct OpenForm {
    run: Run,
    gate: Gate,
    /// Closes the form, and ends the watch on its gate.
    until: CancellationToken,
    /// Why the gate has closed.
    cause: Option<String>,
    saved: Typed,
}

/// A form that answers no gate: a chart's arguments, or steering.
#[derive(Clone)]
struct PlainForm {
    name: String,
    file: PathBuf,
    saved: Typed,
}

impl PlainForm {
    fn save(&self) -> Result<()> {
        if self.saved.is_empty() {
            let _ = fs::remove_file(&self.file);
            return Ok(());
        }
        store::write(&self.file, &serde_json::to_vec(&self.saved)?)
    }
}

fn draft_name(key: &Key) -> String {
    format!("{key:?}")
}

impl Replies {
    pub fn has_form(&self) -> bool {
        !self.forms.is_empty()
    }

    /// For a form that is about to open. Returns its name among the drafts, and what is to close it.
    pub fn begin(
        &mut self,
        run: &Run,
        gate: &Gate,
        drafts: &Drafts,
        cx: &Context,
    ) -> (String, CancellationToken) {
        let (name, until) = (draft_name(&key(gate)), CancellationToken::default());
        if let Ok(Some(saved)) = read_json::<Unsent>(&Unsent::new(gate, Typed::new()).file(run)) {
            drafts.offer(&name, saved.typed);
        }
        self.forms.push(OpenForm {
            run: run.clone(),
            gate: gate.clone(),
            until: until.clone(),
            cause: None,
            saved: drafts.get(&name).unwrap_or_default(),
        });
        let ours = key(gate);
        cx.executor.spawn_then(
            closed_gates::wait(run.clone(), gate.clone(), until.clone()),
            move |feature: &mut Charts, cause, cx| {
                let form = feature.replies.forms.iter_mut().find(|form| key(&form.gate) == ours);
                if let Some(form) = form.filter(|_| cause.is_some()) {
                    form.cause = cause;
                    form.until.cancel();
                    cx.executor.waker().wake();
                }
            },
        );
        (name, until)
    }

    /// For a form that answers no gate, and is about to open.
    pub fn begin_plain(&mut self, name: &str, drafts: &Drafts, env: &Environment) {
        let hash = xxhash_rust::xxh3::xxh3_64(name.as_bytes());
        let file = env.paths.agent.join(format!("wishcraft/unsent-arguments/{hash:016x}.json"));
        if self.plain.iter().all(|form| form.name != name) {
            let saved: Typed = read_json(&file).ok().flatten().unwrap_or_default();
            drafts.offer(name, saved.clone());
            self.plain.push(PlainForm { name: name.into(), file, saved });
        }
    }

    /// Writes what has changed, unless a write is under way: its end brings us here again.
    pub fn autosave(&mut self, drafts: &Drafts, executor: &Executor) {
        if self.writer.is_busy() && !executor.is_exiting() {
            return;
        }
        let has_changed = |name: &str, saved: &mut Typed| {
            let typed = drafts.get(name).unwrap_or_default();
            std::mem::replace(saved, typed) != *saved
        };
        let (mut replies, mut plain) = (Vec::new(), Vec::new());
        for OpenForm { run, gate, saved, .. } in &mut self.forms {
            replies.extend(
                has_changed(&draft_name(&key(gate)), saved)
                    .then(|| (run.clone(), Unsent::new(gate, saved.clone()))),
            );
        }
        for form in &mut self.plain {
            plain.extend(has_changed(&form.name, &mut form.saved).then(|| form.clone()));
        }
        if !replies.is_empty() || !plain.is_empty() {
            // The text is still in its form, and a reply's last write reports a failure.
            let save = move |_: &mut ()| {
                let saved = replies.iter().map(|(run, unsent)| unsent.save(run));
                saved.chain(plain.iter().map(PlainForm::save)).fold(Ok(()), Result::and)
            };
            self.writer.write_then(executor, save, |saved, _| _ = saved.or_log("cannot save a form"));
        }
    }

    pub fn advance(&mut self, runs: &mut [RunSummary], drafts: &Drafts, cx: &mut Context) {
        self.autosave(drafts, &cx.executor);
        if drafts.has_open_form() {
            return;
        }
        for OpenForm { run, gate, until, cause, .. } in std::mem::take(&mut self.forms) {
            until.cancel();
            let typed = drafts.get(&draft_name(&key(&gate)));
            self.settled.extend(typed.is_none().then(|| key(&gate)));
            let is_claimed = typed.is_none() && gate.has_guard;
            let unsent = Unsent::new(&gate, typed.unwrap_or_default());
            self.save(&run, Unsent { is_claimed, ..unsent.clone() }, cx);
            if let Some(cause) = cause {
                self.hand_back(&run, unsent, &cause, cx);
            }
        }
        for entry in runs {
            for (mut unsent, cause) in std::mem::take(&mut entry.stranded) {
                // The scan may have read the file before the latest text was in it.
                unsent.typed = drafts.get(&draft_name(&unsent.key(&entry.run))).unwrap_or(unsent.typed);
                self.hand_back(&entry.run, unsent, &cause, cx);
            }
        }
    }

    fn save(&mut self, run: &Run, unsent: Unsent, cx: &Context) {
        let (run, written) = (run.clone(), (run.clone(), unsent.clone()));
        let report = move |feature: &mut Charts, saved: Result<()>, cx: &mut Context| match saved {
            Ok(()) if unsent.is_empty() => {}
            // Only the scan of a followed run finds that its gate has closed.
            Ok(()) => feature.follow(&run, cx),
            Err(_) if unsent.is_claimed => {}
            Err(error) => {
                cx.ui.notify(
                    Level::Warning,
                    &format!("Your reply is in the draft too, because wishcraft {error:#}"),
                );
                add_to_draft(&unsent.typed, cx, |_| {});
            }
        };
        self.writer.write(&cx.executor, move |_| written.1.save(&written.0), report);
    }

    fn hand_back(&mut self, run: &Run, mut unsent: Unsent, cause: &str, cx: &mut Context) {
        if !self.settled.insert(unsent.key(run)) {
            return;
        }
        let (run, typed) = (run.clone(), std::mem::take(&mut unsent.typed));
        unsent.is_claimed = false;
        let whereabouts = if typed.is_empty() { "" } else { " What you typed is in the draft." };
        let said = format!("The question of {} {cause}.{whereabouts}", run.meta.chart_id);
        cx.ui.notify(Level::Warning, &text::printable(&said));
        add_to_draft(&typed, cx, move |cx| {
            cx.executor.remote().tell(move |feature: &mut Charts, cx| feature.replies.save(&run, unsent, cx))
        });
    }
}

fn add_to_draft(typed: &Typed, cx: &mut Context, then: impl FnOnce(&mut Context) + 'static) {
    let lines: Vec<String> = typed.iter().map(|(name, value)| format!("{name}: {value}")).collect();
    let lines = text::printable_paste(&lines.join("\n"), "    ");
    cx.editor.edit(move |draft, cx| {
        let end = draft.text.len();
        let gap = if end == 0 || lines.is_empty() { "" } else { "\n" };
        draft.splice(end..end, &format!("{gap}{lines}"));
        then(cx);
    });
}
