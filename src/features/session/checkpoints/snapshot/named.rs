//! The paths that a call names. They are covered wherever they are, and just before they would be lost.

use std::path::{Path, PathBuf};

use super::super::change::{Cause, Kind};
use super::super::disk::{self, Stat};
use super::super::store::Store;
use super::scan::time_of_removal;
use super::{Difference, Entry, Snapshot, Source};

/// Of a folder that no listing has.
const MOST_NAMED_BELOW: usize = 20_000;

impl Snapshot {
    /// Follows `path` for the rest of the run, and copies what it holds. With `is_whole`, that includes all
    /// below a folder. Returns the uncommitted work there that could not be copied.
    pub fn preserve(&mut self, path: &Path, is_whole: bool, store: &Store) -> Vec<(PathBuf, Cause)> {
        if self.files.scope.excludes(path)
            || path.parent().is_none_or(|above| above.iter().any(|part| part == ".git"))
        {
            return Vec::new();
        }
        // A call may make the folders above its file.
        for above in path.ancestors().skip(1).take_while(|above| above.symlink_metadata().is_err()) {
            self.name(above);
        }
        if !self.is_listed(path) {
            self.name(path);
        }
        let mut entries = Vec::from_iter(self.entry(path).map(|entry| (path.to_path_buf(), *entry)));
        if is_whole {
            self.each_below(path, &mut |path, entry| entries.push((path, *entry)));
            let is_unlisted = |entry: &Entry| entry.source == Source::Nowhere(Cause::TooMany);
            let unlisted =
                entries.extract_if(.., |(_, entry)| entry.stat.kind == Kind::Folder && is_unlisted(entry));
            for (folder, _) in Vec::from_iter(unlisted) {
                self.name_below(&folder, &mut entries);
            }
        }
        // Reading one file now is quicker than asking git later. A repository may go with its files.
        let is_git_needed = entries.len() > 1
            && entries.iter().all(|(_, entry)| entry.source != Source::Nowhere(Cause::Repository));
        let is_wanted = |entry: &Entry| match entry.source {
            _ if entry.stat.kind == Kind::Folder => false,
            Source::Git(..) => !is_git_needed,
            source => !matches!(source, Source::Store(_)),
        };
        self.copy_these(
            entries.iter().filter(|(_, entry)| is_wanted(entry)).map(|(path, _)| path.clone()).collect(),
            store,
        );
        let mut unheld = Vec::new();
        for (path, _) in entries {
            if let Some(&Entry { source: Source::Nowhere(cause), stat, .. }) = self.entry(&path)
                && !matches!(cause, Cause::Ignored | Cause::Repository)
                && (is_whole || stat.kind != Kind::Folder)
                && !self.is_ignored(&path, stat.kind == Kind::Folder)
            {
                unheld.push((path, cause));
            }
        }
        unheld
    }

    /// Whether a change to `path` would be noticed. One in a folder that has gone counts.
    pub fn follows(&self, path: &Path) -> bool {
        let nearest = path.ancestors().skip(1).find(|above| above.exists()).unwrap_or(path);
        self.files.named.contains_key(path.as_os_str())
            || self.files.folders.contains_key(nearest.as_os_str())
    }

    fn is_listed(&self, path: &Path) -> bool {
        path.parent().is_some_and(|folder| self.files.folders.contains_key(folder.as_os_str()))
    }

    fn name(&mut self, path: &Path) {
        let (false, Ok(stat)) = (self.files.named.contains_key(path.as_os_str()), Stat::at(path)) else {
            return;
        };
        let mut source = |stat: Stat| match stat.kind {
            Kind::Folder => match self.source_of_folder(path) {
                Source::Listing => Source::Nowhere(Cause::TooMany),
                unfollowed => unfollowed,
            },
            _ => Source::Unread,
        };
        let entry = stat.map(|stat| Entry::new(stat, source(stat), disk::now()));
        self.files.named.insert(path.into(), entry);
        self.touch(path);
    }

    /// Adds a folder and all below it to `entries`. If that is too much, it stays [`Source::Nowhere`].
    fn name_below(&mut self, top: &Path, entries: &mut Vec<(PathBuf, Entry)>) {
        let (mut folders, mut count) = (vec![top.to_path_buf()], 0);
        while let Some(folder) = folders.pop() {
            let names = std::fs::read_dir(&folder).map(|names| names.flatten().take(MOST_NAMED_BELOW + 1));
            let paths: Option<Vec<_>> = names.ok().map(|names| names.map(|name| name.path()).collect());
            count += paths.as_ref().map_or(0, Vec::len);
            if let Some(paths) = paths.filter(|_| count <= MOST_NAMED_BELOW) {
                self.name(&folder);
                self.files
                    .named
                    .get_mut(folder.as_os_str())
                    .into_iter()
                    .flatten()
                    .for_each(|entry| entry.source = Source::Listing);
                for path in paths {
                    self.name(&path);
                    match self.entry(&path).copied() {
                        Some(Entry { source: Source::Nowhere(Cause::TooMany), stat, .. })
                            if stat.kind == Kind::Folder =>
                        {
                            folders.push(path)
                        }
                        entry => entries.extend(entry.map(|entry| (path, entry))),
                    }
                }
            } else {
                entries.extend(self.entry(&folder).map(|entry| (folder.clone(), *entry)));
            }
        }
    }

    pub(super) fn compare_named(&mut self, now: i64) -> Vec<Difference> {
        let mut differences = Vec::new();
        for (path, known) in &mut self.files.named {
            let (path, old) = (Path::new(path), *known);
            let Ok(stat) = Stat::at(path) else { continue };
            // What is reached through a new link is another path's.
            let stat = stat.filter(|_| old.map(|old| old.stat) == stat || disk::is_direct(path));
            if old.map(|old| old.stat) == stat && old.is_none_or(|old| !old.is_recent) {
                continue;
            }
            let source = |stat: Stat| match (stat.kind, old) {
                (Kind::Folder, Some(old)) if old.stat.kind == Kind::Folder => old.source,
                (Kind::Folder, _) => Source::Listing,
                _ => Source::Unread,
            };
            *known = stat.map(|stat| Entry::new(stat, source(stat), now));
            let time = stat.map_or_else(|| time_of_removal(path), |stat| stat.changed);
            differences.push(Difference { path: path.into(), old, time });
        }
        for Difference { path, .. } in &differences {
            self.touch(path);
            self.note_unread(path.clone());
        }
        differences
    }

    pub(super) fn forget_named(&mut self) {
        for path in std::mem::take(&mut self.files.named).into_keys() {
            self.touch(Path::new(&path));
            self.note_unread(path.into());
        }
    }
}
