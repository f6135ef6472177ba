//! Failures that the sandbox causes without refusing anything, and how the model can go on.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

use crate::features::safety::sandbox::backends;
use crate::features::safety::sandbox::network::domain::{Domains, Host, Target, Verdict};
use crate::features::safety::sandbox::rules::List;

const MOST_PORTS: usize = 3;
const UNSAVED: [&str; 4] = [
    "could not write config file",
    "unable to write upstream branch configuration",
    "update of config-file failed",
    "failed to register",
];
const UNSTORED: [&str; 6] = [
    "fatal: updating files failed",
    "fatal: unable to process path",
    "fatal: cannot hash",
    "fatal: adding files failed",
    "error: cannot rebase: you have unstaged changes",
    "error: cannot pull with rebase: you have unstaged changes",
];
const UNREACHED: [&str; 6] = [
    "connection refused",
    "econnrefused",
    "err_connection_refused",
    "failed to connect",
    "couldn't connect",
    "could not connect",
];
static LOCAL_PORT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?:localhost|127\.0\.0\.1|0\.0\.0\.0|::1)[\])"'|, ]*(?:[:/ ]|port[ =])(\d{1,5})\b"#)
        .expect("it is valid")
});

fn says(lower: &str, phrases: &[&str]) -> bool {
    phrases.iter().any(|phrase| lower.contains(phrase))
}

/// Like the others, it takes the output in lower case.
pub fn git_settings(output: &str) -> Option<String> {
    let is_ours = says(output, &["resource busy", "read-only file system", "operation not permitted"]);
    (is_ours && says(output, &UNSAVED)).then(|| {
        "git's settings are read-only, so git saved no upstream, remote, submodule or other setting, whatever its exit \
         status. The rest, such as a checkout, a push, a rename or a submodule's clone, did happen. Name the remote and \
         the branch each time, as in `git push origin HEAD`, and leave settings to the user"
            .into()
    })
}

pub fn is_git_stuck(output: &str) -> bool {
    says(output, &UNSTORED)
}

/// `hidden` is the paths that git may have stumbled on, from the top of the checkout.
pub fn git_without(hidden: &[String]) -> String {
    let exclusions: Vec<String> = hidden.iter().map(|path| format!(":(top,exclude,literal){path}")).collect();
    let exclusions = shlex::try_join(exclusions.iter().map(String::as_str)).unwrap_or_default();
    format!(
        "git cannot read what is hidden, so it takes a tracked file there for changed, and cannot add, diff, stash or \
         rebase it. The file itself is intact. Leave it out, as in `git add -A -- :/ {exclusions}`, and commit without \
         -a; `git diff` and `git stash push` take the same paths. A rebase is for the user to run"
    )
}

fn ports(text: &str) -> impl Iterator<Item = u16> {
    LOCAL_PORT.captures_iter(text).filter_map(|found| found[1].parse().ok())
}

/// For connections to localhost that failed. They never reach the proxy.
pub fn localhost(command: &str, output: &str, is_error: bool, domains: &Domains) -> Vec<String> {
    let is_client = command.contains("curl") || command.contains("wget");
    let is_refused = says(output, &UNREACHED)
        || (is_client
            && ["exited with code 7", "exited with code 4"]
                .iter()
                .any(|end| output.trim_end().ends_with(end)));
    let is_mute = is_client && ["(no output)", "000"].contains(&output.trim());
    // Waiting for a server of its own, a command is refused until that is up.
    let has_own_server = command.replace("&&", "").replace(">&", "").replace("&>", "").contains(" &");
    if !(is_refused || is_mute) || (has_own_server && !is_error) {
        return Vec::new();
    }
    let Some(listening) = backends::listening_ports() else { return Vec::new() };
    let mut named: BTreeSet<u16> =
        output.lines().filter(|line| says(line, &UNREACHED)).flat_map(ports).collect();
    if named.is_empty() {
        named.extend(ports(command));
    }
    let hint = |port| {
        let target = Target { host: Host::LOCAL, port };
        let (entry, key) = (target.entry(), List::AllowedDomains.key());
        Some(match (domains.judge(&target), listening.contains(&port)) {
            (Verdict::Denied, _) => format!("{entry} is in {}", List::DeniedDomains.key()),
            (Verdict::Unlisted, true) => format!(
                "each command has its own localhost, so this one cannot reach the server on the machine's port {port}. \
                 The user can allow it with \"{entry}\" in {key}"
            ),
            (Verdict::Unlisted, false) if is_refused => format!(
                "nothing listens on {entry}: each command has its own localhost, and a server ends with the command \
                 that started it. Start it and use it in one command. A server of the user's needs \"{entry}\" in {key}"
            ),
            _ => return None,
        })
    };
    named.into_iter().filter_map(hint).take(MOST_PORTS).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_port_is_found_in_what_common_clients_say() {
        for line in [
            "curl: (7) failed to connect to localhost port 8123 after 0 ms: couldn't connect to server",
            "error: connect econnrefused ::1:8123",
            "connecting to localhost (localhost)|127.0.0.1|:8123... failed: connection refused.",
            "httpconnectionpool(host='localhost', port=8123): connection refused",
            "connection to server at \"localhost\" (127.0.0.1), port 8123 failed: connection refused",
            "bash: /dev/tcp/localhost/8123: connection refused",
        ] {
            assert_eq!(ports(line).collect::<Vec<_>>(), [8123], "{line}");
        }
    }
}
