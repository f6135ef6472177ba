//! Inside, git ignores hidden files. It could not read them, and `git add -A` would fail.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use crate::base::links;
use crate::features::safety::sandbox::filesystem::git::Repository;
use crate::features::safety::sandbox::filesystem::layout::{Layout, Mount};

const LARGEST_FILE: u64 = 1024 * 1024;

/// A pattern for this very path.
fn pattern(path: &Path) -> Vec<u8> {
    let mut line = b"\n/".to_vec();
    for &byte in path.as_os_str().as_encoded_bytes() {
        line.extend(b"\\*?[ ".contains(&byte).then_some(b'\\'));
        line.push(if byte == b'\n' { b'?' } else { byte });
    }
    line
}

/// A link could lead to something hidden, which the copy would show.
fn read(file: &Path) -> Option<Vec<u8>> {
    let open =
        File::options().read(true).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK).open(file).ok()?;
    open.metadata()
        .ok()
        .filter(|meta| meta.is_file() && meta.len() <= LARGEST_FILE && links::resolve(file) == file)?;
    let mut text = Vec::new();
    open.take(LARGEST_FILE).read_to_end(&mut text).ok().map(|_| text)
}

/// Puts a longer `info/exclude` in `folder` for each repository that needs one. Returns each with the original.
pub fn write(layout: &Layout, folder: &Path) -> io::Result<Vec<(PathBuf, PathBuf)>> {
    let is_veiled =
        |file: &Path| layout.mounts.iter().any(|(path, mount)| mount.hides() && file.starts_with(path));
    let mut additions: BTreeMap<PathBuf, Vec<u8>> = BTreeMap::new();
    // git only warns of a folder, and would refuse `':!folder'` for one that is ignored.
    let hidden = layout.mounts.iter().filter(|(_, mount)| *mount == Mount::HiddenFile);
    for (path, _) in hidden {
        let Some(repository) = path.parent().and_then(Repository::around) else { continue };
        let lines = additions.entry(repository.common.join("info/exclude")).or_default();
        lines.extend(path.strip_prefix(repository.top()).into_iter().flat_map(pattern));
    }
    let mut overlays = Vec::new();
    for (file, lines) in additions.into_iter().filter(|(file, _)| !is_veiled(file)) {
        let Some(text) = read(&file) else { continue };
        let copy = folder.join(overlays.len().to_string());
        fs::write(&copy, [&text[..], &lines, b"\n"].concat())?;
        overlays.push((copy, file));
    }
    Ok(overlays)
}
