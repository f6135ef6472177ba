//! Bash mode: the user's own shell, on a real terminal, inside pi.

mod dialect;
mod editor;
mod ghost;
mod keys;
mod markers;
mod pane;
mod process;
mod session;
mod settings;
mod suggest;
mod transcript;
mod unfinished;
mod unread;
mod views;

use std::path::PathBuf;
use std::time::{Duration, Instant};

use alacritty_terminal::term::TermMode;
use anyhow::{Result, bail};

use self::ghost::{Ghost, command_in};
use self::pane::Pane;
use self::session::{SessionEvent, ShellSession};
use self::settings::ShellSettings;
pub use self::suggest::Index as HistoryIndex;
use self::unread::Unread;
use crate::api::segment::{Priority, Reading, SegmentSpec};
use crate::api::{
    Completion, Context, Declare, Draft, Event, Feature, Finding, Keyboard, Level, Place, Severity, Slot,
    Work,
};
use crate::base::{paths, text};
use crate::pi::protocol::{Entry, PiEvent};
use crate::term::input::Input;
use crate::ui::look::Look;
use crate::ui::theme::Role;

const TOGGLE: &str = "bashMode";
const HAND_OVER: &str = "shellToAgent";
/// A program whose output has stood still this long, in the middle of a line, is asking something.
const QUIET: Duration = Duration::from_millis(300);
/// As much output as pi's own bash tool gives the model.
const MOST_HANDED_OVER: usize = 50 * 1024;

#[derive(Default)]
pub struct Shell {
    slot: Slot,
    is_on: bool,
    session: Option<ShellSession>,
    pane: Pane,
    is_zoomed: bool,
    /// The running program's last line, and since when it has looked like that.
    last_line: Option<(String, Instant)>,
    ghost: Ghost,
    unread: Unread,
    /// The entries that a session starts with have been seen before.
    has_entries: bool,
}

impl Feature for Shell {
    fn declare(declare: &mut Declare<Self>) {
        declare.slot(|shell, slot| shell.slot = slot);
        declare.settings::<ShellSettings>(settings::KEY);
        declare.work(|shell| shell.session.as_ref()?.is_busy().then_some(Work::Command));
        declare
            .command("bash-mode [on|off|toggle]", "Use your own shell from the editor", Self::switch)
            .completion(|_, typed, _| {
                ["on", "off", "toggle"]
                    .iter()
                    .filter(|_| !typed.is_empty())
                    .map(|word| Completion::new(word, ""))
                    .collect()
            });
        declare.command("bash-reset", "End bash mode's shell and its jobs, and start afresh", Self::reset);
        declare.shortcut(TOGGLE, Some("ctrl+alt+b"), "Enter or leave bash mode", |shell, cx| {
            if shell.is_on && shell.is_busy() {
                shell.set_mode(false, cx);
            } else {
                // The Enter that follows at once must already find the mode changed.
                Self::in_order(cx, |shell, cx| shell.set_mode(!shell.is_on, cx));
            }
            Ok(())
        });
        declare.shortcut(
            HAND_OVER,
            Some("alt+a"),
            "Hand the shell's last command and its output to the agent",
            |_, cx| {
                Self::in_order(cx, Self::hand_over);
                Ok(())
            },
        );
        declare.page("shell", "Shell", 'b', "Bash mode's output, to scroll and search", |_, argument, _| {
            Box::new(views::ShellPage::new(argument))
        });
        let about = "Bash mode, the shell's directory where it is not pi's, and its last exit status";
        let segment = SegmentSpec::plain("shell_mode", about, |look, cx| {
            cx.state::<Self>().borrow_mut().reading(look, cx)
        });
        declare.segment(segment.icon("\u{f120}", "$", "$").priority(Priority::High).page("shell"));
        declare.check(|_, cx| {
            let key = ShellSettings::read(&cx.config)
                .toggle_key()
                .err()
                .map(|cause| Finding::from(&cx.config.settings().problem("bashMode.toggleShortcut", cause)));
            key.into_iter()
                .chain([Finding::new(Severity::Ok, "shell", paths::display(&dialect::Dialect::choose().1))])
                .collect()
        });
    }

