//! Programs that send data, fetch it, or listen for it.

use crate::features::safety::guard::options::Options;
use crate::features::safety::guard::rules::Id;
use crate::features::safety::guard::secrets::{self, is_loopback};
use crate::features::safety::guard::simulator::Simulator;
use crate::features::safety::guard::word::{DOWNLOAD, SECRET, basename, is_among};

pub const RSYNC_VALUED: &str =
    "-e -f --rsh --filter --exclude --include --exclude-from --include-from --files-from";
pub const SCP_VALUED: &str = "-i -o -P -F -J -l -c -S";
pub const SSH_VALUED: &str = "-i -o -p -F -J -l -L -R -D -c -S";
const BODIES: &str = "-d -F --data --data-binary --data-raw --data-ascii --data-urlencode --json --form \
    --form-string --post-data --body-data --url-query -A -e --user-agent --referer";
const UPLOADS: &str = "-T --upload-file --post-file --body-file";
const OTHER_VALUED: &str = "-H --header -u --user -X --request -o --output -w --write-out -m --max-time -b \
    --cookie -c --cookie-jar -x --proxy -E --cert --key --cacert -K --config --connect-timeout --retry \
    --oauth2-bearer --password --netrc-file -D --dump-header --resolve --retry-delay";
/// They exist to show others whatever they are sent.
const DROP_SITES: &str = "pastebin.com webhook.site requestbin.com pipedream.net transfer.sh 0x0.st termbin.com \
    paste.rs dpaste.org hastebin.com file.io ngrok.io ngrok-free.app";

pub fn judge(sim: &mut Simulator, name: &str, args: &[String], input: &str) {
    let is_fed = input.contains(SECRET);
    let sends = match name {
        "curl" | "wget" => request_sends(args, is_fed),
        "http" | "https" | "xh" => {
            let operands = Options::parse(args, "-a -A --auth --auth-type").operands;
            let is_secret = |item: &&str| !is_login(item) && body_is_secret(item, false);
            (is_fed || operands.iter().any(is_secret))
                && !operands.iter().any(|url| url.starts_with(':') || is_loopback(url))
        }
        "nc" | "ncat" | "netcat" | "telnet" => {
            let options = Options::parse(args, "-p -s -w -q -i -e -c -x");
            let is_local = options.operands.iter().copied().chain(options.values("-s")).any(is_loopback)
                || options.has("-U");
            sim.findings.add_if(options.has("-l --listen") && !is_local, Id::NetworkListener);
            is_fed && !is_local
        }
        "socat" => socat(sim, args, is_fed),
        "ssh" => {
            is_fed && Options::leading(args, SSH_VALUED).1.first().is_some_and(|host| !is_loopback(host))
        }
        "scp" | "rsync" => {
            let options = Options::parse(args, if name == "scp" { SCP_VALUED } else { RSYNC_VALUED });
            options.operands.split_last().is_some_and(|(destination, sources)| {
                is_remote(destination)
                    && !is_loopback(destination)
                    && sources.iter().any(|source| secrets::is_credential_file(source))
            })
        }
        "gh" if args.starts_with(&["gist".into(), "create".into()]) => {
            is_fed || args.iter().any(|arg| secrets::is_credential_file(arg))
        }
        _ => {
            sim.findings.add_if(name.starts_with("python") && serves_files(args), Id::NetworkListener);
            false
        }
    };
    sim.findings.add_if(sends, Id::SendSecrets);
}

/// What `curl` and its like save, and what they print.
pub fn download(sim: &mut Simulator, name: &str, args: &[String]) -> Option<String> {
    let options = match name {
        "curl" => Options::parse(args, &[BODIES, UPLOADS, OTHER_VALUED].join(" ")),
        "wget" => Options::parse(args, "-O -P -o --output-document --directory-prefix --header"),
        "http" | "https" | "xh" | "fetch" => Options::parse(args, "-o --output"),
        _ => return None,
    };
    let is_local = options.operands.iter().all(|url| is_loopback(url));
    let text = if is_local { String::new() } else { DOWNLOAD.into() };
    let is_wget = name == "wget";
    options.values("-P --directory-prefix").for_each(|folder| sim.alter(folder));
    for file in options
        .values(if is_wget { "-O --output-document" } else { "-o --output" })
        .filter(|&file| file != "-")
    {
        sim.write(file);
        sim.note_text(file, text.clone());
    }
    if is_wget != options.has("-O --remote-name --output-document") {
        options.operands.iter().for_each(|url| sim.note_text(basename(url), text.clone()));
    }
    let deletes = options.values("-X --request").any(|method| method.eq_ignore_ascii_case("delete"));
    options.operands.iter().filter(|_| deletes).for_each(|url| sim.findings.extend(deletion(url)));
    (!is_local).then_some(text)
}

