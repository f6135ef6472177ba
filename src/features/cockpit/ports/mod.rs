//! Listening ports: the `open_ports` segment, its status, and a page with their owners.

mod listing;
mod page;
mod port;
mod remote;
mod scan;

use std::rc::{Rc, Weak};
use std::time::{Duration, Instant};

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::scan::{Query, Scan};
use crate::api::segment::{Priority, Reading, SegmentSpec, SharedOptions};
use crate::api::{Context, Declare, Event, Feature, Finding, Severity};
use crate::base::pending::Pending;
use crate::pi::protocol::PiEvent;
use crate::ui::look::Look;

const SEGMENT: &str = "open_ports";
const PAGE: &str = "ports";
const SHORTCUT: &str = "info";
const SEGMENT_PERIOD: Duration = Duration::from_secs(5);
const PAGE_PERIOD: Duration = Duration::from_secs(1);
/// Each look at another machine is a login there.
const REMOTE_PERIOD: Duration = Duration::from_secs(30);
/// A count that only the status needs waits until pi has started.
const AFTER_START: Duration = Duration::from_millis(500);

#[derive(Default, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct Options {
    /// Count UDP ports too.
    include_udp: bool,
    /// Show the ports of this `host` or `user@host` instead, asked over `ssh` in batch mode.
    #[schemars(extend("x-needs-trust" = true))]
    host: Option<String>,
}

impl Options {
    fn host(&self) -> Option<&str> {
        self.host.as_deref().map(str::trim).filter(|host| !host.is_empty())
    }
}

#[derive(Default)]
pub struct Ports {
    options: SharedOptions<Options>,
    /// Alive while the page is open.
    page: Weak<()>,
    job: Pending<Scan>,
    /// The period and the query of the latest scan for the segment or the page.
    asked: Option<(u64, Query)>,
    latest: Option<Rc<Scan>>,
    status: Option<String>,
    /// When to count for the status, if the segment is not there to do it.
    status_due: Option<Instant>,
}

impl Feature for Ports {
    fn declare(declare: &mut Declare<Self>) {
        let build = |options| {
            let options = Rc::new(options);
            move |look: &Look, cx: &mut Context| cx.state::<Self>().borrow_mut().read(&options, look, cx)
        };
        declare.segment(
            SegmentSpec::new(SEGMENT, "How many ports are listening", build)
                .options_key("openPorts")
                .icon("\u{f1e6}", "ports", "ports")
                .priority(Priority::Low)
                .page(PAGE),
        );
        let about = "List listening ports and their processes";
        declare.command("open-ports [filter]", about, Self::open);
        declare.shortcut(SHORTCUT, Some("alt+i"), about, |ports, cx| ports.open("", cx));
        declare.page(PAGE, "Ports", 'p', "Listening ports and their processes", |ports, filter, _| {
            let presence = Rc::new(());
            (ports.page, ports.asked) = (Rc::downgrade(&presence), None);
            Box::new(page::Page::new(presence, filter))
        });
        declare.status("powerline.ports", Self::status);
        declare.check(|ports, _| {
            let refusal = ports.options.get().host().and_then(|host| remote::check_host(host).err());
            refusal
                .map(|error| Finding::new(Severity::Warning, PAGE, error.to_string()))
                .into_iter()
                .collect()
        });
    }

    fn handle(&mut self, event: &Event, cx: &mut Context) {
        match event {
            Event::Settings => self.options.configure(SEGMENT, cx),
            Event::Pi(PiEvent::SessionStart { .. }) => self.status_due = Some(cx.clock.now() + AFTER_START),
            // The agent may have started or stopped a server.
            Event::Pi(PiEvent::AgentSettled { .. }) => {
                (self.status_due, self.asked) = (Some(cx.clock.now()), None)
            }
            Event::Wake => self.job.take().into_iter().for_each(|scan| self.keep(scan)),
            _ => {}
        }
    }
}

impl Ports {
    fn open(&mut self, filter: &str, cx: &mut Context) -> Result<()> {
        cx.ui.show_page(PAGE, filter);
        Ok(())
    }

    fn query(&self) -> Query {
        let options = self.options.get();
        Query {
            host: options.host().map(String::from),
            with_udp: options.include_udp,
            with_owners: self.page.strong_count() > 0,
        }
    }

    fn keep(&mut self, scan: Scan) {
        if scan.query.host.is_none() || self.options.is_shown() {
            self.status = Some(scan.count());
        }
        if scan.query.counts_like(&self.query()) {
            self.latest = Some(Rc::new(scan));
        }
    }

    /// The latest scan. Asking is what keeps it fresh, so with nothing on screen there is no timer.
    fn watch(&mut self, cx: &mut Context) -> Option<Rc<Scan>> {
        let query = self.query();
        let tick = cx.clock.tick(match query {
            Query { host: Some(_), .. } => REMOTE_PERIOD,
            Query { with_owners: true, .. } => PAGE_PERIOD,
            _ => SEGMENT_PERIOD,
        });
        let is_fresh =
            self.asked.as_ref().is_some_and(|(at, asked)| *at == tick && asked.counts_like(&query));
        if !is_fresh && !self.job.is_running() {
            self.asked = Some((tick, query.clone()));
            self.start(query.clone(), cx);
        }
        self.latest.clone().filter(|scan| scan.query.counts_like(&query))
    }

    fn start(&mut self, query: Query, cx: &Context) {
        let steps = cx.pipeline.steps();
        self.job = cx.executor.run(move || query.scan(&steps));
    }

    fn read(&mut self, options: &Rc<Options>, look: &Look, cx: &mut Context) -> Option<Reading> {
        self.options.show(options);
        // Should the segment go, the status must not keep the count of its host.
        self.status_due = Some(cx.clock.now());
        let scan = self.watch(cx)?;
        let host = options.host().map(|host| format!(" on {host}")).unwrap_or_default();
        let color = if scan.ports.is_ok() { look.muted } else { look.warning };
        Some(Reading::of(scan.count(), color).and(Priority::Low, host, look.muted))
    }

    fn status(&mut self, cx: &mut Context) -> Option<String> {
        match self.status_due.filter(|_| !self.options.is_shown() && !self.job.is_running()) {
            Some(due) if cx.clock.now() < due => cx.clock.wake_at(due),
            Some(_) => {
                self.status_due = None;
                self.start(Query { host: None, ..self.query() }, cx);
            }
            None => {}
        }
        self.status.clone()
    }
}