    fn handle(&mut self, event: &Event, cx: &mut Context) {
        match event {
            _ if !cx.env.is_interactive => return,
            Event::Settings => {
                cx.keyboard
                    .bind_also(TOGGLE, ShellSettings::read(&cx.config).toggle_key().unwrap_or_default());
                self.claim_keys(cx);
            }
            Event::Submit(draft) if self.is_on => self.submit(&mut draft.borrow_mut(), cx),
            Event::Key { key, draft } => self.editor_key(key, &mut draft.borrow_mut(), cx),
            Event::TabbedPaste { text, draft } if self.is_on => editor::paste(text, &mut draft.borrow_mut()),
            Event::Input(input) => self.input(input, cx),
            Event::Scroll { slot, rows } if *slot == self.slot => self.scroll(*rows, &mut cx.keyboard),
            Event::Pi(PiEvent::SessionStart { .. }) => self.has_entries = false,
            Event::Entries(entries) if std::mem::replace(&mut self.has_entries, true) => {
                self.learn_from_pi(entries, cx)
            }
            Event::Facts => self.session.iter_mut().for_each(|session| session.follow_project(cx)),
            Event::Wake => self.take_events(cx),
            Event::Exit => return self.ghost.suggester.finish(),
            _ => {}
        }
        self.ghost.suggester.advance(cx);
    }

    fn draw(&mut self, cx: &mut Context) {
        self.session.iter_mut().for_each(|session| session.resize(cx.ui.size()));
        self.zoom_if_needed(cx);
        match self.session.as_ref().filter(|_| self.is_on) {
            // Behind a program that has the whole screen, pi keeps the layout that it had.
            Some(_) if self.is_zoomed => {}
            Some(session) => {
                let content = self.pane.draw(session, cx);
                cx.ui.show(self.slot, Place::AboveEditor, content);
            }
            None => cx.ui.hide(self.slot),
        }
        let session = cx.session();
        let command = command_in(&session.draft.text, self.is_on)
            .filter(|_| session.is_editing && !(self.is_on && self.is_busy()));
        let completion = command.and_then(|command| {
            self.ghost.completion(command, &session.draft, &self.place_of(&session.draft, cx), cx)
        });
        cx.editor.set_ghost(completion.as_deref(), &cx.ui);
    }
}

impl Shell {
    fn in_order(cx: &mut Context, action: impl FnOnce(&mut Self, &mut Context) + 'static) {
        cx.editor.edit(|_, cx| cx.with(action));
    }

    fn is_busy(&self) -> bool {
        self.session.as_ref().is_some_and(ShellSession::is_busy)
    }

    /// Where a draft's command would run: pi runs those that start with `!`.
    fn place_of(&self, draft: &Draft, cx: &Context) -> PathBuf {
        let ours = self.session.as_ref().filter(|_| !draft.text.trim_start().starts_with('!'));
        ours.map_or(&cx.session().facts.cwd, |session| &session.cwd).clone()
    }

    fn switch(&mut self, args: &str, cx: &mut Context) -> Result<()> {
        match &*args.to_lowercase() {
            "" | "toggle" => self.set_mode(!self.is_on, cx),
            word @ ("on" | "off") => self.set_mode(word == "on", cx),
            _ => bail!("/bash-mode takes on, off or toggle"),
        }
        Ok(())
    }

    fn set_mode(&mut self, is_on: bool, cx: &mut Context) {
        (self.is_on, self.is_zoomed, self.pane) = (is_on, false, Pane::default());
        if is_on && let Err(error) = self.session.get_or_insert_with(|| ShellSession::new(cx)).start(cx) {
            self.is_on = false;
            cx.ui.notify(Level::Error, &format!("Bash mode: {error:#}"));
        }
        self.ghost.suggester.forget_listings();
        self.claim_keys(cx);
    }

    fn reset(&mut self, _: &str, cx: &mut Context) -> Result<()> {
        self.session.take().into_iter().for_each(ShellSession::kill);
        self.set_mode(self.is_on, cx);
        cx.ui.notify(Level::Info, "The shell was reset.");
        Ok(())
    }

    fn input(&mut self, input: &Input, cx: &mut Context) {
        let is_paging =
            (input.is("pageup") || input.is("pagedown")) && (self.is_busy() || cx.session().is_editing);
        match (input.scroll(self.pane.rows.saturating_sub(1)).filter(|_| is_paging), &self.session) {
            (Some(rows), _) => self.scroll(rows, &mut cx.keyboard),
            (None, Some(session)) if session.is_busy() => {
                self.pane.scroll = 0;
                session.type_input(input);
            }
            _ => {}
        }
    }

    fn scroll(&mut self, rows: isize, keyboard: &mut Keyboard) {
        self.pane.scroll = self.pane.scroll.saturating_add_signed(-rows);
        keyboard.keep_key();
    }

