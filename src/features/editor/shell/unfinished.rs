//! Whether a shell would ask for another line before running a command.

/// Words that open a block at the start of a command, and those that close one.
const POSIX: [&[&str]; 2] =
    [&["if", "for", "while", "until", "case", "select", "{"], &["fi", "done", "esac", "}"]];
const FISH: [&[&str]; 2] = [&["if", "for", "while", "switch", "begin", "function"], &["end"]];
/// After one of these, the next word starts a command too.
const LEADERS: [&str; 8] = ["then", "do", "else", "if", "while", "until", "{", "!"];

#[derive(Debug, PartialEq)]
pub enum Open {
    /// Its lines are text, and blank ones too.
    Heredoc,
    /// A quote, a block, or an operator with nothing after it.
    Syntax,
}

/// It errs towards `None`: the shell itself then reports what is missing.
pub fn still_open(command: &str, is_fish: bool) -> Option<Open> {
    let [openers, closers] = if is_fish { FISH } else { POSIX };
    let (mut rest, mut depth, mut starts_command, mut dangles) = (command, 0, true, false);
    let (mut heredocs, mut previous) = (Vec::<String>::new(), "");
    loop {
        rest = rest.trim_start_matches([' ', '\t']);
        let Some(first) = rest.chars().next() else { break };
        let length = match first {
            '#' => rest.find('\n').unwrap_or(rest.len()),
            '<' => rest.len() - rest.trim_start_matches('<').len(),
            '\n' | ';' | '&' | '|' | '(' | ')' | '>' => 1,
            _ => match word_length(rest, is_fish) {
                Some(length) => length,
                None => return Some(Open::Syntax),
            },
        };
        let token;
        (token, rest) = rest.split_at(length);
        match token {
            _ if first == '#' => continue,
            "\n" => {
                for end in heredocs.drain(..) {
                    let lines = rest
                        .split_inclusive('\n')
                        .scan(0, |at, line| Some((line, (*at += line.len(), *at).1)));
                    let Some((_, after)) = lines.into_iter().find(|(line, _)| line.trim() == end) else {
                        return Some(Open::Heredoc);
                    };
                    rest = &rest[after..];
                }
            }
            _ if previous == "<<" && token == "-" => continue,
            // A digit after `<<` is a shift, in arithmetic.
            _ if previous == "<<" && !first.is_ascii_digit() => {
                heredocs.push(token.trim_start_matches('-').replace(['\'', '"', '\\'], ""))
            }
            "if" if is_fish && previous == "else" => {}
            _ if starts_command && openers.contains(&token) => depth += 1,
            _ if starts_command && closers.contains(&token) => depth -= 1,
            _ => {}
        }
        dangles = token == "|" || (token == "&" && previous == "&") || (dangles && token == "\n");
        starts_command = "\n;&|()".contains(first) || (starts_command && LEADERS.contains(&token));
        previous = token;
    }
    if heredocs.is_empty() { (depth > 0 || dangles).then_some(Open::Syntax) } else { Some(Open::Heredoc) }
}

/// `None` if a quote or an escape is left open.
fn word_length(text: &str, is_fish: bool) -> Option<usize> {
    let (mut chars, mut quote) = (text.char_indices(), None);
    while let Some((at, c)) = chars.next() {
        match (quote, c) {
            (_, '\\') if quote != Some('\'') || is_fish => drop(chars.next()?),
            (Some(open), _) => quote = quote.filter(|_| c != open),
            (None, '\'' | '"' | '`') => quote = Some(c),
            (None, _) if " \t\n;&|()<>".contains(c) => return Some(at),
            _ => {}
        }
    }
    quote.is_none().then_some(text.len())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    #[test]
    fn what_needs_another_line_is_told_from_what_does_not() {
        let open = [
            "echo 'a",
            "rsync a \\",
            "a |",
            "a &&\n",
            "for x in a; do",
            "if a; then if b; then c; fi",
            "f() {",
        ];
        open.iter()
            .for_each(|command| assert_eq!(still_open(command, false), Some(Open::Syntax), "{command}"));
        for command in ["cat <<EOF", "cat <<-'E' | wc\nit's\n", "cat << A <<B\nA"] {
            assert_eq!(still_open(command, false), Some(Open::Heredoc), "{command}");
        }
        let whole = [
            "echo if for \\\\",
            "sleep 1 &",
            "a # it's",
            "cat <<E\nit's\nE",
            "cat <<<a",
            "echo $((1 << 2))",
            "while a; do b; done",
            "f() { a; }",
            "a \\\nb",
        ];
        whole.iter().for_each(|command| assert_eq!(still_open(command, false), None, "{command}"));
        assert_eq!(still_open("if a; b; else if c; d; end", true), None);
        assert_eq!(still_open("function f", true), Some(Open::Syntax));
    }

    proptest! {
        #![proptest_config(seeded(500))]

        #[test]
        fn quoted_text_never_opens_anything(text in r#"([ \n;&|<>()#"\\é{-]|if|done){0,12}"#) {
            still_open(&text, false);
            prop_assert_eq!(still_open(&format!("echo '{text}'"), false), None);
        }
    }
}
