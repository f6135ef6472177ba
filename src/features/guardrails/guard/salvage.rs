//! Scripts that the grammar rejects. A shell runs every line before a syntax error, and accepts more than the
//! grammar does, so they are cut into ever smaller pieces until each can be judged.

use super::shell::Shell;
use super::word;

const KEYWORDS: &str = "if then elif else fi while until do done esac { } !";

#[derive(Clone, Copy, PartialEq)]
enum Grain {
    /// Pipelines, with their parentheses whole.
    Coarse,
    /// Simple commands.
    Fine,
}

pub fn act_out(shell: &mut Shell, source: &str) {
    for pipeline in cut(source, Grain::Coarse) {
        if shell.well_formed(&pipeline, "").is_some() {
            continue;
        }
        for command in cut(&pipeline, Grain::Fine) {
            if shell.well_formed(&command, "").is_none() {
                let argv = words(shell, command.lines().next().unwrap_or_default());
                shell.run(&argv, "");
            }
        }
    }
}

/// The last resort. A word that quotes blanks is data, and stays one word.
fn words(shell: &mut Shell, line: &str) -> Vec<String> {
    let written = shlex::split(line)
        .unwrap_or_else(|| line.split_whitespace().map(|written| written.replace(['"', '\''], "")).collect());
    let expand = |written: &String| {
        let mut word = String::new();
        shell.bare(&written.replace("${HOME}", "~").replace("$HOME", "~"), &mut word);
        word
    };
    written.iter().map(expand).collect()
}

/// Each piece takes its heredocs with it.
fn cut(source: &str, grain: Grain) -> Vec<String> {
    let mut pieces = vec![String::new()];
    let (mut rest, mut depth, mut heredocs) = (source, 0_usize, Vec::new());
    while let Some(c) = rest.chars().next() {
        let last = pieces.len() - 1;
        let piece = &mut pieces[last];
        let mut length = c.len_utf8();
        let mut ends_piece = false;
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
            '(' if grain == Grain::Coarse => depth += 1,
            ')' if depth > 0 => depth -= 1,
            '&' if piece.ends_with(['>', '<', '|']) || rest.starts_with("&>") => {}
            '|' if rest.starts_with("||") => (length, ends_piece) = (2, depth == 0),
            '|' | '`' => ends_piece = grain == Grain::Fine,
            ';' | '&' | '\n' | '(' | ')' => ends_piece = depth == 0,
            _ => {}
        }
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
                pieces[owner].extend([if ends_piece { "\n" } else { "" }, body]);
            }
        }
    }
    pieces
        .iter()
        .map(|piece| without_keywords(piece))
        .filter(|piece| !piece.is_empty())
        .map(Into::into)
        .collect()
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
