//! The ways in which servers pass over code, for which they then report no errors.

use std::ops::RangeInclusive;
use std::path::Path;

use serde_json::Value;

use super::languages::Language;
use super::report::{Diagnostic, Gap};
use crate::base::text;

const MOST_RANGES: usize = 8;
const LEFT_OUT: &str = "which a condition leaves out";

/// A deliberate error, to be added to a file that seems clean.
pub struct Probe {
    pub code: String,
    /// What the message about it holds.
    mark: &'static str,
    /// What it means if the error goes unreported.
    pub gap: Gap,
}

impl Probe {
    pub fn of(language: &Language, kind: &str, can_pull: bool) -> Option<Self> {
        let whole = |code: &str, cause: &str| Self {
            code: code.into(),
            mark: "",
            gap: Gap::Whole(format!("it is told to report nothing here, as by {cause}")),
        };
        // typescript-language-server does not publish an empty list twice, so it gets a syntax error too.
        let types = |code: &str, cause: &str| Self {
            code: format!("{code}{}", if can_pull { "" } else { "\n)" }),
            mark: "NoSuch",
            gap: Gap::Part(format!("its types, because of @ts-nocheck, {cause}")),
        };
        Some(match language.name {
            _ if kind.starts_with("typescript") => {
                types("type WishcraftProbe = WishcraftNoSuchType;", "noCheck or skipLibCheck")
            }
            _ if kind.starts_with("javascript") => {
                types(";wishcraftNoSuchName;", "or of having neither checkJs nor @ts-check")
            }
            "Python" => whole(")", "`ignore` in pyright's settings, or `# type: ignore` at the top"),
            "C/C++" => whole("#error probe", "`Suppress` in .clangd"),
            _ => return None,
        })
    }

    pub fn is_among(&self, found: &[Diagnostic]) -> bool {
        found.iter().any(|each| each.is_error() && each.message().contains(self.mark))
    }
}

/// The go command passes over some names, and gopls says nothing about the files below them.
pub fn ignored_by_go(file: &Path, root: &Path) -> Option<Gap> {
    let mut names = file.strip_prefix(root).ok()?.iter().map(|name| name.to_string_lossy());
    let name = names.find(|name| name.starts_with(['_', '.']) || name == "testdata")?;
    Some(Gap::Whole(format!("Go ignores the name {name}")))
}

/// rust-analyzer's status has a paragraph for each fault. Those of the standard library do not stop a check.
pub fn fault_in_status(message: &str) -> Option<String> {
    let is_fault = |first: &String| !first.is_empty() && !first.contains("sysroot");
    let paragraphs = message.split("\n\n").map(text::headline);
    // What follows a harmless one may be more of the same, so only the known openings count there.
    let openings = ["Failed to", "cargo check failed"];
    let mut faults = paragraphs.enumerate().filter(|(_, first)| is_fault(first));
    let fault =
        faults.find(|(at, first)| *at == 0 || openings.iter().any(|opening| first.starts_with(opening)));
    fault.map(|(_, first)| first)
}

/// Takes out what is no fault in the code but a word about the check itself.
pub fn take_gaps(found: &mut Vec<Diagnostic>, text: &str, has_compiler: bool) -> Vec<Gap> {
    let (mut gaps, mut inactive) = (Vec::new(), Vec::new());
    found.retain(|each| {
        let message = each.message();
        match (each.source.as_deref().unwrap_or_default(), each.code.as_str().unwrap_or_default()) {
            (_, "unlinked-file") => gaps
                .push(Gap::Whole("it is in no crate: it has no `mod` line, or a `cfg` leaves it out".into())),
            ("go list", _) if !each.is_error() => {
                let hint = if message.contains("build tag") { " A build tag may leave it out." } else { "" };
                gaps.push(Gap::Whole(format!("{}{hint}", text::headline(message))));
            }
            // cargo checks both with and without `test`.
            (_, "inactive-code") if has_compiler && message.ends_with(": test is enabled") => {}
            (_, "inactive-code") => inactive.push(each.lines()),
            // These only grey out text in an editor.
            ("Pyright" | "basedpyright", "") if each.is_faded() => {
                inactive.extend(message.contains("not analyzed").then(|| each.lines()))
            }
            _ => return true,
        }
        false
    });
    gaps.extend(inactive_gap(inactive, text));
    gaps
}

