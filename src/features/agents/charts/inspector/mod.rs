//! The inspector: a page and a JSON API for runs, on loopback. See docs/inspector.md.

mod access;
mod api;
mod connection;
mod events;
mod latest;
mod layout;
mod reply;
mod transcripts;
mod views;

use std::io;
use std::net::{IpAddr, Ipv4Addr, SocketAddr, TcpListener};
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, ensure};
use indexmap::IndexMap;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use tokio_util::sync::DropGuard;

use self::access::Keys;
use super::runs::{Caller, Outline};
use crate::base::log::LogError;
use crate::base::runtime::{self, CancellationToken, lock};

const ESCAPED: &percent_encoding::AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_');

/// It serves until it is dropped.
pub struct Inspector {
    server: Arc<Server>,
    _closing: DropGuard,
}

struct Server {
    caller: Caller,
    address: SocketAddr,
    keys: Arc<Keys>,
    latest: latest::Latest,
    runners: events::Runners,
    transcripts: transcripts::Transcripts,
    /// Those that are shown without a run, by their ids.
    charts: Mutex<IndexMap<String, Arc<Outline>>>,
}

/// Starts to listen, and reads nothing until it is asked. It does not block.
pub fn serve(caller: Caller) -> Result<Inspector> {
    let setting = |name| std::env::var(name).unwrap_or_default();
    let wanted = address(&setting("HYPERCHART_INSPECTOR_HOST"), &setting("HYPERCHART_INSPECTOR_PORT"))?;
    let listener = match TcpListener::bind(wanted) {
        // A fixed port serves one process, and the next one takes any.
        Err(error) if error.kind() == io::ErrorKind::AddrInUse => TcpListener::bind((wanted.ip(), 0)),
        bound => bound,
    };
    let listener = listener.with_context(|| format!("the inspector cannot listen on {wanted}"))?;
    listener.set_nonblocking(true)?;
    let server = Arc::new(Server {
        caller,
        address: listener.local_addr()?,
        keys: Keys::new()?.into(),
        latest: Default::default(),
        runners: Default::default(),
        transcripts: Default::default(),
        charts: Default::default(),
    });
    let closing = CancellationToken::new();
    let serving =
        closing.clone().run_until_cancelled_owned(connection::accept(listener, api::router(server.clone())));
    runtime::spawn(async { serving.await?.or_log("the inspector cannot listen") });
    Ok(Inspector { server, _closing: closing.drop_guard() })
}

impl Inspector {
    /// Lets the page show a chart without a run. Returns what to add to an address that names no run.
    pub fn show(&self, chart: Outline) -> String {
        let place = format!("#chart={}", utf8_percent_encode(&chart.id, ESCAPED));
        lock(&self.server.charts).insert(chart.id.clone(), Arc::new(chart));
        place
    }

    /// It can look, but not answer or steer. This is the only address that a model may be given.
    pub fn url(&self, run: Option<&str>) -> String {
        self.link(&self.server.keys.looking, run)
    }

    /// It can also answer gates and steer. It is for the user's screen, and must stay out of the session.
    pub fn answering_url(&self, run: Option<&str>) -> String {
        self.link(&self.server.keys.answering, run)
    }

    /// Leads to [`Self::answering_url`] once. It is for a browser's command line, which any process can read.
    pub fn browser_url(&self, run: Option<&str>) -> Result<String> {
        Ok(self.link(&self.server.keys.ticket()?, run))
    }

    fn link(&self, token: &str, run: Option<&str>) -> String {
        let place = run.map(|run| format!("#run={}", utf8_percent_encode(run, ESCAPED)));
        format!("http://{}/{token}/{}", self.server.address, place.unwrap_or_default())
    }
}

fn address(host: &str, port: &str) -> Result<SocketAddr> {
    let (host, port) = (host.trim().trim_matches(['[', ']']), port.trim());
    let is_default = host.is_empty() || host.eq_ignore_ascii_case("localhost");
    let ip = if is_default { Some(Ipv4Addr::LOCALHOST.into()) } else { host.parse::<IpAddr>().ok() };
    let ip = ip.filter(IpAddr::is_loopback).with_context(|| {
        format!(
            "HYPERCHART_INSPECTOR_HOST is `{host}`, which is not a loopback address. The inspector has no \
             encryption: from another machine, set HYPERCHART_INSPECTOR_PORT and forward it with `ssh -L`"
        )
    })?;
    let number = if port.is_empty() { Ok(0) } else { port.parse() };
    ensure!(number.is_ok(), "HYPERCHART_INSPECTOR_PORT is `{port}`, which is not a number up to 65535");
    Ok(SocketAddr::new(ip, number?))
}

#[cfg(test)]
mod tests {
    use super::address;

    #[test]
    fn only_loopback_is_an_address_to_listen_on() {
        let shown =
            |host, port| address(host, port).map_or_else(|error| error.to_string(), |at| at.to_string());
        assert_eq!(shown("", ""), "127.0.0.1:0");
        assert_eq!(shown(" LocalHost ", " 8377\n"), "127.0.0.1:8377");
        assert_eq!(shown("[::1]", "1"), "[::1]:1");
        for host in ["0.0.0.0", "::", "192.0.2.1", "localhost.test"] {
            assert!(shown(host, "").contains("not a loopback address"), "{host}");
        }
        assert!(shown("", "65536").starts_with("HYPERCHART_INSPECTOR_PORT is `65536`"));
    }
}
