//! The `finish` tool, with which a chart's agent ends its state. No other pi is offered it.

use serde_json::{Map, Value, json};

use super::chart::shape::Shape;
use crate::api::{Context, Declare, Feature, Tool, ToolOutput, ToolUse};

pub const NAME: &str = "finish";

#[derive(Default)]
pub struct Finish;

impl Feature for Finish {
    fn declare(declare: &mut Declare<Self>) {
        declare.tool(
            NAME,
            "In a chart's agent: end the state with an event and its output",
            Self::offer,
            Self::run,
        );
    }
}

impl Finish {
    fn offer(&mut self, cx: &mut Context) -> Option<Tool> {
        let parameters = cx.env.briefing.as_ref()?.notes.get(NAME)?.clone();
        let tool = Tool::with_schema(
            "End this step of the workflow. Call it once, by itself, when the work is done.",
            parameters,
        );
        Some(tool.snippet("End this step of the workflow").model_only().sequential())
    }

    /// pi has checked the input against the schema, and the runner checks the rest.
    fn run(&mut self, call: ToolUse, _: &mut Context) {
        let output = ToolOutput::text("Noted.").details(call.input.clone());
        call.finish(Ok(ToolOutput { terminate: true, ..output }));
    }
}

/// What gives an agent the tool, with its state's own schema.
pub fn notes(events: &[String], reply: Option<&Shape>) -> Map<String, Value> {
    let mut schema = json!({
        "type": "object",
        "properties": { "event": { "type": "string", "enum": events } },
        "required": ["event"],
        "additionalProperties": false,
    });
    if let Some(reply) = reply {
        schema["properties"]["output"] = reply.nested_at("/properties/output");
        schema["required"] = json!(["event", "output"]);
    }
    Map::from_iter([(NAME.to_owned(), schema)])
}