/// clangd marks the lines that the preprocessor leaves out as comments, and nothing else.
pub fn inactive_lines(tokens: &Value, comment: u64) -> Vec<RangeInclusive<usize>> {
    let numbers: Vec<u64> = tokens.as_array().into_iter().flatten().filter_map(Value::as_u64).collect();
    let (mut line, mut lines) = (0usize, Vec::new());
    for [step, _, _, kind, _] in numbers.as_chunks().0 {
        line = line.saturating_add(*step as usize);
        lines.extend((*kind == comment).then_some(line..=line));
    }
    lines
}

/// Lines count from zero. A stretch without code is not worth a word.
pub fn inactive_gap(inactive: Vec<RangeInclusive<usize>>, text: &str) -> Option<Gap> {
    let lines: Vec<&str> = text.lines().map(str::trim).collect();
    let mut is_inactive = vec![false; lines.len()];
    for range in inactive {
        is_inactive
            .iter_mut()
            .take(range.end().saturating_add(1))
            .skip(*range.start())
            .for_each(|is| *is = true);
    }
    let is_code = |line: &str| {
        !line.is_empty() && !["#", "//", "/*", "* ", "*/"].iter().any(|mark| line.starts_with(mark))
    };
    let code: Vec<usize> = (0..lines.len()).filter(|at| is_code(lines[*at])).collect();
    let stretches: Vec<_> = code.chunk_by(|a, b| is_inactive[*a] == is_inactive[*b]).collect();
    let name = |stretch: &&[usize]| match stretch {
        [first, .., last] if is_inactive[*first] => Some(format!("{}-{}", first + 1, last + 1)),
        [only] if is_inactive[*only] => Some((only + 1).to_string()),
        _ => None,
    };
    let mut names: Vec<String> = stretches.iter().filter_map(name).collect();
    if names.len() > MOST_RANGES {
        names.splice(MOST_RANGES.., ["and more".into()]);
    }
    match (names.len(), stretches.len()) {
        (0, _) => None,
        (_, 1) => Some(Gap::Whole("a condition leaves all of it out in this configuration".into())),
        (1, _) if !names[0].contains('-') => Some(Gap::Part(format!("line {}, {LEFT_OUT}", names[0]))),
        _ => Some(Gap::Part(format!("lines {}, {LEFT_OUT}", names.join(", ")))),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    #[test]
    fn only_a_warning_about_the_standard_library_is_harmless() {
        let sysroot =
            "Failed to read Cargo metadata with dependencies for sysroot of `/a`: no\nmore\n\nCaused by:\n x";
        assert_eq!(fault_in_status(sysroot), None);
        let both = format!("{sysroot}\n\nFailed to run build scripts of some packages.\n\nPlease refer to");
        assert_eq!(fault_in_status(&both).unwrap(), "Failed to run build scripts of some packages.");
        assert_eq!(fault_in_status("Something new").unwrap(), "Something new");
    }

    proptest! {
        #![proptest_config(seeded(200))]

        #[test]
        fn a_gap_is_whole_only_if_no_code_is_left(lines in prop::collection::vec(any::<(bool, bool)>(), 0..30)) {
            let text: String = lines.iter().map(|(is_code, _)| if *is_code { "f();\r\n" } else { " #if A\n" }).collect();
            let inactive = (0..lines.len()).filter(|at| lines[*at].1).map(|at| at..=at).chain([99..=usize::MAX]);
            let (has_skipped, has_checked) = (lines.contains(&(true, true)), lines.contains(&(true, false)));
            match inactive_gap(inactive.collect(), &text) {
                None => prop_assert!(!has_skipped),
                Some(Gap::Whole(_)) => prop_assert!(has_skipped && !has_checked),
                Some(Gap::Part(_)) => prop_assert!(has_skipped && has_checked),
            }
        }
    }
}
