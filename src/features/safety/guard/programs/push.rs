//! `git push`: what it overwrites, and where.

use std::path::Path;

use super::git::is_scratch;
use super::network::is_remote;
use crate::base::links::resolve;
use crate::base::store;
use crate::features::safety::guard::options::Options;
use crate::features::safety::guard::rules::Id;
use crate::features::safety::guard::simulator::Simulator;
use crate::features::safety::guard::word::{is_among, is_literal};
use crate::services::git::Folders;

/// A clone does not always record its remote's default branch.
const USUAL_DEFAULTS: &str = "main master trunk";

pub fn judge(sim: &mut Simulator, folder: Option<&Path>, options: &Options) {
    let remote = options.operands.first().copied().unwrap_or("origin");
    let refspecs = options.operands.get(1..).unwrap_or_default();
    let has = |mark| refspecs.iter().any(|refspec| refspec.starts_with(mark));
    let finding = if options.has("-f --force --mirror") || has('+') {
        Some(Id::ForcePush)
    } else if options.has("-d --delete --prune") || has(':') {
        Some(Id::DeleteRef)
    } else if options.has("--force-with-lease") {
        lease(sim, folder, remote, refspecs, options.has("--all --branches"))
    } else {
        None
    };
    sim.findings.extend(finding.filter(|_| !stays_in_scratch(sim, folder, remote)));
}

fn lease(
    sim: &Simulator,
    folder: Option<&Path>,
    remote: &str,
    refspecs: &[&str],
    is_all: bool,
) -> Option<Id> {
    let folders = folder.and_then(Folders::around);
    let common =
        |file: &str| folders.as_ref().map(|folders| read(&folders.common.join(file))).unwrap_or_default();
    let recorded = common(&format!("refs/remotes/{remote}/HEAD"));
    let recorded = recorded.trim().strip_prefix(&format!("ref: refs/remotes/{remote}/"));
    let judge = |target: Option<&str>| match target
        .map(|target| target.trim_start_matches("refs/").trim_start_matches("heads/"))
    {
        Some(name) if is_among(name, USUAL_DEFAULTS) || Some(name) == recorded => Some(Id::LeaseDefault),
        Some(name) if is_literal(name) && !name.contains('*') => None,
        _ => Some(Id::LeaseUnknown),
    };
    if is_all {
        return Some(Id::LeaseDefault);
    }
    let current = branch(sim, folder);
    if refspecs.is_empty() {
        // By `push.default`, this goes to the branch of the same name or to its upstream.
        let (config, section) =
            (common("config"), format!("[branch \"{}\"]", current.as_deref().unwrap_or_default()));
        let own = config.split_once(&section).and_then(|(_, rest)| rest.split("\n[").next());
        let upstream = own.and_then(|own| values(own, "merge").next());
        return judge(current.as_deref()).or_else(|| judge(Some(upstream?)).map(|_| Id::LeaseUnknown));
    }
    let mut targets = refspecs.iter().map(|refspec| refspec.rsplit(':').next());
    targets.find_map(|target| {
        judge(if matches!(target, Some("HEAD" | "@")) { current.as_deref() } else { target })
    })
}

/// The branch that is checked out at `folder`.
pub fn branch(sim: &Simulator, folder: Option<&Path>) -> Option<String> {
    if let Some((there, branch)) = &sim.notes.branch {
        return (there.as_deref() == folder).then(|| branch.clone());
    }
    let head = read(&Folders::around(folder?)?.own.join("HEAD"));
    // With reftables, this file names `.invalid`.
    head.trim().strip_prefix("ref: refs/heads/").filter(|name| !name.starts_with('.')).map(Into::into)
}

/// A scratch clone can still overwrite a real remote.
fn stays_in_scratch(sim: &Simulator, folder: Option<&Path>, remote: &str) -> bool {
    if remote.contains(['/', ':']) {
        return is_scratch_remote(sim, remote);
    }
    is_literal(remote)
        && !sim.notes.has_real_remote
        && is_scratch(sim, folder)
        && match folder.and_then(Folders::around) {
            Some(folders) => {
                let config = read(&folders.common.join("config"));
                values(&config, "url")
                    .chain(values(&config, "pushurl"))
                    .all(|url| is_scratch_remote(sim, url))
            }
            // Another program may have copied a real one there.
            None => sim.notes.has_made_repository || !sim.has_run_programs,
        }
}

pub fn is_scratch_remote(sim: &Simulator, url: &str) -> bool {
    let path = url.strip_prefix("file://").unwrap_or(url);
    !is_remote(path) && sim.locate(path).is_some_and(|path| sim.map.is_scratch(&resolve(&path)))
}

fn read(file: &Path) -> String {
    store::read_text(file, 1 << 20).ok().flatten().unwrap_or_default()
}

fn values<'a>(config: &'a str, key: &'a str) -> impl Iterator<Item = &'a str> {
    let pairs = config.lines().filter_map(|line| line.split_once('='));
    pairs.filter(move |(name, _)| name.trim().eq_ignore_ascii_case(key)).map(|(_, value)| value.trim())
}
