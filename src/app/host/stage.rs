//! What stands between the screen and the terminal while pi is not ready to be seen: rows of our own, and a curtain
//! that holds pi's drawing back until it can replace them in one frame.

use std::time::{Duration, Instant};

use crate::base::outbox::Outbox;
use crate::term::color::Depth;
use crate::term::output::{Canvas, Cue, Curtain, OverlayFrame, Screen};

/// How long pi has to start a drawing that we asked for. It may be busy.
pub const REDRAW_WAIT: Duration = Duration::from_secs(1);
/// And to finish it.
const DRAW_WAIT: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct Stage {
    canvas: Option<Canvas>,
    curtain: Option<Lowered>,
}

struct Lowered {
    curtain: Curtain,
    /// What it holds are changes to a screen that this terminal has never had.
    is_stale: bool,
    lifts_at: Option<Instant>,
}

impl Stage {
    /// Keeps pi's frames from a terminal that has none of the earlier ones, until pi draws everything again.
    pub fn await_redraw(&mut self, screen: &mut Screen, now: Instant) {
        screen.set_covered(true);
        self.curtain =
            Some(Lowered { curtain: Curtain::default(), is_stale: true, lifts_at: Some(now + REDRAW_WAIT) });
    }

    pub fn is_curtain_down(&self) -> bool {
        self.curtain.is_some()
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.curtain.as_ref()?.lifts_at
    }

    pub fn lift_at(&mut self, at: Instant) {
        self.curtain.iter_mut().for_each(|lowered| lowered.lifts_at = Some(at));
    }

    /// Moves the screen's output to `out`, and returns the cues in it.
    pub fn pass(&mut self, screen: &mut Screen, out: &mut Outbox, now: Instant) -> Vec<Cue> {
        let mut cues = Vec::new();
        while let Some((before, cue)) = screen.take_cue() {
            self.pass_bytes(&before, out);
            self.follow(cue, out, now);
            cues.push(cue);
        }
        if self.canvas.is_none() && self.curtain.is_none() {
            out.append(screen.outbox());
        } else {
            self.pass_bytes(&screen.outbox().take(), out);
        }
        cues
    }

    fn pass_bytes(&mut self, bytes: &[u8], out: &mut Outbox) {
        if let Some(lowered) = &mut self.curtain {
            lowered.curtain.filter(bytes, out.tail());
        } else if !bytes.is_empty() {
            self.close_canvas(out);
            out.push(bytes);
        }
    }

    fn follow(&mut self, cue: Cue, out: &mut Outbox, now: Instant) {
        let lowered = |lifts_at| Lowered { curtain: Curtain::default(), is_stale: false, lifts_at };
        match cue {
            Cue::Opening { is_fullscreen } => {
                if self.canvas.as_ref().is_none_or(|canvas| canvas.is_fullscreen() != is_fullscreen) {
                    self.close_canvas(out);
                    self.canvas = Some(Canvas::open(out.tail(), is_fullscreen));
                }
                self.curtain = Some(lowered(None));
            }
            Cue::Restarting => {
                self.curtain.take_if(|lowered| lowered.is_stale);
                self.curtain.get_or_insert_with(|| lowered(None)).lifts_at = Some(now + DRAW_WAIT);
            }
            Cue::Drawn => self.lift_at(now),
            Cue::Ready => {}
        }
    }

    /// Lifts the curtain if it is time. Call it after [`Stage::pass`].
    pub fn settle(&mut self, screen: &mut Screen, out: &mut Outbox, now: Instant) {
        let is_due =
            |lowered: &mut Lowered| lowered.lifts_at.is_some_and(|at| at <= now) || lowered.curtain.is_full();
        let Some(lowered) = self.curtain.take_if(is_due) else { return };
        let mut swap = Vec::new();
        match self.canvas.take() {
            Some(mut canvas)
                if screen.is_pi_in_front() && canvas.is_fullscreen() == screen.is_fullscreen() =>
            {
                canvas.erase(&mut swap)
            }
            Some(canvas) => canvas.close(&mut swap),
            None => {}
        }
        if lowered.is_stale {
            screen.replay_rows();
            swap.extend(screen.outbox().take());
        } else {
            swap.extend(lowered.curtain.into_held());
        }
        screen.uncover(&swap);
        out.append(screen.outbox());
    }

    /// Shows rows of our own. Behind a curtain, they stay on the screen that pi has chosen.
    pub fn draw(&mut self, out: &mut Outbox, frame: OverlayFrame, height: u16, is_fullscreen: bool) {
        let canvas = self.canvas.get_or_insert_with(|| Canvas::open(out.tail(), is_fullscreen));
        canvas.draw(out.tail(), frame, height, Depth::True);
    }

    pub fn close_canvas(&mut self, out: &mut Outbox) {
        if let Some(canvas) = self.canvas.take() {
            canvas.close(out.tail());
        }
    }

    /// Leaves the terminal as the screen believes it to be.
    pub fn clear(&mut self, screen: &mut Screen, out: &mut Outbox, now: Instant) {
        self.lift_at(now);
        self.settle(screen, out, now);
        self.close_canvas(out);
    }
}
