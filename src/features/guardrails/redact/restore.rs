//! Puts real values back into what a tool is about to write.
//!
//! The masks are derived from the file on disk, so this works when nothing is remembered.

use std::fs;
use std::ops::Range;
use std::path::Path;

use foldhash::HashSet;
use memchr::memmem;
use serde_json::Value;

use super::detect::{Scanner, assignment, values};
use super::issued::Issued;
use super::known::Known;
use super::mask::{self, END, Run, Shape, Style};
use super::text;

const LARGEST_FILE: u64 = 256 << 20;
/// How many lines above a mask may tell it from an equal one.
const CONTEXT_LINES: usize = 8;
/// What editing tools call the text that they look for.
const SOUGHT: [&str; 4] = ["oldText", "old_string", "old_str", "old"];

pub fn restore(input: &mut Value, path: &Path, known: &mut Known, issued: &Issued) -> Result<bool, String> {
    // Read even if the input has no mask: the edit's diff may show a secret without its name.
    let file = File::read(path, known);
    let mut restorer = Restorer { file: &file, path, issued, restored: Vec::new() };
    if !has_runs(input) {
        return Ok(false);
    }
    let mut output = input.clone();
    restorer.restore_value(&mut output, None)?;
    for secret in &restorer.restored {
        let value = file.value(secret);
        known.insert(value, secret.style, (!values::is_distinctive(value)).then_some(path));
    }
    *input = output;
    Ok(!restorer.restored.is_empty())
}

fn has_runs(value: &Value) -> bool {
    match value {
        Value::String(string) => mask::runs(string.as_bytes()).next().is_some(),
        Value::Array(items) => items.iter().any(has_runs),
        Value::Object(members) => members.values().any(has_runs),
        _ => false,
    }
}

/// A secret of the file.
struct Hidden {
    on_disk: Range<usize>,
    in_view: Range<usize>,
    shape: Shape,
    style: Style,
}

struct File {
    disk: Vec<u8>,
    /// The file as the model sees it.
    view: Vec<u8>,
    secrets: Vec<Hidden>,
}

impl File {
    /// A file that cannot be read has no secrets, so every mask meant for it is refused.
    fn read(path: &Path, known: &mut Known) -> Self {
        let is_readable = fs::metadata(path).is_ok_and(|file| file.is_file() && file.len() <= LARGEST_FILE);
        let disk = if is_readable { fs::read(path).unwrap_or_default() } else { Vec::new() };
        let found = known.scan(&disk, &mut Scanner::new(Some(path)), Some(path));
        let (mut view, mut secrets, mut copied) = (Vec::new(), Vec::new(), 0);
        for secret in found {
            let ((hidden, symbol), shape) = (secret.hidden(&disk), secret.shape(&disk));
            view.extend_from_slice(&disk[copied..secret.range.start]);
            let start = view.len();
            view.extend_from_slice(&disk[secret.range.start..hidden.start]);
            view.resize(view.len() + shape.length, symbol);
            view.extend_from_slice(&disk[hidden.end..secret.range.end]);
            copied = secret.range.end;
            secrets.push(Hidden {
                on_disk: secret.range,
                in_view: start..view.len(),
                shape,
                style: secret.style,
            });
        }
        view.extend_from_slice(&disk[copied..]);
        Self { disk, view, secrets }
    }

    fn value(&self, secret: &Hidden) -> &[u8] {
        &self.disk[secret.on_disk.clone()]
    }

    /// Where the view has `text`, if it has it just once.
    fn locate(&self, text: &[u8]) -> Option<Range<usize>> {
        let mut places = memmem::find_iter(&self.view, text);
        let start = places.next().filter(|_| places.next().is_none())?;
        Some(start..start + text.len())
    }

    /// The first of `candidates`, if they all have one value.
    fn agreed<'a>(&self, candidates: &[&'a Hidden]) -> Option<&'a Hidden> {
        let first = *candidates.first()?;
        candidates.iter().all(|other| self.value(other) == self.value(first)).then_some(first)
    }
}

struct Restorer<'a> {
    file: &'a File,
    path: &'a Path,
    issued: &'a Issued,
    restored: Vec<&'a Hidden>,
}

