//! Review comments. They are kept for each project until they go into a draft.

use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::super::change::raw_path;
use super::super::{Checkpoints, Place, report};
use crate::api::{BackgroundWriter, Context, Draft, Level};
use crate::base::store::{self, Lock};
use crate::base::{paths, rescue};
use crate::ui::field::Field;

const LARGEST_FILE: u64 = 16 << 20;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Comment {
    #[serde(with = "raw_path")]
    pub path: PathBuf,
    pub line: usize,
    /// It is about a line that the change removed.
    pub is_removed: bool,
    pub excerpt: String,
    pub text: String,
    #[serde(flatten)]
    pub unknown: Map<String, Value>,
}

impl Comment {
    pub fn place(&self, cwd: &Path) -> String {
        format!(
            "{}:{}{}",
            report::name(&self.path, cwd),
            self.line,
            if self.is_removed { " (removed line)" } else { "" }
        )
    }
}

/// A comment that is being written.
pub struct Typing {
    /// Without its text.
    pub comment: Comment,
    pub field: Field,
    pub replaces: Option<Comment>,
}

#[derive(Default)]
pub struct Comments {
    /// With those that have not been saved.
    pub list: Vec<Comment>,
    /// It outlasts the page too.
    pub typing: Option<Typing>,
    unsaved: Vec<Comment>,
    writer: BackgroundWriter,
}

impl Comments {
    /// Replaces some comments with others, and reads those that other sessions have added.
    pub fn change(&mut self, removed: Vec<Comment>, added: Option<Comment>, cx: &Context) {
        self.unsaved.retain(|comment| !removed.contains(comment));
        self.unsaved.extend(added);
        edit(&mut self.list, &removed, &self.unsaved);
        let (place, added) = (Place::of(cx), self.unsaved.clone());
        let saved = added.clone();
        let work = move |(): &mut ()| update(&place.store().comments(place.scope().root()), &removed, &added);
        self.writer.write(
            &cx.executor,
            work,
            move |Checkpoints { comments, .. }: &mut Checkpoints, outcome, cx| match outcome {
                Ok(list) => {
                    comments.unsaved.retain(|comment| !saved.contains(comment));
                    if !comments.writer.is_busy() {
                        comments.list = list;
                    }
                }
                Err(error) if cx.executor.is_exiting() => comments.report_unsaved(&error, cx),
                Err(error) => {
                    cx.ui.notify(Level::Error, &format!("Comments are kept only until pi ends: {error:#}"))
                }
            },
        );
    }

    /// An empty comment is removed.
    pub fn stop_typing(&mut self, cx: &Context) {
        if let Some(Typing { comment, field, replaces }) = self.typing.take() {
            let comment = Some(Comment { text: field.value().trim().into(), ..comment });
            self.change(Vec::from_iter(replaces), comment.filter(|comment| !comment.text.is_empty()), cx);
        }
    }

    /// At exit, saves what has not been saved.
    pub fn rescue(&mut self, cx: &Context) {
        self.stop_typing(cx);
        if !self.unsaved.is_empty() {
            self.change(Vec::new(), None, cx);
        }
    }

    fn report_unsaved(&mut self, error: &anyhow::Error, cx: &Context) {
        let unsaved = std::mem::take(&mut self.unsaved);
        if !unsaved.is_empty() {
            rescue::report("review", &write_out(&unsaved, &cx.session().facts.cwd), error, &cx.env.paths);
        }
    }

    /// They are removed only once the draft has them.
    pub fn send(&self, cwd: &Path, cx: &mut Context) {
        let (comments, text) = (self.list.clone(), write_out(&self.list, cwd));
        cx.editor.edit(move |draft, cx| {
            draft.append(&Draft::of(text));
            cx.with(|checkpoints: &mut Checkpoints, cx| checkpoints.comments.change(comments, None, cx));
        });
    }
}

fn edit(list: &mut Vec<Comment>, removed: &[Comment], added: &[Comment]) {
    list.retain(|comment| !removed.contains(comment) && !added.contains(comment));
    list.extend_from_slice(added);
    list.sort_by(|a, b| (&a.path, a.line).cmp(&(&b.path, b.line)));
}

fn update(file: &Path, removed: &[Comment], added: &[Comment]) -> Result<Vec<Comment>> {
    let lock = (removed.len() + added.len() > 0).then(|| Lock::acquire(file)).transpose()?;
    let parsed = store::read_text(file, LARGEST_FILE)?.map(|text| serde_json::from_str(&text)).transpose();
    let mut list =
        parsed.with_context(|| format!("cannot read {}", paths::display(file)))?.unwrap_or_default();
    if lock.is_some() {
        edit(&mut list, removed, added);
        store::write(file, &serde_json::to_vec_pretty(&list)?)?;
    }
    Ok(list)
}

fn write_out(comments: &[Comment], cwd: &Path) -> String {
    let one = |comment: &Comment| {
        let quote =
            if comment.excerpt.is_empty() { String::new() } else { format!("> {}\n", comment.excerpt) };
        format!("{}\n{quote}{}", comment.place(cwd), comment.text)
    };
    comments.iter().map(one).collect::<Vec<_>>().join("\n\n")
}
