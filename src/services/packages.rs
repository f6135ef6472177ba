//! The pi packages that wishcraft replaces, and how it stands aside while one is still loaded.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::config::read_object;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Package {
    Wishcraft,
    PowerlineFooter,
    ClaudeAddons,
    Decorated,
    Tools,
    Hyperchart,
}

/// Its name without a scope, and the scope that it must have if the name alone is too common.
const NAMES: [(Package, &str, Option<&str>); 6] = [
    (Package::Wishcraft, "pi-wishcraft", None),
    (Package::PowerlineFooter, "pi-powerline-footer", None),
    (Package::ClaudeAddons, "pi-claude-addons", None),
    (Package::Decorated, "decorated-pi", None),
    (Package::Tools, "pi-tools", Some("akshaykarle")),
    (Package::Hyperchart, "pi-hyperchart", None),
];

/// These stay ours: one leads to the doctor, and the other confines the model, which pi-tools's does not.
const KEPT_COMMANDS: [&str; 2] = ["wishcraft", "sandbox"];

/// A package that pi has loaded.
#[derive(Clone, Debug, PartialEq)]
pub struct Loaded {
    pub package: Package,
    /// Its folder, or its one file.
    pub root: PathBuf,
}

impl Package {
    pub fn name(self) -> &'static str {
        NAMES.iter().find(|(package, ..)| *package == self).map_or("", |(_, name, _)| name)
    }

    /// By an npm name or a git address, as in `npm:@scope/name@1.0` or `git:host/owner/name.git`.
    pub fn named(source: &str) -> Option<Self> {
        let source = source.to_lowercase();
        let parts = || source.split(['/', ':', '@', '#']).map(|part| part.trim().trim_end_matches(".git"));
        let has = |word: &str| parts().any(|part| part == word);
        NAMES.iter().find(|(_, name, scope)| has(name) && scope.is_none_or(has)).map(|(package, ..)| *package)
    }

    /// The settings that keep us from doing a second time what it does. Guardrails that refuse stay on.
    pub fn overrides(self) -> Vec<(&'static str, Value)> {
        let off = |keys: &[&'static str]| keys.iter().map(|key| (*key, json!(false))).collect::<Vec<_>>();
        let unset = |keys: &[&'static str], to: Value| keys.iter().map(|key| (*key, to.clone())).collect();
        match self {
            Self::Wishcraft => [
                Self::PowerlineFooter.overrides(),
                off(&["wishcraft.readHints", "wishcraft.inlineSkills"]),
                unset(
                    &[
                        "wishcraft.hooks.postToolUse",
                        "wishcraft.hooks.sessionStart",
                        "wishcraft.hooks.turnEnd",
                    ],
                    json!([]),
                ),
            ]
            .concat(),
            Self::PowerlineFooter => {
                [off(&["powerline.welcome"]), unset(&["workingVibe"], Value::Null)].concat()
            }
            Self::ClaudeAddons => {
                [off(&["wishcraft.repeatPaste"]), unset(&["wishcraft.cursor"], json!("block"))].concat()
            }
            Self::Decorated => [
                off(&[
                    "wishcraft.prompt.subfolderContext",
                    "wishcraft.prompt.docsSkill",
                    "wishcraft.prompt.terse",
                    "wishcraft.oversize.enabled",
                    "wishcraft.wakatime.enabled",
                ]),
                unset(&["wishcraft.models.image", "wishcraft.models.compact"], Value::Null),
            ]
            .concat(),
            Self::Tools | Self::Hyperchart => Vec::new(),
        }
    }
}

impl Loaded {
    /// The package that holds `path`. Its package.json decides, since a checkout can have any name.
    pub fn at(path: &Path) -> Option<Self> {
        let places = || path.ancestors().filter(|place| place.is_absolute());
        // Loose extensions belong to no project that happens to be around them.
        let inside =
            || places().take_while(|place| ![".pi", "node_modules"].iter().any(|name| place.ends_with(name)));
        let manifest = inside().find_map(|folder| {
            let name =
                read_object(&folder.join("package.json")).ok()?["name"].as_str().map(Package::named)?;
            Some((name, folder))
        });
        let by_name = || {
            inside().take(3).find_map(|place| {
                Some((Package::named(place.file_stem()?.to_str()?), place))
                    .filter(|(found, _)| found.is_some())
            })
        };
        let (package, root) = manifest.or_else(by_name)?;
        Some(Self { package: package?, root: root.into() })
    }

    pub fn among(extensions: &[PathBuf]) -> Vec<Self> {
        let mut all: Vec<Self> = Vec::new();
        for found in extensions.iter().filter_map(|path| Self::at(path)) {
            if !all.contains(&found) {
                all.push(found);
            }
        }
        all
    }

    /// Whether our command `name` is left to the one that `file` registers.
    pub fn takes(&self, name: &str, file: &Path) -> bool {
        file.starts_with(&self.root) && !KEPT_COMMANDS.contains(&name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::store;

    #[test]
    fn a_package_is_known_by_its_source_or_its_manifest_and_by_nothing_else() {
        assert_eq!(Package::named("npm:@akshaykarle/pi-tools@1.2"), Some(Package::Tools));
        assert_eq!(Package::named("https://example.com/a/Decorated-Pi.git#v1"), Some(Package::Decorated));
        assert_eq!(["npm:@other/pi-tools", "npm:decorated-pi-extras"].map(Package::named), [None; 2]);

        let folder = tempfile::tempdir().unwrap();
        let at = |file: &str| Loaded::at(&folder.path().join(file)).map(|found| found.package);
        for (place, name) in [("checkout", "pi-claude-addons"), ("decorated-pi", "other")] {
            let manifest = json!({ "name": name }).to_string();
            store::write(&folder.path().join(place).join("package.json"), manifest.as_bytes()).unwrap();
        }
        assert_eq!(at("checkout/extensions/loop.ts"), Some(Package::ClaudeAddons));
        assert_eq!(at("pi-wishcraft/index.ts"), Some(Package::Wishcraft));
        assert_eq!([at("checkout/.pi/extensions/mine.ts"), at("decorated-pi/index.ts")], [None; 2]);
    }
}
