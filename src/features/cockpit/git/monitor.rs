//! A task that sleeps until a repository changes, and then reads its status.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Notify, watch};
use tokio::time::{Instant, sleep_until};

use super::Polling;
use super::watched::{Outdated, WatchedRepository};
use crate::base::pending::Pending;
use crate::base::runtime;
use crate::base::waker::Waker;
use crate::services::git::{Repository, Status};
use crate::services::watch::{MOST_FOLDERS, Subscription, activity};

/// Changes come in bursts, and one reading serves for all of a burst.
const BURST: Duration = Duration::from_millis(60);
/// While changes keep coming, git rests as long as it worked, but never longer than this.
const LONGEST_REST: Duration = Duration::from_millis(400);
/// While some folders have no watch, activity causes a reading this often at most.
const POLL_INTERVAL: Duration = Duration::from_secs(1);

#[derive(Clone, Default, PartialEq)]
pub struct Snapshot {
    pub status: Option<Status>,
    pub note: Option<String>,
    /// Why git will not read the repository at all.
    pub refusal: Option<String>,
}

/// The task ends when this is dropped.
pub struct Monitor {
    refresh: Arc<Notify>,
    pub snapshots: watch::Receiver<Snapshot>,
    _task: Pending<Option<()>>,
}

impl Monitor {
    pub fn start(folder: PathBuf, polling: Polling, is_trusted: bool, waker: &Waker) -> Self {
        let ((sender, snapshots), refresh) = (watch::channel(Snapshot::default()), Arc::<Notify>::default());
        let reader = Reader { folder, polling, is_trusted, snapshots: sender, waker: waker.clone() };
        Self {
            refresh: refresh.clone(),
            snapshots,
            _task: Pending::spawn(waker, follow(reader.into(), refresh)),
        }
    }

    pub fn refresh(&self) {
        self.refresh.notify_one();
    }
}

async fn follow(reader: Arc<Reader>, refresh: Arc<Notify>) -> Option<()> {
    let (mut state, mut is_forced, mut activity) = (None, true, activity());
    let mut next_poll = Instant::now();
    loop {
        let (started, step) = (Instant::now(), reader.clone());
        let current = runtime::spawn_blocking(move || step.update(state, is_forced)).await.ok()?;
        let (ended, took) = (Instant::now(), started.elapsed());
        if is_forced {
            next_poll = ended + POLL_INTERVAL.max(took * 5);
        }
        let poll = async {
            sleep_until(next_poll).await;
            activity.changed().await.ok();
        };
        is_forced = tokio::select! {
            biased;
            () = refresh.notified() => true,
            () = poll, if current.subscription.is_partial() && reader.polling != Polling::Off => true,
            () = current.subscription.changed() => false,
        };
        sleep_until((ended + took.min(LONGEST_REST)).max(Instant::now() + BURST)).await;
        state = Some(current);
    }
}

struct Reader {
    folder: PathBuf,
    polling: Polling,
    is_trusted: bool,
    snapshots: watch::Sender<Snapshot>,
    waker: Waker,
}

struct State {
    subscription: Subscription,
    /// With all of its status but the counts.
    repository: Option<(WatchedRepository, Status)>,
}

impl Reader {
    /// Reads what the changes have outdated, and everything if `is_forced`.
    fn update(&self, state: Option<State>, is_forced: bool) -> State {
        let Some(mut state) = state else { return self.open() };
        let Some(changes) = state.subscription.take() else { return self.open() };
        let Some((watched, head)) = &mut state.repository else {
            let may_be_new = changes.iter().any(|change| {
                change.path.iter().any(|name| name == ".git") || self.folder.starts_with(&change.path)
            });
            return if is_forced || may_be_new { self.open() } else { state };
        };
        match watched.apply(&changes, &mut state.subscription) {
            Outdated::Watches => return self.open(),
            _ if !watched.repository.git_dir.exists() => return self.open(),
            outdated if is_forced || outdated == Outdated::Head => *head = watched.repository.head(),
            Outdated::Nothing => return state,
            _ => {}
        }
        self.read(&watched.repository, head, &state.subscription);
        state
    }

    fn open(&self) -> State {
        let most_folders = if self.polling == Polling::Off { 0 } else { MOST_FOLDERS };
        let mut subscription = Subscription::new(most_folders, true, |_| true);
        // These two show when a repository is made here.
        subscription.add(&self.folder);
        subscription.add(&self.folder.join(".git"));
        let opened = Repository::open(&self.folder, self.is_trusted);
        let Ok(Some(repository)) = opened else {
            self.publish(Snapshot {
                refusal: opened.err().map(|error| error.to_string()),
                ..Snapshot::default()
            });
            return State { subscription, repository: None };
        };
        let mut watched = WatchedRepository::new(repository, &mut subscription);
        let head = watched.repository.head();
        if self.snapshots.borrow().status.is_none() {
            self.publish(Snapshot { status: Some(head.clone()), ..Snapshot::default() });
        }
        if self.polling == Polling::Full {
            watched.watch_work_tree(&mut subscription);
        }
        self.read(&watched.repository, &head, &subscription);
        State { subscription, repository: Some((watched, head)) }
    }

    fn read(&self, repository: &Repository, head: &Status, subscription: &Subscription) {
        let unwatched = "outside edits show only while you or pi are active: the tree has more folders than can be watched";
        let (status, note) = match (self.polling == Polling::Full).then(|| repository.status(head.clone())) {
            None => (head.clone(), None),
            Some(Ok(status)) => (status, subscription.is_partial().then(|| unwatched.into())),
            Some(Err(error)) => (head.clone(), Some(format!("{error:#}"))),
        };
        self.publish(Snapshot { status: Some(status), note, refusal: None });
    }

    fn publish(&self, snapshot: Snapshot) {
        if *self.snapshots.borrow() != snapshot && self.snapshots.send(snapshot).is_ok() {
            self.waker.wake();
        }
    }
}
