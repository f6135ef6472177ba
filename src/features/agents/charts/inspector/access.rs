//! Who may look, and who may answer.

use std::hint::black_box;
use std::net::IpAddr;
use std::sync::Mutex;

use anyhow::{Result, anyhow};

use super::http::{Reply, Request};
use crate::base::runtime::lock;

const MOST_TICKETS: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Right {
    Look,
    Answer,
    /// To be told the answering token, this once.
    Enter,
}

pub struct Keys {
    pub looking: String,
    pub answering: String,
    tickets: Mutex<Vec<String>>,
}

fn token() -> Result<String> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).map_err(|error| anyhow!("the system gave no randomness: {error}"))?;
    Ok(format!("{:032x}", u128::from_le_bytes(bytes)))
}

/// How long it takes says nothing of where they differ.
fn is_same(given: &str, token: &str) -> bool {
    given.len() == token.len()
        && given.bytes().zip(token.bytes()).fold(0, |sum, (a, b)| black_box(sum | (a ^ b))) == 0
}

impl Keys {
    pub fn new() -> Result<Self> {
        Ok(Self { looking: token()?, answering: token()?, tickets: Mutex::default() })
    }

    pub fn ticket(&self) -> Result<String> {
        let (ticket, mut tickets) = (token()?, lock(&self.tickets));
        tickets.truncate(MOST_TICKETS - 1);
        tickets.insert(0, ticket.clone());
        Ok(ticket)
    }

    pub fn admit(&self, request: &Request) -> Result<Right, Reply> {
        let host = request.header("host").unwrap_or_default();
        if !is_loopback(host) {
            return Err(Reply::refusal(403, "the Host is not a loopback address"));
        }
        if request.header("origin").is_some_and(|origin| origin.strip_prefix("http://") != Some(host)) {
            return Err(Reply::refusal(403, "the request comes from another origin"));
        }
        let given = request.path.first().map_or("", String::as_str);
        let mut tickets = lock(&self.tickets);
        if is_same(given, &self.answering) {
            Ok(Right::Answer)
        } else if is_same(given, &self.looking) {
            Ok(Right::Look)
        } else if let Some(at) = tickets.iter().position(|ticket| is_same(given, ticket)) {
            tickets.remove(at);
            Ok(Right::Enter)
        } else {
            Err(Reply::refusal(403, "this link has expired"))
        }
    }
}

/// A name that DNS decides could be a stranger's page. The port is free, since a tunnel may change it.
fn is_loopback(host: &str) -> bool {
    let has_port = |(_, port): &(&str, &str)| port.bytes().all(|byte| byte.is_ascii_digit());
    let name = host.rsplit_once(':').filter(has_port).map_or(host, |(name, _)| name);
    name.eq_ignore_ascii_case("localhost")
        || name.trim_matches(['[', ']']).parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_gives_its_own_right_and_only_on_loopback() {
        let keys = Keys::new().unwrap();
        let admit = |token: &str, headers: &str| {
            let sent = format!("GET /{token}/ HTTP/1.1\r\n{headers}\r\n\r\n");
            keys.admit(&Request::read(sent.as_bytes()).ok()?).ok()
        };
        assert_eq!(admit(&keys.looking, "Host: [::1]"), Some(Right::Look));
        assert_eq!(
            admit(&keys.answering, "HOST: localhost:9\r\nOrigin: http://localhost:9"),
            Some(Right::Answer)
        );
        let ticket = keys.ticket().unwrap();
        for headers in [
            "Host: localhost.test",
            "Host: 127.0.0.1.test:9",
            "Host: localhost:9@a.test",
            "Accept: */*",
            "Host: localhost\r\nHost: a.test",
            "Host: localhost:9\r\nOrigin: http://localhost:8",
            "Host: localhost:9\r\nOrigin: null",
        ] {
            assert_eq!(admit(&ticket, headers), None, "{headers}");
        }
        assert_eq!(admit(&ticket, "Host: 127.0.0.1:9"), Some(Right::Enter));
        for token in [&ticket, "", &keys.answering[..31]] {
            assert_eq!(admit(token, "Host: 127.0.0.1:9"), None);
        }
    }
}
