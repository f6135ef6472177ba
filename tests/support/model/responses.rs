//! OpenAI's Responses.

use serde_json::{Value, json};

use super::{Step, Usage};

pub fn stream(steps: impl Iterator<Item = Step>, send: &mut dyn FnMut(Value) -> Option<()>) -> Option<()> {
    send(json!({ "type": "response.created", "response": { "id": "resp_1" } }))?;
    let mut usage = Usage::default();
    for (index, step) in steps.enumerate() {
        let serial = fastrand::u32(..);
        let item = match step {
            Step::Text(text) => {
                let content = json!([{ "type": "output_text", "text": text }]);
                json!({ "type": "message", "id": format!("msg_{serial}"), "role": "assistant", "content": content })
            }
            Step::Thought(text) => {
                json!({ "type": "reasoning", "id": format!("rs_{serial}"), "summary": [{ "type": "summary_text", "text": text }] })
            }
            Step::Call { id, name, arguments } => {
                json!({ "type": "function_call", "id": format!("fc_{serial}"), "call_id": id, "name": name, "arguments": arguments.to_string() })
            }
            Step::Usage(reported) => {
                usage = reported;
                continue;
            }
            Step::Fail(..) => return None,
        };
        send(json!({ "type": "response.output_item.added", "output_index": index, "item": item }))?;
        send(json!({ "type": "response.output_item.done", "output_index": index, "item": item }))?;
    }
    let Usage { input, output, cached } = usage;
    let usage = json!({ "input_tokens": input + cached, "output_tokens": output, "input_tokens_details": { "cached_tokens": cached } });
    send(
        json!({ "type": "response.completed", "response": { "id": "resp_1", "status": "completed", "usage": usage } }),
    )
}
