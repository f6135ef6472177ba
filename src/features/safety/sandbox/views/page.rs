//! The sandbox's state, on Signal, on the Deck and for the doctor.

use ratatui::text::Line;

use crate::api::segment::{Priority, Reading, SegmentSpec};
use crate::api::views::{self, Report, Tabs};
use crate::api::{Context, Declare, Environment, Finding, Severity};
use crate::base::{paths, text};
use crate::features::safety::sandbox::rules::confirmed::Scope;
use crate::features::safety::sandbox::rules::patterns::USUAL_SECRETS;
use crate::features::safety::sandbox::rules::policy::CREDENTIALS;
use crate::features::safety::sandbox::rules::{List, Switch};
use crate::features::safety::sandbox::{NAME, Sandbox, backends, foreign_bash};
use crate::ui::draw;
use crate::ui::look::Look;

type Lines = Vec<Line<'static>>;

pub fn declare(declare: &mut Declare<Sandbox>) {
    declare.page(NAME, "Sandbox", 'x', "What the model may read, write and reach", |_, tab, _| {
        let report = |lines: fn(&Sandbox, u16, &Context) -> Lines| {
            Report::page(move |width, cx| lines(&cx.state::<Sandbox>().borrow(), width, cx))
        };
        Tabs::page(vec![("State", report(state)), ("Rules", report(rules))], tab)
    });
    let segment = SegmentSpec::plain(NAME, "Whether the sandbox is on, once it is configured", reading);
    declare.segment(segment.icon("\u{f023}", "▣", "#").priority(Priority::High).page(NAME));
    declare.check(|sandbox, cx| {
        // `ctl doctor` has no later moment at which to hear of it.
        if let Some((checks, policy)) = sandbox.checks.as_ref().zip(sandbox.policy.as_ref())
            && policy.state.is_on
            && !cx.env.is_interactive
        {
            sandbox.health.get_or_insert_with(|| checks.probe(policy).map(|_| false));
        }
        let troubles = sandbox.troubles(cx);
        let is_well = troubles.iter().all(|(severity, _)| *severity < Severity::Error);
        let summary = is_well.then(|| (Severity::Ok, sandbox.summary(&cx.env)));
        summary
            .into_iter()
            .chain(troubles)
            .map(|(severity, text)| Finding::new(severity, NAME, text))
            .collect()
    });
}

impl Sandbox {
    /// Why calls are refused.
    fn failures(&self, cx: &Context) -> Vec<String> {
        let Some(policy) = self.policy.as_ref().filter(|policy| policy.state.is_on) else {
            return Vec::new();
        };
        let fault = policy.state.fault.iter().map(|fault| format!("Tool calls are refused: {fault}"));
        let owner =
            cx.session().facts.tool_owners.get("bash").filter(|owner| !owner.ends_with("wishcraft.ts"));
        let causes = self
            .health
            .iter()
            .filter_map(|health| health.clone().err())
            .chain(owner.map(|owner| foreign_bash(owner)));
        fault.chain(causes.map(|cause| format!("Commands are refused: {cause}"))).collect()
    }

    pub(super) fn summary(&self, env: &Environment) -> String {
        let by = match (self.switch, env.args.sandbox) {
            _ if self.inherited.is_some() => "as in the agent that started this one",
            (Some(true), _) => "by /sandbox on",
            (Some(false), _) => "by /sandbox off",
            (_, Some(true)) => "by --sandbox",
            (_, Some(false)) => "by --no-sandbox",
            _ if self.checks.is_some() => "by sandbox.json",
            _ => return "off; /sandbox on, --sandbox or a sandbox.json turns it on".into(),
        };
        if self.is_on() { format!("on, {by}, with {}", backends::MECHANISM) } else { format!("off, {by}") }
    }

    pub(super) fn troubles(&self, cx: &Context) -> Vec<(Severity, String)> {
        let mut troubles: Vec<_> =
            self.failures(cx).into_iter().map(|failure| (Severity::Error, failure)).collect();
        let refusing = self.confirmed.files().find_map(|file| file.fault()).filter(|_| self.is_on());
        for problem in self
            .confirmed
            .files()
            .flat_map(|file| &file.problems)
            .filter(|problem| Some(*problem) != refusing)
        {
            troubles.push((Severity::Warning, problem.to_string()));
        }
        let first = |changes: &[String]| match changes {
            [only] => only.clone(),
            _ => format!("{} and {} more", changes[0], changes.len() - 1),
        };
        if self.is_on() && !self.unconfirmed.is_empty() {
            let text = format!(
                "The files here would loosen the sandbox ({}). /sandbox reload confirms it",
                first(&self.unconfirmed)
            );
            troubles.push((Severity::Warning, text));
        }
        if self.is_on() && !self.untrusted.is_empty() {
            let text = format!(
                "This project is not trusted, so its sandbox.json only tightens ({} is ignored). See /sandbox reload",
                first(&self.untrusted)
            );
            troubles.push((Severity::Warning, text));
        }
        if self.is_on() && self.health == Some(Ok(true)) {
            let text = "The project has too many folders to index, so patterns do not protect the deepest from commands";
            troubles.push((Severity::Warning, text.into()));
        }
        troubles
    }
}

