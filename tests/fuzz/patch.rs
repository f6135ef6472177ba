//! `patch`, on any file and edit. The input is the file, the old text, the new text and an anchor, with NULs between.

use wishcraft::features::tools::patch::{Edit, rewrite};

const BOM: &str = "\u{feff}";

pub fn check(data: &[u8]) {
    let mut fields = data.split(|byte| *byte == 0);
    let file = fields.next().unwrap_or_default();
    let mut next = || fields.next().map(|field| String::from_utf8_lossy(field).into_owned());
    let edit =
        Edit { old_str: next().unwrap_or_default(), new_str: next().unwrap_or_default(), anchor: next() };

    let mut saved = None;
    let result = rewrite("file", file, std::slice::from_ref(&edit), &|| Ok(()), |pieces| {
        saved = Some(pieces.concat());
        Ok(())
    });
    assert_eq!(result.is_ok(), saved.is_some(), "a refused edit was saved, or an accepted one was not");
    assert_ne!(saved.as_deref(), Some(file), "an edit that changes nothing was accepted");

    let Ok(text) = str::from_utf8(file) else { return };
    let saved = saved.map(|saved| String::from_utf8(saved).expect("UTF-8 stays UTF-8"));
    assert!(
        saved.as_ref().is_none_or(|saved| saved.starts_with(BOM) || !text.starts_with(BOM)),
        "the BOM was lost"
    );

    // With no anchor, line ending or BOM to interpret, a text that occurs once is simply replaced.
    let Edit { old_str, new_str, anchor } = &edit;
    let is_plain =
        anchor.is_none() && [text, old_str, new_str].iter().all(|each| !each.contains(['\r', '\u{feff}']));
    let is_unique =
        !old_str.is_empty() && text.contains(old_str) && text.find(old_str) == text.rfind(old_str);
    if is_plain && is_unique && old_str != new_str {
        assert_eq!(saved, Some(text.replacen(old_str, new_str, 1)));
    }
}
