//! As much of HTTP as the inspector needs: one request to a connection.

use std::fmt::Write as _;
use std::fs::File;
use std::io::{self, Read, Write};
use std::net::TcpStream;
use std::time::Instant;

use percent_encoding::percent_decode_str;
use serde_json::{Value, json};

use crate::base::text::excerpt;

const REFUSAL: &str = include_str!("refusal.html");
const LONGEST_HEAD: usize = 64 << 10;
const LONGEST_BODY: usize = 1 << 20;

/// For everything but the page: even a browser that is sent straight there runs nothing.
const INERT: &str = "default-src 'none'; frame-ancestors 'none'; sandbox";
pub const TEXT: &str = "text/plain; charset=utf-8";

#[derive(Debug, PartialEq)]
pub struct Request {
    pub method: String,
    /// Decoded, from the token on. A `/` at the end leaves an empty one.
    pub path: Vec<String>,
    query: Vec<(String, String)>,
    headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

/// A client whose reads all share one deadline, so that a trickle cannot hold a thread.
pub struct Hurried<'c>(pub &'c TcpStream, pub Instant);

impl Read for Hurried<'_> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        // No time left is an error here.
        self.0.set_read_timeout(Some(self.1.saturating_duration_since(Instant::now())))?;
        self.0.read(into)
    }
}

fn decoded(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into()
}

impl Request {
    pub fn read(mut client: impl Read) -> Result<Self, Reply> {
        let unfinished = || Reply::refusal(408, "the request was not finished");
        let mut received = Vec::new();
        let mut request = loop {
            let mut headers = [httparse::EMPTY_HEADER; 100];
            let mut head = httparse::Request::new(&mut headers);
            match head.parse(&received).map_err(|error| Reply::refusal(400, error))? {
                httparse::Status::Complete(length) => break Self::of(&head, &received[length..]),
                _ if received.len() > LONGEST_HEAD => {
                    return Err(Reply::refusal(431, "the head is over 64 KiB"));
                }
                _ => {}
            }
            let mut more = [0; 8192];
            let read = client.read(&mut more).ok().filter(|&read| read > 0).ok_or_else(unfinished)?;
            received.extend(&more[..read]);
        };
        let length = request.header("content-length").unwrap_or("0").parse::<usize>().ok();
        let length = match length.filter(|_| request.header("transfer-encoding").is_none()) {
            None => return Err(Reply::refusal(411, "a body needs one Content-Length")),
            Some(length) if length > LONGEST_BODY => {
                return Err(Reply::refusal(413, "an answer or a message can be 1 MiB at most"));
            }
            Some(length) => length,
        };
        let had = request.body.len().min(length);
        request.body.resize(length, 0);
        client.read_exact(&mut request.body[had..]).map_err(|_| unfinished())?;
        Ok(request)
    }

    fn of(head: &httparse::Request, body: &[u8]) -> Self {
        let target = head.path.unwrap_or_default();
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        let pair = |pair: &str| {
            let (name, value) = pair.split_once('=').unwrap_or((pair, ""));
            (decoded(name), decoded(&value.replace('+', " ")))
        };
        let mut headers: Vec<(String, String)> = Vec::new();
        for header in head.headers.iter() {
            let (name, value) = (header.name.to_ascii_lowercase(), String::from_utf8_lossy(header.value));
            match headers.iter_mut().find(|(known, _)| *known == name) {
                Some((_, first)) => *first += &format!(", {value}"),
                None => headers.push((name, value.trim().into())),
            }
        }
        Self {
            method: head.method.unwrap_or_default().into(),
            path: path.split('/').skip(1).map(decoded).collect(),
            query: query.split('&').map(pair).collect(),
            headers,
            body: body.into(),
        }
    }

    pub fn header(&self, lowercase: &str) -> Option<&str> {
        self.headers.iter().find(|(name, _)| name == lowercase).map(|(_, value)| value.as_str())
    }

    /// An empty one is not given.
    pub fn parameter(&self, wanted: &str) -> Option<&str> {
        self.query
            .iter()
            .find(|(name, value)| name == wanted && !value.is_empty())
            .map(|(_, value)| value.as_str())
    }

    pub fn number(&self, name: &str) -> Result<Option<usize>, Reply> {
        let parsed = self.parameter(name).map(str::parse).transpose();
        parsed.map_err(|_| Reply::refusal(400, format_args!("`{name}` is not a whole number")))
    }
}

pub enum Body {
    Bytes(Vec<u8>),
    /// So many of its first bytes.
    File(File, u64),
    /// It lasts as long as the connection.
    Open,
}

