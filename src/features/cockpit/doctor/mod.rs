//! The doctor: every feature's findings in one place, and one line in pi for each that needs fixing.

mod clashes;
mod packages;

use std::collections::HashSet;

use ratatui::text::{Line, Span};

use crate::api::views::Report;
use crate::api::{Context, Declare, Event, Feature, Finding, Level, Severity, reports};
use crate::base::paths;
use crate::term::color::Depth;
use crate::ui::draw;
use crate::ui::look::Charset;

/// A broken file can have any number of faults, and pi's transcript is not the place for them all.
const MOST_NOTICES: usize = 8;

#[derive(Default)]
pub struct Doctor {
    /// What the user has been told, and is still true.
    told: HashSet<String>,
    is_due: bool,
    commands_seen: usize,
    /// Findings that need files read, from when settings last changed.
    clashes: Vec<Finding>,
}

impl Feature for Doctor {
    fn declare(declare: &mut Declare<Self>) {
        declare.check(Self::check);
        declare.page(
            crate::api::pages::DIAGNOSTICS,
            "Diagnostics",
            'd',
            "What works, what does not, and the fix",
            |_, _, _| Report::page(lines),
        );
    }

    fn handle(&mut self, event: &Event, cx: &mut Context) {
        let commands = cx.session().facts.commands.len() + cx.session().facts.keys.len();
        let has_new_resources = std::mem::replace(&mut self.commands_seen, commands) != commands;
        // pi's keys and commands are the last facts to arrive.
        if commands > 0 && (has_new_resources || matches!(event, Event::Settings)) {
            self.clashes = [packages::find(cx), clashes::find(cx)].concat();
            self.is_due = true;
        }
    }

    fn draw(&mut self, cx: &mut Context) {
        if !std::mem::take(&mut self.is_due) {
            return;
        }
        let findings = [self.check(cx), reports::findings(cx)].concat();
        let current: Vec<String> = findings
            .into_iter()
            .filter(|each| {
                each.severity == Severity::Warning
                    || (each.severity, each.topic) == (Severity::Error, "settings")
            })
            .map(|each| each.text)
            .collect();
        let new: Vec<&String> = current.iter().filter(|text| !self.told.contains(*text)).collect();
        for text in new.iter().take(MOST_NOTICES) {
            cx.ui.notify(Level::Warning, &format!("wishcraft: {text}"));
        }
        if new.len() > MOST_NOTICES {
            cx.ui.notify(
                Level::Warning,
                &format!("wishcraft: {} more in /wishcraft diagnostics", new.len() - MOST_NOTICES),
            );
        }
        self.told = current.into_iter().collect();
    }
}

impl Doctor {
    fn check(&mut self, cx: &mut Context) -> Vec<Finding> {
        let (look, session) = (cx.ui.look(), cx.session());
        let ok = |topic, text: String| Finding::new(Severity::Ok, topic, text);
        let mut findings = Vec::new();
        if session.opened.is_some() {
            findings.push(ok("pi", format!("{} at {}", session.pi_version, paths::display(&cx.env.pi_path))));
            findings.push(ok("bridge", format!("attached, wishcraft {}", env!("CARGO_PKG_VERSION"))));
            findings.push(match &session.facts.model {
                Some(model) => ok("model", model.key()),
                None => Finding::new(Severity::Note, "model", "none is set up; use /login in pi"),
            });
        }
        findings.extend(cx.config.problems().map(Finding::from));
        if cx.config.problems().next().is_none() {
            let files: Vec<String> =
                cx.config.settings().files().filter(|file| file.exists()).map(paths::display).collect();
            findings.push(ok(
                "settings",
                if files.is_empty() { "all defaults".into() } else { files.join(", ") },
            ));
        }
        findings.extend(self.clashes.iter().cloned());
        let font = match look.charset {
            Charset::NerdFont => "Nerd Font icons (if you see boxes, set POWERLINE_NERD_FONTS=0)",
            Charset::Unicode => "Unicode (with a Nerd Font, set POWERLINE_NERD_FONTS=1)",
            Charset::Ascii => "ASCII",
        };
        let colours = match look.depth {
            Depth::True => "24-bit",
            Depth::Ansi256 => "256",
            Depth::Ansi16 => "16",
            Depth::None => "none",
        };
        findings.extend([ok("font", font.into()), ok("colours", colours.into())]);
        findings
    }
}

fn lines(width: u16, cx: &mut Context) -> Vec<Line<'static>> {
    let look = cx.ui.look();
    let mut findings = reports::findings(cx);
    findings.sort_by_key(|finding| std::cmp::Reverse(finding.severity));
    let line = |finding: &Finding| {
        let (mark, color) = finding.severity.mark(&look);
        draw::labelled(
            Span::styled(format!("{mark} {:<10}", finding.topic), color),
            &finding.text,
            look.text,
            width,
        )
    };
    findings.iter().flat_map(line).collect()
}
