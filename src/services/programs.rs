//! Finding the programs that features work with.

use std::collections::BTreeMap;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::base::paths;

#[derive(Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Programs {
    /// Where a program such as `rtk` or `clangd` is, by name, if not on PATH: `{"path": file or folder}`.
    #[schemars(extend("x-needs-trust" = true))]
    dependencies: BTreeMap<String, Dependency>,
}

#[derive(Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
struct Dependency {
    /// The program, or the folder that holds it.
    path: Option<PathBuf>,
}

impl Programs {
    /// The path that the user has given for it, whether or not anything is there.
    pub fn given(&self, name: &str) -> Option<PathBuf> {
        let path = paths::expand_tilde(self.dependencies.get(name)?.path.as_ref()?);
        Some(if path.is_dir() { path.join(name) } else { path })
    }

    pub fn find(&self, name: &str) -> Option<PathBuf> {
        self.find_all(name).next()
    }

    /// In the order of `PATH`.
    pub fn find_all(&self, name: &str) -> impl Iterator<Item = PathBuf> + use<> {
        which::which_all_global(self.given(name).unwrap_or_else(|| name.into())).into_iter().flatten()
    }
}
