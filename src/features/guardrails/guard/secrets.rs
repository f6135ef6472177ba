//! Which variables and files hold secrets, and which addresses keep them on this machine.

use super::word::{self, SECRET, STAR, UNKNOWN, basename, is_among};

const FILES: &str = ".env .envrc .netrc .npmrc .pypirc .pgpass .git-credentials .vault-token credentials \
    credentials.json credentials.toml .credentials.json secrets.json secrets.yaml secrets.yml";
const FOLDERS: &str = ".ssh .aws .gnupg .kube .azure .password-store";
const ENDINGS: &str = "/etc/shadow /environ .docker/config.json .kube/config gh/hosts.yml agent/auth.json \
    .pi/agent .config/gcloud .key .p12 .pfx key.pem";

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
    let path = path.trim_end_matches(['/', STAR]);
    let name = basename(path);
    let extension = name.rsplit('.').next().unwrap_or_default();
    if is_among(extension, "pub example sample template dist") || name == "known_hosts" {
        return false;
    }
    is_among(name, FILES)
        || name.starts_with(".env.")
        || ["id_rsa", "id_dsa", "id_ecdsa", "id_ed25519"].iter().any(|key| name.starts_with(key))
        || path.contains('/') && path.split('/').any(|part| is_among(part, FOLDERS))
        || is_among(name, FOLDERS)
        || ENDINGS.split_ascii_whitespace().any(|ending| path.ends_with(ending))
}

/// What reading the file gives. The path of `<(env)` is itself marked as secret.
pub fn contents(path: &str) -> char {
    if is_credential_file(path) || path.contains(SECRET) { SECRET } else { UNKNOWN }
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
