//! Where things live on disk.

use std::env;
use std::path::{Path, PathBuf};

use directories::ProjectDirs;

use super::text;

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
}

pub fn home() -> PathBuf {
    env::home_dir().unwrap_or_else(|| "/".into())
}

pub fn expand_tilde(path: &Path) -> PathBuf {
    path.strip_prefix("~").map_or_else(|_| path.into(), |rest| home().join(rest))
}

/// The file that a tool's `path` names.
pub fn locate(cwd: &Path, path: &str) -> PathBuf {
    cwd.join(expand_tilde(Path::new(path.strip_prefix('@').unwrap_or(path))))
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
