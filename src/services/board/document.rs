//! A board's text while it is being changed. Tasks that are not touched keep their bytes.

use std::borrow::Cow;
use std::collections::HashSet;

use anyhow::{Context, Result, bail, ensure};
use foldhash::HashMap;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};

use super::task::or_empty;
use super::{Change, Status, Task, now};
use crate::base::text;

const MOST_TASKS: usize = 100_000;
const LONGEST_TITLE: usize = 1_000;
const LONGEST_TEXT: usize = 100_000;

#[derive(Deserialize)]
struct Row<'a> {
    #[serde(borrow)]
    id: Cow<'a, str>,
    #[serde(default)]
    status: Status,
    #[serde(default, deserialize_with = "or_empty")]
    dependencies: Vec<String>,
    #[serde(skip)]
    json: Cow<'a, str>,
}

pub struct Document<'a>(Vec<Row<'a>>);

impl<'a> Document<'a> {
    pub fn parse(text: &'a str) -> Result<Self> {
        let tasks: Vec<&RawValue> = serde_json::from_str(text)?;
        let rows = tasks.into_iter().enumerate().map(|(at, task)| {
            let row: Row = serde_json::from_str(task.get()).with_context(|| format!("task {}", at + 1))?;
            Ok(Row { json: task.get().into(), ..row })
        });
        rows.collect::<Result<_>>().map(Self)
    }

    pub fn text(&self) -> String {
        let mut text = String::with_capacity(self.0.iter().map(|row| row.json.len() + 4).sum::<usize>() + 4);
        text.push('[');
        for (at, row) in self.0.iter().enumerate() {
            text.extend([if at == 0 { "\n  " } else { ",\n  " }, &row.json]);
        }
        text + "\n]\n"
    }

    pub fn find(&self, id: &str) -> Result<usize> {
        let found = self.0.iter().position(|row| row.id.eq_ignore_ascii_case(id.trim()));
        found.with_context(|| format!("There is no task {:?}", text::headline(id)))
    }

    pub fn task(&self, at: usize) -> Result<Task> {
        serde_json::from_str(&self.0[at].json).with_context(|| format!("{} is damaged", self.0[at].id))
    }

    fn index(&self) -> HashMap<&str, usize> {
        self.0.iter().enumerate().rev().map(|(at, row)| (&*row.id, at)).collect()
    }

    pub fn check_ready(&self, at: usize) -> Result<()> {
        let row = &self.0[at];
        if row.dependencies.is_empty() {
            return Ok(());
        }
        let index = self.index();
        let unmet =
            row.dependencies.iter().filter_map(|id| match index.get(&**id).map(|at| self.0[*at].status) {
                Some(Status::Done) => None,
                status => Some(format!("{id} ({})", status.map_or("missing", Status::name))),
            });
        let unmet: Vec<_> = unmet.take(10).collect();
        ensure!(unmet.is_empty(), "{} waits for {}", row.id, unmet.join(", "));
        Ok(())
    }

    pub fn add(&mut self, mut new: Vec<Change>) -> Result<Vec<Task>> {
        ensure!(!new.is_empty(), "There is nothing to add");
        ensure!(self.0.len() + new.len() <= MOST_TASKS, "A board holds at most {MOST_TASKS} tasks");
        let mut taken: HashSet<String> = self.0.iter().map(|row| row.id.to_string()).collect();
        let fresh = std::iter::repeat_with(|| format!("task-{:06x}", fastrand::u32(..1 << 24)));
        let ids: Vec<String> = fresh.filter(|id| taken.insert(id.clone())).take(new.len()).collect();
        let (first, created_at) = (self.0.len(), now());
        for (change, id) in new.iter_mut().zip(&ids) {
            for dependency in change.dependencies.iter_mut().flatten() {
                if let Ok(place) = dependency.trim().trim_start_matches('#').parse::<usize>() {
                    let sibling = place.checked_sub(1).and_then(|at| ids.get(at));
                    dependency.clone_from(sibling.with_context(|| {
                        format!("There is no #{place}: the batch has #1 to #{}", ids.len())
                    })?);
                }
            }
            let json =
                json!(Task { id: id.clone(), created_at: created_at.clone(), ..Task::default() }).to_string();
            self.0.push(Row {
                id: id.clone().into(),
                status: Status::Queued,
                dependencies: Vec::new(),
                json: json.into(),
            });
            change.title.get_or_insert_default();
        }
        let added = first..self.0.len();
        let tasks =
            added.clone().zip(new).map(|(at, change)| self.apply(at, change)).collect::<Result<_>>()?;
        self.check_dependencies(added.clone())?;
        added.filter(|at| is_begun(self.0[*at].status)).try_for_each(|at| self.check_ready(at))?;
        Ok(tasks)
    }

