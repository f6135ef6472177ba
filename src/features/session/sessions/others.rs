//! The other sessions that need the user, for Signal and for the key that goes there.

use super::{NEXT, PAGE, Sessions, leave_for, own_id, row};
use crate::api::Context;
use crate::api::segment::{Priority, Reading};
use crate::base::pending::Pending;
use crate::base::text;
use crate::services::sessions::{self, Arrival, Record, Release};
use crate::services::watch::Watch;
use crate::ui::look::Look;

#[derive(Default)]
pub struct Others {
    /// Only while there is a terminal to say it in.
    watch: Option<Watch>,
    is_outdated: bool,
    listing: Pending<Vec<Record>>,
    needing: Vec<Record>,
}

/// It blocks.
fn needing(own_id: &str) -> Vec<Record> {
    let mut records = sessions::list().unwrap_or_default();
    records.retain(|record| record.needs_attention && record.id != own_id);
    records
}

impl Others {
    pub fn follow(&mut self, cx: &Context) {
        if !cx.terminal.is_attached() || cx.session().opened.is_none() {
            return *self = Self::default();
        }
        self.is_outdated |= self.watch.as_mut().is_none_or(Watch::take_changed);
        self.watch.get_or_insert_with(|| {
            let mut watch = Watch::new(cx.executor.waker());
            watch.set_paths([sessions::attention_file()]);
            watch
        });
        if let Some(needing) = self.listing.take() {
            self.needing = needing;
        }
        if !self.listing.is_running() && std::mem::take(&mut self.is_outdated) {
            let own_id = own_id(cx);
            self.listing = cx.executor.run(move || needing(&own_id));
        }
    }
}

pub fn reading(look: &Look, cx: &mut Context) -> Option<Reading> {
    let state = cx.state::<Sessions>();
    let sessions = state.borrow();
    let [first, rest @ ..] = &sessions.others.needing[..] else { return None };
    let name = text::clip(&text::headline(&first.name), 20, look.ellipsis()).into_owned();
    let (mark, color) = row::mark(first.state, look);
    let more = if rest.is_empty() { String::new() } else { format!(" +{}", rest.len()) };
    let key = cx.keyboard.key(NEXT).map(|key| format!(" {key}")).unwrap_or_default();
    let reading = Reading::of(format!("{mark} {name} {}{more}", first.state.label()), color);
    Some(reading.and(Priority::Normal, key, look.muted))
}

pub fn go_to_next(cx: &Context) {
    let own_id = own_id(cx);
    cx.executor.run_then(
        move || needing(&own_id),
        |_: &mut Sessions, needing, cx| match needing.into_iter().next() {
            Some(Record { id, .. }) => leave_for(Release::Switch { id, arrival: Arrival::default() }, cx),
            None => cx.ui.show_page(PAGE, ""),
        },
    );
}
