//! The `ask` tool: questions from the model, in an overlay.

mod form;
mod wizard;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::wizard::Wizard;
use crate::api::{Context, Declare, Event, Feature, Tool, ToolUse};

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(default)]
pub struct Ask {
    /// Give the model `ask`, with which it puts questions to you in an overlay.
    enabled: bool,
}

impl Default for Ask {
    fn default() -> Self {
        Self { enabled: true }
    }
}

impl Feature for Ask {
    fn declare(declare: &mut Declare<Self>) {
        declare.settings::<Self>("wishcraft.ask");
        declare.tool("ask", "Put questions to you: text, one choice or several", Self::offer, Self::run);
    }

    fn handle(&mut self, event: &Event, cx: &mut Context) {
        if let Event::Settings = event {
            *self = cx.settings().get("wishcraft.ask");
        }
    }
}

impl Ask {
    fn offer(&mut self, cx: &mut Context) -> Option<Tool> {
        (self.enabled && cx.is_interactive()).then(|| {
            let tool = Tool::new::<form::Params>(
                "Ask the user questions that only they can answer, all in one call.",
            );
            tool.snippet("Ask the user to decide or clarify").sequential()
        })
    }

    fn run(&mut self, call: ToolUse, cx: &mut Context) {
        match call.input().and_then(form::steps) {
            Ok(steps) => Wizard::open(call, steps, cx),
            Err(error) => call.finish(Err(error)),
        }
    }
}
