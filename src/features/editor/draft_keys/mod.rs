//! Keys that act on the whole draft: copy, cut, and going to either end.

mod copy;

use self::copy::copy_draft;
use crate::api::{Declare, Feature};

#[derive(Default)]
pub struct DraftKeys;

impl Feature for DraftKeys {
    fn declare(declare: &mut Declare<Self>) {
        declare.shortcut("copyEditor", Some("ctrl+alt+c"), "Copy the draft", |_, cx| copy_draft(false, cx));
        declare.shortcut("cutEditor", Some("ctrl+alt+x"), "Cut the draft", |_, cx| copy_draft(true, cx));
        declare.shortcut("editorStart", Some("super+shift+up"), "Go to the start of the draft", |_, cx| {
            cx.editor.edit(|draft, _| draft.tail = draft.text.chars().count());
            Ok(())
        });
        declare.shortcut("editorEnd", Some("super+shift+down"), "Go to the end of the draft", |_, cx| {
            cx.editor.edit(|draft, _| draft.tail = 0);
            Ok(())
        });
    }
}
