//! The page of switches for the tools and integrations.

use crate::api::views::SettingsList;
use crate::api::{Declare, Feature};

/// The sections of `wishcraft` that it lists.
const MODULES: [&str; 14] = [
    "patch",
    "search",
    "lsp",
    "ask",
    "oversize",
    "prompt",
    "models",
    "rtk",
    "mcp",
    "wakatime",
    "retry",
    "usage",
    "redactionEnabled",
    "dependencies",
];

#[derive(Default)]
pub struct Modules;

impl Feature for Modules {
    fn declare(declare: &mut Declare<Self>) {
        let about = "Switch tools and integrations on and off";
        declare.page("modules", "Modules", 'm', about, |_, query, cx| {
            let is_listed = |key: &str| {
                key.strip_prefix("wishcraft.")
                    .and_then(|key| key.split('.').next())
                    .is_some_and(|name| MODULES.contains(&name))
            };
            Box::new(SettingsList::new("wishcraft.", is_listed, query, cx))
        });
        declare.page_command("dp-settings [filter]", "modules", about);
    }
}
