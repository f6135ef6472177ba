//! File search against FFF: speed and memory in 500,000 files, and accuracy over a real tree.
//!
//! `SEARCH_TREE` and `SEARCH_SEED` choose another real tree and other queries.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;
use std::{env, fs};

use fastrand::Rng;
use serde_json::{Value, json};
use wishcraft::features::editor::file_search::{Boosts, Query};
use wishcraft::services::tree::{LiveTree, ScanLimits, Tree};

use crate::measure::{install_peer, report};
use crate::support::world::TOOLS;

const PEER: &str = "@ff-labs/fff-node@0.11.0";
const IS_TRIAL: bool = cfg!(debug_assertions);
const FILES: usize = if IS_TRIAL { 2_000 } else { 500_000 };
const ROUNDS: usize = if IS_TRIAL { 1 } else { 3 };
const QUERIES_OF_A_KIND: usize = if IS_TRIAL { 2 } else { 100 };
const KINDS: [&str; 6] = ["name", "stem", "prefix", "folder and name", "abbreviation", "typo"];
const HARD_QUERIES: [&str; 8] =
    ["e", "in", "ts", "index", "src/", "srcindexjs", "zqxjkv", "test types index"];

/// FFF is spared its index of contents, which a search for names has no use for.
const PEER_SCRIPT: &str = r#"
import { FileFinder } from "@ff-labs/fff-node";
const [basePath, queries] = [process.argv[1], JSON.parse(process.argv[2])];
const [before, started] = [process.memoryUsage.rss(), performance.now()];
const finder = FileFinder.create({ basePath, disableMmapCache: true, disableContentIndexing: true }).value;
while (finder.isScanning()) await new Promise((resolve) => setTimeout(resolve, 2));
const scan = performance.now() - started;
await finder.waitForIndexReady(60000);
const answers = queries.map((query) => {
  const started = performance.now();
  const top = finder.fileSearch(query, { pageSize: 20 }).value.items[0]?.relativePath ?? "";
  return { top, ms: performance.now() - started };
});
console.log(JSON.stringify({ scan, answers, bytes: process.memoryUsage.rss() - before }));
finder.destroy();
"#;

pub const PARTS: crate::Parts = &[("accuracy", accuracy), ("speed", speed)];

/// Our side of a contest runs in a process of its own, as the peer's does.
pub fn answer_as_contestant() -> bool {
    let [_, role, root, queries] = &env::args().collect::<Vec<_>>()[..] else { return false };
    if role == "--contestant" {
        println!("{}", ours(Path::new(root), &serde_json::from_str::<Vec<String>>(queries).unwrap()));
    }
    role == "--contestant"
}

fn real_tree() -> (Vec<String>, Rng) {
    let files = files_of(&env::var_os("SEARCH_TREE").map_or_else(|| TOOLS.to_path_buf(), PathBuf::from));
    (files, Rng::with_seed(env::var("SEARCH_SEED").map_or(2027, |seed| seed.parse().unwrap())))
}

/// Both would skip hidden files or `node_modules` by rules of their own, so those are left out or renamed.
fn files_of(root: &Path) -> Vec<String> {
    let mut files = Vec::new();
    let tree = Tree::scan(root, ScanLimits { obeys_ignore_files: false, ..ScanLimits::PROJECT });
    tree.top.each_folder(&mut PathBuf::new(), &mut |path, folder| {
        let entries = folder.entries().filter(|entry| entry.folder().is_none());
        files.extend(
            entries
                .map(|entry| path.join(entry.name()).display().to_string().replace("node_modules", "deps")),
        );
    });
    files.retain(|file| file.is_ascii() && !file.starts_with('.') && !file.contains("/."));
    files.truncate(FILES);
    files
}

/// Empty files in no repository, so that neither contestant is busy with git's status.
fn plant(files: &[String]) -> tempfile::TempDir {
    let root = tempfile::Builder::new().prefix("search").tempdir().unwrap();
    for file in files.iter().map(|file| root.path().join(file)) {
        if fs::File::create(&file).is_err() {
            fs::create_dir_all(file.parent().unwrap()).and_then(|()| fs::File::create(&file)).unwrap();
        }
    }
    rustix::fs::sync();
    root
}

