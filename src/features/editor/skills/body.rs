//! A skill's instructions. The file is read in the background, and pi takes off the frontmatter.

use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};

use crate::api::{Executor, Pi, Returned};
use crate::base::pending::Pending;
use crate::base::{paths, store, text};
use crate::pi::calls;

const LARGEST_FILE: u64 = 4 * 1024 * 1024;

pub struct Body {
    path: PathBuf,
    reading: Pending<Result<String>>,
    stripping: Pending<Returned<String>>,
    outcome: Option<Result<String, String>>,
}

impl Body {
    pub fn fetch(path: &Path, executor: &Executor) -> Self {
        let file = path.to_owned();
        let reading = executor.run(move || {
            store::read_text(&file, LARGEST_FILE)?
                .with_context(|| format!("{} is gone", paths::display(&file)))
        });
        Self { path: path.into(), reading, stripping: Pending::default(), outcome: None }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The instructions or the reason for having none, once that is known.
    pub fn outcome(&self) -> Option<Result<&str, &str>> {
        Some(self.outcome.as_ref()?.as_deref().map_err(String::as_str))
    }

    /// Returns whether the outcome has just become known.
    pub fn advance(&mut self, pi: &mut Pi) -> bool {
        if self.outcome.is_some() {
            return false;
        }
        match self.reading.take() {
            Some(Ok(content)) => self.stripping = pi.invoke_pending(calls::strip_frontmatter(&content)),
            Some(Err(error)) => self.outcome = Some(Err(format!("{error:#}"))),
            None => {
                self.outcome = self.stripping.take().map(|returned| match returned {
                    Ok(body) => Ok(body.trim().into()),
                    Err(cause) => Err(format!("{}: {}", paths::display(&self.path), text::headline(&cause))),
                });
            }
        }
        self.outcome.is_some()
    }
}
