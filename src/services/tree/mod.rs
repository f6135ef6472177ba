//! The names in a tree of folders, held in memory and kept current.

mod folder;
mod live;
mod rules;
mod scan;
mod watch;

pub use self::folder::{Entry, Folder, fold, letters};
pub use self::live::LiveTree;
pub use self::scan::{Reach, Tree};
pub use self::watch::{MOST_FOLDERS, TreeWatch};
