//! `log.jsonl`: a tree of records, and the named heads that point into it. It only ever grows.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::record::{Fact, Record};
use crate::base::paths;

pub const MAIN: &str = "main";

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Operation {
    Create,
    Move,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Line<'a, R> {
    #[serde(borrow)]
    kind: Cow<'a, str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    op: Option<Operation>,
    #[serde(borrow)]
    branch_id: Cow<'a, str>,
    #[serde(default = "Vec::new", skip_serializing_if = "Vec::is_empty")]
    records: Vec<R>,
    head_seq_id: Option<u64>,
    committed_at: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    source_branch_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<String>,
}

/// A record with the fields that only other readers of the log need.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Labelled<'a> {
    r#type: &'static str,
    branch_id: &'a str,
    #[serde(flatten)]
    record: &'a Record,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Branch {
    pub branch_id: String,
    pub head_seq_id: Option<u64>,
    pub created_at: u64,
    pub source_branch_id: Option<String>,
    pub reason: Option<String>,
    /// The log's last record when the head was last placed by a fork or a rewind. What was under way at that
    /// point is started anew, so that no gate's identity is used twice.
    #[serde(skip)]
    pub placed_after: u64,
}

#[derive(Debug, Default, PartialEq)]
pub struct Journal {
    /// Record `n` is at `n - 1`.
    pub records: Vec<Record>,
    pub branches: IndexMap<String, Branch>,
}

impl Journal {
    pub fn read(path: &Path) -> Result<Self> {
        let read = || Self::parse(BufReader::with_capacity(64 << 10, File::open(path)?));
        read().with_context(|| format!("cannot read {}", paths::display(path)))
    }

    /// A last line with no end is one that was never committed.
    pub fn parse(mut from: impl BufRead) -> Result<Self> {
        let (mut journal, mut line) = (Self::default(), Vec::new());
        for number in 1.. {
            line.clear();
            from.read_until(b'\n', &mut line)?;
            if line.last() != Some(&b'\n') {
                break;
            }
            let mut take = || match str::from_utf8(&line)?.trim_start_matches('\u{feff}').trim() {
                "" => Ok(()),
                text => journal.take(serde_json::from_str(text)?),
            };
            take().with_context(|| format!("line {number} is damaged"))?;
        }
        Ok(journal)
    }

    fn take(&mut self, line: Line<Record>) -> Result<()> {
        let last = self.last_seq_id();
        if line.op == Some(Operation::Create) {
            let Line { committed_at: created_at, source_branch_id, reason, .. } = line;
            let branch_id = line.branch_id.to_string();
            ensure!(is_branch_name(&branch_id), "no branch can have that name");
            let branch = Branch { branch_id, created_at, source_branch_id, reason, ..Branch::default() };
            ensure!(self.branches.insert(branch.branch_id.clone(), branch).is_none(), "the branch exists");
        }
        let branch = self.branches.get_mut(&*line.branch_id).context("its branch does not exist")?;
        if line.op.is_some() {
            ensure!(
                line.head_seq_id.is_none_or(|head| (1..=last).contains(&head)),
                "its head does not exist"
            );
            (branch.head_seq_id, branch.placed_after) = (line.head_seq_id, last);
        }
        for record in line.records {
            let is_next = record.seq_id == self.records.len() as u64 + 1;
            ensure!(
                is_next && record.parent_id == branch.head_seq_id,
                "record {} is out of order",
                record.seq_id
            );
            branch.head_seq_id = Some(record.seq_id);
            self.records.push(record);
        }
        Ok(())
    }

    pub fn last_seq_id(&self) -> u64 {
        self.records.len() as u64
    }

    pub fn record(&self, seq_id: u64) -> Result<&Record> {
        let found = self.records.get((seq_id as usize).wrapping_sub(1));
        found.ok_or_else(|| anyhow!("there is no record {seq_id}; the last is {}", self.last_seq_id()))
    }

