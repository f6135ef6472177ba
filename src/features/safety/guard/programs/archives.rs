//! Programs that pack files and unpack them.

use std::path::Path;

use crate::features::safety::guard::options::Options;
use crate::features::safety::guard::rules::Id;
use crate::features::safety::guard::simulator::Simulator;

pub fn judge(sim: &mut Simulator, name: &str, args: &[String]) {
    let parse = |valued| Options::parse(args, valued);
    match name {
        "tar" | "gtar" | "bsdtar" => tar(sim, args),
        "unzip" => {
            let options = parse("-d");
            if !options.has("-l -t -p -c -v -Z") {
                unpack(sim, options.value("-d").unwrap_or("."), options.has("-o"));
            }
        }
        "7z" | "7za" | "7zz" if args.first().is_some_and(|verb| verb == "x" || verb == "e") => {
            let folder = args.iter().find_map(|arg| arg.strip_prefix("-o")).unwrap_or(".");
            unpack(sim, folder, args.iter().any(|arg| arg == "-y" || arg == "-aoa"));
        }
        // These replace their input.
        "gzip" | "gunzip" | "pigz" | "unpigz" | "bzip2" | "bunzip2" | "pbzip2" | "xz" | "unxz" | "lzma"
        | "unlzma" | "lzip" | "compress" | "uncompress" => {
            let options = parse("-S -T -p -b --suffix --threads");
            if !options.has("-k -c -t -l --keep --stdout --to-stdout --test --list") {
                displace_all(sim, &options.operands);
            }
        }
        "zstd" | "unzstd" | "lz4" | "brotli" => {
            let options = parse("-o -q --output");
            options.values("-o --output").for_each(|file| sim.write(file));
            if options.has("--rm") {
                displace_all(sim, &options.operands);
            }
        }
        "zip" if parse("").has("-m --move") => {
            displace_all(sim, parse("-x -P").operands.get(1..).unwrap_or_default());
        }
        _ => {}
    }
}

fn displace_all(sim: &mut Simulator, paths: &[&str]) {
    paths.iter().filter(|&&path| path != "-").for_each(|path| sim.displace(path));
}

fn tar(sim: &mut Simulator, args: &[String]) {
    // The first options need no dash, and their values follow them all.
    let mut dashed = Vec::new();
    let mut rest = args.iter().cloned();
    if args.first().is_some_and(|first| !first.starts_with('-')) {
        for letter in rest.next().unwrap_or_default().chars() {
            dashed.push(format!("-{letter}"));
            dashed.extend("CfTX".contains(letter).then(|| rest.next()).flatten());
        }
    }
    dashed.extend(rest);
    let options = Options::parse(&dashed, "-C -f -T -X --directory --file --exclude");
    if options.has("-x --extract --get") && !options.has("-O --to-stdout") {
        let keeps = options.has("-k --keep-old-files --skip-old-files --backup --one-top-level");
        unpack(sim, options.value("-C --directory").unwrap_or("."), !keeps);
    } else if options.has("-c --create") {
        options.values("-f --file").filter(|&file| file != "-").for_each(|file| sim.write(file));
        if options.has("--remove-files") {
            displace_all(sim, &options.operands);
        }
    }
}

/// What an archive holds is not known, so it may replace any file in the folder.
fn unpack(sim: &mut Simulator, folder: &str, overwrites: bool) {
    sim.alter(folder);
    let is_at_risk = |folder: &Path| sim.map.holds_users_files(&sim.map.resolve(folder));
    let is_met = overwrites && sim.locate(folder).is_some_and(|folder| is_at_risk(&folder));
    sim.findings.add_if(is_met, Id::OverwriteUserFile);
}
