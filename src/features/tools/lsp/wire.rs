//! The protocol's framing and file URIs.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use ls_types::Uri;
use serde_json::Value;
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt};

use crate::base::{paths, runtime};

const LONGEST_HEADER: u64 = 8 << 10;
const LARGEST_MESSAGE: u64 = 64 << 20;
/// A larger message would hold up the runtime's other tasks.
const LARGEST_PARSED_INLINE: u64 = 64 << 10;

pub fn uri(path: &Path) -> Uri {
    paths::to_url(path).parse().expect("all that a URI cannot hold is escaped")
}

pub fn frame(mut message: Value) -> Vec<u8> {
    message["jsonrpc"] = "2.0".into();
    let body = message.to_string();
    format!("Content-Length: {}\r\n\r\n{body}", body.len()).into_bytes()
}

/// `None` at the end of the stream. Lines that a wrapper script prints between messages are passed over.
pub async fn read(stream: &mut (impl AsyncBufRead + Unpin)) -> Result<Option<Value>> {
    let (mut length, mut line) = (None, Vec::new());
    let length = loop {
        line.clear();
        if stream.take(LONGEST_HEADER).read_until(b'\n', &mut line).await? == 0 {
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
    stream.take(length).read_to_end(&mut body).await?;
    let parse = move || serde_json::from_str(&String::from_utf8_lossy(&body));
    let message =
        if length <= LARGEST_PARSED_INLINE { parse() } else { runtime::spawn_blocking(parse).await? };
    message.context("sent a message that is not JSON")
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
            let mut stream = tokio::io::BufReader::with_capacity(buffer, &bytes[..]);
            for (_, text) in &parts {
                prop_assert_eq!(&runtime::block_on(read(&mut stream)).unwrap().unwrap()["text"], text);
            }
            prop_assert!(runtime::block_on(read(&mut stream)).unwrap().is_none());
        }

        #[test]
        fn any_path_survives_as_a_uri(names in prop::collection::vec("x[ -.0-~\té]{0,6}", 1..4)) {
            let path = Path::new("/").join(names.join("/"));
            prop_assert_eq!(paths::from_url(uri(&path).as_str()), Some(path));
        }
    }

    #[test]
    fn a_bad_frame_is_an_error() {
        for bad in
            ["Content-Length: x\r\n\r\n", "Content-Length: 9999999999\r\n\r\n", "Content-Length: 5\r\n\r\n{"]
        {
            assert!(runtime::block_on(read(&mut bad.as_bytes())).is_err(), "{bad}");
        }
    }
}
