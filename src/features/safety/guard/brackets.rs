//! The bracket expressions of globs.

/// Whether the expression whose `[` comes before `text` takes `found`, and what follows its `]`. `None` if
/// nothing closes it.
pub fn read(text: &str, found: char) -> Option<(bool, &str)> {
    let negated = text.strip_prefix(['!', '^']);
    let (mut rest, mut is_member) = (negated.unwrap_or(text), false);
    loop {
        if let Some((class, after)) = rest.strip_prefix("[:").and_then(|rest| rest.split_once(":]")) {
            (is_member, rest) = (is_member || is_of_class(found, class), after);
        } else {
            let mut chars = rest.chars();
            let first = chars.next()?;
            let last = match chars.as_str().strip_prefix('-').filter(|after| !after.starts_with(']')) {
                Some(_) => chars.nth(1)?,
                None => first,
            };
            (is_member, rest) = (is_member || (first..=last).contains(&found), chars.as_str());
        }
        if let Some(after) = rest.strip_prefix(']') {
            return Some((is_member != negated.is_some(), after));
        }
    }
}

fn is_of_class(c: char, class: &str) -> bool {
    match class {
        "digit" => c.is_ascii_digit(),
        "xdigit" => c.is_ascii_hexdigit(),
        "alpha" => c.is_alphabetic(),
        "alnum" => c.is_alphanumeric(),
        "lower" => c.is_lowercase(),
        "upper" => c.is_uppercase(),
        "space" | "blank" => c.is_whitespace(),
        "punct" => c.is_ascii_punctuation(),
        "cntrl" => c.is_control(),
        _ => !c.is_control(),
    }
}
