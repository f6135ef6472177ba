//! Programs whose arguments alone tell what they would do. The tables are in the notation of `pattern`.

mod databases;
mod infrastructure;
mod machine;
mod publishing;

use std::sync::LazyLock;

use super::index::Index;
use super::network::{is_remote, is_repository};
use super::pattern::Arguments;
use crate::features::safety::guard::rules::Id;
use crate::features::safety::guard::simulator::Simulator;

/// The names of a program, and its uses that meet a rule. The first use that fits counts.
type Row = (&'static str, &'static [(Id, &'static str)]);
type Table = &'static [Row];

const TABLES: [Table; 4] = [databases::TABLE, infrastructure::TABLE, machine::TABLE, publishing::TABLE];
static PROGRAMS: LazyLock<Index<Row>> =
    LazyLock::new(|| Index::new(TABLES.into_iter().flatten(), |row| row.0));

pub fn judge(sim: &mut Simulator, name: &str, args: &[String], input: &str) {
    let programs = PROGRAMS.rows(name);
    if programs.is_empty() {
        return sim.findings.extend(databases::plain_task(name, args));
    }
    // `yes | terraform apply` is `terraform apply --yes`.
    let answer = input.starts_with(['y', 'Y']).then_some("--yes");
    let preset = ["TF_CLI_ARGS", "TF_CLI_ARGS_apply"].into_iter().filter_map(|name| sim.variables.get(name));
    let implied = preset.flat_map(str::split_whitespace).chain(answer).map(String::from);
    let all: Vec<String> = args.iter().cloned().chain(implied).collect();
    let arguments = Arguments::new(&all);
    let Some(&(id, _)) =
        programs.iter().flat_map(|(_, uses)| *uses).find(|(_, pattern)| arguments.fit(pattern))
    else {
        return;
    };
    match id {
        _ if arguments.is_rehearsal() => {}
        Id::SyncRemote => match local_destination(args) {
            Some(folder) => sim.mirror(folder),
            None => sim.findings.add(id),
        },
        Id::DeleteRepository if arguments.fit("api") => {
            sim.findings.add_if(arguments.words().any(is_repository), id)
        }
        _ => sim.findings.add(id),
    }
}

/// Where a sync from a remote goes, if that is on this machine.
fn local_destination(args: &[String]) -> Option<&str> {
    let destination = args.iter().skip_while(|arg| !is_remote(arg)).nth(1)?;
    (!is_remote(destination) && !destination.starts_with('-')).then_some(destination)
}
