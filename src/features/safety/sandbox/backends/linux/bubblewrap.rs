//! bubblewrap's arguments, and finding out whether it can start here.

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use crate::base::child::Exec;
use crate::base::runtime::block_on;
use crate::base::text;
use crate::features::safety::sandbox::filesystem::layout::{Layout, Mount};
use crate::features::safety::sandbox::filesystem::places::Places;
use crate::features::safety::sandbox::rules::{Rules, Switch};

/// It takes 9,000 arguments, and needs three for a mount.
const MOST_MOUNTS: usize = 2500;
const ISOLATION: [&str; 8] = [
    "--unshare-user",
    "--unshare-pid",
    "--unshare-net",
    "--unshare-ipc",
    "--die-with-parent",
    "--as-pid-1",
    "--cap-drop",
    "ALL",
];

/// Each of `overlays` is a file, and the one that it stands in for.
pub fn args(layout: &Layout, overlays: &[(PathBuf, PathBuf)], rules: &Rules) -> io::Result<Vec<OsString>> {
    // One that hides a folder takes twice the arguments.
    let closed = layout.mounts.iter().filter(|(_, mount)| *mount == Mount::ClosedFolder).count();
    let count = layout.mounts.len() + closed + layout.pins.len();
    if count > MOST_MOUNTS {
        return Err(io::Error::other(format!(
            "denyRead and denyWrite need {count} mounts here, and the most is {MOST_MOUNTS}. Deny their folders instead"
        )));
    }
    let mut args = Vec::from(ISOLATION.map(OsString::from));
    let mut add = |option: &str, paths: &[&Path]| {
        args.push(option.into());
        args.extend(paths.iter().map(OsString::from));
    };
    let [root, dev, proc, null] = ["/", "/dev", "/proc", "/dev/null"].map(Path::new);
    add("--ro-bind", &[root, root]);
    // The kernel will not rename a folder that has a mount on it anywhere in the namespace. These are covered
    // by the writable mounts that follow, so files still move in and out of them as on one disk.
    layout.pins.iter().rev().for_each(|pin| add("--tmpfs", &[pin]));
    let (whole, mounts) =
        layout.mounts.split_at(usize::from(layout.mounts.first().is_some_and(|(path, _)| path == root)));
    if let [(_, mount)] = whole {
        if *mount != Mount::Writable {
            return Err(io::Error::other("denyRead hides the whole file system"));
        }
        add("--bind", &[root, root]);
    }
    add("--dev", &[dev]);
    if rules.has(Switch::HostProc) {
        add("--ro-bind", &[proc, proc]);
    } else {
        add("--proc", &[proc]);
        // root owns the kernel's settings, with or without capabilities.
        if rustix::process::geteuid().is_root() {
            add("--remount-ro", &[proc]);
        }
    }
    let mut overlays = Some(overlays);
    for (path, mount) in mounts {
        for (copy, file) in overlays.take_if(|_| mount.hides()).into_iter().flatten() {
            add("--ro-bind", &[copy, file]);
        }
        match mount {
            Mount::Writable => add("--bind-try", &[path, path]),
            Mount::ReadOnly => add("--ro-bind-try", &[path, path]),
            Mount::HiddenFolder => add("--tmpfs", &[path]),
            Mount::ClosedFolder => {
                add("--perms", &["0000".as_ref()]);
                add("--tmpfs", &[path]);
            }
            // Devices cannot be opened on such a mount, so reading it is an error rather than an empty file.
            Mount::HiddenFile => add("--ro-bind", &[null, path]),
        }
    }
    let hidden =
        mounts.iter().filter(|(_, mount)| matches!(mount, Mount::HiddenFolder | Mount::ClosedFolder));
    hidden.for_each(|(path, _)| add("--remount-ro", &[path]));
    Ok(args)
}

/// Starts a real sandbox. Returns the program, or the cause and the fix.
pub fn probe(places: &Places, rules: &Rules) -> Result<PathBuf, String> {
    let program = places.program("bwrap").ok_or(
        "bubblewrap is not installed. Install it, as with `sudo apt install bubblewrap` or `sudo dnf install bubblewrap`",
    )?;
    let mut command = Command::new(&program);
    command
        .args(args(&Layout::default(), &[], rules).map_err(|error| error.to_string())?)
        .args(["/bin/sh", "-c", ":"]);
    command.env_clear();
    let output = block_on(Exec::new(command).timeout(Duration::from_secs(20)).output(4096))
        .map_err(|error| format!("bubblewrap {error:#}"))?;
    if output.status.success() {
        return Ok(program);
    }
    let said = text::headline(&String::from_utf8_lossy(&output.stderr));
    let setting =
        |name: &str| std::fs::read_to_string(format!("/proc/sys/{name}")).unwrap_or_default().trim().into();
    Err(format!("bubblewrap failed ({said}). {}", fix(&said, setting)))
}

fn fix(said: &str, setting: impl Fn(&str) -> String) -> &'static str {
    if setting("kernel/apparmor_restrict_unprivileged_userns") == "1" {
        "AppArmor restricts user namespaces here, as on Ubuntu 24.04. Give bwrap a profile with `userns,` in \
         /etc/apparmor.d, or run `sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0`"
    } else if setting("kernel/unprivileged_userns_clone") == "0" {
        "Allow user namespaces with `sudo sysctl kernel.unprivileged_userns_clone=1`"
    } else if setting("user/max_user_namespaces") == "0" {
        "Allow user namespaces with `sudo sysctl user.max_user_namespaces=15000`"
    } else if said.contains("mount proc") {
        "In a container, set enableWeakerNestedSandbox to true in sandbox.json"
    } else {
        "It needs user namespaces; a container must be started with a seccomp profile that allows them"
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn too_many_mounts_are_refused() {
        let layout = Layout {
            pins: (0..=MOST_MOUNTS).map(|at| format!("/{at}").into()).collect(),
            ..Layout::default()
        };
        let error = args(&layout, &[], &Rules::default()).unwrap_err();
        assert!(error.to_string().contains("need 2501 mounts here, and the most is 2500"));
    }

    #[test]
    fn the_fix_fits_the_cause() {
        let only = |name: &'static str, value: &'static str| {
            move |asked: &str| if asked.ends_with(name) { value.into() } else { String::new() }
        };
        assert!(
            fix("setting up uid map: Permission denied", only("unprivileged_userns", "1"))
                .contains("AppArmor")
        );
        assert!(fix("", only("max_user_namespaces", "0")).contains("max_user_namespaces=15000"));
        assert!(
            fix("Can't mount proc on /newroot/proc", only("none", "")).contains("enableWeakerNestedSandbox")
        );
    }
}
