//! Where charts are. Nothing here reads one.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use serde::Serialize;

use super::preflight::unknown;
use crate::base::paths;

/// The kinds of file, in the order that settles a shared name.
const ENDINGS: [&str; 4] = ["chart.yaml", "chart.yml", "chart.json", "chart.ts"];
const DEEPEST: usize = 4;

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ChartFile {
    pub name: String,
    pub path: PathBuf,
    /// It is not one of the user's own, so it runs only in a trusted project.
    pub needs_trust: bool,
}

impl ChartFile {
    fn at(path: PathBuf, name: String, agent: &Path) -> Self {
        let [project, _, own] = folders(Path::new(""), agent);
        let real = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.into());
        let folder = real(path.parent().unwrap_or(&project));
        // A run's workspace holds whatever its agents wrote.
        let is_own = folder.strip_prefix(real(&own)).is_ok_and(|rest| !rest.starts_with("runs"));
        Self { name, path, needs_trust: !is_own }
    }

    /// The folder of a `name/chart.ts`, which may also hold `agents` and `extensions`.
    pub fn bundle(&self) -> Option<&Path> {
        self.path.parent().filter(|_| ENDINGS.iter().any(|ending| self.path.ends_with(ending)))
    }

    pub fn from_path(path: &Path, agent: &Path) -> Self {
        let is_bundle = ENDINGS.iter().any(|ending| path.ends_with(ending));
        let named = if is_bundle { path.parent().unwrap_or(path) } else { path };
        let name = named.file_name().unwrap_or_default().to_string_lossy();
        Self::at(path.into(), name.split('.').next().unwrap_or_default().into(), agent)
    }
}

/// The first that has a name wins.
pub fn folders(project: &Path, agent: &Path) -> [PathBuf; 3] {
    [project.join(".pi/hypercharts"), project.join(".hypercharts"), agent.join("hypercharts")]
}

pub fn list(project: &Path, agent: &Path) -> Vec<ChartFile> {
    let mut found = Vec::new();
    folders(project, agent).iter().for_each(|folder| gather(folder, "", &mut found));
    found.sort_by(|a, b| a.0.cmp(&b.0));
    found.dedup_by(|later, first| later.0 == first.0);
    found.into_iter().map(|(name, path)| ChartFile::at(path, name, agent)).collect()
}

fn in_bundle(folder: &Path) -> Option<PathBuf> {
    ENDINGS.iter().map(|ending| folder.join(ending)).find(|file| file.is_file())
}

fn gather(folder: &Path, prefix: &str, found: &mut Vec<(String, PathBuf)>) {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let (path, Ok(name)) = (entry.path(), entry.file_name().into_string()) else { continue };
        if name.starts_with('.') || matches!(name.as_str(), "runs" | "node_modules") {
            continue;
        } else if !path.is_dir() {
            let mut endings = ENDINGS.iter().enumerate();
            let stem = endings
                .find_map(|(rank, ending)| Some((rank, name.strip_suffix(ending)?.strip_suffix('.')?)));
            files.extend(stem.map(|(rank, stem)| (rank, format!("{prefix}{stem}"), path)));
        } else if let Some(file) = in_bundle(&path) {
            found.push((format!("{prefix}{name}"), file));
        } else if prefix.matches('/').count() < DEEPEST {
            gather(&path, &format!("{prefix}{name}/"), found);
        }
    }
    files.sort();
    found.extend(files.into_iter().map(|(_, name, path)| (name, path)));
}

/// `wanted` is a chart's name, or the path of its file or bundle.
pub fn resolve(wanted: &str, project: &Path, agent: &Path) -> Result<ChartFile> {
    let charts = list(project, agent);
    if let Some(chart) = charts.iter().find(|chart| chart.name == wanted) {
        return Ok(chart.clone());
    }
    let in_folders = folders(project, agent).into_iter().flat_map(|folder| {
        [wanted.to_owned(), format!("{wanted}.ts")].map(|name| paths::locate(&folder, &name))
    });
    let mut places = in_folders.filter(|_| !wanted.starts_with('.')).chain([paths::locate(project, wanted)]);
    if let Some(path) = places.find_map(|place| if place.is_file() { Some(place) } else { in_bundle(&place) })
    {
        return Ok(ChartFile::from_path(&path, agent));
    }
    let mut misnamed = folders(project, agent)
        .into_iter()
        .flat_map(|folder| ["yaml", "yml"].map(|ending| folder.join(format!("{wanted}.{ending}"))));
    match misnamed.find(|file| file.is_file()) {
        Some(file) => {
            bail!("there is no chart `{wanted}`; rename {} to end in .chart.yaml", paths::display(&file))
        }
        None if charts.is_empty() => {
            bail!("there is no chart `{wanted}`; charts go in .pi/hypercharts, as name.chart.yaml")
        }
        None => bail!("{}", unknown("chart", wanted, charts.iter().map(|chart| &chart.name))),
    }
}
