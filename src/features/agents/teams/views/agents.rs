//! The active team's agents, any of which opens as its conversation.

use std::sync::Arc;
use std::time::Duration;

use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};

use super::conversation::{self, Conversation};
use super::{active, panel};
use crate::api::{Context, Executor};
use crate::base::pending::Pending;
use crate::features::agents::teams::branches::{self, Branch};
use crate::features::agents::teams::run::Run;
use crate::term::input::Input;
use crate::ui::draw;
use crate::ui::picker::Picker;
use crate::ui::view::{Hint, Outcome, View};

#[derive(Default)]
pub struct Agents {
    run: Option<Arc<Run>>,
    picker: Picker,
    count: usize,
    open: Option<Conversation>,
    branches: Vec<Branch>,
    listing: Pending<Vec<Branch>>,
    /// How many handoffs there were when the branches were listed.
    listed_at: usize,
}

impl Agents {
    pub fn new(run: Option<Arc<Run>>, open: Option<usize>) -> Self {
        let open = run.clone().zip(open).filter(|(run, at)| *at < run.roster().all.len());
        Self { run, open: open.map(|(run, at)| Conversation::new(run, at)), ..Self::default() }
    }

    fn follow(&mut self, run: &Arc<Run>, has_worktrees: bool, executor: &Executor) {
        if self.run.as_ref().is_none_or(|shown| !Arc::ptr_eq(shown, run)) {
            *self = Self::new(Some(run.clone()), None);
        }
        let roster = run.roster();
        if self.count != roster.all.len() {
            self.picker
                .set_items(roster.all.iter().map(|each| format!("{} {}", each.agent, each.title)).collect());
            if std::mem::replace(&mut self.count, roster.all.len()) == 0 {
                self.picker
                    .select(roster.all.iter().position(|each| each.is_live()).unwrap_or(self.count - 1));
            }
        }
        drop(roster);
        self.branches = self.listing.take().unwrap_or(std::mem::take(&mut self.branches));
        let handoffs = run.handoffs().len();
        if has_worktrees
            && !self.listing.is_running()
            && std::mem::replace(&mut self.listed_at, handoffs) != handoffs
        {
            let run = run.clone();
            self.listing = executor.run(move || branches::of_run(&run.project, &run.id));
        }
    }

    fn chosen(&self) -> Option<(&Arc<Run>, usize)> {
        self.run.as_ref().zip(self.open.as_ref().map(|open| open.at).or(self.picker.selected()))
    }
}

impl View<Context> for Agents {
    fn draw(&mut self, area: Rect, buffer: &mut Buffer, cx: &mut Context) -> Option<Position> {
        let look = cx.ui.look();
        let Some((team, run)) = active(cx) else {
            *self = Self::default();
            draw::with_note(
                buffer,
                area,
                area.height,
                "No team is active. Choose one under Teams.",
                look.muted,
                &look,
            );
            return None;
        };
        self.follow(&run, team.has_worktrees, &cx.executor);
        if let Some(open) = &mut self.open {
            open.draw(area, buffer, cx);
            return None;
        }
        let roster = run.roster();
        if roster.live().next().is_some() {
            cx.clock.tick(Duration::from_secs(1));
        }
        draw::line(buffer, area, &panel::heading(&team.name, &roster, &look), look.ellipsis());
        let area = draw::below(area, 2);
        let Some(own) = self.picker.selected().map(|at| &roster.all[at]) else {
            if roster.all.is_empty() {
                draw::with_note(
                    buffer,
                    area,
                    area.height,
                    "Nothing has been dispatched yet. Tell pi what the team is to do.",
                    look.muted,
                    &look,
                );
            }
            return self.picker.draw(area, buffer, &look, |_, _| Default::default());
        };
        let branch = own.instance.and_then(|number| {
            self.branches.iter().find(|branch| branch.name.ends_with(&format!("-{number}")))
        });
        let facts = [
            format!("{}{}{}", own.task_id, look.dot(), own.title),
            own.model.clone(),
            branch.map(Branch::summary).unwrap_or_default(),
            own.activity.clone(),
            own.unread
                .last()
                .filter(|_| own.is_live())
                .map(|message| format!("Yet to read: {}", message.replace('\n', " ")))
                .unwrap_or_default(),
        ];
        let note = facts.into_iter().filter(|fact| !fact.is_empty()).collect::<Vec<_>>().join("\n");
        let list = draw::with_note(buffer, area, 5, &note, look.muted, &look);
        let names = panel::names_width(roster.all.iter());
        self.picker.draw(list, buffer, &look, |at, width| panel::line(&roster.all[at], names, width, &look))
    }

    fn input(&mut self, input: &Input, cx: &mut Context) -> Outcome {
        if self.open.take_if(|_| input.is("backspace")).is_some() {
            return Outcome::Handled;
        }
        if let Some(open) = &mut self.open {
            return open.input(input, cx);
        }
        let outcome = self.picker.input(input).or_else(|at| {
            self.open = self.run.clone().map(|run| Conversation::new(run, at));
            Outcome::Handled
        });
        match self.chosen() {
            Some((run, at)) if outcome == Outcome::Ignored => conversation::command(run, at, input, cx),
            _ => outcome,
        }
    }

    fn hints(&self) -> Vec<Hint> {
        let Some((run, at)) = self.chosen() else { return Vec::new() };
        let commands = [("s", "steer"), ("x", "stop")].into_iter().filter(|_| run.roster().all[at].is_live());
        let own = if self.open.is_some() { ("backspace", "back") } else { ("enter", "transcript") };
        commands.chain([own]).collect()
    }
}
