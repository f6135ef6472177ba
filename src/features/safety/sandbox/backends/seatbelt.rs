//! Confining a command with macOS's `sandbox-exec`. Only the text of its profile is tested.

#![cfg_attr(target_os = "linux", allow(dead_code, reason = "it is compiled here only to be tested"))]

use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::sync::Arc;
use std::time::Duration;

use crate::base::child::Exec;
use crate::base::runtime::block_on;
use crate::features::safety::sandbox::calls::running::RunningCommand;
use crate::features::safety::sandbox::filesystem::layout::{Layout, Mount};
use crate::features::safety::sandbox::filesystem::places::Places;
use crate::features::safety::sandbox::network::proxy;
use crate::features::safety::sandbox::rules::policy::Policy;
use crate::features::safety::sandbox::rules::{Rules, Switch};
use crate::pi::gate::Spawn;

pub const MECHANISM: &str = "sandbox-exec";
const PROGRAM: &str = "/usr/bin/sandbox-exec";
/// Of two rules that match, the later wins.
const PREAMBLE: &str = r#"(version 1)
(deny default)
(allow process-exec process-fork sysctl-read file-read* file-ioctl pseudo-tty ipc-posix-sem ipc-posix-shm)
(allow signal process-info* (target same-sandbox))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo" "com.apple.system.logger" "com.apple.logd" "com.apple.bsd.dirhelper" "com.apple.system.notification_center" "com.apple.FSEvents"))
(allow file-write-data (literal "/dev/null" "/dev/zero" "/dev/ptmx" "/dev/dtracehelper") (subpath "/dev/fd"))
"#;

fn profile(layout: &Layout, rules: &Rules, port: u16) -> String {
    let quoted =
        |path: &Path| format!("\"{}\"", path.to_string_lossy().replace('\\', r"\\").replace('"', "\\\""));
    let mut lines = vec![format!("(allow network-outbound (remote ip \"localhost:{port}\"))")];
    if rules.has(Switch::LocalBinding) {
        lines.push(r#"(allow network-bind network-inbound (local ip "localhost:*"))"#.into());
        lines.push(r#"(allow network-outbound (remote ip "localhost:*"))"#.into());
    }
    if rules.has(Switch::UnixSockets) {
        lines.push("(allow network* (local unix-socket) (remote unix-socket))".into());
    }
    for (path, mount) in &layout.mounts {
        let (read, write) = match mount {
            Mount::Writable => ("allow", "allow"),
            Mount::ReadOnly => ("allow", "deny"),
            Mount::HiddenFolder | Mount::ClosedFolder | Mount::HiddenFile => ("deny", "deny"),
        };
        lines.push(format!(
            "({read} file-read* (subpath {0}))({write} file-write* (subpath {0}))",
            quoted(path)
        ));
    }
    lines.extend(layout.pins.iter().map(|pin| format!("(deny file-write-unlink (literal {}))", quoted(pin))));
    PREAMBLE.to_owned() + &lines.join("\n")
}

pub fn confine(
    spawn: &mut Spawn,
    program: &Path,
    layout: &Layout,
    policy: &Policy,
    run: Arc<RunningCommand>,
) -> io::Result<()> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let port = listener.local_addr()?.port();
    proxy::advertise(&mut spawn.env, port);
    let (program, shell) = (program.to_string_lossy(), spawn.shell.to_string_lossy());
    let words =
        ["exec", &program, "-p", &profile(layout, policy.rules(), port), &shell, "-c", &spawn.command];
    (spawn.command, spawn.shell) = (shlex::try_join(words).map_err(io::Error::other)?, "/bin/sh".into());
    run.serve(proxy::serve(vec![listener], run.clone()));
    Ok(())
}

pub fn probe(_: &Places, rules: &Rules) -> Result<PathBuf, String> {
    let mut command = Command::new(PROGRAM);
    command.args(["-p", &profile(&Layout::default(), rules, 1), "/bin/sh", "-c", ":"]);
    let started = block_on(Exec::new(command).timeout(Duration::from_secs(20)).stdout(4096));
    started
        .map(|_| PROGRAM.into())
        .map_err(|error| format!("{error:#}. It cannot run inside another sandbox"))
}

/// Commands have no localhost of their own here.
pub fn listening_ports() -> Option<Vec<u16>> {
    None
}

/// No part of wishcraft runs inside.
pub fn step() -> Option<anyhow::Result<ExitCode>> {
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_profile_follows_the_layout_and_keeps_paths_as_text() {
        let mounts =
            [("/p", Mount::Writable), ("/p/.git/config", Mount::ReadOnly), (r#"/a")\"#, Mount::HiddenFolder)];
        let layout = Layout {
            mounts: mounts.map(|(path, mount)| (path.into(), mount)).into(),
            pins: ["/p/.git".into()].into(),
        };
        assert_eq!(
            profile(&layout, &Rules::default(), 4321).strip_prefix(PREAMBLE).unwrap(),
            r#"(allow network-outbound (remote ip "localhost:4321"))
(allow file-read* (subpath "/p"))(allow file-write* (subpath "/p"))
(allow file-read* (subpath "/p/.git/config"))(deny file-write* (subpath "/p/.git/config"))
(deny file-read* (subpath "/a\")\\"))(deny file-write* (subpath "/a\")\\"))
(deny file-write-unlink (literal "/p/.git"))"#
        );
    }
}
