//! The board's page, which follows the file as agents change it.

use std::cell::Cell;
use std::rc::Rc;
use std::time::Duration;

use anyhow::Result;
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::text::{Line, Span};

use super::Tasks;
use crate::api::Context;
use crate::api::views::{Choice, Prompt};
use crate::base::pending::Pending;
use crate::base::{paths, rescue, text};
use crate::services::board::{Board, Change, Status, Task};
use crate::services::watch::Watch;
use crate::term::input::Input;
use crate::ui::draw;
use crate::ui::look::Look;
use crate::ui::picker::Picker;
use crate::ui::view::{Hint, Outcome, View};

const STATUSES: &[(&str, &str)] = &[
    ("queued", "Not begun"),
    ("in-progress", "Someone is at it"),
    ("done", "What waits for it can start"),
    ("failed", "Given up"),
];
const REMOVAL: &[(&str, &str)] =
    &[("keep", "Leave it on the board"), ("delete", "It cannot be brought back")];

#[derive(Clone, Copy)]
enum Part {
    Text,
    Assignee,
    Dependencies,
}

/// Changes the board, for the page and the overlays that it opens.
#[derive(Clone)]
struct BoardEditor {
    board: Board,
    /// How the latest change went, until the page takes it.
    outcome: Rc<Cell<Option<Result<()>>>>,
}

impl BoardEditor {
    fn write(
        &self,
        cx: &Context,
        change: impl FnOnce(&Board) -> Result<()> + Send + 'static,
        report: impl FnOnce(Result<()>, &mut Context) + 'static,
    ) {
        let board = self.board.clone();
        cx.state::<Tasks>().borrow_mut().writer.write_then(&cx.executor, move |()| change(&board), report);
    }

    fn change(&self, cx: &Context, change: impl FnOnce(&Board) -> Result<()> + Send + 'static) {
        let latest = self.outcome.clone();
        self.write(cx, change, move |outcome, _| latest.set(Some(outcome)));
    }

    /// Asks for a part of the task `id`, or of a new one. If the board refuses, it asks again with what was typed.
    fn edit(&self, id: Option<String>, part: Part, initial: &str, refusal: Option<String>, cx: &mut Context) {
        let (title, help) = match part {
            Part::Text => (
                if id.is_some() { "Task" } else { "New task" },
                "The first line is its title, and the rest its description.",
            ),
            Part::Assignee => ("Assignee", "Who is to do it."),
            Part::Dependencies => ("Depends on", "The ids of the tasks that must be done first."),
        };
        let editor = self.clone();
        let submit = move |typed: &str, cx: &mut Context| {
            let (target, change) = (id.clone(), part.change(typed));
            let save = move |board: &Board| match target {
                Some(id) => board.update(&id, change).map(drop),
                None => board.add(vec![change]).map(drop),
            };
            let (again, id, typed) = (editor.clone(), id.clone(), typed.to_owned());
            editor.write(cx, save, move |saved, cx| match saved {
                Ok(()) => again.outcome.set(Some(Ok(()))),
                Err(error) if cx.executor.is_exiting() => {
                    rescue::report("task", &typed, &error, &cx.env.paths)
                }
                Err(error) => again.edit(id, part, &typed, Some(format!("{error:#}")), cx),
            });
            Ok(())
        };
        let help = refusal.as_deref().unwrap_or(help);
        cx.ui.open(match part {
            Part::Text => Prompt::editor(title, help, initial, submit),
            _ => Prompt::overlay(title, help, initial, submit),
        });
    }
}

impl Part {
    fn change(self, typed: &str) -> Change {
        let (typed, none) = (typed.trim(), Change::default());
        match self {
            Self::Text => {
                let (title, description) = typed.split_once('\n').unwrap_or((typed, ""));
                Change { title: Some(title.into()), description: Some(description.trim().into()), ..none }
            }
            Self::Assignee => Change { assignee: Some(typed.into()), ..none },
            Self::Dependencies => {
                let id = |word: &str| {
                    if word.len() == 6 && !word.contains('-') { format!("task-{word}") } else { word.into() }
                };
                Change { dependencies: Some(typed.split([' ', ',']).map(id).collect()), ..none }
            }
        }
    }
}

