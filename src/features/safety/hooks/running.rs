//! The hooks that are running: Signal names a slow one, and Esc ends them.

use std::time::{Duration, Instant};

use super::SESSION_START;
use crate::api::{Context, Declare, Event, Feature, Keyboard, Level, Remote};
use crate::base::runtime::CancellationToken;
use crate::pi::protocol::PiEvent;

/// A quicker hook is not worth a flicker.
const SLOW: Duration = Duration::from_millis(300);

struct RunningHook {
    id: u64,
    event: &'static str,
    name: String,
    slow_at: Instant,
    stop: CancellationToken,
}

/// Oldest first.
#[derive(Default)]
pub struct RunningHooks(Vec<RunningHook>);

/// Lists a hook among those that are running, until it is dropped.
pub struct Listing<'a> {
    id: u64,
    remote: &'a Remote,
    /// Set by Esc.
    pub stop: CancellationToken,
}

impl<'a> Listing<'a> {
    pub fn new(event: &'static str, name: &str, remote: &'a Remote) -> Self {
        let (id, stop) = (fastrand::u64(..), CancellationToken::default());
        let hook =
            RunningHook { id, event, name: name.into(), slow_at: Instant::now() + SLOW, stop: stop.clone() };
        remote.tell(move |running: &mut RunningHooks, cx| {
            if cx.env.is_interactive {
                cx.clock.wake_at(hook.slow_at + Duration::from_millis(5));
                running.0.push(hook);
                running.publish(cx);
            }
        });
        Self { id, remote, stop }
    }
}

impl Drop for Listing<'_> {
    fn drop(&mut self) {
        let id = self.id;
        self.remote.tell(move |running: &mut RunningHooks, cx| {
            running.0.retain(|hook| hook.id != id);
            running.publish(cx);
        });
    }
}

impl Feature for RunningHooks {
    fn declare(_: &mut Declare<Self>) {}

    fn handle(&mut self, event: &Event, cx: &mut Context) {
        match event {
            Event::Pi(PiEvent::Input { .. }) => self.explain_wait(cx),
            Event::Key { key: "escape", .. } if !cx.keyboard.is_editor_borrowed() => {
                self.escape(&mut cx.keyboard)
            }
            Event::Wake => self.publish(cx),
            _ => {}
        }
    }
}

impl RunningHooks {
    fn publish(&self, cx: &mut Context) {
        let slow: Vec<_> = self.0.iter().filter(|hook| hook.slow_at <= cx.clock.now()).collect();
        let others = if slow.len() > 1 { format!(" +{}", slow.len() - 1) } else { String::new() };
        cx.set_waiting_for(
            slow.first().map(|hook| (format!("{} hook{others}", hook.event), hook.name.clone())),
        );
        cx.editor.claim_keys("hooks", "", if self.0.is_empty() { &[] } else { &["escape"] });
    }

    fn opening(&self) -> Option<&RunningHook> {
        self.0.iter().find(|hook| hook.event == SESSION_START)
    }

    /// pi shows a prompt only once its run starts, so it would seem lost.
    fn explain_wait(&self, cx: &mut Context) {
        if let Some(hook) = self.opening().filter(|hook| hook.slow_at <= cx.clock.now()) {
            let name = &hook.name;
            cx.ui.notify(
                Level::Info,
                &format!("Your prompt waits for the hook {name}. Esc ends the hook and sends it."),
            );
        }
    }

    /// In a run, pi gets the key too and stops. A prompt that was only waiting goes on.
    fn escape(&self, keyboard: &mut Keyboard) {
        if self.opening().is_some() {
            keyboard.keep_key();
        }
        self.0.iter().for_each(|hook| hook.stop.cancel());
    }
}
