//! pi's editor: changing the draft, claiming the editor's own keys, and ghost text.

use std::collections::BTreeMap;

use ratatui::buffer::{Buffer, Cell};
use ratatui::layout::Rect;
use ratatui::style::Style;

use super::queue::Queue;
use super::{Context, Draft, Ui};
use crate::pi::protocol::{Claim, SUBMIT, ToBridge};
use crate::ui::draw;

type Edit = Box<dyn FnOnce(&mut Draft, &mut Context)>;

pub struct Editor {
    last_id: u64,
    pub(super) edits: BTreeMap<u64, Edit>,
    /// While a key is being handled, the edits that it asks for.
    pub(super) in_band: Option<Vec<u64>>,
    claims: BTreeMap<&'static str, Vec<Claim>>,
    pub(super) ghost: Vec<Cell>,
    queue: Queue,
}

impl Editor {
    pub(super) fn new(queue: Queue) -> Self {
        let (last_id, edits, in_band, claims, ghost) = Default::default();
        Self { last_id, edits, in_band, claims, ghost, queue }
    }

    /// Runs `edit` on pi's draft, a moment from now. Asked for by a key, it sees every key before that
    /// one and none after, at any speed of typing.
    pub fn edit(&mut self, edit: impl FnOnce(&mut Draft, &mut Context) + 'static) {
        self.last_id += 1;
        self.edits.insert(self.last_id, Box::new(edit));
        match &mut self.in_band {
            Some(requests) => requests.push(self.last_id),
            None => self.queue.send_if_interactive(ToBridge::Edit(self.last_id)),
        }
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
