//! Another machine's sockets, asked for over `ssh`.

use crate::base::terminal_env;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::listing;
use super::port::Socket;

/// A forwarding in the user's ssh config would open ports of its own.
const OPTIONS: [&str; 7] =
    ["-T", "-o", "BatchMode=yes", "-o", "ConnectTimeout=5", "-o", "ClearAllForwardings=yes"];

pub fn sockets(host: &str, with_owners: bool) -> Result<Vec<Socket>> {
    check_host(host)?;
    let script = if with_owners { "ss -lntup || netstat -an" } else { "ss -lntu || netstat -an" };
    let mut ssh = Command::new("ssh");
    terminal_env::apply(&mut ssh).args(OPTIONS).args(["--", host, script]);
    listing::run(ssh).with_context(|| {
        format!(
            "cannot list the ports of {host}. `ssh {host}` must work without a prompt, and find ss or netstat"
        )
    })
}

/// ssh passes the user and the host on to a shell in `ProxyCommand`, so `--` alone is not enough.
pub fn check_host(host: &str) -> Result<()> {
    let is_name = |part: &str| {
        !part.is_empty()
            && !part.starts_with('-')
            && part.chars().all(|c| c.is_ascii_alphanumeric() || "._-:".contains(c))
    };
    ensure!(host.splitn(2, '@').all(is_name), "openPorts.host is {host:?}; expected a host or user@host");
    Ok(())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    #[test]
    fn names_and_addresses_are_hosts() {
        for host in ["box", "me@build-1.example", "192.0.2.1", "me@2001:db8::1"] {
            assert!(check_host(host).is_ok(), "{host}");
        }
    }

    proptest! {
        #![proptest_config(seeded(500))]

        #[test]
        fn a_host_is_never_an_option_or_shell_syntax(host in "[a@-]{0,3}[ -~\n]?[a@-]{0,2}") {
            let is_dangerous = host.starts_with('-') || host.contains("@-") || host.contains(|c| " \n;|&$`'\"\\<>(){}[]*?!#~%=".contains(c));
            prop_assert!(!(is_dangerous && check_host(&host).is_ok()));
        }
    }
}
