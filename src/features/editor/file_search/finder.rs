//! The task that holds the index. It sleeps between queries, and answers only the newest.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};
use tokio::task::JoinHandle;
use tokio::time::timeout_at;

use super::frecency::{Frecency, Uses};
use super::likelihood::{self, GitFiles};
use super::rank::{Boosts, Query};
use crate::base::runtime::{self, spawn_blocking};
use crate::base::stamp::Stamp;
use crate::services::tree::{LiveTree, ScanLimits, Tree};

pub const RESULTS: usize = 20;
/// Until the first scan ends, pi answers. A query waits this long for it.
const SCAN_WAIT: Duration = Duration::from_millis(1_500);
/// A query waits this long for git, unless git was slower the last time.
const GIT_WAIT: Duration = Duration::from_millis(100);
/// What git said is good for this long, or for ten times as long as it took to say it.
const GIT_MAX_AGE: Duration = Duration::from_secs(2);

pub struct Request {
    pub query: String,
    /// Uses that the store does not have yet.
    pub unsaved: Uses,
    /// It is dropped unused if pi can answer better, or if there is a newer request.
    pub reply: Box<dyn FnOnce(Vec<String>) + Send>,
}

/// The task ends when this is dropped.
pub struct Finder {
    pub folder: PathBuf,
    pub is_trusted: bool,
    requests: UnboundedSender<Request>,
}

impl Finder {
    pub fn start(folder: PathBuf, is_trusted: bool, frecency: Frecency) -> Self {
        let (requests, inbox) = mpsc::unbounded_channel();
        runtime::spawn(serve(inbox, folder.clone(), is_trusted, frecency));
        Self { folder, is_trusted, requests }
    }

    pub fn ask(&self, request: Request) {
        // If the task has failed, the request is dropped, and pi answers.
        let _ = self.requests.send(request);
    }
}

async fn serve(
    mut inbox: UnboundedReceiver<Request>,
    folder: PathBuf,
    is_trusted: bool,
    frecency: Frecency,
) -> Option<()> {
    let deadline = Instant::now() + SCAN_WAIT;
    let mut scan = spawn_blocking(move || {
        let mut ranking = Ranking::new(folder.canonicalize().unwrap_or(folder), is_trusted, frecency);
        ranking.ask_git();
        (LiveTree::new(Tree::scan(&ranking.root, ScanLimits::of(&ranking.root))), ranking)
    });
    let (mut request, (mut live, mut ranking)) = loop {
        let request = inbox.recv().await?;
        if let Ok(scanned) = timeout_at(deadline.into(), &mut scan).await {
            break (request, scanned.ok()?);
        }
    };
    loop {
        let answer = move || {
            let newest = std::iter::from_fn(|| inbox.try_recv().ok()).last();
            let Request { query, unsaved, reply } = newest.unwrap_or(request);
            find(live.current(), &query, ranking.boosts(unsaved)).map(reply);
            live.plan_checks();
            while inbox.is_empty() && !inbox.is_closed() && live.check_some() {}
            (inbox, live, ranking)
        };
        (inbox, live, ranking) = spawn_blocking(answer).await.ok()?;
        request = inbox.recv().await?;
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
    saved: (Stamp, Uses),
    unsaved: Uses,
    git: GitFiles,
    git_read: Option<JoinHandle<(GitFiles, Duration)>>,
    git_asked: Option<Instant>,
    git_took: Duration,
    boosts: Boosts,
}

impl Ranking {
    fn new(root: PathBuf, is_trusted: bool, frecency: Frecency) -> Self {
        let (saved, unsaved, git, git_read, git_asked, git_took, boosts) = Default::default();
        Self { root, is_trusted, frecency, saved, unsaved, git, git_read, git_asked, git_took, boosts }
    }

    fn ask_git(&mut self) {
        let max_age = GIT_MAX_AGE.max(self.git_took * 10);
        if self.git_read.is_none()
            && self.git_asked.is_none_or(|at| at.elapsed() > max_age)
            && !ScanLimits::of(&self.root).is_shallow
        {
            let (root, is_trusted, now) = (self.root.clone(), self.is_trusted, Instant::now());
            self.git_read = Some(spawn_blocking(move || (GitFiles::read(&root, is_trusted), now.elapsed())));
            self.git_asked = Some(now);
        }
    }

    fn boosts(&mut self, unsaved: Uses) -> &Boosts {
        let mut has_changed = unsaved != self.unsaved;
        self.unsaved = unsaved;
        self.ask_git();
        let deadline = self.git_asked.filter(|_| self.git_took < GIT_WAIT).map(|asked| asked + GIT_WAIT);
        if let Some(read) =
            self.git_read.as_mut().filter(|read| read.is_finished() || deadline > Some(Instant::now()))
            && let Ok(read) = runtime::block_on(async {
                timeout_at(deadline.unwrap_or_else(Instant::now).into(), read).await
            })
        {
            ((self.git, self.git_took), self.git_read, has_changed) = (read.unwrap_or_default(), None, true);
        }
        let version = self.frecency.version();
        if version != self.saved.0 {
            self.saved = (version, self.frecency.weights(SystemTime::now()).unwrap_or_default());
            has_changed = true;
        }
        if has_changed {
            self.boosts = likelihood::boosts(&self.root, &[&self.saved.1, &self.unsaved], &self.git);
        }
        &self.boosts
    }
}
