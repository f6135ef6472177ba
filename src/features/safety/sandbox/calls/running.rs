//! One sandboxed command, from its start to its result.

use std::io;
use std::net::IpAddr;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use crate::api::pipeline::CallContext;
use crate::base::log::LogError;
use crate::base::paths;
use crate::base::runtime::{self, CancellationToken, lock};
use crate::features::safety::sandbox::filesystem::placeholders::Placeholders;
use crate::features::safety::sandbox::network::domain::{Target, Verdict};
use crate::features::safety::sandbox::network::proxy::Permissions;
use crate::features::safety::sandbox::rules::List;
use crate::features::safety::sandbox::rules::consent::{self, Consent};

const MOST_NOTES: usize = 10;

pub struct RunningCommand {
    pub consent: Arc<Consent>,
    pub context: CallContext,
    pub end: CancellationToken,
    /// Files that the command may not leave behind.
    pub forbidden: Vec<PathBuf>,
    pub placeholders: Mutex<Placeholders>,
    /// What the model is told with the result.
    pub notes: Mutex<Vec<String>>,
}

impl RunningCommand {
    /// Runs the command's proxy on the runtime until the command ends.
    pub fn serve(&self, proxy: impl Future<Output = io::Result<()>> + Send + 'static) {
        let served = self.end.clone().run_until_cancelled_owned(proxy);
        runtime::spawn(async { served.await?.or_log("the sandbox's proxy failed") });
    }

    pub fn finish(&self) {
        if self.end.is_cancelled() {
            return;
        }
        for file in self.forbidden.iter().filter(|file| std::fs::remove_file(file).is_ok()) {
            self.note_refusal(&format!(
                "{} would change git's settings, and was removed",
                paths::display(file)
            ));
        }
        *lock(&self.placeholders) = Placeholders::default();
        self.end.cancel();
    }
}

impl Permissions for RunningCommand {
    async fn permit(&self, target: &Target, name: Option<&str>) -> Result<(), String> {
        let verdict = self.consent.policy().compiled().domains.judge(target);
        let entry = target.entry();
        let subject = name.map_or(entry.clone(), |name| format!("{name} leads to {entry}, which"));
        let outcome = match verdict {
            Verdict::Allowed => return Ok(()),
            Verdict::Denied => return Err(format!("{subject} is in {}", List::DeniedDomains.key())),
            Verdict::Unlisted => {
                let reason = match name {
                    Some(name) => {
                        format!("{name} leads to this address, which is not on the public internet.")
                    }
                    None => "A command wants to connect to a host that the sandbox does not list.".into(),
                };
                self.consent.clone().ask_for_host(entry, reason, self.context.clone(), self.end.clone()).await
            }
        };
        outcome.map_err(|why| format!("{subject} {why}"))
    }

    fn judge_resolved(&self, address: IpAddr, port: u16) -> Verdict {
        self.consent.policy().compiled().domains.judge_resolved(address, port)
    }

    fn note_refusal(&self, reason: &str) {
        let mut notes = lock(&self.notes);
        if notes.len() < MOST_NOTES && !notes.iter().any(|note| note == reason) {
            notes.push(reason.into());
            consent::record(&self.context, reason);
        }
    }
}
