//! Who may look, and who may answer. Every request passes through here.

use std::hint::black_box;
use std::net::IpAddr;
use std::sync::{Arc, Mutex};

use anyhow::{Result, anyhow};
use axum::Extension;
use axum::body::to_bytes;
use axum::extract::{Request, State};
use axum::http::header::{ACCEPT, ALLOW, HOST, ORIGIN, TRANSFER_ENCODING};
use axum::http::request::Parts;
use axum::http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Redirect, Response};
use hyper::body::Body;
use tokio::time::timeout_at;

use super::connection::Connection;
use super::reply::{HEADERS, Refusal, Reply};
use crate::base::runtime::lock;

const MOST_TICKETS: usize = 16;
const LONGEST_BODY: usize = 1 << 20;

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

    fn admit(&self, request: &Parts) -> Result<Right, Refusal> {
        let host = header(&request.headers, HOST).unwrap_or_default();
        if !is_loopback(&host) || request.uri.authority().is_some() {
            return Err(forbidden("the Host is not a loopback address"));
        }
        let origin = header(&request.headers, ORIGIN);
        if origin.is_some_and(|origin| origin.strip_prefix("http://") != Some(&host)) {
            return Err(forbidden("the request comes from another origin"));
        }
        let given = request.uri.path().split('/').nth(1).unwrap_or_default();
        let mut tickets = lock(&self.tickets);
        if is_same(given, &self.answering) {
            Ok(Right::Answer)
        } else if is_same(given, &self.looking) {
            Ok(Right::Look)
        } else if let Some(at) = tickets.iter().position(|ticket| is_same(given, ticket)) {
            tickets.remove(at);
            Ok(Right::Enter)
        } else {
            Err(forbidden("this link has expired"))
        }
    }
}

/// The middleware around every route.
pub async fn check(
    State(keys): State<Arc<Keys>>,
    Extension(connection): Extension<Connection>,
    request: Request,
    next: Next,
) -> Response {
    let is_browsing = header(request.headers(), ACCEPT).is_some_and(|kinds| kinds.contains("text/html"));
    let mut response = pass(&keys, &connection, request, next).await.into_response();
    if let Some(refusal) = response.extensions().get::<Refusal>().filter(|_| is_browsing) {
        response = refusal.to_page();
    }
    for (name, value) in HEADERS {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}

async fn pass(keys: &Keys, connection: &Connection, request: Request, next: Next) -> Reply {
    let (mut head, body) = request.into_parts();
    if head.headers.contains_key(TRANSFER_ENCODING) {
        return Err(Refusal::new(StatusCode::LENGTH_REQUIRED, "a body needs one Content-Length"));
    }
    if body.size_hint().lower() > LONGEST_BODY as u64 {
        return Err(Refusal::new(
            StatusCode::PAYLOAD_TOO_LARGE,
            "an answer or a message can be 1 MiB at most",
        ));
    }
    let Ok(Ok(body)) = timeout_at(connection.deadline, to_bytes(body, LONGEST_BODY)).await else {
        return Err(Refusal::unfinished());
    };
    match (keys.admit(&head)?, &head.method) {
        (Right::Enter, _) => Ok(Redirect::to(&format!("/{}/", keys.answering)).into_response()),
        (Right::Look, &Method::POST) => Err(forbidden("this link can look, but not answer or steer")),
        (right, &Method::GET | &Method::POST) => {
            head.extensions.insert(right);
            Ok(next.run(Request::from_parts(head, body.into())).await)
        }
        _ => {
            let refusal = Refusal::new(StatusCode::METHOD_NOT_ALLOWED, "only GET and POST are served");
            Ok(([(ALLOW, "GET, POST")], refusal).into_response())
        }
    }
}

fn forbidden(cause: &str) -> Refusal {
    Refusal::new(StatusCode::FORBIDDEN, cause)
}

/// All its values in one, so that a good one cannot cover for a bad one.
pub fn header(headers: &HeaderMap, name: HeaderName) -> Option<String> {
    let values = headers.get_all(name).iter().map(|value| String::from_utf8_lossy(value.as_bytes()));
    values.map(String::from).reduce(|all, next| format!("{all}, {next}"))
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
            let headers = headers.lines().filter_map(|line| line.split_once(": "));
            let request = headers.fold(Request::get(format!("/{token}/")), |request, (name, value)| {
                request.header(name, value)
            });
            keys.admit(&request.body(()).unwrap().into_parts().0).ok()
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
