//! Copying the draft: to the system's clipboard, to the terminal's over SSH, or else as pi would.

use anyhow::Result;
use crossterm::clipboard::CopyToClipboard;

use crate::api::{Context, Draft, Level};
use crate::base::log::LogError;
use crate::base::runtime;
use crate::base::terminal_env;
use crate::pi::calls;
use crate::services::clipboard;
use crate::sys;
use crate::term::ansi;

/// Terminals drop a longer OSC 52 without a word. pi has the same limit, and reports it.
const LONGEST_OSC52_TEXT: usize = 75_000;

pub fn copy_draft(is_cut: bool, cx: &mut Context) -> Result<()> {
    cx.editor.edit(move |draft, cx| {
        if draft.is_blank() {
            return cx.ui.notify(Level::Info, "The draft is empty.");
        }
        let (text, cut) = (draft.expanded(), is_cut.then(|| std::mem::take(draft)));
        match (is_remote(), sys::has_desktop(terminal_env::is_any_set)) {
            (false, true) => copy_to_desktop(text, cut, cx),
            (true, false) if text.len() <= LONGEST_OSC52_TEXT => {
                cx.ui.announce(ansi::sequence(CopyToClipboard::to_clipboard_from(text)));
                report(Ok(()), cut, cx);
            }
            // With a forwarded display pi sends OSC 52 too. It also knows Termux and WSL.
            _ => copy_through_pi(text, cut, cx),
        }
    });
    Ok(())
}

/// The same signs that pi goes by.
fn is_remote() -> bool {
    terminal_env::is_any_set(&["SSH_CONNECTION", "SSH_CLIENT", "MOSH_CONNECTION"])
        || terminal_env::var("PI_CLIPBOARD_OSC52").is_some_and(|value| value == "1")
}

fn copy_to_desktop(text: String, cut: Option<Draft>, cx: &Context) {
    let remote = cx.executor.remote();
    runtime::spawn(async move {
        match clipboard::set(&text).await.or_log("cannot copy, so pi will try") {
            Some(()) => remote.post(|cx| report(Ok(()), cut, cx)),
            None => remote.post(|cx| copy_through_pi(text, cut, cx)),
        }
    });
}

fn copy_through_pi(text: String, cut: Option<Draft>, cx: &mut Context) {
    cx.pi.invoke_then(calls::copy_to_clipboard(&text), |result, cx| report(result, cut, cx));
}

/// A cut that failed goes back into the editor.
fn report(result: Result<(), String>, cut: Option<Draft>, cx: &mut Context) {
    match result {
        Ok(()) if cut.is_some() => cx.ui.notify(Level::Info, "Draft cut to the clipboard."),
        Ok(()) => cx.ui.notify(Level::Info, "Draft copied."),
        Err(cause) => {
            cx.ui.notify(Level::Error, &format!("The draft was not copied: {cause}"));
            if let Some(cut) = cut {
                cx.editor.edit(move |draft, _| draft.append(&cut));
            }
        }
    }
}