fn reading(look: &Look, cx: &mut Context) -> Option<Reading> {
    let state = cx.state::<Sandbox>();
    let sandbox = state.borrow();
    Some(match () {
        () if !sandbox.is_on() => {
            sandbox.checks.as_ref().map(|_| Reading::of("sandbox off", look.warning))?
        }
        () if !sandbox.failures(cx).is_empty() => Reading::of("sandbox broken", look.error),
        () if !sandbox.unconfirmed.is_empty() => {
            Reading::of("sandbox", look.success).and(Priority::High, " changed", look.warning)
        }
        () => Reading::of("sandbox", look.success),
    })
}

fn state(sandbox: &Sandbox, width: u16, cx: &Context) -> Lines {
    let (look, mut lines) = (cx.ui.look(), Lines::new());
    let mut fact = |label, value: &str, color| {
        lines.extend(views::fact(label, &text::printable(value), color, width, &look))
    };
    fact("Sandbox", &sandbox.summary(&cx.env), if sandbox.is_on() { look.success } else { look.warning });
    let main = sandbox.confirmed.main.as_ref().map(|_| "Main's");
    let labels = ["Yours"].into_iter().chain(main).chain(["Project's"]);
    for (label, file) in labels.zip(sandbox.confirmed.files()).filter(|_| sandbox.inherited.is_none()) {
        let shown = paths::display(file.path.strip_prefix(&sandbox.confirmed.project).unwrap_or(&file.path));
        match file.stamp {
            Some(_) => fact(label, &shown, look.text),
            None => fact(label, &format!("{shown} (none)"), look.muted),
        }
    }
    for (severity, text) in sandbox.troubles(cx) {
        fact(if severity == Severity::Error { "Broken" } else { "Note" }, &text, severity.mark(&look).1);
    }
    for grant in sandbox.confirmed.grants_here() {
        let scope = match grant.scope {
            Scope::Session => "for this session",
            Scope::Project => "for this project",
            Scope::Always => "always",
        };
        fact("Allowed", &format!("{} {scope}", grant.entry), look.text);
    }
    views::heading(&mut lines, "Refusals", &look);
    lines.extend(sandbox.refusals.is_empty().then(|| Line::styled("Nothing has been refused.", look.muted)));
    for (at, refusal) in &sandbox.refusals {
        let age = text::duration(cx.clock.wall().duration_since(*at).unwrap_or_default());
        lines.extend(draw::labelled(
            draw::column(&age, 7, "", look.muted),
            &text::printable(refusal),
            look.text,
            width,
        ));
    }
    lines
}

fn rules(sandbox: &Sandbox, width: u16, cx: &Context) -> Lines {
    let (look, mut lines) = (cx.ui.look(), Lines::new());
    let Some(policy) = &sandbox.policy else { return lines };
    lines.extend(
        (!sandbox.is_on()).then(|| Line::styled("These apply once the sandbox is on.", look.warning)),
    );
    let switches: Vec<&str> =
        Switch::ALL.into_iter().filter(|switch| policy.rules().has(*switch)).map(Switch::key).collect();
    let listed = List::ALL.map(|list| {
        let built_in = match list {
            List::Strip => &CREDENTIALS[..],
            List::DenyWrite => &USUAL_SECRETS,
            _ => &[],
        };
        (
            list.key(),
            policy.rules().list(list).iter().map(String::as_str).chain(built_in.iter().copied()).collect(),
        )
    });
    for (title, entries) in
        listed.into_iter().chain([("Switched on", switches)]).filter(|(_, entries)| !entries.is_empty())
    {
        views::heading(&mut lines, title, &look);
        let rows = draw::wrap(&text::printable(&entries.join(", ")), width);
        lines.extend(rows.into_iter().map(|row| Line::styled(row, look.text)));
    }
    lines
}