    fn take_events(&mut self, cx: &mut Context) {
        let Some(session) = &mut self.session else { return };
        for event in session.take_events(cx) {
            match event {
                SessionEvent::Finished(run) => {
                    self.unread = Unread::after(if self.is_on { &cx.session().draft.text } else { "" });
                    if !run.is_setup {
                        self.ghost.suggester.record(&run.command, &run.cwd, run.status.unwrap_or(0), cx);
                    }
                }
                SessionEvent::Unread(keys) => {
                    if let Some(edit) = self.unread.give_back(&keys) {
                        cx.editor.edit(|draft, _| edit(draft));
                    }
                }
                SessionEvent::NeverRun(commands) => {
                    cx.editor.edit(move |draft, _| editor::put_back(&commands, draft))
                }
            }
        }
        self.claim_keys(cx);
    }

    /// `!cmd` is pi's to run, and its outcome reaches us as an entry of the session.
    fn learn_from_pi(&mut self, entries: &[Entry], cx: &Context) {
        for message in entries.iter().filter_map(|entry| entry.message.as_ref()) {
            if let (Some(command), Some(status)) = (&message.command, message.exit_code) {
                self.ghost.suggester.record(command, &cx.session().facts.cwd, status, cx);
            }
        }
    }

    fn zoom_if_needed(&mut self, cx: &mut Context) {
        let Some(session) = self.session.as_ref().filter(|session| self.is_on && session.is_running()) else {
            return (self.is_zoomed, self.last_line) = (false, None);
        };
        let transcript = session.transcript.lock();
        let last_line = transcript.text_of(transcript.cursor_line());
        if self.last_line.as_ref().is_none_or(|(before, _)| *before != last_line) {
            if !last_line.is_empty() && !transcript.mode().contains(TermMode::ALT_SCREEN) {
                cx.clock.wake_at(cx.clock.now() + QUIET);
            }
            self.last_line = Some((last_line, cx.clock.now()));
        }
        let is_quiet = self
            .last_line
            .as_ref()
            .is_some_and(|(_, since)| cx.clock.now() + Duration::from_millis(5) >= *since + QUIET);
        // Once a program has the screen it keeps it until it ends, so that nothing flickers between its questions.
        if !self.is_zoomed && pane::needs_screen(&transcript, is_quiet, cx) {
            self.is_zoomed = true;
            cx.ui.open(Box::new(views::Zoom));
        }
    }

    fn hand_over(&mut self, cx: &mut Context) {
        let Some((session, run)) = self
            .session
            .as_ref()
            .and_then(|session| Some((session, session.run.as_ref().filter(|run| !run.is_setup)?)))
        else {
            return cx.ui.notify(Level::Info, "No command has run in bash mode yet.");
        };
        let (output, has_start) = session.transcript.lock().output();
        let kept = &output[output.ceil_char_boundary(output.len().saturating_sub(MOST_HANDED_OVER))..];
        let cut =
            if has_start && kept.len() == output.len() { "" } else { "[earlier output is not shown]\n" };
        let ending =
            run.status.map_or("It is still running.".into(), |status| format!("Exit status: {status}."));
        let body = format!("$ {}\n{cut}{kept}", run.command.trim());
        let fence = "`".repeat(body.split(|c| c != '`').map(str::len).max().unwrap_or(0).max(2) + 1);
        cx.pi.add_context(
            "shell",
            format!(
                "I ran this in my own shell, in {}. {ending}\n\n{fence}\n{body}\n{fence}",
                run.cwd.display()
            ),
        );
        self.set_mode(false, cx);
    }

    fn reading(&self, look: &Look, cx: &Context) -> Option<Reading> {
        let draft = cx.session().draft.text.trim_start();
        if draft.starts_with('!') {
            let note = if draft.starts_with("!!") { " (no context)" } else { "" };
            return Some(Reading::of("bash", Role::ShellMode).and(Priority::Normal, note, Role::ShellMode));
        }
        let session = self.session.as_ref().filter(|session| self.is_on || session.is_busy())?;
        let mut reading = Reading::of(session.name().to_owned(), Role::ShellMode);
        if session.cwd != cx.session().facts.cwd {
            let place = session
                .cwd
                .strip_prefix(&cx.session().facts.cwd)
                .map_or_else(|_| paths::display(&session.cwd), |inside| format!("./{}", inside.display()));
            reading = reading.and(
                Priority::Vital,
                format!(" {}", text::clip_start(&place, 24, look.ellipsis())),
                Role::ShellMode,
            );
        }
        Some(match session.run.as_ref().filter(|run| !run.is_setup).map(|run| (run, run.status)) {
            Some((run, None)) => reading.and(
                Priority::High,
                format!(" {}", text::clip(&text::headline(&run.command), 16, look.ellipsis())),
                look.warning,
            ),
            Some((_, Some(0))) => {
                reading.and(Priority::High, format!(" {}", look.glyphs().done), look.success)
            }
            Some((_, Some(status))) => {
                reading.and(Priority::High, format!(" {} {status}", look.glyphs().failed), look.error)
            }
            None => reading,
        })
    }
}
