//! How a form that opens unasked gets the keyboard.

use super::{Control, Entry};
use crate::api::Context;
use crate::api::views::TypingGuard;
use crate::term::input::Input;
use crate::ui::view::Outcome;

#[derive(Clone, Copy, PartialEq)]
enum Holder {
    /// The user was writing something else, so only a key that no sentence has takes the keyboard from it.
    Draft,
    /// The form, once the keyboard has been still for a moment.
    Offered,
    Form,
}

pub struct Handover {
    holder: Holder,
    pub guard: TypingGuard,
}

impl Handover {
    pub fn new(is_unasked: bool, cx: &Context) -> Self {
        let is_writing = !cx.session().draft.text.is_empty() || cx.keyboard.is_typing_elsewhere();
        let holder = match is_unasked {
            false => Holder::Form,
            true if is_writing => Holder::Draft,
            true => Holder::Offered,
        };
        Self { holder, guard: TypingGuard::new(cx) }
    }

    pub fn has_keyboard(&self, cx: &mut Context) -> bool {
        self.holder == Holder::Form || (self.holder == Holder::Offered && self.guard.is_armed(&mut cx.clock))
    }

    /// What becomes of `input` if it is not for the form.
    pub fn deflect(&mut self, input: &Input, first: &Entry, cx: &mut Context) -> Option<Outcome> {
        let (had_keyboard, is_typing) = (self.has_keyboard(cx), input.is_typing());
        let wants_typing = first.is_writing() || (first.control == Control::Multi && input.is("space"));
        if self.holder == Holder::Form || (had_keyboard && is_typing && wants_typing) {
            self.holder = Holder::Form;
            return None;
        }
        if let Some(outcome) = self.guard.absorb(input, cx) {
            self.holder = if is_typing { Holder::Draft } else { self.holder };
            return Some(outcome);
        }
        if had_keyboard || input.is("tab") || input.is("up") || input.is("down") || input.click().is_some() {
            self.holder = Holder::Form;
        }
        let is_ours = had_keyboard || input.is("escape") || input.is("ctrl+c");
        (!is_ours).then_some(Outcome::Handled)
    }
}
