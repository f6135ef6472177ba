//! `/retry`: going on after an interruption or an error.

use anyhow::{Context as _, Result};

use super::Recovery;
use crate::api::{Context, Declare, Feature, Level};
use crate::pi::calls::{self, CustomMessage, MessageOptions};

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

pub(super) fn has_begun(cx: &Context) -> bool {
    let session = cx.session();
    session.facts.session_file.as_ref().is_some_and(|file| file.exists())
        || session.last_answer.is_some()
        || !session.facts.is_idle
}

impl Retry {
    fn run(&mut self, _: &str, cx: &mut Context) -> Result<()> {
        if has_begun(cx) {
            self.go_on(cx);
            return Ok(());
        }
        let cut_off = cx.state::<Recovery>().borrow().cut_off.clone();
        let session = cut_off.context("There is nothing to retry yet")?;
        cx.pi.invoke_then(calls::switch_session(&session), |switched, cx| match switched {
            Ok(outcome) if !outcome.cancelled => cx.with(Self::go_on),
            Ok(_) => cx.ui.notify(Level::Error, "Cannot retry: an extension cancelled it"),
            Err(cause) => cx.ui.notify(Level::Error, &format!("Cannot retry: {cause}")),
        });
        Ok(())
    }

    fn go_on(&mut self, cx: &mut Context) {
        if std::mem::replace(&mut self.is_waiting, true) {
            return;
        }
        cx.pi.invoke(calls::abort());
        cx.pi.invoke_then(calls::wait_for_idle(), |stopped, cx| {
            cx.with(|retry: &mut Self, _| retry.is_waiting = false);
            let message = CustomMessage::hidden("retry", CONTINUATION);
            match stopped {
                Ok(()) => cx.pi.invoke(calls::send_message(message, MessageOptions::NEW_TURN)),
                Err(cause) => cx.ui.notify(Level::Error, &format!("Cannot retry: {cause}")),
            }
        });
    }
}
