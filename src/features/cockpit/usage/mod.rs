//! Usage: what all of pi's sessions have spent, and the daily budget. See docs/usage.md.

mod budget;
mod cache;
mod chart;
mod cli;
mod entry;
mod export;
mod journal;
mod listing;
mod monitor;
mod page;
mod parallel;
mod report;
mod scan;
mod sources;
mod summary;
mod tables;
mod unsaved;

use std::rc::Rc;

use anyhow::{Result, bail};
use jiff::civil::Date;

use self::budget::{Budget, BudgetSettings};
pub use self::cli::UsageArgs;
use self::entry::Spending;
use self::monitor::{Monitor, Viewer};
use self::page::UsagePage;
use self::report::{ByModel, Period};
use self::unsaved::Unsaved;
use crate::api::events::BudgetChanged;
use crate::api::{
    BackgroundWriter, Completion, Context, Declare, Event, Feature, Finding, Level, Page, Severity,
};
use crate::base::text;
use crate::config::validate::{is_same_name, suggest};
use crate::pi::protocol::{Entry, PiEvent, Pressure};

#[derive(Default)]
pub struct Usage {
    /// What the live session has spent.
    session: ByModel,
    /// Whether the entries that the session started with have come. All later ones are new.
    has_history: bool,
    unsaved: Unsaved,
    writer: BackgroundWriter<Unsaved>,
    /// Why the last write failed.
    failure: Option<String>,
    monitor: Monitor,
    /// The page holds a clone while it is open.
    page_token: Rc<()>,
    limit: Option<u64>,
    /// The day and the limit of the last notice that the budget is used up.
    announced: Option<(Date, u64)>,
}

impl Feature for Usage {
    fn declare(declare: &mut Declare<Self>) {
        let about = "Tokens and cost by period, day and model";
        declare.command("usage [period]", about, Self::show).switch("wishcraft.usage.enabled").completion(
            |_, _, _| {
                Period::ALL.iter().map(|period| Completion::new(period.word(), period.title())).collect()
            },
        );
        declare.page(crate::api::pages::USAGE, "Usage", 'u', about, Self::open);
        declare.settings::<BudgetSettings>(BudgetSettings::KEY);
        declare.glance("Budget", |usage, cx| {
            let limit = text::count(usage.limit?);
            Some(usage.budget().map_or(limit, |budget| budget.summary(&cx.ui.look())) + " tokens today")
        });
        declare.check(|usage, _| {
            let failures = usage.failure.iter().chain(&usage.monitor.failure);
            failures.map(|failure| Finding::new(Severity::Note, "usage", failure)).collect()
        });
    }

    fn handle(&mut self, event: &Event, cx: &mut Context) {
        match event {
            Event::Settings => {
                self.limit = cx.config.settings().get::<BudgetSettings>(BudgetSettings::KEY).limit()
            }
            Event::Pi(PiEvent::SessionStart { .. }) => (self.session, self.has_history) = Default::default(),
            Event::Entries(entries) => self.count(entries, cx),
            Event::Exit if self.writer.is_busy() || self.failure.is_some() || !self.unsaved.is_empty() => {
                return self.save(cx);
            }
            Event::Exit => return,
            _ => {}
        }
        if !self.unsaved.is_empty() && !self.writer.is_busy() {
            self.save(cx);
        }
        if cx.env.is_interactive {
            self.follow(cx);
        }
    }
}

impl Usage {
    fn show(&mut self, args: &str, cx: &mut Context) -> Result<()> {
        if !args.is_empty() && period_named(args).is_none() {
            bail!(
                "There is no period {args:?}; {}",
                suggest(args, Period::ALL.into_iter().map(Period::word))
            );
        }
        cx.ui.show_page(crate::api::pages::USAGE, args);
        Ok(())
    }

    fn open(&mut self, argument: &str, cx: &mut Context) -> Page {
        let page = UsagePage::new(period_named(argument).unwrap_or(Period::Today), self.page_token.clone());
        self.monitor.invalidate();
        self.follow(cx);
        Box::new(page)
    }

    fn count(&mut self, entries: &[Entry], cx: &Context) {
        let entries: Vec<Spending> = entries.iter().filter_map(Spending::of).collect();
        entries.iter().for_each(|entry| self.session.add(entry.model.as_deref(), entry.spent));
        if std::mem::replace(&mut self.has_history, true) {
            self.unsaved.add(entries, cx);
        } else {
            self.monitor.invalidate();
        }
    }

    fn save(&mut self, cx: &Context) {
        let (later, agent) = (std::mem::take(&mut self.unsaved), cx.env.paths.agent.clone());
        self.writer.write(&cx.executor, move |refused| refused.save_with(later, &agent), Self::report_saved);
    }

    fn report_saved(&mut self, outcome: Result<()>, cx: &mut Context) {
        self.monitor.invalidate();
        let failure = outcome.err().map(|error| format!("Usage was not written down: {error:#}"));
        if let Some(new) = failure.as_ref().filter(|_| self.failure.is_none()) {
            cx.ui.notify(Level::Warning, &format!("wishcraft: {new}"));
        }
        self.failure = failure;
    }

    /// Keeps the report and the budget current, as far as anyone is looking.
    fn follow(&mut self, cx: &mut Context) {
        let viewer = match self.limit {
            _ if Rc::strong_count(&self.page_token) > 1 => Viewer::Page,
            Some(_) => Viewer::Budget,
            None => Viewer::Nobody,
        };
        // Counting waits for pi to start, and for a write that would make it stale at once.
        if self.has_history && !self.writer.is_busy() {
            self.monitor.advance(viewer, cx);
        }
        let budget = self.budget();
        cx.emit(BudgetChanged(budget.map_or(Pressure::Fine, Budget::pressure)));
        if let Some((Budget { daily, used }, report)) = budget.zip(self.monitor.report())
            && used >= daily
            && self.announced.replace((report.date, daily)) != Some((report.date, daily))
        {
            let [used, daily] = [used, daily].map(text::count);
            let notice = format!(
                "Today's token budget is used up: {used} of {daily}. Nothing is blocked; see /usage."
            );
            cx.ui.notify(Level::Warning, &notice);
        }
    }

    fn budget(&self) -> Option<Budget> {
        Budget::new(self.limit, self.monitor.report()?)
    }
}

fn period_named(name: &str) -> Option<Period> {
    Period::ALL.into_iter().find(|period| is_same_name(period.word(), name))
}
