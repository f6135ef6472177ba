//! `wishcraft ctl redact`: stdin to stdout. Bytes that are not UTF-8 pass through.

use std::io::{self, ErrorKind, Read, Write};

use anyhow::Result;

use super::{Redactor, Stream, environment};

pub fn filter() -> Result<()> {
    match copy(io::stdin().lock(), io::stdout().lock(), &mut Redactor::untagged(environment())) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

fn copy(mut input: impl Read, mut output: impl Write, redactor: &mut Redactor) -> io::Result<()> {
    let (mut stream, mut buffer) = (Stream::default(), vec![0; 64 << 10]);
    loop {
        let length = match input.read(&mut buffer) {
            Err(error) if error.kind() == ErrorKind::Interrupted => continue,
            result => result?,
        };
        let safe =
            if length == 0 { stream.finish(redactor) } else { stream.push(&buffer[..length], redactor) };
        output.write_all(&safe)?;
        output.flush()?;
        if length == 0 {
            return Ok(());
        }
    }
}
