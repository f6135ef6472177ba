//! Reading text that an extension has coloured for a terminal.

use ratatui::style::Color;

use super::tokenizer::{Kind, Tokenizer};
use crate::base::text;
use crate::term::sequence::Csi;

/// The printable runs of `styled`, each with its foreground colour. Every other sequence is dropped.
pub fn colored_runs(styled: &str) -> Vec<(Option<Color>, String)> {
    let mut runs = Vec::new();
    let mut color = None;
    Tokenizer::default().feed(styled.trim().as_bytes(), |kind, bytes| match kind {
        Kind::Text => runs.push((color, text::printable(&String::from_utf8_lossy(bytes)).into_owned())),
        Kind::Control if bytes[0].is_ascii_whitespace() => runs.push((color, " ".into())),
        Kind::Csi if bytes.ends_with(b"m") => color = foreground(Csi::new(bytes), color),
        _ => {}
    });
    runs
}

fn foreground(sgr: Csi, mut color: Option<Color>) -> Option<Color> {
    let mut codes = sgr.params().map(|code| code as u8).peekable();
    codes.peek()?;
    while let Some(code) = codes.next() {
        color = match code {
            0 | 39 => None,
            30..38 => Some(Color::Indexed(code - 30)),
            90..98 => Some(Color::Indexed(code - 82)),
            38 | 48 | 58 => {
                let chosen = match codes.next()? {
                    5 => Color::Indexed(codes.next()?),
                    _ => Color::Rgb(codes.next()?, codes.next()?, codes.next()?),
                };
                if code == 38 { Some(chosen) } else { color }
            }
            _ => color,
        };
    }
    color
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn colours_stay_and_other_sequences_go() {
        let runs = colored_runs(
            "\x1b[1;38;2;1;2;3;48;5;9mok\x1b[39m\x1b]0;title\x07\x1b[2J\n\x1b[31m3\x1b[m!\x1b]52;c;",
        );
        let expected =
            [(Some(Color::Rgb(1, 2, 3)), "ok"), (None, " "), (Some(Color::Indexed(1)), "3"), (None, "!")];
        assert_eq!(runs, expected.map(|(color, text)| (color, text.to_owned())));
    }
}
