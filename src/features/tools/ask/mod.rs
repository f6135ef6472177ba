//! The `ask` tool: questions from the model, in an overlay.

mod questions;
mod relay;

use anyhow::Result;

use crate::api::views::form::{Entry, Form, FormOwner, Layout};
use crate::api::{Context, Declare, Draft, Feature, Tool, ToolOutput, ToolUse};
use crate::base::pending::Pending;
use crate::base::text;

const SWITCH: &str = "wishcraft.ask.enabled";
const NOBODY: &str =
    "Nobody can be asked in this run. Put your questions in your answer, or decide yourself.";

#[derive(Default)]
pub struct Ask;

impl Feature for Ask {
    fn declare(declare: &mut Declare<Self>) {
        declare.toggle(SWITCH, "Give the model `ask`, with which it puts questions to you in an overlay.");
        declare.tool("ask", "Put questions to you: text, one choice or several", Self::offer, Self::run);
    }
}

impl Ask {
    fn offer(&mut self, cx: &mut Context) -> Option<Tool> {
        let is_inherited = cx.session().facts.inherited_tools.contains("ask");
        (cx.config.is_on(SWITCH) && (cx.env.can_ask() || is_inherited)).then(|| {
            let tool = Tool::new::<questions::Params>(
                "Ask the user questions that only they can answer, all in one call.",
            );
            tool.snippet("Ask the user to decide or clarify").titled_by(&["question"]).sequential()
        })
    }

    fn run(&mut self, call: ToolUse, cx: &mut Context) {
        match call.input().and_then(questions::entries) {
            _ if !cx.env.can_ask() => call.finish(Ok(ToolOutput::error(NOBODY))),
            Ok((ids, entries)) if !cx.env.is_interactive => {
                call.spawn(move |call| Ok(relay::ask(call, &ids, entries)))
            }
            Ok((ids, entries)) => {
                cx.ui.await_user(Some(text::headline(&entries[0].label)));
                let form = Form {
                    layout: Layout::Steps,
                    title: vec!["The model asks".into()],
                    verb: "send",
                    entries,
                    is_unasked: true,
                    until: call.cancel.clone(),
                    ..Form::default()
                };
                form.open(WaitingCall { call: Some(call), ids }, cx);
            }
            Err(error) => call.finish(Err(error)),
        }
    }
}

struct WaitingCall {
    call: Option<ToolUse>,
    ids: Vec<String>,
}

impl FormOwner for WaitingCall {
    fn submit(&mut self, _: &[Entry], _: &Context) -> Result<Option<Pending<Result<()>>>> {
        Ok(None)
    }

    /// The model gets a result in any case, and text that was not sent goes to the draft.
    fn closed(&mut self, entries: &[Entry], is_sent: bool) {
        let Some(call) = self.call.take() else { return };
        let unsent: Vec<&str> = entries.iter().filter(|_| !is_sent).filter_map(Entry::typed).collect();
        let unsent = text::printable_paste(&unsent.join("\n"), "    ");
        call.remote().post(move |cx| {
            cx.ui.await_user(None);
            if !unsent.is_empty() {
                cx.editor.edit(move |draft, _| draft.append(&Draft::of(unsent)));
            }
        });
        call.finish(Ok(if is_sent {
            questions::answered(&self.ids, entries)
        } else {
            questions::cancelled()
        }));
    }
}
