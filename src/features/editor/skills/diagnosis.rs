//! What is wrong with each skill, and what it costs.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::catalog::Skill;
use super::counts::{UseCount, UseCounts};
use crate::api::Severity;
use crate::base::paths;
use crate::pi::calls::{LoadedSkill, LoadedSkills, SkillCollision, SkillDiagnostic};

const LONGEST_DESCRIPTION: usize = 240;

/// Worst first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    Broken,
    Dropped,
    Invalid,
    Shadows,
    Wordy,
    HeldBack,
    Stale,
    Unused,
    TurnedOff,
    None,
}

impl Fault {
    pub fn severity(self) -> Severity {
        match self {
            Self::Broken | Self::Dropped => Severity::Error,
            Self::Invalid | Self::Shadows | Self::Wordy | Self::HeldBack => Severity::Warning,
            Self::Stale | Self::Unused | Self::TurnedOff => Severity::Note,
            Self::None => Severity::Ok,
        }
    }
}

#[derive(Default)]
pub struct Row {
    pub name: String,
    pub path: PathBuf,
    /// Worst first, each with its cause.
    pub faults: Vec<(Fault, String)>,
    /// What it adds to every request, if pi has loaded it.
    pub tokens: Option<u64>,
    pub use_count: Option<UseCount>,
}

impl Row {
    pub fn worst(&self) -> Fault {
        self.faults.first().map_or(Fault::None, |(fault, _)| *fault)
    }
}

pub struct Diagnosis {
    pub rows: Vec<Row>,
    /// The whole of the prompt's section on skills.
    pub tokens: u64,
    pub notices: Vec<String>,
}

#[derive(Default)]
pub struct Evidence {
    /// What pi is running with. The rest is what is on the disk now.
    pub loaded: Vec<Skill>,
    pub in_use: LoadedSkills,
    pub turned_off: LoadedSkills,
    pub held_back: LoadedSkills,
    pub holds_back_packages: bool,
    pub use_counts: Option<Result<UseCounts>>,
}

#[derive(Default)]
struct Rows(BTreeMap<PathBuf, Row>);

impl Rows {
    /// A file that gives no name goes by its folder's, as it would in pi.
    fn at(&mut self, path: &Path) -> &mut Row {
        self.0.entry(path.into()).or_insert_with(|| {
            let named = path.parent().filter(|_| path.ends_with("SKILL.md")).unwrap_or(path);
            let name = named.file_name().unwrap_or_default().to_string_lossy().into();
            Row { name, path: path.into(), ..Row::default() }
        })
    }

    fn flag(&mut self, path: &Path, fault: Fault, cause: impl Into<String>) {
        self.at(path).faults.push((fault, cause.into()));
    }

    fn examine(&mut self, parsed: &LoadedSkills) {
        let mut readable = HashSet::new();
        for LoadedSkill { name, description, file_path, disable_model_invocation } in &parsed.skills {
            readable.insert(file_path);
            self.at(file_path).name.clone_from(name);
            let length = description.trim().chars().count();
            if length > LONGEST_DESCRIPTION && !disable_model_invocation {
                let cause = format!("description of {length} characters; keep it to {LONGEST_DESCRIPTION}");
                self.flag(file_path, Fault::Wordy, cause);
            }
        }
        for SkillDiagnostic { path, collision, .. } in &parsed.diagnostics {
            if let Some(SkillCollision { name, winner_path }) = collision {
                readable.insert(path);
                self.at(path).name.clone_from(name);
                self.flag(
                    path,
                    Fault::Dropped,
                    format!("duplicate name; pi uses {}", paths::display(winner_path)),
                );
                self.flag(
                    winner_path,
                    Fault::Shadows,
                    format!("duplicate name; hides {}", paths::display(path)),
                );
            }
        }
        for SkillDiagnostic { message, path, .. } in
            parsed.diagnostics.iter().filter(|each| each.collision.is_none())
        {
            match readable.contains(path) {
                true => self.flag(path, Fault::Invalid, message),
                false => self.flag(path, Fault::Broken, format!("cannot load: {message}")),
            }
        }
    }

