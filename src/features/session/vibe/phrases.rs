//! Lists of working messages: the user's files, the ones that we ship, and what a model has written.

use std::path::{Path, PathBuf};

use anyhow::Result;
use include_dir::{Dir, include_dir};

use crate::base::{store, text};

static SHIPPED: Dir = include_dir!("$CARGO_MANIFEST_DIR/src/features/session/vibe/lists");
const LARGEST_LIST: u64 = 4 << 20;

fn slug(theme: &str) -> String {
    let theme = theme.to_lowercase();
    theme.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect::<Vec<_>>().join("-")
}

pub fn file(agent_dir: &Path, theme: &str) -> PathBuf {
    agent_dir.join("vibes").join(format!("{}.txt", slug(theme)))
}

/// The themes that have a list.
pub fn themes(agent_dir: &Path) -> Vec<String> {
    let own =
        std::fs::read_dir(agent_dir.join("vibes")).into_iter().flatten().flatten().map(|entry| entry.path());
    let files = own.chain(SHIPPED.files().map(|file| file.path().into()));
    let mut themes: Vec<String> =
        files.filter_map(|file| Some(file.file_name()?.to_str()?.strip_suffix(".txt")?.into())).collect();
    themes.sort();
    themes.dedup();
    themes
}

/// The user's list for a theme, or else ours. It is empty when there is neither.
pub fn load(agent_dir: &Path, theme: &str) -> Result<Vec<String>> {
    let shipped = || SHIPPED.get_file(format!("{}.txt", slug(theme)))?.contents_utf8().map(String::from);
    Ok(parse(&store::read_text(&file(agent_dir, theme), LARGEST_LIST)?.or_else(shipped).unwrap_or_default()))
}

/// A phrase a line, without the numbers, bullets, quotes and dots that models and people put around them.
pub fn parse(list: &str) -> Vec<String> {
    let mut seen = std::collections::HashSet::new();
    let tidy = |line: &str| {
        let line = text::headline(line);
        let numbered = line
            .split_once(['.', ')'])
            .filter(|(number, rest)| number.parse::<u16>().is_ok() && rest.starts_with(' '));
        let line = numbered.map_or(&*line, |(_, rest)| rest);
        line.trim_matches(|c: char| c.is_whitespace() || "-*•\"“”`.…".contains(c)).to_owned()
    };
    let lines = list.lines().filter(|line| !line.trim_start().starts_with('#')).map(tidy);
    lines
        .filter(|phrase| !phrase.is_empty() && !phrase.ends_with(':') && seen.insert(phrase.to_lowercase()))
        .collect()
}

/// Adds the phrases that the user's list lacks. Returns how many those were.
pub fn extend(agent_dir: &Path, theme: &str, mut phrases: Vec<String>) -> Result<usize> {
    let file = file(agent_dir, theme);
    let known = parse(&store::read_text(&file, LARGEST_LIST)?.unwrap_or_default());
    phrases.retain(|phrase| !known.iter().any(|other| other.eq_ignore_ascii_case(phrase)));
    store::append(&file, phrases.iter().map(|phrase| format!("{phrase}\n")).collect::<String>().as_bytes())?;
    Ok(phrases.len())
}

/// Deals phrases in a random order, and none again before all have been dealt.
#[derive(Default)]
pub struct ShuffleBag {
    phrases: Vec<String>,
    dealt: usize,
}

impl ShuffleBag {
    pub fn new(mut phrases: Vec<String>) -> Self {
        fastrand::shuffle(&mut phrases);
        Self { phrases, dealt: 0 }
    }

    pub fn is_empty(&self) -> bool {
        self.phrases.is_empty()
    }

    pub fn deal(&mut self) -> Option<&str> {
        if self.dealt == self.phrases.len() {
            // The last one stays last, so that it does not come twice in a row.
            fastrand::shuffle(&mut self.phrases[..self.dealt.checked_sub(1)?]);
            self.dealt = 0;
        }
        self.dealt += 1;
        Some(&self.phrases[self.dealt - 1])
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    #[test]
    fn a_list_is_read_as_models_and_people_write_it() {
        let list = "Here you go:\r\n\r\n# mine\r\n1. \"Hoisting sails...\"\r\n- hoisting SAILS\r\n  3.5 knots ahead… \r\nRed \x1b[31malert";
        assert_eq!(parse(list), ["Hoisting sails", "3.5 knots ahead", "Red ?[31malert"]);
        assert_eq!(file("/a".as_ref(), "../Star Trek"), Path::new("/a/vibes/star-trek.txt"));
    }

    proptest! {
        #![proptest_config(seeded(100))]

        #[test]
        fn each_round_deals_every_phrase_once(list in "(\\PC{0,8}\n){1,12}") {
            let mut phrases = parse(&list);
            let mut bag = ShuffleBag::new(phrases.clone());
            phrases.sort();
            for _ in 0..3 {
                let mut round: Vec<String> = phrases.iter().map(|_| bag.deal().unwrap().into()).collect();
                round.sort();
                prop_assert_eq!(&round, &phrases);
            }
        }
    }
}
