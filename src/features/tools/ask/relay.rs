//! An agent's questions, which its parent puts to the user one at a time.

use super::form::{self, Kind, Step};
use crate::api::views::Question;
use crate::api::{Remote, ToolOutput, ToolUse};
use crate::ui::field::Field;

pub fn ask(call: &ToolUse, mut steps: Vec<Step>) -> ToolOutput {
    match steps.iter_mut().try_for_each(|step| answer(step, call)) {
        Some(()) => form::answered(&steps),
        None => form::cancelled(),
    }
}

fn answer(step: &mut Step, call: &ToolUse) -> Option<()> {
    let (own, is_multi) = (step.options.len(), step.kind == Kind::Multi);
    if step.kind == Kind::Text {
        return write(step, call.remote());
    }
    loop {
        let mut question = Question::new("A question").reason(&step.question).until(call.cancel.clone());
        let tick = |is_ticked: &bool| if is_multi && *is_ticked { "chosen" } else { "" }.to_owned();
        question.answers.extend(step.options.iter().cloned().zip(step.ticks.iter().map(tick)));
        question = question.answer("Other", step.field.value());
        question.answers.extend(is_multi.then(|| ("That is all".into(), String::new())));
        let chosen = call.remote().ask(question)?;
        step.picker.select(chosen);
        match step.ticks.get_mut(chosen) {
            Some(is_ticked) => *is_ticked ^= true,
            None if chosen == own => write(step, call.remote())?,
            None => return Some(()),
        }
        if !is_multi {
            return Some(());
        }
    }
}

fn write(step: &mut Step, remote: &Remote) -> Option<()> {
    let args = vec![format!("A question\n{}", step.question).into(), step.field.value().into()];
    step.field = Field::multiline(remote.invoke("ctx.ui.editor", args).ok()?.as_str()?);
    Some(())
}
