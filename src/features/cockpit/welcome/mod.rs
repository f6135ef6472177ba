//! A few lines above the editor until the first prompt. They are only paint, so they take no key.

mod recent;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Stylize;
use ratatui::text::{Line, Span};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::recent::Recent;
use crate::api::{Context, Declare, Event, Feature, Place, Slot, reports};
use crate::base::pending::Pending;
use crate::base::text;
use crate::pi::protocol::{PiEvent, Reason};
use crate::ui::draw;

/// On a smaller screen, the room is better left to pi.
const SMALLEST: (u16, u16) = (40, 20);
const LABEL_WIDTH: usize = 11;

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(default)]
struct WelcomeSettings {
    /// Show the model, recent sessions and keys until the first prompt.
    welcome: bool,
}

impl Default for WelcomeSettings {
    fn default() -> Self {
        Self { welcome: true }
    }
}

#[derive(Default)]
pub struct Welcome {
    slot: Slot,
    is_wanted: bool,
    is_over: bool,
    recent: Option<Vec<Recent>>,
    search: Pending<Vec<Recent>>,
}

impl Feature for Welcome {
    fn declare(declare: &mut Declare<Self>) {
        declare.slot(|welcome, slot| welcome.slot = slot);
        declare.settings::<WelcomeSettings>("powerline");
    }

    fn handle(&mut self, event: &Event, cx: &mut Context) {
        match event {
            Event::Settings => {
                let has_signal =
                    cx.config.settings().value("wishcraft.signalEnabled").is_none_or(|is_on| is_on != false);
                self.is_wanted = has_signal
                    && cx.config.settings().get::<WelcomeSettings>("powerline").welcome
                    && cx.env.args.starts_blank;
            }
            Event::Pi(PiEvent::SessionStart { reason: Reason::Switch } | PiEvent::AgentStart)
            | Event::Entries([_, ..]) => self.is_over = true,
            _ if cx.keyboard.is_editor_borrowed() => self.is_over = true,
            Event::Wake => self.recent = self.search.take().or(self.recent.take()),
            _ => {}
        }
    }

    fn draw(&mut self, cx: &mut Context) {
        let size = cx.ui.size();
        if !self.is_wanted
            || self.is_over
            || cx.session().opened.is_none()
            || size.width < SMALLEST.0
            || size.height < SMALLEST.1
        {
            return cx.ui.hide(self.slot);
        }
        if self.recent.is_none() && !self.search.is_running() {
            let folder = cx.session().facts.session_dir.clone();
            self.search = cx.executor.run(move || recent::find(&folder));
        }
        let lines = self.lines(cx);
        let mut content = Buffer::empty(Rect::new(0, 0, size.width, lines.len() as u16 + 1));
        for (row, line) in draw::after(content.area, 2).rows().zip(&lines) {
            draw::line(&mut content, Rect { width: row.width - 1, ..row }, line, cx.ui.look().ellipsis());
        }
        cx.ui.show(self.slot, Place::AboveEditor, content);
    }
}

impl Welcome {
    fn lines(&self, cx: &mut Context) -> Vec<Line<'static>> {
        let (look, glances) = (cx.ui.look(), reports::glances(cx));
        let label =
            |label: &str| draw::column(&format!("  {}", label.to_lowercase()), LABEL_WIDTH + 2, "", look.dim);
        let model = cx.session().facts.model.as_ref();
        let model = model.map_or("no model yet: /login".into(), |model| {
            format!("{}{}{}", model.name, look.dot(), model.provider)
        });
        let title =
            draw::column(&format!("{} wishcraft", look.glyphs().mark), LABEL_WIDTH + 2, "", look.primary)
                .bold();
        let mut lines = vec![Line::from(vec![title, Span::styled(model, look.text)])];
        for (index, recent) in self.recent.iter().flatten().enumerate() {
            let age = text::duration(cx.clock.wall().duration_since(recent.modified).unwrap_or_default());
            let age = Span::styled(format!("  {age} ago"), look.dim);
            let title = text::clip(
                &recent.title,
                usize::from(cx.ui.size().width).saturating_sub(LABEL_WIDTH + 17).min(60),
                look.ellipsis(),
            );
            lines.push(Line::from(vec![
                label(if index == 0 { "recent" } else { "" }),
                Span::styled(title.into_owned(), look.muted),
                age,
            ]));
        }
        lines.extend(
            glances
                .into_iter()
                .map(|(name, value)| Line::from(vec![label(name), Span::styled(value, look.muted)])),
        );

        let mut keys = Line::from(label("keys"));
        for shortcut in &cx.registry().shortcuts {
            let Some(key) = cx.keyboard.key(shortcut.name) else { continue };
            let hint = [
                Span::styled(format!("{key} "), look.primary),
                Span::styled(format!("{}   ", shortcut.about), look.muted),
            ];
            if keys.spans.len() > 6
                || keys.width() + hint.iter().map(Span::width).sum::<usize>()
                    > usize::from(cx.ui.size().width)
            {
                break;
            }
            keys.extend(hint);
        }
        lines.extend((keys.spans.len() > 1).then_some(keys));
        lines
    }
}
