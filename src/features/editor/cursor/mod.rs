//! `/cursor`: the terminal's own cursor, as a bar, in the place of the block that pi draws.

use anyhow::{Result, bail};
use crossterm::cursor::SetCursorStyle::{BlinkingBar, DefaultUserShape};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::api::{Completion, Context, Declare, Event, Feature, Level, Listening};
use crate::term::output::Override;

#[derive(Clone, Copy, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
enum Shape {
    Line,
    Block,
}

#[derive(Default, Deserialize, Serialize, JsonSchema)]
#[serde(default)]
struct Settings {
    /// The editor's cursor. Unset, it is a line, unless pi's `showHardwareCursor` is false.
    cursor: Option<Shape>,
}

#[derive(Default)]
pub struct Cursor {
    is_line: bool,
}

impl Feature for Cursor {
    fn declare(declare: &mut Declare<Self>) {
        declare.settings::<Settings>("wishcraft");
        declare.command("cursor [line|block]", "Choose the editor's cursor", Self::choose).completion(
            |_, _, _| {
                vec![
                    Completion::new("line", "The terminal's own bar"),
                    Completion::new("block", "As in bare pi"),
                ]
            },
        );
    }

    fn handle(&mut self, event: &Event, cx: &mut Context) {
        if matches!(event, Event::Settings) && cx.env.is_interactive {
            let is_declined =
                cx.config.settings().value("showHardwareCursor").is_some_and(|shown| *shown == false);
            self.is_line = cx
                .config
                .settings()
                .get::<Settings>("wishcraft")
                .cursor
                .map_or(!is_declined, |shape| shape == Shape::Line);
            cx.pi.want(|wants| wants.real_cursor = self.is_line);
        }
    }

    fn draw(&mut self, cx: &mut Context) {
        // A program in bash mode expects the terminal's usual shape.
        let is_bar = self.is_line && !matches!(cx.keyboard.listening(), Listening::Taken { .. });
        let bar = || Override { set: BlinkingBar.to_string(), undo: DefaultUserShape.to_string() };
        cx.ui.hold("cursor", is_bar.then(bar));
    }
}

impl Cursor {
    fn choose(&mut self, args: &str, cx: &mut Context) -> Result<()> {
        let shape = match &*args.to_lowercase() {
            "" if self.is_line => "block",
            "" | "line" => "line",
            "block" => "block",
            _ => bail!("/cursor takes line or block"),
        };
        cx.config.set("wishcraft.cursor", Some(shape.into()));
        cx.ui.notify(Level::Info, &format!("Cursor: {shape}."));
        Ok(())
    }
}
