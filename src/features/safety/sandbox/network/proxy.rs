//! The proxy of one command. It runs outside the sandbox, on listeners that were opened inside.

use std::collections::BTreeMap;
use std::io;
use std::net::{self, IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::try_join_all;
use rustix::net::{Shutdown, shutdown};
use tokio::io::{AsyncWriteExt, copy, sink};
use tokio::net::tcp::{ReadHalf, WriteHalf};
use tokio::net::{TcpListener, TcpStream, lookup_host};
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};

use super::domain::{Host, Target, Verdict};
use super::request::{Protocol, Request};

const MOST_CONNECTIONS: usize = if cfg!(test) { 4 } else { 512 };
const TIMEOUT: Duration = Duration::from_secs(10);

/// A look-up holds one of the runtime's blocking threads, and a slow resolver must not take them all.
static LOOKUPS: Semaphore = Semaphore::const_new(64);

pub trait Permissions: Send + Sync + 'static {
    /// May ask the user. `name` is the allowed name that has resolved to the target. An error says why not.
    fn permit(&self, target: &Target, name: Option<&str>) -> impl Future<Output = Result<(), String>> + Send;

    fn judge_resolved(&self, address: IpAddr, port: u16) -> Verdict;

    fn note_refusal(&self, reason: &str);
}

/// Points a command's clients at the proxy.
pub fn advertise(env: &mut BTreeMap<String, String>, port: u16) {
    let url = |scheme| format!("{scheme}://127.0.0.1:{port}");
    let (http, direct) = (url("http"), "localhost,127.0.0.1,::1".to_owned());
    for (name, value) in
        [("http_proxy", &http), ("https_proxy", &http), ("all_proxy", &http), ("no_proxy", &direct)]
    {
        env.extend([name.to_owned(), name.to_uppercase()].map(|name| (name, value.clone())));
    }
    // Yarn 2 heeds none of those.
    env.extend(["YARN_HTTP_PROXY", "YARN_HTTPS_PROXY"].map(|name| (name.into(), http.clone())));
    env.insert("SANDBOX_SOCKS_PROXY".into(), url("socks5h"));
}

/// The first listener is the proxy's. Each of the others leads straight to the same port of the machine's own
/// loopback. Connections outlast this future, so that what a command sent last still arrives.
pub async fn serve(listeners: Vec<net::TcpListener>, permissions: Arc<impl Permissions>) -> io::Result<()> {
    let slots = Arc::new(Semaphore::new(MOST_CONNECTIONS));
    let loops = listeners.into_iter().enumerate();
    let loops = loops.map(|(index, listener)| accept(listener, index > 0, &slots, &permissions));
    try_join_all(loops).await.map(drop)
}

async fn accept(
    listener: net::TcpListener,
    forwards: bool,
    slots: &Arc<Semaphore>,
    permissions: &Arc<impl Permissions>,
) -> io::Result<()> {
    let forward = forwards.then_some(listener.local_addr()?.port());
    listener.set_nonblocking(true)?;
    let listener = TcpListener::from_std(listener)?;
    loop {
        let Ok((client, _)) = listener.accept().await else {
            // With no descriptor to spare, the listener stays readable.
            sleep(Duration::from_millis(10)).await;
            continue;
        };
        let Ok(slot) = slots.clone().try_acquire_owned() else { continue };
        let permissions = permissions.clone();
        tokio::spawn(async move {
            if let Err(error) = handle(client, forward, &*permissions).await {
                tracing::debug!("a connection to the sandbox's proxy failed: {error}");
            }
            drop(slot);
        });
    }
}

async fn handle(
    mut client: TcpStream,
    forward: Option<u16>,
    permissions: &impl Permissions,
) -> io::Result<()> {
    let Request { protocol, target, opening } = match forward {
        Some(port) => Request {
            protocol: Protocol::Raw,
            target: Ok(Target { host: Host::LOCAL, port }),
            opening: Vec::new(),
        },
        None => Request::read(&mut client).await?,
    };
    let reached = async {
        let target = target?;
        let server = connect(addresses(&target, permissions).await?).await;
        Ok::<_, String>(server.map_err(|error| format!("Cannot reach {}: {error}.", target.host)))
    };
    let failure = match reached.await {
        Ok(Ok(mut server)) => {
            client.write_all(protocol.accepted()).await?;
            server.write_all(&opening).await?;
            let ((from_client, to_client), (from_server, to_server)) = (client.split(), server.split());
            let (sent, received) = tokio::join!(relay(from_client, to_server), relay(from_server, to_client));
            return sent.and(received);
        }
        Ok(Err(cause)) => protocol.failed(false, &cause),
        Err(reason) => {
            permissions.note_refusal(&reason);
            protocol.failed(true, &format!("Refused by the sandbox: {reason}."))
        }
    };
    client.write_all(&failure).await?;
    client.shutdown().await?;
    // Closing with a body unread would reset the connection, and lose the answer.
    timeout(TIMEOUT, copy(&mut client, &mut sink())).await?.map(drop)
}

