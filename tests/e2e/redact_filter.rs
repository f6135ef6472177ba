//! `wishcraft ctl redact`.

use std::io::{Read, Write};
use std::process::Stdio;

use crate::support::world::{WISHCRAFT, World};

#[test]
fn the_filter_masks_as_it_reads_and_passes_other_bytes_through() {
    let mut world = World::new();
    world.env("DEPLOY_TOKEN", "tr0ub4dor");
    let mut command = world.command(WISHCRAFT, &["ctl", "redact"]);
    let mut filter = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let (mut input, mut output) = (filter.stdin.take().unwrap(), filter.stdout.take().unwrap());

    input.write_all(b"\xff password: hunter2\nusing tr0u").unwrap();
    let mut first = *b"\xff password: #######\nusing ";
    let expected = first;
    output.read_exact(&mut first).unwrap();
    assert_eq!(first, expected);

    input.write_all(b"b4dor").unwrap();
    drop(input);
    assert_eq!(std::io::read_to_string(output).unwrap(), "#########");
    assert!(filter.wait().unwrap().success());
}