fn ours(root: &Path, queries: &[String]) -> Value {
    let resident = || {
        let mut ps = Command::new("ps");
        let output = ps.args(["-o", "rss=", "-p", &std::process::id().to_string()]).output().unwrap();
        1024 * String::from_utf8_lossy(&output.stdout).trim().parse::<u64>().unwrap()
    };
    let (before, started) = (resident(), Instant::now());
    let mut live = LiveTree::new(Tree::scan(root, ScanLimits::PROJECT));
    let scan = started.elapsed().as_secs_f64() * 1e3;
    while live.check_some() {}
    let answer = |query: &String| {
        let started = Instant::now();
        let hits = Query::new(query).rank(&live.current().top, &Boosts::default(), 20);
        json!({ "top": hits.first().map_or("", |hit| &hit.path), "ms": started.elapsed().as_secs_f64() * 1e3 })
    };
    let answers: Vec<Value> = queries.iter().map(answer).collect();
    json!({ "scan": scan, "answers": answers, "bytes": resident() - before })
}

/// Our report and the peer's, each from a process of its own.
fn contest(root: &Path, queries: &[&str]) -> [Value; 2] {
    let (mut ours, mut theirs) = (Command::new(env::current_exe().unwrap()), Command::new("node"));
    ours.arg("--contestant");
    theirs.current_dir(install_peer(PEER)).args(["--input-type=module", "-e", PEER_SCRIPT]);
    [ours, theirs].map(|mut command| {
        let output = command.arg(root).arg(json!(queries).to_string()).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        serde_json::from_slice(&output.stdout).unwrap()
    })
}

struct Case<'a> {
    kind: &'static str,
    query: String,
    file: &'a str,
}

/// The folder that holds a file, its name, and its name up to the first dot.
fn parts(path: &str) -> [&str; 3] {
    let mut names = path.rsplit('/');
    let name = names.next().unwrap();
    [names.next().unwrap_or_default(), name, name.split('.').next().unwrap()]
}

fn words(stem: &str) -> Vec<String> {
    let mut spaced = String::new();
    for c in stem.chars() {
        if c.is_uppercase() && spaced.ends_with(char::is_lowercase) {
            spaced.push(' ');
        }
        spaced.push(c);
    }
    spaced.split([' ', '-', '_']).filter(|word| !word.is_empty()).map(str::to_lowercase).collect()
}

impl<'a> Case<'a> {
    fn new(kind: &'static str, file: &'a str, random: &mut Rng) -> Option<Self> {
        let [folder, name, stem] = parts(file);
        let query = match kind {
            "name" => name.into(),
            "stem" => stem.to_lowercase(),
            "prefix" if stem.len() >= 6 => stem[..stem.len() * random.usize(60..90) / 100].to_lowercase(),
            "folder and name" if !folder.is_empty() => {
                format!("{folder}{}{stem}", random.choice(['/', ' '])?)
            }
            "abbreviation" if words(stem).len() > 1 => {
                let (keeps_consonants, length) = (random.bool(), random.usize(2..=4));
                let shorten = |word: &String| -> String {
                    let letters = word.char_indices();
                    let kept = letters.filter(|&(at, c)| {
                        if keeps_consonants { at == 0 || !"aeiou".contains(c) } else { at < length }
                    });
                    kept.map(|(_, c)| c).collect()
                };
                words(stem).iter().map(shorten).collect()
            }
            "typo" if stem.len() >= 5 => {
                let (mut typed, at) =
                    (Vec::from(if random.bool() { name } else { stem }), random.usize(..stem.len() - 1));
                match random.u8(..4) {
                    0 => typed.swap(at, at + 1),
                    1 => typed[at] = random.lowercase() as u8,
                    2 => typed.insert(at, random.lowercase() as u8),
                    _ => drop(typed.remove(at)),
                }
                String::from_utf8(typed).ok()?
            }
            _ => return None,
        };
        Some(Self { kind, query, file })
    }

    /// Many files share a name. Any of them is right if the query could not have told it from the one meant.
    fn accepts(&self, top: &str) -> bool {
        let ([folder, name, stem], found) = (parts(self.file), parts(top));
        match self.kind {
            "name" => found[1] == name,
            "folder and name" => found[0] == folder && found[2] == stem,
            _ => found[2].eq_ignore_ascii_case(stem),
        }
    }
}

