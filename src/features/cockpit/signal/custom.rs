//! Segments that users define, and other extensions' statuses.

use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use super::settings::{CustomItem, CustomKind, CustomSegment};
use crate::api::segment::{Priority, Reading, Segment, Tone};
use crate::api::{Context, Event};
use crate::base::child::Exec;
use crate::base::pending::Pending;
use crate::base::terminal_env;
use crate::base::text;
use crate::term::output::colored_runs;
use crate::ui::look::Look;
use crate::ui::theme::Paint;

const COMMAND_TIMEOUT: Duration = Duration::from_secs(5);
const MOST_COMMAND_OUTPUT: usize = 1024 * 1024;
const DEFAULT_CACHE_MS: u64 = 5_000;
const SHORTEST_CACHE_MS: u64 = 250;
const LONGEST_STATUS: usize = 4096;

/// Adds text that may carry colours. A colour from the settings outranks them.
fn add_styled(reading: Reading, styled: &str, color: Option<&Paint>, look: &Look) -> Reading {
    let chosen = color.map(|paint| look.color(paint));
    let runs = colored_runs(text::head(styled, LONGEST_STATUS)).into_iter();
    runs.fold(reading, |reading, (own, run)| {
        reading.and(Priority::Vital, run, Tone::Color(chosen.or(own).unwrap_or(look.text)))
    })
}

fn prefixed(prefix: Option<&str>, value: &str, color: Option<&Paint>, look: &Look) -> Reading {
    let prefix = prefix.map(str::trim).filter(|prefix| !prefix.is_empty()).map(|prefix| format!("{prefix} "));
    add_styled(
        Reading::of(prefix.unwrap_or_default(), color.map_or(look.muted, |paint| look.color(paint))),
        value,
        color,
        look,
    )
}

pub struct Custom {
    settings: CustomSegment,
    value: String,
    run: Pending<String>,
    /// The period and the directory of the latest run.
    ran: Option<(u64, PathBuf)>,
}

impl Custom {
    pub fn new(mut settings: CustomSegment) -> Self {
        let implied = [(&settings.command, CustomKind::Command), (&settings.env, CustomKind::Env)]
            .into_iter()
            .find(|(key, _)| key.is_some());
        let kind = settings.kind.or(implied.map(|(_, kind)| kind)).unwrap_or(CustomKind::Static);
        let value = match kind {
            CustomKind::Command => None,
            CustomKind::Env => settings
                .env
                .as_ref()
                .and_then(|name| std::env::var(name.trim()).ok())
                .filter(|value| !value.is_empty()),
            CustomKind::Static => settings.text.clone(),
        };
        settings.command.take_if(|_| kind != CustomKind::Command);
        Self { settings, value: value.unwrap_or_default(), run: Pending::default(), ran: None }
    }

    /// One copy at a time, once a period, and at once in a new directory.
    fn run_if_due(&mut self, cx: &mut Context) {
        let Some(command) = &self.settings.command else { return };
        let period = Duration::from_millis(
            self.settings.cache_ms.unwrap_or(DEFAULT_CACHE_MS).clamp(SHORTEST_CACHE_MS, u32::MAX.into()),
        );
        let (tick, cwd) = (cx.clock.tick(period), &cx.session().facts.cwd);
        if self.run.is_running()
            || self.ran.as_ref().is_some_and(|(ran, folder)| *ran == tick && folder == cwd)
        {
            return;
        }
        self.ran = Some((tick, cwd.clone()));
        let mut shell = Command::new("sh");
        terminal_env::apply(&mut shell);
        shell.arg("-c").arg(command).current_dir(cwd);
        self.run = cx.executor.spawn(async {
            let output = Exec::new(shell).timeout(COMMAND_TIMEOUT).stdout(MOST_COMMAND_OUTPUT).await;
            String::from_utf8_lossy(&output.unwrap_or_default())
                .trim_start()
                .lines()
                .next()
                .unwrap_or_default()
                .into()
        });
    }
}

impl Segment for Custom {
    fn handle(&mut self, _: &Event, _: &mut Context) {
        self.value = self.run.take().unwrap_or_else(|| std::mem::take(&mut self.value));
    }

    fn read(&mut self, look: &Look, cx: &mut Context) -> Option<Reading> {
        self.run_if_due(cx);
        let CustomSegment { fallback, prefix, color, .. } = &self.settings;
        let value = [Some(&self.value), fallback.as_ref()]
            .into_iter()
            .flatten()
            .find(|value| !value.trim().is_empty())?;
        Some(prefixed(prefix.as_deref(), value, color.as_ref(), look))
    }
}

impl Segment for CustomItem {
    fn read(&mut self, look: &Look, cx: &mut Context) -> Option<Reading> {
        let status = cx.session().facts.statuses.get(self.status_key.as_ref().unwrap_or(&self.id));
        match status.filter(|status| !status.trim().is_empty()) {
            Some(status) => Some(prefixed(self.prefix.as_deref(), status, self.color.as_ref(), look)),
            None if self.hide_when_missing => None,
            None => Some(Reading::of(text::headline(self.prefix.as_ref().unwrap_or(&self.id)), look.dim)),
        }
    }
}

pub struct Statuses {
    pub taken: Vec<String>,
}

impl Segment for Statuses {
    fn read(&mut self, look: &Look, cx: &mut Context) -> Option<Reading> {
        let is_shown = |key: &String| !key.starts_with("powerline.") && !self.taken.contains(key);
        let statuses = cx
            .session()
            .facts
            .statuses
            .iter()
            .filter(|(key, status)| is_shown(key) && !status.trim().is_empty());
        Some(statuses.fold(Reading::default(), |reading, (_, status)| {
            let gap = if reading.parts.is_empty() { "" } else { look.dot() };
            add_styled(reading.and(Priority::Vital, gap, look.dim), status, None, look)
        }))
    }
}
