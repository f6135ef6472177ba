//! Reading what `ss` and `netstat` print, on Linux, macOS and the BSDs.

use std::process::Command;
use std::time::Duration;

use anyhow::Result;

use super::port::{Owner, Protocol, Socket};
use crate::base::child::Exec;
use crate::base::runtime::block_on;

const TIMEOUT: Duration = Duration::from_secs(10);
/// `netstat` lists every connection too.
const MOST_OUTPUT: usize = 16 * 1024 * 1024;

pub fn run(command: Command) -> Result<Vec<Socket>> {
    let listing = block_on(Exec::new(command).timeout(TIMEOUT).stdout(MOST_OUTPUT))?;
    Ok(parse(&String::from_utf8_lossy(&listing)))
}

/// Headings, connections and a login's greeting are passed over.
fn parse(listing: &str) -> Vec<Socket> {
    listing.lines().filter_map(socket).collect()
}

fn socket(line: &str) -> Option<Socket> {
    let (columns, users) = line.split_once("users:(").unwrap_or((line, ""));
    let words: Vec<&str> = columns.split_whitespace().collect();
    let protocol = match words.first()?.trim_end_matches(['4', '6']) {
        "tcp" if words.contains(&"LISTEN") => Protocol::Tcp,
        "udp" => Protocol::Udp,
        _ => return None,
    };
    let mut endpoints = words.iter().filter(|word| word.contains([':', '.']));
    let (local, _) = endpoints.next().zip(endpoints.next().filter(|peer| peer.ends_with('*')))?;
    let (address, port) = local.rsplit_once([':', '.'])?;
    let address = address.split('%').next()?.trim_matches(['[', ']']).into();
    Some(Socket { protocol, address, port: port.parse().ok()?, owners: owners(users) })
}

/// From `("nginx",pid=7,fd=6),("nginx",pid=8,fd=6))`.
fn owners(users: &str) -> Vec<Owner> {
    let owner = |(before, after): (&str, &str)| {
        let pid = after.split([',', ')']).next()?.parse().ok()?;
        Some(Owner { pid, name: before.split_once("(\"")?.1.into(), command: String::new() })
    };
    let pieces = users.split("\",pid=");
    pieces.clone().zip(pieces.skip(1)).filter_map(owner).collect()
}

#[cfg(test)]
mod tests {
    use std::net::IpAddr;

    use proptest::prelude::*;

    use super::super::port::group;
    use super::*;
    use crate::testing::seeded;

    fn summary(listing: &str) -> Vec<String> {
        let ports = group(parse(listing)).into_iter();
        ports
            .map(|port| {
                format!(
                    "{} {} {}",
                    port.protocol.name(),
                    port.number,
                    Vec::from_iter(port.addresses).join(" ")
                )
            })
            .collect()
    }

    #[test]
    fn each_tool_gives_its_listeners_and_nothing_else() {
        let ss = "Netid State Recv-Q Send-Q Local Address:Port Peer Address:Port Process
            udp UNCONN 0 0    127.0.0.53%lo:53 0.0.0.0:*
            udp UNCONN 0 0 [fe80::1]%eth0:546     [::]:*
            tcp LISTEN 0 128        0.0.0.0:22 0.0.0.0:*
            tcp LISTEN 0 128           [::]:22    [::]:*";
        assert_eq!(summary(ss), ["tcp 22 *", "udp 53 127.0.0.53", "udp 546 fe80::1"]);
        let linux = "tcp6 0 0 :::80       :::*          LISTEN
            tcp  0 0 10.0.0.2:22 10.0.0.9:5123 ESTABLISHED
            udp  0 0 10.0.0.2:68 10.0.0.1:67   ESTABLISHED
            unix 2 [ ACC ] STREAM LISTENING 1 /run/a.sock";
        assert_eq!(summary(linux), ["tcp 80 *"]);
        let macos = "tcp46 0 0 *.8080 *.* LISTEN
            tcp4 0 0 127.0.0.1.631 *.* LISTEN
            tcp6 0 0 ::1.631       *.* LISTEN
            tcp4 0 0 *.9           *.* CLOSED
            udp4 0 0 *.*           *.*
            udp4 0 0 *.5353        *.*";
        assert_eq!(summary(macos), ["tcp 631 127.0.0.1 ::1", "udp 5353 *", "tcp 8080 *"]);
    }

    proptest! {
        #![proptest_config(seeded(300))]

        #[test]
        fn a_listener_reads_back_in_every_format(ip: IpAddr, port: u16, pid: u32, name in "[a-z :.,()日]{1,15}") {
            let bare = Socket { protocol: Protocol::Tcp, address: ip.to_string(), port, owners: Vec::new() };
            let netstat = format!("tcp 0 0 {ip}:{port} :::* LISTEN\ntcp4 0 0 {ip}.{port} *.* LISTEN");
            prop_assert_eq!(parse(&netstat), [bare.clone(), bare.clone()]);
            let local = std::net::SocketAddr::new(ip, port);
            let ss = format!("tcp LISTEN 0 9 {local} *:* users:((\"{name}\",pid={pid},fd=3))");
            prop_assert_eq!(parse(&ss), [Socket { owners: vec![Owner { pid, name, command: String::new() }], ..bare }]);
        }

        #[test]
        fn noise_hides_no_listener(noise in "((tcp|udp|LISTEN|users:\\(|\",pid=|[ *:.%\\[\\]0-9日\n]) ?){0,30}") {
            let sockets = parse(&format!("{noise}\ntcp LISTEN 0 9 *:80 *:*"));
            prop_assert_eq!(sockets.last().map(|socket| socket.port), Some(80));
        }
    }
}