pub struct TasksPage {
    editor: BoardEditor,
    watch: Watch,
    is_stale: bool,
    reading: Pending<Result<Vec<Task>>>,
    tasks: Vec<Task>,
    unmet: Vec<Vec<String>>,
    picker: Picker,
    damage: Option<String>,
    refusal: Option<String>,
}

impl TasksPage {
    pub fn new(board: Board, cx: &Context) -> Self {
        Self {
            editor: BoardEditor { board, outcome: Rc::default() },
            watch: Watch::new(cx.executor.waker()),
            is_stale: true,
            reading: Pending::default(),
            tasks: Vec::new(),
            unmet: Vec::new(),
            picker: Picker::default(),
            damage: None,
            refusal: None,
        }
    }

    fn refresh(&mut self, cx: &mut Context) {
        if let Some(outcome) = self.editor.outcome.take() {
            (self.refusal, self.is_stale) = (outcome.err().map(|error| format!("{error:#}")), true);
        }
        if let Some(read) = self.reading.take() {
            let selected = self.selected().map(|task| task.id.clone());
            self.damage = read.as_ref().err().map(|error| format!("{error:#}"));
            self.tasks = read.unwrap_or_default();
            self.unmet = super::unmet(&self.tasks);
            let searched =
                |task: &Task| (task.title.clone(), [&task.id, task.status.name(), &task.assignee].join(" "));
            self.picker.set_detailed_items(self.tasks.iter().map(searched));
            self.tasks
                .iter()
                .position(|task| Some(&task.id) == selected.as_ref())
                .inspect(|at| self.picker.select(*at));
        }
        self.is_stale |= self.watch.take_changed();
        if !self.reading.is_running() && std::mem::take(&mut self.is_stale) {
            let board = self.editor.board.clone();
            self.watch.set_paths([board.file.clone()]);
            self.reading = cx.executor.run(move || board.tasks());
        }
        // Other instances' agents change the board while nothing wakes this one.
        if !self.watch.is_complete() {
            cx.clock.tick(Duration::from_secs(1));
        }
    }

    fn selected(&self) -> Option<&Task> {
        self.tasks.get(self.picker.selected()?)
    }

    fn details(&self, at: usize, look: &Look) -> String {
        let (task, unmet) = (&self.tasks[at], &self.unmet[at]);
        let waits = (!unmet.is_empty()).then(|| format!("waits for {}", unmet.join(", ")));
        let head = [Some(task.id.clone()), Some(task.status.name().into()), waits].into_iter().flatten();
        let excerpt = |text: &str| text::head(text, 1_000).to_owned();
        let result =
            if task.result.is_empty() { String::new() } else { format!("Result: {}", excerpt(&task.result)) };
        let head = head.chain([text::headline(&task.title)]);
        let parts = [head.collect::<Vec<_>>().join(look.dot()), excerpt(&task.description), result];
        parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n")
    }

    fn act(&self, task: &Task, input: &Input, cx: &mut Context) -> Outcome {
        let (editor, id) = (self.editor.clone(), task.id.clone());
        match input.text() {
            Some('o') => editor.edit(Some(id), Part::Assignee, &task.assignee, None, cx),
            Some('d') => editor.edit(Some(id), Part::Dependencies, &task.dependencies.join(" "), None, cx),
            Some('s') => cx.ui.open(Choice::overlay("Status", STATUSES, move |name, cx| {
                let (id, change) = (id.clone(), Change { status: Status::named(name), ..Change::default() });
                editor.change(cx, move |board| board.update(&id, change).map(drop));
            })),
            _ if input.is("ctrl+x") => {
                cx.ui.open(Choice::overlay("Delete this task?", REMOVAL, move |how, cx| {
                    let id = id.clone();
                    if how == "delete" {
                        editor.change(cx, move |board| board.remove(&id));
                    }
                }))
            }
            _ => return Outcome::Ignored,
        }
        Outcome::Handled
    }
}

