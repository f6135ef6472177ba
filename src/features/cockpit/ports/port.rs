//! Listening sockets, and the ports that they add up to.

use std::collections::{BTreeMap, BTreeSet};

pub use crate::sys::{Owner, Protocol, Socket};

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