impl<'a> Restorer<'a> {
    /// `replaced` is the part of the view that the enclosing edit replaces.
    fn restore_value(&mut self, value: &mut Value, replaced: Option<&Range<usize>>) -> Result<(), String> {
        match value {
            Value::String(string) => *string = self.restore_text(string.as_bytes(), replaced)?,
            Value::Array(items) => {
                items.iter_mut().try_for_each(|item| self.restore_value(item, replaced))?
            }
            Value::Object(members) => {
                let sought = SOUGHT.iter().find_map(|key| members.get(*key)?.as_str());
                let replaced = sought.and_then(|sought| self.file.locate(sought.as_bytes()));
                members.values_mut().try_for_each(|member| self.restore_value(member, replaced.as_ref()))?;
            }
            _ => {}
        }
        Ok(())
    }

    fn restore_text(&mut self, text: &[u8], replaced: Option<&Range<usize>>) -> Result<String, String> {
        let quoted = self.file.locate(text).filter(|place| replaced.is_none_or(|replaced| replaced == place));
        let (mut output, mut copied) = (Vec::with_capacity(text.len()), 0);
        for run in mask::runs(text) {
            let secret = match &quoted {
                Some(place) => self.secret_in_quotation(&run, place)?,
                None => self.secret_behind(&run, replaced)?,
            };
            let Some(secret) = secret else { continue };
            let end = if secret.shape.ends.is_some() { END } else { 0 };
            let kept = text.get(copied..run.range.start - end).ok_or_else(|| self.cut(&run))?;
            let value = self.file.value(secret);
            if str::from_utf8(value).is_err() {
                return Err(self.refusal(
                    &run,
                    "hides bytes that are not UTF-8",
                    "Leave that line out of the edit.",
                ));
            }
            output.extend_from_slice(kept);
            output.extend_from_slice(value);
            copied = run.range.end + end;
            self.restored.push(secret);
        }
        output.extend_from_slice(&text[copied..]);
        Ok(text::into_string(output))
    }

