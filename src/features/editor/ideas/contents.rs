//! What the inbox holds, read again whenever its file changes.

use std::cell::RefCell;
use std::rc::{Rc, Weak};

use super::inbox::Inbox;
use super::item::{Intent, Item};
use super::target::{Aliases, Here, Scope};
use crate::api::Context;
use crate::base::pending::Pending;
use crate::base::text;
use crate::services::watch::Watch;

/// How many ideas, and how many prompts, completion offers.
const MOST_OFFERED: usize = 40;

/// All that is kept while the page is closed. It counts only what is open here.
#[derive(Default)]
pub struct Summary {
    pub ideas: usize,
    pub prompts: usize,
    pub stuck: usize,
    /// When the next idea was captured, and its first line.
    pub next: Option<(i64, String)>,
    /// The first few items, cut down to their first line.
    pub offered: Vec<Item>,
    pub aliases: Aliases,
    pub scope: Scope,
    pub warnings: Vec<String>,
}

/// Every item, oldest first, for as long as a page shows them.
#[derive(Default)]
pub struct Listing {
    /// `None` until they have been read.
    pub items: Option<Vec<Item>>,
    /// Rises with each change.
    pub version: u64,
    /// What the last action came to, and whether it failed.
    pub note: Option<(String, bool)>,
}

#[derive(Default)]
pub struct Contents {
    pub summary: Summary,
    listing: Weak<RefCell<Listing>>,
    /// A listing was made, and its memory has not been released yet.
    has_listed: bool,
    here: Here,
    is_stale: bool,
    /// A write was asked for after the current reading began.
    is_superseded: bool,
    /// `None` during a reading, which has it.
    watch: Option<Watch>,
    reading: Pending<(Watch, Summary, Option<Vec<Item>>)>,
}

impl Contents {
    pub fn invalidate(&mut self) {
        self.is_stale = true;
    }

    pub fn supersede(&mut self) {
        (self.is_stale, self.is_superseded) = (true, true);
    }

    /// The items are kept current until the last clone of this is dropped.
    pub fn list(&mut self) -> Rc<RefCell<Listing>> {
        let listing = Rc::default();
        (self.listing, self.has_listed, self.is_stale) = (Rc::downgrade(&listing), true, true);
        listing
    }

    pub fn listing(&self) -> Option<Rc<RefCell<Listing>>> {
        self.listing.upgrade()
    }

    /// Shows a change before it is saved, so that the next key acts on what the last one did.
    pub fn show_unsaved(&self, change: impl FnOnce(&mut Vec<Item>)) {
        if let Some(listing) = self.listing() {
            let mut listing = listing.borrow_mut();
            listing.items.as_mut().map(change);
            listing.version += 1;
        }
    }

    /// glibc keeps freed memory resident until it is told otherwise.
    pub fn release(&mut self) {
        if self.listing.strong_count() == 0
            && !self.reading.is_running()
            && std::mem::take(&mut self.has_listed)
        {
            crate::base::runtime::spawn_blocking(crate::sys::release_free_memory);
        }
    }

    pub fn collect(&mut self) {
        let Some((watch, summary, items)) = self.reading.take() else { return };
        (self.watch, self.summary) = (Some(watch), summary);
        if let Some((listing, items)) = self.listing().zip(items).filter(|_| !self.is_superseded) {
            let mut listing = listing.borrow_mut();
            (listing.items, listing.version) = (Some(items), listing.version + 1);
        }
    }

    /// Reads again if the file, the directory or the session has changed.
    pub fn refresh(&mut self, cx: &Context) {
        let facts = &cx.session().facts;
        self.is_stale |= self.watch.as_mut().is_some_and(Watch::take_changed)
            || self.here.cwd != facts.cwd
            || self.here.session_id.as_deref().unwrap_or_default() != facts.session_id;
        if !self.is_stale || self.reading.is_running() {
            return;
        }
        (self.here, self.is_stale, self.is_superseded) = (Here::of(facts), false, false);
        let mut watch = self.watch.take().unwrap_or_else(|| Watch::new(cx.executor.waker()));
        let (inbox, here, mut items) =
            (Inbox::new(&cx.env.paths.agent), self.here.clone(), self.listing().map(|_| Vec::new()));
        self.reading = cx.executor.run(move || {
            watch.set_paths([inbox.file.clone(), inbox.aliases_file.clone()]);
            let summary = Summary::read(&inbox, &here, items.as_mut());
            items.iter_mut().for_each(|items| items.sort_by_key(|item| item.created_at));
            (watch, summary, items)
        });
    }
}

impl Summary {
    fn read(inbox: &Inbox, here: &Here, mut items: Option<&mut Vec<Item>>) -> Self {
        let mut summary = Self { scope: here.scope(), ..Self::default() };
        let unreadable = inbox.scan(|item, _| {
            summary.count(&item);
            if let Some(items) = &mut items {
                items.push(item);
            }
            Ok(())
        });
        let aliases = inbox.aliases().map(|aliases| summary.aliases = aliases).map(|()| None);
        for outcome in [unreadable, aliases] {
            summary.warnings.extend(outcome.unwrap_or_else(|error| Some(format!("{error:#}"))));
        }
        summary
    }

    fn count(&mut self, item: &Item) {
        if !item.is_open() || !self.scope.holds(item) || item.is_on_its_way() {
            return;
        }
        let count = match item.intent {
            _ if !item.is_ready() => &mut self.stuck,
            Intent::Idea => &mut self.ideas,
            _ => &mut self.prompts,
        };
        *count += 1;
        if *count <= MOST_OFFERED {
            self.offered.push(Item { text: text::headline(&item.text), tags: None, ..item.clone() });
        }
        if item.is_idea() && item.is_ready() && self.next.as_ref().is_none_or(|(at, _)| item.created_at < *at)
        {
            self.next = Some((item.created_at, text::headline(&item.text)));
        }
    }
}
