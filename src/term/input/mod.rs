//! From the terminal to pi: frame the bytes, decode them only to match, and forward the originals.

mod decode;
mod event;
mod framer;
mod key;
mod reader;
mod router;

pub use terminput::{KeyCode, KeyModifiers};

pub use self::event::Input;
pub use self::key::Key;
pub use self::reader::KeyReader;
pub use self::router::{InputHandler, Report, Router};
