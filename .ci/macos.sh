#!/usr/bin/env bash
# Runs clippy for macOS from any system. Nothing is linked or run.
set -euo pipefail
cd "$(dirname "$0")/.."

target=aarch64-apple-darwin
tools=$PWD/target/tools/macos

# Where rustup cannot fetch the target's library, conda-forge has it with a compiler of its own.
if [ ! -x "$tools/rust/bin/cargo" ] && ! rustup target add "$target" 2>/dev/null; then
    micromamba create -q -y -p "$tools/rust" -c conda-forge rust=1.96.0 "rust-std-$target=1.96.0"
fi
PATH=$tools/rust/bin:$PATH

# tree-sitter has C in it, and zig carries Apple's headers.
if [ "$(uname)" != Darwin ]; then
    [ -x "$tools/ziglang/zig" ] || python3 -m pip install -q --root-user-action=ignore --target "$tools" ziglang==0.15.2
    export ZIG=$tools/ziglang/zig
    export CC_aarch64_apple_darwin=$PWD/.ci/zig-cc.sh AR_aarch64_apple_darwin="$ZIG ar"
fi
cargo clippy --locked --all-targets --target "$target" --target-dir target/macos -- -D warnings
