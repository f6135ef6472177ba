//! Redaction's stream, on any output around a known secret.

use wishcraft::features::safety::redaction::{Redactor, Stream};

use super::pieces;

const SECRET: &str = "zq81hfk20dkq7Xw4";

pub fn check(data: &[u8]) {
    let text = String::from_utf8_lossy(data);
    let (shown, is_masked) = stream(&text);
    assert!(is_masked || shown == text, "text without a secret was changed");

    let (before, after) = text.split_at(text.floor_char_boundary(text.len() / 2));
    let (shown, is_masked) = stream(&format!("{before} {SECRET} {after}"));
    let is_leaked = |part: &str| shown.contains(part) && !text.contains(part);
    assert!(is_masked && !is_leaked(&SECRET[4..12]), "the secret was shown: {shown:?}");
}

/// What is shown, and whether any secret was masked.
fn stream(text: &str) -> (String, bool) {
    let mut redactor = Redactor::untagged([("DEPLOY_TOKEN".into(), SECRET.into())]);
    let (mut stream, mut shown) = (Stream::default(), Vec::new());
    for piece in pieces(text.as_bytes()) {
        shown.extend(stream.push(piece, &mut redactor));
    }
    shown.extend(stream.finish(&mut redactor));
    (String::from_utf8_lossy(&shown).into(), stream.has_masked())
}
