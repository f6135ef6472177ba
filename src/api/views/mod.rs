//! Views that several features show.

mod prompt;
mod report;
mod settings_list;

pub use self::prompt::Prompt;
pub use self::report::{Report, fact, heading};
pub use self::settings_list::SettingsList;