/// A name is looked up only once it is allowed, and only once: the addresses that were judged are the ones used.
async fn addresses(
    target: &Target,
    permissions: &impl Permissions,
) -> Result<io::Result<Vec<SocketAddr>>, String> {
    let at = |addresses: &[IpAddr]| {
        addresses.iter().map(|address| SocketAddr::new(*address, target.port)).collect()
    };
    let local = [Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()];
    permissions.permit(target, None).await?;
    let (name, resolved): (_, Vec<SocketAddr>) = match &target.host {
        host if *host == Host::LOCAL => return Ok(Ok(at(&local))),
        Host::Address(address) => return Ok(Ok(at(&[*address]))),
        Host::Name(name) if name.ends_with(".localhost") => (name, at(&local)),
        Host::Name(name) => match look_up(name, target.port).await {
            Ok(resolved) => (name, resolved),
            Err(error) => return Ok(Err(error)),
        },
    };
    let is_allowed =
        |address: &SocketAddr| permissions.judge_resolved(address.ip(), target.port) == Verdict::Allowed;
    if let Some(first) = resolved.first().filter(|_| !resolved.iter().any(is_allowed)) {
        permissions.permit(&Target { host: first.ip().into(), port: target.port }, Some(name)).await?;
    }
    Ok(Ok(resolved.into_iter().filter(is_allowed).collect()))
}

async fn look_up(name: &str, port: u16) -> io::Result<Vec<SocketAddr>> {
    let _slot = LOOKUPS.acquire().await;
    Ok(lookup_host((name, port)).await?.collect())
}

async fn connect(addresses: io::Result<Vec<SocketAddr>>) -> io::Result<TcpStream> {
    let (mut addresses, mut failure) = (addresses?, None);
    // A network with a broken route for IPv6 is more common than one without IPv4, which fails at once.
    addresses.sort_by_key(SocketAddr::is_ipv6);
    for address in addresses {
        match timeout(TIMEOUT, TcpStream::connect(address))
            .await
            .unwrap_or(Err(io::ErrorKind::TimedOut.into()))
        {
            Ok(server) => return Ok(server),
            Err(error) => drop(failure.get_or_insert(error)),
        }
    }
    Err(failure.unwrap_or_else(|| io::ErrorKind::AddrNotAvailable.into()))
}

/// Unlike in `copy_bidirectional`, a failed upload lets the server's answer through.
async fn relay(mut from: ReadHalf<'_>, mut to: WriteHalf<'_>) -> io::Result<()> {
    // It fails only on a connection that is already over, which the copy then finds.
    let _ = to.as_ref().set_nodelay(true);
    let copied = copy(&mut from, &mut to).await;
    Ok(shutdown(to.as_ref(), if copied.is_ok() { Shutdown::Write } else { Shutdown::Both })?)
}

#[cfg(test)]
mod tests {
    use std::io::{Read, Write};
    use std::net::{Shutdown, TcpListener, TcpStream};

    use super::*;
    use crate::base::runtime;

    struct OnlyPort(u16);

    impl Permissions for OnlyPort {
        async fn permit(&self, target: &Target, _: Option<&str>) -> Result<(), String> {
            assert_eq!(*target, Target { host: Host::LOCAL, port: self.0 });
            Ok(())
        }

        fn judge_resolved(&self, _: IpAddr, _: u16) -> Verdict {
            unreachable!()
        }

        fn note_refusal(&self, _: &str) {}
    }

    fn listen() -> (SocketAddr, TcpListener) {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        (listener.local_addr().unwrap(), listener)
    }

    #[test]
    fn a_connection_too_many_is_closed() {
        let (address, listener) = listen();
        runtime::spawn(serve(vec![listener], Arc::new(OnlyPort(0))));
        let mut clients: Vec<_> =
            (0..=MOST_CONNECTIONS).map(|_| TcpStream::connect(address).unwrap()).collect();
        clients[MOST_CONNECTIONS].set_read_timeout(Some(TIMEOUT / 2)).unwrap();
        assert_eq!(clients[MOST_CONNECTIONS].read(&mut [0]).unwrap(), 0);
    }

    #[test]
    fn a_tunnel_carries_everything_past_a_half_close_and_the_proxys_end() {
        let ((address, listener), (wanted, server)) = (listen(), listen());
        let proxy = runtime::spawn(serve(vec![listener], Arc::new(OnlyPort(wanted.port()))));
        let mut client = TcpStream::connect(address).unwrap();
        write!(client, "CONNECT {wanted} HTTP/1.1\r\n\r\nearly ").unwrap();
        let (mut server, _) = server.accept().unwrap();
        proxy.abort();
        client.write_all(b"late").and_then(|()| client.shutdown(Shutdown::Write)).unwrap();
        assert_eq!(io::read_to_string(&server).unwrap(), "early late");
        server.write_all(b"answer").and_then(|()| server.shutdown(Shutdown::Write)).unwrap();
        assert_eq!(io::read_to_string(client).unwrap(), "HTTP/1.1 200 Connection established\r\n\r\nanswer");
    }
}
