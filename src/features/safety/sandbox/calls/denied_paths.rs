//! Finding, in a command's output, the paths that it was refused. The kernel tells only the command.

const MOST_LINES: usize = 20;
const UNWRITABLE: [&str; 3] = ["read-only file system", "resource busy", "operation not permitted"];
const UNREADABLE: [&str; 2] = ["permission denied", "no such file"];
/// What git says of a hidden file.
const UNSTORABLE: [&str; 3] =
    ["can only add regular files", "unsupported file type", "unable to process path"];

#[derive(Debug, PartialEq)]
pub struct DeniedAccess<'a> {
    /// Whatever in the line could be a path, the likeliest first.
    pub paths: Vec<&'a str>,
    pub is_write: bool,
    pub is_about_folder: bool,
    /// Little but a mount causes it, so the path may be sought by its end: the command may have changed folder.
    pub is_about_mount: bool,
}

pub fn find(output: &str) -> impl Iterator<Item = DeniedAccess<'_>> {
    let error = |line| {
        let lower = str::to_lowercase(line);
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| lower.contains(phrase));
        let is_write = says(&UNWRITABLE);
        let is_about_mount = says(&["resource busy"]) || says(&UNSTORABLE);
        (is_write || is_about_mount || says(&UNREADABLE)).then(|| DeniedAccess {
            paths: paths(line, is_about_mount),
            is_write,
            is_about_folder: says(&["mkdir", "create directory"]),
            is_about_mount,
        })
    };
    output.lines().filter_map(error).take(MOST_LINES)
}

fn paths(line: &str, takes_any_name: bool) -> Vec<&str> {
    // What stands first is the program that complains, unless only the cause follows.
    let complaint = match line.split_once(": ") {
        Some((path, "Permission denied")) => path,
        split => split.map_or(line, |(_, rest)| rest),
    };
    let pieces =
        complaint.split(": ").flat_map(|piece| piece.split(['\'', '"', '`', '\u{2018}', '\u{2019}']));
    let words =
        pieces.flat_map(|piece| piece.splitn(if piece.starts_with('/') { 1 } else { usize::MAX }, ' '));
    let mut paths: Vec<&str> = words.filter(|word| word.contains(['/', '.', '_'])).take(20).collect();
    paths.reverse();
    if takes_any_name {
        let quoted = complaint.split(['\'', '\u{2018}', '\u{2019}']).skip(1).step_by(2);
        paths.extend(quoted.chain(complaint.split(": ").next()).filter(|name| !name.is_empty()).take(20));
    }
    paths
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_path_is_found_in_what_common_programs_say() {
        for (line, path) in [
            ("/bin/bash: line 1: /srv/a b: Read-only file system", "/srv/a b"),
            ("touch: cannot touch '../x': Read-only file system", "../x"),
            ("mkdir: cannot create directory \u{2018}/srv/x\u{2019}: Read-only file system", "/srv/x"),
            ("OSError: [Errno 30] Read-only file system: '/srv/x'", "/srv/x"),
            ("Error: EROFS: read-only file system, open '/srv/x'", "/srv/x"),
            ("fatal: renaming 'web' failed: Device or resource busy", "web"),
            ("error: data: can only add regular files, symbolic links or git-directories", "data"),
            ("secrets/k: Permission denied", "secrets/k"),
            ("error: could not write config file .git/config: Device or resource busy", ".git/config"),
        ] {
            assert_eq!(find(line).next().unwrap().paths[0], path);
        }
        assert_eq!(find("all is well in /srv/x").next(), None);
    }
}
