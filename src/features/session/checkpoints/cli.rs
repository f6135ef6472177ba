//! `wishcraft ctl changes`, `ctl undo` and `ctl redo`.

use std::fmt::Write;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::change::{Author, ChangedFile, totals};
use super::restore::{History, Request, Run};
use super::snapshot::{Extent, Scope};
use super::store::{Action, Header, Name, Restore, Store};
use super::{diff, files_of, report};
use crate::base::paths::{self, Paths};
use crate::base::{links, store};

#[derive(clap::Args)]
pub struct ChangesArgs {
    /// Print them as JSON
    #[arg(long)]
    json: bool,
}

#[derive(clap::Args)]
pub struct UndoArgs {
    /// Do it. Without this, only print what would be done
    #[arg(long, short)]
    yes: bool,
    /// Also take back what others changed during the run
    #[arg(long)]
    all: bool,
}

#[derive(clap::Args)]
pub struct RedoArgs {
    /// Do it. Without this, only print what would be done
    #[arg(long, short)]
    yes: bool,
}

struct Here {
    cwd: PathBuf,
    root: PathBuf,
    store: Store,
    history: History,
}

impl Here {
    fn find() -> Result<Self> {
        let cwd = links::resolve(&std::env::current_dir().context("cannot find the current directory")?);
        let paths = Paths::discover(None);
        let (scope, store) = (Scope::of(&cwd, &paths, "".as_ref()), Store::new(paths.checkpoints()));
        // Without git, only a run can say where a project starts.
        let mut above =
            cwd.ancestors().take_while(|above| scope.extent == Extent::Folder && !paths::holds_home(above));
        let root = above.find(|above| store.project(above).is_dir()).unwrap_or(scope.root()).to_path_buf();
        Ok(Self { history: History::read(&store, Some(&root))?, cwd, root, store })
    }

    /// The latest that is in force.
    fn run(&mut self, includes_others: bool) -> Result<Option<Run>> {
        let checkpoints = self.history.checkpoints.clone();
        self.history.reconsider(&checkpoints, includes_others, &self.store)?;
        Ok(Run::group(checkpoints.into_iter().filter(|name| !self.history.is_undone(name))).pop())
    }

    fn header(&self, action: Action, title: String) -> Header {
        Header {
            root: self.root.clone(),
            title,
            restore: Some(Restore { action, ..Restore::default() }),
            ..Header::default()
        }
    }

    /// Returns what to print, and whether all was done.
    fn carry_out(&self, request: &Request, command: &str, is_confirmed: bool) -> Result<(String, bool)> {
        let plan = if is_confirmed { request.apply(&self.store)? } else { request.plan(&self.store)? };
        let mut lines = report::lines(&plan, &self.cwd);
        lines.extend(
            request
                .finishes
                .iter()
                .map(|_| "This finishes an undo that was cut short. A redo reverses it.".into()),
        );
        if plan.writes.is_empty() && plan.left.is_empty() {
            lines.push("The files are already as they would be.".into());
        }
        if !is_confirmed {
            lines.push(format!("Nothing was changed. To do this, run `wishcraft ctl {command} --yes`."));
        } else if let Some(notice) = report::for_model(&plan, &self.root) {
            for session in std::collections::BTreeSet::from_iter(&request.sessions) {
                store::append(&self.store.notice(session), format!("{notice}\n").as_bytes())?;
            }
        }
        let is_complete = is_confirmed && plan.left.iter().all(|left| left.is_others);
        Ok((format!("{command} \"{}\"\n{}\n", request.header.title, lines.join("\n")), is_complete))
    }
}

impl UndoArgs {
    pub fn run(&self) -> Result<(String, bool)> {
        let mut here = Here::find()?;
        let request = match here.history.unfinished(&here.root)? {
            Some(request) => request,
            None => {
                let Run { names, .. } = here
                    .run(self.all)?
                    .with_context(|| format!("there is no run to undo in {}", paths::display(&here.root)))?;
                here.history.travel(&names, &[], here.header(Action::Undo, names[0].header()?.title))?
            }
        };
        ensure!(
            !here.history.checkpoints.iter().rev().take(64).any(Name::is_being_written),
            "a run is under way here. Stop it, or wait for its end"
        );
        here.carry_out(&Request { includes_others: self.all, ..request }, "undo", self.yes)
    }
}

