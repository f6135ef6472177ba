//! Keeps masks out of the files that shell commands write. Nothing can put the values back there.

use super::issued::Issued;
use super::{mask, text};

/// Programs that may store their arguments or input, interpreters included.
const WRITERS: &str = "tee sponge dd patch apply ed ex sd yq perl python node deno bun ruby php sh bash zsh eval \
    config set configure setx crontab";

pub fn check(command: &str, issued: &Issued) -> Result<(), String> {
    // A mask in a `sed` or `grep` pattern has its symbols escaped.
    let unescaped = command.replace("\\*", "*").replace("\\?", "?").replace("\\#", "#");
    match mask::runs(unescaped.as_bytes()).find(|run| issued.is_mask(run)) {
        Some(run) if may_write(command) => Err(format!(
            "`{}` is a mask that hides a secret, and this command would write it in place of the real value. \
             Change the file with the edit or write tool, which keep its real values, or use a command that \
             does not spell out the secret, such as cp or a sed pattern that matches only its name.",
            String::from_utf8_lossy(run.whole())
        )),
        _ => Ok(()),
    }
}

/// Errs towards yes: a command that holds a mask seldom does what was meant anyway.
fn may_write(command: &str) -> bool {
    let redirects = command.match_indices('>').any(|(index, _)| {
        let target = command[index..].trim_start_matches(['>', '|', ' ']);
        let is_descriptor = matches!(target.as_bytes(), [b'&', b'0'..=b'9' | b'-', ..]);
        !is_descriptor
            && !["/dev/null", "/dev/stderr", "/dev/stdout"].iter().any(|sink| target.starts_with(sink))
    });
    let words = || command.split(|c: char| c.is_whitespace() || ";|&()`".contains(c));
    let is_writer = |word: &str| {
        let program = word.rsplit('/').next().unwrap_or(word);
        text::is_among(program.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.').as_bytes(), WRITERS)
            || word.starts_with("./")
    };
    let is_in_place = |word: &str| {
        word.starts_with("--in-place")
            || word.starts_with('-') && !word.starts_with("--") && word.contains('i')
    };
    let edits =
        words().any(|word| word.ends_with("sed") || word.ends_with("awk")) && words().any(is_in_place);
    redirects || edits || words().any(is_writer)
}
