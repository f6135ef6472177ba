//! The limits on connections, which `axum::serve` cannot set. A connection carries one request.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::http::{Request, StatusCode};
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncReadExt, AsyncWriteExt, DuplexStream};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, timeout};

use super::reply::Refusal;
use crate::base::runtime::CancellationToken;

const MOST_CONNECTIONS: usize = 64;
const LONGEST_HEAD: usize = 64 << 10;
/// For a whole request to arrive, and for each write of its answer.
const TIMEOUT: Duration = Duration::from_secs(if cfg!(test) { 1 } else { 10 });

/// In each request's extensions.
#[derive(Clone)]
pub struct Connection {
    /// For the body.
    pub deadline: Instant,
    /// Cancelled when the client has closed its side.
    pub closed: CancellationToken,
}

/// Dropping it closes every connection.
pub async fn accept(listener: std::net::TcpListener, router: Router) -> io::Result<()> {
    let (listener, slots) = (TcpListener::from_std(listener)?, Arc::new(Semaphore::new(MOST_CONNECTIONS)));
    let mut connections = JoinSet::new();
    loop {
        let Ok((mut client, _)) = listener.accept().await else {
            // Out of descriptors, most likely, and the listener stays readable.
            sleep(Duration::from_millis(200)).await;
            continue;
        };
        while connections.try_join_next().is_some() {}
        let (slot, router) = (slots.clone().try_acquire_owned(), router.clone());
        connections.spawn(async move {
            let refusal = match &slot {
                Ok(_) => relay(&mut client, router).await.err()?,
                Err(_) => Refusal::new(StatusCode::SERVICE_UNAVAILABLE, "too many connections"),
            };
            timeout(TIMEOUT, client.write_all(refusal.to_http().as_bytes())).await.ok()
        });
    }
}

/// hyper has no timeout for writes, and cannot tell a stream that its client has gone while it still answers
/// one that has only stopped sending. So it talks to a pipe, and both are done here.
async fn relay(client: &mut TcpStream, router: Router) -> Result<(), Refusal> {
    let connection = Connection { deadline: Instant::now() + TIMEOUT, closed: CancellationToken::new() };
    let _ = client.set_nodelay(true);
    let (ours, hypers) = tokio::io::duplex(LONGEST_HEAD);
    let ((mut from_client, mut to_client), (mut answer, mut request)) =
        (client.split(), tokio::io::split(ours));
    let receive = async {
        let _ = tokio::io::copy(&mut from_client, &mut request).await;
        let _ = request.shutdown().await;
        connection.closed.cancel();
        std::future::pending().await
    };
    let send = async {
        let mut piece = Vec::with_capacity(LONGEST_HEAD);
        while answer.read_buf(&mut piece).await.is_ok_and(|length| length > 0)
            && let Ok(Ok(())) = timeout(TIMEOUT, to_client.write_all(&piece)).await
        {
            piece.clear();
        }
        Ok(())
    };
    tokio::select! {
        // In this order, hyper's own refusal, which gives no cause, stays in the pipe.
        biased;
        Err(refusal) = serve(hypers, router, &connection) => Err(refusal),
        sent = send => sent,
        never = receive => never,
    }
}

