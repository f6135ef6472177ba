//! The checkpoint of a run that is under way.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use jiff::Timestamp;
use tokio_util::sync::DropGuard;

use super::super::change::{Author, Change, ChangedFile, condense};
use super::super::diff;
use super::super::disk::{self, Stat};
use super::super::snapshot::{Baseline, Extent, Snapshot};
use super::super::store::{Checkpoint, Claim, Footer, Header, Journal, Line, Name, Role, Store};
use super::project::{self, Project};
use super::timeline::{Reach, Timeline, Work};
use crate::base::log::LogError;
use crate::base::runtime::{self, CancellationToken};
use crate::base::{paths, text};
use crate::services::shell::reach;

/// While the run may be writing, its baseline is touched this often. After a kill, that tells its changes from later ones.
const HEARTBEAT: Duration = Duration::from_millis(200);
/// Of a project's latest journals, this many are searched for runs that overlap ours.
const MOST_NEIGHBOURS: usize = 64;

pub struct Run {
    journal: Journal,
    header: Header,
    changes: Vec<Change>,
    start: i64,
    timeline: Timeline,
    pub work: Work,
    /// Some call could write files that it did not name.
    pub has_unnamed_writes: bool,
    /// The `!` commands that the user has run meanwhile.
    pub user_commands: Vec<String>,
    heartbeat: Option<DropGuard>,
}

impl Run {
    pub fn begin(project: &mut Project, role: Role, header: Header, store: &Store) -> Self {
        let start = disk::now();
        let _hold = store.hold();
        project.secure(store);
        let root = project.snapshot.scope().root().into();
        let header = Header { root, head: project.head(), baseline: project.baseline.name(), ..header };
        let mut journal = Journal::new(store, role, header.clone());
        journal.flush().or_log("cannot start a checkpoint");
        let (changes, work, has_unnamed_writes, user_commands, heartbeat) = Default::default();
        let timeline = Timeline::new(project.snapshot.compared_at, Reach::NOTHING);
        Self { journal, header, changes, start, timeline, work, has_unnamed_writes, user_commands, heartbeat }
    }

    pub fn claim(&mut self, paths: impl Iterator<Item = PathBuf>) {
        self.journal.add(paths.map(|path| Line::Claim(Claim { path, time: Timestamp::now() })));
        self.journal.flush().or_log("cannot write a checkpoint");
    }

    /// Call it after each change to [`Self::work`]. What has happened so far is put down to the earlier work.
    pub fn follow_work(&mut self, project: &mut Project, store: &Store) {
        let reach = self.work.reach();
        if reach == *self.timeline.reach() {
            return;
        }
        let now = disk::now();
        let is_active = reach != Reach::NOTHING;
        match self.look(project, true, store) {
            true => self.timeline = Timeline::new(now, reach),
            false => self.timeline.push(now, reach),
        }
        self.heartbeat = project.baseline.file().filter(|_| is_active).map(|file| {
            let stop = CancellationToken::new();
            file.set_modified(SystemTime::now()).or_log("cannot touch a checkpoint's baseline");
            runtime::spawn(stop.clone().run_until_cancelled_owned(async move {
                loop {
                    tokio::time::sleep(HEARTBEAT).await;
                    let _ = runtime::run_blocking(&file, |file| file.set_modified(SystemTime::now())).await;
                }
            }));
            stop.drop_guard()
        });
    }

    /// Returns whether it has seen the whole tree.
    fn look(&mut self, project: &mut Project, is_quick: bool, store: &Store) -> bool {
        let _hold = store.hold();
        let timeline = &self.timeline;
        let mut found = project.snapshot.look(is_quick, self.start, store, |difference| {
            let path = &difference.path;
            let is_users = || {
                !timeline.names(path) && self.user_commands.iter().any(|command| reach::names(command, path))
            };
            let is_own = timeline.could_change(path, difference.time)
                || difference.has_other_names() && timeline.has_writes();
            if is_own && !is_users() { Author::Run } else { Author::Outside }
        });
        if found.changes.iter().any(|change| !timeline.names(&change.path)) {
            let since = Timestamp::from_nanosecond(timeline.start().into()).unwrap_or_default()
                - Duration::from_secs(1);
            let others = self.neighbours(store, |role| matches!(role, Role::Run { .. }));
            let claims =
                others.into_iter().flat_map(|other| other.claims).filter(|claim| claim.time >= since);
            let claimed: Vec<_> = claims.map(|claim| claim.path).collect();
            for change in found.changes.iter_mut().filter(|change| !timeline.names(&change.path)) {
                if claimed.iter().any(|path| {
                    change.path.starts_with(path) || change.before.is_none() && path.starts_with(&change.path)
                }) {
                    change.author = Author::OtherSession;
                }
            }
        }
        self.add(found.changes);
        project.write_baseline();
        found.is_whole
    }

    fn add(&mut self, changes: Vec<Change>) {
        self.journal.add(changes.iter().cloned().map(Line::Change));
        self.journal.flush().or_log("cannot write a checkpoint");
        self.changes.extend(changes);
    }

