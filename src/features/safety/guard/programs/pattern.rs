//! The notation in which tables describe a command's arguments.
//!
//! | Term | Meaning |
//! |---|---|
//! | `down` | The next word. Letter case makes no difference, and `*` may start or end it |
//! | `..` | Any number of words |
//! | `-v`, `--visibility=public` | An option that must be there, wherever it stands |
//! | `!--sql`, `!pod` | An option or a word that must not be there |
//! | `a\|b` | Either of the two |
//!
//! Tables do not list which options take a value. A word after an option may be one, and so may be passed over.

/// With these, any program does nothing: it either knows them or fails.
const REHEARSALS: &str = "--help|-help|--dry-run|--dryrun|--dryRun|--what-if|--preview-only|--pretend";

/// How many words are tried for one term, which keeps the cost linear.
const MOST_FITS: usize = 8;

pub struct Arguments<'a> {
    all: &'a [String],
    /// Each with whether it may be an option's value.
    words: Vec<(&'a str, bool)>,
}

impl<'a> Arguments<'a> {
    pub fn new(all: &'a [String]) -> Self {
        let (mut words, mut follows_option) = (Vec::new(), false);
        for arg in all {
            let is_option = arg.starts_with('-');
            if !is_option {
                // As in `cargo +nightly publish`.
                words.push((arg.as_str(), follows_option || arg.starts_with('+')));
            }
            follows_option = is_option && !arg.contains('=');
        }
        Self { all, words }
    }

    pub fn words(&self) -> impl Iterator<Item = &'a str> {
        self.words.iter().map(|&(word, _)| word)
    }

    pub fn is_rehearsal(&self) -> bool {
        self.has(REHEARSALS)
            || self.all.last().is_some_and(|last| last == "-h" || last == "help")
            || self.words().next() == Some("help")
    }

    pub fn fit(&self, pattern: &str) -> bool {
        let is_condition = |term: &&str| term.starts_with(['-', '!']);
        let terms = pattern.split_ascii_whitespace();
        starts_with(&self.words, terms.clone().filter(|term| !is_condition(term)))
            && terms.filter(is_condition).all(|term| match term.strip_prefix('!') {
                Some(unwanted) => !self.has(unwanted),
                None => self.has(term),
            })
    }

    fn has(&self, term: &str) -> bool {
        term.split('|').any(|choice| match choice.starts_with('-') {
            true => (0..self.all.len()).any(|at| is_option(&self.all[at], self.all.get(at + 1), choice)),
            false => self.words().any(|word| is_word(word, choice)),
        })
    }
}

fn starts_with<'p>(words: &[(&str, bool)], mut terms: impl Iterator<Item = &'p str> + Clone) -> bool {
    let (term, is_anywhere) = match terms.next() {
        None => return true,
        Some("..") => (terms.next().unwrap_or("*"), true),
        Some(term) => (term, false),
    };
    let reach = words.iter().position(|&(_, may_be_value)| !may_be_value && !is_anywhere);
    let candidates = 0..reach.map_or(words.len(), |last| last + 1);
    let fits = candidates.filter(|&at| term.split('|').any(|choice| is_word(words[at].0, choice)));
    fits.take(MOST_FITS).any(|at| starts_with(&words[at + 1..], terms.clone()))
}

fn is_word(word: &str, choice: &str) -> bool {
    let (word, core) = (word.as_bytes(), choice.trim_matches('*').as_bytes());
    let Some(spare) = word.len().checked_sub(core.len()) else { return false };
    let is_at = |at: usize| word[at..at + core.len()].eq_ignore_ascii_case(core);
    match (choice.starts_with('*'), choice.ends_with('*')) {
        (true, true) => (0..=spare).any(is_at),
        (true, false) => is_at(spare),
        (false, true) => is_at(0),
        (false, false) => spare == 0 && is_at(0),
    }
}

fn is_option(arg: &str, next: Option<&String>, choice: &str) -> bool {
    fn split(option: &str) -> (&str, Option<&str>) {
        option.split_once('=').map_or((option, None), |(name, value)| (name, Some(value)))
    }
    if !arg.starts_with('-') {
        return false;
    }
    let ((name, value), (wanted, wanted_value)) = (split(arg), split(choice));
    // Programs written in Go take one dash or two.
    let is_same = name.trim_start_matches('-') == wanted.trim_start_matches('-');
    let is_in_cluster = || {
        wanted.len() == 2 && name.len() <= 4 && !name.starts_with("--") && name[1..].contains(&wanted[1..])
    };
    match wanted_value {
        Some(wanted) => {
            is_same && value.or(next.map(String::as_str)).is_some_and(|value| is_word(value, wanted))
        }
        None => (is_same || is_in_cluster()) && !matches!(value, Some("false" | "none")),
    }
}