fn row(task: &Task, is_waiting: bool, width: u16, look: &Look) -> Line<'static> {
    let (mark, color) = match task.status {
        Status::Queued if is_waiting => (look.pick("◌", "."), look.dim),
        Status::Queued => (look.pick("○", "o"), look.muted),
        Status::InProgress => (look.pick("●", "*"), look.primary),
        Status::Done => (look.pick("✓", "+"), look.success),
        Status::Failed => (look.pick("✗", "x"), look.error),
    };
    let assignee = text::clip(&text::headline(&task.assignee), 14, look.ellipsis()).into_owned();
    let tail =
        format!("  {assignee}  {}", text::clip(&text::headline(task.id.trim_start_matches("task-")), 8, ""));
    let room = usize::from(width).saturating_sub(2 + text::width(&tail));
    Line::from(vec![
        draw::column(mark, 2, "", color),
        draw::column(
            &text::headline(&task.title),
            room,
            look.ellipsis(),
            if task.status == Status::Done { look.muted } else { look.text },
        ),
        Span::styled(tail, look.dim),
    ])
}

impl View<Context> for TasksPage {
    fn draw(&mut self, area: Rect, buffer: &mut Buffer, cx: &mut Context) -> Option<Position> {
        self.refresh(cx);
        let look = cx.ui.look();
        let (note, color) = match (self.damage.as_ref().or(self.refusal.as_ref()), self.picker.selected()) {
            (Some(failure), _) => (failure.clone(), look.error),
            (None, Some(at)) => (self.details(at, &look), look.muted),
            (None, None) if self.tasks.is_empty() => {
                let file = paths::display(&self.editor.board.file);
                (
                    format!(
                        "No tasks yet. Press n to add one, or ask the model to plan its work. They are kept in {file}."
                    ),
                    look.muted,
                )
            }
            _ => (String::new(), look.muted),
        };
        if self.tasks.is_empty() {
            draw::with_note(buffer, area, area.height, &note, color, &look);
            return None;
        }
        let count = |status| self.tasks.iter().filter(|task| task.status == status).count();
        let [full, empty] = look.meter(count(Status::Done) as f64 / self.tasks.len() as f64, 10);
        let counts = Status::ALL
            .into_iter()
            .filter(|status| count(*status) > 0)
            .map(|status| format!("{} {}", count(status), status.name()));
        let counts = format!("  {}", counts.collect::<Vec<_>>().join(look.dot()));
        let head = Line::from(vec![
            Span::styled(full, look.success),
            Span::styled(empty, look.dim),
            Span::styled(counts, look.muted),
        ]);
        draw::line(buffer, area, &head, look.ellipsis());
        let list = draw::with_note(
            buffer,
            draw::below(area, 2),
            (area.height / 3).max(draw::NOTE_ROWS),
            &note,
            color,
            &look,
        );
        self.picker.draw(list, buffer, &look, |at, width| {
            row(&self.tasks[at], !self.unmet[at].is_empty(), width, &look)
        })
    }

    fn input(&mut self, input: &Input, cx: &mut Context) -> Outcome {
        self.refusal = None;
        let outcome = self.picker.input(input).or_else(|at| {
            let Task { id, title, description, .. } = &self.tasks[at];
            self.editor.edit(
                Some(id.clone()),
                Part::Text,
                format!("{title}\n{description}").trim_end(),
                None,
                cx,
            );
            Outcome::Handled
        });
        match self.selected() {
            _ if outcome != Outcome::Ignored => outcome,
            _ if input.is("n") => {
                self.editor.edit(None, Part::Text, "", None, cx);
                Outcome::Handled
            }
            Some(task) => self.act(task, input, cx),
            None => outcome,
        }
    }

    fn hints(&self) -> Vec<Hint> {
        let letters = [("n", "new"), ("s", "status"), ("o", "assignee"), ("d", "depends")];
        let letters = letters
            .into_iter()
            .take(if self.tasks.is_empty() { 1 } else { 4 })
            .filter(|_| !self.picker.is_filtering());
        let rest = [("enter", "edit"), ("ctrl+x", "delete")].into_iter().chain(self.picker.hint());
        letters.chain(rest.filter(|_| !self.tasks.is_empty())).collect()
    }
}
