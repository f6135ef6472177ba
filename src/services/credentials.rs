//! The files that hold credentials, by their names.

use crate::base::text::is_among;

const FILES: &str = ".env .envrc .netrc .npmrc .pypirc .pgpass .git-credentials .vault-token credentials \
    credentials.json credentials.toml .credentials.json secrets.json secrets.yaml secrets.yml";
const FOLDERS: &str = ".ssh .aws .gnupg .kube .azure .password-store";
const ENDINGS: &str = "/etc/shadow /environ .docker/config.json .kube/config gh/hosts.yml agent/auth.json \
    .pi/agent .config/gcloud .key .p12 .pfx key.pem";

pub fn is_credential_file(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or_default();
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
