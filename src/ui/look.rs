//! The chosen theme, fitted to this terminal: its colours, its background and its font.

use std::collections::BTreeMap;
use std::time::Duration;

use ratatui::style::Color;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::theme::{self, Cells, Chrome, Glyphs, Paint, Theme};
use crate::config::Problem;
use crate::config::Settings;
use crate::config::catalog::Catalog;
use crate::pi::protocol::PiTheme;
use crate::term::color::{Depth, Rgb};

/// WCAG's contrast for text.
const READABLE: f32 = 4.5;

#[derive(Default, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct LookSettings {
    pub appearance: Appearance,
    /// How much moves: everything, only the activity's mark, only the run's timer, or nothing.
    pub motion_level: MotionLevel,
}

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(default)]
#[schemars(extend("x-shorthand" = { "string": "base" }))]
pub struct Appearance {
    /// The theme.
    pub base: String,
    /// Borrow the colours of another theme.
    palette: Option<String>,
    /// Borrow the shape of Signal from another theme.
    signal: Option<String>,
    /// Borrow the borders of another theme.
    chrome: Option<String>,
    /// Borrow the symbols of another theme.
    glyphs: Option<String>,
    /// Borrow the motion of another theme.
    motion: Option<String>,
}

impl Default for Appearance {
    fn default() -> Self {
        Self {
            base: theme::DEFAULT.into(),
            palette: None,
            signal: None,
            chrome: None,
            glyphs: None,
            motion: None,
        }
    }
}

