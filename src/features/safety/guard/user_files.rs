//! Which files outside the project are the user's, and so not the model's to lose.

use std::path::Path;

use super::files::expand;
use super::places::Map;
use super::secrets::is_credential_file;
use super::word::{self, BELOW};

const MOST_REMEMBERED: usize = 4096;
/// In the home folder. Even a new one of these changes how the account works, or hides another.
const ACCOUNT: &str = ".bashrc .bash_profile .bash_login .bash_aliases .bash_history .profile .zshrc .zshenv \
    .zprofile .zlogin .zsh_history .config/fish/config.fish .inputrc .vimrc .tmux.conf .gitconfig \
    .config/git/config .git-credentials .netrc .npmrc .pypirc .pgpass .ssh/config .ssh/authorized_keys \
    .ssh/known_hosts .ssh/id_rsa .ssh/id_ecdsa .ssh/id_ed25519 .aws/config .aws/credentials .kube/config \
    .docker/config.json";
/// In the home folder, or from the root. What is in these can be made again.
const DISPOSABLE: &str = ".cache Library/Caches .npm .pnpm-store .yarn/cache .bun/install/cache .cargo/registry \
    .cargo/git go/pkg .gradle/caches .m2/repository /var/cache /run /var/run /private/var/run /dev /proc /sys";
/// In the home folder, or from the root. Archives are unpacked into these to be looked at or installed.
const UNPACKED_INTO: &str = "Downloads .local bin opt /opt /usr/local";

impl Map {
    /// Whether removing or moving `path` takes something from the user.
    pub fn is_users(&self, path: &Path) -> bool {
        if self.is_workspace(path) {
            return false;
        }
        let places = self.real();
        let is_within = |folder: &Path| path.starts_with(folder) && path != folder;
        let is_precious =
            || is_credential_file(&path.to_string_lossy()) || path.iter().any(|part| part == ".git");
        // Where the project is the home folder, or a checkout is near, editing files is the job.
        let is_worked_on =
            || is_within(&places.project) && places.project.parent().is_some() || self.is_in_checkout(path);
        self.is_account_file(path)
            || !(is_within(&places.agent)
                || DISPOSABLE.split_ascii_whitespace().any(|folder| is_within(&places.home.join(folder)))
                || self.created.borrow().contains(path)
                || is_worked_on() && !is_precious())
    }

    /// Whether writing to `written`, which leads to `real`, loses something of the user's.
    pub fn overwrites_users(&self, written: &Path, real: &Path) -> bool {
        let holds_something = |path: &Path| {
            path.metadata().is_ok_and(|found| found.is_file() && found.len() > 0) && self.is_users(path)
        };
        let text = real.to_string_lossy();
        if self.is_workspace(real) {
            false
        } else if self.is_account_file(written) || self.is_account_file(real) {
            true
        } else if text.contains(BELOW) {
            self.is_users(real)
        } else if word::is_literal(&text) {
            holds_something(real)
        } else {
            expand(real).iter().any(|path| holds_something(path))
        }
    }

    /// Whether files of unknown names, put into `folder`, may land on the user's.
    pub fn holds_users_files(&self, folder: &Path) -> bool {
        let home = &self.real().home;
        if self.is_workspace(folder) {
            return false;
        }
        let mut account = ACCOUNT.split_ascii_whitespace();
        account.any(|file| home.join(file).starts_with(folder))
            || !UNPACKED_INTO.split_ascii_whitespace().any(|usual| folder.starts_with(home.join(usual)))
                && folder.read_dir().is_ok_and(|mut entries| entries.next().is_some())
                && self.is_users(&folder.join(BELOW.to_string()))
    }

    /// A file that the model makes is the model's to change again.
    pub fn note_if_new(&self, path: &Path) {
        let is_new = !self.is_workspace(path)
            && word::is_literal(&path.to_string_lossy())
            && path.symlink_metadata().is_err();
        let mut created = self.created.borrow_mut();
        if is_new && created.len() < MOST_REMEMBERED {
            created.insert(path.into());
        }
    }

    /// Whether it sets up the account or the machine, unlike a document or the source of some other project.
    pub fn is_setup(&self, path: &Path) -> bool {
        let real = self.resolve(path);
        let is_hidden = |path: &Path| {
            let mut inside =
                [&self.given.home, &self.real().home].into_iter().flat_map(|home| path.strip_prefix(home));
            inside.any(|rest| {
                rest.as_os_str().as_encoded_bytes().starts_with(b".") || rest.starts_with("Library")
            })
        };
        let is_systems =
            ["/etc", "/private/etc", "/usr", "/boot", "/var/spool"].iter().any(|top| real.starts_with(top));
        is_hidden(path) || is_hidden(&real) || is_systems || is_credential_file(&real.to_string_lossy())
    }

    fn is_account_file(&self, path: &Path) -> bool {
        let mut inside =
            [&self.given.home, &self.real().home].into_iter().flat_map(|home| path.strip_prefix(home));
        inside.any(|rest| word::is_among(&rest.to_string_lossy(), ACCOUNT))
    }

    /// A home folder under version control is no checkout in this sense.
    fn is_in_checkout(&self, path: &Path) -> bool {
        let above = path.ancestors().skip(1);
        above
            .take_while(|folder| !self.real().home.starts_with(folder))
            .any(|folder| folder.join(".git").exists())
    }
}
