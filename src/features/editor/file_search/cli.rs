//! `wishcraft ctl find`.

use std::path::PathBuf;
use std::time::SystemTime;

use anyhow::{Context, Result, ensure};

use super::finder::RESULTS;
use super::frecency::Frecency;
use super::likelihood::{self, GitFiles};
use super::rank::Query;
use crate::base::paths::{self, Paths};
use crate::services::tree::{ScanLimits, Tree};

#[derive(clap::Args)]
pub struct FindArgs {
    /// Part of a name or a path, as you would type it after @. Each argument is a search of its own
    #[arg(required = true)]
    query: Vec<String>,
    /// The most results for each query
    #[arg(long, short = 'n', default_value_t = RESULTS)]
    limit: usize,
    /// Search this directory
    #[arg(long, short = 'C', value_name = "DIR", default_value = ".")]
    directory: PathBuf,
    /// Print a JSON object a line: the query and its paths
    #[arg(long)]
    json: bool,
    /// pi's agent directory
    #[arg(long, value_name = "DIR")]
    agent_dir: Option<PathBuf>,
}

impl FindArgs {
    /// What to print, and whether anything was found.
    pub fn run(&self) -> Result<(String, bool)> {
        let cannot_search = || format!("cannot search {}", paths::display(&self.directory));
        let root = self
            .directory
            .read_dir()
            .and_then(|_| self.directory.canonicalize())
            .with_context(cannot_search)?;
        ensure!(self.limit > 0, "--limit must be at least 1");
        let limits = ScanLimits::of(&root);
        let (tree, git) = std::thread::scope(|threads| {
            let git = (!limits.is_shallow).then(|| threads.spawn(|| GitFiles::read(&root, false)));
            (Tree::scan(&root, limits), git.and_then(|git| git.join().ok()).unwrap_or_default())
        });
        if tree.is_partial {
            eprintln!("wishcraft: only part of {} was searched", paths::display(&root));
        }
        let uses = Frecency::new(&Paths::discover(self.agent_dir.as_deref())).weights(SystemTime::now());
        let uses = uses.inspect_err(|error| eprintln!("wishcraft: {error:#}")).unwrap_or_default();
        let boosts = likelihood::boosts(&root, &[&uses], &git);
        let (mut blocks, mut has_found) = (Vec::new(), false);
        for text in &self.query {
            let hits =
                Query::new(text.strip_prefix("./").unwrap_or(text)).rank(&tree.top, &boosts, self.limit);
            let found: Vec<String> = hits.into_iter().map(|hit| hit.path).collect();
            has_found |= !found.is_empty();
            blocks.push(match self.json {
                true => format!("{}\n", serde_json::json!({ "query": text, "paths": found })),
                false => found.iter().map(|path| format!("{path}\n")).collect(),
            });
        }
        Ok((blocks.join(if self.json { "" } else { "\n" }), has_found))
    }
}
