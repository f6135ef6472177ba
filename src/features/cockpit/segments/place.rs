use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::api::Context;
use crate::api::segment::{NoOptions, Priority, Reading, SegmentSpec};
use crate::base::{paths, text};
use crate::ui::look::Look;
use crate::ui::theme::Role;

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct Options {
    /// The folder's name, its path cut to `maxLength`, or its whole path.
    mode: Mode,
    /// The most columns that an abbreviated path takes.
    max_length: u16,
}

impl Default for Options {
    fn default() -> Self {
        Self { mode: Mode::Basename, max_length: 40 }
    }
}

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
enum Mode {
    Basename,
    Abbreviated,
    Full,
}

pub fn segments() -> Vec<SegmentSpec> {
    vec![
        SegmentSpec::new("path", "The working directory", |options: Options| {
            move |look: &Look, cx: &mut Context| {
                let whole = paths::display(&cx.session().facts.cwd);
                let shown = match options.mode {
                    Mode::Basename => split(&whole).1.into(),
                    Mode::Abbreviated => {
                        text::clip_start(&whole, options.max_length.max(1).into(), look.ellipsis())
                    }
                    Mode::Full => whole.as_str().into(),
                };
                Some(path(&shown, Role::Path))
            }
        })
        .icon("\u{f07b}", "", ""),
        SegmentSpec::plain("directory", "The whole working directory, as pi's footer has it", |look, cx| {
            Some(path(&paths::display(&cx.session().facts.cwd), look.muted))
        })
        .priority(Priority::Low),
        SegmentSpec::plain("session", "The session's name, or else the end of its id", |look, cx| {
            let facts = &cx.session().facts;
            Some(match &facts.session_name {
                Some(name) => Reading::of(
                    text::clip(&text::headline(name), 40, look.ellipsis()).into_owned(),
                    look.text,
                ),
                // An id starts with the time, so it is the end that tells two apart.
                None => Reading::of(text::clip_start(&facts.session_id, 8, "").into_owned(), look.dim),
            })
        })
        .icon("\u{f02b}", "#", "#"),
        SegmentSpec::new("hostname", "This machine's name", |NoOptions {}| {
            let name = rustix::system::uname()
                .nodename()
                .to_string_lossy()
                .split('.')
                .next()
                .unwrap_or_default()
                .to_owned();
            move |look: &Look, _: &mut Context| Some(Reading::of(name.clone(), look.muted))
        })
        .icon("\u{f108}", "@", "@")
        .priority(Priority::Low),
    ]
}

/// The folders above, and the last name.
fn split(path: &str) -> (&str, &str) {
    path.split_at(path.trim_end_matches('/').rfind('/').map_or(0, |slash| slash + 1))
}

fn path(shown: &str, tone: impl Into<crate::api::segment::Tone> + Copy) -> Reading {
    let (above, name) = split(shown);
    Reading::default().and(Priority::Low, above.to_owned(), tone).and(Priority::Vital, name.to_owned(), tone)
}
