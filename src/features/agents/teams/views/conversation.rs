//! One agent's conversation, and the keys that steer and stop it.

use std::sync::Arc;

use anyhow::{Context as _, ensure};
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use super::panel;
use crate::api::Context;
use crate::api::views::{Prompt, TranscriptView};
use crate::features::agents::teams::run::Run;
use crate::features::agents::teams::steering;
use crate::services::agent::{Delivery, Item, Transcript};
use crate::term::input::Input;
use crate::ui::draw;
use crate::ui::view::Outcome;

pub struct Conversation {
    run: Arc<Run>,
    pub at: usize,
    view: TranscriptView,
}

/// Steers or stops the agent of the assignment `at`.
pub fn command(run: &Arc<Run>, at: usize, input: &Input, cx: &mut Context) -> Outcome {
    let own = run.roster().all[at].clone();
    match input.text() {
        Some('x') if own.is_live() => own.stop.cancel(),
        Some('s') if own.is_live() => {
            let (run, title) = (run.clone(), format!("Steer {}", own.label()));
            let help = "It reads this once its current step has ended.";
            cx.ui.open(Prompt::editor(&title, help, "", move |message, cx| {
                ensure!(!message.trim().is_empty(), "There is nothing to send.");
                let inbox = run.roster().all[at].inbox.clone();
                steering::send(&run, at, inbox.context("It has ended, and did not get this.")?, message, cx);
                Ok(())
            }));
        }
        _ => return Outcome::Ignored,
    }
    Outcome::Handled
}

impl Conversation {
    pub fn new(run: Arc<Run>, at: usize) -> Self {
        Self { run, at, view: TranscriptView::default() }
    }

    pub fn draw(&mut self, area: Rect, buffer: &mut Buffer, cx: &mut Context) {
        let (look, own) = (cx.ui.look(), self.run.roster().all[self.at].clone());
        let heading = panel::line(&own, panel::names_width([&own].into_iter()), area.width, &look);
        draw::line(buffer, area, &heading, look.ellipsis());
        let folder = self.run.folder.join("workspaces").join(&own.workspace);
        let session = (!own.workspace.is_empty()).then(|| folder.join("session.json"));
        let (run, at) = (self.run.clone(), self.at);
        let tail = move |saved: &Transcript| {
            let own = run.roster().all[at].clone();
            let is_working = own.is_live() && own.started_at.is_some();
            let mut items = if is_working { own.live.items(saved) } else { Vec::new() };
            let status = if own.is_live() { Delivery::Waiting } else { Delivery::Unread };
            items.extend(own.unread.into_iter().map(|text| Item::Steering { text, status }));
            Ok(items)
        };
        self.view.follow(session, own.is_live(), area.width, tail, cx);
        self.view.draw(draw::below(area, 1), buffer, &look);
    }

    pub fn input(&mut self, input: &Input, cx: &mut Context) -> Outcome {
        if self.view.scroll(input) { Outcome::Handled } else { command(&self.run, self.at, input, cx) }
    }
}
