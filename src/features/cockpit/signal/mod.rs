//! Signal: the status lanes on top of the editor, and the row that stands in for pi's footer.

mod appearance;
mod bar;
mod command;
mod custom;
mod fit;
mod menu;
mod motion;
mod plan;
mod pulse;
mod renderer;
mod settings;

use std::rc::Rc;

use ratatui::layout::Rect;
use ratatui::text::Line;

use self::bar::Bar;
use self::plan::{Plan, STATUSES};
use self::pulse::Pulse;
use self::renderer::{Hit, Renderer};
use self::settings::{Placement, SignalSettings, Switch, TopLevel};
use crate::api::segment::{Priority, SegmentSpec};
use crate::api::{Context, Declare, Event, Feature, Finding, Place, Severity, Slot, pages, reports};
use crate::base::text;
use crate::pi::protocol::{PiEvent, Reason};
use crate::ui::draw;

#[derive(Default)]
pub struct Signal {
    main_slot: Slot,
    footer_slot: Slot,
    plan: Plan,
    renderer: Option<Renderer>,
    bar: Bar,
    pulse: Pulse,
    /// The footer's height and the width it was chosen for. It is held while the agent works.
    footer: Option<(u16, u16)>,
    hits: [Vec<Hit>; 2],
    last_prompt: String,
    published: Vec<(&'static str, String)>,
}

impl Feature for Signal {
    fn declare(declare: &mut Declare<Self>) {
        declare.slot(|signal, slot| signal.main_slot = slot);
        declare.slot(|signal, slot| signal.footer_slot = slot);
        declare.settings::<SignalSettings>("powerline");
        declare.settings::<Switch>("wishcraft");
        declare.settings::<TopLevel>("");
        declare.choices("powerline.preset", |signal| {
            signal.plan.presets.iter().map(|(name, _)| name.into()).collect()
        });
        declare
            .command(
                "signal [on|off|<preset>|placement above|below|toggle|menu|doctor|export]",
                "Toggle or change Signal",
                command::run,
            )
            .alias("powerline")
            .completion(command::complete);
        declare.page("signal", "Signal", 's', "Signal's segments, settings and state", menu::open);
        declare.page(
            "appearance",
            "Appearance",
            'a',
            "Preview and choose themes and motion",
            appearance::open,
        );
        // Signal builds this one itself, because custom items take statuses away from it.
        declare.segment(
            SegmentSpec::plain(STATUSES, "What other extensions pass to `setStatus`", |_, _| None)
                .priority(Priority::Vital)
                .page("signal"),
        );
        declare.check(|signal, _| {
            let state = if signal.plan.is_enabled {
                format!("on, with the {} preset", signal.plan.preset)
            } else {
                "off; /signal turns it on".into()
            };
            signal
                .plan
                .problems
                .iter()
                .map(Finding::from)
                .chain([Finding::new(Severity::Ok, "signal", state)])
                .collect()
        });
    }

    fn handle(&mut self, event: &Event, cx: &mut Context) {
        match event {
            Event::Settings => self.configure(cx),
            Event::Pi(event) => self.follow(event, cx),
            Event::Click { slot, line, column } => {
                let hits = [self.main_slot, self.footer_slot]
                    .into_iter()
                    .zip(&self.hits)
                    .filter(|(each, _)| each == slot);
                let hit = hits
                    .flat_map(|(_, hits)| hits)
                    .find(|hit| hit.line == *line && hit.columns.contains(column));
                if let Some(live) = hit.and_then(|hit| self.bar.segments.get(hit.entry)) {
                    let is_named = ["signal", pages::CHANGES].contains(&live.page);
                    cx.ui.show_page(live.page, if is_named { &live.entry.id } else { "" });
                }
            }
            _ => {}
        }
        self.bar.handle(event, cx);
    }

    fn draw(&mut self, cx: &mut Context) {
        self.publish(cx);
        let Some(renderer) = self.renderer.as_ref().filter(|_| self.plan.is_enabled) else {
            cx.ui.hide(self.main_slot);
            return cx.ui.hide(self.footer_slot);
        };
        let (width, has_session) = (cx.ui.size().width, cx.session().opened.is_some());
        let items = self.bar.items(renderer, cx);
        // Until there is something to measure, a guess saves pi from laying itself out twice.
        let guess = (!has_session).then(|| {
            u16::from(
                self.plan
                    .entries
                    .iter()
                    .filter(|entry| entry.group == Some(settings::Group::Secondary))
                    .count()
                    > 1,
            )
        });
        let held = self
            .footer
            .filter(|(_, chosen_for)| *chosen_for == width && cx.session().activity.run_started().is_some());
        let moment = self.pulse.moment(&renderer.look, cx);
        let mut frame = self.bar.frame(&items, renderer, width, held.map(|(rows, _)| rows).or(guess), moment);
        let rows = frame.footer.area.height;
        self.footer = Some((rows, width));
        if self.plan.shows_last_prompt {
            let look = &renderer.look;
            frame.footer.resize(Rect::new(0, 0, width, rows + 1));
            let prompt = if self.last_prompt.is_empty() {
                String::new()
            } else {
                format!(" {} {}", look.pick("↳", ">"), self.last_prompt)
            };
            draw::line(
                &mut frame.footer,
                Rect::new(0, rows, width, 1),
                &Line::styled(prompt, look.muted),
                look.ellipsis(),
            );
        }
        self.hits = [frame.main_hits, frame.footer_hits];
        cx.ui.show(
            self.main_slot,
            if self.plan.placement == Placement::Above { Place::AboveEditor } else { Place::BelowEditor },
            frame.main,
        );
        cx.ui.show(self.footer_slot, Place::Footer, frame.footer);
    }
}

impl Signal {
    fn configure(&mut self, cx: &mut Context) {
        plan::files(cx).into_iter().for_each(|path| cx.config.watch(path));
        self.plan = Plan::read(cx);
        let look = if self.plan.is_ascii { Rc::new(cx.ui.look().in_ascii()) } else { cx.ui.look() };
        self.renderer = Some(Renderer::new(look, &self.plan.colors, self.plan.separator));
        self.bar.follow(&self.plan, cx);
        self.hits = Default::default();
    }

    fn follow(&mut self, event: &PiEvent, cx: &mut Context) {
        self.pulse.follow(event, cx);
        match event {
            PiEvent::BeforeAgentStart { prompt: Some(prompt) } => self.last_prompt = text::headline(prompt),
            PiEvent::SessionStart { reason } => {
                // pi forgets every status when it reloads its extensions.
                self.published.clear();
                if *reason != Reason::Reload {
                    self.last_prompt.clear();
                }
            }
            _ => {}
        }
    }

    /// Keeps the `powerline.*` statuses current. With Signal off, pi's footer would show them.
    fn publish(&mut self, cx: &mut Context) {
        let mut current = Vec::new();
        if self.plan.is_enabled && cx.session().opened.is_some() {
            current = reports::statuses(cx);
            current.push(("powerline.preset", self.plan.preset.clone()));
        }
        for (key, text) in current.iter().filter(|status| !self.published.contains(status)) {
            cx.pi.set_status(key, Some(text.clone()));
        }
        for (key, _) in self.published.iter().filter(|(key, _)| current.iter().all(|(other, _)| other != key))
        {
            cx.pi.set_status(key, None);
        }
        self.published = current;
    }
}
