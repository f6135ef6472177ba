//! Asking a model other than the conversation's, through pi's registry.

use std::time::Duration;

use serde_json::{Value, json};

use super::{Context, Pi, value_at};
use crate::base::text;

/// One prompt, outside the conversation.
pub struct Aside {
    /// What its cost is filed under.
    pub kind: &'static str,
    /// `provider/id`.
    pub model: String,
    /// pi's content blocks.
    pub content: Vec<Value>,
    pub max_tokens: u32,
    pub deadline: Duration,
}

impl Pi {
    /// `then` gets the answer's text. Whatever it cost is added to the session, even if it failed.
    pub fn ask_model(
        &mut self,
        aside: Aside,
        then: impl FnOnce(Result<String, String>, &mut Context) + 'static,
    ) {
        let context = json!({ "messages": [{ "role": "user", "content": aside.content, "timestamp": 0 }] });
        let options = json!({ "maxTokens": aside.max_tokens, "timeoutMs": aside.deadline.as_millis() as u64, "maxRetries": 0 });
        let args =
            vec![value_at("ctx.modelRegistry"), aside.model.into(), context, options, value_at("ctx.signal")];
        self.invoke_then("complete", args, move |returned, cx| {
            let text = returned.and_then(|answer| {
                if answer["usage"]["totalTokens"].as_f64() > Some(0.0) {
                    let record = json!({ "kind": aside.kind, "provider": answer["provider"], "model": answer["model"], "usage": answer["usage"] });
                    cx.pi.invoke("pi.appendUsage", vec![record]);
                }
                let blocks = answer["content"].as_array().into_iter().flatten();
                let text: String = blocks.filter_map(|block| block["text"].as_str()).collect();
                match answer["stopReason"].as_str() {
                    Some("aborted") => Err(format!("it was stopped, or took more than {}", text::duration(aside.deadline))),
                    Some("error") => Err(text::headline(answer["errorMessage"].as_str().unwrap_or_default())),
                    _ if text.trim().is_empty() => Err("the answer was empty".into()),
                    _ => Ok(text),
                }
            });
            then(text, cx);
        });
    }

    /// `then` gets each model that has a key, as `provider/id`, with whether it can see images.
    pub fn list_models(&mut self, then: impl FnOnce(Vec<(String, bool)>, &mut Context) + 'static) {
        self.invoke_then("ctx.modelRegistry.getAvailable", Vec::new(), |models, cx| {
            let models = models.unwrap_or_default();
            let listed = models.as_array().into_iter().flatten().filter_map(|model| {
                let sees = model["input"].as_array()?.contains(&"image".into());
                Some((format!("{}/{}", model["provider"].as_str()?, model["id"].as_str()?), sees))
            });
            then(listed.collect(), cx);
        });
    }
}
