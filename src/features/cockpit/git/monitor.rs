//! A thread that sleeps until a repository changes, and then reads its status.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use notify::event::{CreateKind, EventKind, ModifyKind};

use super::Polling;
use crate::base::waker::Waker;
use crate::services::git::{Repository, Status};
use crate::services::tree::{MOST_FOLDERS, TreeWatch};

/// Changes come in bursts, and one reading serves for all of a burst.
const BURST: Duration = Duration::from_millis(60);
/// While changes keep coming, git rests as long as it worked, but never longer than this.
const LONGEST_REST: Duration = Duration::from_millis(400);
/// More events than this at once are not looked at one by one.
const MOST_EVENTS: usize = 1024;

#[derive(Clone, Default, PartialEq)]
pub struct Snapshot {
    pub status: Option<Status>,
    pub trouble: Option<String>,
    /// Why git will not read the repository at all.
    pub refusal: Option<String>,
}

enum Message {
    Changed(notify::Event),
    Refresh,
}

/// The thread ends when this is dropped.
pub struct Monitor {
    messages: SyncSender<Message>,
    snapshots: Receiver<Snapshot>,
    wanted: Option<Arc<()>>,
}

impl Monitor {
    pub fn start(folder: PathBuf, polling: Polling, is_trusted: bool, waker: Waker) -> Self {
        let (messages, inbox) = mpsc::sync_channel(MOST_EVENTS);
        let (outbox, snapshots) = mpsc::channel();
        let wanted = Arc::new(());
        let is_wanted = Arc::downgrade(&wanted);
        let mut worker = Worker {
            folder,
            polling,
            is_trusted,
            events: messages.clone(),
            inbox,
            outbox,
            is_wanted,
            waker,
            sent: Snapshot::default(),
        };
        let _ =
            std::thread::Builder::new().name("git".into()).spawn(move || while worker.follow().is_some() {});
        Self { messages, snapshots, wanted: Some(wanted) }
    }

    pub fn refresh(&self) {
        let _ = self.messages.try_send(Message::Refresh);
    }

    pub fn take_latest(&self) -> Option<Snapshot> {
        self.snapshots.try_iter().last()
    }
}

impl Drop for Monitor {
    fn drop(&mut self) {
        self.wanted = None;
        self.refresh();
    }
}

#[derive(Default)]
struct Changes {
    paths: Vec<PathBuf>,
    new_folders: Vec<PathBuf>,
    is_forced: bool,
    /// What is watched may no longer be what should be.
    is_upheaval: bool,
}

struct Worker {
    folder: PathBuf,
    polling: Polling,
    is_trusted: bool,
    events: SyncSender<Message>,
    inbox: Receiver<Message>,
    outbox: mpsc::Sender<Snapshot>,
    is_wanted: Weak<()>,
    waker: Waker,
    sent: Snapshot,
}

