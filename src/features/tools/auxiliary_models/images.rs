//! Words in the place of images, for a model that cannot see.

use std::time::Duration;

use serde_json::Value;

use crate::api::{Aside, Level, Remote, Site, Stage, Ticket, value_at};
use crate::base::runtime;
use crate::pi::gate::ToolResult;
use crate::pi::tool::text_block;

const DESCRIBE: &str = "Describe this image for a programmer who cannot see it. Transcribe all of its text exactly, \
    then give its layout, colours and anything that looks wrong.";

/// The `provider/id` of a model that can see.
pub struct Describer(pub String);

impl Describer {
    /// The images stay in the prompt, for a later model that can see them.
    pub fn describe_attached(self, count: usize, ticket: Ticket) {
        runtime::spawn_blocking(move || {
            let describe = |index| self.describe(&format!("{}.{index}", ticket.subject()), ticket.remote());
            // A gap would pair the rest with the wrong images, and after Esc the bridge no longer holds them.
            let descriptions: Vec<Value> = (0..count).map_while(describe).collect();
            ticket.answer(descriptions);
        });
    }

    /// A text block for the image that the bridge holds at `path`.
    fn describe(&self, path: &str, remote: &Remote) -> Option<Value> {
        let model = self.0.clone();
        let aside = Aside {
            kind: "image",
            model: model.clone(),
            content: vec![text_block(DESCRIBE.into()), value_at(path)],
            max_tokens: 4096,
            deadline: Duration::from_secs(60),
        };
        let description = remote.request(|text, cx| {
            cx.pi.ask_model(aside, move |answer, cx| match answer {
                Ok(answer) => drop(text.send(answer)),
                Err(cause) => {
                    cx.ui.notify(Level::Warning, &format!("{model} did not describe the image: {cause}"))
                }
            })
        })?;
        Some(text_block(format!("[The image, as {} describes it:]\n{description}", self.0)))
    }
}

impl Stage for Describer {
    fn amend(&self, result: &mut ToolResult, site: &Site) -> bool {
        let mut has_changed = false;
        let blocks = result.content.as_array_mut().filter(|_| result.call.parent_tool_call_id.is_none());
        for block in blocks.into_iter().flatten().filter(|block| block.is_u64()) {
            if let Some(description) = self.describe(&format!("{}.{block}", site.blocks), &site.remote) {
                *block = description;
                has_changed = true;
            }
        }
        // pi would tell the user that the model saw only a placeholder.
        if let Some(details) = result.details.as_object_mut().filter(|_| has_changed) {
            details.remove("imageUnsupportedByModel");
        }
        has_changed
    }
}
