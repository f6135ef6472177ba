//! What a session and those who connect to it say: one JSON value a line.
//!
//! The binary may be replaced while a session runs. So a field that is added needs a default, a message that
//! is not understood is skipped, and [`VERSION`] is raised only if that cannot do.

use std::path::PathBuf;

use portable_pty::PtySize;
use serde::{Deserialize, Serialize};

use super::State;
use crate::base::terminal_env::Variables;
use crate::term::output::Snapshot;

pub(super) const VERSION: u32 = 1;

/// The first message. It keeps its shape in every version.
#[derive(Deserialize, Serialize)]
pub(super) struct Hello<T> {
    pub version: u32,
    pub request: T,
}

#[derive(Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Request {
    /// The terminal's two descriptors come with it. [`Reply::Attached`] follows, and then [`FromClient::Resume`].
    Attach {
        env: Variables,
        #[serde(default)]
        arrival: Arrival,
    },
    /// [`Reply::Screen`] follows, now and after each change.
    Watch {
        has_overlay: bool,
    },
    Send {
        text: String,
    },
    /// [`Reply::Settled`] follows once it is not working.
    Wait,
    /// The connection closes once it has ended.
    Stop,
    /// For a session with a terminal, from one without.
    Notify {
        title: String,
        body: String,
    },
}

/// What a terminal brings along.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
pub struct Arrival {
    pub prompts: Vec<String>,
    /// To be added to the draft.
    pub text: String,
    pub warning: Option<String>,
}

/// Rows, columns, and the width and height in pixels.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
pub struct Window([u16; 4]);

impl From<PtySize> for Window {
    fn from(size: PtySize) -> Self {
        Self([size.rows, size.cols, size.pixel_width, size.pixel_height])
    }
}

impl From<Window> for PtySize {
    fn from(Window([rows, cols, pixel_width, pixel_height]): Window) -> Self {
        Self { rows, cols, pixel_width, pixel_height }
    }
}

#[derive(Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum FromClient {
    /// The terminal is in raw mode and the session's to use: at first, and again after each stop.
    Resume {
        window: Window,
        /// How many bytes were typed before raw mode. In those, Enter has become a line feed.
        #[serde(default)]
        typed_ahead: usize,
    },
    Resize(Window),
    Signal(i32),
}

#[derive(Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Reply {
    Refused(String),
    Done,
    Screen(Snapshot),
    Settled {
        state: State,
        detail: String,
    },
    Attached,
    /// pi is in this directory now.
    Directory(PathBuf),
    /// pi has stopped, and so should the job.
    Suspend,
    /// pi is on its way out, and what is typed from now on is for the shell.
    Quitting,
    /// The session has let go of the terminal. It is the last message.
    Released(Release, Leftover),
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Release {
    Detached {
        id: String,
    },
    TakenOver {
        id: String,
    },
    Switch {
        id: String,
        arrival: Arrival,
    },
    /// A new session is to start.
    Start {
        folder: PathBuf,
        args: Vec<String>,
    },
    /// With pi's status, as `wait` gives it.
    Exited(i32),
    /// pi could not be started.
    Failed {
        cause: String,
        code: u8,
    },
}

/// What the client must still see to.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Leftover {
    /// The terminal did not take all the output, so some of pi's modes may be in force.
    pub is_dirty: bool,
    /// How many answers to a query for its attributes the terminal owes. `None` if it seems to give none.
    pub answers_due: Option<usize>,
    /// What was typed after the key that let go of the terminal.
    pub typed: String,
}
