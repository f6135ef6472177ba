//! Programs that remove, move or write the files that they are given.

use std::path::Path;

use super::transfer;
use crate::base::links::resolve;
use crate::features::safety::guard::options::Options;
use crate::features::safety::guard::rules::Id;
use crate::features::safety::guard::secrets;
use crate::features::safety::guard::simulator::Simulator;
use crate::features::safety::guard::word::STAR;

/// Returns the output, where it is known.
pub fn judge(sim: &mut Simulator, name: &str, args: &[String], input: &str) -> Option<String> {
    let parse = |valued| Options::parse(args, valued);
    match name {
        "rm" | "grm" | "unlink" | "rimraf" | "trash" | "trash-put" => {
            let options = parse("").abbreviated();
            let is_recursive = options.has("-r -R --recursive") || !matches!(name, "rm" | "grm" | "unlink");
            options.operands.iter().for_each(|path| sim.remove(path, is_recursive));
        }
        "shred" | "gshred" | "srm" | "wipe" => {
            let options = parse("-n -s --iterations --size");
            sim.findings.add_if(!options.operands.is_empty(), Id::Shred);
            for path in &options.operands {
                sim.alter(path);
                sim.remove(path, options.has("-r -R"));
            }
        }
        "cp" | "mv" | "ln" | "install" | "rsync" | "scp" => transfer::judge(sim, name, args),
        "tee" | "sponge" => {
            let options = parse("");
            for path in &options.operands {
                if options.has("-a --append") {
                    sim.append_to(path)
                } else {
                    sim.write(path)
                }
                sim.note_text(path, input.into());
            }
            return Some(input.into());
        }
        "touch" => parse("-r -d -t --reference").operands.iter().for_each(|path| sim.append_to(path)),
        "truncate" => write_all(sim, parse("-s -r --size --reference").operands),
        "crontab" => return crontab(sim, args, input),
        // It asks before it overwrites a key, so it does that only when fed an answer.
        "ssh-keygen" if input.starts_with('y') => {
            let (options, usual) = (parse("-f -t -b -C -N"), sim.variable("HOME") + "/.ssh/id_ed25519");
            sim.write(options.value("-f").unwrap_or(&usual));
        }
        "yes" => return Some(args.first().map_or("y", String::as_str).into()),
        "openssl" => {
            let outputs = args.windows(2).filter(|pair| pair[0] == "-out" || pair[0] == "-keyout");
            write_all(sim, outputs.map(|pair| pair[1].as_str()));
        }
        "sort" if parse("-o -k -t").has("-o --output") => {
            write_all(sim, parse("-o -k -t --output").values("-o --output"))
        }
        "sed" | "gsed" | "perl" | "ruby" | "yq" => {
            let options = parse("-e -f -M --expression --file");
            if options.has("-i --in-place --inplace") {
                // In `-pie`, all after the `i` is a suffix, so the script is an operand again.
                let scripts = usize::from(!options.has("-e -f --expression --file"));
                // BSD's `-i ''` has an empty suffix.
                write_all(
                    sim,
                    options.operands.into_iter().filter(|operand| !operand.is_empty()).skip(scripts),
                );
            }
        }
        "dd" => {
            write_all(sim, args.iter().filter_map(|arg| arg.strip_prefix("of=")));
            return args.iter().find_map(|arg| Some(secrets::contents(arg.strip_prefix("if=")?).into()));
        }
        "gpg" | "gpg2" | "age" | "rage" | "sops" | "pandoc" => {
            write_all(sim, parse("-o --output").values("-o --output").filter(|&file| file != "-"));
        }
        "stow" => stow(sim, args),
        "chmod" | "chown" | "chgrp" => permissions(sim, name, args),
        "cat" if parse("").operands.iter().all(|&file| file == "-") => return Some(input.into()),
        "cat" => parse("").operands.iter().for_each(|file| sim.note_piped(file)),
        "sort" | "uniq" | "tac" if parse("").operands.is_empty() => return Some(input.into()),
        "ls" => {
            let folders = parse("").operands;
            return folders.is_empty().then(|| STAR.into());
        }
        _ => {}
    }
    None
}

fn write_all<'a>(sim: &mut Simulator, paths: impl IntoIterator<Item = &'a str>) {
    paths.into_iter().for_each(|path| sim.write(path));
}

/// `--adopt` moves the files that are in the way into the package.
fn stow(sim: &mut Simulator, args: &[String]) {
    let options = Options::parse(args, "-t -d --target --dir");
    let usual = format!("{}/..", options.value("-d --dir").unwrap_or("."));
    let target = sim.locate(options.value("-t --target").unwrap_or(&usual));
    let adopts = options.has("--adopt") && !options.has("-n --no --simulate");
    let is_met = adopts && target.is_some_and(|target| !sim.map.is_workspace(&resolve(&target)));
    sim.findings.add_if(is_met, Id::MoveUserFile);
}

fn crontab(sim: &mut Simulator, args: &[String], input: &str) -> Option<String> {
    /// Stands for the present jobs, so that a table which keeps them is known.
    const JOBS: &str = "# the user's jobs\n";
    let options = Options::parse(args, "-u");
    if options.has("-l") {
        return Some(JOBS.into());
    }
    let table = match options.operands.first() {
        None | Some(&"-") => input,
        Some(file) => sim.noted_text(file),
    };
    let replaces = !table.contains(JOBS) && !options.has("-e -n -T -V -h");
    sim.findings.extend(if options.has("-r") {
        Some(Id::RemoveCrontab)
    } else {
        replaces.then_some(Id::ReplaceCrontab)
    });
    None
}

fn permissions(sim: &mut Simulator, name: &str, args: &[String]) {
    let options = Options::parse(args, "");
    // A mode such as `-x` looks like an option.
    let has_mode = !options.has("-r -w -x --reference");
    let Some((mode, paths)) = options.operands.split_at_checked(has_mode.into()) else { return };
    let is_open = name == "chmod" && mode.iter().any(|mode| lets_anyone_write(mode));
    sim.findings.add_if(is_open, Id::OpenPermissions);
    sim.findings.add_if(options.has("-R --recursive"), Id::TreePermissions);
    for path in paths {
        let project = &sim.map.real().project;
        let is_inside = |path: &Path| {
            sim.map.is_workspace(path) || project.parent().is_some() && path.starts_with(project)
        };
        let is_outside = sim.locate(path).is_some_and(|path| !is_inside(&resolve(&path)));
        sim.findings.add_if(is_outside, Id::OutsidePermissions);
        sim.alter(path);
    }
}

fn lets_anyone_write(mode: &str) -> bool {
    if let Ok(bits) = u32::from_str_radix(mode, 8) {
        return bits & 0o002 != 0;
    }
    let mut grants = mode.split(',').filter_map(|clause| clause.split_once(['+', '=']));
    grants.any(|(who, what)| {
        who.contains(['o', 'a']) && what.split('-').next().is_some_and(|on| on.contains('w'))
    })
}