fn cases<'a>(files: &'a [String], of_a_kind: usize, random: &mut Rng) -> Vec<Case<'a>> {
    let mut draw = |kind| loop {
        if let Some(case) = Case::new(kind, &files[random.usize(..files.len())], random) {
            return case;
        }
    };
    KINDS.iter().flat_map(|kind| std::iter::repeat_n(*kind, of_a_kind)).map(&mut draw).collect()
}

fn accuracy() {
    let (files, random) = &mut real_tree();
    let (root, cases) = (plant(files), cases(files, QUERIES_OF_A_KIND, random));
    // Outside a repository FFF may skip folders by their names, and miss a file for that alone.
    assert!(Command::new("git").args(["init", "-q"]).arg(root.path()).status().unwrap().success());
    let reports = contest(root.path(), &cases.iter().map(|case| &*case.query).collect::<Vec<_>>());
    let right = |kind: Option<&str>| {
        reports.each_ref().map(|report| {
            let answers = cases.iter().zip(report["answers"].as_array().unwrap());
            let of_kind = answers.filter(|(case, _)| kind.is_none_or(|kind| kind == case.kind));
            of_kind.filter(|(case, answer)| case.accepts(answer["top"].as_str().unwrap())).count()
        })
    };
    println!("     first result right, in a real tree of {} files", files.len());
    for kind in KINDS {
        let [ours, theirs] = right(Some(kind));
        println!("     {:<44}{ours}; FFF {theirs}", format!("{kind}, of {QUERIES_OF_A_KIND}"));
    }
    let [ours, theirs] = right(None);
    report(&format!("all, of {}", cases.len()), format!("{ours}; FFF {theirs}"), "as many", ours >= theirs);
}

/// The real tree over and over, with another word in most names of each copy.
fn multiply(real: &[String], random: &mut Rng) -> Vec<String> {
    let copies = (0..).flat_map(|copy| real.iter().map(move |file| (copy, file)));
    let vary = |(copy, file): (usize, &String)| {
        let word = words(parts(&real[random.usize(..real.len())])[2]).pop().unwrap_or_default();
        let (folder, name) = file.split_at(file.rfind('/').map_or(0, |slash| slash + 1));
        let (stem, extension) = name.split_at(name.find('.').unwrap_or(name.len()));
        let word = if copy == 0 || random.u8(..4) == 0 { String::new() } else { format!("-{word}") };
        format!("part{copy}/{folder}{stem}{word}{extension}")
    };
    copies.take(FILES).map(vary).collect()
}

fn speed() {
    let (real, random) = &mut real_tree();
    let files = multiply(real, random);
    let (root, cases) = (plant(&files), cases(&files, QUERIES_OF_A_KIND.min(10), random));
    let queries: Vec<&str> = cases.iter().map(|case| &*case.query).chain(HARD_QUERIES).collect();
    let rounds: Vec<[Value; 2]> = (0..ROUNDS).map(|_| contest(root.path(), &queries)).collect();
    let sorted = |mut samples: Vec<f64>| {
        samples.sort_by(f64::total_cmp);
        samples
    };
    let [ours, theirs] = [0, 1].map(|who| {
        let median = |pointer: &str| {
            sorted(
                rounds.iter().map(|round| round[who].pointer(pointer).unwrap().as_f64().unwrap()).collect(),
            )[ROUNDS / 2]
        };
        let times = sorted((0..queries.len()).map(|query| median(&format!("/answers/{query}/ms"))).collect());
        [
            times[times.len() / 2],
            times[times.len() - 1],
            median("/scan"),
            median("/bytes") / f64::from(1 << 20),
        ]
    });
    let targets =
        [("median query, ms", 4.0), ("worst query, ms", 4.0), ("first scan, ms", 1.0), ("memory, MiB", 3.0)];
    for ((what, target), (ours, theirs)) in targets.into_iter().zip(ours.into_iter().zip(theirs)) {
        let ratio = theirs / ours;
        let figure = format!("{ours:.1}; FFF {theirs:.1}: {ratio:.1}x");
        report(&format!("{FILES} files, {what}"), figure, &format!("{target}x"), ratio >= target);
    }
}
