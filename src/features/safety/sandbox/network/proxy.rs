//! The proxy of one command. It runs outside the sandbox, on listeners that were opened inside.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, Shutdown, SocketAddr, TcpListener, TcpStream, ToSocketAddrs};
use std::os::fd::{AsFd, AsRawFd};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use filedescriptor::pollfd;

use super::domain::{Host, Target, Verdict};
use super::request::{Dialect, Request};

const MOST_CONNECTIONS: usize = if cfg!(test) { 4 } else { 512 };
const TIMEOUT: Duration = Duration::from_secs(10);

pub trait Permissions: Send + Sync {
    /// May ask the user. `name` is the allowed name that has resolved to the target. An error says why not.
    fn permit(&self, target: &Target, name: Option<&str>) -> Result<(), String>;

    fn judge_resolved(&self, address: IpAddr, port: u16) -> Verdict;

    fn note_refusal(&self, reason: &str);
}

pub struct Listener {
    pub listener: TcpListener,
    /// It leads straight to this port of the machine's own loopback.
    pub forward: Option<u16>,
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

/// Serves until one of `ends` is readable.
pub fn serve(listeners: &[Listener], ends: &[&dyn AsFd], judge: Arc<dyn Permissions>) {
    let fds = ends.iter().map(AsFd::as_fd).chain(listeners.iter().map(|door| door.listener.as_fd()));
    let mut fds: Vec<pollfd> =
        fds.map(|fd| pollfd { fd: fd.as_raw_fd(), events: libc::POLLIN, revents: 0 }).collect();
    let mut clients: Vec<std::sync::Weak<TcpStream>> = Vec::new();
    listeners.iter().for_each(|door| drop(door.listener.set_nonblocking(true)));
    while fds[..ends.len()].iter().all(|end| end.revents == 0) {
        fds.iter_mut().for_each(|fd| fd.revents = 0);
        let _ = filedescriptor::poll(&mut fds, None);
        for (door, _) in listeners.iter().zip(&fds[ends.len()..]).filter(|(_, fd)| fd.revents != 0) {
            let Ok((client, _)) = door.listener.accept() else {
                // With no descriptor to spare, the listener stays readable.
                thread::sleep(Duration::from_millis(10));
                continue;
            };
            clients.retain(|client| client.strong_count() > 0);
            if clients.len() < MOST_CONNECTIONS {
                let (client, forward, judge) = (Arc::new(client), door.forward, judge.clone());
                clients.push(Arc::downgrade(&client));
                let _ = thread::Builder::new().spawn(move || attend(&client, forward, &*judge));
            }
        }
    }
}

fn attend(mut client: &TcpStream, forward: Option<u16>, judge: &dyn Permissions) -> io::Result<()> {
    client.set_nonblocking(false)?;
    let Request { dialect, target, opening } = match forward {
        Some(port) => Request {
            dialect: Dialect::Raw,
            target: Ok(Target { host: Host::LOCAL, port }),
            opening: Vec::new(),
        },
        None => Request::read(&mut client)?,
    };
    let reached = match target.and_then(|target| Ok((addresses(&target, judge)?, target))) {
        Ok((addresses, target)) => {
            connect(addresses).map_err(|error| (false, format!("Cannot reach {}: {error}.", target.host)))
        }
        Err(reason) => {
            judge.note_refusal(&reason);
            Err((true, format!("Refused by the sandbox: {reason}.")))
        }
    };
    match reached {
        Ok(mut server) => {
            client.write_all(dialect.accepted()).and_then(|()| server.write_all(&opening))?;
            join(client, &server)
        }
        Err((is_refused, reason)) => {
            client
                .write_all(&dialect.failed(is_refused, &reason))
                .and_then(|()| client.shutdown(Shutdown::Write))?;
            // Closing with a body unread would reset the connection, and lose the answer.
            client.set_read_timeout(Some(TIMEOUT))?;
            io::copy(&mut client, &mut io::sink()).map(drop)
        }
    }
}

/// A name is looked up only once it is allowed, and only once: the addresses that were judged are the ones used.
fn addresses(target: &Target, judge: &dyn Permissions) -> Result<io::Result<Vec<SocketAddr>>, String> {
    let at = |addresses: &[IpAddr]| {
        addresses.iter().map(|address| SocketAddr::new(*address, target.port)).collect()
    };
    let local = [Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()];
    judge.permit(target, None)?;
    let (name, resolved): (_, Vec<SocketAddr>) = match &target.host {
        host if *host == Host::LOCAL => return Ok(Ok(at(&local))),
        Host::Address(address) => return Ok(Ok(at(&[*address]))),
        Host::Name(name) if name.ends_with(".localhost") => (name, at(&local)),
        Host::Name(name) => match (&**name, target.port).to_socket_addrs() {
            Ok(resolved) => (name, resolved.collect()),
            Err(error) => return Ok(Err(error)),
        },
    };
    let is_allowed =
        |address: &SocketAddr| judge.judge_resolved(address.ip(), target.port) == Verdict::Allowed;
    if let Some(first) = resolved.first().filter(|_| !resolved.iter().any(is_allowed)) {
        judge.permit(&Target { host: first.ip().into(), port: target.port }, Some(name))?;
    }
    Ok(Ok(resolved.into_iter().filter(is_allowed).collect()))
}

fn connect(addresses: io::Result<Vec<SocketAddr>>) -> io::Result<TcpStream> {
    let (mut addresses, mut failure) = (addresses?, None);
    // A network with a broken route for IPv6 is more common than one without IPv4, which fails at once.
    addresses.sort_by_key(SocketAddr::is_ipv6);
    for address in addresses {
        match TcpStream::connect_timeout(&address, TIMEOUT) {
            Ok(server) => return Ok(server),
            Err(error) => drop(failure.get_or_insert(error)),
        }
    }
    Err(failure.unwrap_or_else(|| io::ErrorKind::AddrNotAvailable.into()))
}

fn join(client: &TcpStream, server: &TcpStream) -> io::Result<()> {
    let pour = |mut from: &TcpStream, mut to: &TcpStream| {
        let _ = to.set_nodelay(true);
        let how = if io::copy(&mut from, &mut to).is_ok() { Shutdown::Write } else { Shutdown::Both };
        let _ = to.shutdown(how);
    };
    thread::scope(|scope| {
        thread::Builder::new().spawn_scoped(scope, || pour(client, server))?;
        pour(server, client);
        Ok(())
    })
}

#[cfg(test)]
mod tests {
    use std::io::Read;

    use super::*;

    struct Unasked;

    impl Permissions for Unasked {
        fn permit(&self, _: &Target, _: Option<&str>) -> Result<(), String> {
            unreachable!()
        }

        fn judge_resolved(&self, _: IpAddr, _: u16) -> Verdict {
            unreachable!()
        }

        fn note_refusal(&self, _: &str) {}
    }

    #[test]
    fn a_connection_too_many_is_closed() {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        let (address, (end, _running)) = (listener.local_addr().unwrap(), io::pipe().unwrap());
        thread::spawn(move || serve(&[Listener { listener, forward: None }], &[&end], Arc::new(Unasked)));
        let mut clients: Vec<_> =
            (0..=MOST_CONNECTIONS).map(|_| TcpStream::connect(address).unwrap()).collect();
        clients[MOST_CONNECTIONS].set_read_timeout(Some(TIMEOUT / 2)).unwrap();
        assert_eq!(clients[MOST_CONNECTIONS].read(&mut [0]).unwrap(), 0);
    }
}
