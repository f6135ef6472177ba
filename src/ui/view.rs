//! Overlays and pages, and the stack that overlays open on.

use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};

use super::frame;
use crate::term::input::Input;
use crate::term::output::OverlayFrame;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Outcome {
    /// Whatever holds this view may act on the input.
    Ignored,
    Handled,
    Close,
    /// Typing that was meant for whatever had the keyboard before this overlay opened.
    Passed,
}

/// A key and what it does here.
pub type Hint = (&'static str, &'static str);

/// Something that draws into a rectangle and takes input. `C` is the context it works with.
pub trait View<C> {
    /// Returns where the text cursor belongs, if anywhere. Drawing does no I/O.
    fn draw(&mut self, area: Rect, buffer: &mut Buffer, cx: &mut C) -> Option<Position>;

    fn input(&mut self, input: &Input, cx: &mut C) -> Outcome;

    fn hints(&self) -> Vec<Hint> {
        Vec::new()
    }

    /// An overlay takes in finished work here, before its area is asked for.
    fn update(&mut self) {}

    /// Lets an overlay close without a key, once what it shows has ended.
    fn is_over(&self, _cx: &C) -> bool {
        false
    }

    /// A question opens unasked and waits for its answer, so no other overlay covers or closes it.
    fn is_question(&self) -> bool {
        false
    }

    /// Where it goes when it is an overlay of its own.
    fn area(&self, screen: Rect) -> Rect {
        frame::centered(screen, 64, 16)
    }
}

/// Drawing goes from back to front. Input goes to the front overlay, and never on to pi.
pub struct Stack<C>(Vec<Overlay<C>>);

struct Overlay<C> {
    view: Box<dyn View<C>>,
    /// It had a text cursor when it was last drawn.
    takes_text: bool,
}

impl<C> Default for Stack<C> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<C> Stack<C> {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn push(&mut self, view: Box<dyn View<C>>) {
        let behind = self.0.iter().take_while(|other| view.is_question() || !other.view.is_question());
        self.0.insert(behind.count(), Overlay { view, takes_text: false });
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }

    pub fn keep_only_questions(&mut self) {
        self.0.retain(|overlay| overlay.view.is_question());
    }

    /// Returns false for typing that was [passed](Outcome::Passed) and found no field in any overlay.
    pub fn input(&mut self, input: &Input, cx: &mut C) -> bool {
        for at in (0..self.0.len()).rev() {
            if at + 1 < self.0.len() && !self.0[at].takes_text {
                continue;
            }
            match self.0[at].view.input(input, cx) {
                Outcome::Passed => continue,
                Outcome::Close => drop(self.0.remove(at)),
                Outcome::Ignored if is_cancel(input) => drop(self.0.remove(at)),
                Outcome::Ignored | Outcome::Handled => {}
            }
            return true;
        }
        false
    }

    pub fn draw(&mut self, screen: Rect, cx: &mut C) -> Option<OverlayFrame> {
        self.0.retain(|overlay| !overlay.view.is_over(cx));
        self.0.iter_mut().for_each(|overlay| overlay.view.update());
        let area = self.0.iter().map(|overlay| overlay.view.area(screen)).reduce(Rect::union)?;
        let mut layer = OverlayFrame { cells: Buffer::empty(area), cursor: None };
        for Overlay { view, takes_text } in &mut self.0 {
            let area = view.area(screen);
            area.positions().for_each(|position| layer.cells[position].reset());
            layer.cursor = view.draw(area, &mut layer.cells, cx);
            *takes_text = layer.cursor.is_some();
        }
        Some(layer)
    }
}

fn is_cancel(input: &Input) -> bool {
    input.is("escape") || input.is("ctrl+c")
}
