//! Redaction's stream, on any output around a known secret.

use wishcraft::features::safety::guardrails::redact::{Redactor, Stream};

use super::pieces;

const SECRET: &str = "zq81hfk20dkq7Xw4";

pub fn check(data: &[u8]) {
    let text = String::from_utf8_lossy(data);
    let (shown, masks) = stream(&text);
    assert!(masks > 0 || shown == text, "text without a secret was changed");

    let (before, after) = text.split_at(text.floor_char_boundary(text.len() / 2));
    let (shown, masks) = stream(&format!("{before} {SECRET} {after}"));
    let is_leaked = |part: &str| shown.contains(part) && !text.contains(part);
    assert!(masks > 0 && !is_leaked(&SECRET[4..12]), "the secret was shown: {shown:?}");
}

/// What is shown, and how many secrets were masked.
fn stream(text: &str) -> (String, u64) {
    let mut redactor = Redactor::untagged([("DEPLOY_TOKEN".into(), SECRET.into())]);
    let (mut stream, mut shown, mut rest) = (Stream::default(), String::new(), text);
    for piece in pieces(text.as_bytes()) {
        let chunk;
        (chunk, rest) = rest.split_at(rest.ceil_char_boundary(piece.len()));
        shown += &stream.push(chunk, &mut redactor);
    }
    shown += &stream.finish(&mut redactor);
    (shown, redactor.count())
}
