//! Colours: parsing, mixing, contrast, and fitting them to what a terminal can show.

use std::str::FromStr;

use ratatui::style::Color;

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Deserialize)]
#[serde(try_from = "String")]
pub struct Rgb(pub u8, pub u8, pub u8);

impl Rgb {
    pub const BLACK: Self = Self(0, 0, 0);
    pub const WHITE: Self = Self(255, 255, 255);

    /// The colour `amount` of the way from this one to `other`.
    pub fn mix(self, other: Self, amount: f32) -> Self {
        let amount = amount.clamp(0.0, 1.0);
        let channel =
            |from: u8, to: u8| (f32::from(from) + (f32::from(to) - f32::from(from)) * amount + 0.5) as u8;
        Self(channel(self.0, other.0), channel(self.1, other.1), channel(self.2, other.2))
    }

    /// Relative luminance, as WCAG 2 defines it.
    fn luminance(self) -> f32 {
        let linear = |channel: u8| match f32::from(channel) / 255.0 {
            low @ ..=0.04045 => low / 12.92,
            high => ((high + 0.055) / 1.055).powf(2.4),
        };
        0.2126 * linear(self.0) + 0.7152 * linear(self.1) + 0.0722 * linear(self.2)
    }

    pub fn contrast(self, other: Self) -> f32 {
        let (a, b) = (self.luminance() + 0.05, other.luminance() + 0.05);
        a.max(b) / a.min(b)
    }

    pub fn is_light(self) -> bool {
        self.contrast(Self::BLACK) > self.contrast(Self::WHITE)
    }

    /// Black or white, whichever reads better on this colour.
    pub fn ink(self) -> Self {
        if self.is_light() { Self::BLACK } else { Self::WHITE }
    }

    /// This colour, darkened or lightened just enough to have `contrast` against `background`.
    pub fn readable_on(self, background: Self, contrast: f32) -> Self {
        let far = background.ink();
        (0..25u8)
            .map(|step| self.mix(far, f32::from(step) / 25.0))
            .find(|color| color.contrast(background) >= contrast)
            .unwrap_or(far)
    }

    /// The `rgb:rrrr/gggg/bbbb` of a terminal's colour report.
    pub fn from_report(report: &str) -> Option<Self> {
        let channels = report.strip_prefix("rgb:").or(report.strip_prefix("rgba:"))?;
        let mut channels = channels.split('/').map(|digits| {
            let value = u16::from_str_radix(digits, 16).ok().filter(|_| digits.len() <= 4)?;
            Some((u32::from(value) * 255 / ((1 << (4 * digits.len())) - 1)) as u8)
        });
        Some(Self(channels.next()??, channels.next()??, channels.next()??))
    }

    fn nearest_of_256(self) -> u8 {
        let step = |channel: u8| if channel < 48 { 0 } else { (channel.saturating_sub(35) / 40).max(1) };
        let level = |step: u8| if step == 0 { 0 } else { 55 + 40 * step };
        let (r, g, b) = (step(self.0), step(self.1), step(self.2));
        let mean = ((u16::from(self.0) + u16::from(self.1) + u16::from(self.2)) / 3) as u8;
        let shade = (mean.saturating_sub(3) / 10).min(23);
        let gray = 8 + 10 * shade;
        let distance = |to: [u8; 3]| -> u32 {
            [self.0, self.1, self.2].into_iter().zip(to).map(|(a, b)| u32::from(a.abs_diff(b)).pow(2)).sum()
        };
        if distance([gray; 3]) < distance([r, g, b].map(level)) {
            232 + shade
        } else {
            16 + 36 * r + 6 * g + b
        }
    }

    /// By hue rather than by distance: users choose their sixteen colours to read well on their
    /// background, and only the names are common ground.
    fn nearest_of_16(self) -> Color {
        let (high, low) = (self.0.max(self.1).max(self.2), self.0.min(self.1).min(self.2));
        if high - low < 48 {
            return if (56..176).contains(&high) { Color::Indexed(8) } else { Color::Reset };
        }
        let is_strong = |channel: u8| u8::from(channel - low >= (high - low) / 2);
        Color::Indexed(is_strong(self.0) | is_strong(self.1) << 1 | is_strong(self.2) << 2)
    }
}

impl FromStr for Rgb {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let digits = text
            .trim()
            .strip_prefix('#')
            .filter(|digits| digits.bytes().all(|byte| byte.is_ascii_hexdigit()));
        match digits.map(|digits| (digits.len(), u32::from_str_radix(digits, 16))) {
            Some((6, Ok(n))) => Ok(Self((n >> 16) as u8, (n >> 8) as u8, n as u8)),
            Some((3, Ok(n))) => Ok(Self((n >> 8) as u8 * 17, (n >> 4 & 15) as u8 * 17, (n & 15) as u8 * 17)),
            _ => Err(format!("{text:?} is not a colour like \"#f59e0b\"")),
        }
    }
}

impl TryFrom<String> for Rgb {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Rgb> for Color {
    fn from(Rgb(r, g, b): Rgb) -> Self {
        Self::Rgb(r, g, b)
    }
}

/// How many colours the terminal shows.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Depth {
    None,
    Ansi16,
    Ansi256,
    True,
}

impl Depth {
    pub fn reduce(self, color: Color) -> Color {
        match (self, color) {
            (Self::None, _) => Color::Reset,
            (Self::Ansi256, Color::Rgb(r, g, b)) => Color::Indexed(Rgb(r, g, b).nearest_of_256()),
            (Self::Ansi16, Color::Rgb(r, g, b)) => Rgb(r, g, b).nearest_of_16(),
            _ => color,
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    #[test]
    fn colours_parse_from_settings_and_reports() {
        assert_eq!(" #F59e0b".parse(), Ok(Rgb(0xf5, 0x9e, 0x0b)));
        assert_eq!("#f80".parse(), Ok(Rgb(0xff, 0x88, 0)));
        assert!("#+12345".parse::<Rgb>().is_err());
        assert_eq!(Rgb::from_report("rgb:ffff/8080/00"), Some(Rgb(255, 128, 0)));
    }

    #[test]
    fn colours_reduce_to_their_nearest_kin() {
        assert_eq!(Depth::Ansi256.reduce(Color::Rgb(255, 135, 0)), Color::Indexed(208));
        assert_eq!(Depth::Ansi256.reduce(Color::Rgb(88, 88, 88)), Color::Indexed(240));
        assert_eq!(Depth::Ansi16.reduce(Color::Rgb(0xf5, 0x9e, 0x0b)), Color::Indexed(3));
        assert_eq!(Depth::Ansi16.reduce(Color::Rgb(0xef, 0x44, 0x44)), Color::Indexed(1));
    }

    proptest! {
        #![proptest_config(seeded(500))]

        #[test]
        fn any_colour_can_be_made_readable(color: [u8; 3], background: [u8; 3], report in "rgb:[0-9a-f/+]{0,16}") {
            let [color, background] = [color, background].map(|[r, g, b]| Rgb(r, g, b));
            prop_assert!(color.readable_on(background, 4.5).contrast(background) >= 4.5);
            prop_assert!(color.nearest_of_256() >= 16);
            prop_assert!(Rgb::from_report(&report).is_none() || report.matches('/').count() >= 2);
        }
    }
}
