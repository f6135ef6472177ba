//! What the sandbox allows and denies, and how one set of rules is laid on another.

pub mod confirmed;
pub mod consent;
pub mod file;
pub mod patterns;
pub mod policy;
mod typos;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::network::domain::Pattern;
use crate::base::{links, paths};

/// In a list of what is allowed, stands for the entries of the layers below.
pub const INHERITED: &str = "...";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum List {
    AllowWrite,
    DenyWrite,
    DenyRead,
    AllowRead,
    AllowedDomains,
    DeniedDomains,
    Strip,
    UnconfinedTools,
}

impl List {
    pub const ALL: [Self; 8] = [
        Self::AllowWrite,
        Self::DenyWrite,
        Self::DenyRead,
        Self::AllowRead,
        Self::AllowedDomains,
        Self::DeniedDomains,
        Self::Strip,
        Self::UnconfinedTools,
    ];

    pub fn key(self) -> &'static str {
        match self {
            Self::AllowWrite => "filesystem.allowWrite",
            Self::DenyWrite => "filesystem.denyWrite",
            Self::DenyRead => "filesystem.denyRead",
            Self::AllowRead => "filesystem.allowRead",
            Self::AllowedDomains => "network.allowedDomains",
            Self::DeniedDomains => "network.deniedDomains",
            Self::Strip => "env.strip",
            Self::UnconfinedTools => "tools.allowUnconfined",
        }
    }

    fn allows(self) -> bool {
        matches!(self, Self::AllowWrite | Self::AllowRead | Self::AllowedDomains | Self::UnconfinedTools)
    }

    fn defaults(self) -> &'static str {
        match self {
            Self::AllowWrite => ". /tmp",
            Self::DenyRead => {
                "~/.ssh ~/.aws ~/.gnupg ~/.npmrc ~/.netrc ~/.git-credentials ~/.pypirc ~/.cargo/credentials.toml \
                 ~/.config/gh ~/.config/gcloud ~/.azure ~/.kube ~/.docker/config.json"
            }
            Self::AllowedDomains => {
                "*.anthropic.com api.openai.com npmjs.org *.npmjs.org registry.yarnpkg.com pypi.org *.pypi.org \
                 files.pythonhosted.org crates.io *.crates.io proxy.golang.org sum.golang.org github.com *.github.com \
                 raw.githubusercontent.com objects.githubusercontent.com release-assets.githubusercontent.com"
            }
            // The usual secrets are kept apart, since they have exceptions that an entry of the user's has not.
            Self::DenyWrite => "",
            Self::AllowRead | Self::DeniedDomains | Self::Strip | Self::UnconfinedTools => "",
        }
    }

    /// Whether `wide` allows all that `narrow` does.
    fn covers(self, wide: &str, narrow: &str, project: &Path) -> bool {
        let place = |entry| links::resolve(&paths::anchor(project, entry));
        wide == narrow
            || match self {
                Self::AllowedDomains => {
                    matches!((wide.parse::<Pattern>(), narrow.parse()), (Ok(wide), Ok(narrow)) if wide.covers(&narrow))
                }
                // The temporary folder does not open a home inside it, and nor does `allowRead` open a denied
                // path below it. So an entry for either says more than the one above it did.
                Self::AllowWrite => {
                    let is_inside = |wide: &Path| place(narrow).starts_with(wide);
                    let (wide, home) = (place(wide), links::resolve(&paths::home()));
                    is_inside(&wide) && !(is_inside(&home) && home.starts_with(&wide) && home != wide)
                }
                _ => false,
            }
    }
}

/// Each loosens the sandbox when it is on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Switch {
    Caches,
    UnixSockets,
    LocalBinding,
    HostProc,
}

impl Switch {
    pub const ALL: [Self; 4] = [Self::Caches, Self::UnixSockets, Self::LocalBinding, Self::HostProc];

