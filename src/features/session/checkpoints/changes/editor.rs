//! Opening the user's editor at a line.

use std::path::Path;

use anyhow::{Context as _, Result};

use super::super::Checkpoints;
use super::Bookmark;
use crate::api::{Context, Level, pages};
use crate::base::text::is_among;
use crate::pi::calls;

/// The page gives the screen up, and comes back where it was.
pub fn open(file: &Path, line: usize, bookmark: Bookmark, cx: &mut Context) {
    let file = file.to_path_buf();
    cx.ui.close_overlays();
    cx.pi.invoke_then(calls::editor_command(), move |command, cx| {
        let words = match command
            .map_err(anyhow::Error::msg)
            .and_then(|command| command_line(&command, &file, line))
        {
            Ok(words) => words,
            Err(error) => return cx.ui.notify(Level::Error, &format!("Cannot open an editor: {error:#}.")),
        };
        cx.pi.invoke_then(
            calls::run_in_terminal(&words[0], words[1..].to_vec()),
            move |exit, cx| match exit {
                Err(cause) => cx.ui.notify(
                    Level::Error,
                    &format!("Cannot start the editor {}: {cause}. Set $EDITOR.", words[0]),
                ),
                Ok(_) => {
                    cx.with(|checkpoints: &mut Checkpoints, _| checkpoints.bookmark = Some(bookmark));
                    cx.ui.show_page(pages::CHANGES, "");
                }
            },
        );
    });
}

/// `file` is absolute, so it is never taken for an option.
fn command_line(editor: &str, file: &Path, line: usize) -> Result<Vec<String>> {
    let mut words = shlex::split(editor)
        .filter(|words| !words.is_empty())
        .with_context(|| format!("{editor:?} is no command"))?;
    let file = file.to_str().context("the file's name is not UTF-8")?;
    let program = Path::new(&words[0]).file_stem().unwrap_or_default().to_string_lossy().into_owned();
    words.extend(match &*program {
        name if is_among(name, "code code-insiders codium cursor windsurf") => {
            vec!["--goto".into(), format!("{file}:{line}")]
        }
        name if is_among(name, "hx helix subl zed zeditor") => vec![format!("{file}:{line}")],
        name if is_among(name, "clion goland idea kate mate phpstorm pycharm rider rustrover webstorm") => {
            vec!["--line".into(), line.to_string(), file.into()]
        }
        _ => vec![format!("+{line}"), file.into()],
    });
    Ok(words)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_editor_is_given_the_line_in_its_own_way() {
        let line = |editor| command_line(editor, Path::new("/p/a b.rs"), 7).unwrap().join("|");
        assert_eq!(line("nvim"), "nvim|+7|/p/a b.rs");
        assert_eq!(line("'/opt/My Apps/code' --wait"), "/opt/My Apps/code|--wait|--goto|/p/a b.rs:7");
        assert_eq!(line("hx"), "hx|/p/a b.rs:7");
        assert_eq!(line("idea.sh --wait"), "idea.sh|--wait|--line|7|/p/a b.rs");
    }
}
