//! The Deck's page: recent runs, and the charts that can be started.

use std::rc::Rc;
use std::time::Duration;

use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::text::{Line, Span};

use super::agent::{AgentView, ask_for_steering};
use super::panel;
use crate::api::views::Prompt;
use crate::api::{Context, Page};
use crate::base::pending::Pending;
use crate::base::{paths, text};
use crate::features::agents::charts::folder::now;
use crate::features::agents::charts::in_pi::monitor::USUAL_LIMIT;
use crate::features::agents::charts::in_pi::scan::RunSummary;
use crate::features::agents::charts::in_pi::{Charts, TOOL, caller};
use crate::features::agents::charts::runs::{ChartFile, RunState};
use crate::term::input::Input;
use crate::ui::draw;
use crate::ui::look::Look;
use crate::ui::picker::{Pick, Picker};
use crate::ui::view::{Hint, Outcome, View};

const EMPTY: &str = "No charts yet. A chart is a workflow of agents, scripts and questions that goes on when pi is \
    closed. Ask the model for one, or write .pi/hypercharts/name.chart.yaml.";

pub fn open(feature: &mut Charts, limit: &str, cx: &mut Context) -> Page {
    feature.want(cx);
    let caller = caller(cx);
    Box::new(ChartsPage {
        _attendance: feature.monitor.keep_all_fresh(limit.parse().unwrap_or(USUAL_LIMIT), cx),
        listing: cx.executor.run(move || caller.charts()),
        version: None,
        runs: Vec::new(),
        charts: Vec::new(),
        picker: Picker::default(),
        has_moved: false,
        agent: None,
    })
}

struct ChartsPage {
    _attendance: Rc<()>,
    listing: Pending<Vec<ChartFile>>,
    version: Option<u64>,
    runs: Vec<RunSummary>,
    charts: Vec<ChartFile>,
    /// The runs, and then the charts.
    picker: Picker,
    /// The selection is the user's, and stays on its item when others come and go.
    has_moved: bool,
    /// In the place of the list.
    agent: Option<AgentView>,
}

#[derive(Clone, Copy)]
enum Item<'a> {
    Run(&'a RunSummary),
    Chart(&'a ChartFile),
}

impl Item<'_> {
    fn name(self) -> String {
        match self {
            Self::Run(entry) => entry.run.id.clone(),
            Self::Chart(chart) => chart.name.clone(),
        }
    }
}

fn item<'a>(runs: &'a [RunSummary], charts: &'a [ChartFile], at: usize) -> Item<'a> {
    runs.get(at).map_or_else(|| Item::Chart(&charts[at - runs.len()]), Item::Run)
}

impl ChartsPage {
    fn selected(&self) -> Option<Item<'_>> {
        self.picker.selected().map(|at| item(&self.runs, &self.charts, at))
    }

    fn refresh(&mut self, cx: &Context) {
        let state = cx.state::<Charts>();
        let feature = state.borrow();
        let (charts, selected) =
            (self.listing.take(), self.selected().filter(|_| self.has_moved).map(Item::name));
        if self.version.replace(feature.monitor.version) == Some(feature.monitor.version) && charts.is_none()
        {
            return;
        }
        self.runs = feature.monitor.runs().to_vec();
        self.agent.iter_mut().for_each(|agent| agent.update(&self.runs));
        self.charts = charts.unwrap_or_else(|| std::mem::take(&mut self.charts));
        let names: Vec<_> = (0..self.runs.len() + self.charts.len())
            .map(|at| item(&self.runs, &self.charts, at).name())
            .collect();
        let at = names.iter().position(|name| Some(name) == selected.as_ref());
        self.picker.set_items(names);
        at.inspect(|at| self.picker.select(*at));
    }

    fn details(&self, room: Rect, cx: &mut Context) -> Vec<Line<'static>> {
        let look = cx.ui.look();
        let wrapped = |text: &str, color| -> Vec<Line> {
            let text = text::head(text, 2_000);
            draw::wrap(text, room.width).into_iter().map(|row| Line::styled(row, color)).collect()
        };
        match self.selected() {
            None => Vec::new(),
            Some(Item::Chart(chart)) => {
                let is_untrusted = chart.needs_trust && !cx.config.is_project_trusted();
                let warning = if is_untrusted { "It runs only once you trust this project." } else { "" };
                [wrapped(&paths::display(&chart.path), look.muted), wrapped(warning, look.warning)].concat()
            }
            Some(Item::Run(entry)) => {
                let args = entry.run.meta.caption();
                let mut lines = wrapped(entry.status.error.as_deref().unwrap_or_default(), look.error);
                lines.extend((!args.is_empty()).then(|| Line::styled(args, look.muted)));
                let kept = entry.branches.iter().flat_map(|card| &card.kept_answers).take(3);
                lines.extend(kept.flat_map(|kept| wrapped(&kept.to_string(), look.warning)));
                lines.extend(panel::lines(
                    &[entry],
                    usize::from(room.height).saturating_sub(lines.len()).max(1),
                    room.width,
                    cx,
                ));
                lines.extend(wrapped(&paths::display(&entry.run.folder), look.dim));
                lines
            }
        }
    }
}

