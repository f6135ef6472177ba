//! What features have declared about themselves, gathered for the Deck, Signal and the doctor.
//!
//! A feature that asks from one of its own methods is left out, since it is busy.

use super::registry::{Method, Named};
use super::{Context, Finding, Work};

/// Each feature's line about the session, by label.
pub fn facts(cx: &mut Context) -> Vec<(&'static str, String)> {
    read_all(&cx.registry().facts, cx)
}

/// Each feature's line for an overview, by label.
pub fn glances(cx: &mut Context) -> Vec<(&'static str, String)> {
    read_all(&cx.registry().glances, cx)
}

/// Each feature's status for other extensions, by key.
pub fn statuses(cx: &mut Context) -> Vec<(&'static str, String)> {
    read_all(&cx.registry().statuses, cx)
}

pub fn work(cx: &mut Context) -> Vec<Work> {
    cx.registry().work.iter().filter_map(|reader| read(reader, cx)?).collect()
}

pub fn findings(cx: &mut Context) -> Vec<Finding> {
    let findings = cx.registry().checks.iter().filter_map(|check| read(check, cx)).flatten().collect();
    [findings, cx.failures.clone()].concat()
}

/// The names that a setting can take, where they come from files rather than from its type.
pub(super) fn choices(key: &str, cx: &mut Context) -> Vec<String> {
    if key.starts_with("powerline.appearance.") {
        return cx.ui.themes.iter().map(|(name, _)| name.into()).collect();
    }
    let registry = cx.registry();
    let list = registry.choices.iter().find(|(other, _)| *other == key);
    list.and_then(|(_, list)| read(list, cx)).unwrap_or_default()
}

fn read_all(readers: &[Named<Option<String>>], cx: &mut Context) -> Vec<(&'static str, String)> {
    readers.iter().filter_map(|(name, reader)| Some((*name, read(reader, cx)??))).collect()
}

fn read<R>(method: &Method<R>, cx: &mut Context) -> Option<R> {
    let is_busy = cx.registry.members[method.owner].feature.try_borrow_mut().is_err();
    if is_busy { None } else { cx.call(method, "") }
}
