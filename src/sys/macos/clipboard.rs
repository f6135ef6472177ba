//! The pasteboard keeps its own copy of the text.

use arboard::{Clipboard, Error};

pub fn has_desktop(_is_any_set: fn(&[&str]) -> bool) -> bool {
    true
}

pub fn serve_clipboard(_: Clipboard, _: String) -> Result<(), Error> {
    Ok(())
}