/// What a `DELETE` of this address takes, for the services that are usually driven by hand.
fn deletion(url: &str) -> Option<Id> {
    let (authority, path) = url.split_once("://").map_or(url, |(_, rest)| rest).split_once('/')?;
    if authority == "api.github.com" {
        return is_repository(path).then_some(Id::DeleteRepository);
    }
    // An index of Elasticsearch or OpenSearch.
    (authority.ends_with(":9200") && !path.trim_end_matches('/').contains('/')).then_some(Id::DropData)
}

/// Whether this path of GitHub's API is a repository itself, not something in one.
pub fn is_repository(path: &str) -> bool {
    path.trim_matches('/').strip_prefix("repos/").is_some_and(|rest| rest.matches('/').count() <= 1)
}

/// `host:path`, as `scp` and `rsync` write it.
pub fn is_remote(path: &str) -> bool {
    path.split_once(':').is_some_and(|(host, _)| !host.contains('/'))
}

/// Logging in to a service with its token is what tokens are for. Any other place in a request is a leak.
fn request_sends(args: &[String], is_fed: bool) -> bool {
    let options = Options::parse(args, &[BODIES, UPLOADS, OTHER_VALUED, "--url"].join(" "));
    let urls: Vec<&str> = options.operands.iter().copied().chain(options.values("--url")).collect();
    if !urls.is_empty() && urls.iter().all(|url| is_loopback(url)) {
        return false;
    }
    let is_dropped = urls.iter().map(|url| secrets::host(url)).any(|host| {
        let is_site =
            |site| host.strip_suffix(site).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'));
        DROP_SITES.split_ascii_whitespace().any(is_site)
    });
    // A URL that starts with a value from `.env` is only an address.
    let leaks = |url: &&str| {
        let after_login = url.split_once('@').map_or(*url, |(_, rest)| rest);
        after_login.trim_start_matches(SECRET).contains(SECRET)
    };
    is_dropped && args.iter().any(|arg| arg.contains(SECRET))
        || urls.iter().any(leaks)
        || options.values(BODIES).any(|body| body_is_secret(body, is_fed))
        || options.values(UPLOADS).any(|file| file_is_secret(file, is_fed))
        || options.values("-H --header").any(|header| header.contains(SECRET) && !is_login(header))
}

fn is_login(header: &str) -> bool {
    let name = header.split_once(':').map(|(name, _)| name.to_ascii_lowercase()).unwrap_or_default();
    !name.contains('=') && ["auth", "token", "key", "cookie", "secret"].iter().any(|part| name.contains(part))
}

/// `text`, `@file`, `name=@file;type=...` or `name=<file`.
fn body_is_secret(body: &str, is_fed: bool) -> bool {
    let file = body.split_once(['@', '<']).and_then(|(_, file)| file.split(';').next());
    body.contains(SECRET) || file.is_some_and(|file| file_is_secret(file, is_fed))
}

fn file_is_secret(file: &str, is_fed: bool) -> bool {
    if is_among(file, "- . /dev/stdin") { is_fed } else { secrets::contents(file) == SECRET }
}

fn socat(sim: &mut Simulator, args: &[String], is_fed: bool) -> bool {
    let (mut is_connected, mut is_secret) = (false, is_fed);
    for address in args {
        let (kind, rest) = address.split_once(':').unwrap_or(("", address));
        let kind = kind.to_ascii_lowercase();
        if !["tcp", "udp", "openssl", "ssl", "sctp"].iter().any(|protocol| kind.starts_with(protocol)) {
            is_secret |= rest.split(',').next().is_some_and(secrets::is_credential_file);
        } else if kind.ends_with("-listen") || kind.ends_with("-l") {
            let is_local = rest.split(',').filter_map(|option| option.strip_prefix("bind=")).any(is_loopback);
            sim.findings.add_if(!is_local, Id::NetworkListener);
        } else {
            is_connected |= !is_loopback(rest);
        }
    }
    is_connected && is_secret
}

fn serves_files(args: &[String]) -> bool {
    let options = Options::parse(args, "-m -b --bind");
    options.values("-m").any(|module| is_among(module, "http.server SimpleHTTPServer"))
        && !options.has("-h --help")
        && !options.values("-b --bind").any(is_loopback)
}
