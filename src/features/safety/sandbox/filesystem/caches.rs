//! The folders outside a project that its package managers must write.

use std::env;
use std::path::PathBuf;

use crate::base::log::LogError;
use crate::base::paths;
use crate::sys::USER_CACHE;

/// A program, the variable that moves its folder, where that is otherwise, and the cache within it.
const CACHES: [(&str, &str, &str, &str); 14] = [
    ("cargo", "CARGO_HOME", ".cargo", "registry"),
    ("cargo", "CARGO_HOME", ".cargo", "git"),
    ("npm", "npm_config_cache", ".npm", ""),
    ("npm", "XDG_CACHE_HOME", USER_CACHE, "node-gyp"),
    ("yarn", "XDG_CACHE_HOME", USER_CACHE, "yarn"),
    ("yarn", "YARN_GLOBAL_FOLDER", ".yarn/berry", ""),
    ("pnpm", "XDG_CACHE_HOME", USER_CACHE, "pnpm"),
    ("pnpm", "XDG_DATA_HOME", ".local/share", "pnpm/store"),
    ("bun", "BUN_INSTALL", ".bun", "install/cache"),
    ("pip", "XDG_CACHE_HOME", USER_CACHE, "pip"),
    ("uv", "XDG_CACHE_HOME", USER_CACHE, "uv"),
    ("go", "XDG_CACHE_HOME", USER_CACHE, "go-build"),
    ("go", "GOPATH", "go", "pkg"),
    ("mvn", "MAVEN_USER_HOME", ".m2", "repository"),
];

/// Each with its program.
pub fn folders() -> impl Iterator<Item = (&'static str, PathBuf)> {
    CACHES.into_iter().map(|(program, variable, usual, cache)| {
        let moved = env::var_os(variable).map(PathBuf::from).filter(|folder| folder.is_absolute());
        (program, moved.unwrap_or_else(|| paths::home().join(usual)).join(cache))
    })
}

/// Only what exists can be mounted, and a program could not make its own cache from inside.
pub fn create_missing() {
    for (_, folder) in
        folders().filter(|(program, folder)| !folder.exists() && which::which_global(program).is_ok())
    {
        std::fs::create_dir_all(folder).or_log("cannot make a cache folder for the sandbox");
    }
}
