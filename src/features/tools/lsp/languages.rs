//! The languages, their servers, and where a project of each starts.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::base::paths;

pub struct Language {
    pub name: &'static str,
    /// Each file extension, with the protocol's name for it.
    pub kinds: &'static [(&'static str, &'static str)],
    /// Commands, the preferred first.
    pub servers: &'static [&'static [&'static str]],
    /// The nearest folder with one of these is the project. When one changes, the server starts again.
    pub manifests: &'static [&'static str],
}

const SCRIPTS: [(&str, &str); 8] = [
    ("ts", "typescript"),
    ("mts", "typescript"),
    ("cts", "typescript"),
    ("tsx", "typescriptreact"),
    ("js", "javascript"),
    ("mjs", "javascript"),
    ("cjs", "javascript"),
    ("jsx", "javascriptreact"),
];

pub static LANGUAGES: [Language; 10] = [
    Language {
        name: "TypeScript/JavaScript",
        kinds: &SCRIPTS,
        servers: &[
            &["tsc", "--lsp", "--stdio"],
            &["tsgo", "--lsp", "--stdio"],
            &["typescript-language-server", "--stdio"],
        ],
        manifests: &["tsconfig.json", "jsconfig.json", "package.json"],
    },
    Language {
        name: "JSON",
        kinds: &[("json", "json"), ("jsonc", "jsonc")],
        servers: &[&["biome", "lsp-proxy"], &["vscode-json-language-server", "--stdio"]],
        manifests: &["biome.json", "biome.jsonc", "package.json"],
    },
    Language {
        name: "C/C++",
        kinds: &[
            ("c", "c"),
            ("h", "c"),
            ("cc", "cpp"),
            ("cpp", "cpp"),
            ("cxx", "cpp"),
            ("hh", "cpp"),
            ("hpp", "cpp"),
            ("hxx", "cpp"),
        ],
        // Diagnostics need no index, which would take minutes, and it is to leave no files behind.
        servers: &[&["clangd", "--background-index=false", "--pch-storage=memory", "--log=error"]],
        manifests: &["compile_commands.json", "build/compile_commands.json", "compile_flags.txt", ".clangd"],
    },
    Language {
        name: "Python",
        kinds: &[("py", "python"), ("pyi", "python")],
        servers: &[&["pyright-langserver", "--stdio"], &["basedpyright-langserver", "--stdio"]],
        manifests: &["pyrightconfig.json", "pyproject.toml", "setup.py", "setup.cfg", "requirements.txt"],
    },
    Language {
        name: "Rust",
        kinds: &[("rs", "rust")],
        servers: &[&["rust-analyzer"]],
        manifests: &["Cargo.toml"],
    },
    Language {
        name: "Go",
        kinds: &[("go", "go")],
        servers: &[&["gopls", "serve"]],
        manifests: &["go.work", "go.mod"],
    },
    Language {
        name: "Ruby",
        kinds: &[("rb", "ruby"), ("rake", "ruby")],
        servers: &[&["solargraph", "stdio"]],
        manifests: &[".solargraph.yml", "Gemfile"],
    },
    Language {
        name: "Java",
        kinds: &[("java", "java")],
        servers: &[&["jdtls"]],
        manifests: &["pom.xml", "build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts"],
    },
    Language {
        name: "Lua",
        kinds: &[("lua", "lua")],
        servers: &[&["lua-language-server"]],
        manifests: &[".luarc.json", ".luarc.jsonc"],
    },
    Language {
        name: "Svelte",
        kinds: &[("svelte", "svelte")],
        servers: &[&["svelteserver", "--stdio"]],
        manifests: &["svelte.config.js", "package.json"],
    },
];

/// The language of a file, and the protocol's name for it.
pub fn of(file: &Path) -> Option<(&'static Language, &'static str)> {
    LANGUAGES.iter().find_map(|language| Some((language, language.kind(file)?)))
}

