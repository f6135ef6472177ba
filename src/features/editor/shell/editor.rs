//! The keys that make pi's editor behave as a shell's prompt.

use std::path::Path;

use super::ghost::command_in;
use super::unfinished::{Open, still_open};
use super::{Shell, TOGGLE};
use crate::api::{Context, Draft, Level, Listening};
use crate::base::text;
use crate::pi::protocol::{SUBMIT, TABBED_PASTE};

const SUGGESTION_KEYS: [&str; 4] = ["right", "tab", "up", "down"];
const MODE_KEYS: [&str; 7] = [SUBMIT, TABBED_PASTE, "escape", "ctrl+r", "ctrl+c", "ctrl+d", "ctrl+l"];
/// Stands for a tab, which pi's editor would turn into spaces.
const TAB: &str = "⇥";

pub fn paste(pasted: &str, draft: &mut Draft) {
    draft.insert(&text::printable_paste(pasted, TAB));
}

/// One a line, ahead of what has been typed since.
pub fn put_back(commands: &[String], draft: &mut Draft) {
    let gap = if draft.text.is_empty() { "" } else { "\n" };
    draft.splice(0..0, &(commands.join("\n").replace('\t', TAB) + gap));
}

impl Shell {
    pub(super) fn claim_keys(&self, cx: &mut Context) {
        let (prefix, mode_keys): (_, &[&str]) = if self.is_on { ("", &MODE_KEYS) } else { ("!", &[]) };
        cx.editor.claim_keys("shell", prefix, &[&SUGGESTION_KEYS, mode_keys].concat());
        cx.keyboard.listen(match self.is_on {
            true if self.is_busy() => Listening::Taken { except: TOGGLE },
            true => Listening::Watched,
            false => Listening::Unwatched,
        });
    }

    pub(super) fn submit(&mut self, draft: &mut Draft, cx: &mut Context) {
        let command = draft.expanded().replace(TAB, "\t");
        let first_word = command.split_whitespace().next().unwrap_or_default();
        let is_slash_command = first_word.rfind('/') == Some(0) && !Path::new(first_word).exists();
        // pi would send a lone `!` or `!!` to the model.
        let is_lone_bang = command.trim().trim_start_matches('!').is_empty();
        let is_pis = draft.is_blank() || is_slash_command || (first_word.starts_with('!') && !is_lone_bang);
        let Some(session) = self.session.as_mut().filter(|_| !is_pis) else { return };
        // As the test for an open command can be wrong, Enter on an empty line runs it all the same.
        let is_open = still_open(&command, session.name() == "fish")
            .is_some_and(|open| !command.ends_with(if open == Open::Heredoc { "\n\n\n" } else { "\n" }));
        if is_lone_bang {
            let last = session.run.as_ref().filter(|run| !run.is_setup);
            *draft = Draft::of(last.map(|run| run.command.replace('\t', TAB)).unwrap_or_default());
        } else if is_open {
            draft.insert("\n");
        } else {
            match session.submit(command, cx) {
                Ok(()) => (*draft, self.pane.scroll) = Default::default(),
                Err(error) => cx.ui.notify(Level::Error, &format!("Bash mode: {error:#}")),
            }
        }
        cx.keyboard.keep_key();
        self.claim_keys(cx);
    }

    pub(super) fn editor_key(&mut self, key: &str, draft: &mut Draft, cx: &mut Context) {
        let Some(command) = command_in(&draft.text, self.is_on).map(String::from) else { return };
        match key {
            "escape" if self.is_on => self.set_mode(false, cx),
            // A shell's reflexes must not quit pi, and end the jobs with it.
            "ctrl+d" if draft.text.is_empty() => self.set_mode(false, cx),
            "ctrl+d" => return,
            "ctrl+c" => *draft = Draft::default(),
            "ctrl+l" => {
                self.session.iter().for_each(|session| session.transcript.lock().clear());
                self.pane = Default::default();
            }
            "ctrl+r" => cx.ui.show_page("shell", "find"),
            _ if self.ghost.key(key, &command, draft, &self.place_of(draft, cx), cx).is_some() => {}
            // pi's list of files would take the next Enter.
            "tab" if self.is_on && !draft.text.starts_with('/') => {}
            _ => return,
        }
        cx.keyboard.keep_key();
    }
}
