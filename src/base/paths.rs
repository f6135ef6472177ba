//! Where things live on disk.

use std::env;
use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::{Component, Path, PathBuf};

use directories::ProjectDirs;
use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};
use unicode_normalization::UnicodeNormalization;
use url::Url;

use super::text;

/// Below a project.
pub const TEAM_RUNS: &str = ".pi/agent-teams/runs";

/// The folders of one run, resolved once at start-up.
#[derive(Clone, Debug)]
pub struct Paths {
    /// pi's agent directory, which also holds our settings and the user's stores.
    pub agent: PathBuf,
    /// Files of ours that must outlast a run: the bridge and rescued drafts.
    pub data: PathBuf,
    /// Files that can always be rebuilt.
    pub cache: PathBuf,
}

impl Paths {
    /// `agent_dir` is the value of pi's `--agent-dir`, which outranks the environment.
    pub fn discover(agent_dir: Option<&Path>) -> Self {
        let agent = agent_dir
            .map(Path::to_path_buf)
            .or_else(|| env::var_os("PI_CODING_AGENT_DIR").filter(|dir| !dir.is_empty()).map(PathBuf::from))
            .map_or_else(|| home().join(".pi/agent"), |dir| expand_tilde(&dir));
        let agent = std::path::absolute(&agent).unwrap_or(agent);
        match ProjectDirs::from("", "", "wishcraft") {
            Some(dirs) => Self { data: dirs.data_dir().into(), cache: dirs.cache_dir().into(), agent },
            None => Self { data: agent.join("wishcraft/data"), cache: agent.join("wishcraft/cache"), agent },
        }
    }

    /// The private key under which secrets get their masks' tags.
    pub fn mask_key(&self) -> PathBuf {
        self.data.join("masks.key")
    }

    /// It holds copies of the user's files, secrets included.
    pub fn checkpoints(&self) -> PathBuf {
        self.data.join("checkpoints")
    }
}

/// Where live sessions are listed. The runtime folder would not do: it is removed when the user logs out.
pub fn live_sessions() -> PathBuf {
    let of = |dirs: ProjectDirs| dirs.state_dir().unwrap_or(dirs.data_local_dir()).join("sessions");
    ProjectDirs::from("", "", "wishcraft").map_or_else(|| home().join(".wishcraft/sessions"), of)
}

/// Whether `folder` is where a chart's actions work. It lies in the agent directory, but is theirs to write.
pub fn is_chart_workspace(agent: &Path, folder: &Path) -> bool {
    let below =
        folder.strip_prefix(agent.join("hypercharts/runs")).map(|rest| rest.iter().collect::<Vec<_>>());
    below.is_ok_and(|parts| parts.len() == 3 && parts[1] == "workspaces")
}

pub fn home() -> PathBuf {
    env::home_dir().unwrap_or_else(|| "/".into())
}

/// Whether a folder, with no links in its path, is the home directory or lies above it.
pub fn holds_home(folder: &Path) -> bool {
    home().canonicalize().unwrap_or_else(|_| home()).starts_with(folder)
}

/// With their links resolved.
pub fn temporary_folders() -> Vec<PathBuf> {
    let usual = ["/tmp", "/var/tmp", "/dev/shm"].map(PathBuf::from);
    usual.into_iter().chain([env::temp_dir()]).map(|folder| super::links::resolve(&folder)).collect()
}

pub fn expand_tilde(path: &Path) -> PathBuf {
    path.strip_prefix("~").map_or_else(|_| path.into(), |rest| home().join(rest))
}

/// The absolute path of `path`. As in pi, `..` undoes the name before it, even that of a link.
pub fn anchor(cwd: &Path, path: &str) -> PathBuf {
    normalize(&from_url(path).unwrap_or_else(|| cwd.join(expand_tilde(Path::new(path)))))
}

/// `path` without `.` and `..`, whatever links there are.
pub fn normalize(path: &Path) -> PathBuf {
    path.components().fold(PathBuf::new(), |mut place, part| {
        match part {
            Component::ParentDir => drop(place.pop()),
            _ => place.push(part),
        }
        place
    })
}

/// The file that a tool's `path` names. Where there is none, it is the first of its other [`spellings`].
pub fn locate(cwd: &Path, path: &str) -> PathBuf {
    spellings(cwd, path).next().unwrap_or_else(|| anchor(cwd, path))
}

/// What exists of `path`, of the other spellings that pi's tools try, and of it without the `@` of a mention.
pub fn spellings(cwd: &Path, path: &str) -> impl Iterator<Item = PathBuf> {
    let is_space = |c| matches!(c, '\u{a0}' | '\u{2000}'..='\u{200a}' | '\u{202f}' | '\u{205f}' | '\u{3000}');
    let path = from_url(path).map_or(path.into(), |path| path.to_string_lossy().into_owned());
    let respelled = [path.clone(), path.replace(is_space, " ")].into_iter().flat_map(|path| {
        let (decomposed, curled) =
            (path.nfd().collect::<String>(), |path: &str| path.replace('\'', "\u{2019}"));
        [path.clone(), narrowed(&path), decomposed.clone(), curled(&path), curled(&decomposed)]
    });
    let places = respelled.chain(path.strip_prefix('@').map(String::from)).map(|path| anchor(cwd, &path));
    places.filter(|place| place.symlink_metadata().is_ok())
}

/// With the narrow space that macOS puts in the times of its screenshots.
fn narrowed(text: &str) -> String {
    let is_before_time = |at: usize| {
        text.get(at..at + 4)
            .is_some_and(|rest| [" am.", " pm."].iter().any(|time| time.eq_ignore_ascii_case(rest)))
    };
    text.char_indices().map(|(at, c)| if is_before_time(at) { '\u{202f}' } else { c }).collect()
}

/// Reads it as Node does, so that both mean the same file. The `url` crate does not let `..` undo a name like `C:`.
pub fn from_url(url: &str) -> Option<PathBuf> {
    let url = url.starts_with("file://").then(|| Url::parse(url).ok())??;
    Some(OsString::from_vec(percent_decode_str(url.path()).collect()).into())
}

pub fn to_url(path: &Path) -> String {
    // `Url` leaves these, which stricter parsers and OSC 7 do not take.
    const ALSO_ESCAPED: &AsciiSet = &CONTROLS.add(b'[').add(b']').add(b'|').add(b'^').add(b';');
    let url = Url::from_file_path(Path::new("/").join(path)).expect("the path is absolute");
    utf8_percent_encode(url.as_str(), ALSO_ESCAPED).to_string()
}

/// A path as people write it: printable, with `~` for the home directory.
pub fn display(path: &Path) -> String {
    let home = home();
    let shown = match path.strip_prefix(&home) {
        Ok(_) if home == Path::new("/") => path.display().to_string(),
        Ok(rest) if rest.as_os_str().is_empty() => "~".into(),
        Ok(rest) => format!("~/{}", rest.display()),
        Err(_) => path.display().to_string(),
    };
    text::printable(&shown).into_owned()
}
