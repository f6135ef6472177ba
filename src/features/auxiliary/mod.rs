//! Other models for two jobs: describing images to a model that cannot see, and writing summaries.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::api::views::{Choice, ModelSetting};
use crate::api::{Aside, Completion, Context, Declare, Event, Feature, Level, Site, Stage, Ticket, value_at};
use crate::pi::gate::ToolResult;
use crate::pi::tool::text_block;

const IMAGE: ModelSetting = ModelSetting {
    key: "wishcraft.models.image",
    title: "Image model",
    unset: "a text-only model gets a placeholder",
    needs_vision: true,
};
const COMPACT: ModelSetting = ModelSetting {
    key: "wishcraft.models.compact",
    title: "Compaction model",
    unset: "the conversation's own",
    needs_vision: false,
};
const JOBS: [(&str, &str); 2] =
    [("Image", "describes images to a text-only model"), ("Compact", "writes the summary at a compaction")];
const DESCRIBE: &str = "Describe this image for a programmer who cannot see it. Transcribe all of its text exactly, \
    then give its layout, colours and anything that looks wrong.";

#[derive(Default, Deserialize, Serialize, JsonSchema)]
#[serde(default)]
struct Models {
    /// The `provider/id` that describes images in tool results to a model that cannot see them.
    #[schemars(extend("x-needs-trust" = true))]
    image: Option<String>,
    /// The `provider/id` that writes compaction summaries.
    #[schemars(extend("x-needs-trust" = true))]
    compact: Option<String>,
}

#[derive(Default)]
pub struct Auxiliary {
    models: Models,
}

impl Feature for Auxiliary {
    fn declare(declare: &mut Declare<Self>) {
        declare.settings::<Models>("wishcraft.models");
        declare.model_setting(IMAGE);
        declare.model_setting(COMPACT);
        declare
            .command(
                "dp-model [image|compact] [id|none]",
                "Choose the models for images and for compaction",
                |_, args, cx| choose(args, cx),
            )
            .completion(|_, _, _| {
                JOBS.iter().map(|(job, about)| Completion::new(&job.to_lowercase(), about)).collect()
            });
    }

    fn handle(&mut self, event: &Event, cx: &mut Context) {
        match event {
            Event::Settings => {
                self.models = cx.settings().get("wishcraft.models");
                cx.want(|wants| wants.compact = self.models.compact.is_some());
            }
            Event::Facts => {}
            Event::Compact(ticket) => {
                return ticket
                    .take()
                    .zip(self.models.compact.clone())
                    .into_iter()
                    .for_each(|(ticket, model)| compact(ticket, model, cx));
            }
            _ => return,
        }
        let is_blind = cx
            .session()
            .facts
            .model
            .as_ref()
            .is_some_and(|model| !model.input.iter().any(|kind| kind == "image"));
        cx.set_stage(
            "images",
            self.models.image.clone().filter(|_| is_blind).map(|model| Arc::new(Describer(model)) as _),
        );
    }
}

fn choose(args: &str, cx: &mut Context) -> Result<()> {
    let (job, model) = args.split_once(' ').unwrap_or((args, ""));
    match &*job.to_lowercase() {
        "" => cx.open(Choice::overlay("Which model?", &JOBS, |job, cx| cx.run("dp-model", job))),
        "image" => IMAGE.choose(model.trim(), cx),
        "compact" => COMPACT.choose(model.trim(), cx),
        _ => bail!("/dp-model takes image or compact"),
    }
    Ok(())
}

fn compact(ticket: Ticket, model: String, cx: &mut Context) {
    let args = vec![value_at("ctx.modelRegistry"), model.clone().into(), value_at(&ticket.subject())];
    cx.invoke_then("compactWith", args, move |summary, cx| match summary {
        // Null when the user has cancelled it.
        Ok(summary) => ticket.answer(summary),
        Err(cause) => {
            cx.notify(Level::Warning, &format!("{model} wrote no summary, so pi writes its own: {cause}"))
        }
    });
}

struct Describer(String);

impl Stage for Describer {
    fn amend(&self, result: &mut ToolResult, site: &Site) -> bool {
        let mut has_changed = false;
        let blocks = result.content.as_array_mut().filter(|_| result.call.parent_tool_call_id.is_none());
        for block in blocks.into_iter().flatten().filter(|block| block.is_u64()) {
            let aside = Aside {
                kind: "image",
                model: self.0.clone(),
                content: vec![text_block(DESCRIBE.into()), value_at(&format!("{}.{block}", site.blocks))],
                max_tokens: 4096,
                deadline: Duration::from_secs(60),
            };
            let model = self.0.clone();
            let described = site.remote.request(|text, cx| {
                cx.ask_model(aside, move |answer, cx| match answer {
                    Ok(answer) => drop(text.send(answer)),
                    Err(cause) => {
                        cx.notify(Level::Warning, &format!("{model} did not describe the image: {cause}"))
                    }
                })
            });
            if let Some(description) = described {
                *block = text_block(format!("[The image, as {} describes it:]\n{description}", self.0));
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
