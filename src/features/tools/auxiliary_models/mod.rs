//! Other models for two jobs: describing images to a model that cannot see, and writing summaries.

mod images;

use std::sync::Arc;

use anyhow::{Result, bail};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::images::Describer;
use crate::api::views::{Choice, ModelSetting};
use crate::api::{Completion, Context, Declare, Event, Feature, Level, Responder};
use crate::pi::calls::{self, Compaction};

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

#[derive(Default, Deserialize, Serialize, JsonSchema)]
#[serde(default)]
struct Models {
    /// The `provider/id` that describes images to a model that cannot see them.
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
                self.models = cx.config.settings().get("wishcraft.models");
                cx.pi.want(|wants| wants.compact = self.models.compact.is_some());
            }
            Event::Facts => {}
            Event::Compact(responder) => {
                return responder
                    .take()
                    .zip(self.models.compact.clone())
                    .into_iter()
                    .for_each(|(responder, model)| compact(responder, model, cx));
            }
            Event::Attached { count, responder } => {
                if let Some((responder, model)) = responder.take().zip(self.models.image.clone()) {
                    Describer(model).describe_attached(*count, responder);
                }
                return;
            }
            _ => return,
        }
        let is_blind = cx.session().facts.model.as_ref().is_some_and(|model| !model.sees_images());
        let describer = self.models.image.clone().filter(|_| is_blind).map(Describer);
        cx.pi.want(|wants| wants.attached = describer.is_some());
        cx.pipeline.set_step(describer.map(Arc::new));
    }
}

fn choose(args: &str, cx: &mut Context) -> Result<()> {
    let (job, model) = args.split_once(' ').unwrap_or((args, ""));
    match &*job.to_lowercase() {
        "" => cx.ui.open(Choice::overlay("Which model?", &JOBS, |job, cx| cx.run_command("dp-model", job))),
        "image" => IMAGE.choose(model.trim(), cx),
        "compact" => COMPACT.choose(model.trim(), cx),
        _ => bail!("/dp-model takes image or compact"),
    }
    Ok(())
}

fn compact(responder: Responder<Compaction>, model: String, cx: &mut Context) {
    cx.pi.invoke_then(calls::compact(&model, responder.request_id()), move |summary, cx| match summary {
        Ok(Some(summary)) => responder.respond(summary),
        // The user has cancelled it.
        Ok(None) => {}
        Err(cause) => {
            cx.ui.notify(Level::Warning, &format!("{model} wrote no summary, so pi writes its own: {cause}"))
        }
    });
}
