//! Overlays and pages, and the stack that overlays open on.

use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};

use super::frame;
use crate::term::input::Input;
use crate::term::output::Layer;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Outcome {
    /// Whatever holds this view may act on the input.
    Ignored,
    Handled,
    Close,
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

    /// Lets an overlay close without a key, once what it shows has ended.
    fn is_over(&self, _cx: &C) -> bool {
        false
    }

    /// Where it goes when it is an overlay of its own.
    fn area(&self, screen: Rect) -> Rect {
        frame::centered(screen, 64, 16)
    }
}

/// Drawing goes from back to front. Input goes to the front overlay only, and never on to pi.
pub struct Stack<C>(Vec<Box<dyn View<C>>>);

impl<C> Default for Stack<C> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<C> Stack<C> {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn push(&mut self, overlay: Box<dyn View<C>>) {
        self.0.push(overlay);
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }

    pub fn input(&mut self, input: &Input, cx: &mut C) {
        let outcome = self.0.last_mut().map(|front| front.input(input, cx));
        if outcome == Some(Outcome::Close) || (outcome == Some(Outcome::Ignored) && is_cancel(input)) {
            self.0.pop();
        }
    }

    pub fn draw(&mut self, screen: Rect, cx: &mut C) -> Option<Layer> {
        self.0.retain(|overlay| !overlay.is_over(cx));
        let area = self.0.iter().map(|overlay| overlay.area(screen)).reduce(Rect::union)?;
        let mut layer = Layer { cells: Buffer::empty(area), cursor: None };
        for overlay in &mut self.0 {
            let area = overlay.area(screen);
            area.positions().for_each(|position| layer.cells[position].reset());
            layer.cursor = overlay.draw(area, &mut layer.cells, cx);
        }
        Some(layer)
    }
}

fn is_cancel(input: &Input) -> bool {
    input.is("escape") || input.is("ctrl+c")
}
