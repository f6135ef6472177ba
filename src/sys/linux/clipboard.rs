//! X11 and Wayland ask the program that copied for the text at each paste.

use std::time::Duration;
use std::{process, thread};

use arboard::{Clipboard, Error, SetExtLinux};

/// Whether there is a desktop, and so a clipboard.
pub fn has_desktop(is_any_set: fn(&[&str]) -> bool) -> bool {
    is_any_set(&["DISPLAY", "WAYLAND_DISPLAY"])
}

/// Blocks until something else is copied.
pub fn serve_clipboard(mut clipboard: Clipboard, text: String) -> Result<(), Error> {
    // arboard would wait for ever on an X server that has gone.
    thread::spawn(|| {
        loop {
            thread::sleep(Duration::from_secs(600));
            if Clipboard::new().and_then(|mut clipboard| clipboard.get_text()).is_err() {
                process::exit(0);
            }
        }
    });
    clipboard.set().wait().text(text)
}
