//! Finds the secret behind each mask that the model has written, or the reason that it cannot be used.

use std::cell::{LazyCell, OnceCell};
use std::ops::Range;
use std::path::{Path, PathBuf};

use foldhash::HashMap;
use memchr::memmem;

use super::detect::Style;
use super::mask::{self, Core, FILL, TAG, Tag};
use super::shown::{Entry, STUMP};
use super::source::{self, Source};
use super::{Redactor, history, spellings, text};
use crate::base::paths;

const READ_AGAIN: &str = "Read the secret's file or run its command again, and copy the mask from there";

/// What the sandbox keeps from the model now.
pub trait Hidden {
    fn has(&self, source: &Source) -> bool;
}

/// A mask in the model's text, with its secret.
#[derive(Clone)]
pub struct Use {
    pub range: Range<usize>,
    pub tag: Tag,
    pub style: Style,
    pub value: String,
}

impl Use {
    /// What the model would have noticed, had it seen the value. `text` is the one that the mask stands in.
    pub fn caution(&self, text: &str, is_for_file: bool) -> Option<String> {
        let mask = &text[self.range.clone()];
        if spellings::decoded(&self.value).next().is_some() {
            Some(format!(
                "[The secret behind {mask} was used as its source spells it, which seems to be with escapes, as in \
                a URL, JSON or XML. Where they do not belong, have a program decode it.]"
            ))
        } else {
            (is_for_file && self.value.contains(['"', '\'', '\\', '$', '`', '#', ' '])).then(|| {
                format!(
                    "[The secret behind {mask} was written unescaped, and holds quotes, spaces, `\\`, `$` or `#`. \
                    Check that the file's syntax takes it as it is.]"
                )
            })
        }
    }
}

/// `text` with what `replacement` gives in the place of each mask.
pub fn substitute<T: AsRef<str>>(text: &str, uses: &[Use], mut replacement: impl FnMut(&Use) -> T) -> String {
    let (mut output, mut copied) = (String::with_capacity(text.len()), 0);
    for each in uses {
        output.push_str(&text[copied..each.range.start]);
        output.push_str(replacement(each).as_ref());
        copied = each.range.end;
    }
    output + &text[copied..]
}

impl Redactor {
    /// The masks in `text`, in order. `target` is the file that it is meant for, whose own text may look
    /// like anything. An error is the reason to refuse the call.
    pub fn resolve(
        &mut self,
        text: &str,
        target: Option<&Path>,
        hidden: &dyn Hidden,
    ) -> Result<Vec<Use>, String> {
        let bytes = text.as_bytes();
        let on_disk = LazyCell::new(|| target.map(source::content).unwrap_or_default());
        let is_on_disk = |part: &[u8]| memmem::find(&on_disk, part).is_some();
        let mut uses: Vec<Use> = Vec::new();
        for core in mask::cores(bytes) {
            let spelled = &text[core.range.clone()];
            match (self.shown.get(core.tag).is_some(), is_on_disk(spelled.as_bytes())) {
                (false, true) => {}
                (false, false) => {
                    return Err(format!(
                        "`{spelled}` is no mask that this conversation was shown. {READ_AGAIN}"
                    ));
                }
                (true, true) => {
                    return Err(format!(
                        "`{spelled}` is a mask, and the file also holds it as plain text, so it is not clear \
                        which is meant. Leave it out of the change"
                    ));
                }
                (true, false) => {
                    let from = uses.last().map_or(0, |last| last.range.end);
                    uses.push(self.resolve_one(text, from, &core, hidden)?);
                }
            }
        }
        let rest = substitute(text, &uses, |_| " ");
        let rest = rest.as_bytes();
        if let Some(part) = self.damaged_masks(rest).find(|part| !is_on_disk(part)) {
            return Err(damaged(&String::from_utf8_lossy(part)));
        }
        // A line that the file has already is no mask, whatever it looks like.
        let mut lookalikes = history::untagged_in(rest).filter(|range| !is_on_disk(line_around(rest, range)));
        match lookalikes.find(|range| self.was_shown_untagged(&rest[range.clone()])) {
            Some(range) => Err(format!(
                "`{}` is a mask from before this conversation was resumed, and does not say which secret it \
                hides. {READ_AGAIN}. If it is only decoration, give it another length",
                String::from_utf8_lossy(&rest[range])
            )),
            None => Ok(uses),
        }
    }

    fn resolve_one(
        &mut self,
        text: &str,
        from: usize,
        core: &Core,
        hidden: &dyn Hidden,
    ) -> Result<Use, String> {
        self.look_again(core.tag);
        let entry = self.shown.get(core.tag).ok_or(READ_AGAIN)?;
        let Entry { mask, value, recorded } = entry;
        let start =
            core.range.start.checked_sub((mask.len() - TAG) / 2 - FILL).filter(|&start| start >= from);
        let range = start.map(|start| start..start + mask.len());
        let range = range.filter(|range| text.get(range.clone()) == Some(mask));
        let range = range.ok_or_else(|| damaged(&text[core.range.clone()]))?;
        let Some(value) = value else {
            return Err(format!("The secret behind `{mask}` is no longer where it was found. {READ_AGAIN}"));
        };
        check_access(value, self.finder.sources(value).iter().chain(recorded), hidden).map_err(|place| {
            format!("The secret behind `{mask}` is from {place}, which the sandbox now hides")
        })?;
        // pi has put this character in the place of bytes that are not UTF-8.
        let value = str::from_utf8(value).ok().filter(|value| !value.contains(char::REPLACEMENT_CHARACTER));
        let value = value.ok_or_else(|| {
            format!(
                "`{mask}` hides bytes that are not UTF-8. Leave its line alone, or copy it with a command"
            )
        })?;
        Ok(Use { range, tag: core.tag, style: mask::style_of(mask), value: value.into() })
    }

