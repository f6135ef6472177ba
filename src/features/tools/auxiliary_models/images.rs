//! Words in the place of images, for a model that cannot see.

use std::time::Duration;

use crate::api::pipeline::{CallContext, Phase, Step};
use crate::api::{Level, ModelRequest, Remote, Responder};
use crate::base::runtime;
use crate::pi::calls::HeldImage;
use crate::pi::gate::ToolResult;
use crate::pi::tool::text_block;

const DESCRIBE: &str = "Describe this image for a programmer who cannot see it. Transcribe all of its text exactly, \
    then give its layout, colours and anything that looks wrong.";

/// The `provider/id` of a model that can see.
pub struct Describer(pub String);

impl Describer {
    /// The images stay in the prompt, for a later model that can see them.
    pub fn describe_attached(self, count: usize, responder: Responder<Vec<String>>) {
        runtime::spawn_blocking(move || {
            let request_id = responder.request_id();
            let describe = |index| self.describe(HeldImage { request_id, index }, responder.remote());
            // A gap would pair the rest with the wrong images, and after Esc the bridge no longer holds them.
            let descriptions = (0..count).map_while(describe).collect();
            responder.respond(descriptions);
        });
    }

    fn describe(&self, image: HeldImage, remote: &Remote) -> Option<String> {
        let model = self.0.clone();
        let request = ModelRequest {
            kind: "image",
            model: model.clone(),
            text: DESCRIBE.into(),
            image: Some(image),
            max_tokens: 4096,
            deadline: Duration::from_secs(60),
        };
        let description = remote.request(|text, cx| {
            cx.pi.ask_model(request, move |answer, cx| match answer {
                Ok(answer) => drop(text.send(answer)),
                Err(cause) => {
                    cx.ui.notify(Level::Warning, &format!("{model} did not describe the image: {cause}"))
                }
            })
        })?;
        Some(format!("[The image, as {} describes it:]\n{description}", self.0))
    }
}

impl Step for Describer {
    fn phases(&self) -> &'static [Phase] {
        &[Phase::Amend]
    }

    fn after(&self, _: Phase, result: &mut ToolResult, context: &CallContext) {
        let mut has_changed = false;
        let blocks = result.content.as_array_mut().filter(|_| result.call.parent_tool_call_id.is_none());
        for block in blocks.into_iter().flatten() {
            let image = block
                .as_u64()
                .map(|index| HeldImage { request_id: context.request_id, index: index as usize });
            if let Some(description) = image.and_then(|image| self.describe(image, &context.remote)) {
                *block = text_block(description);
                has_changed = true;
            }
        }
        // pi would tell the user that the model saw only a placeholder.
        if let Some(details) = result.details.as_object_mut().filter(|_| has_changed) {
            details.remove("imageUnsupportedByModel");
        }
    }
}