impl Appearance {
    /// The base theme with the borrowed parts in place.
    pub fn mix(&self, themes: &Catalog<Theme>, settings: &Settings, problems: &mut Vec<Problem>) -> Theme {
        let mut find = |part: &str, name: Option<&String>| {
            let blame =
                |cause| problems.push(settings.problem(&format!("powerline.appearance.{part}"), cause));
            themes.get(name?).map_err(blame).ok().map(|(_, theme)| theme.clone())
        };
        let default = || themes.get(theme::DEFAULT).map(|(_, theme)| theme.clone()).unwrap_or_default();
        let base = find("base", Some(&self.base)).unwrap_or_else(default);
        Theme {
            palette: find("palette", self.palette.as_ref()).map_or(base.palette, |other| other.palette),
            signal: find("signal", self.signal.as_ref()).map_or(base.signal, |other| other.signal),
            chrome: find("chrome", self.chrome.as_ref()).map_or(base.chrome, |other| other.chrome),
            glyphs: find("glyphs", self.glyphs.as_ref()).map_or(base.glyphs, |other| other.glyphs),
            motion: find("motion", self.motion.as_ref()).map_or(base.motion, |other| other.motion),
            description: base.description,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum MotionLevel {
    #[default]
    Full,
    Reduced,
    Functional,
    Off,
}

impl MotionLevel {
    /// Everything that moves does so on multiples of this, and shares its wake-ups.
    pub const FRAME: Duration = Duration::from_millis(125);
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Charset {
    Ascii,
    Unicode,
    NerdFont,
}

/// What we know of the terminal.
#[derive(Clone, Debug)]
pub struct Display {
    pub charset: Charset,
    pub depth: Depth,
    pub background: Option<Rgb>,
    pub pi_theme: Option<PiTheme>,
}

impl Display {
    pub fn detect(variable: impl Fn(&str) -> Option<String>) -> Self {
        let get = |name: &str| variable(name).unwrap_or_default().trim().to_lowercase();
        let (term, program) = (get("TERM"), get("TERM_PROGRAM"));
        // These variables also reach into tmux, which replaces TERM and TERM_PROGRAM.
        let markers = [
            "KITTY_WINDOW_ID",
            "GHOSTTY_RESOURCES_DIR",
            "WEZTERM_PANE",
            "ALACRITTY_WINDOW_ID",
            "ITERM_SESSION_ID",
        ];
        let has_icons = ["iterm", "wezterm", "kitty", "ghostty", "alacritty"]
            .iter()
            .any(|name| term.contains(name) || program.contains(name))
            || markers.iter().any(|name| !get(name).is_empty());
        let is_basic = matches!(&*term, "linux" | "dumb" | "ansi") || term.starts_with("vt");
        let charset = match &*get("POWERLINE_NERD_FONTS") {
            "1" | "true" | "yes" | "on" => Charset::NerdFont,
            "0" | "false" | "no" | "off" => Charset::Ascii,
            _ if is_basic => Charset::Ascii,
            _ if has_icons => Charset::NerdFont,
            _ => Charset::Unicode,
        };
        let depth = match (&*get("PI_TRUE_COLOR"), &*get("COLORTERM")) {
            _ if !get("NO_COLOR").is_empty() || term == "dumb" => Depth::None,
            ("1", _) => Depth::True,
            ("0", _) => Depth::Ansi256,
            (_, "truecolor" | "24bit") => Depth::True,
            // xterm names itself so although it has 256 colours, which pi uses.
            _ if is_basic
                || matches!(&*term, "screen" | "rxvt")
                || term.ends_with("-16color")
                || term.ends_with("-color") =>
            {
                Depth::Ansi16
            }
            _ => Depth::Ansi256,
        };
        Self { charset, depth, background: None, pi_theme: None }
    }
}

#[derive(Clone)]
pub struct Look {
    pub theme: Theme,
    pub charset: Charset,
    pub depth: Depth,
    pub motion_level: MotionLevel,
    pub background: Rgb,
    /// The theme's primary and secondary colour, made readable.
    pub hues: [Rgb; 2],
    pi_colors: BTreeMap<String, Rgb>,
    pub text: Color,
    pub primary: Color,
    pub secondary: Color,
    pub muted: Color,
    pub dim: Color,
    pub success: Color,
    pub warning: Color,
    pub error: Color,
    /// The background of a selected row, where the terminal has the colours for one and its own is known.
    pub selection: Option<Color>,
}

impl Look {
    pub fn new(mut theme: Theme, display: &Display, motion_level: MotionLevel) -> Self {
        let pi = display.pi_theme.clone().unwrap_or_default();
        let background = display.background.unwrap_or(if pi.is_light { Rgb::WHITE } else { Rgb(24, 24, 27) });
        let depth =
            if pi.has_true_color && display.depth > Depth::None { Depth::True } else { display.depth };
        if display.charset == Charset::Ascii {
            simplify(&mut theme);
        }
        let text = Color::Reset;
        let mut look = Self {
            charset: display.charset,
            depth,
            motion_level,
            background,
            hues: [background; 2],
            pi_colors: pi.colors,
            text,
            primary: text,
            secondary: text,
            muted: text,
            dim: text,
            success: text,
            warning: text,
            error: text,
            selection: None,
            theme,
        };
        look.hues = [&look.theme.palette.primary, &look.theme.palette.secondary].map(|paint| look.rgb(paint));
        [look.primary, look.secondary, look.muted, look.dim, look.success, look.warning, look.error] =
            ["primary", "secondary", "muted", "dim", "success", "warning", "error"]
                .map(|name| look.color(&Paint::Named(name)));
        // pi too says "dark" when it cannot tell, and a dark band would hide a light terminal's text.
        let is_known = display.background.is_some() || pi.is_light;
        look.selection = (is_known && look.has_tints()).then(|| background.mix(look.hues[0], 0.16).into());
        look
    }

    /// For a `ctl` command, which reads no settings.
    pub fn outside_pi(agent_dir: &std::path::Path) -> Self {
        let themes = super::theme::load(&agent_dir.join("wishcraft/themes"));
        let theme = themes.get(super::theme::DEFAULT).map(|(_, theme)| theme.clone()).unwrap_or_default();
        Self::new(theme, &Display::detect(crate::base::terminal_env::var), MotionLevel::default())
    }

    /// The same look in pure ASCII.
    pub fn in_ascii(&self) -> Self {
        let mut look = Self { charset: Charset::Ascii, ..self.clone() };
        simplify(&mut look.theme);
        look
    }

    /// Whether there are colours enough for a background close to the terminal's own.
    pub fn has_tints(&self) -> bool {
        self.depth >= Depth::Ansi256
    }

    /// `color` as text on a tint. The terminal's own would not do, because the background may be a wrong guess.
    pub fn on_tint(&self, color: Color) -> Color {
        if color == Color::Reset { self.background.mix(self.background.ink(), 0.88).into() } else { color }
    }

    pub fn color(&self, paint: &Paint) -> Color {
        if *paint == Paint::Named("text") { Color::Reset } else { self.rgb(paint).into() }
    }

    pub fn rgb(&self, paint: &Paint) -> Rgb {
        let color = self.resolve(paint);
        // With sixteen colours we cannot darken, and the usual yellow and cyan vanish on white.
        match self.depth.reduce(color.into()) {
            Color::Indexed(3) if self.background.is_light() => Rgb(160, 0, 160),
            Color::Indexed(6) if self.background.is_light() => Rgb(0, 0, 200),
            _ => color,
        }
    }

    fn resolve(&self, paint: &Paint) -> Rgb {
        let name = match paint {
            Paint::Hex(color) => return color.readable_on(self.background, READABLE),
            Paint::Named("primary") if self.hues[0] != self.background => return self.hues[0],
            Paint::Named("secondary") if self.hues[1] != self.background => return self.hues[1],
            Paint::Named(name) => *name,
        };
        let ink = self.background.ink();
        let fallback = match name {
            "success" => Rgb(74, 190, 120),
            "warning" => Rgb(234, 179, 8),
            "error" => Rgb(239, 83, 80),
            "dim" => self.background.mix(ink, 0.38),
            _ => self.background.mix(ink, 0.62),
        };
        let is_quiet = name == "dim" || name.starts_with("border");
        self.pi_colors
            .get(name)
            .unwrap_or(&fallback)
            .readable_on(self.background, if is_quiet { 2.5 } else { READABLE })
    }

    /// The theme's gradient, from 0 to 1.
    pub fn hue(&self, along: f32) -> Rgb {
        self.hues[0].mix(self.hues[1], along)
    }

    /// The gradient faded for borders and rails, which should frame the text and not compete with it.
    pub fn edge(&self, along: f32) -> Color {
        if self.has_tints() { self.background.mix(self.hue(along), 0.55).into() } else { self.dim }
    }

    pub fn pick<'a>(&self, unicode: &'a str, ascii: &'a str) -> &'a str {
        if self.charset == Charset::Ascii { ascii } else { unicode }
    }

    pub fn ellipsis(&self) -> &'static str {
        self.pick("…", "..")
    }

    /// What stands between the parts of a short phrase.
    pub fn dot(&self) -> &'static str {
        self.pick(" · ", ", ")
    }

    pub fn border(&self) -> [char; 6] {
        std::array::from_fn(|index| self.theme.chrome.border.at(index))
    }

    pub fn pointer(&self) -> &str {
        self.theme.chrome.pointer.as_str()
    }

    pub fn glyphs(&self) -> &Glyphs {
        &self.theme.glyphs
    }

    /// A gauge `cells` wide, as its full and its empty part. Anything above zero shows.
    pub fn meter(&self, fraction: f64, cells: usize) -> [String; 2] {
        let full = ((fraction.clamp(0.0, 1.0) * cells as f64).round() as usize)
            .max(usize::from(fraction >= 0.01))
            .min(cells);
        [(0, full), (1, cells - full)]
            .map(|(glyph, count)| std::iter::repeat_n(self.theme.glyphs.meter.at(glyph), count).collect())
    }
}

/// Keeps each piece that is ASCII already, and gives the others a plain stand-in.
fn simplify(theme: &mut Theme) {
    let Theme { signal, chrome: Chrome { border, pointer }, glyphs, motion, .. } = theme;
    let [open, close] = &mut signal.ends;
    let pieces = [
        (&mut signal.rail, "-"),
        (open, "["),
        (close, "]"),
        (border, "+-+|++"),
        (pointer, ">"),
        (&mut glyphs.mark, "*"),
        (&mut glyphs.idle, "o"),
        (&mut glyphs.waiting, "?"),
        (&mut glyphs.done, "+"),
        (&mut glyphs.failed, "x"),
        (&mut glyphs.meter, "#."),
        (&mut motion.spinner, "-\\|/"),
        (&mut motion.trail, "-="),
    ];
    for (piece, stand_in) in pieces.into_iter().filter(|(piece, _)| !piece.as_str().is_ascii()) {
        *piece = Cells::of(stand_in);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn detect(environment: &str) -> (Charset, Depth) {
        let variable = |name: &str| {
            environment.split(' ').find_map(|pair| Some(pair.strip_prefix(name)?.strip_prefix('=')?.into()))
        };
        let display = Display::detect(variable);
        (display.charset, display.depth)
    }

    #[test]
    fn the_font_and_the_colours_follow_the_environment() {
        assert_eq!(detect("TERM=xterm-kitty COLORTERM=truecolor"), (Charset::NerdFont, Depth::True));
        assert_eq!(
            detect("TERM=tmux-256color GHOSTTY_RESOURCES_DIR=/x"),
            (Charset::NerdFont, Depth::Ansi256)
        );
        assert_eq!(
            detect("TERM=xterm-kitty POWERLINE_NERD_FONTS=0 NO_COLOR=1"),
            (Charset::Ascii, Depth::None)
        );
        assert_eq!(
            detect("TERM=screen POWERLINE_NERD_FONTS=1 NO_COLOR="),
            (Charset::NerdFont, Depth::Ansi16)
        );
        assert_eq!(detect("TERM=xterm"), (Charset::Unicode, Depth::Ansi256));
        assert_eq!(detect("TERM=linux"), (Charset::Ascii, Depth::Ansi16));
    }

    #[test]
    fn the_terminals_own_text_never_stands_on_a_guessed_background() {
        let theme = theme::load("/nonexistent".as_ref()).iter().next().unwrap().1.clone();
        let look = |background, is_light| {
            let pi_theme = Some(PiTheme { is_light, ..PiTheme::default() });
            let display = Display { background, pi_theme, ..Display::detect(|_| None) };
            Look::new(theme.clone(), &display, MotionLevel::Full)
        };
        let guess = look(None, false);
        assert_eq!(guess.selection, None);
        assert!(matches!(guess.on_tint(guess.text), Color::Rgb(r, g, b) if Rgb(r, g, b).is_light()));
        assert!(look(Some(Rgb::BLACK), false).selection.is_some() && look(None, true).selection.is_some());
    }

    #[test]
    fn every_theme_is_readable_on_dark_and_light() {
        for (name, theme) in theme::load("/nonexistent".as_ref()).iter() {
            for background in [Rgb::BLACK, Rgb(40, 42, 54), Rgb(253, 246, 227), Rgb::WHITE] {
                let display = Display { background: Some(background), ..Display::detect(|_| None) };
                let look = Look::new(theme.clone(), &display, MotionLevel::Full);
                let paints =
                    ["primary", "secondary", "muted", "success", "warning", "error"].map(Paint::Named);
                for paint in paints.iter().chain(theme.palette.colors.0.values()) {
                    assert!(
                        look.rgb(paint).contrast(background) >= READABLE,
                        "{name}: {paint:?} on {background:?}"
                    );
                }
            }
        }
    }
}
