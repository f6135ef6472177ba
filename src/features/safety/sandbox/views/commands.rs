//! `/sandbox`.

use anyhow::{Result, bail, ensure};

use crate::api::views::Question;
use crate::api::{Completion, Context, Declare, Level, Severity, trust};
use crate::base::paths;
use crate::config::validate;
use crate::features::safety::sandbox::{NAME, Sandbox};

const ACTIONS: [(&str, &str); 6] = [
    ("status", "Say whether it is on, and what is wrong"),
    ("show", "Show the rules in force"),
    ("validate", "Check the sandbox.json files"),
    ("reload", "Confirm what the files would loosen"),
    ("on", "Turn it on until pi exits"),
    ("off", "Turn it off until pi exits"),
];

pub fn declare(declare: &mut Declare<Sandbox>) {
    declare
        .command(
            "sandbox [status|show|validate|reload|on|off]",
            "Confine the model's commands and file tools",
            run,
        )
        .completion(|_, _, _| ACTIONS.iter().map(|(action, about)| Completion::new(action, about)).collect());
}

fn run(sandbox: &mut Sandbox, args: &str, cx: &mut Context) -> Result<()> {
    sandbox.follow(cx);
    match &*args.trim().to_lowercase() {
        "" => cx.ui.show_page(NAME, ""),
        "show" => cx.ui.show_page(NAME, "Rules"),
        "status" => status(sandbox, cx),
        "validate" => validate(sandbox, cx),
        "reload" => {
            ensure!(sandbox.inherited.is_none(), "The rules are those of the agent that started this one");
            if sandbox.untrusted.is_empty() {
                reload(sandbox, cx);
            } else {
                trust::ask(cx, "sandbox.json", |_, cx| cx.with(reload));
            }
        }
        action @ ("on" | "off") => {
            sandbox.switch = Some(action == "on");
            sandbox.publish(cx);
            status(sandbox, cx);
        }
        other => bail!(
            "/sandbox cannot {other:?}; {}",
            validate::suggest(other, ACTIONS.iter().map(|(action, _)| *action))
        ),
    }
    Ok(())
}

fn status(sandbox: &Sandbox, cx: &mut Context) {
    let troubles = sandbox.troubles(cx);
    let level = if troubles.iter().any(|(severity, _)| *severity >= Severity::Warning) {
        Level::Warning
    } else {
        Level::Info
    };
    let lines = [format!("The sandbox is {}.", sandbox.summary(&cx.env))]
        .into_iter()
        .chain(troubles.into_iter().map(|(_, text)| text));
    cx.ui.notify(level, &lines.collect::<Vec<_>>().join("\n"));
}

fn validate(sandbox: &Sandbox, cx: &mut Context) {
    let mut lines = Vec::new();
    for file in sandbox.confirmed.files() {
        let verdict = if file.stamp.is_some() { "is valid" } else { "does not exist" };
        lines.extend(file.problems.is_empty().then(|| format!("{} {verdict}.", paths::display(&file.path))));
        lines.extend(file.problems.iter().map(ToString::to_string));
    }
    let is_broken = sandbox.confirmed.files().any(|file| file.fault().is_some());
    cx.ui.notify(if is_broken { Level::Error } else { Level::Info }, &lines.join("\n"));
}

fn reload(sandbox: &mut Sandbox, cx: &mut Context) {
    sandbox.follow(cx);
    if sandbox.confirmed.files().any(|file| file.fault().is_some()) {
        return validate(sandbox, cx);
    }
    let seen = sandbox.confirmed.seen();
    let confirm = |sandbox: &mut Sandbox, cx: &mut Context| {
        sandbox.confirmed.confirm(seen);
        sandbox.publish(cx);
        status(sandbox, cx);
    };
    if sandbox.unconfirmed.is_empty() {
        return confirm(sandbox, cx);
    }
    let question = Question::new("Loosen the sandbox?")
        .reason("The project or a sandbox.json has changed during this run. Confirm only what you meant.")
        .subject(sandbox.unconfirmed.join("\n"))
        .answer("No", "the rules stay as they are")
        .answer("Yes", "put these in force");
    cx.ask(question, |chosen, cx| {
        if chosen == Some(1) {
            cx.with(confirm);
        }
    });
}