impl Worker {
    /// Follows the repository until its watches must be set up anew. `None` when nobody listens.
    fn follow(&mut self) -> Option<()> {
        let events = self.events.clone();
        let handler = move |event: notify::Result<notify::Event>| {
            drop(event.map(|event| events.try_send(Message::Changed(event))))
        };
        let mut watch = (self.polling != Polling::Off).then(|| TreeWatch::new(handler)).flatten();
        watch.iter_mut().for_each(|watch| watch.add_folder(&self.folder));
        let opened = Repository::open(&self.folder, self.is_trusted);
        let Ok(Some(repository)) = opened else {
            self.publish(Snapshot {
                refusal: opened.err().map(|error| error.to_string()),
                ..Snapshot::default()
            });
            watch.iter_mut().for_each(|watch| watch.add_folder(&self.folder.join(".git")));
            let is_git = |path: &PathBuf| path.iter().any(|name| name == ".git");
            while !self
                .next_changes(Instant::now())
                .map(|changes| changes.is_forced || changes.paths.iter().any(is_git))?
            {}
            return Some(());
        };
        watch.iter_mut().for_each(|watch| watch_git_folders(watch, &repository));
        let mut head = repository.head();
        if self.sent.status.is_none() {
            self.publish(Snapshot { status: Some(head.clone()), ..Snapshot::default() });
        }
        if let Some(watch) = watch.as_mut().filter(|_| self.polling == Polling::Full) {
            watch.add_tree(&repository.root);
            let folders: HashSet<PathBuf> = repository
                .tracked_but_ignored()
                .iter()
                .filter_map(|file| Some(file.parent()?.into()))
                .collect();
            folders.iter().for_each(|folder| watch.add_folder(folder));
        }

        let mut ignored = HashSet::new();
        let mut suspects: Vec<PathBuf> = Vec::new();
        loop {
            let started = Instant::now();
            if self.publish(self.read(&repository, &head, watch.as_ref())) || ignored.len() > MOST_EVENTS {
                ignored.clear();
            } else if (1..64).contains(&suspects.len()) {
                // Nothing came of it. If that was a log or a build product, its next change is skipped.
                ignored.extend(repository.ignored(&suspects));
            }
            let rested = Instant::now() + started.elapsed().min(LONGEST_REST);
            let is_in_git = |path: &Path| {
                path.starts_with(&repository.git_dir) || path.starts_with(&repository.common_dir)
            };
            let matters = |path: &PathBuf| match is_in_git(path) {
                true => path.extension().is_none_or(|ending| ending != "lock"),
                false => self.polling == Polling::Full && !ignored.contains(path),
            };
            let changes = loop {
                let changes = self.next_changes(rested)?;
                if changes.is_forced || changes.is_upheaval || changes.paths.iter().any(matters) {
                    break changes;
                }
            };
            if changes.is_upheaval || !repository.git_dir.exists() {
                return Some(());
            }
            if changes.is_forced || changes.paths.iter().any(|path| is_in_git(path)) {
                watch.iter_mut().for_each(|watch| watch_git_folders(watch, &repository));
                head = repository.head();
            }
            let new: Vec<PathBuf> =
                changes.new_folders.into_iter().filter(|folder| !is_in_git(folder)).collect();
            if let Some(watch) = watch.as_mut().filter(|_| self.polling == Polling::Full && !new.is_empty()) {
                let unwanted = repository.ignored(&new);
                new.iter()
                    .filter(|folder| !unwanted.contains(folder))
                    .for_each(|folder| watch.add_tree(folder));
            }
            suspects = changes.paths.into_iter().filter(|path| !is_in_git(path)).collect();
        }
    }

    fn read(&self, repository: &Repository, head: &Status, watch: Option<&TreeWatch>) -> Snapshot {
        if self.polling != Polling::Full {
            return Snapshot { status: Some(head.clone()), ..Snapshot::default() };
        }
        let unwatched = watch.is_none_or(|watch| watch.is_partial).then(|| {
            format!("outside edits may show only after a run: the tree has over {MOST_FOLDERS} folders, or fs.inotify limits are too low")
        });
        match repository.status(head.clone()) {
            Ok(status) => Snapshot { status: Some(status), trouble: unwatched, refusal: None },
            Err(error) => {
                Snapshot { status: Some(head.clone()), trouble: Some(format!("{error:#}")), refusal: None }
            }
        }
    }

    /// Returns whether it was news.
    fn publish(&mut self, snapshot: Snapshot) -> bool {
        let is_news = snapshot != self.sent;
        if is_news && self.outbox.send(snapshot.clone()).is_ok() {
            self.waker.wake();
        }
        self.sent = snapshot;
        is_news
    }

    /// Sleeps until something happens, and on to the end of its burst, but at least until `not_before`.
    fn next_changes(&self, not_before: Instant) -> Option<Changes> {
        let first = self.inbox.recv().ok()?;
        std::thread::sleep(not_before.saturating_duration_since(Instant::now()).max(BURST));
        self.is_wanted.upgrade()?;
        let messages: Vec<Message> =
            std::iter::once(first).chain(self.inbox.try_iter().take(MOST_EVENTS)).collect();
        let mut changes = Changes { is_upheaval: messages.len() >= MOST_EVENTS, ..Changes::default() };
        for message in messages {
            let Message::Changed(event) = message else {
                changes.is_forced = true;
                continue;
            };
            changes.is_upheaval |=
                event.need_rescan() || event.paths.iter().any(|path| path.ends_with(".gitignore"));
            if matches!(
                event.kind,
                EventKind::Create(CreateKind::Folder) | EventKind::Modify(ModifyKind::Name(_))
            ) {
                changes
                    .new_folders
                    .extend(event.paths.iter().filter(|path| path.is_dir() && !path.is_symlink()).cloned());
            }
            changes.paths.extend(event.paths);
        }
        changes.paths.sort();
        changes.paths.dedup();
        Some(changes)
    }
}

fn watch_git_folders(watch: &mut TreeWatch, repository: &Repository) {
    let Repository { git_dir, common_dir, .. } = repository;
    for folder in [git_dir, common_dir] {
        watch.add_folder(folder);
        ["reftable", "info", "rebase-merge", "rebase-apply"]
            .iter()
            .for_each(|name| watch.add_folder(&folder.join(name)));
    }
    watch.add_all_below(&common_dir.join("refs"));
}