    /// A run's only branch needs no name.
    pub fn branch(&self, name: Option<&str>) -> Result<&Branch> {
        let names = || self.branches.keys().map(String::as_str).collect::<Vec<_>>().join(", ");
        match name {
            Some(name) => self
                .branches
                .get(name)
                .ok_or_else(|| anyhow!("there is no branch `{name}`, only {}", names())),
            None if self.branches.len() == 1 => Ok(&self.branches[0]),
            None => bail!("the run has several branches, so name one: {}", names()),
        }
    }

    /// The records that lead to `head`, oldest first.
    pub fn ancestry(&self, head: Option<u64>) -> Vec<&Record> {
        let at = |seq_id: Option<u64>| self.records.get(seq_id? as usize - 1);
        let mut line: Vec<&Record> = std::iter::successors(at(head), |record| at(record.parent_id)).collect();
        line.reverse();
        line
    }
}

/// It names folders too.
pub fn is_branch_name(name: &str) -> bool {
    crate::services::agent::is_name(name)
}

/// Adds lines under a lock, each synced before it counts.
pub struct Writer {
    file: File,
    path: PathBuf,
}

impl Writer {
    pub fn open(path: &Path) -> Result<Self> {
        let file = File::options().read(true).append(true).create(true).mode(0o600).open(path);
        Ok(Self {
            file: file.with_context(|| format!("cannot open {}", paths::display(path)))?,
            path: path.into(),
        })
    }

    /// The records are numbered already. Only a run's one runner adds any.
    pub fn commit(&self, branch_id: &str, records: &[Record]) -> Result<()> {
        let Some(last) = records.last() else { return Ok(()) };
        let label = |record| Labelled { r#type: type_of(record), branch_id, record };
        let line = Line {
            kind: "record_batch".into(),
            op: None,
            branch_id: branch_id.into(),
            records: records.iter().map(label).collect(),
            head_seq_id: Some(last.seq_id),
            committed_at: last.timestamp,
            source_branch_id: None,
            reason: None,
        };
        self.locked(|| self.append(&line))
    }

    /// Creates or moves the head that `decide` gives, while nobody else can write.
    pub fn place(
        &self,
        op: Operation,
        now: u64,
        decide: impl FnOnce(&Journal) -> Result<Branch>,
    ) -> Result<Branch> {
        self.locked(|| {
            let branch = decide(&Journal::read(&self.path)?)?;
            self.append(&Line::<Record> {
                kind: "branch".into(),
                op: Some(op),
                branch_id: branch.branch_id.as_str().into(),
                records: Vec::new(),
                head_seq_id: branch.head_seq_id,
                committed_at: now,
                source_branch_id: branch.source_branch_id.clone(),
                reason: branch.reason.clone(),
            })?;
            Ok(branch)
        })
    }

    fn locked<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        self.file.lock()?;
        let outcome = work();
        self.file.unlock()?;
        outcome
    }

    fn append(&self, line: &impl Serialize) -> Result<()> {
        let mut bytes = serde_json::to_vec(line)?;
        bytes.push(b'\n');
        let append = || -> io::Result<()> {
            let whole = self.drop_torn_line()?;
            let written = (&self.file).write_all(&bytes).and_then(|()| self.file.sync_data());
            written.inspect_err(|_| drop(self.file.set_len(whole)))
        };
        append().with_context(|| format!("cannot write {}", paths::display(&self.path)))
    }

    /// Returns the length that is left.
    fn drop_torn_line(&self) -> io::Result<u64> {
        let (length, mut block) = (self.file.metadata()?.len(), [0; 512]);
        let mut end = length;
        while end > 0 {
            let block = &mut block[..end.min(512) as usize];
            end -= block.len() as u64;
            self.file.read_exact_at(block, end)?;
            if let Some(at) = memchr::memrchr(b'\n', block) {
                end += at as u64 + 1;
                break;
            }
        }
        if end < length {
            self.file.set_len(end)?;
        }
        Ok(end)
    }
}

fn type_of(record: &Record) -> &'static str {
    match record.kind {
        Fact::Args => "args",
        Fact::Spawned => "spawned",
        Fact::FailureIntent => "failure_intent",
        Fact::SessionRef => "session_ref",
        Fact::Invoke | Fact::Complete | Fact::Validated | Fact::TimerFired => "state_action",
    }
}
