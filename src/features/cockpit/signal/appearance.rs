//! The Appearance page: Signal as each theme would draw it, and a gallery of their motion.

use std::rc::Rc;

use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::text::{Line, Span};
use serde_json::json;

use super::Signal;
use super::motion::Moment;
use super::renderer::Renderer;
use super::settings::Separator;
use crate::api::views::Tabs;
use crate::api::{Config, Context, Page};
use crate::term::input::Input;
use crate::ui::draw;
use crate::ui::look::{Look, LookSettings, MotionLevel};
use crate::ui::picker::Picker;
use crate::ui::theme::RoleColors;
use crate::ui::view::{Hint, Outcome, View};

const NAME_WIDTH: u16 = 15;

pub fn open(_: &mut Signal, argument: &str, _: &mut Context) -> Page {
    let gallery = |shows_motion| -> Page {
        Box::new(Gallery { shows_motion, themes: Vec::new(), look: None, picker: Picker::default() })
    };
    Tabs::page(vec![("Themes", gallery(false)), ("Motion", gallery(true))], argument)
}

struct Gallery {
    shows_motion: bool,
    /// Each theme's name, and a renderer for it.
    themes: Vec<(String, Renderer)>,
    /// The look in force when the renderers were made. It is new after any change of settings.
    look: Option<Rc<Look>>,
    picker: Picker,
}

impl Gallery {
    fn setting(&self) -> &'static str {
        if self.shows_motion { "powerline.appearance.motion" } else { "powerline.appearance.base" }
    }

    fn is_in_force(&self, name: &str, config: &Config) -> bool {
        let base = config.settings().get::<LookSettings>("powerline").appearance.base;
        let chosen = config.settings().value(self.setting()).and_then(|name| name.as_str()).unwrap_or(&base);
        crate::config::validate::is_same_name(chosen, name)
    }

    fn refresh(&mut self, cx: &Context) {
        let before = self.look.replace(cx.ui.look());
        if before.as_ref().is_some_and(|before| Rc::ptr_eq(before, &cx.ui.look())) {
            return;
        }
        let renderer =
            |theme| Renderer::new(Rc::new(cx.ui.look_of(theme)), &RoleColors::default(), Separator::Dot);
        self.themes = cx.ui.themes().iter().map(|(name, theme)| (name.to_owned(), renderer(theme))).collect();
        self.picker.set_items(self.themes.iter().map(|(name, _)| name.clone()).collect());
        if let Some(current) = self
            .themes
            .iter()
            .position(|(name, _)| self.is_in_force(name, &cx.config))
            .filter(|_| before.is_none())
        {
            self.picker.select(current);
        }
    }

    fn sample(&self, renderer: &Renderer, width: u16, signal: &mut Signal, cx: &mut Context) -> Buffer {
        if !self.shows_motion {
            let items = signal.bar.items(renderer, cx);
            return signal.bar.frame(&items, renderer, width, Some(1), None).main;
        }
        // Someone who has asked for stillness sees one still frame.
        let frame = if renderer.look.motion_level == MotionLevel::Off {
            9
        } else {
            cx.clock.tick(MotionLevel::FRAME) % 36_000
        };
        let motion = &renderer.look.theme.motion;
        let cycles =
            (frame as u32 * MotionLevel::FRAME).as_millis() as f32 / motion.period_ms.max(250) as f32;
        let mut buffer = Buffer::empty(Rect::new(0, 0, width, 1));
        draw::put(
            &mut buffer,
            0,
            0,
            width,
            &motion.spinner.at(frame as usize / 2).to_string(),
            renderer.look.primary,
        );
        renderer.rail(
            &mut buffer,
            2..width,
            Some(Moment { cycles, since_event: cycles % 4.0, energy: 0.5 + 0.5 * (cycles * 0.7).sin() }),
        );
        buffer
    }
}

impl View<Context> for Gallery {
    fn draw(&mut self, area: Rect, buffer: &mut Buffer, cx: &mut Context) -> Option<Position> {
        let (look, state) = (cx.ui.look(), cx.state::<Signal>());
        let signal = &mut *state.borrow_mut();
        self.refresh(cx);
        let selected = self.picker.selected().map(|index| &self.themes[index].1);
        let level = format!(" Motion is {}.", json!(look.motion_level).as_str().unwrap_or_default());
        let about = selected.map(|renderer| {
            format!("{}.{}", renderer.look.theme.description, if self.shows_motion { &level } else { "" })
        });
        let mut list =
            draw::with_note(buffer, area, draw::NOTE_ROWS, &about.unwrap_or_default(), look.muted, &look);
        if let Some(renderer) = selected.filter(|_| !self.shows_motion && list.height > 12) {
            list.height -= 2;
            // The rows show each theme by itself. This one has the preset's colours and separator too.
            let renderer = &Renderer::new(renderer.look.clone(), &signal.plan.colors, signal.plan.separator);
            let preview = draw::spans(&self.sample(renderer, area.width, signal, cx));
            draw::line(buffer, draw::below(area, list.height + 1), &Line::from(preview), "");
        }
        let mut picker = std::mem::take(&mut self.picker);
        let cursor = picker.draw(list, buffer, &look, |index, width| {
            let (name, renderer) = &self.themes[index];
            let mark = if self.is_in_force(name, &cx.config) { look.pick("●", "*") } else { "" };
            let mut line = Line::from(draw::column(
                &format!("{name} {mark}"),
                NAME_WIDTH.into(),
                "",
                renderer.look.primary,
            ));
            line.extend::<Vec<Span>>(draw::spans(&self.sample(
                renderer,
                width.saturating_sub(NAME_WIDTH),
                signal,
                cx,
            )));
            line
        });
        self.picker = picker;
        cursor
    }

    fn input(&mut self, input: &Input, cx: &mut Context) -> Outcome {
        self.refresh(cx);
        let outcome = self.picker.input(input).or_else(|index| {
            cx.config.set(self.setting(), Some(self.themes[index].0.clone().into()));
            Outcome::Handled
        });
        if outcome == Outcome::Ignored && self.shows_motion && input.is("l") {
            let levels = [MotionLevel::Reduced, MotionLevel::Functional, MotionLevel::Off, MotionLevel::Full];
            cx.config.set("powerline.motionLevel", Some(json!(levels[cx.ui.look().motion_level as usize])));
            return Outcome::Handled;
        }
        outcome
    }

    fn hints(&self) -> Vec<Hint> {
        if self.shows_motion { vec![("enter", "borrow"), ("l", "level")] } else { vec![("enter", "use")] }
    }
}
