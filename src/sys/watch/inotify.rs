//! inotify, which has one watch for each folder, out of a limited number for each user.

use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::io::{self, BufRead, BufReader};
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::Arc;
use std::{fs, process};

use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

use super::{Change, ChangeKind};

/// A change can be read as soon as the call that made it has returned.
pub const IS_SYNCHRONOUS: bool = true;

#[derive(PartialEq)]
pub struct Handle(i32);

pub struct Watcher {
    fd: Arc<OwnedFd>,
    folders: HashMap<i32, Arc<Path>>,
}

impl Watcher {
    pub fn new() -> io::Result<Self> {
        let fd = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK)?;
        Ok(Self { fd: fd.into(), folders: HashMap::new() })
    }

    /// Adding a folder again gives the same handle. `StorageFull` means that the user has no watch left.
    pub fn add(&mut self, folder: &Arc<Path>, with_edits: bool) -> io::Result<Handle> {
        let mut flags = WatchFlags::ONLYDIR | WatchFlags::MASK_ADD | WatchFlags::EXCL_UNLINK;
        flags |= WatchFlags::CREATE | WatchFlags::DELETE | WatchFlags::MOVE;
        flags |= WatchFlags::DELETE_SELF | WatchFlags::MOVE_SELF;
        // A write through a memory map is reported only when the file is closed.
        flags.set(WatchFlags::MODIFY | WatchFlags::ATTRIB | WatchFlags::CLOSE_WRITE, with_edits);
        let id = inotify::add_watch(&self.fd, &**folder, flags)?;
        if self.folders.entry(id).or_insert_with(|| folder.clone()) != folder {
            return Err(io::Error::other("the folder is already watched under another name"));
        }
        Ok(Handle(id))
    }

    pub fn remove(&mut self, Handle(id): Handle) {
        self.folders.remove(&id);
        // It fails if the folder has gone, and its watch with it.
        let _ = inotify::remove_watch(&self.fd, id);
    }

    /// The descriptor is registered only meanwhile, so that later events do not each wake the runtime.
    pub fn readable(&self) -> impl Future<Output = io::Result<()>> + use<> {
        let fd = self.fd.clone();
        async {
            // SAFETY: an `OwnedFd` stays open and the same for as long as it is held.
            let registered = unsafe { AsyncFd::register_with_interest(fd, Interest::READABLE) }?;
            registered.readable().await.map(drop)
        }
    }

    /// All changes up to now. `None` if some were lost.
    pub fn read(&mut self) -> Option<Vec<Change>> {
        const ALIGNMENT: usize = 8;
        let queued = rustix::io::ioctl_fionread(&self.fd).ok()? as usize;
        if queued == 0 {
            return Some(Vec::new());
        }
        let mut buffer = vec![MaybeUninit::uninit(); queued + ALIGNMENT];
        let mut reader = inotify::Reader::new(&self.fd, &mut buffer);
        let (mut changes, mut edited) = (Vec::new(), HashSet::new());
        loop {
            let event =
                reader.next().ok().filter(|event| !event.events().contains(ReadFlags::QUEUE_OVERFLOW))?;
            let (flags, name) =
                (event.events(), event.file_name().map(|name| OsStr::from_bytes(name.to_bytes())));
            let kind = match name {
                _ if flags.intersects(ReadFlags::MODIFY | ReadFlags::ATTRIB | ReadFlags::CLOSE_WRITE) => {
                    ChangeKind::Edit
                }
                Some(_) if !flags.contains(ReadFlags::ISDIR) => ChangeKind::File,
                _ => ChangeKind::Folder,
            };
            // A busy log fills the queue with the same edit.
            let is_new = kind != ChangeKind::Edit
                || name.is_some_and(|name| edited.insert((event.wd(), name.to_owned())));
            if is_new && let Some(folder) = self.folders.get(&event.wd()) {
                changes.push(Change {
                    path: name.map_or_else(|| folder.to_path_buf(), |name| folder.join(name)),
                    kind,
                });
            }
            if reader.is_buffer_empty() {
                return Some(changes);
            }
        }
    }
}

/// How many watches the user may hold. A user namespace can have a lower limit than the system.
pub fn limit() -> usize {
    const KERNEL_MINIMUM: usize = 8_192;
    let files = ["/proc/sys/fs/inotify/max_user_watches", "/proc/sys/user/max_inotify_watches"];
    let limits = files.iter().filter_map(|file| fs::read_to_string(file).ok()?.trim().parse().ok());
    limits.min().unwrap_or(KERNEL_MINIMUM)
}

/// How many the user's other processes hold, as far as they can be seen.
pub fn held_by_others() -> usize {
    let entries = |folder: &Path| fs::read_dir(folder).into_iter().flatten().flatten();
    let user = rustix::process::geteuid().as_raw();
    let is_other = |entry: &fs::DirEntry| {
        entry.file_name().to_string_lossy().parse().is_ok_and(|pid: u32| pid != process::id())
            && entry.metadata().is_ok_and(|meta| meta.uid() == user)
    };
    let mut held = 0;
    for process in entries(Path::new("/proc")).filter(is_other).map(|entry| entry.path()) {
        for fd in entries(&process.join("fd")) {
            if fs::read_link(fd.path()).is_ok_and(|target| target == Path::new("anon_inode:inotify"))
                && let Ok(info) = fs::File::open(process.join("fdinfo").join(fd.file_name()))
            {
                let lines = BufReader::new(info).lines().map_while(Result::ok);
                held += lines.filter(|line| line.starts_with("inotify ")).count();
            }
        }
    }
    held
}
