//! A listening socket, and who holds it.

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
