//! Everything that a tool call is judged by, fixed at one moment.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use serde::{Deserialize, Serialize};

use super::patterns::{self, Patterns};
use super::{List, Rules};
use crate::base::paths::Paths;
use crate::features::safety::sandbox::network::domain::Domains;

/// The variable that passes the [`State`] to a child agent.
pub const STATE_VARIABLE: &str = "WISHCRAFT_SANDBOX";

/// Taken from the model's commands, besides `env.strip`.
pub const CREDENTIALS: [&str; 24] = [
    "*_API_KEY",
    "ANTHROPIC_AUTH_TOKEN",
    "ANTHROPIC_OAUTH_TOKEN",
    "AWS_BEARER_TOKEN_BEDROCK",
    "AWS_SECRET_ACCESS_KEY",
    "AWS_SESSION_TOKEN",
    "AZURE_NPM_PASSWORD",
    "AZURE_NPM_USERNAME",
    "CARGO_REGISTRY_TOKEN",
    "DATABASE_URL",
    "DISCORD_TOKEN",
    "DOPPLER_TOKEN",
    "GH_TOKEN",
    "GITHUB_TOKEN",
    "*_GITHUB_TOKEN",
    "HF_TOKEN",
    "NPM_TOKEN",
    "*_NPM_TOKEN",
    "PRIVATE_KEY",
    "SSH_PRIVATE_KEY",
    "SLACK_TOKEN",
    "STRIPE_SECRET_KEY",
    "TAILSCALE_AUTH_KEY",
    "VAULT_TOKEN",
];

/// What is in force. A child agent inherits it, and reads no sandbox.json.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct State {
    pub is_on: bool,
    pub rules: Rules,
    /// Why every call is refused.
    pub fault: Option<String>,
    /// The project that the user chose, in which the rules' relative paths start.
    pub origin: PathBuf,
    pub is_trusted: bool,
}

impl State {
    /// One that cannot be read refuses everything.
    pub fn inherited() -> Option<Self> {
        let text = std::env::var_os(STATE_VARIABLE)?;
        Some(serde_json::from_slice(text.as_encoded_bytes()).unwrap_or_else(|error| Self {
            is_on: true,
            fault: Some(format!("{STATE_VARIABLE} cannot be read: {error}")),
            ..Self::default()
        }))
    }

    /// Whether commands lose their credentials.
    pub fn strips(&self) -> bool {
        self.is_on || self.rules.enabled.is_some() || !self.rules.list(List::Strip).is_empty()
    }
}

pub struct Policy {
    pub state: State,
    /// Where this agent works. It differs from the origin only for a child.
    pub project: PathBuf,
    /// The project in the other checkouts of its repository, where its denials hold too.
    pub counterparts: BTreeSet<PathBuf>,
    pub paths: Paths,
    compiled: OnceLock<Compiled>,
}

pub struct Compiled {
    pub unreadable: Patterns,
    pub unwritable: Patterns,
    usual_secrets: Patterns,
    pub domains: Domains,
    pub variables: globset::GlobSet,
}

impl Compiled {
    pub fn is_usual_secret(&self, path: &Path) -> bool {
        self.usual_secrets.matches(path) && !patterns::is_template(path)
    }
}

impl Policy {
    pub fn new(state: State, project: PathBuf, counterparts: BTreeSet<PathBuf>, paths: Paths) -> Self {
        Self { state, project, counterparts, paths, compiled: OnceLock::new() }
    }

    pub fn rules(&self) -> &Rules {
        &self.state.rules
    }

    pub fn projects(&self) -> Vec<PathBuf> {
        let mut projects = vec![self.state.origin.clone(), self.project.clone()];
        projects.dedup();
        projects
    }

    pub fn compiled(&self) -> &Compiled {
        self.compiled.get_or_init(|| {
            let (rules, projects) = (self.rules(), self.projects());
            let stripped = rules.list(List::Strip).iter().map(String::as_str).chain(CREDENTIALS);
            Compiled {
                unreadable: Patterns::new(rules.list(List::DenyRead), &projects, &self.counterparts),
                unwritable: Patterns::new(rules.list(List::DenyWrite), &projects, &self.counterparts),
                usual_secrets: Patterns::new(
                    &patterns::USUAL_SECRETS.map(String::from),
                    &projects,
                    &BTreeSet::new(),
                ),
                domains: Domains::new(rules.list(List::AllowedDomains), rules.list(List::DeniedDomains)),
                variables: patterns::set(stripped),
            }
        })
    }
}
