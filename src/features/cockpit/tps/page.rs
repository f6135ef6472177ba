//! The Deck's page: the rate, its chart, and the last answer.

use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Position, Rect};
use ratatui::style::Stylize;
use ratatui::text::{Line, Span};

use super::chart::Chart;
use super::meter::{Answer, Rates};
use super::{Source, Tps, figure};
use crate::api::Context;
use crate::api::views::fact;
use crate::base::text;
use crate::term::input::Input;
use crate::ui::draw;
use crate::ui::look::Look;
use crate::ui::view::{Outcome, View};

/// Narrower than this, the words get shorter.
const ROOMY: u16 = 50;

pub struct Page;

impl View<Context> for Page {
    fn draw(&mut self, area: Rect, buffer: &mut Buffer, cx: &mut Context) -> Option<Position> {
        let (state, look) = (cx.state::<Tps>(), cx.ui.look());
        let mut tps = state.borrow_mut();
        let (sample, window) = (tps.sample(cx), tps.window());
        let chart = Chart::new(area.width, sample.clock, |at| tps.meter.ring.rate(at, window));

        let mut facts = tps.meter.last.map(|answer| describe(&answer, area.width, &look)).unwrap_or_default();
        let peak = format!("{} tok/s{}{} ms window", figure(chart.peak()), look.dot(), window.as_millis());
        facts.extend(fact("Peak", &peak, look.text, area.width, &look));
        // Three rows even before there is an answer to describe, so that the chart keeps its size.
        let [top, middle, bottom] =
            Layout::vertical([Constraint::Length(1), Constraint::Fill(1), Constraint::Length(3)])
                .spacing(u16::from(area.height > 12))
                .areas(area);

        let heading = match sample.shown {
            Some((rates, source)) => heading(rates, source, area.width, &look),
            None => Line::styled("Waiting for the first answer.", look.muted),
        };
        draw::line(buffer, top, &heading, look.ellipsis());
        chart.draw(middle, buffer, &look);
        for (row, line) in bottom.rows().zip(&facts) {
            draw::line(buffer, row, line, look.ellipsis());
        }
        None
    }

    fn input(&mut self, _: &Input, _: &mut Context) -> Outcome {
        Outcome::Ignored
    }
}

fn heading(rates: Rates, source: Source, width: u16, look: &Look) -> Line<'static> {
    let is_roomy = width >= ROOMY;
    let (state, color) = match source {
        Source::Live => (format!("{} live", look.pick("●", "*")), look.success),
        Source::LastAnswer => ("last answer".into(), look.muted),
        Source::Override => (if is_roomy { "fixed until /tps auto" } else { "fixed" }.into(), look.warning),
    };
    let unit = if is_roomy { " tok/s" } else { "" };
    let mut line = Line::default();
    for (rate, way, hue) in [(Some(rates.output), "out", look.primary), (rates.input, "in", look.secondary)] {
        let Some(rate) = rate else { continue };
        line.push_span(
            Span::styled(figure(rate), if source == Source::LastAnswer { look.text } else { hue }).bold(),
        );
        line.push_span(Span::styled(format!("{unit} {way}   "), look.muted));
    }
    let room = usize::from(width).saturating_sub(line.width());
    line.push_span(Span::styled(format!("{state:>room$}"), color));
    line
}

fn describe(answer: &Answer, width: u16, look: &Look) -> Vec<Line<'static>> {
    let about = if answer.is_counted { "" } else { "~" };
    let tokens = text::count(answer.tokens.round() as u64);
    let facts = [
        ("Answer", format!("{about}{tokens} tokens in {:.1}s", answer.writing.as_secs_f64())),
        ("Wait", format!("{:.2}s to first token", answer.wait.as_secs_f64())),
    ];
    facts.iter().flat_map(|(label, value)| fact(label, value, look.text, width, look)).collect()
}
