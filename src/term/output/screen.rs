//! Decides, token by token, what reaches the terminal and when we may paint.

mod paint;
mod transfer;

use std::collections::VecDeque;

use super::compositor::{Compositor, OverlayFrame};
use super::ghost::Ghost;
use super::kitty::Graphics;
use super::marker::{Cue, Marker, MarkerTag};
use super::mirror::Mirror;
use super::modes::{self, ALT_SCREEN, AUTOWRAP, BRACKETED_PASTE, CURSOR, FOCUS, Modes, SYNC};
use super::overrides::Overrides;
use super::shadow::Shadow;
use super::slots::{self, Slots};
use super::title::Title;
use super::tokenizer::{Kind, Tokenizer};
use crate::base::outbox::Outbox;
use crate::term::Size;
use crate::term::ansi::ATTRIBUTES_QUERY;
use crate::term::color::Depth;
use crate::term::sequence::{BEL, Csi, string_content, unfinished_char};

/// Which program is drawing on the terminal.
#[derive(Clone, Copy, PartialEq)]
enum Foreground {
    /// pi is starting or suspended, or has lent the terminal to an editor.
    Other,
    /// The last token pushed keyboard flags. If the next one queries them, that is pi's handshake.
    Handshake,
    Pi,
    /// Painting is off for good, and bytes are only relayed.
    Disabled,
}

#[derive(Clone, Copy, PartialEq)]
enum CursorQuery {
    Unasked,
    /// Asked while the cursor was on this row of the shadow.
    Asked(usize),
    Answered,
}

/// The user's terminal as pi and wishcraft share it. It does no I/O: bytes collect in [`Screen::outbox`].
pub struct Screen {
    tokenizer: Tokenizer,
    out: Outbox,
    tag: MarkerTag,
    size: Size,
    depth: Depth,
    modes: Modes,
    foreground: Foreground,
    /// The main screen's and the alternate screen's.
    shadows: [Shadow; 2],
    /// Has the output while pi is not in front.
    mirror: Mirror,
    slots: Slots,
    ghost: Ghost,
    overlay: Option<OverlayFrame>,
    compositor: Option<Compositor>,
    queued_sequences: Vec<u8>,
    overrides: Overrides,
    title: Title,
    /// Each with the length of the output before it.
    cues: VecDeque<(usize, Cue)>,
    /// A [curtain](super::Curtain) is down, so nothing is painted.
    is_covered: bool,
    /// How many times [`ATTRIBUTES_QUERY`] awaits its answer.
    pub unanswered_queries: usize,
    /// Something may need painting.
    is_dirty: bool,
    is_mid_char: bool,
    long_string_draws: bool,
    wants_focus: bool,
    owns_focus: bool,
    cursor_query: CursorQuery,
}

impl Screen {
    pub fn new(size: Size, tag: MarkerTag) -> Self {
        // `Depth` decides whether there is colour. crossterm would also look at NO_COLOR.
        crossterm::style::force_color_output(true);
        Self {
            tokenizer: Tokenizer::default(),
            out: Outbox::default(),
            tag,
            size,
            depth: Depth::True,
            modes: Modes::default(),
            foreground: Foreground::Other,
            shadows: [Shadow::new(size), Shadow::new(size)],
            mirror: Mirror::new(size),
            slots: Slots::default(),
            ghost: Ghost::default(),
            overlay: None,
            compositor: None,
            queued_sequences: Vec::new(),
            overrides: Overrides::default(),
            title: Title::default(),
            cues: VecDeque::new(),
            is_covered: false,
            unanswered_queries: 0,
            is_dirty: false,
            is_mid_char: false,
            long_string_draws: false,
            wants_focus: false,
            owns_focus: false,
            cursor_query: CursorQuery::Unasked,
        }
    }

    fn screen(&self) -> usize {
        self.modes.is_set(ALT_SCREEN).into()
    }

    fn shadow(&mut self) -> &mut Shadow {
        &mut self.shadows[self.screen()]
    }

    /// Whether pi's interface has the terminal, rather than nothing yet, an editor or the shell.
    pub fn is_pi_in_front(&self) -> bool {
        self.foreground == Foreground::Pi
    }

    /// Whether pi is between the start and the end of a frame.
    pub fn is_mid_frame(&self) -> bool {
        self.modes.is_set(SYNC)
    }

    /// Whether focus reports arrive only because we asked for them.
    pub fn owns_focus_reports(&self) -> bool {
        self.owns_focus
    }

    pub fn outbox(&mut self) -> &mut Outbox {
        &mut self.out
    }

    pub fn has_cue(&self) -> bool {
        !self.cues.is_empty()
    }

