//! Asking a model other than the conversation's, through pi's registry.

use std::time::Duration;

use super::{Context, Pi};
use crate::base::text;
use crate::pi::calls::{self, HeldImage, ModelAnswer, ModelPrompt, UsageRecord};

/// One prompt, outside the conversation.
pub struct ModelRequest {
    /// What its cost is filed under.
    pub kind: &'static str,
    /// `provider/id`.
    pub model: String,
    pub text: String,
    pub image: Option<HeldImage>,
    pub max_tokens: u32,
    pub deadline: Duration,
}

impl Pi {
    /// `then` gets the answer's text. Whatever it cost is added to the session, even if it failed.
    pub fn ask_model(
        &mut self,
        request: ModelRequest,
        then: impl FnOnce(Result<String, String>, &mut Context) + 'static,
    ) {
        let ModelRequest { kind, model, text, image, max_tokens, deadline } = request;
        let prompt = ModelPrompt { text, image, max_tokens, timeout_ms: deadline.as_millis() as u64 };
        self.invoke_then(calls::complete(&model, prompt), move |returned, cx| {
            let text = returned.and_then(|answer| {
                let text = text_of(&answer, deadline);
                let ModelAnswer { provider, model, usage, .. } = answer;
                if usage["totalTokens"].as_f64() > Some(0.0) {
                    cx.pi.invoke(calls::append_usage(UsageRecord { kind, provider, model, usage }));
                }
                text
            });
            then(text, cx);
        });
    }

    /// `then` gets each model that has a key, as `provider/id`, with whether it can see images.
    pub fn list_models(&mut self, then: impl FnOnce(Vec<(String, bool)>, &mut Context) + 'static) {
        self.invoke_then(calls::available_models(), |models, cx| {
            then(models.iter().flatten().map(|model| (model.key(), model.sees_images())).collect(), cx);
        });
    }
}

fn text_of(answer: &ModelAnswer, deadline: Duration) -> Result<String, String> {
    let text: String = answer.content.iter().filter_map(|block| block.text.as_deref()).collect();
    match &*answer.stop_reason {
        "aborted" => Err(format!("it was stopped, or took more than {}", text::duration(deadline))),
        "error" => Err(text::headline(answer.error_message.as_deref().unwrap_or_default())),
        _ if text.trim().is_empty() => Err("the answer was empty".into()),
        _ => Ok(text),
    }
}
