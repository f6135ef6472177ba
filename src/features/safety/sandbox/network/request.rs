//! What a client asks of the proxy, in HTTP or in SOCKS5, and the answers that it understands.

use std::io;
use std::net::IpAddr;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

use super::domain::{Host, Target};
use crate::base::text::head;

const LONGEST_HEAD: usize = 64 * 1024;
const SOCKS: u8 = 5;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Protocol {
    /// `CONNECT`.
    Tunnel,
    Http,
    Socks,
    /// The port says where it leads.
    Raw,
}

#[derive(Debug, PartialEq)]
pub struct Request {
    pub protocol: Protocol,
    /// Or what is wrong with the host that was named.
    pub target: Result<Target, String>,
    /// What the server is sent first.
    pub opening: Vec<u8>,
}

async fn bytes<const N: usize>(client: &mut (impl AsyncRead + Unpin)) -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    client.read_exact(&mut bytes).await.map(|_| bytes)
}

/// A field that starts with its length.
async fn counted(client: &mut (impl AsyncRead + Unpin)) -> io::Result<Vec<u8>> {
    let mut field = vec![0; client.read_u8().await?.into()];
    client.read_exact(&mut field).await.map(|_| field)
}

fn malformed(text: &str, cause: &str) -> String {
    format!("{:?} is not a host: {cause}", head(text, 100))
}

impl Request {
    pub async fn read(client: &mut (impl AsyncRead + AsyncWrite + Unpin)) -> io::Result<Self> {
        match bytes(client).await? {
            [SOCKS] => Self::socks(client).await,
            [first] => Self::http(client, vec![first]).await,
        }
    }

    async fn socks(client: &mut (impl AsyncRead + AsyncWrite + Unpin)) -> io::Result<Self> {
        counted(client).await?;
        client.write_all(&[SOCKS, 0]).await?;
        let host = match bytes(client).await? {
            [SOCKS, 1, _, 1] => Ok(IpAddr::from(bytes::<4>(client).await?).into()),
            [SOCKS, 1, _, 4] => Ok(IpAddr::from(bytes::<16>(client).await?).into()),
            [SOCKS, 1, _, 3] => {
                let name = String::from_utf8_lossy(&counted(client).await?).into_owned();
                name.parse::<Host>().map_err(|cause| malformed(&name, &cause))
            }
            _ => return Err(io::ErrorKind::Unsupported.into()),
        };
        let port = client.read_u16().await?;
        Ok(Self {
            protocol: Protocol::Socks,
            target: host.map(|host| Target { host, port }),
            opening: Vec::new(),
        })
    }

    async fn http(client: &mut (impl AsyncRead + Unpin), mut received: Vec<u8>) -> io::Result<Self> {
        loop {
            let mut headers = [httparse::EMPTY_HEADER; 200];
            let mut head = httparse::Request::new(&mut headers);
            if let httparse::Status::Complete(length) = head.parse(&received).map_err(io::Error::other)? {
                let mut request = Self::of_head(&head);
                request.opening.extend(&received[length..]);
                return Ok(request);
            }
            if received.len() > LONGEST_HEAD || client.take(8192).read_buf(&mut received).await? == 0 {
                return Err(io::ErrorKind::InvalidData.into());
            }
        }
    }

    fn of_head(head: &httparse::Request) -> Self {
        let (method, url) = (head.method.unwrap_or_default(), head.path.unwrap_or_default());
        let parse =
            |authority, port| Target::parse(authority, port).map_err(|cause| malformed(authority, &cause));
        if method == "CONNECT" {
            return Self { protocol: Protocol::Tunnel, target: parse(url, 443), opening: Vec::new() };
        }
        let Some((_, rest)) = url.split_once("://").filter(|(scheme, _)| scheme.eq_ignore_ascii_case("http"))
        else {
            let target = Err("a request needs an http:// address, or else CONNECT".into());
            return Self { protocol: Protocol::Http, target, opening: Vec::new() };
        };
        let (authority, path) = rest.split_at(rest.find(['/', '?', '#']).unwrap_or(rest.len()));
        let authority = authority.rsplit('@').next().unwrap_or_default();
        let is_upgrade = head.headers.iter().any(|header| header.name.eq_ignore_ascii_case("upgrade"));
        // The host that was judged is the one that is named. The client's next request may be for another, so
        // it must come on a new connection.
        let mut opening = format!(
            "{method} /{} HTTP/1.{}\r\nHost: {authority}\r\nConnection: {}\r\n",
            path.strip_prefix('/').unwrap_or(path),
            head.version.unwrap_or(1),
            if is_upgrade { "Upgrade" } else { "close" },
        )
        .into_bytes();
        let ours = ["host", "connection", "keep-alive", "proxy-connection", "proxy-authorization"];
        for header in head
            .headers
            .iter()
            .filter(|header| !ours.iter().any(|name| header.name.eq_ignore_ascii_case(name)))
        {
            opening.extend([header.name.as_bytes(), b": ", header.value, b"\r\n"].concat());
        }
        opening.extend(b"\r\n");
        Self { protocol: Protocol::Http, target: parse(authority, 80), opening }
    }
}

