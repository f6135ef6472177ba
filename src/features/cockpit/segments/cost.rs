use std::collections::{BTreeMap, HashSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::api::segment::{Priority, Reading, SegmentSpec};
use crate::api::{Context, Finding, Level};
use crate::base::text::money;
use crate::pi::protocol::Pressure;
use crate::ui::look::{Charset, Look};
use crate::ui::theme::Role;

const SYMBOLS: [(&str, &str); 7] =
    [("USD", "$"), ("EUR", "€"), ("GBP", "£"), ("JPY", "¥"), ("CNY", "¥"), ("INR", "₹"), ("KRW", "₩")];

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct Options {
    /// What to show when a subscription pays for the model.
    subscription_display: SubscriptionDisplay,
    /// A currency code. Any but USD needs its rate in `wishcraft.exchangeRates`.
    currency: String,
}

impl Default for Options {
    fn default() -> Self {
        Self { subscription_display: SubscriptionDisplay::Both, currency: "USD".into() }
    }
}

#[derive(PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum SubscriptionDisplay {
    Subscription,
    ReportedCost,
    Both,
}

#[derive(Default, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Rates {
    /// What one US dollar is worth, by currency code: `{"EUR": 0.92}`. No rate is ever fetched.
    exchange_rates: BTreeMap<String, f64>,
}

pub fn segments() -> Vec<SegmentSpec> {
    let segments = [
        SegmentSpec::new(
            "cost",
            "What the session has cost. It warns as the daily token budget runs out",
            |options: Options| move |look: &Look, cx: &mut Context| cost(&options, look, cx),
        ),
        SegmentSpec::plain("subagents", "What agents started by tools have cost", |_, cx| {
            let spent = cx.session().spent_by_tools;
            (spent.tokens() > 0).then(|| Reading::of(money("$", spent.cost), Role::Cost))
        })
        .icon("\u{f0c0}", "agents", "agents"),
    ];
    segments.map(|segment| segment.priority(Priority::High).page(crate::api::pages::USAGE)).into()
}

fn rate(currency: &str, cx: &Context) -> Option<f64> {
    let rates = cx
        .config
        .settings()
        .value("wishcraft.exchangeRates")
        .and_then(|rates| rates.as_object())
        .into_iter()
        .flatten();
    let rate = rates
        .into_iter()
        .find(|(code, _)| code.trim().eq_ignore_ascii_case(currency))
        .and_then(|(_, rate)| rate.as_f64());
    rate.filter(|rate| *rate > 0.0).or(currency.eq_ignore_ascii_case("USD").then_some(1.0))
}

fn cost(options: &Options, look: &Look, cx: &Context) -> Option<Reading> {
    let session = cx.session();
    let role = match cx.state::<super::Segments>().borrow().budget {
        Pressure::Fine => Role::Cost,
        Pressure::Warning => Role::ContextWarn,
        Pressure::Error => Role::ContextError,
    };
    // Without a rate the dollars are shown as dollars, never under another sign.
    let (code, rate) =
        rate(options.currency.trim(), cx).map_or(("USD", 1.0), |rate| (options.currency.trim(), rate));
    let known = SYMBOLS.iter().find(|(other, symbol)| {
        other.eq_ignore_ascii_case(code) && (symbol.is_ascii() || look.charset != Charset::Ascii)
    });
    let symbol = known.map_or_else(|| format!("{} ", code.to_uppercase()), |(_, symbol)| (*symbol).into());
    let amount = money(&symbol, session.spent.cost * rate);
    let has_cost = session.spent.cost > 0.0;
    if !session.facts.model.as_ref().is_some_and(|model| model.is_subscription) {
        return (has_cost || role != Role::Cost).then(|| Reading::of(amount, role));
    }
    Some(match options.subscription_display {
        SubscriptionDisplay::Both if has_cost => {
            Reading::of(amount, role).and(Priority::High, " (sub)", role)
        }
        SubscriptionDisplay::ReportedCost if has_cost => Reading::of(amount, role),
        _ => Reading::of("(sub)", role),
    })
}

pub fn check(cx: &Context) -> Vec<Finding> {
    let missing = |key: &str| {
        let currency = cx
            .config
            .settings()
            .value(key)?
            .as_str()
            .filter(|currency| rate(currency.trim(), cx).is_none())?;
        let cause = format!(
            "costs show in dollars until you set wishcraft.exchangeRates.{}",
            currency.trim().to_uppercase()
        );
        Some(Finding::from(&cx.config.settings().problem(key, cause)))
    };
    ["powerline.cost.currency", "powerline.segmentOptions.cost.currency"]
        .into_iter()
        .filter_map(missing)
        .collect()
}

#[derive(Default, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct AlertSettings {
    /// Say so, once, when a session has cost this many dollars.
    cost_alert: Option<f64>,
}

/// The sessions that have had their notice.
#[derive(Default)]
pub struct Alert(HashSet<String>);

impl Alert {
    pub fn check(&mut self, cx: &mut Context) {
        let limit =
            cx.config.settings().get::<AlertSettings>("powerline").cost_alert.filter(|limit| *limit > 0.0);
        let (cost, id) = (cx.session().spent.cost, &cx.session().facts.session_id);
        if let Some(limit) = limit.filter(|limit| cost >= *limit && self.0.insert(id.clone())) {
            cx.ui.notify(
                Level::Warning,
                &format!(
                    "This session has cost {}, past your alert at {}.",
                    money("$", cost),
                    money("$", limit)
                ),
            );
        }
    }
}
