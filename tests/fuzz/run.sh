#!/bin/sh
# Usage: tests/fuzz/run.sh <output|input|guard|redact|patch> [libFuzzer's options, such as -max_total_time=60]
# It needs nightly Rust and cargo-fuzz. That wants a package of its own, which is written under target/fuzz.
set -eu

root=$(cd "$(dirname "$0")/../.." && pwd)
name=${1:?name a target}
shift
package=$root/target/fuzz
mkdir -p "$package/corpus/$name"
cp "$root/Cargo.lock" "$package"

cat >"$package/Cargo.toml" <<END
[package]
name = "wishcraft-fuzz"
edition = "2024"
metadata.cargo-fuzz = true

[dependencies]
fastrand = "*"
libfuzzer-sys = "0.4"
memchr = "*"
ratatui = { version = "*", default-features = false }
wishcraft = { path = "../.." }

[[bin]]
name = "$name"
path = "$name.rs"

[workspace]
END

cat >"$package/$name.rs" <<END
#![no_main]
#[path = "../../tests/fuzz/mod.rs"]
pub mod targets;
libfuzzer_sys::fuzz_target!(|data: &[u8]| targets::$name::check(data));
END

cd "$root"
exec cargo +nightly fuzz run --fuzz-dir "$package" "$name" "$package/corpus/$name" "tests/fuzz/seeds/$name" -- "$@"
