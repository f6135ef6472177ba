//! Opening the inspector, which is served from the first `view` until pi exits or moves.

use std::process::{Command, Stdio};

use anyhow::{Context as _, Result};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use super::worker::Worker;
use super::{Charts, caller};
use crate::api::{Context, Level};
use crate::base::child::{Child, Cleanup};
use crate::base::log::LogError;
use crate::base::runtime;
use crate::base::terminal_env;
use crate::features::agents::charts::inspector;
use crate::features::agents::charts::runs::{Outline, Run};
use crate::sys;

enum Subject {
    /// Its id, and the end of its address.
    Run(String, String),
    Chart(Box<Outline>),
}

impl Worker {
    /// Shows the user an address that can answer gates, and returns one that can only look.
    pub fn view(&self, run: &Run, branch: Option<&str>, opens: bool) -> Result<String> {
        let branch = branch.map(|name| format!("&branch={}", utf8_percent_encode(name, NON_ALPHANUMERIC)));
        self.open(Subject::Run(run.id.clone(), branch.unwrap_or_default()), opens)
    }

    /// The same for a chart with no run.
    pub fn view_chart(&self, chart: Outline, opens: bool) -> Result<String> {
        self.open(Subject::Chart(chart.into()), opens)
    }

    fn open(&self, subject: Subject, opens: bool) -> Result<String> {
        let served = self.remote.request(move |answer, cx| {
            cx.with(|feature: &mut Charts, cx| drop(answer.send(feature.view(subject, opens, cx))));
        });
        served.context("pi has gone")?
    }
}

impl Charts {
    fn view(&mut self, subject: Subject, opens: bool, cx: &mut Context) -> Result<String> {
        let inspector = match &mut self.inspector {
            Some(inspector) => inspector,
            none => none.insert(inspector::serve(caller(cx))?),
        };
        let (run, tail) = match subject {
            Subject::Run(id, tail) => (Some(id), tail),
            Subject::Chart(chart) => (None, inspector.show(*chart)),
        };
        let (run, tail) = (run.as_deref(), tail.as_str());
        cx.ui.notify(Level::Info, &format!("Inspector: {}{tail}", inspector.answering_url(run)));
        // Over SSH a browser would open on the wrong machine.
        if opens && terminal_env::var("SSH_CONNECTION").is_none() {
            let (url, programs) = (inspector.browser_url(run)? + tail, cx.config.programs());
            runtime::spawn(async move {
                let mut command = Command::new(programs.find(sys::OPENER)?);
                terminal_env::apply(&mut command)
                    .arg(url)
                    .stdin(Stdio::null())
                    .stdout(Stdio::null())
                    .stderr(Stdio::null());
                Child::spawn(command, Cleanup::None).or_log("cannot open the browser")?.wait().await.ok()
            });
        }
        Ok(inspector.url(run) + tail)
    }
}
