//! `/skills new`: writing a skill from a template.

use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use anyhow::{Context as _, Result, bail};

use super::{NEW, PAGE, catalog};
use crate::api::views::{Choice, Prompt};
use crate::api::{BackgroundWriter, Completion, Context, Level};
use crate::base::{paths, store};
use crate::config::validate::{is_same_name, suggest};

const TEMPLATES: [(&str, &str); 4] = [
    ("standard", "Steps, rules and a check of the result"),
    ("browser-workflow", "A task on a web site"),
    ("CLI-workflow", "A task done with a command-line tool"),
    ("review-checklist", "A review with ranked findings"),
];

/// In the order of [`TEMPLATES`].
const CONTENTS: [&str; TEMPLATES.len()] = [
    include_str!("templates/standard.md"),
    include_str!("templates/browser-workflow.md"),
    include_str!("templates/cli-workflow.md"),
    include_str!("templates/review-checklist.md"),
];

#[derive(Default)]
pub struct Scaffold(BackgroundWriter);

impl Scaffold {
    /// Asks for the first word that is missing, and runs the command again with it.
    pub fn run(&mut self, words: &[&str], cx: &mut Context) -> Result<()> {
        match *words {
            [] => {
                let help = "Its name, in lower-case letters, digits and hyphens, such as release-notes.";
                cx.ui.open(Prompt::overlay("New skill", help, "", |name, cx| {
                    check_name(name.trim(), cx).map(|()| cx.run_command(PAGE, &format!("{NEW} {name}")))
                }));
            }
            [name] => {
                check_name(name, cx)?;
                let name = name.to_owned();
                cx.ui.open(Choice::overlay("Which template?", &TEMPLATES, move |template, cx| {
                    cx.run_command(PAGE, &format!("{NEW} {name} {template}"));
                }));
            }
            [name, template] => {
                check_name(name, cx)?;
                let (content, name) = (fill(template, name)?, name.to_owned());
                let skills = cx.env.paths.agent.join("skills");
                self.0.write_then(
                    &cx.executor,
                    move |()| create(&skills, &name, &content),
                    |outcome, cx| match outcome {
                        Ok(notice) => cx.ui.notify(Level::Info, &notice),
                        Err(error) => cx.ui.notify(Level::Error, &format!("{error:#}")),
                    },
                );
            }
            _ => bail!("A skill's name is one word: /{PAGE} {NEW} [name] [template]"),
        }
        Ok(())
    }
}

/// The templates, once `args` holds a name.
pub fn completions(args: &str) -> Vec<Completion> {
    let Some((name, _)) = args.split_once(' ') else { return Vec::new() };
    let complete = |(template, about): (&str, &str)| Completion {
        label: template.into(),
        ..Completion::new(&format!("{NEW} {name} {template}"), about)
    };
    TEMPLATES.map(complete).into()
}

fn check_name(name: &str, cx: &Context) -> Result<()> {
    if let Some(objection) = catalog::objection(name) {
        bail!("{name:?} cannot name a skill: {objection}");
    }
    match catalog::find(name, cx) {
        Some(skill) => bail!("There is already a skill {name:?}, in {}", paths::display(skill.path)),
        None => Ok(()),
    }
}

fn fill(template: &str, name: &str) -> Result<String> {
    let mut known = TEMPLATES.iter().map(|(template, _)| *template);
    let advice = suggest(template, known.clone());
    let index = known.position(|each| is_same_name(each, template));
    let index = index.with_context(|| format!("There is no template {template:?}; {advice}"))?;
    let words = name.replace('-', " ");
    let title = words[..1].to_uppercase() + &words[1..];
    Ok(CONTENTS[index].replace("{name}", name).replace("{title}", &title).replace("{words}", &words))
}

/// The folder must be new: an old one could be a link, or hold skills that a SKILL.md would hide.
fn create(skills: &Path, name: &str, content: &str) -> Result<String> {
    let folder = skills.join(name);
    fs::create_dir_all(skills).with_context(|| format!("cannot create {}", paths::display(skills)))?;
    match fs::create_dir(&folder) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => {
            bail!("{} is already there, and was left as it is", paths::display(&folder))
        }
        created => created.with_context(|| format!("cannot create {}", paths::display(&folder)))?,
    }
    let file = folder.join("SKILL.md");
    store::write(&file, content.as_bytes()).inspect_err(|_| _ = fs::remove_dir(&folder))?;
    let (file, command) = (paths::display(&file), catalog::COMMAND);
    Ok(format!("Wrote {file}. Fill it in, then /reload loads it as {command}{name}."))
}