impl RedoArgs {
    pub fn run(&self) -> Result<(String, bool)> {
        let here = Here::find()?;
        let found = here.history.redo(&here.history.checkpoints, here.header(Action::Redo, String::new()))?;
        let (request, _) =
            found.with_context(|| format!("there is nothing to redo in {}", paths::display(&here.root)))?;
        here.carry_out(&request, "redo", self.yes)
    }
}

impl ChangesArgs {
    pub fn run(&self) -> Result<String> {
        let mut here = Here::find()?;
        ensure!(
            here.history.unfinished(&here.root)?.is_none(),
            "an undo was cut short here. Finish it with `wishcraft ctl undo --yes`, or reverse it with `redo`"
        );
        let Some(Run { names, .. }) = here.run(false)? else {
            let place = paths::display(&here.root);
            return Ok(match self.json {
                true => format!(
                    "{:#}\n",
                    json!({ "run": null, "files": [], "added": 0, "removed": 0, "warnings": [] })
                ),
                false => format!("No run has changes in force in {place}.\n"),
            });
        };
        let checkpoints = names.iter().map(Name::load).collect::<Result<Vec<_>>>()?;
        let mut files = files_of(&checkpoints);
        let counts = diff::count_all(&files, &here.store);
        files.iter_mut().zip(counts).for_each(|(file, counts)| file.counts = counts);
        let mut warnings: Vec<_> = checkpoints.iter().flat_map(report::warnings).collect();
        let is_running = names.iter().any(Name::is_being_written);
        ensure!(
            is_running || checkpoints.iter().all(|checkpoint| checkpoint.footer.is_some()),
            "the store of checkpoints is damaged: {} has lost its end",
            paths::display(&names[0].file)
        );
        warnings.extend(is_running.then(|| "The run is still going.".into()));
        let (Header { title, time, session, .. }, (count, counts)) = (&checkpoints[0].header, totals(&files));
        let has_moved_head = checkpoints.iter().any(|checkpoint| checkpoint.has_moved_head());
        if self.json {
            let run = json!({ "prompt": title, "time": time, "session": session, "root": here.root.to_string_lossy(), "movedHead": has_moved_head });
            let files: Vec<_> = files.iter().map(|file| describe(file, &here)).collect();
            return Ok(format!(
                "{:#}\n",
                json!({ "run": run, "files": files, "added": counts[0], "removed": counts[1], "warnings": warnings })
            ));
        }
        let mut text = format!("\"{title}\"\n");
        for file in &files {
            let source =
                file.renamed_from.as_ref().map(|source| format!("{} to ", report::name(source, &here.cwd)));
            let counts = file
                .counts
                .filter(|counts| *counts != [0, 0])
                .map(|counts| format!("  {}", report::signed(counts).join(" ")));
            let author = file.change.author.phrase().map(|author| format!("  ({author})"));
            let [source, counts, author] = [source, counts, author].map(Option::unwrap_or_default);
            writeln!(
                text,
                "{:<9}{source}{}{counts}{author}",
                file.status(),
                report::name(&file.change.path, &here.cwd)
            )?;
        }
        writeln!(text, "{count}, {}", report::signed(counts).join(" "))?;
        warnings.iter().try_for_each(|warning| writeln!(text, "{warning}"))?;
        Ok(text)
    }
}

fn describe(file: &ChangedFile, here: &Here) -> Value {
    let name = |path: &PathBuf| path.strip_prefix(&here.root).unwrap_or(path).to_string_lossy().into_owned();
    json!({
        "path": name(&file.change.path),
        "status": file.status(),
        "from": file.renamed_from.as_ref().map(name),
        "added": file.counts.map(|counts| counts[0]),
        "removed": file.counts.map(|counts| counts[1]),
        "author": file.change.author,
        "uncovered": file.change.uncovered().filter(|_| file.change.author == Author::Run),
    })
}
