//! The names in a tree of folders, held in memory and kept current.

mod folder;
mod live;
mod rules;
mod scan;

pub use self::folder::{Entry, Folder, fold, letters};
pub use self::live::LiveTree;
pub use self::rules::{FolderRules, Rules};
pub use self::scan::{ScanLimits, Tree};
