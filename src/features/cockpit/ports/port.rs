//! Listening sockets, and the ports that they add up to.

use std::collections::{BTreeMap, BTreeSet};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Protocol {
    Tcp,
    Udp,
}

impl Protocol {
    pub fn name(self) -> &'static str {
        match self {
            Self::Tcp => "tcp",
            Self::Udp => "udp",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Owner {
    pub pid: u32,
    pub name: String,
    /// Its command line or its path, where that is known.
    pub command: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Socket {
    pub protocol: Protocol,
    /// Text, because `netstat` cuts long addresses short.
    pub address: String,
    pub port: u16,
    pub owners: Vec<Owner>,
}

/// All the sockets of one protocol with one number, whether IPv4 or IPv6.
#[derive(Clone, Debug, PartialEq)]
pub struct Port {
    pub number: u16,
    pub protocol: Protocol,
    /// `*` is every address.
    pub addresses: BTreeSet<String>,
    pub owners: BTreeSet<Owner>,
}

impl Port {
    /// Whether only its own machine can reach it.
    pub fn is_loopback(&self) -> bool {
        let is_loopback =
            |address: &str| address == "::1" || address.trim_start_matches("::ffff:").starts_with("127.");
        self.addresses.iter().all(|address| is_loopback(address))
    }
}

/// In order of number.
pub fn group(sockets: impl IntoIterator<Item = Socket>) -> Vec<Port> {
    let mut ports = BTreeMap::new();
    for Socket { protocol, address, port: number, owners } in sockets {
        let port = ports.entry((number, protocol)).or_insert_with(|| Port {
            number,
            protocol,
            addresses: BTreeSet::new(),
            owners: BTreeSet::new(),
        });
        port.addresses.insert(if matches!(&*address, "0.0.0.0" | "::") { "*".into() } else { address });
        port.owners.extend(owners);
    }
    ports.into_values().collect()
}
