//! Which live session `-c` or `--session` means, so that its conversation never gets a second writer.

use std::fs;
use std::path::Path;
use std::time::{Duration, SystemTime};

use super::{Arrival, Record};
use crate::base::{links, paths};
use crate::pi::args::{Args, Wanted};
use crate::services::session_files;

/// The session that has this conversation open. A detached one comes first.
pub fn holder<'a>(records: &'a [Record], conversation: &Path) -> Option<&'a Record> {
    let wanted = links::resolve(conversation);
    let has_it =
        |record: &&Record| record.session_file.as_deref().is_some_and(|file| links::resolve(file) == wanted);
    records.iter().filter(has_it).min_by_key(|record| record.attached)
}

/// The session that has the conversation which pi would open in `cwd`, where that can be told without pi.
pub fn continued<'a>(records: &'a [Record], args: &Args, agent_dir: &Path, cwd: &Path) -> Option<&'a Record> {
    let is_in_reach = |record: &&Record| {
        let folder = record.session_file.as_deref().and_then(Path::parent);
        let chosen = args.value_of("--session-dir").map(|folder| paths::anchor(cwd, folder));
        record.agent_dir == agent_dir && chosen.is_none_or(|chosen| folder == Some(&chosen))
    };
    let known = records.iter().filter(is_in_reach);
    match args.wanted()? {
        Wanted::Latest => latest(known.filter(|record| record.cwd == cwd)),
        Wanted::File(file) => holder(records, &paths::anchor(cwd, file)),
        Wanted::IdStart(start) => {
            known.filter(|record| record.session_id.starts_with(start)).find(|record| {
                // Ids start with the time, so a short start fits several conversations, and then pi chooses.
                let files =
                    record.session_file.as_deref().and_then(Path::parent).map(session_files::newest_first);
                let is_rival = |file: &Path| {
                    Some(file) != record.session_file.as_deref()
                        && file.to_string_lossy().contains(&format!("Z_{start}"))
                };
                !files.iter().flatten().any(|(_, file)| is_rival(file))
            })
        }
        Wanted::Id(id) => known.filter(|record| record.cwd == cwd).find(|record| record.session_id == id),
        Wanted::Picked => None,
    }
}

/// As pi does, it takes the conversation that was written last. One with no file yet counts from its last change.
fn latest<'a>(here: impl Iterator<Item = &'a Record>) -> Option<&'a Record> {
    let time = |record: &Record| {
        let modified = fs::metadata(record.session_file.as_ref()?).and_then(|meta| meta.modified());
        modified.ok().or(Some(
            SystemTime::UNIX_EPOCH + Duration::from_millis(record.since.as_millisecond().unsigned_abs()),
        )
        .filter(|_| !record.attached))
    };
    let (time, record) = here
        .filter_map(|record| Some((time(record)?, record)))
        .max_by_key(|(time, record)| (*time, !record.attached))?;
    let newest = session_files::newest_first(record.session_file.as_ref()?.parent()?).into_iter().next();
    newest.is_none_or(|(other, file)| other <= time || Some(file) == record.session_file).then_some(record)
}

/// What becomes of the rest of the command line when it leads to a session that is already running.
pub fn arrival(record: &Record, args: &Args) -> Arrival {
    let is_new = |(_, hash): &(String, u32)| !record.options.contains(hash);
    let unused: Vec<String> = args.option_hashes().into_iter().filter(is_new).map(|(name, _)| name).collect();
    let warning = (!unused.is_empty()).then(|| {
        let unused = unused.join(", ");
        format!("This conversation was still running, so {unused} did not apply. To change that, quit and start again.")
    });
    // A prompt must not run under other rules than were asked for, or without its files.
    if warning.is_some() || args.messages.iter().any(|message| message.starts_with('@')) {
        return Arrival { prompts: Vec::new(), text: args.messages.join(" "), warning };
    }
    Arrival { prompts: args.messages.clone(), ..Arrival::default() }
}
