//! Which variables and files hold secrets, and which addresses keep them on this machine.

use super::word::{self, SECRET, STAR, is_among};
use crate::services::credentials;

pub fn is_secret_name(name: &str) -> bool {
    let name = name.to_ascii_uppercase();
    let mut parts = name.rsplit('_');
    let (last, before) = (parts.next().unwrap_or_default(), parts.next().unwrap_or_default());
    is_among(last, "TOKEN SECRET PASSWORD PASSWD PASS APIKEY CREDENTIAL CREDENTIALS PAT")
        && !is_among(before, "PAGE NEXT CSRF CONTINUATION")
        || last == "KEY" && is_among(before, "API SECRET PRIVATE ACCESS SIGNING MASTER ENCRYPTION")
        || name == "DATABASE_URL"
}

pub fn is_credential_file(path: &str) -> bool {
    credentials::is_credential_file(path.trim_end_matches(['/', STAR]))
}

/// What reading the file gives. The path of `<(env)` is itself marked as secret.
pub fn contents(path: &str) -> char {
    if is_credential_file(path) { SECRET } else { word::derived(path) }
}

/// The host of a URL, of `user@host:path`, or of `host/port`.
pub fn host(address: &str) -> &str {
    let address = address.split_once("://").map_or(address, |(_, rest)| rest);
    let authority = address.split(['/', '?', word::ONE]).next().unwrap_or_default();
    let host = authority.rsplit('@').next().unwrap_or_default();
    match host.strip_prefix('[') {
        Some(bracketed) => bracketed.split(']').next(),
        None if host == "::1" => Some(host),
        None => host.split(':').next(),
    }
    .unwrap_or_default()
}

pub fn is_loopback(address: &str) -> bool {
    let host = host(address);
    host == "localhost"
        || host.ends_with(".localhost")
        || host.parse::<std::net::IpAddr>().is_ok_and(|address| address.is_loopback())
}
