//! A gate's dialog. It opens under the user's hands, so neither typing nor a stray Enter answers it.

use std::time::Duration;

use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::text::{Line, Span};

use crate::api::views::Stillness;
use crate::api::{Context, Remote};
use crate::base::runtime::CancellationToken;
use crate::base::{paths, text};
use crate::features::agents::charts::cockpit::Cockpit;
use crate::features::agents::charts::folder::now;
use crate::features::agents::charts::runs::{Gate, Run};
use crate::term::input::Input;
use crate::ui::pager::Pager;
use crate::ui::picker::Picker;
use crate::ui::view::{Outcome, View};
use crate::ui::{draw, frame};

const LONGEST_PROMPT: usize = 64 << 10;

pub struct GateDialog {
    run: Run,
    gate: Gate,
    /// How many gates come after it.
    others: usize,
    opened_at: u64,
    until: CancellationToken,
    stillness: Stillness,
    /// "Later", and then the gate's options.
    picker: Picker,
    pager: Pager,
    chosen: Option<String>,
    remote: Remote,
}

impl GateDialog {
    pub fn open(run: Run, gate: Gate, others: usize, until: CancellationToken, cx: &mut Context) {
        let picker = Picker::new(std::iter::once("Later".into()).chain(gate.options.clone()).collect());
        let (stillness, pager, remote) = (Stillness::new(cx), Pager::default(), cx.executor.remote());
        cx.ui.await_user(Some(text::headline(&gate.prompt)));
        cx.ui.open(Box::new(Self {
            run,
            gate,
            others,
            opened_at: now(),
            until,
            stillness,
            picker,
            pager,
            chosen: None,
            remote,
        }));
    }

    /// The prompt, any warnings, and what it is about: its item, the arguments, and where the files are.
    fn rows(&self, width: u16) -> [Vec<String>; 3] {
        let prompt = self.gate.prompt.trim();
        let (kept, rest) = prompt.split_at(prompt.floor_char_boundary(LONGEST_PROMPT));
        let left = self.gate.deadline.map(|at| Duration::from_millis(at.saturating_sub(self.opened_at)));
        let notes = [
            (!rest.is_empty()).then(|| "The inspector shows the rest.".to_owned()),
            self.gate
                .rejection
                .as_ref()
                .map(|reason| format!("Your last answer was rejected: {}", text::clip(reason, 2_000, "..."))),
            left.map(|left| format!("It closes within {}.", text::duration(left))),
        ];
        let files = self.gate.workspace.iter().map(|folder| format!("Workspace: {}", paths::display(folder)));
        let item = self.gate.item_name.iter().map(|name| format!("Item: {name}"));
        let caption = Some(self.run.meta.caption()).filter(|caption| !caption.is_empty());
        let about = item.chain(caption.map(|caption| format!("Run: {caption}"))).chain(files);
        [
            draw::wrap(kept, width),
            notes.iter().flatten().flat_map(|note| draw::wrap(note, width)).collect(),
            about.flat_map(|line| draw::wrap(&line, width)).collect(),
        ]
    }

    fn answer_rows(&self) -> u16 {
        (self.gate.options.len() + 1).min(9) as u16
    }
}

/// However it closes, the cockpit is told.
impl Drop for GateDialog {
    fn drop(&mut self) {
        let (run, gate, event) = (self.run.clone(), self.gate.clone(), self.chosen.take());
        self.remote.tell(move |cockpit: &mut Cockpit, cx| {
            cx.ui.await_user(None);
            cockpit.hear_choice(run, gate, event, cx);
        });
    }
}

impl View<Context> for GateDialog {
    fn area(&self, screen: Rect) -> Rect {
        let rows = self.rows(frame::inner(frame::dialog(screen, 12)).width);
        frame::dialog(
            screen,
            rows.iter().map(Vec::len).sum::<usize>().min(20) as u16 + self.answer_rows() + 5,
        )
    }

    fn is_question(&self) -> bool {
        true
    }

    fn is_over(&self, _: &Context) -> bool {
        self.until.is_cancelled()
    }

    fn draw(&mut self, area: Rect, buffer: &mut Buffer, cx: &mut Context) -> Option<Position> {
        let (look, is_armed) = (cx.ui.look(), self.stillness.is_armed(cx));
        let inner = draw::below(frame::inner(area), u16::from(area.height > self.answer_rows() + 5));
        let parts = self.rows(inner.width).into_iter().zip([look.text, look.warning, look.muted]);
        let lines: Vec<Line> = parts
            .flat_map(|(rows, color)| rows.into_iter().map(move |row| Line::styled(row, color)))
            .collect();
        let above = inner.height.saturating_sub(self.answer_rows() + 2).max(1);
        let mut hints = vec![("↑↓", "move"), ("enter", "choose"), ("pagedown", "the rest"), ("esc", "later")];
        hints.retain(|(key, _)| *key != "pagedown" || lines.len() > usize::from(above));
        let hints = self.stillness.hints(hints, cx);
        let place = match self.gate.branch_id.as_str() {
            "main" => self.gate.state.clone(),
            branch => format!("{} on {branch}", self.gate.state),
        };
        let title =
            if self.others > 0 { format!("{place}{}{} more", look.dot(), self.others) } else { place };
        frame::draw(buffer, area, &[&self.run.meta.chart_id, &title], &hints, &look);
        self.pager.draw(Rect { height: above.min(inner.height), ..inner }, buffer, &lines, &look);
        let (options, color) = (&self.gate.options, if is_armed { look.text } else { look.muted });
        let form = if self.gate.reply.is_some() { look.ellipsis() } else { "" };
        self.picker.draw(draw::below(inner, above + 1), buffer, &look, |index, _| {
            match index.checked_sub(1) {
                Some(option) => Line::from(vec![
                    Span::styled(options[option].clone(), color),
                    Span::styled(form, look.muted),
                ]),
                None => Line::from(vec![
                    Span::styled("Later", color),
                    Span::styled("  /hyperchart answer brings it back", look.dim),
                ]),
            }
        })
    }

    fn input(&mut self, input: &Input, cx: &mut Context) -> Outcome {
        if let Some(outcome) = self.stillness.absorb(input, cx) {
            return outcome;
        } else if input.is("pageup") || input.is("pagedown") {
            return self.pager.input(input);
        }
        self.picker.input(input).or_else(|index| {
            self.chosen = index.checked_sub(1).map(|option| self.gate.options[option].clone());
            Outcome::Close
        })
    }
}
