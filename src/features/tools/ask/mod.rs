//! The `ask` tool: questions from the model, in an overlay.

mod form;
mod relay;
mod wizard;

use self::wizard::Wizard;
use crate::api::{Context, Declare, Feature, Tool, ToolOutput, ToolUse};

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
            let tool = Tool::new::<form::Params>(
                "Ask the user questions that only they can answer, all in one call.",
            );
            tool.snippet("Ask the user to decide or clarify").titled_by(&["question"]).sequential()
        })
    }

    fn run(&mut self, call: ToolUse, cx: &mut Context) {
        match call.input().and_then(form::steps) {
            _ if !cx.env.can_ask() => call.finish(Ok(ToolOutput::error(NOBODY))),
            Ok(steps) if !cx.env.is_interactive => call.spawn(|call| Ok(relay::ask(call, steps))),
            Ok(steps) => Wizard::open(call, steps, cx),
            Err(error) => call.finish(Err(error)),
        }
    }
}
