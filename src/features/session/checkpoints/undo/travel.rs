//! After `/tree` or `/fork`, offers to make the files what they were at that point.

use super::super::Checkpoints;
use super::super::conversation::Entries;
use super::super::store::Action;
use super::{Situation, Then, confirm, with_situation};
use crate::api::Context;
use crate::api::views::Question;
use crate::pi::calls::{self, Outline};
use crate::pi::protocol::{PiEvent, Reason};

#[derive(Default)]
pub struct Travel {
    /// An undo or a redo is moving the conversation.
    pub is_ours: bool,
    /// The conversation that is being forked.
    forked: Option<Outline>,
}

impl Travel {
    pub fn follow(&mut self, event: &PiEvent, cx: &mut Context) {
        match event {
            _ if !cx.env.is_interactive => {}
            // pi waits for our answer, which follows this call.
            PiEvent::SessionBeforeFork => cx.pi.invoke_then(calls::outline(), |outline, cx| {
                cx.with(|checkpoints: &mut Checkpoints, _| checkpoints.travel.forked = outline.ok());
            }),
            PiEvent::SessionBeforeSwitch { .. } => self.forked = None,
            PiEvent::SessionStart { reason } => {
                if let Some(forked) = self.forked.take().filter(|_| *reason == Reason::Switch) {
                    offer(forked.leaf.clone(), Some(forked), cx);
                }
            }
            PiEvent::SessionTree { old_leaf_id } if !self.is_ours => offer(old_leaf_id.clone(), None, cx),
            _ => {}
        }
    }
}

/// The conversation has come from `leaf`, which is in `forked` if that is another conversation.
fn offer(leaf: Option<String>, forked: Option<Outline>, cx: &Context) {
    let work = move |situation: Situation| {
        let Situation { history, branch, checkpoints, store, .. } = &situation;
        let tree = forked.as_ref().unwrap_or(&situation.outline);
        let origin = Entries::up_to(tree, leaf.as_deref());
        let (mut back, mut forward) = (Entries::all(tree).select(&history.checkpoints), checkpoints.clone());
        back.retain(|name| !branch.has(name));
        // A run that was undone while it stayed in the conversation was meant to be undone.
        forward.retain(|name| !origin.has(name));
        let request = history.travel(
            &back,
            &forward,
            situation.header(Action::Restore, "Another point in the conversation"),
        )?;
        Ok((request.plan(store)?, request, situation))
    };
    with_situation(cx, work, |_, (plan, request, situation), cx| {
        if !plan.writes.is_empty() {
            let question = Question::new("Restore the files of this point?")
                .answer("Keep", "the files stay as they are")
                .answer("Restore", "/redo reverses it")
                .escape("keep");
            confirm(question, request, &plan, &situation, Then::Settle, cx);
        }
    });
}
