//! Redaction's speed on source code, and on single lines made to be its worst cases.

use std::fs;
use std::hint::black_box;
use std::time::Instant;

use crate::measure::{race, report};
use wishcraft::features::safety::redaction::{Origin, Redactor, Stream};

const MB: usize = 1_000_000;

pub const PARTS: crate::Parts = &[("source", source), ("line", line)];

/// Megabytes a second, whole or in chunks of the size of a pipe.
fn speed(text: &str, is_streamed: bool) -> f64 {
    let home = tempfile::tempdir().unwrap();
    let mut redactor =
        Redactor::new([("DEPLOY_TOKEN".into(), "zq81hfk20dkq7".into())], home.path().join("key"));
    let started = Instant::now();
    if is_streamed {
        let mut stream = Stream::default();
        for chunk in text.as_bytes().chunks(64 << 10) {
            black_box(stream.push(chunk, &mut redactor));
        }
        black_box(stream.finish(&mut redactor));
    } else {
        black_box(redactor.redact(text, &Origin::default()));
    }
    (text.len() / MB) as f64 / started.elapsed().as_secs_f64()
}

fn source() {
    let files = ignore::Walk::new(concat!(env!("CARGO_MANIFEST_DIR"), "/src")).flatten();
    let code: String = files.filter_map(|file| fs::read_to_string(file.path()).ok()).collect();
    let code = code.repeat(30 * MB / code.len());
    let [whole, streamed] = race(5, |contestant| speed(&code, contestant == 1));
    let figure = format!("{whole:.0} MB/s, streamed {streamed:.0} MB/s");
    report("our own source code", figure, "300 MB/s", whole.min(streamed) >= 300.0);
}

fn line() {
    for unit in
        ["a", "f(x,{b:1});", "token=", "password:\"", "sk-", "a://b:", "-----BEGIN ", "PASSWORD=hunter2 "]
    {
        let [short, long] = [5, 50].map(|size| unit.repeat(size * MB / unit.len() + 1));
        let (short, whole, streamed) = (speed(&short, false), speed(&long, false), speed(&long, true));
        let figure = format!("{whole:.0} MB/s, streamed {streamed:.0}, at 5 MB {short:.0}");
        report(&format!("one 50 MB line of {unit:?}"), figure, "linear", whole.min(streamed) * 3.0 >= short);
    }
}