    /// The next cue, with the output before it. Take them all before taking from the outbox.
    pub fn take_cue(&mut self) -> Option<(Vec<u8>, Cue)> {
        let (length, cue) = self.cues.pop_front()?;
        self.cues.iter_mut().for_each(|(later, _)| *later -= length);
        Some((self.out.tail().drain(..length).collect(), cue))
    }

    /// Passes on what pi wrote, painting at the end of each of its frames.
    pub fn relay(&mut self, bytes: &[u8]) {
        let mut tokenizer = std::mem::take(&mut self.tokenizer);
        tokenizer.feed(bytes, |kind, bytes| self.token(kind, bytes));
        self.tokenizer = tokenizer;
    }

    fn token(&mut self, kind: Kind, bytes: &[u8]) {
        self.is_mid_char = kind == Kind::Text && unfinished_char(bytes) > 0;
        if kind == Kind::String
            && let Some(marker) = self.tag.parse(string_content(bytes))
        {
            match marker {
                Marker::Cue(cue) => self.cue(cue),
                _ if self.is_pi_in_front() => self.shadow().marker(marker),
                _ => {}
            }
            return;
        }
        if self.is_pi_in_front() {
            self.is_dirty = true;
            self.follow(kind, bytes);
        } else {
            self.await_pi(kind, bytes);
        }
    }

    fn cue(&mut self, cue: Cue) {
        self.cues.push_back((self.out.len(), cue));
        self.is_covered |= matches!(cue, Cue::Opening { .. } | Cue::Restarting);
        if cue == Cue::Restarting {
            // pi will draw from wherever the cursor is.
            self.clear_paint();
            (self.shadows[0], self.cursor_query) = (Shadow::new(self.size), CursorQuery::Unasked);
        }
    }

    fn await_pi(&mut self, kind: Kind, bytes: &[u8]) {
        self.pass(kind, bytes);
        self.mirror.push(bytes);
        self.foreground = match self.foreground {
            Foreground::Disabled => Foreground::Disabled,
            Foreground::Handshake if bytes == b"\x1b[?u" => {
                // pi redraws the alternate screen whole. It comes back to the main one as it left it.
                self.shadows[1] = Shadow::new(self.size);
                self.shadows[1].origin = Some(0);
                self.mirror = Mirror::new(self.size);
                Foreground::Pi
            }
            _ if bytes.starts_with(b"\x1b[>") && bytes.ends_with(b"u") => Foreground::Handshake,
            _ => Foreground::Other,
        };
    }

    /// Relays a token at once, whether or not an overlay is open.
    fn pass(&mut self, kind: Kind, bytes: &[u8]) {
        match kind {
            Kind::Csi if bytes == ATTRIBUTES_QUERY => self.unanswered_queries += 1,
            Kind::Csi => self.modes.follow_csi(bytes),
            Kind::Escape => self.modes.follow_escape(bytes),
            Kind::String if bytes[1] == b']' => {
                self.modes.follow_osc(bytes);
                if self.is_pi_in_front() {
                    self.title.follow(bytes);
                }
            }
            _ => {}
        }
        self.out.push(bytes);
    }

    /// Relays a token that changes the screen, unless an overlay is open.
    fn draw(&mut self, bytes: &[u8]) {
        match &mut self.compositor {
            None => self.out.push(bytes),
            Some(Compositor { deferred: Some(deferred), .. }) => deferred.extend(bytes),
            Some(_) => {}
        }
        if self.compositor.as_ref().is_some_and(Compositor::is_overfull) {
            self.close_overlay();
        }
    }

    fn follow(&mut self, kind: Kind, bytes: &[u8]) {
        match kind {
            Kind::Text => {
                // Text from outside pi's renderer, such as an extension's log line, may wrap.
                let reaches_edge = self.shadow().column + bytes.len() > usize::from(self.size.width);
                if reaches_edge && !self.is_mid_frame() && self.modes.is_set(AUTOWRAP) {
                    self.lose_track();
                }
                self.shadow().text(bytes);
                self.draw(bytes);
            }
            Kind::Control if bytes == [BEL] => self.pass(kind, bytes),
            Kind::Control => {
                let shadow = &mut self.shadows[self.screen()];
                if bytes == b"\n" && shadow.is_at_bottom() && self.compositor.is_none() {
                    // The top row is about to enter the scrollback.
                    slots::wipe(self.out.tail(), shadow, 1);
                }
                shadow.control(bytes[0]);
                self.draw(bytes);
            }
            Kind::Csi => self.follow_csi(bytes),
            Kind::String => self.follow_string(bytes),
            Kind::StringStart | Kind::StringRest => {
                if kind == Kind::StringStart {
                    self.long_string_draws = is_image(bytes);
                }
                if self.long_string_draws { self.draw(bytes) } else { self.pass(kind, bytes) }
            }
            Kind::Escape => {
                if matches!(bytes, [_, b'7' | b'8' | b'D' | b'E' | b'M' | b'c']) {
                    self.lose_track();
                }
                self.pass(kind, bytes);
            }
        }
    }

