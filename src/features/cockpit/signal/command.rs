//! `/signal`.

use anyhow::{Result, anyhow, bail};

use super::Signal;
use super::settings::Placement;
use crate::api::{Completion, Context, Level};

const SWITCH: &str = "wishcraft.signalEnabled";

const WORDS: [(&str, &str); 8] = [
    ("menu", "Navigate, configure and see the status"),
    ("placement above", "Above the editor"),
    ("placement below", "Below the editor"),
    ("placement toggle", "To the other side of the editor"),
    ("doctor", "Check settings, git and fonts"),
    ("export", "Print the layout in force as a preset"),
    ("on", "Show Signal"),
    ("off", "Give pi its own footer back"),
];

pub fn complete(signal: &mut Signal, _: &str, _: &mut Context) -> Vec<Completion> {
    let presets = signal.plan.presets.iter().map(|(name, preset)| Completion::new(name, &preset.description));
    presets.chain(WORDS.iter().map(|(word, about)| Completion::new(word, about))).collect()
}

pub fn run(signal: &mut Signal, args: &str, cx: &mut Context) -> Result<()> {
    let (plan, args) = (&signal.plan, args.to_lowercase());
    match args.split_whitespace().collect::<Vec<_>>()[..] {
        [] | ["toggle"] => switch(!plan.is_enabled, cx),
        ["on"] => switch(true, cx),
        ["off"] => switch(false, cx),
        ["menu"] => cx.ui.show_page("signal", ""),
        ["doctor"] => cx.ui.show_page(crate::api::pages::DIAGNOSTICS, ""),
        ["export"] => cx.ui.notify(Level::Info, &format!("{:#}", plan.export())),
        ["placement", side @ ("above" | "below")] => place(side, cx),
        ["placement"] | ["placement", "toggle"] => {
            place(if plan.placement == Placement::Above { "below" } else { "above" }, cx)
        }
        ["placement", ..] => bail!("Signal's placement is above, below or toggle"),
        _ => {
            let (name, _) = plan.presets.get(&args).map_err(|cause| anyhow!("Signal's presets: {cause}"))?;
            cx.config.set("powerline.preset", Some(name.into()));
            if !plan.is_enabled {
                cx.config.set(SWITCH, Some(true.into()));
            }
            cx.ui.notify(Level::Info, &format!("Signal uses the {name} preset."));
        }
    }
    Ok(())
}

fn switch(is_on: bool, cx: &mut Context) {
    cx.config.set(SWITCH, Some(is_on.into()));
    cx.ui.notify(Level::Info, if is_on { "Signal is on." } else { "Signal is off. /signal brings it back." });
}

fn place(side: &str, cx: &mut Context) {
    cx.config.set("powerline.placement", Some(side.into()));
    cx.ui.notify(Level::Info, &format!("Signal is {side} the editor."));
}
