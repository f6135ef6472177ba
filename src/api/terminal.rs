//! Whether the session has a terminal, and letting go of it.

use anyhow::{Context, Result};

use super::Output;
use super::queue::Queue;
use crate::services::sessions::{Registration, Release};

/// Whom the terminal's keys go to.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Front {
    /// Our own editor, until pi is ready.
    EarlyEditor { has_prompt: bool },
    /// Something that pi asks before it starts, such as whether to trust the project.
    StartupQuestion,
    #[default]
    Pi,
    /// A program that pi has lent the terminal to.
    Program,
}

/// How a session came to have no terminal, when nobody asked for that.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Loss {
    HangUp,
    /// The job that the shell started was killed, and the terminal is still there.
    ClientKilled,
}

pub struct Terminal {
    pub(super) is_attached: bool,
    pub(super) front: Front,
    /// It has been let go of, and the engine is yet to be told that it has gone.
    pub(super) is_released: bool,
    registration: Option<Registration>,
    title_prefix: String,
    queue: Queue,
}

impl Terminal {
    pub(super) fn new(registration: Option<Registration>, queue: Queue) -> Self {
        let (front, title_prefix, is_released) = Default::default();
        Self { is_attached: true, front, is_released, registration, title_prefix, queue }
    }

    pub fn is_attached(&self) -> bool {
        self.is_attached
    }

    pub fn front(&self) -> Front {
        self.front
    }

    /// Lets go of the terminal, while the session goes on. It fails if nobody could come back to it.
    pub fn release(&mut self, release: Release) -> Result<()> {
        self.registration.as_ref().context("there is no terminal")?.ensure_listed()?;
        self.is_released = self.is_attached;
        self.queue.output(Output::Release(release));
        Ok(())
    }

    /// Ends the session as closing its terminal would.
    pub fn end_session(&mut self) {
        self.queue.output(Output::End);
    }

    /// Puts this before pi's title.
    pub fn set_title_prefix(&mut self, prefix: String) {
        if self.title_prefix != prefix {
            self.title_prefix.clone_from(&prefix);
            self.queue.output(Output::TitlePrefix(prefix));
        }
    }
}