impl Protocol {
    pub fn accepted(self) -> &'static [u8] {
        match self {
            Self::Tunnel => b"HTTP/1.1 200 Connection established\r\n\r\n",
            Self::Socks => &[SOCKS, 0, 0, 1, 0, 0, 0, 0, 0, 0],
            Self::Http | Self::Raw => b"",
        }
    }

    pub fn failed(self, is_refused: bool, reason: &str) -> Vec<u8> {
        let (status, code) =
            if is_refused { ("403 Refused by the sandbox", 2) } else { ("502 Bad Gateway", 4) };
        match self {
            Self::Tunnel | Self::Http => format!(
                "HTTP/1.1 {status}\r\nContent-Type: text/plain\r\nContent-Length: {}\r\nConnection: close\r\n\r\n{reason}\n",
                reason.len() + 1
            )
            .into_bytes(),
            Self::Socks => vec![SOCKS, code, 0, 1, 0, 0, 0, 0, 0, 0],
            Self::Raw => Vec::new(),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::base::runtime::block_on;
    use crate::testing::seeded;

    fn read(sent: &[u8]) -> io::Result<Request> {
        block_on(Request::read(&mut tokio::io::join(sent, tokio::io::sink())))
    }

    #[test]
    fn the_server_is_told_the_host_that_was_judged() {
        let request = read(b"POST http://b.test:x@a.test?q HTTP/1.1\r\nhost: c.test\r\nProxy-Authorization: x\r\nA: 1\r\n\r\nbody").unwrap();
        assert_eq!(request.target, Target::parse("a.test", 80));
        assert_eq!(
            request.opening,
            b"POST /?q HTTP/1.1\r\nHost: a.test\r\nConnection: close\r\nA: 1\r\n\r\nbody"
        );
        assert_eq!(
            read(b"\x05\x01\x00\x05\x01\x00\x03\x07A.test.\x00\x16").unwrap().target,
            Target::parse("a.test", 22)
        );
        assert!(read(b"GET / HTTP/1.1\r\nHost: a.test\r\n\r\n").unwrap().target.is_err());
    }

    #[test]
    fn a_head_that_never_ends_is_refused() {
        let endless = b"GET http://a.test/".chain(tokio::io::repeat(b'a'));
        let read = block_on(Request::read(&mut tokio::io::join(endless, tokio::io::sink())));
        assert_eq!(read.unwrap_err().kind(), io::ErrorKind::InvalidData);
    }

    proptest! {
        #![proptest_config(seeded(300))]

        #[test]
        fn a_damaged_request_names_a_clean_host_or_none(
            sample in prop::sample::select(vec![&b"CONNECT a.test:443 HTTP/1.1\r\n\r\n"[..], b"GET http://a.test/x HTTP/1.0\r\nA: b\r\n\r\n", b"\x05\x01\x00\x05\x01\x00\x03\x06a.test\x00\x50"]),
            damage in prop::collection::vec((any::<prop::sample::Index>(), any::<u8>()), 0..3),
        ) {
            let mut sent = sample.to_vec();
            damage.iter().for_each(|(at, byte)| *at.get_mut(&mut sent) = *byte);
            if let Ok(Request { target: Ok(target), .. }) = read(&sent) {
                prop_assert_eq!(Target::parse(&target.entry(), target.port), Ok(target));
            }
        }
    }
}
