//! pi's editor: changing the draft, claiming the editor's own keys, and ghost text.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use ratatui::buffer::{Buffer, Cell};
use ratatui::layout::Rect;
use ratatui::style::Style;

use super::queue::Queue;
use super::{Context, Draft, Ui};
use crate::pi::protocol::{Claim, Order, SUBMIT, ToBridge};
use crate::ui::draw;

type Edit = Box<dyn FnOnce(&mut Draft, &mut Context)>;

pub struct Editor {
    last_id: u64,
    pub(super) edits: BTreeMap<u64, Edit>,
    /// While a key is being handled, what it asks for.
    pub(super) in_band: Option<Vec<Order>>,
    /// While pi is starting, the edits that wait for what was typed meanwhile.
    pub(super) postponed: Option<Vec<Order>>,
    claims: BTreeMap<&'static str, Vec<Claim>>,
    pub(super) ghost: Vec<Cell>,
    queue: Queue,
}

impl Editor {
    pub(super) fn new(queue: Queue) -> Self {
        let (last_id, edits, in_band, postponed, claims, ghost) = Default::default();
        Self { last_id, edits, in_band, postponed, claims, ghost, queue }
    }

    /// Runs `edit` on pi's draft, a moment from now. Asked for by a key, it sees every key before that
    /// one and none after, at any speed of typing.
    pub fn edit(&mut self, edit: impl FnOnce(&mut Draft, &mut Context) + 'static) {
        self.last_id += 1;
        self.edits.insert(self.last_id, Box::new(edit));
        match self.in_band.as_mut().or(self.postponed.as_mut()) {
            Some(orders) => orders.push(Order::Edit(self.last_id)),
            None => self.queue.send_if_interactive(ToBridge::Edit(self.last_id)),
        }
    }

    /// The orders that submit each of `prompts` as if it were typed, and leave `unsent` in the editor.
    pub(super) fn hand_over(&mut self, prompts: Vec<Draft>, unsent: Draft) -> Vec<Order> {
        let postponed = self.postponed.replace(Vec::new()).unwrap_or_default();
        if !prompts.is_empty() || !unsent.text.is_empty() {
            // What the editor already has must not be sent along.
            let found = Rc::new(RefCell::new(Draft::default()));
            let set_aside = found.clone();
            self.edit(move |draft, _| drop(set_aside.replace(std::mem::take(draft))));
            for prompt in prompts {
                self.edit(move |draft, _| draft.append(&prompt));
                self.postponed.iter_mut().for_each(|orders| orders.push(Order::Submit));
            }
            self.edit(move |draft, _| {
                [unsent, found.take()]
                    .iter()
                    .filter(|part| !part.text.is_empty())
                    .for_each(|part| draft.append(part))
            });
        }
        self.postponed.take().into_iter().flatten().chain(postponed).collect()
    }

    /// Has Enter on a draft that starts with `prefix` offered as [`Event::Submit`](super::Event::Submit).
    /// `None` gives the claim up.
    pub fn claim_submit(&mut self, owner: &'static str, prefix: Option<String>) {
        self.claim_keys(owner, prefix.as_deref().unwrap_or_default(), &[SUBMIT][..prefix.iter().len()]);
    }

    /// Has these keys offered as [`Event::Key`](super::Event::Key) while the editor has the keyboard and
    /// the draft starts with `prefix`. It replaces `owner`'s earlier claim.
    pub fn claim_keys(&mut self, owner: &'static str, prefix: &str, keys: &[&'static str]) {
        let claims: Vec<Claim> = keys.iter().map(|key| Claim { prefix: prefix.into(), key }).collect();
        if self.claims.insert(owner, claims.clone()) != Some(claims) {
            self.send_claims();
        }
    }

    pub(super) fn send_claims(&self) {
        self.queue
            .send_if_interactive(ToBridge::ClaimKeys(self.claims.values().flatten().cloned().collect()));
    }

    /// Shows the first line of `text`, faintly, after the caret. It is never part of the draft.
    pub fn set_ghost(&mut self, text: Option<&str>, ui: &Ui) {
        self.ghost.clear();
        if let Some(text) = text {
            let (look, width) = (ui.look(), ui.size().width);
            let mut row = Buffer::empty(Rect::new(0, 0, width, 1));
            let shown = text
                .split_once('\n')
                .map_or(text.into(), |(first, _)| format!("{first} {}", look.ellipsis()));
            let end = draw::put(&mut row, 0, 0, width, &shown, Style::new().fg(look.dim).italic());
            self.ghost.extend_from_slice(&row.content[..end.into()]);
        }
    }
}
