//! One look at a machine's ports. It blocks, so it runs off the loop.

use std::sync::Arc;

use super::port::{self, Port, Protocol};
use super::{listing, remote};
use crate::api::pipeline::Step;
use crate::sys;

#[derive(Clone, PartialEq)]
pub struct Query {
    /// `None` is this machine.
    pub host: Option<String>,
    pub with_udp: bool,
    /// This takes a walk through every process.
    pub with_owners: bool,
}

pub struct Scan {
    pub query: Query,
    /// The ports, or why there are none to show.
    pub ports: Result<Vec<Port>, String>,
}

impl Query {
    pub fn scan(self, steps: &[Arc<dyn Step>]) -> Scan {
        let sockets = match &self.host {
            Some(host) => remote::sockets(host, self.with_owners),
            None => sys::listening_sockets(self.with_udp, self.with_owners, listing::run),
        };
        let ports = sockets.map_err(|error| format!("{error:#}")).map(|mut sockets| {
            for owner in sockets.iter_mut().flat_map(|socket| &mut socket.owners) {
                steps.iter().for_each(|step| step.conceal(&mut owner.command));
            }
            port::group(
                sockets.into_iter().filter(|socket| self.with_udp || socket.protocol == Protocol::Tcp),
            )
        });
        Scan { query: self, ports }
    }

    /// Whether both would count the same ports.
    pub fn counts_like(&self, other: &Self) -> bool {
        self.host == other.host && self.with_udp == other.with_udp
    }
}

impl Scan {
    pub fn count(&self) -> String {
        self.ports.as_ref().map_or("?".into(), |ports| ports.len().to_string())
    }
}
