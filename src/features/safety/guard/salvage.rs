//! Scripts that the grammar rejects. A shell runs every line before a syntax error, and accepts more than the
//! grammar does, so they are cut into ever smaller pieces until each can be judged.

use super::simulator::Simulator;
use super::word;

const KEYWORDS: &str = "if then elif else fi while until do done esac { } !";

#[derive(Clone, Copy, PartialEq)]
enum Grain {
    /// Whole lists, loops, conditions and functions.
    Statement,
    /// Pipelines, with their parentheses whole.
    Pipeline,
    Command,
}

pub fn act_out(sim: &mut Simulator, source: &str) {
    act_out_pieces(sim, source, &[Grain::Statement, Grain::Pipeline, Grain::Command]);
}

fn act_out_pieces(sim: &mut Simulator, source: &str, grains: &[Grain]) {
    let Some((&grain, finer)) = grains.split_first() else {
        let argv = words(sim, source.lines().next().unwrap_or_default());
        return drop(sim.run(&argv, ""));
    };
    for piece in cut(source, grain) {
        let piece = if grain == Grain::Statement { piece.trim_start() } else { without_keywords(&piece) };
        if !piece.is_empty() && (piece == source || sim.well_formed(piece, "").is_none()) {
            act_out_pieces(sim, piece, finer);
        }
    }
}

/// The last resort. A word that quotes blanks is data, and stays one word.
fn words(sim: &mut Simulator, line: &str) -> Vec<String> {
    let written = shlex::split(line)
        .unwrap_or_else(|| line.split_whitespace().map(|written| written.replace(['"', '\''], "")).collect());
    let expand = |written: &String| {
        let mut word = String::new();
        sim.bare(&written.replace("${HOME}", "~").replace("$HOME", "~"), &mut word);
        word
    };
    written.iter().map(expand).collect()
}

/// Each piece takes its heredocs with it.
fn cut(source: &str, grain: Grain) -> Vec<String> {
    let mut pieces = vec![String::new()];
    let (mut rest, mut heredocs) = (source, Vec::new());
    // The open parentheses and blocks, and where in its piece the present command starts.
    let (mut parentheses, mut blocks, mut start) = (0_usize, 0_usize, 0);
    while let Some(c) = rest.chars().next() {
        let last = pieces.len() - 1;
        let piece = &mut pieces[last];
        let mut length = c.len_utf8();
        // For the end of a command, whether a piece may end there too.
        let mut border = None;
        match c {
            '\\' => length += rest[1..].chars().next().map_or(0, char::len_utf8),
            '\'' | '"' => length = quoted_length(rest, c).unwrap_or(1),
            '#' if piece.is_empty() || piece.ends_with(char::is_whitespace) => {
                rest = &rest[rest.find('\n').unwrap_or(rest.len())..];
                continue;
            }
            '<' if rest.starts_with("<<<") => length = 3,
            '<' if rest.starts_with("<<") => {
                length = 2;
                heredocs.extend(delimiter(&rest[2..]).map(|delimiter| (last, delimiter)));
            }
            '(' if grain != Grain::Command => parentheses += 1,
            ')' if parentheses > 0 => parentheses -= 1,
            '&' if piece.ends_with(['>', '<', '|']) || rest.starts_with("&>") => {}
            '|' | '&' if rest[1..].starts_with(c) => (length, border) = (2, Some(grain != Grain::Statement)),
            '|' | '`' => border = Some(grain == Grain::Command),
            '\n' => border = Some(!piece.ends_with(['|', '&'])),
            ';' | '&' | '(' | ')' => border = Some(true),
            _ => {}
        }
        if border.is_some() && grain == Grain::Statement {
            blocks = blocks.saturating_add_signed(blocks_opened(&piece[start..]));
        }
        let ends_piece = border == Some(true) && parentheses + blocks == 0;
        let taken;
        (taken, rest) = rest.split_at(length);
        if ends_piece {
            pieces.push(String::new());
        } else {
            piece.push_str(taken);
        }
        if c == '\n' {
            for (owner, delimiter) in heredocs.drain(..) {
                let body;
                (body, rest) = rest.split_at(body_length(rest, delimiter));
                let piece = &mut pieces[owner];
                piece.extend([if piece.ends_with('\n') { "" } else { "\n" }, body]);
            }
        }
        if border.is_some() {
            start = pieces.last().map_or(0, String::len);
        }
    }
    pieces
}

/// A wrong count only makes a piece that has to be cut again.
fn blocks_opened(command: &str) -> isize {
    let first = command.split_whitespace().find(|first| !word::is_among(first, "then else do !"));
    let braces = command.split_whitespace().filter(|word| *word == "{" || word.ends_with("){")).count();
    braces.cast_signed()
        + match first {
            Some("if" | "for" | "while" | "until" | "case") => 1,
            Some("fi" | "done" | "esac" | "}") => -1,
            _ => 0,
        }
}

fn quoted_length(text: &str, quote: char) -> Option<usize> {
    let mut chars = text.char_indices().skip(1);
    while let Some((at, c)) = chars.next() {
        if c == quote {
            return Some(at + 1);
        }
        if c == '\\' && quote == '"' {
            chars.next();
        }
    }
    None
}

fn delimiter(text: &str) -> Option<&str> {
    let text = text.trim_start_matches(['-', ' ', '\'', '"', '\\']);
    let name = text.split(|c: char| c.is_whitespace() || "'\";&|<>()".contains(c)).next()?;
    // A number is the right side of a shift.
    name.starts_with(|c: char| !c.is_ascii_digit()).then_some(name)
}

fn body_length(text: &str, delimiter: &str) -> usize {
    let mut length = 0;
    for line in text.split_inclusive('\n') {
        length += line.len();
        if line.trim() == delimiter {
            break;
        }
    }
    length
}

fn without_keywords(mut piece: &str) -> &str {
    loop {
        piece = piece.trim_start();
        match piece.split_whitespace().next() {
            Some(first) if word::is_among(first, KEYWORDS) => piece = &piece[first.len()..],
            _ => return piece,
        }
    }
}
