//! `/vibe`.

use std::time::Duration;

use anyhow::{Context as _, Result, bail, ensure};

use super::settings::Mode;
use super::{Vibe, phrases};
use crate::api::views::ModelSetting;
use crate::api::{Completion, Context, Level, ModelRequest};
use crate::base::{paths, text};

pub const MODEL: ModelSetting = ModelSetting {
    key: "workingVibeModel",
    title: "Vibe model",
    unset: "a theme's list, or else the conversation's model",
    needs_vision: false,
};
const MOST_GENERATED: u32 = 500;

pub fn run(vibe: &mut Vibe, args: &str, cx: &mut Context) -> Result<()> {
    let (word, rest) = text::first_word(args);
    match (&*word.to_lowercase(), rest) {
        ("", _) => {
            let status = match vibe.settings.theme() {
                Some(theme) => format!("Vibe: {theme}, {}.", source(vibe, theme, cx)?),
                None => format!(
                    "Vibe: off. Try /vibe with any theme, or one of {}.",
                    phrases::themes(&cx.env.paths.agent).join(", ")
                ),
            };
            cx.ui.notify(Level::Info, &status);
        }
        ("off", "") => {
            cx.config.set("workingVibe", Some("off".into()));
            cx.ui.notify(Level::Info, "Vibe: off.");
        }
        ("model", model) if !model.contains(' ') => MODEL.choose(model, cx),
        ("mode", mode) => {
            let mode = match &*mode.to_lowercase() {
                "" if vibe.settings.mode == Mode::File => "file",
                "" => "generate",
                chosen => {
                    let chosen = ["generate", "file"]
                        .into_iter()
                        .find(|mode| *mode == chosen)
                        .context("/vibe mode takes generate or file")?;
                    cx.config.set("workingVibeMode", Some(chosen.into()));
                    chosen
                }
            };
            cx.ui.notify(Level::Info, &format!("Vibe mode: {mode}."));
        }
        (word @ ("generate" | "test"), "") => bail!("/vibe {word} needs a theme"),
        ("generate", rest) => generate(vibe, rest, cx)?,
        ("test", theme) => test(vibe, theme, cx)?,
        _ => {
            let source = source(vibe, args, cx)?;
            cx.config.set("workingVibe", Some(args.into()));
            cx.ui.notify(Level::Info, &format!("Vibe: {args}, {source}."));
        }
    }
    Ok(())
}

pub fn complete(_: &mut Vibe, typed: &str, cx: &mut Context) -> Vec<Completion> {
    let words = [
        ("off", "pi's own message"),
        ("model", "Choose the model that writes them"),
        ("mode generate", "A model writes each message"),
        ("mode file", "Only the theme's list"),
        ("generate", "Have a model write a list"),
        ("test", "Show a sample of a theme"),
    ];
    let themes = phrases::themes(&cx.env.paths.agent)
        .into_iter()
        .map(|theme| Completion::new(&theme, "A list of phrases"));
    let all = themes.chain(words.map(|(word, about)| Completion::new(word, about)));
    all.filter(|_| !["", "mode"].contains(&typed.trim())).collect()
}

fn source(vibe: &Vibe, theme: &str, cx: &Context) -> Result<String> {
    let list = phrases::load(&cx.env.paths.agent, theme)?;
    Ok(match vibe.writer(!list.is_empty(), cx.session()) {
        Some(model) => format!("written by {model}"),
        None if list.is_empty() => format!("which has no list yet: `/vibe generate {theme}` writes one"),
        None => format!("from a list of {}", list.len()),
    })
}

fn test(vibe: &Vibe, theme: &str, cx: &mut Context) -> Result<()> {
    let mut bag = phrases::ShuffleBag::new(phrases::load(&cx.env.paths.agent, theme)?);
    let Some(model) = vibe.writer(!bag.is_empty(), cx.session()) else {
        ensure!(!bag.is_empty(), "{theme} has no list yet: `/vibe generate {theme}` writes one");
        let samples: Vec<String> =
            (0..3).filter_map(|_| bag.deal().map(|phrase| vibe.shown(phrase))).collect();
        cx.ui.notify(Level::Info, &samples.join("\n"));
        return Ok(());
    };
    cx.pi.ask_model(vibe.request(model.clone(), theme, "fixing a failing test"), move |answer, cx| {
        match answer
            .map(|text| cx.state::<Vibe>().borrow().shown(phrases::parse(&text).first().unwrap_or(&text)))
        {
            Ok(sample) => cx.ui.notify(Level::Info, &sample),
            Err(cause) => cx.ui.notify(Level::Error, &format!("{model} wrote no vibe: {cause}")),
        }
    });
    Ok(())
}

fn generate(vibe: &Vibe, args: &str, cx: &mut Context) -> Result<()> {
    let counted = args.rsplit_once(' ').and_then(|(theme, count)| Some((theme.trim(), count.parse().ok()?)));
    let (theme, count) = counted.map_or((args.to_owned(), 100), |(theme, count)| (theme.into(), count));
    ensure!(
        (1..=MOST_GENERATED).contains(&count),
        "/vibe generate writes from 1 to {MOST_GENERATED} phrases"
    );
    let model =
        vibe.settings.model.clone().or_else(|| cx.session().facts.model.as_ref().map(|model| model.key()));
    let model = model.context("No model is selected")?;
    cx.ui.notify(Level::Info, &format!("Asking {model} for {}.", text::plural(count as usize, "phrase")));
    let prompt = format!(
        "Write {count} different loading messages in the theme \"{theme}\", each of two to five words and describing \
         work in progress. Give one a line, with nothing else."
    );
    let request = ModelRequest {
        kind: "vibe",
        model,
        text: prompt,
        image: None,
        max_tokens: 1000 + count * 20,
        deadline: Duration::from_secs(180),
    };
    cx.pi.ask_model(request, move |answer, cx| {
        let agent = cx.env.paths.agent.clone();
        let save = move || {
            let written = phrases::parse(&answer.map_err(anyhow::Error::msg)?);
            let added = phrases::extend(&agent, &theme, written.into_iter().take(count as usize).collect())?;
            Ok(format!(
                "Added {} to {}.",
                text::plural(added, "phrase"),
                paths::display(&phrases::file(&agent, &theme))
            ))
        };
        cx.executor.run_then(save, |vibe: &mut Vibe, saved: Result<String>, cx| {
            vibe.load(cx);
            match saved {
                Ok(said) => cx.ui.notify(Level::Info, &said),
                Err(error) => cx.ui.notify(Level::Error, &format!("No list was written: {error:#}")),
            }
        });
    });
    Ok(())
}
