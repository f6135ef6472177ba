//! OpenAI's Chat Completions.

use serde_json::{Value, json};

use super::{Step, Usage};

pub fn stream(steps: impl Iterator<Item = Step>, send: &mut dyn FnMut(Value) -> Option<()>) -> Option<()> {
    let (mut usage, mut reason) = (Usage::default(), "stop");
    for step in steps {
        let delta = match step {
            Step::Text(text) => json!({ "content": text }),
            Step::Thought(text) => json!({ "reasoning_content": text }),
            Step::Call { id, name, arguments } => {
                reason = "tool_calls";
                let function = json!({ "name": name, "arguments": arguments.to_string() });
                json!({ "tool_calls": [{ "index": fastrand::u16(..), "id": id, "type": "function", "function": function }] })
            }
            Step::Usage(reported) => {
                usage = reported;
                continue;
            }
            Step::Fail(..) => return None,
        };
        send(json!({ "choices": [{ "index": 0, "delta": delta }] }))?;
    }
    let Usage { input, output, cached } = usage;
    let details = json!({ "cached_tokens": cached });
    let usage = json!({ "prompt_tokens": input + cached, "completion_tokens": output, "prompt_tokens_details": details });
    send(json!({ "choices": [{ "index": 0, "delta": {}, "finish_reason": reason }], "usage": usage }))?;
    send("[DONE]".into())
}
