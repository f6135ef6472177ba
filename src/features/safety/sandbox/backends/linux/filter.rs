//! The system calls that namespaces do not contain.

use std::collections::BTreeMap;

use anyhow::Result;
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter, SeccompRule,
};

const REFUSED: [libc::c_long; 6] = [
    // It opens sockets without the call that is checked below.
    libc::SYS_io_uring_setup,
    // The user's keyrings.
    libc::SYS_add_key,
    libc::SYS_keyctl,
    libc::SYS_request_key,
    // In a namespace of its own, a command could otherwise shed the mounts that pin folders.
    libc::SYS_pivot_root,
    libc::SYS_umount2,
];
/// x86-64 answers to each number with this bit set, too.
const X32: libc::c_long = 0x4000_0000;

/// Holds for this process and all that it starts.
pub fn apply(allows_unix_sockets: bool) -> Result<()> {
    let rule = |argument, test, value: libc::c_int| {
        SeccompRule::new(vec![SeccompCondition::new(argument, SeccompCmpArgLen::Dword, test, value as u64)?])
    };
    let mut rules: BTreeMap<_, _> = REFUSED.map(|call| (call, Vec::new())).into();
    // A virtual machine's host is no part of a network namespace.
    let mut families = vec![rule(0, SeccompCmpOp::Eq, libc::AF_VSOCK)?];
    if !allows_unix_sockets {
        // A read-only mount does not stop a connection to docker, ssh-agent, D-Bus, tmux or X.
        families.push(rule(0, SeccompCmpOp::Eq, libc::AF_UNIX)?);
        // One end of a pair of datagram sockets can be aimed at any other socket.
        let kinds = [libc::SOCK_DGRAM, libc::SOCK_RAW].map(|kind| rule(1, SeccompCmpOp::MaskedEq(0xf), kind));
        rules.insert(libc::SYS_socketpair, kinds.into_iter().collect::<Result<_, _>>()?);
    }
    rules.insert(libc::SYS_socket, families);
    if cfg!(target_arch = "x86_64") {
        rules.extend(rules.clone().into_iter().map(|(call, rules)| (call | X32, rules)));
    }
    let refusal = SeccompAction::Errno(libc::EPERM as u32);
    let filter =
        SeccompFilter::new(rules, SeccompAction::Allow, refusal, std::env::consts::ARCH.try_into()?)?;
    Ok(seccompiler::apply_filter(&BpfProgram::try_from(filter)?)?)
}
