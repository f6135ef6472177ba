//! What the user sees: the look, rows in pi's layout, overlays and notices.

use std::collections::BTreeMap;
use std::rc::Rc;

use ratatui::buffer::Buffer;

use super::events::ShowPage;
use super::queue::{Queue, Request};
use super::{Level, Output, Page, Place, Slot};
use crate::base::{terminal_env, text};
use crate::config::catalog::Catalog;
use crate::pi::protocol::{PiEvent, ToBridge};
use crate::term::Size;
use crate::term::output::Override;
use crate::ui::look::{Display, Look};
use crate::ui::theme::Theme;

pub struct Ui {
    pub(super) display: Display,
    pub(super) look: Rc<Look>,
    pub(super) themes: Rc<Catalog<Theme>>,
    pub(super) size: Size,
    pub(super) has_focus: bool,
    pub(super) slots: BTreeMap<usize, (Place, u16)>,
    held: BTreeMap<&'static str, Option<Override>>,
    open_questions: usize,
    queue: Queue,
}

impl Ui {
    pub(super) fn new(size: Size, queue: Queue) -> Self {
        let display = Display::detect(terminal_env::var);
        let look = Rc::new(Look::new(Default::default(), &display, Default::default()));
        let (themes, slots, held, open_questions) = Default::default();
        Self { display, look, themes, size, has_focus: true, slots, held, open_questions, queue }
    }

    pub fn look(&self) -> Rc<Look> {
        self.look.clone()
    }

    pub fn themes(&self) -> Rc<Catalog<Theme>> {
        self.themes.clone()
    }

    /// How another theme would look here.
    pub fn look_of(&self, theme: &Theme) -> Look {
        Look::new(theme.clone(), &self.display, self.look.motion_level)
    }

    pub fn size(&self) -> Size {
        self.size
    }

    /// False only once the terminal has said so. See [`Ui::watch_focus`].
    pub fn has_focus(&self) -> bool {
        self.has_focus
    }

    pub fn watch_focus(&mut self, watch: bool) {
        self.queue.output(Output::WatchFocus(watch));
    }

    /// Adds a line to pi's transcript. The model does not see it.
    pub fn notify(&mut self, level: Level, message: &str) {
        if level != Level::Info {
            tracing::warn!("{message}");
        }
        self.queue.send_if_interactive(ToBridge::Notify { text: text::printable_lines(message), level });
    }

    /// Writes a sequence that draws nothing, such as a notification, to the terminal.
    pub fn announce(&mut self, sequence: String) {
        self.queue.output(Output::Announce(sequence));
    }

    /// Keeps a state of the terminal's in force while pi's interface is in front, or no longer.
    pub fn hold(&mut self, name: &'static str, held: Option<Override>) {
        if self.held.insert(name, held.clone()).flatten() != held {
            self.queue.output(Output::Hold(name, held));
        }
    }

    /// Has pi keep as many rows as `content` has, and paints them. It must be as wide as the terminal.
    pub fn show(&mut self, slot: Slot, place: Place, content: Buffer) {
        self.slots.insert(slot.0, (place, content.area.height));
        self.queue.output(Output::Slot(slot.0, content));
    }

    pub fn hide(&mut self, slot: Slot) {
        self.slots.remove(&slot.0);
    }

    pub fn open(&mut self, overlay: Page) {
        self.queue.request(Request::Open(overlay));
    }

    /// Questions stay.
    pub fn close_overlays(&mut self) {
        self.queue.request(Request::CloseOverlays);
    }

    /// Opens the Deck on one of the feature's own pages, or on one in [`pages`](super::pages).
    pub fn show_page(&mut self, id: &'static str, argument: &str) {
        self.queue.request(Request::Emit(Box::new(ShowPage { id, argument: argument.into() })));
    }

    /// Says that the run waits for the user to answer this, as in one of pi's dialogs, or no longer.
    /// Each title is followed by one `None`.
    pub fn await_user(&mut self, title: Option<String>) {
        let open = &mut self.open_questions;
        *open = if title.is_some() { *open + 1 } else { open.saturating_sub(1) };
        if title.is_none() && *open > 0 {
            return;
        }
        let event = if title.is_some() { PiEvent::UiPromptStart { title } } else { PiEvent::UiPromptEnd };
        self.queue.request(Request::Imitate(event.into()));
    }
}
