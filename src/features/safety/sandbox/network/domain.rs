//! Hosts, the patterns that allow and deny them, and which addresses are the public internet.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::str::FromStr;

use ipnet::IpNet;

const LOCALHOST: IpAddr = IpAddr::V4(Ipv4Addr::LOCALHOST);

/// In one spelling, so that no other gets past a rule.
#[derive(Clone, Debug, PartialEq)]
pub enum Host {
    Name(String),
    Address(IpAddr),
}

impl Host {
    pub const LOCAL: Self = Self::Address(LOCALHOST);
}

impl From<IpAddr> for Host {
    fn from(address: IpAddr) -> Self {
        if address == Ipv6Addr::LOCALHOST { Self::LOCAL } else { Self::Address(address.to_canonical()) }
    }
}

impl FromStr for Host {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let name = text.strip_suffix('.').unwrap_or(text).to_ascii_lowercase();
        let bare = name.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).unwrap_or(&name);
        let is_label = |label: &str| {
            (1..64).contains(&label.len())
                && label.bytes().all(|c| c.is_ascii_alphanumeric() || b"-_".contains(&c))
        };
        // `url` knows what a resolver would take for an address, such as `127.1` and `2130706433`.
        let is_name = || {
            matches!(url::Host::parse(&name), Ok(url::Host::Domain(_)))
                && !name.rsplit('.').next().is_some_and(|last| last.starts_with("0x"))
        };
        match bare.parse::<IpAddr>() {
            Ok(address) => Ok(address.into()),
            _ if name == "localhost" => Ok(Self::LOCAL),
            _ if !name.is_ascii() => Err("write an international name in its xn-- form".into()),
            _ if name.len() < 254 && name.split('.').all(is_label) && is_name() => Ok(Self::Name(name)),
            _ => {
                Err("expected a host such as example.com, *.example.com, localhost:3000 or 10.0.0.0/8".into())
            }
        }
    }
}

impl fmt::Display for Host {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Name(name) => f.write_str(name),
            Self::Address(LOCALHOST) => f.write_str("localhost"),
            Self::Address(IpAddr::V4(address)) => address.fmt(f),
            Self::Address(IpAddr::V6(address)) => write!(f, "[{address}]"),
        }
    }
}

fn split_port(text: &str) -> (&str, Option<u16>) {
    let split = text.rsplit_once(':').filter(|(host, _)| !host.contains(':') || host.ends_with(']'));
    split.and_then(|(host, port)| Some((host, Some(port.parse().ok()?)))).unwrap_or((text, None))
}

#[derive(Clone, Debug, PartialEq)]
pub struct Target {
    pub host: Host,
    pub port: u16,
}

impl Target {
    pub fn parse(authority: &str, usual_port: u16) -> Result<Self, String> {
        let (host, port) = split_port(authority);
        Ok(Self { host: host.parse()?, port: port.unwrap_or(usual_port) })
    }

    /// The entry that would allow it. An address is allowed one port at a time.
    pub fn entry(&self) -> String {
        match &self.host {
            Host::Name(name) => name.clone(),
            address => format!("{address}:{}", self.port),
        }
    }
}

#[derive(Debug)]
enum Hosts {
    /// Every name, and every public address.
    Any,
    /// What ends in this, which starts with a dot.
    Below(String),
    Name(String),
    Range(IpNet),
}

#[derive(Debug)]
pub struct Pattern {
    hosts: Hosts,
    port: Option<u16>,
}

impl From<Host> for Hosts {
    fn from(host: Host) -> Self {
        match host {
            Host::Name(name) => Self::Name(name),
            Host::Address(address) => Self::Range(address.into()),
        }
    }
}

impl FromStr for Pattern {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (host, port) = split_port(text);
        let range = || {
            let (first, bits) = host.split_once('/')?;
            // `IpNet`'s own parser takes `010` for ten, which other programs take for eight.
            IpNet::new(first.parse().ok()?, bits.parse().ok()?).ok().map(Hosts::Range)
        };
        let hosts = match (host.strip_prefix("*."), range()) {
            _ if host == "*" => Hosts::Any,
            (_, Some(range)) => range,
            // With a label in front, `localhost` is a name like any other.
            (Some(parent), _) => {
                Hosts::Below(format!("x.{parent}").parse::<Host>()?.to_string().split_off(1))
            }
            _ => host.parse::<Host>()?.into(),
        };
        Ok(Self { hosts, port })
    }
}

impl Pattern {
    pub fn covers(&self, other: &Self) -> bool {
        let has_hosts = match (&self.hosts, &other.hosts) {
            (Hosts::Any, Hosts::Range(range)) => *range == range.addr().into() && is_public(range.addr()),
            (Hosts::Any, _) => true,
            (Hosts::Below(parent), Hosts::Below(name) | Hosts::Name(name)) => name.ends_with(parent),
            (Hosts::Name(ours), Hosts::Name(theirs)) => ours == theirs,
            (Hosts::Range(ours), Hosts::Range(theirs)) => ours.contains(theirs),
            _ => false,
        };
        has_hosts && self.port.is_none_or(|port| other.port == Some(port))
    }
}

