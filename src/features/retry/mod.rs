//! `/retry`: going on after an interruption or an error.

use anyhow::{Result, ensure};
use serde_json::json;

use crate::api::{Context, Declare, Feature, Level};

const CONTINUATION: &str = "Your last turn was cut short. Go on from where it stopped. \
    A tool call that was interrupted may have done part of its work, so check before you repeat it.";

#[derive(Default)]
pub struct Retry {
    is_waiting: bool,
}

impl Feature for Retry {
    fn declare(declare: &mut Declare<Self>) {
        declare
            .command("retry", "Continue after an interruption or an error", Self::run)
            .switch("wishcraft.retry.enabled");
    }
}

impl Retry {
    fn run(&mut self, _: &str, cx: &mut Context) -> Result<()> {
        let session = cx.session();
        let has_begun = session.facts.session_file.as_ref().is_some_and(|file| file.exists())
            || session.last_answer.is_some();
        ensure!(has_begun || !session.facts.is_idle, "There is nothing to retry yet");
        if std::mem::replace(&mut self.is_waiting, true) {
            return Ok(());
        }
        cx.invoke("ctx.abort", Vec::new());
        cx.invoke_then("command.waitForIdle", Vec::new(), |stopped, cx| {
            cx.with(|retry: &mut Self, _| retry.is_waiting = false);
            let message = json!({ "customType": "retry", "content": CONTINUATION, "display": false });
            match stopped {
                Ok(_) => drop(cx.invoke(
                    "pi.sendMessage",
                    vec![message, json!({ "triggerTurn": true, "deliverAs": "followUp" })],
                )),
                Err(cause) => cx.notify(Level::Error, &format!("Cannot retry: {cause}")),
            }
        });
        Ok(())
    }
}
