//! The thread that holds the index. It sleeps between queries, and answers only the newest.

use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver, Sender, TryRecvError};
use std::thread;
use std::time::{Duration, Instant, SystemTime};

use super::frecency::{Frecency, Uses};
use super::interest::{self, GitFiles};
use super::rank::{Boosts, Query};
use crate::services::tree::{LiveTree, Reach, Tree};

pub const RESULTS: usize = 20;
/// Until the first scan ends, pi answers. A query waits this long for it.
const SCAN_PATIENCE: Duration = Duration::from_millis(1_500);
/// A query waits this long for git, unless git was slower the last time.
const GIT_PATIENCE: Duration = Duration::from_millis(100);
/// What git said is good for this long, or for ten times as long as it took to say it.
const GIT_SHELF_LIFE: Duration = Duration::from_secs(2);

pub struct Request {
    pub query: String,
    /// Uses that the store does not have yet.
    pub unsaved: Uses,
    /// It is dropped unused if pi can answer better, or if there is a newer request.
    pub reply: Box<dyn FnOnce(Vec<String>) + Send>,
}

/// The thread ends when this is dropped.
pub struct Finder {
    pub folder: PathBuf,
    pub is_trusted: bool,
    requests: Sender<Request>,
}

impl Finder {
    pub fn start(folder: PathBuf, is_trusted: bool, frecency: Frecency) -> Self {
        let (requests, inbox) = mpsc::channel();
        let root = folder.clone();
        let _ = thread::Builder::new().name("search".into()).spawn(move || {
            let root = root.canonicalize().unwrap_or(root);
            serve(&inbox, Ranking::new(root, is_trusted, frecency))
        });
        Self { folder, is_trusted, requests }
    }

    pub fn ask(&self, request: Request) {
        let _ = self.requests.send(request);
    }
}

fn in_background<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Receiver<T> {
    let (sender, receiver) = mpsc::channel();
    let _ = thread::Builder::new().spawn(move || drop(sender.send(work())));
    receiver
}

fn serve(inbox: &Receiver<Request>, mut ranking: Ranking) -> Option<()> {
    let (root, deadline) = (ranking.root.clone(), Instant::now() + SCAN_PATIENCE);
    let scan = in_background(move || Tree::scan(&root, Reach::of(&root)));
    ranking.ask_git();
    let (mut request, tree) = loop {
        let request = inbox.recv().ok()?;
        if let Ok(tree) = scan.recv_timeout(deadline.saturating_duration_since(Instant::now())) {
            break (request, tree);
        }
    };
    let mut live = LiveTree::new(tree);
    loop {
        let Request { query, unsaved, reply } = inbox.try_iter().last().unwrap_or(request);
        find(live.current(), &query, ranking.boosts(unsaved)).map(reply);
        live.plan_audit();
        request = loop {
            match inbox.try_recv() {
                Err(TryRecvError::Empty) if live.do_chore() => {}
                Err(_) => break inbox.recv().ok()?,
                Ok(request) => break request,
            }
        };
    }
}

/// `None` if what is wanted may well lie outside the index.
fn find(tree: &Tree, text: &str, boosts: &Boosts) -> Option<Vec<String>> {
    let typed_folder = Path::new(text.rsplit_once('/').map_or("", |(folder, _)| folder));
    let is_listed = tree.top.descend(typed_folder).is_some_and(|folder| folder.is_listed());
    if !is_listed && tree.root.join(typed_folder).is_dir() {
        return None;
    }
    let query = Query::new(text);
    let hits = query.rank(&tree.top, boosts, RESULTS);
    hits.first().filter(|best| !tree.is_partial || query.is_convinced_by(best))?;
    Some(hits.into_iter().map(|hit| hit.path).collect())
}

/// The boosts, and all that they were made from.
struct Ranking {
    root: PathBuf,
    is_trusted: bool,
    frecency: Frecency,
    saved: (Option<(SystemTime, u64)>, Uses),
    unsaved: Uses,
    git: GitFiles,
    git_job: Option<Receiver<(GitFiles, Duration)>>,
    git_asked: Option<Instant>,
    git_took: Duration,
    boosts: Boosts,
}

impl Ranking {
    fn new(root: PathBuf, is_trusted: bool, frecency: Frecency) -> Self {
        let (saved, unsaved, git, git_job, git_asked, git_took, boosts) = Default::default();
        Self { root, is_trusted, frecency, saved, unsaved, git, git_job, git_asked, git_took, boosts }
    }

    fn ask_git(&mut self) {
        let shelf_life = GIT_SHELF_LIFE.max(self.git_took * 10);
        if self.git_job.is_none()
            && self.git_asked.is_none_or(|at| at.elapsed() > shelf_life)
            && !Reach::of(&self.root).is_shy
        {
            let (root, is_trusted, now) = (self.root.clone(), self.is_trusted, Instant::now());
            self.git_job = Some(in_background(move || (GitFiles::read(&root, is_trusted), now.elapsed())));
            self.git_asked = Some(now);
        }
    }

    fn boosts(&mut self, unsaved: Uses) -> &Boosts {
        let mut has_changed = unsaved != self.unsaved;
        self.unsaved = unsaved;
        self.ask_git();
        let patience = match self.git_asked.filter(|_| self.git_took < GIT_PATIENCE) {
            Some(asked) => GIT_PATIENCE.saturating_sub(asked.elapsed()),
            None => Duration::ZERO,
        };
        if let Some(Ok(read)) = self.git_job.as_ref().map(|job| job.recv_timeout(patience)) {
            ((self.git, self.git_took), self.git_job, has_changed) = (read, None, true);
        }
        let version = self.frecency.version();
        if version != self.saved.0 {
            self.saved = (version, self.frecency.weights(SystemTime::now()).unwrap_or_default());
            has_changed = true;
        }
        if has_changed {
            self.boosts = interest::boosts(&self.root, &[&self.saved.1, &self.unsaved], &self.git);
        }
        &self.boosts
    }
}
