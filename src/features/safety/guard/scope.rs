//! What a shell remembers from one command to the next, and forgets when a subshell ends.

use std::path::Path;
use std::rc::Rc;

use foldhash::HashMap;

#[derive(Clone, Default)]
pub struct Position {
    /// `None` after a `cd` to somewhere unknown.
    pub cwd: Option<Rc<Path>>,
    /// Where the shell is instead, if a doubtful `cd` went wrong.
    pub stranded: Option<Rc<Path>>,
    /// `$1` and so on.
    pub arguments: Rc<[String]>,
    /// `set -e`.
    pub stops_at_failure: bool,
    /// `set -u`.
    pub stops_at_unset: bool,
}

#[derive(Default)]
pub struct Variables {
    values: HashMap<String, String>,
    /// The value that each assignment replaced. Undoing costs no more than assigning did, unlike a copy.
    journal: Vec<(String, Option<String>)>,
}

impl Variables {
    pub fn get(&self, name: &str) -> Option<&str> {
        self.values.get(name).map(String::as_str)
    }

    pub fn set(&mut self, name: &str, value: String) {
        let replaced = self.values.insert(name.into(), value);
        self.journal.push((name.into(), replaced));
    }

    pub fn mark(&self) -> usize {
        self.journal.len()
    }

    pub fn undo_to(&mut self, mark: usize) {
        for (name, replaced) in self.journal.drain(mark..).rev() {
            match replaced {
                Some(value) => self.values.insert(name, value),
                None => self.values.remove(&name),
            };
        }
    }
}
