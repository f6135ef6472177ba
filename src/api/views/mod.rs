//! Views that several features show.

mod choice;
pub mod form;
mod model_picker;
mod prompt;
mod question;
mod report;
mod settings_list;
mod tabs;
mod transcript;

pub use self::choice::Choice;
pub use self::model_picker::ModelSetting;
pub use self::prompt::Prompt;
pub use self::question::{Question, TypingGuard};
pub use self::report::{Report, fact, heading};
pub use self::settings_list::SettingsList;
pub use self::tabs::Tabs;
pub use self::transcript::TranscriptView;
