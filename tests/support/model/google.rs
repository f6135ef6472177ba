//! Google's `streamGenerateContent`.

use serde_json::{Value, json};

use super::{Step, Usage};

pub fn stream(steps: impl Iterator<Item = Step>, send: &mut dyn FnMut(Value) -> Option<()>) -> Option<()> {
    let mut usage = Usage::default();
    for step in steps {
        let part = match step {
            Step::Text(text) => json!({ "text": text }),
            Step::Thought(text) => json!({ "text": text, "thought": true }),
            Step::Call { id, name, arguments } => {
                json!({ "functionCall": { "id": id, "name": name, "args": arguments } })
            }
            Step::Usage(reported) => {
                usage = reported;
                continue;
            }
            Step::Fail(..) => return None,
        };
        send(json!({ "candidates": [{ "content": { "role": "model", "parts": [part] } }] }))?;
    }
    let Usage { input, output, cached } = usage;
    let usage = json!({ "promptTokenCount": input + cached, "candidatesTokenCount": output, "cachedContentTokenCount": cached });
    send(json!({ "candidates": [{ "finishReason": "STOP" }], "usageMetadata": usage }))
}
