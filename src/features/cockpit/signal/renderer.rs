//! Drawing Signal's rows in a theme's shape.

use std::ops::Range;
use std::rc::Rc;

use ratatui::buffer::Buffer;
use ratatui::style::{Color, Style};

use super::fit::{Fitter, Item};
use super::motion::{self, Moment};
use super::settings::Separator;
use crate::api::segment::Tone;
use crate::base::text;
use crate::term::color::Rgb;
use crate::ui::draw;
use crate::ui::look::{Charset, Look};
use crate::ui::theme::{Paint, Role, RoleColors};

/// In the order of [`Role`].
const ROLES: [(Role, &str); 17] = [
    (Role::Model, "primary"),
    (Role::ShellMode, "bashMode"),
    (Role::Path, "secondary"),
    (Role::GitClean, "success"),
    (Role::GitDirty, "warning"),
    (Role::Thinking, "muted"),
    (Role::ThinkingMinimal, "muted"),
    (Role::ThinkingLow, "muted"),
    (Role::ThinkingMedium, "muted"),
    (Role::Context, "primary"),
    (Role::ContextWarn, "warning"),
    (Role::ContextError, "error"),
    (Role::Cost, "text"),
    (Role::Tokens, "muted"),
    (Role::Queue, "accent"),
    (Role::Separator, "dim"),
    (Role::Border, "border"),
];

/// Below this width, ornaments give way to content.
const NARROW: u16 = 60;
/// The rail between the identity lane and the activity, when there is room.
const LEAD: usize = 3;

/// Where a segment was drawn, for clicks.
pub struct Hit {
    pub line: u16,
    pub columns: Range<u16>,
    pub entry: usize,
}

/// A look, with Signal's colours worked out once.
pub struct Renderer {
    pub look: Rc<Look>,
    roles: [Color; ROLES.len()],
    /// The rail's colour, where a setting overrides the theme's gradient.
    rail: Option<Rgb>,
    separator: Separator,
}

impl Renderer {
    pub fn new(look: Rc<Look>, colors: &RoleColors, separator: Separator) -> Self {
        let own = |role: Role| colors.0.get(&role).or(look.theme.palette.colors.0.get(&role));
        let chosen = |role: Role| match role {
            Role::ThinkingMinimal | Role::ThinkingLow | Role::ThinkingMedium => {
                own(role).or(own(Role::Thinking))
            }
            _ => own(role),
        };
        let roles = ROLES.map(|(role, name)| look.color(chosen(role).unwrap_or(&Paint::Named(name))));
        Self { roles, rail: chosen(Role::Border).map(|paint| look.rgb(paint)), separator, look }
    }

    pub fn color(&self, tone: Tone) -> Color {
        match tone {
            Tone::Role(role) => self.roles[role as usize],
            Tone::Color(color) => color,
        }
    }

    /// Whether each segment stands on a block of its own colour.
    fn has_blocks(&self) -> bool {
        self.look.has_tints()
            && self.separator == Separator::Powerline
            && self.look.charset == Charset::NerdFont
    }

