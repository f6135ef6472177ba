//! `/effort`: how hard the model thinks.

mod slider;

use anyhow::{Context as _, Result, ensure};

use self::slider::Slider;
use crate::api::{Completion, Context, Declare, Feature, Level};
use crate::config::validate::{is_same_name, suggest};
use crate::pi::calls;
use crate::pi::protocol::Model;

/// pi's thinking levels, from the fastest.
const LEVELS: [(&str, &str); 7] = [
    ("off", "Answers at once, with no reasoning"),
    ("minimal", "A moment's thought"),
    ("low", "Light reasoning, for routine changes"),
    ("medium", "A balance of speed and care"),
    ("high", "Careful reasoning, for hard problems"),
    ("xhigh", "Long reasoning, at a higher cost"),
    ("max", "All the reasoning that the model has"),
];

#[derive(Default)]
pub struct Effort;

impl Feature for Effort {
    fn declare(declare: &mut Declare<Self>) {
        declare
            .command("effort [level]", "Choose how hard the model thinks", |_, args, cx| run(args, cx))
            .completion(|_, typed, cx| {
                let levels =
                    cx.session().facts.model.iter().flat_map(supported).filter(|_| !typed.is_empty());
                levels.map(|(level, about)| Completion::new(level, about)).collect()
            });
    }
}

/// pi's own rule: the last two levels are there only where a model names them.
fn supported(model: &Model) -> Vec<(&'static str, &'static str)> {
    let is_supported = |(level, _): &(&str, &str)| match model.thinking_level_map.get(*level) {
        _ if !model.reasoning => *level == "off",
        Some(name) => !name.is_null(),
        None => !["xhigh", "max"].contains(level),
    };
    LEVELS.into_iter().filter(is_supported).collect()
}

fn run(args: &str, cx: &mut Context) -> Result<()> {
    let facts = &cx.session().facts;
    let model = facts.model.as_ref().context("No model is selected")?;
    if args.is_empty() {
        let levels = supported(model);
        ensure!(
            levels.len() > 1,
            "{} has no effort to choose: it is always {}",
            model.id,
            facts.thinking.as_deref().unwrap_or("off")
        );
        let slider = Slider::new(levels, facts.thinking.as_deref());
        cx.ui.open(Box::new(slider));
        return Ok(());
    }
    let names = LEVELS.iter().map(|(level, _)| *level);
    let level = names.clone().find(|level| is_same_name(level, args));
    set(level.with_context(|| format!("There is no effort {args:?}; {}", suggest(args, names)))?, cx);
    Ok(())
}

fn set(level: &'static str, cx: &mut Context) {
    cx.pi.invoke(calls::set_thinking_level(level));
    cx.pi.invoke_then(calls::thinking_level(), move |actual, cx| {
        let model = cx.session().facts.model.as_ref().map_or("The model", |model| &model.id).to_owned();
        match actual {
            Ok(actual) if actual == level => cx.ui.notify(Level::Info, &format!("Effort: {level}.")),
            Ok(actual) => {
                cx.ui.notify(Level::Warning, &format!("Effort: {actual}. {model} does not have {level}."))
            }
            Err(cause) => cx.ui.notify(Level::Error, &cause),
        }
    });
}