    pub fn update(&mut self, at: usize, change: Change) -> Result<Task> {
        let (is_rewired, is_moved) = (change.dependencies.is_some(), change.status.is_some());
        let task = self.apply(at, change)?;
        if is_rewired {
            self.check_dependencies(at..at + 1)?;
        }
        if (is_rewired || is_moved) && is_begun(task.status) {
            self.check_ready(at)?;
        }
        Ok(task)
    }

    pub fn remove(&mut self, at: usize) -> Result<()> {
        let id = self.0.remove(at).id;
        match self.0.iter().find(|row| row.dependencies.iter().any(|dependency| *dependency == id)) {
            Some(dependent) => bail!("{} depends on {id}", dependent.id),
            None => Ok(()),
        }
    }

    fn apply(&mut self, at: usize, mut change: Change) -> Result<Task> {
        change.title = change.title.map(|title| title.trim().into());
        ensure!(change.title.as_deref() != Some(""), "A task needs a title");
        let lengths = [
            ("title", &change.title, LONGEST_TITLE),
            ("assignee", &change.assignee, LONGEST_TITLE),
            ("description", &change.description, LONGEST_TEXT),
            ("result", &change.result, LONGEST_TEXT),
        ];
        for (key, text, limit) in lengths {
            ensure!(
                text.as_ref().is_none_or(|text| text.len() <= limit),
                "A task's {key} has at most {limit} bytes"
            );
        }
        if let Some(ids) = &mut change.dependencies {
            let mut seen = HashSet::new();
            *ids = ids
                .iter()
                .map(|id| id.trim().to_owned())
                .filter(|id| !id.is_empty() && seen.insert(id.clone()))
                .collect();
        }
        let mut fields: Map<String, Value> = serde_json::from_str(&self.0[at].json)?;
        let set: Map<String, Value> = serde_json::from_value(json!(change))?;
        fields.extend(set.into_iter().filter(|(_, value)| !value.is_null()));
        fields.insert("updatedAt".into(), now().into());
        self.0[at].json = format!("{:#}", Value::from(fields)).replace('\n', "\n  ").into();
        let task = self.task(at)?;
        (self.0[at].status, self.0[at].dependencies) = (task.status, task.dependencies.clone());
        Ok(task)
    }

    /// That those of `changed` exist, and lead to no cycle. It walks without recursion, since a chain can be long.
    fn check_dependencies(&self, changed: std::ops::Range<usize>) -> Result<()> {
        #[derive(Clone, Copy, PartialEq)]
        enum Mark {
            Unseen,
            OnPath,
            Clear,
        }
        let (index, mut marks) = (self.index(), vec![Mark::Unseen; self.0.len()]);
        for start in changed {
            if let Some(unknown) =
                self.0[start].dependencies.iter().find(|id| !index.contains_key(id.as_str()))
            {
                bail!("There is no task {:?} to depend on", text::headline(unknown));
            }
            let mut path = vec![(start, self.0[start].dependencies.iter())];
            while let Some((at, rest)) = path.last_mut() {
                marks[*at] = Mark::OnPath;
                match rest.find_map(|id| index.get(&**id).copied().filter(|next| marks[*next] != Mark::Clear))
                {
                    Some(next) if marks[next] == Mark::OnPath => {
                        let cycle = path
                            .iter()
                            .map(|(at, _)| *at)
                            .skip_while(|at| *at != next)
                            .take(10)
                            .chain([next]);
                        let titles =
                            cycle.map(|at| Ok(format!("{:?}", text::headline(&self.task(at)?.title))));
                        bail!(
                            "The dependencies would form a cycle: {}",
                            titles.collect::<Result<Vec<_>>>()?.join(" needs ")
                        );
                    }
                    Some(next) => path.push((next, self.0[next].dependencies.iter())),
                    None => {
                        marks[*at] = Mark::Clear;
                        path.pop();
                    }
                }
            }
        }
        Ok(())
    }
}

fn is_begun(status: Status) -> bool {
    matches!(status, Status::InProgress | Status::Done)
}
