//! Programs that remove, move or write the files that they are given.

use std::path::Path;

use crate::features::guardrails::guard::options::Options;
use crate::features::guardrails::guard::places::resolve;
use crate::features::guardrails::guard::rules::Id;
use crate::features::guardrails::guard::secrets;
use crate::features::guardrails::guard::shell::Shell;
use crate::features::guardrails::guard::word::{BELOW, STAR, basename};

/// Returns the output, where it is known.
pub fn judge(shell: &mut Shell, name: &str, args: &[String], input: &str) -> Option<String> {
    let parse = |valued| Options::parse(args, valued);
    match name {
        "rm" | "grm" | "unlink" | "rimraf" | "trash" | "trash-put" => {
            let options = parse("");
            let is_recursive = options.has("-r -R --recursive") || !matches!(name, "rm" | "grm" | "unlink");
            options.operands.iter().for_each(|path| shell.remove(path, is_recursive));
        }
        "shred" => {
            for path in parse("-n -s --iterations --size").operands {
                shell.write(path);
                shell.remove(path, false);
            }
        }
        "cp" | "mv" | "ln" | "install" => {
            transfer(
                shell,
                name,
                &parse("-t -S -m -o -g --target-directory --suffix --mode --owner --group"),
            );
        }
        "rsync" => transfer(shell, name, &parse(super::network::RSYNC_VALUED)),
        "tee" => {
            write_all(shell, parse("").operands);
            return Some(input.into());
        }
        "touch" | "truncate" | "sponge" => write_all(shell, parse("-s -r -d -t --size --reference").operands),
        "sed" | "gsed" | "perl" | "ruby" | "yq" => {
            let options = parse("-e -f -M --expression --file");
            if options.has("-i --in-place --inplace") {
                // In `-pie`, all after the `i` is a suffix, so the script is an operand again.
                let scripts = usize::from(!options.has("-e -f --expression --file"));
                write_all(shell, options.operands.into_iter().skip(scripts));
            }
        }
        "dd" => {
            write_all(shell, args.iter().filter_map(|arg| arg.strip_prefix("of=")));
            return args.iter().find_map(|arg| Some(secrets::contents(arg.strip_prefix("if=")?).into()));
        }
        "curl" => write_all(shell, parse("-o --output -H -d -X").values("-o --output")),
        "wget" => write_all(shell, parse("-O -P").values("-O -P --output-document --directory-prefix")),
        "unzip" => write_all(shell, parse("-d").values("-d")),
        "tar" => {
            let options = parse("-C -f --directory --file");
            if options.has("-x --extract") || args.first().is_some_and(|letters| letters.starts_with('x')) {
                shell.alter(options.value("-C --directory").unwrap_or("."));
            }
        }
        "chmod" | "chown" | "chgrp" => permissions(shell, name, args),
        "cat" if parse("").operands.iter().all(|&file| file == "-") => return Some(input.into()),
        "sort" | "uniq" | "tac" if parse("").operands.is_empty() => return Some(input.into()),
        "ls" => {
            let folders = parse("").operands;
            return folders.is_empty().then(|| STAR.into());
        }
        _ => {}
    }
    None
}

fn write_all<'a>(shell: &mut Shell, paths: impl IntoIterator<Item = &'a str>) {
    paths.into_iter().for_each(|path| shell.write(path));
}

fn transfer(shell: &mut Shell, name: &str, options: &Options) {
    let is_rsync = name == "rsync";
    let folder = options.value("-t --target-directory");
    let (destination, sources) = match (folder, &options.operands[..]) {
        (Some(folder), sources) => (folder, sources),
        (None, [sources @ .., destination]) if !sources.is_empty() => (*destination, sources),
        _ => return,
    };
    if is_rsync && (options.has("-n --dry-run") || super::network::is_remote(destination)) {
        return;
    }
    let is_folder = folder.is_some()
        || destination.ends_with('/')
        || shell.locate(destination).is_some_and(|path| path.is_dir());
    if is_folder {
        shell.alter(destination)
    } else {
        shell.write(destination)
    }
    for source in sources {
        if is_folder {
            shell.write(&format!("{destination}/{}", basename(source)));
        }
        if name == "mv" {
            shell.displace(source);
        }
        if is_rsync && options.has("--delete --del --delete-before --delete-after --delete-during") {
            // How much goes depends on the source, so this is never taken for a wipe.
            let inside = if source.ends_with('/') { "" } else { basename(source) };
            shell.remove(&format!("{destination}/{inside}/{}", BELOW), true);
        }
    }
}

fn permissions(shell: &mut Shell, name: &str, args: &[String]) {
    let options = Options::parse(args, "");
    // A mode such as `-x` looks like an option.
    let has_mode = !options.has("-r -w -x --reference");
    let Some((mode, paths)) = options.operands.split_at_checked(has_mode.into()) else { return };
    let is_open = name == "chmod" && mode.iter().any(|mode| lets_anyone_write(mode));
    shell.findings.add_if(is_open || options.has("-R --recursive"), Id::Permissions);
    for path in paths {
        let project = &shell.map.real().project;
        let is_inside = |path: &Path| {
            shell.map.is_workspace(path) || project.parent().is_some() && path.starts_with(project)
        };
        let is_outside = shell.locate(path).is_some_and(|path| !is_inside(&resolve(&path)));
        shell.findings.add_if(is_outside, Id::Permissions);
        shell.alter(path);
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
