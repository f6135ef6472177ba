//! An area chart of a rate over time, with its axes.

use std::time::Duration;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use super::figure;
use crate::ui::draw;
use crate::ui::look::{Charset, Look};

/// The time that one column covers.
const STEP: Duration = Duration::from_millis(250);
const COLUMNS_A_TICK: u16 = 20;
/// Four columns of figure, a space and the axis.
const GUTTER: u16 = 6;
const BLOCKS: [&str; 9] = [" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"];
const ASCII_BLOCKS: [&str; 9] = [" ", "_", "_", ".", ".", ":", ":", "#", "#"];

pub struct Chart {
    /// One for each column, oldest first.
    rates: Vec<f64>,
}

impl Chart {
    /// Columns sit on whole steps, so the shape slides along without shimmering.
    pub fn new(width: u16, end: Duration, rate_at: impl Fn(Duration) -> f64) -> Self {
        let newest = end.div_duration_f64(STEP).ceil() as u32;
        let rate =
            |age: u16| newest.checked_sub(age.into()).map_or(0.0, |step| rate_at(end.min(step * STEP)));
        Self { rates: (0..width.saturating_sub(GUTTER)).rev().map(rate).collect() }
    }

    pub fn peak(&self) -> f64 {
        self.rates.iter().copied().fold(0.0, f64::max)
    }

    pub fn draw(&self, area: Rect, buffer: &mut Buffer, look: &Look) {
        let rows = area.height.saturating_sub(1);
        let (top, left) = (ceiling(self.peak()), area.x + GUTTER);
        let blocks = if look.charset == Charset::Ascii { ASCII_BLOCKS } else { BLOCKS };
        for (y, below) in (area.y..).zip((0..rows).rev()) {
            let height = f64::from(below + 1) / f64::from(rows);
            let is_top = below + 1 == rows;
            let is_ruled = is_top || (rows >= 5 && below == (rows - 1) / 2);
            if is_ruled {
                draw::put(
                    buffer,
                    area.x,
                    y,
                    area.right(),
                    &format!("{:>4}", figure(if is_top { top } else { top / 2.0 })),
                    look.muted,
                );
            }
            let axis = if is_ruled { look.pick("┤", "+") } else { look.pick("│", "|") };
            draw::put(buffer, left - 1, y, area.right(), axis, look.dim);
            // The fill fades towards the floor, so the eye follows the crest.
            let crest = look.hue(1.0 - height as f32);
            let fill = look.background.mix(crest, 0.35 + 0.5 * height as f32);
            for (x, rate) in (left..).zip(&self.rates) {
                let eighths = (rate / top * f64::from(rows) * 8.0).ceil() as usize;
                let (symbol, color) = match eighths.saturating_sub(usize::from(below) * 8) {
                    0 if is_ruled && x % 2 == 0 => (look.pick("·", " "), look.dim),
                    0 => continue,
                    level if look.has_tints() && look.charset != Charset::Ascii => {
                        (blocks[level.min(8)], fill.into())
                    }
                    level => (blocks[level.min(8)], look.primary),
                };
                draw::put(buffer, x, y, area.right(), symbol, color);
            }
        }
        draw_time_axis(draw::below(area, rows), buffer, look);
    }
}

fn draw_time_axis(area: Rect, buffer: &mut Buffer, look: &Look) {
    if area.is_empty() {
        return;
    }
    let columns = area.width.saturating_sub(GUTTER);
    let x = draw::put(buffer, area.x, area.y, area.right(), "   0 ", look.muted);
    let rule = format!("{}{}", look.pick("└", "+"), look.pick("─", "-").repeat(columns.into()));
    draw::put(buffer, x, area.y, area.right(), &rule, look.dim);
    for age in (COLUMNS_A_TICK..columns.saturating_sub(3)).step_by(COLUMNS_A_TICK.into()) {
        let label = format!(" -{}s ", (u32::from(age) * STEP).as_secs());
        draw::put(buffer, area.right() - age - 3, area.y, area.right(), &label, look.muted);
    }
}

/// The first round number that `peak` fits under.
fn ceiling(peak: f64) -> f64 {
    let decade = 10f64.powf(peak.max(10.0).log10().floor());
    let steps = [1.0, 1.5, 2.0, 3.0, 4.0, 6.0, 8.0].map(|step| step * decade);
    steps.into_iter().find(|top| *top >= peak).unwrap_or(10.0 * decade)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use ratatui::buffer::Cell;

    use super::*;
    use crate::testing::seeded;
    use crate::ui::look::{Display, MotionLevel};

    #[test]
    fn an_answer_shorter_than_a_step_shows() {
        assert_eq!(Chart::new(40, STEP / 2, |at| if at.is_zero() { 0.0 } else { 90.0 }).peak(), 90.0);
    }

    proptest! {
        #![proptest_config(seeded(200))]

        #[test]
        fn a_chart_stays_inside_its_area(width in 0..70u16, height in 0..12u16, rate in 0.0..1e5f64) {
            let look = Look::new(Default::default(), &Display::detect(|_| None), MotionLevel::Full);
            let (area, mut buffer) = (Rect::new(2, 2, width, height), Buffer::filled(Rect::new(0, 0, 80, 16), Cell::new("@")));
            let chart = Chart::new(width, Duration::from_secs(9), |at| rate * at.as_secs_f64());
            chart.draw(area, &mut buffer, &look);
            prop_assert!(ceiling(chart.peak()) >= chart.peak());
            prop_assert!(buffer.area.positions().all(|at| area.contains(at) || buffer[at].symbol() == "@"));
        }
    }
}
