//! FSEvents, where one stream reports on a whole tree.
//!
//! Every stream is recursive, and a folder shares any stream that covers it. So no watch replaces another,
//! and no stream is restarted, which could lose events.

use std::io;
use std::path::Path;
use std::sync::{Arc, Mutex, Weak};

use notify::event::{CreateKind, EventKind, ModifyKind, RemoveKind};
use notify::{Event, RecommendedWatcher, RecursiveMode, Watcher as _};
use tokio::sync::{Notify, mpsc};

use super::{Change, ChangeKind};

/// A change is reported a little after it was made.
pub const IS_SYNCHRONOUS: bool = false;

type Stream = Mutex<RecommendedWatcher>;

/// A stream ends with its last handle.
pub struct Handle(Arc<Stream>);

impl PartialEq for Handle {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

pub struct Watcher {
    streams: Vec<(Arc<Path>, Weak<Stream>)>,
    sender: mpsc::UnboundedSender<notify::Result<Event>>,
    events: mpsc::UnboundedReceiver<notify::Result<Event>>,
    has_events: Arc<Notify>,
}

impl Watcher {
    pub fn new() -> io::Result<Self> {
        let (sender, events) = mpsc::unbounded_channel();
        Ok(Self { streams: Vec::new(), sender, events, has_events: Arc::default() })
    }

    /// Adding a folder again gives the same handle.
    pub fn add(&mut self, folder: &Arc<Path>, _with_edits: bool) -> io::Result<Handle> {
        if !folder.metadata()?.is_dir() {
            return Err(io::ErrorKind::NotADirectory.into());
        }
        self.streams.retain(|(_, stream)| stream.strong_count() > 0);
        let covering = self.streams.iter().find(|(root, _)| folder.starts_with(root));
        if let Some(stream) = covering.and_then(|(_, stream)| stream.upgrade()) {
            return Ok(Handle(stream));
        }
        let (sender, has_events) = (self.sender.clone(), self.has_events.clone());
        let handler = move |event: notify::Result<Event>| {
            if sender.send(event).is_ok() {
                has_events.notify_one();
            }
        };
        let mut stream = notify::recommended_watcher(handler).map_err(io::Error::other)?;
        stream.watch(folder, RecursiveMode::Recursive).map_err(io::Error::other)?;
        let stream = Arc::new(Mutex::new(stream));
        self.streams.push((folder.clone(), Arc::downgrade(&stream)));
        Ok(Handle(stream))
    }

    pub fn remove(&mut self, _: Handle) {}

    pub fn readable(&self) -> impl Future<Output = io::Result<()>> + use<> {
        let has_events = self.has_events.clone();
        async move {
            has_events.notified().await;
            Ok(())
        }
    }

    /// The changes that have been reported. `None` if some were lost.
    pub fn read(&mut self) -> Option<Vec<Change>> {
        let mut changes = Vec::new();
        while let Ok(event) = self.events.try_recv() {
            let event = event.ok().filter(|event| !event.need_rescan())?;
            for path in event.paths {
                let kind = match event.kind {
                    EventKind::Access(_) => continue,
                    EventKind::Modify(ModifyKind::Data(_) | ModifyKind::Metadata(_)) => ChangeKind::Edit,
                    EventKind::Create(CreateKind::Folder) | EventKind::Remove(RemoveKind::Folder) => {
                        ChangeKind::Folder
                    }
                    _ if path.symlink_metadata().is_ok_and(|meta| meta.is_dir()) => ChangeKind::Folder,
                    _ => ChangeKind::File,
                };
                changes.push(Change { path, kind });
            }
        }
        Some(changes)
    }
}

/// Folders cost the system nothing.
pub fn limit() -> usize {
    usize::MAX
}

pub fn held_by_others() -> usize {
    0
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::time::{Duration, Instant};

    use super::*;

    #[test]
    fn a_second_watch_of_a_root_shares_its_stream_and_leaves_it_recursive() {
        let folder = tempfile::tempdir().unwrap();
        let root: Arc<Path> = folder.path().canonicalize().unwrap().into();
        let deep: Arc<Path> = root.join("a/b").into();
        fs::create_dir_all(&deep).unwrap();
        let mut watcher = Watcher::new().unwrap();
        let [first, below, second] = [&root, &deep, &root].map(|folder| watcher.add(folder, true).unwrap());
        assert!(first == below && first == second);
        watcher.remove(first);
        watcher.remove(second);
        fs::write(deep.join("file"), "").unwrap();
        let deadline = Instant::now() + Duration::from_secs(10);
        while !watcher.read().unwrap().iter().any(|change| change.path == deep.join("file")) {
            assert!(Instant::now() < deadline, "the change was not reported");
            std::thread::sleep(Duration::from_millis(1));
        }
    }
}
