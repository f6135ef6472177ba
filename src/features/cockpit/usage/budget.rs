//! The daily token budget. It warns, and never blocks.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::report::{Period, Report};
use crate::base::text;
use crate::pi::protocol::Pressure;
use crate::ui::look::Look;

#[derive(Default, Deserialize, Serialize, JsonSchema)]
#[serde(default)]
pub struct BudgetSettings {
    /// Tokens a day, cached ones included. Cost turns to a warning at 80% and to an error at 100%.
    daily: Option<u64>,
}

impl BudgetSettings {
    pub const KEY: &str = "wishcraft.tokenBudget";

    pub fn limit(&self) -> Option<u64> {
        self.daily.filter(|limit| *limit > 0)
    }
}

#[derive(Clone, Copy, Serialize)]
pub struct Budget {
    pub daily: u64,
    pub used: u64,
}

impl Budget {
    pub fn new(limit: Option<u64>, report: &Report) -> Option<Self> {
        Some(Self { daily: limit?, used: report.total(Period::Today).tokens() })
    }

    /// Rounded down, so that 100 means used up.
    pub fn percent(self) -> u128 {
        u128::from(self.used) * 100 / u128::from(self.daily)
    }

    pub fn pressure(self) -> Pressure {
        match self.percent() {
            ..80 => Pressure::Fine,
            80..100 => Pressure::Warning,
            100.. => Pressure::Error,
        }
    }

    pub fn summary(self, look: &Look) -> String {
        format!("{}%{}{} of {}", self.percent(), look.dot(), text::count(self.used), text::count(self.daily))
    }
}