    /// The project's other journals that have been written since this run began.
    fn neighbours(&self, store: &Store, is_wanted: impl Fn(&Role) -> bool) -> Vec<Checkpoint> {
        let names = store.runs(Some(&self.header.root)).unwrap_or_default();
        let is_recent = |name: &&Name| {
            Stat::at(&name.file)
                .is_ok_and(|stat| stat.is_some_and(|stat| stat.modified >= self.start - disk::CLOCK_LAG))
        };
        let latest = &names[names.len().saturating_sub(MOST_NEIGHBOURS)..];
        let others =
            latest.iter().filter(|name| name.file != self.journal.name.file && is_wanted(&name.role));
        others.filter(is_recent).flat_map(Name::load).collect()
    }

    pub fn finish(mut self, project: &mut Project, store: &Store) -> Result<Checkpoint> {
        self.look(project, false, store);
        let _hold = store.hold();
        if self.journal.name.role != Role::Agent {
            for agent in self.neighbours(store, |role| *role == Role::Agent) {
                let unseen =
                    agent.changes.into_iter().filter(|change| !project.snapshot.follows(&change.path));
                self.add(unseen.collect());
            }
        }
        let mut caveats = Vec::new();
        if self.has_unnamed_writes {
            let (snapshot, place) = (&project.snapshot, paths::display(&self.header.root));
            if snapshot.scope().extent == Extent::Named {
                caveats.push(format!(
                    "{place} is no project, so only the files that tools and commands named are covered."
                ));
            } else if snapshot.is_partial {
                caveats.push(format!("{place} has too many files, so its deepest folders are not covered."));
            }
        }
        let footer = Footer { head: project.head(), caveats, ..Footer::default() };
        close(self.journal, self.header, self.changes, footer, false, store)
    }
}

/// It is kept only if the run may have changed something, and otherwise comes back with no changes.
fn close(
    mut journal: Journal,
    header: Header,
    changes: Vec<Change>,
    mut footer: Footer,
    is_cut_off: bool,
    store: &Store,
) -> Result<Checkpoint> {
    let (name, changes) = (journal.name.clone(), condense(changes));
    if changes.iter().all(|change| change.author != Author::Run) && (!is_cut_off || changes.is_empty()) {
        journal.discard();
        return Ok(Checkpoint {
            name,
            header,
            changes: Vec::new(),
            claims: Vec::new(),
            footer: Some(footer),
        });
    }
    footer.counts = diff::count_all(&ChangedFile::list(&changes), store);
    journal.add([Line::Footer(footer.clone())]);
    journal.commit(store).with_context(|| {
        let files = text::plural(changes.iter().filter(|change| !change.is_of_folder()).count(), "file");
        format!(
            "This run changed {files} and has no checkpoint: cannot write to {}",
            paths::display(store.folder())
        )
    })?;
    Ok(Checkpoint { name, header, changes, claims: Vec::new(), footer: Some(footer) })
}

/// Completes the checkpoints of runs that were killed, and removes the baselines of sessions that were.
/// Only a project's own are read, unless `root` is `None`.
pub fn recover(store: &Store, root: Option<&Path>) -> Result<()> {
    let baselines = super::super::store::list(&store.baselines())?;
    let abandoned: Vec<_> = baselines.into_iter().filter(|file| Baseline::is_abandoned(file)).collect();
    if abandoned.is_empty() {
        return Ok(());
    }
    let (_turn, _hold) = (store.take_turn()?, store.hold()?);
    let names = store.runs(root)?;
    for file in abandoned.iter().filter(|file| root.is_none_or(|root| Baseline::is_of(file, root))) {
        let is_its = |name: &&Name| name.header().is_ok_and(|header| file.ends_with(header.baseline));
        let cut_short = names.iter().rev().find(is_its).and_then(|name| name.load().ok());
        if let Some(checkpoint) = cut_short.filter(|checkpoint| checkpoint.footer.is_none()) {
            complete(checkpoint, Baseline::read(file), store)?;
        }
        let _ = std::fs::remove_file(file);
    }
    Ok(())
}

fn complete(checkpoint: Checkpoint, baseline: Option<(Snapshot, i64)>, store: &Store) -> Result<()> {
    let Checkpoint { name, header, mut changes, .. } = checkpoint;
    let Some(mut journal) = Journal::reopen(&name)? else { return Ok(()) };
    // A project that has been moved, or whose disk is not there, has not been emptied.
    if let Some((mut snapshot, last_alive)) = baseline.filter(|_| header.root.is_dir()) {
        let (start, end) =
            (header.time.as_nanosecond() as i64, last_alive + HEARTBEAT.as_nanos() as i64 + disk::CLOCK_LAG);
        let found = snapshot.look(false, start, store, |difference| {
            if difference.time <= end { Author::Run } else { Author::Outside }
        });
        journal.add(found.changes.iter().cloned().map(Line::Change));
        changes.extend(found.changes);
    }
    let caveats = vec![
        "The run was cut off. A file that has changed since then is left, even if the run changed it too."
            .into(),
    ];
    let head = header.head.as_ref().and_then(|_| project::commit(&header.root));
    close(journal, header, changes, Footer { head, caveats, ..Footer::default() }, true, store)?;
    Ok(store.sync()?)
}
