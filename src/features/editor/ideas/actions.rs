//! What the page can do with the selected item, by its letter or from the menu.

use super::Ideas;
use super::chooser::Chooser;
use super::delivery::Wanted;
use super::inbox::Which;
use super::item::{self, Item, Key, Review};
use super::message::SendAs;
use crate::api::Context;
use crate::api::views::{Choice, Prompt};
use crate::base::text;

/// The first letter of each is its key. A doubled Enter picks the top one, so that one is harmless.
pub const ACTIONS: &[(&str, &str)] = &[
    ("edit", "Change its text"),
    ("send", "Give it to the agent"),
    ("tags", "Change its tags"),
    ("mark", "Change its status"),
    ("place", "Change its target"),
    ("run", "Send it with a skill"),
    ("delete", "Move it to the archive"),
];

const MARKS: &[(&str, &str)] =
    &[("open", "An idea, ready to send"), ("working", "In progress"), ("done", "Nothing more to do")];

pub fn open_menu(item: Item, cx: &mut Context) {
    cx.ui.open(Choice::overlay("What now?", ACTIONS, move |action, cx| perform(action, &item, cx)));
}

pub fn perform(action: &str, item: &Item, cx: &mut Context) {
    let key = item.key();
    match action {
        "send" => send(key, SendAs::Plain, cx),
        "edit" => {
            cx.ui.open(Prompt::editor(&format!("Edit {}", item.name()), "", &item.text, move |typed, cx| {
                let text = item::check_text(typed)?.to_owned();
                change(&key, Some(typed), move |item| item.text.clone_from(&text), cx);
                Ok(())
            }))
        }
        "tags" => {
            let help = "Any words, apart by commas or else by spaces.";
            cx.ui.open(Prompt::overlay("Tags", help, &item.tags_as_typed(), move |typed, cx| {
                let tags = Some(item::parse_tags(typed)).filter(|tags| !tags.is_empty());
                change(&key, Some(typed), move |item| item.tags.clone_from(&tags), cx);
                Ok(())
            }));
        }
        "mark" => cx.ui.open(Choice::overlay("Status", MARKS, move |mark, cx| {
            let review = match mark {
                "open" => Review::Idea,
                "working" => Review::InProgress,
                _ => Review::Done,
            };
            change(&key, None, move |item| item.set_review(review), cx);
        })),
        "place" => cx.with(|ideas: &mut Ideas, cx| {
            cx.ui.open(Chooser::overlay("Target", ideas.targets(), move |name, cx| {
                cx.with(|ideas: &mut Ideas, cx| {
                    ideas.retarget(Which::Key(key.clone()), name[1..].into(), cx)
                });
            }));
        }),
        "run" => run_with_skill(key, cx),
        _ => cx.with(|ideas: &mut Ideas, cx| ideas.delete(Some(Which::Key(key)), cx)),
    }
}

fn change(key: &Key, typed: Option<&str>, change: impl Fn(&mut Item) + Send + 'static, cx: &mut Context) {
    cx.with(|ideas: &mut Ideas, cx| ideas.change(key.clone(), typed.map(String::from), change, cx));
}

fn send(key: Key, send_as: SendAs, cx: &mut Context) {
    cx.with(|ideas: &mut Ideas, cx| ideas.send(Wanted::One(Which::Key(key)), send_as, cx));
    cx.ui.close_overlays();
}

fn run_with_skill(key: Key, cx: &mut Context) {
    let skills = cx.session().facts.commands.iter().filter(|command| command.kind == "skill");
    let skills: Vec<_> = skills
        .map(|skill| (skill.name.trim_start_matches("skill:").into(), text::headline(&skill.description)))
        .collect();
    if skills.is_empty() {
        return cx.with(|ideas: &mut Ideas, cx| ideas.inform("pi has no skills loaded.".into(), cx));
    }
    let run = move |name: &str, cx: &mut Context| send(key.clone(), SendAs::WithSkill(name.into()), cx);
    cx.ui.open(Chooser::overlay("Run with skill", skills, run));
}