    /// In a text that is the view's at `place`, position alone says what each run is.
    fn secret_in_quotation(&self, run: &Run, place: &Range<usize>) -> Result<Option<&'a Hidden>, String> {
        let (secrets, position) = (&self.file.secrets, place.start + run.range.start);
        let secret = secrets.get(secrets.partition_point(|secret| secret.in_view.end <= position));
        match secret.filter(|secret| secret.in_view.start < position + run.range.len()) {
            Some(secret) if !is_within(&secret.in_view, place) || secret.shape.length != run.range.len() => {
                Err(self.cut(run))
            }
            secret => Ok(secret),
        }
    }

    /// The secret that a run stands for, or `None` if it is ordinary text.
    fn secret_behind(
        &self,
        run: &Run,
        replaced: Option<&Range<usize>>,
    ) -> Result<Option<&'a Hidden>, String> {
        let File { view, secrets, disk } = self.file;
        let shaped = |shape: Option<Shape>| {
            secrets.iter().filter(|secret| Some(secret.shape) == shape).collect::<Vec<_>>()
        };
        let long = shaped(run.as_long());
        if !long.is_empty() {
            return self.choose(run, long, replaced).map(Some);
        }
        // A banner that the file already has is no mask, whatever it looks like.
        let line = line_around(run.text, &run.range);
        if line.len() > run.range.len() && memmem::find(disk, line).is_some() {
            return Ok(None);
        }
        let bare = shaped(run.as_bare());
        let label = mask::label(run.text, run.range.start);
        let has_label =
            |secret: &Hidden| !label.is_empty() && mask::label(view, secret.in_view.start) == label;
        if bare.iter().any(|secret| has_label(secret)) {
            return self
                .choose(run, bare.into_iter().filter(|secret| has_label(secret)).collect(), replaced)
                .map(Some);
        }
        // Under a new name, a bare mask is this file's only if the edit replaces it or nothing else had it.
        let is_slot = assignment::expects_secret(run.text, run.range.start);
        let is_ours =
            |secret: &&Hidden| match replaced.filter(|replaced| is_within(&secret.in_view, replaced)) {
                Some(_) => is_slot || lead(run.text, run.range.start).iter().any(u8::is_ascii_alphanumeric),
                None => is_slot && !self.issued.has_other_value(secret.shape, self.file.value(secret)),
            };
        let renamed: Vec<_> = bare.into_iter().filter(is_ours).collect();
        if !renamed.is_empty() {
            return self.choose(run, renamed, replaced).map(Some);
        }
        let is_part_of = |secret: &Hidden| match secret.shape.ends {
            Some((head, tail)) => run.head() == Some(head) || run.tail() == Some(tail),
            None => run.as_bare().is_some() && is_slot && has_label(secret),
        };
        if secrets.iter().any(is_part_of) {
            Err(self.cut(run))
        } else if self.issued.is_mask(run)
            && (run.as_long().is_none() || memmem::find(disk, run.whole()).is_none())
        {
            let advice = "Write a placeholder or a reference to an environment variable instead, copy the value \
                with a command that does not spell it out, or ask the user to fill it in.";
            Err(self.refusal(run, "is a mask, and the secret that it hides is not in this file", advice))
        } else {
            Ok(None)
        }
    }

    /// Tells secrets with one mask apart: by the edit's place, by their own line, by the lines above.
    fn choose(
        &self,
        run: &Run,
        alike: Vec<&'a Hidden>,
        replaced: Option<&Range<usize>>,
    ) -> Result<&'a Hidden, String> {
        let view = &self.file.view;
        let start = run.range.start - if alike[0].shape.ends.is_some() { END } else { 0 };
        let mut candidates = alike;
        let mut narrow = |fits: &dyn Fn(&Hidden) -> bool| {
            if candidates.iter().any(|secret| fits(secret)) {
                candidates.retain(|secret| fits(secret));
            }
        };
        narrow(&|secret| mask::label(view, secret.in_view.start) == mask::label(run.text, start));
        narrow(&|secret| lead(view, secret.in_view.start) == lead(run.text, start));
        narrow(&|secret| replaced.is_some_and(|replaced| is_within(&secret.in_view, replaced)));
        self.file
            .agreed(&candidates)
            .or_else(|| self.choose_by_lines_above(run.text, start, &candidates))
            .ok_or_else(|| {
                let advice =
                    "Make a smaller edit that keeps the name and the lines above each mask as they are.";
                self.refusal(
                    run,
                    "is the mask of several secrets, and it is not clear which is meant",
                    advice,
                )
            })
    }

    /// Each line above the mask that only one candidate has above it is a vote. The votes must agree.
    fn choose_by_lines_above(
        &self,
        text: &[u8],
        start: usize,
        candidates: &[&'a Hidden],
    ) -> Option<&'a Hidden> {
        let view = &self.file.view;
        let contexts: Vec<HashSet<&[u8]>> =
            candidates.iter().map(|secret| lines_above(view, secret.in_view.start).collect()).collect();
        let vote = |line: &[u8]| {
            let having = candidates.iter().zip(&contexts).filter(|(_, context)| context.contains(line));
            self.file.agreed(&having.map(|(secret, _)| *secret).collect::<Vec<_>>())
        };
        self.file.agreed(&lines_above(text, start).filter_map(vote).collect::<Vec<_>>())
    }

    fn cut(&self, run: &Run) -> String {
        let advice = "Copy the whole mask exactly as it was shown, or leave it out of the edit.";
        self.refusal(run, "is an incomplete or altered mask of a secret", advice)
    }

    fn refusal(&self, run: &Run, problem: &str, advice: &str) -> String {
        format!(
            "{} was not changed: `{}` {problem}. {advice}",
            self.path.display(),
            String::from_utf8_lossy(run.whole())
        )
    }
}

fn is_within(inner: &Range<usize>, outer: &Range<usize>) -> bool {
    outer.start <= inner.start && inner.end <= outer.end
}

/// What stands before `position` on its line, without indentation.
fn lead(text: &[u8], position: usize) -> &[u8] {
    let before = text::before(text, position, 200);
    before[text::run_start(before, before.len(), |byte| byte != b'\n')..].trim_ascii_start()
}

fn line_around<'a>(text: &'a [u8], range: &Range<usize>) -> &'a [u8] {
    let end = text::run_end(&text[..text.len().min(range.end + 200)], range.end, |byte| byte != b'\n');
    text[range.start - lead(text, range.start).len()..end].trim_ascii_end()
}

/// The lines above `position`, up to a blank one or one that starts as its own does.
fn lines_above(text: &[u8], position: usize) -> impl Iterator<Item = &[u8]> {
    let own = lead(text, position);
    let lines =
        text::before(text, position, 4096).rsplit(|&byte| byte == b'\n').skip(1).map(<[u8]>::trim_ascii);
    lines
        .take_while(move |line| !line.is_empty() && (own.is_empty() || !line.starts_with(own)))
        .take(CONTEXT_LINES)
}
