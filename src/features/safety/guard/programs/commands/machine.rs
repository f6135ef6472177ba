//! What the user keeps on this machine: volumes, keys and sessions.

use super::Table;
use crate::features::safety::guard::rules::Id::{
    KillAll, KillByName, KillMultiplexer, KillSession, OverwriteUserFile, RemoveKey, RemoveUserFile,
    RemoveVolumes,
};

#[rustfmt::skip]
pub const TABLE: Table = &[
    ("docker podman nerdctl finch", &[
        (RemoveVolumes, "volume rm|remove|prune"),
        (RemoveVolumes, "system prune --volumes"),
        (RemoveVolumes, "system reset"),
        (RemoveVolumes, "machine rm|reset"),
        (RemoveVolumes, "compose down|rm -v|--volumes|--volume"),
        (RemoveVolumes, "compose up -V|--renew-anon-volumes"),
        (RemoveVolumes, "rm -v|--volumes"),
        (RemoveVolumes, "container rm -v|--volumes"),
    ]),
    ("docker-compose podman-compose sail", &[(RemoveVolumes, "down|rm -v|--volumes|--volume"), (RemoveVolumes, "up -V|--renew-anon-volumes")]),
    ("colima limactl orb orbctl ddev", &[(RemoveVolumes, "delete|reset")]),

    ("gpg gpg2", &[(RemoveKey, "--delete-secret-keys|--delete-secret-key|--delete-secret-and-public-keys|--delete-secret-and-public-key")]),
    ("pass gopass", &[(RemoveKey, "rm|remove|delete")]),
    ("security", &[(RemoveKey, "delete-keychain|delete-generic-password|delete-internet-password|delete-identity")]),

    ("chezmoi", &[
        (OverwriteUserFile, "apply|update !-n"),
        (OverwriteUserFile, "init -a|--apply|--one-shot !-n"),
        (RemoveUserFile, "destroy|remove|rm|purge !-n"),
    ]),
    ("yadm", &[(OverwriteUserFile, "reset --hard"), (OverwriteUserFile, "checkout|clone -f|--force")]),
    ("rcup", &[(OverwriteUserFile, "-f")]),

    ("pm2", &[(KillByName, "kill"), (KillByName, "delete|del|stop all")]),
    ("forever", &[(KillByName, "stopall")]),
    ("supervisorctl", &[(KillByName, "shutdown"), (KillByName, "stop all")]),
    ("killall5", &[(KillAll, "")]),
    ("loginctl", &[(KillSession, "terminate-*|kill-*")]),
    ("systemctl", &[
        (KillSession, "exit --user"),
        (KillSession, "stop|kill|restart .. user@*|user-*|session-*|graphical-session*|display-manager*|gdm*|sddm*|lightdm*"),
        (KillMultiplexer, "stop|kill|restart .. tmux*|zellij*|screen|screen.service|screen@*"),
        (KillMultiplexer, "disable|mask .. tmux*|zellij*|screen|screen.service|screen@* --now"),
    ]),
    ("brew", &[(KillMultiplexer, "services stop|kill|restart tmux|zellij")]),
    ("launchctl", &[(KillSession, "reboot")]),
    ("screen", &[(KillMultiplexer, ".. quit|kill -X")]),
    ("zellij", &[
        (KillMultiplexer, "kill-session|k|kill-all-sessions|ka"),
        (KillMultiplexer, "delete-session|d|delete-all-sessions|da -f|--force"),
        (KillMultiplexer, "action close-pane|close-tab"),
    ]),
    ("wezterm", &[(KillMultiplexer, "cli kill-pane")]),
    ("kitty kitten", &[(KillMultiplexer, "@ close-window|close-tab")]),
];
