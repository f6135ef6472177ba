//! Anthropic's Messages.

use serde_json::{Value, json};

use super::{Step, Usage};

pub fn stream(steps: impl Iterator<Item = Step>, send: &mut dyn FnMut(Value) -> Option<()>) -> Option<()> {
    let message = json!({ "id": "msg_1", "role": "assistant", "content": [], "usage": { "input_tokens": 0, "output_tokens": 0 } });
    send(json!({ "type": "message_start", "message": message }))?;
    let (mut usage, mut reason) = (Usage::default(), "end_turn");
    for (index, step) in steps.enumerate() {
        let (block, delta) = match step {
            Step::Text(text) => {
                (json!({ "type": "text", "text": "" }), json!({ "type": "text_delta", "text": text }))
            }
            Step::Thought(text) => (
                json!({ "type": "thinking", "thinking": "" }),
                json!({ "type": "thinking_delta", "thinking": text }),
            ),
            Step::Call { id, name, arguments } => {
                reason = "tool_use";
                let block = json!({ "type": "tool_use", "id": id, "name": name, "input": {} });
                (block, json!({ "type": "input_json_delta", "partial_json": arguments.to_string() }))
            }
            Step::Usage(reported) => {
                usage = reported;
                continue;
            }
            Step::Fail(..) => return None,
        };
        send(json!({ "type": "content_block_start", "index": index, "content_block": block }))?;
        send(json!({ "type": "content_block_delta", "index": index, "delta": delta }))?;
        send(json!({ "type": "content_block_stop", "index": index }))?;
    }
    let usage = json!({ "input_tokens": usage.input, "output_tokens": usage.output, "cache_read_input_tokens": usage.cached });
    send(json!({ "type": "message_delta", "delta": { "stop_reason": reason }, "usage": usage }))?;
    send(json!({ "type": "message_stop" }))
}