    /// Adds the files that pi leaves alone on purpose. Their other faults do not matter yet.
    fn set_aside(&mut self, parsed: &LoadedSkills, fault: Fault, cause: &str) {
        let mut aside = Self::default();
        aside.examine(parsed);
        for (path, row) in aside.0 {
            self.0.entry(path).or_insert(Row { faults: vec![(fault, cause.into())], ..row });
        }
    }
}

impl Evidence {
    /// The loaded skills that the model is told of.
    pub fn advertised(&self) -> impl Iterator<Item = &Skill> {
        let hidden = self.in_use.skills.iter().filter(|skill| skill.disable_model_invocation);
        let hidden: HashSet<&PathBuf> = hidden.map(|skill| &skill.file_path).collect();
        self.loaded.iter().filter(move |skill| !hidden.contains(&skill.path))
    }

    /// `prompt` is what pi writes for the [advertised](Self::advertised) skills.
    pub fn diagnose(self, prompt: &str) -> Diagnosis {
        let (mut rows, mut notices) = (Rows::default(), Vec::new());
        rows.examine(&self.in_use);
        self.compare_with_pi(&mut rows);
        // pi escapes angle brackets, so these tags are its own.
        let entries =
            prompt.split_inclusive("</skill>").filter_map(|part| Some(&part[part.find("<skill>")?..]));
        for (skill, entry) in self.advertised().zip(entries) {
            rows.at(&skill.path).tokens = Some(tokens(entry));
        }
        rows.set_aside(&self.turned_off, Fault::TurnedOff, "turned off in settings; see pi config");
        rows.set_aside(&self.held_back, Fault::HeldBack, "held back: the project is not trusted");

        let mut rows: Vec<Row> = rows.0.into_values().collect();
        if self.holds_back_packages || rows.iter().any(|row| row.worst() == Fault::HeldBack) {
            let what = if self.holds_back_packages { "skills and packages" } else { "skills" };
            notices.push(format!("This project is not trusted, so pi holds back its {what}. See /trust."));
        }
        notices.extend(
            self.use_counts.and_then(Result::err).map(|error| format!("Uses are not known: {error:#}")),
        );
        rows.iter_mut().for_each(|row| row.faults.sort());
        rows.sort_by_cached_key(|row| (row.worst(), Reverse(row.tokens), row.name.clone()));
        Diagnosis { rows, tokens: tokens(prompt), notices }
    }

    fn compare_with_pi(&self, rows: &mut Rows) {
        let mut loaded = BTreeMap::new();
        for skill in &self.loaded {
            loaded.insert(&skill.path, skill);
            let use_counts = self.use_counts.as_ref().and_then(|use_counts| use_counts.as_ref().ok());
            let use_count =
                use_counts.map(|use_counts| use_counts.get(&skill.name).copied().unwrap_or_default());
            let row = rows.at(&skill.path);
            (row.name, row.tokens, row.use_count) = (skill.name.clone(), Some(0), use_count);
            if use_count.is_some_and(|use_count| use_count.count == 0) {
                rows.flag(&skill.path, Fault::Unused, "never used");
            }
        }
        for LoadedSkill { name, description, file_path, .. } in &self.in_use.skills {
            let cause = match loaded.get(file_path) {
                None => "not loaded; /reload loads it, except under --no-skills",
                Some(skill) if (&skill.name, &skill.description) == (name, description) => continue,
                Some(_) => "changed since pi loaded it; /reload updates it",
            };
            rows.flag(file_path, Fault::Stale, cause);
        }
    }
}

/// pi's own estimate: one for every four of JavaScript's characters.
fn tokens(text: &str) -> u64 {
    text.trim().encode_utf16().count().div_ceil(4) as u64
}
