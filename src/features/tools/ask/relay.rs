//! An agent's questions, which its parent puts to the user one at a time.

use super::questions;
use crate::api::views::Question;
use crate::api::views::form::{Control, Entry};
use crate::api::{Remote, ToolOutput, ToolUse};
use crate::pi::calls;
use crate::ui::field::Field;

pub fn ask(call: &ToolUse, ids: &[String], mut entries: Vec<Entry>) -> ToolOutput {
    match entries.iter_mut().try_for_each(|entry| answer(entry, call)) {
        Some(()) => questions::answered(ids, &entries),
        None => questions::cancelled(),
    }
}

fn answer(entry: &mut Entry, call: &ToolUse) -> Option<()> {
    let (own, is_multi) = (entry.options.len(), entry.control == Control::Multi);
    if entry.control == Control::Text {
        return write(entry, call.remote());
    }
    loop {
        let mut question = Question::new("A question").reason(&entry.label).until(call.cancel.clone());
        let tick = |is_ticked: &bool| if is_multi && *is_ticked { "chosen" } else { "" }.to_owned();
        question.answers.extend(entry.options.iter().cloned().zip(entry.ticks.iter().map(tick)));
        question = question.answer("Other", entry.field.value());
        question.answers.extend(is_multi.then(|| ("That is all".into(), String::new())));
        let chosen = call.remote().ask(question)?;
        entry.picker.select(chosen);
        match entry.ticks.get_mut(chosen) {
            Some(is_ticked) => *is_ticked ^= true,
            None if chosen == own => write(entry, call.remote())?,
            None => return Some(()),
        }
        if !is_multi {
            return Some(());
        }
    }
}

fn write(entry: &mut Entry, remote: &Remote) -> Option<()> {
    let editor = calls::editor(&format!("A question\n{}", entry.label), entry.field.value());
    entry.field = Field::multiline(&remote.invoke(editor).ok()??);
    Some(())
}