/// Not this machine, its network, a cloud's metadata service, or a tunnel that could lead to them.
pub fn is_public(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(address) => !matches!(
            address.octets(),
            [0 | 10 | 127 | 224.., ..]
                | [100, 64..128, ..]
                | [169, 254, ..]
                | [172, 16..32, ..]
                | [192, 168, ..]
                | [192, 0, 0, _]
                | [198, 18 | 19, ..]
                | [168, 63, 129, 16]
        ),
        IpAddr::V6(address) => match address.segments() {
            [0x64, 0xff9b, 0, 0, 0, 0, ..] => is_public(Ipv4Addr::from_bits(address.to_bits() as u32).into()),
            [0x2002, ..] | [0x2001, 0, ..] => false,
            [first, ..] => (0x2000..0x4000).contains(&first),
        },
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verdict {
    Allowed,
    Unlisted,
    Denied,
}

pub struct Domains {
    allowed: Vec<Pattern>,
    denied: Vec<Pattern>,
}

impl Domains {
    pub fn new(allowed: &[String], denied: &[String]) -> Self {
        let parse = |entries: &[String]| entries.iter().filter_map(|entry| entry.parse().ok()).collect();
        Self { allowed: parse(allowed), denied: parse(denied) }
    }

    pub fn judge(&self, target: &Target) -> Verdict {
        let asked = Pattern { hosts: target.host.clone().into(), port: Some(target.port) };
        let has = |patterns: &[Pattern]| patterns.iter().any(|pattern| pattern.covers(&asked));
        match (has(&self.denied), has(&self.allowed)) {
            (true, _) => Verdict::Denied,
            (_, true) => Verdict::Allowed,
            _ => Verdict::Unlisted,
        }
    }

    /// For an address that an allowed name has resolved to. One that is not public needs an entry of its own.
    pub fn judge_resolved(&self, address: IpAddr, port: u16) -> Verdict {
        match self.judge(&Target { host: address.into(), port }) {
            Verdict::Unlisted if is_public(address) => Verdict::Allowed,
            verdict => verdict,
        }
    }

    /// The ports of this machine that entries name. `None` stands for all.
    #[cfg(target_os = "linux")]
    pub fn local_ports(&self) -> impl Iterator<Item = Option<u16>> {
        let is_local =
            |pattern: &&Pattern| matches!(pattern.hosts, Hosts::Range(range) if range.contains(&LOCALHOST));
        self.allowed.iter().filter(is_local).map(|pattern| pattern.port)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::Verdict::*;
    use super::*;
    use crate::testing::seeded;

    fn domains(allowed: &str, denied: &str) -> Domains {
        let [allowed, denied] =
            [allowed, denied].map(|list| Vec::from_iter(list.split(' ').map(String::from)));
        Domains::new(&allowed, &denied)
    }

    #[test]
    fn a_host_is_judged_in_any_spelling() {
        let domains = domains(
            "a.test *.b.test c.test:8080 127.0.0.1:3000 10.1.0.0/16 xn--bcher-kva.test",
            "No.b.test. 10.1.2.3",
        );
        for (verdict, hosts) in [
            (
                Allowed,
                "a.test A.TEST. x.y.b.test c.test:8080 localhost:3000 [::1]:3000 10.1.9.9 XN--bcher-kva.test",
            ),
            (Unlisted, "x.a.test b.test xb.test a.test.evil.test c.test localhost 10.2.0.1 127.0.0.2:3000"),
            (Denied, "no.b.test NO.b.test.:1 10.1.2.3 [::ffff:10.1.2.3]"),
        ] {
            for host in hosts.split(' ') {
                assert_eq!(domains.judge(&Target::parse(host, 443).unwrap()), verdict, "{host}");
            }
        }
        for odd in [
            "2130706433",
            "0x7f.1",
            "127.1",
            "0177.0.0.1",
            "bücher.test",
            "a..test",
            "x@a.test",
            "a\0.b.test",
            "",
            "a.test:x",
            "%61.test",
            "a.test..",
            "a.0xg",
            "1.2.3.4.5",
            "99999999999",
            "[fe80::1%lo]",
        ] {
            assert!(Target::parse(odd, 443).is_err(), "{odd}");
        }
        for odd in ["010.0.0.0/8", "10.0.0.0/33", "10/8", "::/129"] {
            assert!(odd.parse::<Pattern>().is_err(), "{odd}");
        }
    }

    #[test]
    fn neither_a_name_nor_a_star_leads_to_a_private_address() {
        let domains = domains("* 192.168.5.0/24", "203.0.113.0/24");
        let private = "127.0.0.1 0.0.0.0 10.0.0.1 172.16.0.1 192.168.0.1 169.254.169.254 100.100.100.200 :: ::1 fe80::1 \
            fd00:ec2::254 ::ffff:10.0.0.1 64:ff9b::a00:1 2002:a00:1::";
        for (verdict, addresses) in
            [(Unlisted, private), (Allowed, "198.51.100.7 2001:db8::1 192.168.5.5"), (Denied, "203.0.113.9")]
        {
            for address in addresses.split_whitespace() {
                assert_eq!(domains.judge_resolved(address.parse().unwrap(), 80), verdict, "{address}");
                assert_eq!(domains.judge(&Target::parse(address, 80).unwrap()), verdict, "{address}");
            }
        }
    }

    proptest! {
        #![proptest_config(seeded(500))]

        #[test]
        fn the_entry_for_a_target_allows_it(text in r"[a-cA1.:*\[\]é/-]{0,10}|(1\.){3}1|\[::[1-3]\]") {
            prop_assert!(text.parse::<Pattern>().ok().is_none_or(|pattern| pattern.covers(&pattern)));
            if let Ok(target) = Target::parse(&text, 80) {
                prop_assert_eq!(Domains::new(&[target.entry()], &[]).judge(&target), Allowed);
            }
        }
    }
}