fn row(item: Item, width: u16, look: &Look) -> Line<'static> {
    let (mark, color, state, tail) = match item {
        Item::Chart(_) => (look.pick("◇", "+"), look.secondary, "chart", format!("{:10}", "")),
        Item::Run(entry) => {
            let state = entry.status.state;
            let (mark, color, word) = match state {
                _ if entry.is_live() && entry.gates().next().is_some() => ("?", look.warning, "asking"),
                RunState::Complete => (look.pick("✓", "+"), look.success, state.name()),
                RunState::Failed => (look.pick("✗", "x"), look.error, state.name()),
                RunState::Stopped => (look.pick("■", "-"), look.warning, state.name()),
                _ => (look.pick("●", "*"), look.primary, state.name()),
            };
            let percent =
                entry.branches.iter().map(|card| card.percent).min().map(|percent| format!("{percent}%"));
            let age = text::duration(Duration::from_millis(now().saturating_sub(entry.run.meta.created_at)));
            (mark, color, word, format!("{:>4} {age:>5}", percent.unwrap_or_default()))
        }
    };
    Line::from(vec![
        draw::column(mark, 2, "", color),
        draw::column(
            &match item {
                Item::Run(entry) => format!("{}  {}", entry.run.id, entry.run.meta.caption()),
                Item::Chart(_) => item.name(),
            },
            usize::from(width).saturating_sub(2 + 10 + tail.len()),
            look.ellipsis(),
            look.text,
        ),
        draw::column(&format!(" {state}"), 10, "", color),
        Span::styled(tail, look.muted),
    ])
}

impl View<Context> for ChartsPage {
    fn draw(&mut self, area: Rect, buffer: &mut Buffer, cx: &mut Context) -> Option<Position> {
        self.refresh(cx);
        if let Some(agent) = &mut self.agent {
            agent.draw(area, buffer, cx);
            return None;
        }
        let look = cx.ui.look();
        if self.runs.is_empty() && self.charts.is_empty() {
            let note = if self.listing.is_running() { "" } else { EMPTY };
            draw::with_note(buffer, area, area.height, note, look.muted, &look);
            return None;
        }
        let list = Rect { height: area.height - (area.height * 2 / 5).min(8), ..area };
        draw::rule(buffer, draw::below(area, list.height), &look);
        let room = draw::below(area, list.height + 1);
        for (row, line) in room.rows().zip(self.details(room, cx)) {
            draw::line(buffer, row, &line, look.ellipsis());
        }
        self.picker
            .draw(list, buffer, &look, |at, width| row(item(&self.runs, &self.charts, at), width, &look))
    }