    pub fn key(self) -> &'static str {
        match self {
            Self::Caches => "filesystem.allowCaches",
            Self::UnixSockets => "network.allowAllUnixSockets",
            Self::LocalBinding => "network.allowLocalBinding",
            Self::HostProc => "enableWeakerNestedSandbox",
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Enabled {
    /// There is no file, or its `enabled` is null.
    #[default]
    Unsaid,
    /// There is a file, without the key.
    Implied,
    Stated(bool),
}

/// What one file says.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Layer {
    pub enabled: Enabled,
    pub lists: BTreeMap<List, Vec<String>>,
    pub switches: BTreeMap<Switch, bool>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rules {
    /// `None` until some file has configured the sandbox.
    pub enabled: Option<bool>,
    lists: BTreeMap<List, Vec<String>>,
    switches: BTreeSet<Switch>,
}

impl Default for Rules {
    fn default() -> Self {
        let entries = |list: List| (list, list.defaults().split_whitespace().map(String::from).collect());
        Self { enabled: None, lists: List::ALL.map(entries).into(), switches: [Switch::Caches].into() }
    }
}

impl Rules {
    pub fn list(&self, list: List) -> &[String] {
        self.lists.get(&list).map_or(&[], Vec::as_slice)
    }

    pub fn has(&self, switch: Switch) -> bool {
        self.switches.contains(&switch)
    }

    pub fn add(&mut self, list: List, entry: &str) {
        let entries = self.lists.entry(list).or_default();
        if !entries.iter().any(|known| known == entry) {
            entries.push(entry.into());
        }
    }

    /// A layer's denials are added. Its list of what is allowed replaces ours, unless it has [`INHERITED`].
    pub fn with(mut self, layer: &Layer) -> Self {
        self.enabled = match layer.enabled {
            Enabled::Unsaid => self.enabled,
            Enabled::Implied => self.enabled.or(Some(true)),
            Enabled::Stated(is_on) => Some(is_on),
        };
        for (&list, entries) in &layer.lists {
            if list.allows() && !entries.iter().any(|entry| entry == INHERITED) {
                self.lists.insert(list, Vec::new());
            }
            entries.iter().filter(|entry| *entry != INHERITED).for_each(|entry| self.add(list, entry));
        }
        self.switches.extend(layer.switches.keys());
        self.switches.retain(|switch| layer.switches.get(switch) != Some(&false));
        self
    }

    /// The denials that start in the project.
    pub fn relative_denials(&self) -> impl Iterator<Item = (List, &String)> {
        let entries = |list| self.list(list).iter().map(move |entry| (list, entry));
        [List::DenyRead, List::DenyWrite]
            .into_iter()
            .flat_map(entries)
            .filter(|(_, entry)| patterns::is_relative(entry))
    }

    /// Those denials, spelled so that they mean the same from any project.
    pub fn anchored_denials(&self, project: &Path) -> Vec<(List, String)> {
        let project = globset::escape(&project.to_string_lossy());
        let anchored = |entry| paths::anchor(project.as_ref(), entry).to_string_lossy().into_owned();
        self.relative_denials().map(|(list, entry)| (list, anchored(entry))).collect()
    }

    pub fn remove(&mut self, list: List, entry: &str) {
        self.lists.entry(list).or_default().retain(|known| known != entry);
    }

    /// Takes over what `other` denies, and that it is on.
    pub fn with_denials_of(mut self, other: &Self) -> Self {
        self.enabled = self.enabled.max(other.enabled);
        for list in List::ALL.into_iter().filter(|list| !list.allows()) {
            other.list(list).iter().for_each(|entry| self.add(list, entry));
        }
        self
    }

    fn permits(&self, list: List, entry: &str, project: &Path) -> bool {
        let entries = self.list(list);
        entries.iter().any(|known| known == entry)
            || entries.iter().any(|wide| list.covers(wide, entry, project))
    }

    /// The rules that allow only what both allow.
    pub fn meet(&self, other: &Self, project: &Path) -> Self {
        let switches = &self.switches & &other.switches;
        let mut met = Self { enabled: self.enabled.max(other.enabled), lists: BTreeMap::new(), switches };
        for list in List::ALL {
            met.lists.insert(list, Vec::new());
            for (source, limit) in [(self, other), (other, self)] {
                let is_kept = |entry: &&String| !list.allows() || limit.permits(list, entry, project);
                source.list(list).iter().filter(is_kept).for_each(|entry| met.add(list, entry));
            }
        }
        met
    }

    /// Each way in which `wanted` is looser, for a person to read.
    pub fn loosenings(&self, wanted: &Self, project: &Path) -> Vec<String> {
        let mut found = Vec::from_iter((wanted.enabled < self.enabled).then(|| "enabled: false".to_owned()));
        for list in List::ALL {
            if list.allows() {
                let new = wanted.list(list).iter().filter(|entry| !self.permits(list, entry, project));
                found.extend(new.map(|entry| format!("{}: add {entry}", list.key())));
            } else {
                let gone = self.list(list).iter().filter(|entry| !wanted.list(list).contains(entry));
                found.extend(gone.map(|entry| format!("{}: remove {entry}", list.key())));
            }
        }
        found.extend(
            wanted.switches.difference(&self.switches).map(|switch| format!("{}: true", switch.key())),
        );
        found
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    fn layer(list: List, entries: &[&str]) -> Layer {
        let entries = entries.iter().copied().map(String::from).collect();
        Layer { enabled: Enabled::Implied, lists: [(list, entries)].into(), ..Layer::default() }
    }

    #[test]
    fn a_list_of_allowances_replaces_or_extends_and_denials_only_grow() {
        let with = |list, entries| Rules::default().with(&layer(list, entries));
        assert_eq!(with(List::AllowWrite, &["out"]).list(List::AllowWrite), ["out"]);
        assert_eq!(with(List::AllowWrite, &["...", "out"]).list(List::AllowWrite), [".", "/tmp", "out"]);
        assert_eq!(with(List::DenyRead, &[]).list(List::DenyRead)[0], "~/.ssh");
        assert_eq!(with(List::Strip, &[]).enabled, Some(true));
    }

    #[test]
    fn a_link_in_the_project_is_not_part_of_it() {
        let folder = tempfile::tempdir().unwrap();
        std::os::unix::fs::symlink("/usr", folder.path().join("link")).unwrap();
        let ours = Rules::default().with(&layer(List::AllowWrite, &["."]));
        let theirs = ours.clone().with(&layer(List::AllowWrite, &["link", "out", "out/../../other"]));
        assert_eq!(ours.meet(&theirs, folder.path()).list(List::AllowWrite), ["out"]);
    }

    fn any_layer() -> impl Strategy<Value = Layer> {
        let entries =
            ["...", ".", "out", "/", "/srv", "*", "a.test", "*.a.test", "b.a.test:80", "10.0.0.0/8"];
        let entries = prop::collection::vec(prop::sample::select(entries.map(String::from).to_vec()), 0..4);
        let lists = prop::collection::btree_map(prop::sample::select(&List::ALL[..]), entries, 0..5);
        let switches =
            prop::collection::btree_map(prop::sample::select(&Switch::ALL[..]), any::<bool>(), 0..3);
        (any::<bool>(), lists, switches).prop_map(|(is_on, lists, switches)| Layer {
            enabled: Enabled::Stated(is_on),
            lists,
            switches,
        })
    }

    proptest! {
        #![proptest_config(seeded(100))]

        #[test]
        fn a_meet_is_no_looser_than_either_side(first in any_layer(), second in any_layer()) {
            let project = Path::new("/srv/project");
            let ours = Rules::default().with(&first);
            let theirs = ours.clone().with(&second);
            let met = ours.meet(&theirs, project);
            prop_assert_eq!(ours.loosenings(&met, project), [""; 0]);
            prop_assert_eq!(theirs.loosenings(&met, project), [""; 0]);
            prop_assert_eq!(&ours.meet(&ours, project), &ours);
        }
    }
}