/// Fails if no request could be read.
async fn serve(pipe: DuplexStream, router: Router, connection: &Connection) -> Result<(), Refusal> {
    let router = TowerToHyperService::new(router);
    let service = service_fn(|mut request: Request<_>| {
        request.extensions_mut().insert(connection.clone());
        router.call(request)
    });
    let mut http = http1::Builder::new();
    http.keep_alive(false).half_close(true).title_case_headers(true).max_header_size(LONGEST_HEAD);
    http.timer(TokioTimer::new()).header_read_timeout(TIMEOUT);
    match http.serve_connection(TokioIo::new(pipe), service).await {
        Err(error) if error.is_parse_too_large() => {
            Err(Refusal::new(StatusCode::REQUEST_HEADER_FIELDS_TOO_LARGE, "the head is over 64 KiB"))
        }
        Err(error) if error.is_parse() => Err(Refusal::new(StatusCode::BAD_REQUEST, error)),
        Err(error) if error.is_timeout() || error.is_incomplete_message() => Err(Refusal::unfinished()),
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use std::io::{Read, Write};
    use std::net::{Shutdown, TcpListener, TcpStream};
    use std::sync::{LazyLock, mpsc};

    use axum::body::{Body, Bytes};
    use axum::extract::{Path, Query};
    use axum::{middleware, routing};
    use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
    use proptest::prelude::*;

    use super::super::access::{self, Keys};
    use super::super::api::Parameters;
    use super::*;
    use crate::base::runtime;
    use crate::testing::seeded;

    static KEYS: LazyLock<Arc<Keys>> = LazyLock::new(|| Keys::new().unwrap().into());

    fn connect(route: routing::MethodRouter) -> TcpStream {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let client = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
        listener.set_nonblocking(true).unwrap();
        let check = middleware::from_fn_with_state(KEYS.clone(), access::check);
        let router = Router::new().route("/{token}/{name}", route).layer(check);
        runtime::spawn(async { timeout(TIMEOUT * 10, accept(listener, router)).await });
        client
    }

    fn ask(pieces: &[&[u8]], closes: bool) -> String {
        let echo = |Path(path): Path<Vec<String>>, Query(query): Query<Parameters>, body: Bytes| async move {
            format!("{:?}", (&path[1], query.get("a"), query.get("b"), &body[..]))
        };
        let (mut client, mut answer) = (connect(routing::post(echo)), Vec::new());
        // A refusal may come, and the connection be reset, before all is sent.
        let _ = pieces.iter().try_for_each(|piece| client.write_all(piece));
        let _ = closes.then(|| client.shutdown(Shutdown::Write));
        let _ = client.read_to_end(&mut answer);
        String::from_utf8_lossy(&answer).into()
    }

    #[test]
    fn what_is_too_long_unfinished_or_slow_is_refused() {
        for (sent, closes, status) in [
            ("POST / HTTP/1.1\r\nContent-Length: 1048577\r\n\r\n", true, "413"),
            ("POST / HTTP/1.1\r\nContent-Length: 2\r\n\r\na", true, "408"),
            ("POST / HTTP/1.1\r\nContent-Length: 2\r\n\r\na", false, "408"),
            ("POST / HTTP/1.1\r\nCont", true, "408"),
            ("", false, "408"),
            ("POST / HTTP/1.1\r\nContent-Length: 1\r\nContent-Length: 2\r\n\r\nab", true, "400"),
            ("POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n", true, "411"),
            (&format!("GET /{} HTTP/1.1\r\n\r\n", "a".repeat(80_000)), true, "431"),
            (&format!("HEAD /{}/ HTTP/1.1\r\nHost: localhost\r\n\r\n", KEYS.looking), true, "405"),
        ] {
            let answer = ask(&[sent.as_bytes()], closes);
            assert!(answer.starts_with(&format!("HTTP/1.1 {status}")), "{status}: {answer}");
            assert!(answer.matches("HTTP/1.1").count() == 1 && answer.contains("nosniff"), "{answer}");
        }
    }

    #[test]
    fn a_client_that_does_not_read_is_dropped() {
        let (started, pieces) = mpsc::channel();
        let endless = move || async move {
            let (sender, receiver) = mpsc::channel();
            started.send(receiver).unwrap();
            Body::from_stream(futures_util::stream::repeat_with(move || {
                sender.send(()).map(|()| vec![0; 8192])
            }))
        };
        let (mut client, began) = (connect(routing::get(endless)), Instant::now());
        write!(client, "GET /{}/x HTTP/1.1\r\nHost: localhost\r\n\r\n", KEYS.looking).unwrap();
        // The pieces stop when the body is dropped, which is before the whole server ends.
        assert!(pieces.recv().unwrap().iter().count() > 0 && began.elapsed() < TIMEOUT * 10);
    }

    proptest! {
        #![proptest_config(seeded(40))]

        #[test]
        fn a_request_is_read_wherever_it_is_cut_and_a_damaged_one_is_answered(
            text in "\\PC{1,12}",
            body in prop::collection::vec(any::<u8>(), 0..40),
            at in any::<prop::sample::Index>(),
            damage: u8,
        ) {
            let (token, escaped) = (&KEYS.answering, utf8_percent_encode(&text, NON_ALPHANUMERIC));
            let headers = format!("Host: localhost\r\ncontent-LENGTH:  {} ", body.len());
            let head = format!("POST /{token}/{escaped}?a=&b={escaped} HTTP/1.1\r\n{headers}\r\n\r\n");
            let mut sent = [head.as_bytes(), &body].concat();
            let (first, rest) = sent.split_at(at.index(sent.len()));
            let expected = format!("{:?}", (&text, None::<&str>, Some(&text), &body));
            prop_assert!(ask(&[first, rest], true).ends_with(&expected));
            *at.get_mut(&mut sent) = damage;
            prop_assert!(ask(&[&sent], true).starts_with("HTTP/1."));
        }
    }
}