pub struct Reply {
    status: u16,
    headers: Vec<(&'static str, String)>,
    body: Body,
    /// Why it is a refusal.
    cause: Option<String>,
}

impl Reply {
    pub fn new(status: u16, content_type: &str, body: Body) -> Self {
        let headers = [
            ("Content-Type", content_type),
            ("Content-Security-Policy", INERT),
            ("X-Content-Type-Options", "nosniff"),
            ("Referrer-Policy", "no-referrer"),
            ("Cross-Origin-Resource-Policy", "same-origin"),
            ("Cross-Origin-Opener-Policy", "same-origin"),
            ("Cache-Control", "no-store"),
            ("Connection", "close"),
        ];
        Self { status, headers: headers.map(|(name, value)| (name, value.into())).into(), body, cause: None }
    }

    pub fn json(value: &Value) -> Self {
        Self::new(200, "application/json", Body::Bytes(format!("{value}\n").into()))
    }

    pub fn refusal(status: u16, cause: impl std::fmt::Display) -> Self {
        let cause = excerpt(&format!("{cause:#}"));
        Self { status, cause: Some(cause.clone()), ..Self::json(&json!({ "error": cause })) }
    }

    /// A browser that was sent to the address gets a refusal as a page.
    pub fn suited_to(self, request: &Request) -> Self {
        let is_browsing = request.header("accept").is_some_and(|kinds| kinds.contains("text/html"));
        let Some(cause) = self.cause.as_ref().filter(|_| is_browsing) else { return self };
        let page = REFUSAL.replace("CAUSE", &cause.replace('&', "&amp;").replace('<', "&lt;"));
        Self::new(self.status, "text/html; charset=utf-8", Body::Bytes(page.into()))
            .with("Content-Security-Policy", format!("style-src 'unsafe-inline'; {INERT}"))
    }

    /// `value` must have no line break.
    pub fn with(mut self, name: &'static str, value: impl Into<String>) -> Self {
        self.headers.retain(|(known, _)| *known != name);
        self.headers.push((name, value.into()));
        self
    }

    pub fn send(self, mut client: impl Write) -> io::Result<()> {
        let mut head =
            format!("HTTP/1.1 {} {}\r\n", self.status, if self.status < 400 { "OK" } else { "Refused" });
        let length = match &self.body {
            Body::Bytes(bytes) => Some(bytes.len() as u64),
            Body::File(_, length) => Some(*length),
            Body::Open => None,
        };
        for (name, value) in
            self.headers.into_iter().chain(length.map(|length| ("Content-Length", length.to_string())))
        {
            let _ = write!(head, "{name}: {value}\r\n");
        }
        client.write_all((head + "\r\n").as_bytes())?;
        match self.body {
            Body::Bytes(bytes) => client.write_all(&bytes),
            Body::File(file, length) => io::copy(&mut file.take(length), &mut client).map(drop),
            Body::Open => Ok(()),
        }
    }
}

impl From<anyhow::Error> for Reply {
    fn from(error: anyhow::Error) -> Self {
        Self::refusal(422, error)
    }
}

#[cfg(test)]
mod tests {
    use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    #[test]
    fn what_is_too_long_or_unfinished_is_refused() {
        let status = |sent: &str| Request::read(sent.as_bytes()).err().map(|reply| reply.status);
        assert_eq!(status("POST / HTTP/1.1\r\nContent-Length: 1048577\r\n\r\n"), Some(413));
        assert_eq!(status("POST / HTTP/1.1\r\nContent-Length: 2\r\n\r\na"), Some(408));
        assert_eq!(status("POST / HTTP/1.1\r\nContent-Length: 1\r\nContent-Length: 2\r\n\r\nab"), Some(411));
        assert_eq!(status("POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n"), Some(411));
        assert_eq!(status(&format!("GET /{} HTTP/1.1\r\n\r\n", "a".repeat(80_000))), Some(431));
    }

    proptest! {
        #![proptest_config(seeded(200))]

        #[test]
        fn a_request_is_read_wherever_it_is_cut_and_damage_is_no_panic(
            text in "\\PC{1,12}",
            body in prop::collection::vec(any::<u8>(), 0..40),
            at in any::<prop::sample::Index>(),
            damage: u8,
        ) {
            let escaped = utf8_percent_encode(&text, NON_ALPHANUMERIC);
            let head = format!("POST /t/{escaped}?a=&b={escaped} HTTP/1.1\r\ncontent-LENGTH:  {} \r\n\r\n", body.len());
            let mut sent = [head.as_bytes(), &body].concat();
            let (first, rest) = sent.split_at(at.index(sent.len()));
            let request = Request::read(first.chain(rest)).ok().unwrap();
            prop_assert_eq!((request.parameter("a"), request.parameter("b")), (None, Some(&*text)));
            prop_assert_eq!((request.path, request.body), (vec!["t".into(), text], body));
            *at.get_mut(&mut sent) = damage;
            let _ = Request::read(&sent[..]);
        }
    }
}
