//! The protocol's framing.

use std::io::{BufRead, Read};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

const LONGEST_HEADER: u64 = 8 << 10;
const LARGEST_MESSAGE: u64 = 64 << 20;

pub fn frame(mut message: Value) -> Vec<u8> {
    message["jsonrpc"] = "2.0".into();
    let body = message.to_string();
    format!("Content-Length: {}\r\n\r\n{body}", body.len()).into_bytes()
}

/// `None` at the end of the stream. Lines that a wrapper script prints between messages are passed over.
pub fn read(stream: &mut impl BufRead) -> Result<Option<Value>> {
    let (mut length, mut line) = (None, Vec::new());
    let length = loop {
        line.clear();
        if stream.take(LONGEST_HEADER).read_until(b'\n', &mut line)? == 0 {
            return Ok(None);
        }
        let header = String::from_utf8_lossy(&line).to_ascii_lowercase();
        match (header.split_once("content-length:"), length) {
            (Some((_, value)), _) => {
                length = Some(value.trim().parse().context("sent a bad Content-Length")?)
            }
            (None, Some(length)) if header.trim().is_empty() => break length,
            _ => {}
        }
    };
    ensure!(length <= LARGEST_MESSAGE, "sent a message of more than {} MiB", LARGEST_MESSAGE >> 20);
    let mut body = Vec::new();
    stream.take(length).read_to_end(&mut body)?;
    serde_json::from_str(&String::from_utf8_lossy(&body)).context("sent a message that is not JSON")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;
    use crate::testing::seeded;

    proptest! {
        #![proptest_config(seeded(200))]

        #[test]
        fn messages_survive_noise_and_any_buffering(
            parts in prop::collection::vec(("[a-z \r\n]{0,20}", "(?s).{0,30}"), 0..5),
            buffer in 1..64usize,
        ) {
            let framed = |(noise, text): &(String, String)| [noise.as_bytes(), &frame(json!({ "text": text }))].concat();
            let bytes: Vec<u8> = parts.iter().flat_map(framed).collect();
            let mut stream = std::io::BufReader::with_capacity(buffer, &bytes[..]);
            for (_, text) in &parts {
                prop_assert_eq!(&read(&mut stream).unwrap().unwrap()["text"], text);
            }
            prop_assert!(read(&mut stream).unwrap().is_none());
        }
    }

    #[test]
    fn a_bad_frame_is_an_error() {
        for bad in
            ["Content-Length: x\r\n\r\n", "Content-Length: 9999999999\r\n\r\n", "Content-Length: 5\r\n\r\n{"]
        {
            assert!(read(&mut bad.as_bytes()).is_err(), "{bad}");
        }
    }
}