impl Language {
    fn kind(&self, file: &Path) -> Option<&'static str> {
        let extension = file.extension()?;
        self.kinds.iter().find(|(known, _)| extension.eq_ignore_ascii_case(known)).map(|(_, kind)| *kind)
    }

    /// Whether a change to this file can change the diagnostics of another.
    pub fn depends_on(&self, file: &Path) -> bool {
        let imports_scripts = ["TypeScript/JavaScript", "Svelte"].contains(&self.name);
        self.kind(file).is_some()
            || (imports_scripts && LANGUAGES[..2].iter().any(|other| other.kind(file).is_some()))
    }

    /// With no manifest in the repository, it is the working directory, or the folder of a file outside that.
    pub fn root(&self, file: &Path, cwd: &Path) -> PathBuf {
        let home = paths::home();
        for folder in file.ancestors().skip(1).take_while(|folder| *folder != home || *folder == cwd) {
            if self.manifests.iter().any(|manifest| folder.join(manifest).exists()) {
                // One rust-analyzer loads a whole workspace, so its crates share it.
                let mut above =
                    folder.ancestors().take_while(|above| self.is_rust() && above.starts_with(cwd));
                return above.find(|above| above.join("Cargo.lock").exists()).unwrap_or(folder).into();
            }
            if folder.join(".git").exists() {
                break;
            }
        }
        if file.starts_with(cwd) { cwd } else { file.parent().unwrap_or(file) }.into()
    }

    /// rust-analyzer answers before it has loaded the project, and leaves most errors to cargo.
    pub fn is_rust(&self) -> bool {
        self.name == "Rust"
    }

    /// What a server is told at its start, with its `settings` by section. Without trust, it is asked to run none
    /// of the project's code.
    pub fn options(&self, is_trusted: bool) -> Value {
        match self.name {
            // A folder of its own keeps its work from waiting for the user's builds.
            "Rust" if is_trusted => json!({ "cargo": { "targetDir": true }, "checkOnSave": false }),
            "Rust" => json!({
                "cargo": { "buildScripts": { "enable": false } },
                "procMacro": { "enable": false },
                "checkOnSave": false,
            }),
            "Java" if !is_trusted => json!({ "settings": { "java": { "import": {
                "gradle": { "enabled": false },
                "maven": { "enabled": false },
            } } } }),
            "Java" => json!({ "settings": { "java": { "import": {
                "gradle": { "offline": { "enabled": true } },
                "maven": { "offline": { "enabled": true } },
            } } } }),
            // It publishes in stages. This way they follow at once, and are reported as work.
            "Go" => json!({ "verboseWorkDoneProgress": true, "diagnosticsDelay": "0s" }),
            "Ruby" => json!({ "diagnostics": true, "settings": { "solargraph": { "diagnostics": true } } }),
            // It calls every file clean unless told to validate, and would fetch schemas.
            "JSON" => {
                json!({ "handledSchemaProtocols": ["file"], "settings": { "json": { "validate": { "enable": true } } } })
            }
            "Svelte" => json!({ "isTrusted": is_trusted }),
            // It would otherwise fetch types from npm.
            "TypeScript/JavaScript" => json!({
                "disableAutomaticTypingAcquisition": true,
                "userPreferences": { "disableAutomaticTypeAcquisition": true },
                "settings": { "js/ts": { "tsserver": { "automaticTypeAcquisition": { "enabled": false } } } },
            }),
            _ => json!({}),
        }
    }

    /// What a check leaves out in a project that is not trusted.
    pub fn untrusted_gap(&self) -> Option<&'static str> {
        match self.name {
            "Rust" => Some("cargo check, build scripts and procedural macros"),
            "Java" => Some("Gradle and Maven"),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_project_starts_at_the_nearest_manifest_or_at_a_cargo_workspace() {
        let folder = tempfile::tempdir().unwrap();
        let cwd = folder.path();
        for name in
            [".git/HEAD", "Cargo.toml", "Cargo.lock", "package.json", "a/Cargo.toml", "a/tsconfig.json"]
        {
            crate::base::store::write(&cwd.join(name), b"").unwrap();
        }
        let root = |file: &str| of(Path::new(file)).unwrap().0.root(&cwd.join(file), cwd);
        assert_eq!(root("a/src/x.TSX"), cwd.join("a"));
        assert_eq!(["b/x.js", "a/src/x.rs", "a/x.py"].map(root), [cwd; 3]);
    }
}
