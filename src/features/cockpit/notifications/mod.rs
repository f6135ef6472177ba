//! Tells the terminal when a run ends, or needs an answer, while the user is looking elsewhere.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::api::events::NotificationReceived;
use crate::api::{Context, Declare, Event, Feature};
use crate::base::terminal_env;
use crate::base::text;
use crate::pi::activity::Phase;
use crate::pi::protocol::PiEvent;

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(default)]
pub struct Notifications {
    /// Notify when a run ends or needs you while the terminal is not focused.
    notifications: bool,
}

impl Default for Notifications {
    fn default() -> Self {
        Self { notifications: true }
    }
}

impl Feature for Notifications {
    fn declare(declare: &mut Declare<Self>) {
        declare.settings::<Self>("wishcraft");
        declare.on(|this, NotificationReceived { title, body }, cx| {
            if this.notifications {
                notify(title, body, cx);
            }
        });
    }

    fn handle(&mut self, event: &Event, cx: &mut Context) {
        match event {
            Event::Settings => {
                *self = cx.config.settings().get("wishcraft");
                cx.ui.watch_focus(self.notifications);
            }
            Event::Pi(PiEvent::AgentSettled { .. } | PiEvent::UiPromptStart { .. })
                if self.notifications && !cx.ui.has_focus() && cx.terminal.is_attached() =>
            {
                let phase = cx.session().activity.phase();
                if phase != Phase::Stopped {
                    let (label, detail) = phase.words();
                    let folder = cx.session().facts.cwd.file_name().unwrap_or_default().to_string_lossy();
                    let body = if detail.is_empty() { label } else { format!("{label}: {detail}") };
                    notify(&format!("pi in {folder}"), &body, cx);
                }
            }
            _ => {}
        }
    }
}

fn notify(title: &str, body: &str, cx: &mut Context) {
    cx.ui.announce(sequence(title, body, |name| terminal_env::var(name).unwrap_or_default()));
}

/// Terminals agree on no sequence for this, and some act on two of them.
fn sequence(title: &str, body: &str, variable: impl Fn(&str) -> String) -> String {
    let [title, body] =
        [title, body].map(|part| text::clip(&text::headline(part), 120, "...").replace(';', ","));
    let program = variable("TERM_PROGRAM").to_lowercase();
    let is_kitty = variable("TERM").contains("kitty") || !variable("KITTY_WINDOW_ID").is_empty();
    let notification = match () {
        _ if is_kitty => format!("\x1b]99;i=pi:d=0;{title}\x1b\\\x1b]99;i=pi:p=body;{body}\x1b\\"),
        _ if program.contains("iterm") || !variable("ITERM_SESSION_ID").is_empty() => {
            format!("\x1b]9;{title}: {body}\x07")
        }
        _ => format!("\x1b]777;notify;{title};{body}\x07"),
    };
    // Where we cannot be sure that it is understood, the bell at least marks the window.
    match () {
        _ if !variable("TMUX").is_empty() => {
            format!("\x1bPtmux;{}\x1b\\\x07", notification.replace('\x1b', "\x1b\x1b"))
        }
        _ if is_kitty || ["iterm", "ghostty", "wezterm"].iter().any(|name| program.contains(name)) => {
            notification
        }
        _ => notification + "\x07",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_terminal_gets_its_own_sequence_and_text_stays_text() {
        let sent = |set: &str, value: &str| {
            sequence("a;b", "x\x07\x1b\\", |name| if name == set { value.into() } else { String::new() })
        };
        assert_eq!(sent("TERM", "xterm-kitty"), "\x1b]99;i=pi:d=0;a,b\x1b\\\x1b]99;i=pi:p=body;x??\\\x1b\\");
        assert_eq!(sent("TERM_PROGRAM", "iTerm.app"), "\x1b]9;a,b: x??\\\x07");
        assert_eq!(sent("TERM_PROGRAM", "ghostty"), "\x1b]777;notify;a,b;x??\\\x07");
        assert_eq!(sent("TMUX", "/socket"), "\x1bPtmux;\x1b\x1b]777;notify;a,b;x??\\\x07\x1b\\\x07");
    }
}
