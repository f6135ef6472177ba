//! Programs that put files in another place.

use std::fs;
use std::path::Path;

use super::network::{RSYNC_VALUED, SCP_VALUED, is_remote};
use crate::base::links::resolve;
use crate::features::safety::guard::files::expand;
use crate::features::safety::guard::options::Options;
use crate::features::safety::guard::rules::Id;
use crate::features::safety::guard::simulator::Simulator;
use crate::features::safety::guard::word::{basename, is_literal};

const VALUED: &str = "-t -S -m -o -g --target-directory --suffix --mode --owner --group";
const DELETES: &str =
    "--delete --del --delete-before --delete-after --delete-during --delete-delay --delete-excluded";
const MOST_COMPARED: usize = 256;

pub fn judge(sim: &mut Simulator, name: &str, args: &[String]) {
    let options = Options::parse(
        args,
        match name {
            "rsync" => RSYNC_VALUED,
            "scp" => SCP_VALUED,
            _ => VALUED,
        },
    );
    let folder = options.value("-t --target-directory");
    let (destination, sources) = match (folder, &options.operands[..]) {
        (Some(folder), sources) => (folder, sources),
        (None, [sources @ .., destination]) if !sources.is_empty() => (*destination, sources),
        _ => return,
    };
    let is_rsync = name == "rsync";
    if is_rsync && options.has("-n --dry-run --list-only") {
        return;
    }
    if name == "mv" || options.has("--remove-source-files") {
        sources.iter().filter(|source| !is_remote(source)).for_each(|source| sim.displace(source));
    }
    let deletes = is_rsync && options.has(DELETES);
    if matches!(name, "rsync" | "scp") && is_remote(destination) {
        return sim.findings.add_if(deletes, Id::SyncRemote);
    }
    let keeps = match name {
        "ln" => !options.has("-f --force") || options.has("-b --backup"),
        "cp" | "mv" => options.has("-n -i -b --no-clobber --interactive --backup"),
        _ => options.has("-b --backup --ignore-existing"),
    };
    let is_folder = folder.is_some()
        || destination.ends_with('/')
        || sim.locate(destination).is_some_and(|path| path.is_dir());
    if is_folder {
        sim.alter(destination);
    }
    for source in sources {
        let inside = if is_rsync && source.ends_with('/') {
            ""
        } else {
            basename(source.rsplit(':').next().unwrap_or(source))
        };
        let within = format!("{destination}/{inside}");
        let target = if is_folder { &within } else { destination };
        if keeps || is_folder {
            sim.append_to(target);
        } else {
            sim.write(target);
        }
        if deletes {
            sim.mirror(&within);
        } else if is_folder && !keeps {
            sim.log_overwritten(target);
            let collides = collides(sim, source, destination, inside);
            sim.findings.add_if(collides, Id::OverwriteUserFile);
        }
    }
}

/// Whether `source`, put into `folder` as `name`, lands on a file of the user's.
fn collides(sim: &Simulator, source: &str, folder: &str, name: &str) -> bool {
    let Some(folder) = sim.locate(folder).map(|path| resolve(&path)) else { return false };
    if sim.map.is_workspace(&folder) {
        return false;
    }
    let is_pattern = !is_literal(name);
    let source = sim.locate(source).unwrap_or_default();
    let target = |source: &Path| match source.file_name() {
        Some(found) if is_pattern => folder.join(found),
        _ => folder.join(name),
    };
    let sources = if is_pattern { expand(&source) } else { vec![source] };
    let mut pending: Vec<_> = sources.into_iter().map(|source| (target(&source), source)).collect();
    for _ in 0..MOST_COMPARED {
        let Some((target, source)) = pending.pop() else { return false };
        let real = resolve(&target);
        if real.is_dir() {
            let entries = fs::read_dir(source).into_iter().flatten().flatten().take(MOST_COMPARED);
            pending.extend(entries.map(|entry| (target.join(entry.file_name()), entry.path())));
        } else if sim.map.control(&real).is_none() && sim.map.overwrites_users(&target, &real) {
            return true;
        }
    }
    // Too much to compare, so whose folder it is decides.
    sim.map.is_users(&folder.join(name))
}