    fn separator(&self, is_right: bool, width: u16) -> &'static str {
        let is_nerd = self.look.charset == Charset::NerdFont;
        let (fancy, ascii) = match self.separator {
            _ if width < NARROW => (" ", " "),
            Separator::Powerline if is_nerd => (if is_right { " \u{e0b2} " } else { " \u{e0b0} " }, " > "),
            Separator::PowerlineThin if is_nerd => {
                (if is_right { " \u{e0b3} " } else { " \u{e0b1} " }, " > ")
            }
            Separator::Powerline => (if is_right { " ❮ " } else { " ❯ " }, " > "),
            Separator::PowerlineThin => (" │ ", " | "),
            Separator::Slash => (" / ", " / "),
            Separator::Pipe => (" | ", " | "),
            Separator::Dot => (" · ", " . "),
            Separator::Chevron => (" › ", " > "),
            Separator::Star => (" ✦ ", " * "),
            Separator::Block => (" ▌ ", " # "),
            Separator::None => ("  ", "  "),
            Separator::Ascii => (" > ", " > "),
        };
        self.look.pick(fancy, ascii)
    }

    /// What opens and closes a lane.
    fn ends(&self, width: u16) -> [&str; 2] {
        let shape = &self.look.theme.signal;
        match &shape.nerd_ends {
            _ if width < NARROW => ["", ""],
            _ if self.has_blocks() => ["\u{e0b2}", "\u{e0b0}"],
            Some(ends) if self.look.charset == Charset::NerdFont => ends.each_ref().map(|end| end.as_str()),
            _ => shape.ends.each_ref().map(|end| end.as_str()),
        }
    }

    /// The columns that a lane takes beyond its segments.
    fn lane_frame(&self, width: u16) -> usize {
        if width < NARROW { 0 } else { self.ends(width).map(text::width).iter().sum::<usize>() + 2 }
    }

    /// Fits the two outer lanes. The activity's share is fixed, so that nothing shifts as it changes.
    pub fn main_fitter(&self, width: u16, has_activity: bool) -> Fitter<'static> {
        let activity = if has_activity { usize::from(width / 5).clamp(13, 36) } else { 1 };
        let room = usize::from(width).saturating_sub(activity + 2 * self.lane_frame(width));
        Fitter { width: room, ..self.plain_fitter(width) }
    }

    pub fn plain_fitter(&self, width: u16) -> Fitter<'static> {
        Fitter {
            width: width.saturating_sub(2).into(),
            gap: text::width(self.separator(false, width)),
            ellipsis: self.look.ellipsis(),
        }
    }

    pub fn main_row(
        &self,
        buffer: &mut Buffer,
        items: &[Item],
        activity: Option<Item>,
        moment: Option<Moment>,
        hits: &mut Vec<Hit>,
    ) {
        let width = buffer.area.width;
        let (left, right) = items.split_at(items.partition_point(|item| !item.is_right));
        let gap = text::width(self.separator(true, width));
        let right_width = right
            .iter()
            .map(|item| item.width() + gap)
            .sum::<usize>()
            .checked_sub(gap)
            .map(|inside| inside + self.lane_frame(width));
        let (start, end) =
            (self.lane(buffer, 0, left, hits), width.saturating_sub(right_width.unwrap_or(0) as u16));
        self.lane(buffer, end, right, hits);

        let room = usize::from(end.saturating_sub(start));
        let Some(mut activity) = activity.filter(|_| room > 2) else {
            return self.rail(buffer, start..end, moment);
        };
        let lead = room.saturating_sub(16).min(LEAD);
        activity.squeeze(room - 2 - lead - lead.min(1), self.look.ellipsis());
        let x = start + lead as u16 + 1;
        self.rail(buffer, start..x - 1, None);
        let after = self.item(buffer, x, 0, &activity, None, hits);
        self.rail(buffer, after + 1..end, moment);
    }

    /// A row of segments with no lanes and no rail.
    pub fn plain_row(&self, buffer: &mut Buffer, line: u16, items: &[Item], hits: &mut Vec<Hit>) {
        let (width, mut x) = (buffer.area.width, 1);
        // Arrows belong to lanes, and would shout in this quiet row.
        let has_arrows =
            matches!(self.separator, Separator::Powerline | Separator::PowerlineThin) && width >= NARROW;
        let separator = if has_arrows { self.look.pick(" · ", " | ") } else { self.separator(false, width) };
        for (index, item) in items.iter().enumerate() {
            x = draw::put(
                buffer,
                x,
                line,
                width,
                if index > 0 { separator } else { "" },
                self.color(Role::Separator.into()),
            );
            x = self.item(buffer, x, line, item, None, hits);
        }
    }

    fn tint(&self, item: &Item, width: u16) -> Option<Color> {
        let look = &self.look;
        let hue = match item.pieces.iter().map(|piece| piece.color).next() {
            _ if width < NARROW => return None,
            Some(Color::Rgb(r, g, b)) if self.has_blocks() => Rgb(r, g, b),
            _ if self.has_blocks() => look.rgb(&Paint::Named("muted")),
            _ if look.theme.signal.filled && look.has_tints() && look.charset != Charset::Ascii => {
                look.hues[usize::from(item.is_right)]
            }
            _ => return None,
        };
        Some(
            look.background
                .mix(hue, if self.has_blocks() && item.entry % 2 == 1 { 0.22 } else { 0.14 })
                .into(),
        )
    }

    /// Returns the column after the lane.
    fn lane(&self, buffer: &mut Buffer, mut x: u16, items: &[Item], hits: &mut Vec<Hit>) -> u16 {
        let width = buffer.area.width;
        let Some(first) = items.first() else { return x };
        let ([open, close], pad) = (self.ends(width), if width < NARROW { "" } else { " " });
        let edge = |tint: Option<Color>, x: u16| tint.unwrap_or_else(|| self.rail_color(x, width, 0.0));
        let on = |tint: Option<Color>| Style { bg: tint, ..Style::new() };
        let mut tint = self.tint(first, width);
        // At the edge of the screen an arrow has nothing to point at.
        let blunt = |end, is_outer: bool, tint| {
            if is_outer && self.has_blocks() { (pad, on(tint)) } else { (end, Style::new()) }
        };
        let (open, style) = blunt(open, !first.is_right, tint);
        x = draw::put(buffer, x, 0, width, open, style.fg(edge(tint, x)));
        x = draw::put(buffer, x, 0, width, pad, on(tint));
        for (index, item) in items.iter().enumerate() {
            let before = std::mem::replace(&mut tint, self.tint(item, width));
            let separator = self.separator(item.is_right, width);
            if index > 0 && self.has_blocks() && tint.is_some() {
                let (point, behind) = if item.is_right { (tint, before) } else { (before, tint) };
                x = draw::put(buffer, x, 0, width, " ", on(before));
                x = draw::put(buffer, x, 0, width, separator.trim(), Style { fg: point, ..on(behind) });
                x = draw::put(buffer, x, 0, width, " ", on(tint));
            } else if index > 0 {
                x = draw::put(
                    buffer,
                    x,
                    0,
                    width,
                    separator,
                    on(tint).fg(self.color(Role::Separator.into())),
                );
            }
            x = self.item(buffer, x, 0, item, tint, hits);
        }
        x = draw::put(buffer, x, 0, width, pad, on(tint));
        let (close, style) = blunt(close, first.is_right, tint);
        draw::put(buffer, x, 0, width, close, style.fg(edge(tint, x)))
    }

    fn item(
        &self,
        buffer: &mut Buffer,
        start: u16,
        line: u16,
        item: &Item,
        tint: Option<Color>,
        hits: &mut Vec<Hit>,
    ) -> u16 {
        let width = buffer.area.width;
        let end = item.pieces.iter().fold(start, |x, piece| {
            let color = if tint.is_some() { self.look.on_tint(piece.color) } else { piece.color };
            draw::put(buffer, x, line, width, &piece.text, Style { bg: tint, ..color.into() })
        });
        hits.push(Hit { line, columns: start..end, entry: item.entry });
        end
    }

    fn rail_color(&self, x: u16, width: u16, glow: f32) -> Color {
        let look = &self.look;
        if !look.has_tints() {
            return if glow > 0.5 { look.primary } else { look.dim };
        }
        // Few steps of hue and of glow let neighbouring cells, and consecutive frames, be the same.
        let along = (f32::from(x) / f32::from(width) * 8.0).round() / 8.0;
        let resting = self.rail.unwrap_or_else(|| look.background.mix(look.hue(along), 0.4));
        resting.mix(look.hue(along), (glow * 6.0).round() / 6.0).into()
    }

    pub fn rail(&self, buffer: &mut Buffer, columns: Range<u16>, moment: Option<Moment>) {
        let theme = &self.look.theme;
        let (pattern, trail): (Vec<char>, Vec<char>) =
            (theme.signal.rail.as_str().chars().collect(), theme.motion.trail.as_str().chars().collect());
        for (index, x) in columns.clone().enumerate() {
            let glow =
                moment.map_or(0.0, |moment| motion::glow(theme.motion.effect, index, columns.len(), moment));
            let strength = ((glow - 0.2) / 0.8 * trail.len() as f32) as usize;
            let lit = trail.get(strength).or(trail.last()).filter(|_| glow > 0.2);
            let symbol = lit.or(pattern.get(usize::from(x) % pattern.len().max(1))).copied().unwrap_or(' ');
            let color = self.rail_color(x, buffer.area.width, glow);
            if let Some(cell) = buffer.cell_mut((x, 0)).filter(|_| symbol != ' ') {
                cell.set_char(symbol).set_fg(color);
            }
        }
    }
}
