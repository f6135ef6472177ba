//! The policy in force, and asking the user to widen it.

use std::path::Path;
use std::sync::{Arc, Mutex};

use super::List;
use super::confirmed::{Grant, Scope};
use super::policy::Policy;
use crate::api::pipeline::CallContext;
use crate::api::views::Question;
use crate::base::runtime::{self, CancellationToken, lock};
use crate::base::{links, paths};
use crate::features::safety::sandbox::Sandbox;

const SCOPES: [Option<Scope>; 4] = [None, Some(Scope::Session), Some(Scope::Project), Some(Scope::Always)];

pub struct Consent {
    policy: Mutex<Arc<Policy>>,
    /// The entries that were refused, each until its call ends: a client that tries again must not ask again.
    /// It is held while a question is open, so that they come one at a time.
    refused: Mutex<Vec<(String, CancellationToken)>>,
    /// Connections wait here for their turn to ask, where they hold no thread.
    connections: tokio::sync::Mutex<()>,
}

impl Consent {
    pub fn new(policy: Arc<Policy>) -> Self {
        Self { policy: policy.into(), refused: Mutex::default(), connections: Default::default() }
    }

    pub fn policy(&self) -> Arc<Policy> {
        lock(&self.policy).clone()
    }

    pub fn set_policy(&self, policy: Arc<Policy>) {
        *lock(&self.policy) = policy;
    }

    /// Returns once the entry is in force. Errors omit the entry, so that the caller can put it first.
    pub fn ask(
        &self,
        list: List,
        entry: &str,
        reason: String,
        context: &CallContext,
        until: &CancellationToken,
    ) -> Result<(), String> {
        if !context.can_ask {
            return Err(format!("is not in {}, and nobody can be asked", list.key()));
        }
        let mut refused = lock(&self.refused);
        let policy = self.policy();
        if policy.rules().list(list).iter().any(|known| known == entry) {
            return Ok(());
        }
        refused.retain(|(_, until)| !until.is_cancelled());
        let title = if list == List::AllowWrite { "Allow writing here?" } else { "Allow this host?" };
        let question = Question::new(title)
            .reason(reason)
            .subject(entry)
            .answer("No", "the model is told")
            .answer("This session", "nothing is saved")
            .answer("This project", "saved for this folder")
            .answer("Always", "saved for every project")
            .until(until.clone());
        let is_open = !refused.iter().any(|(known, _)| known == entry);
        let Some(scope) = is_open.then(|| SCOPES[context.remote.ask(question)?]).flatten() else {
            refused.extend(is_open.then(|| (entry.into(), until.clone())));
            return Err(format!("is not in {}, and the user did not allow it", list.key()));
        };
        let grant = Grant { list, entry: entry.into(), scope, project: policy.state.origin.clone() };
        let granted = context.remote.request(|done, cx| {
            cx.with(|sandbox: &mut Sandbox, cx| {
                sandbox.grant(grant, cx);
                _ = done.send(());
            });
        });
        granted.ok_or_else(|| "could not be allowed".into())
    }

    /// [`Self::ask`] for the proxy, which must not block.
    pub async fn ask_for_host(
        self: Arc<Self>,
        entry: String,
        reason: String,
        context: CallContext,
        until: CancellationToken,
    ) -> Result<(), String> {
        let (consent, _turn) = (self.clone(), self.connections.lock().await);
        let ask = move || consent.ask(List::AllowedDomains, &entry, reason, &context, &until);
        runtime::spawn_blocking(ask).await.unwrap_or_else(|_| Err("could not be allowed".into()))
    }
}

/// Adds a refusal to the Deck's list.
pub fn record(context: &CallContext, refusal: &str) {
    let refusal = refusal.to_owned();
    context.remote.tell(|sandbox: &mut Sandbox, cx| sandbox.record(refusal, &cx.clock));
}

/// The entry that would let `path` be written: its folder, unless that holds far more than was asked for.
/// A folder's ends in a slash.
pub fn entry_for(path: &Path, is_folder: bool) -> Option<String> {
    let home = links::resolve(&paths::home());
    let is_vast = |folder: &Path| {
        let shared = ["", ".config", ".cache", ".local", ".local/share", ".local/state", ".cargo", "Library"];
        folder.iter().count() <= 2
            || home.starts_with(folder)
            || shared.iter().any(|name| folder == home.join(name))
    };
    let folder = if is_folder { Some(path) } else { path.parent().filter(|parent| !is_vast(parent)) };
    let place = Some(folder.unwrap_or(path)).filter(|place| !home.starts_with(place))?;
    let text = place.strip_prefix(&home).map_or(place.into(), |rest| Path::new("~").join(rest));
    // What the user is shown must be what is saved, and what is read back.
    let text = text
        .to_str()
        .filter(|text| !text.contains(|c: char| c == '*' || c.is_control()) && text.trim() == *text)?;
    Some(format!("{text}{}", if folder.is_some() { "/" } else { "" }))
}