    fn input(&mut self, input: &Input, cx: &mut Context) -> Outcome {
        self.has_moved = true;
        if self.agent.take_if(|_| input.is("backspace")).is_some() {
            return Outcome::Handled;
        } else if let Some(agent) = &mut self.agent {
            return agent.input(input, cx);
        }
        let pick = self.picker.input(input);
        let (Some(item), Pick::Ignored | Pick::Chosen(_)) = (self.selected(), pick) else {
            return pick.or_else(|_| Outcome::Handled);
        };
        let is_chosen = pick != Pick::Ignored;
        let name = shlex::try_quote(&item.name()).unwrap_or_default().into_owned();
        // With whether what it says, in pi's transcript, needs the Deck out of the way.
        let (line, closes) = match (item, input.text()) {
            (Item::Chart(_), _) if is_chosen => (format!("run --form {name}"), true),
            (Item::Run(_), _) if is_chosen => (format!("view {name}"), true),
            (_, Some('v')) => (format!("view {name}"), true),
            (Item::Run(entry), Some('a')) if entry.gates().next().is_some() => {
                (format!("answer {name}"), false)
            }
            (Item::Run(entry), Some('x')) if entry.is_live() => (format!("stop {name}"), false),
            (Item::Run(entry), Some('r')) if is_resumable(entry) => {
                let branches: String =
                    entry.branches.iter().map(|card| format!(" --branch {}", card.id)).collect();
                if entry.branches.len() > 1 {
                    ask_for_rest(
                        "Resume",
                        "The branches to run side by side.",
                        format!("resume {name}"),
                        branches.trim(),
                        cx,
                    );
                    return Outcome::Handled;
                }
                (format!("resume {name}{branches}"), true)
            }
            (Item::Run(entry), Some('n')) if !entry.is_live() => (format!("restart {name}"), true),
            (Item::Run(entry), Some('t')) if has_agent(entry) => {
                self.agent = AgentView::first_of(entry);
                return Outcome::Handled;
            }
            (Item::Run(entry), Some('s')) if has_agent(entry) => {
                let help = "A message, after the state's name if several agents are at work.";
                ask_for_steering(name.clone(), "Steer".into(), help, cx, move |message, worker| {
                    let line = format!("steer {name} {message}");
                    worker.remote.post(move |cx| cx.run_command(TOOL, &line));
                });
                return Outcome::Handled;
            }
            (Item::Run(_), _) if input.is("ctrl+x") => (format!("delete {name}"), false),
            _ => return Outcome::Ignored,
        };
        if closes {
            cx.ui.close_overlays();
        }
        cx.run_command(TOOL, &line);
        Outcome::Handled
    }

    fn hints(&self) -> Vec<Hint> {
        if let Some(agent) = &self.agent {
            return agent.hints();
        }
        let has_letters = !self.picker.is_filtering();
        let hints = match self.selected() {
            None => return Vec::new(),
            Some(Item::Chart(_)) => vec![(true, ("enter", "run")), (has_letters, ("v", "states"))],
            Some(Item::Run(entry)) => vec![
                (has_letters && entry.gates().next().is_some(), ("a", "answer")),
                (true, ("enter", "inspect")),
                (has_letters && has_agent(entry), ("t", "transcript")),
                (has_letters && has_agent(entry), ("s", "steer")),
                (has_letters && entry.is_live(), ("x", "stop")),
                (has_letters && is_resumable(entry), ("r", "resume")),
                (has_letters && !entry.is_live(), ("n", "run anew")),
                (true, ("ctrl+x", "delete")),
            ],
        };
        hints
            .into_iter()
            .filter(|(applies, _)| *applies)
            .map(|(_, hint)| hint)
            .chain(self.picker.hint())
            .collect()
    }
}

fn has_agent(entry: &RunSummary) -> bool {
    entry.branches.iter().any(|card| !card.agents.is_empty())
}

fn is_resumable(entry: &RunSummary) -> bool {
    entry.status.state == RunState::Stopped
}

fn ask_for_rest(title: &str, help: &str, start: String, initial: &str, cx: &mut Context) {
    cx.ui.open(Prompt::overlay(title, help, initial, move |rest, cx| {
        cx.ui.close_overlays();
        cx.run_command(TOOL, &format!("{start} {rest}"));
        Ok(())
    }));
}