    fn follow_csi(&mut self, bytes: &[u8]) {
        let csi = Csi::new(bytes);
        match (csi.prefix, csi.action) {
            (None, _) if Shadow::understands(csi) => {
                self.shadow().csi(csi, bytes);
                self.draw(bytes);
            }
            (Some(b'?'), b'h' | b'l') => self.follow_mode(csi, bytes),
            (None, b'@' | b'L' | b'M' | b'P' | b'S' | b'T' | b'a' | b'b' | b'e' | b'r' | b's' | b'u') => {
                self.lose_track();
                self.pass(Kind::Csi, bytes);
            }
            // Keyboard flags belong to a screen, and the cursor that pi asks about is on its own.
            (Some(b'<' | b'>' | b'='), b'u') | (None, b'n') => {
                self.close_overlay();
                self.pass(Kind::Csi, bytes);
            }
            _ => self.pass(Kind::Csi, bytes),
        }
    }

    fn follow_mode(&mut self, csi: Csi, bytes: &[u8]) {
        let is_on = csi.action == b'h';
        let mode = csi.param(0).filter(|_| csi.param(1).is_none());
        match mode {
            Some(SYNC) if is_on => {
                let size = self.size;
                if self.shadow().size != size {
                    self.shadow().resize(size);
                }
            }
            Some(SYNC) => self.paint_changes(),
            Some(CURSOR) => {
                self.shadow().settle_cursor();
                self.ghost.frame_drawn();
                if self.compositor.is_some() {
                    return self.modes.follow_csi(bytes);
                }
            }
            _ if !is_on && csi.params().any(|mode| mode == BRACKETED_PASTE) => self.release_terminal(),
            _ => self.close_overlay(),
        }
        self.pass(Kind::Csi, bytes);
    }

    fn follow_string(&mut self, bytes: &[u8]) {
        if bytes.starts_with(b"\x1b]8;") {
            self.shadow().link(bytes);
            return self.draw(bytes);
        }
        let Some(graphics) = Graphics::parse(bytes) else {
            return if is_image(bytes) { self.draw(bytes) } else { self.pass(Kind::String, bytes) };
        };
        if let Some(placement) = graphics.placement() {
            self.shadow().image(placement);
        }
        match self.compositor {
            Some(Compositor { deferred: None, .. }) => graphics.write_unseen(self.out.tail()),
            _ => self.draw(bytes),
        }
    }

    /// Takes away the overlay and the slots' paint.
    fn clear_paint(&mut self) {
        self.close_overlay();
        let shadow = &mut self.shadows[self.screen()];
        slots::wipe(self.out.tail(), shadow, usize::MAX);
    }

    /// After a sequence that the shadow cannot follow.
    fn lose_track(&mut self) {
        self.clear_paint();
        self.shadow().forget_slots();
    }

    /// pi is handing the terminal to another program, or to the shell.
    fn release_terminal(&mut self) {
        self.clear_paint();
        self.overrides.release(self.out.tail());
        self.title.release(self.out.tail());
        self.foreground = Foreground::Other;
        self.sync_focus_reports();
    }

    fn close_overlay(&mut self) {
        if let Some(compositor) = self.compositor.take() {
            let shadow = &mut self.shadows[self.screen()];
            compositor.close(self.out.tail(), shadow, &self.modes);
        }
    }

    fn sync_focus_reports(&mut self) {
        let wanted = self.wants_focus && self.is_pi_in_front() && !self.modes.is_set(FOCUS);
        if std::mem::replace(&mut self.owns_focus, wanted) != wanted && !self.modes.is_set(FOCUS) {
            modes::set(self.out.tail(), FOCUS, wanted);
        }
    }

    pub fn resize(&mut self, size: Size) {
        (self.size, self.is_dirty) = (size, true);
        self.mirror.resize(size);
        self.compositor.iter_mut().for_each(Compositor::invalidate);
    }

    /// Takes our paint away and adds no more, leaving a plain relay.
    pub fn stop_painting(&mut self) {
        if self.is_pi_in_front() {
            self.release_terminal();
        }
        self.foreground = Foreground::Disabled;
    }
}

/// An iTerm2, kitty or sixel image.
fn is_image(string: &[u8]) -> bool {
    let is_sixel =
        string[1] == b'P' && string[2..].iter().find(|byte| !b"0123456789;".contains(byte)) == Some(&b'q');
    is_sixel || string.starts_with(b"\x1b]1337;File=") || string.starts_with(b"\x1b_G")
}
