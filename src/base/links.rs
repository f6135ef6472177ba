//! Where a path leads once its symbolic links are followed.
//!
//! Unlike for `canonicalize`, neither the path nor a link's target has to exist. The answer is the place that the
//! kernel would open, or would create if the missing folders were made first. So `..` after a link is the parent
//! of its target, and after a missing name it undoes that name. A loop ends at one of its links.

use std::path::{Component, Path, PathBuf};
use std::{env, fs, io};

use crate::sys;

/// Linux gives up after as many.
const MOST_LINKS: usize = 40;

pub fn resolve(path: &Path) -> PathBuf {
    trace(path).0
}

/// [`resolve`] for a path below `folder`, which is known to have no links.
pub fn resolve_below(folder: &Path, path: &Path) -> PathBuf {
    walk(folder.into(), path, &mut Vec::new())
}

/// [`resolve`], with each link that was followed.
pub fn trace(path: &Path) -> (PathBuf, Vec<PathBuf>) {
    let start = if path.is_absolute() { PathBuf::new() } else { env::current_dir().unwrap_or_default() };
    let mut links = Vec::new();
    (walk(start, path, &mut links), links)
}

/// Whether `place` is in `/proc` or `/dev`, whose links lead elsewhere for each process that asks.
pub fn is_per_process(place: &Path) -> bool {
    // By bytes, since the guard asks for every name of every path.
    let bytes = place.as_os_str().as_encoded_bytes();
    let is_in = |top: &[u8]| matches!(bytes.strip_prefix(top), Some([] | [b'/', ..]));
    is_in(b"/proc") || (is_in(b"/dev") && !is_in(b"/dev/shm"))
}

/// Short links can lead to a place whose own path is too long to look up. It may be a link to anywhere.
pub fn is_too_long(place: &Path) -> bool {
    place.as_os_str().len() >= libc::PATH_MAX as usize
}

fn walk(mut place: PathBuf, path: &Path, links: &mut Vec<PathBuf>) -> PathBuf {
    // How far `place` goes beyond what exists. There is nothing to look up out there.
    let mut missing = 0_usize;
    let mut parts = path.components();
    while let Some(part) = parts.next() {
        match part {
            Component::CurDir => {}
            Component::ParentDir => {
                place.pop();
                missing = missing.saturating_sub(1);
            }
            Component::Normal(name) if missing > 0 => {
                place.push(name);
                missing += 1;
            }
            Component::Normal(name) => {
                place.push(name);
                if is_too_long(&place) {
                    return place.join(parts.as_path());
                }
                // The caller asks about another process, so `/dev/stdout` is not ours to follow, unless the path
                // leaves again.
                let leaves = || {
                    place.as_os_str() == "/proc/self/root"
                        || parts.clone().any(|part| part == Component::ParentDir)
                };
                if is_per_process(&place) && !leaves() {
                    continue;
                }
                match fs::read_link(&place) {
                    Ok(target) if links.len() < MOST_LINKS => {
                        links.push(place.clone());
                        place.pop();
                        return walk(place, &target.join(parts.as_path()), links);
                    }
                    Err(error) if error.kind() == io::ErrorKind::InvalidInput => {}
                    _ => missing = 1,
                }
            }
            root => place.push(root),
        }
    }
    if sys::DISKS_IGNORE_CASE && !is_per_process(&place) { with_stored_case(place) } else { place }
}

/// For disks that ignore letter case, where one file has many spellings.
fn with_stored_case(place: PathBuf) -> PathBuf {
    let stored = |known: &Path| Some(known.canonicalize().ok()?.join(place.strip_prefix(known).ok()?));
    place.ancestors().find_map(stored).map_or(place, |path| path.components().collect())
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    #[test]
    fn what_the_kernel_cannot_open_has_an_answer_too() {
        let folder = tempfile::tempdir().unwrap();
        let top = folder.path().canonicalize().unwrap();
        for (name, target) in [("dangling", "a/b"), ("loop", "loop"), ("out", "/dev/stdout")] {
            symlink(target, top.join(name)).unwrap();
        }
        for (path, place) in [
            ("dangling/c", "a/b/c"),
            ("dangling/..", "a"),
            ("missing/../dangling", "a/b"),
            ("loop/x", "loop/x"),
            ("out", "/dev/stdout"),
            ("/dev/fd/1", "/dev/fd/1"),
            ("/proc/self/cwd/x", "/proc/self/cwd/x"),
        ] {
            assert_eq!(resolve(&top.join(path)), top.join(place), "{path}");
        }
        assert_eq!(trace(&top.join("dangling/c")).1, [top.join("dangling")]);
        assert_eq!(resolve("../x".as_ref()), env::current_dir().unwrap().with_file_name("x"));
    }

    #[test]
    #[cfg(target_os = "linux")]
    fn a_path_that_leaves_proc_or_dev_is_followed() {
        let folder = tempfile::tempdir_in("/dev/shm").unwrap();
        let link = folder.path().join("link");
        symlink("/nowhere", &link).unwrap();
        for way in ["", "/proc/self/root", "/dev/fd/../../.."] {
            assert_eq!(resolve(format!("{way}{}", link.display()).as_ref()), Path::new("/nowhere"), "{way}");
        }
        assert_eq!(resolve("/dev/fd/../../self/environ".as_ref()), Path::new("/proc/self/environ"));
    }

    #[test]
    fn a_way_through_a_place_too_deep_to_look_up_is_known_as_such() {
        let (folder, name) = (tempfile::tempdir().unwrap(), "n".repeat(250));
        let mut path = folder.path().to_path_buf();
        for _ in 0..17 {
            fs::create_dir(path.join(&name)).and_then(|()| symlink(&name, path.join("s"))).unwrap();
            path.push("s");
        }
        assert!(path.is_dir() && is_too_long(&resolve(&path.join("../".repeat(17)))));
    }

    proptest! {
        #![proptest_config(seeded(400))]

        #[test]
        fn it_leads_to_what_the_kernel_opens_or_creates(
            links in prop::collection::vec(("(d/)?[ab]", r"/?(\.\.|[abdx])(/(\.\.|[abdx])){0,2}"), 0..5),
            path in r"[abd](/(\.\.|\.|[abdx])){0,3}",
        ) {
            let folder = tempfile::tempdir().unwrap();
            // Deep enough that `..` seldom leaves it.
            let top = folder.path().join("1/2/3/4");
            fs::create_dir_all(top.join("d/d")).unwrap();
            for (name, target) in links {
                let target = target.strip_prefix('/').map_or(target.clone().into(), |rest| top.join(rest));
                let _ = symlink(target, top.join(name));
            }
            let path = top.join(path);
            let ours = resolve(&path);
            prop_assume!(ours.starts_with(folder.path().canonicalize().unwrap()));
            let _ = fs::File::create(&path);
            if let Ok(kernels) = path.canonicalize() {
                prop_assert_eq!(&ours, &kernels);
                prop_assert_eq!(resolve_below(&resolve(&top), path.strip_prefix(&top).unwrap()), kernels);
            }
        }
    }
}
