//! Keys that act on the whole draft: copy, cut, and going to either end.

use anyhow::Result;

use crate::api::{Context, Declare, Draft, Event, Feature, Level, Returned};
use crate::base::pending::Pending;
use crate::pi::calls;

#[derive(Default)]
pub struct DraftKeys {
    /// Copies under way, each with the draft to put back if it was a cut that fails.
    copies: Vec<(Pending<Returned<()>>, Option<Draft>)>,
}

impl Feature for DraftKeys {
    fn declare(declare: &mut Declare<Self>) {
        declare.shortcut("copyEditor", Some("ctrl+alt+c"), "Copy the draft", |_, cx| copy(false, cx));
        declare.shortcut("cutEditor", Some("ctrl+alt+x"), "Cut the draft", |_, cx| copy(true, cx));
        declare.shortcut("editorStart", Some("super+shift+up"), "Go to the start of the draft", |_, cx| {
            cx.editor.edit(|draft, _| draft.tail = draft.text.chars().count());
            Ok(())
        });
        declare.shortcut("editorEnd", Some("super+shift+down"), "Go to the end of the draft", |_, cx| {
            cx.editor.edit(|draft, _| draft.tail = 0);
            Ok(())
        });
    }

    fn handle(&mut self, _: &Event, cx: &mut Context) {
        self.copies.retain_mut(|(job, cut)| {
            match (job.take(), cut.is_some()) {
                (None, _) => return true,
                (Some(Ok(_)), is_cut) => cx.ui.notify(
                    Level::Info,
                    if is_cut { "Draft cut to the clipboard." } else { "Draft copied." },
                ),
                (Some(Err(cause)), _) => {
                    cx.ui.notify(Level::Error, &format!("The draft was not copied: {cause}"));
                    cut.take().into_iter().for_each(|cut| cx.editor.edit(move |draft, _| draft.append(&cut)));
                }
            }
            false
        });
    }
}

/// pi's own function knows the system's clipboard, and OSC 52 for when there is none.
fn copy(is_cut: bool, cx: &mut Context) -> Result<()> {
    cx.editor.edit(move |draft, cx| {
        if draft.is_blank() {
            return cx.ui.notify(Level::Info, "The draft is empty.");
        }
        let job = cx.pi.invoke_pending(calls::copy_to_clipboard(&draft.expanded()));
        cx.state::<DraftKeys>().borrow_mut().copies.push((job, is_cut.then(|| std::mem::take(draft))));
    });
    Ok(())
}