    /// Refuses to write a secret into JSON that it would break, or that would read it as another.
    pub fn check_in_file(&self, text: &str, used: &Use, target: &Path) -> Result<(), String> {
        let is_json =
            |file: &Path| file.extension().is_some_and(|ending| ending.to_string_lossy().starts_with("json"));
        let mut files = self.finder.sources(used.value.as_bytes()).iter().filter_map(Source::file);
        if !is_json(target) || !used.value.contains(['"', '\\']) || files.any(is_json) {
            return Ok(());
        }
        Err(format!(
            "The secret behind `{}` holds characters that JSON must escape. Have a program write it, as \
            `jq -n --arg password '<the mask>' ...` does",
            &text[used.range.clone()]
        ))
    }

    /// What is left of masks that have been cut, escaped or mistyped.
    fn damaged_masks<'a>(&self, text: &'a [u8]) -> impl Iterator<Item = &'a [u8]> {
        let text = if self.shown.is_empty() { &[] } else { text };
        let is_stump = |at: usize| text[at..].first_chunk().is_some_and(|stump| self.shown.has_stump(stump));
        let stumps = mask::runs(text).flat_map(move |run| {
            let start = is_stump(run.end).then(|| run.end - FILL..run.end + STUMP);
            let end = run.start.checked_sub(STUMP).filter(|&at| is_stump(at));
            start.into_iter().chain(end.map(|at| at..run.start + FILL))
        });
        let is_tag =
            |at: &usize| Tag::starting(&text[*at..]).is_some_and(|tag| self.shown.get(tag).is_some());
        let tags = (0..text.len()).filter(is_tag).map(|at| at..at + TAG);
        stumps.chain(tags).map(|range| &text[range])
    }

    /// The first of these secrets' moves that would let git commit one for the first time: the place that it is
    /// from, and the file that it goes to.
    pub fn first_exposure<'a>(&self, uses: &'a [(Use, Vec<PathBuf>)]) -> Option<(String, &'a Path)> {
        let mut files: HashMap<PathBuf, (Vec<u8>, OnceCell<Option<PathBuf>>)> = HashMap::default();
        let mut look = |file: &Path, value: &[u8], is_held: bool| {
            let (content, root) =
                files.entry(file.into()).or_insert_with(|| (source::content(file), OnceCell::new()));
            (memmem::find(content, value).is_some() == is_held).then_some(())?;
            root.get_or_init(|| source::committing_root(file)).clone()
        };
        let mut moves =
            uses.iter().flat_map(|(used, targets)| targets.iter().map(move |target| (used, target)));
        moves.find_map(|(used, target)| {
            let value = used.value.as_bytes();
            let recorded = self.shown.get(used.tag).map_or(&[][..], |entry| &entry.recorded);
            let sources = || self.finder.sources(value).iter().chain(recorded);
            let place = sources().find_map(describe)?;
            let root = look(target, value, false)?;
            let is_public = sources()
                .filter_map(Source::file)
                .any(|file| look(file, value, true).as_ref() == Some(&root));
            (!is_public).then_some((place, &**target))
        })
    }
}

fn damaged(part: &str) -> String {
    format!(
        "`{part}` is part of a mask that has been cut or changed. Copy the whole mask exactly as it was shown, \
        with nothing escaped"
    )
}

fn describe(source: &Source) -> Option<String> {
    match source {
        Source::File(file) => Some(paths::display(file)),
        Source::Variable(name) => Some(format!("${name}")),
        Source::Message | Source::Output { .. } => None,
    }
}

/// A secret of which one place is hidden can be used only while the model could read it from another.
fn check_access<'a>(
    value: &[u8],
    sources: impl Iterator<Item = &'a Source> + Clone,
    hidden: &dyn Hidden,
) -> Result<(), String> {
    let (shut, open): (Vec<_>, Vec<_>) = sources.partition(|source| hidden.has(source));
    let place = shut.iter().copied().find_map(describe);
    let is_within_reach = |source: &&Source| match source {
        Source::File(file) => source::holds(file, value),
        Source::Variable(_) => true,
        Source::Message | Source::Output { .. } => place.is_none(),
    };
    if shut.is_empty() || open.iter().any(is_within_reach) {
        return Ok(());
    }
    Err(place.unwrap_or("the output of a command that ran outside the sandbox".into()))
}

fn line_around<'a>(text: &'a [u8], range: &Range<usize>) -> &'a [u8] {
    let before = text::before(text, range.start, 200);
    let start = range.start - (before.len() - text::run_start(before, before.len(), |byte| byte != b'\n'));
    let end = text::run_end(&text[..text.len().min(range.end + 200)], range.end, |byte| byte != b'\n');
    text[start..end].trim_ascii()
}
