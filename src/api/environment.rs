//! What is fixed for a whole run.

use std::path::PathBuf;

use crate::base::paths::Paths;
use crate::pi::args::Args;
use crate::pi::briefing::Briefing;
use crate::services::sessions::Registration;

pub struct Environment {
    pub paths: Paths,
    /// False in print, JSON and RPC mode, whose output must stay exactly pi's.
    pub is_interactive: bool,
    pub args: Args,
    /// The directory of the shell that started us.
    pub origin: PathBuf,
    pub pi_path: PathBuf,
    /// For an agent, what its parent has told it.
    pub briefing: Option<Briefing>,
    /// The session's entry in the list. There is none without a terminal.
    pub registration: Option<Registration>,
}

impl Environment {
    /// Whether [`Context::ask`](super::Context::ask) can reach the user.
    pub fn can_ask(&self) -> bool {
        self.is_interactive || self.briefing.as_ref().is_some_and(|briefing| briefing.can_ask)
    }
}
