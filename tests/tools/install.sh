#!/bin/sh
# Installs what the tests need: pi, Node and an old git under target/tools, and a few programs from the system's packages.
# The tests call this themselves. Extra arguments name more programs to install.
set -eu

here=$(cd "$(dirname "$0")" && pwd)
tools=$(cd "$here/../.." && pwd)/target/tools

missing=
for program in chromium curl clangd git gopls less npm tmux vim zsh fish "$@"; do
    command -v "$program" >/dev/null || missing="$missing $program"
done
[ "$(uname)" != Linux ] || command -v bwrap >/dev/null || missing="$missing bubblewrap"
[ "$(uname)" != Linux ] || command -v faketime >/dev/null || missing="$missing faketime"
[ "$(uname)" != Linux ] || command -v Xvfb >/dev/null || missing="$missing xvfb"
[ "$(uname)" != Linux ] || command -v xsel >/dev/null || missing="$missing xsel"
command -v go >/dev/null || missing="$missing golang-go"
# rustup has a program of this name even when it lacks the server.
if ! rust-analyzer --version >/dev/null 2>&1 && [ ! -x /usr/bin/rust-analyzer ]; then
    if grep -qs bookworm /etc/os-release; then
        # The minus signs keep out a second toolchain, which it recommends.
        missing="$missing rust-web-analyzer cargo-web- rust-web-src-"
    else
        missing="$missing rust-analyzer"
    fi
fi
command -v rg >/dev/null || missing="$missing ripgrep"
command -v fdfind >/dev/null || command -v fd >/dev/null || missing="$missing fd-find"
if [ -n "$missing" ]; then
    sudo=
    [ "$(id -u)" = 0 ] || sudo="sudo -n"
    # shellcheck disable=SC2086 # Both are lists of words.
    if ! { $sudo apt-get update -qq && $sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq $missing; }; then
        echo "The tests need these programs; please install them:$missing" >&2
        exit 1
    fi
fi

# git 2.34 is the oldest that works, and reftable needs 2.45.
conda_git() {
    [ -x "$tools/$1/bin/git" ] || ! command -v micromamba >/dev/null ||
        micromamba create -q -y -p "$tools/$1" -c conda-forge "$2"
}
conda_git old-git git=2.34
git init -h 2>&1 | grep -q ref-format || conda_git new-git 'git>=2.45'

# Without their optional parts, which are large programs that no test runs.
if ! cmp -s "$here/packages/package-lock.json" "$tools/packages/installed.json"; then
    mkdir -p "$tools/packages"
    cp "$here/packages/package.json" "$here/packages/package-lock.json" "$tools/packages"
    npm ci --prefix "$tools/packages" --legacy-peer-deps --omit=optional --ignore-scripts --no-audit --no-fund --loglevel=error
    cp "$here/packages/package-lock.json" "$tools/packages/installed.json"
fi

if ! cmp -s "$here/package-lock.json" "$tools/installed.json"; then
    mkdir -p "$tools"
    cp "$here/package.json" "$here/package-lock.json" "$tools"
    npm ci --prefix "$tools" --ignore-scripts --no-audit --no-fund --loglevel=error
    # Several of the Node packages offer a `node`, and npm may link one that it did not install.
    for node in "$tools"/node_modules/node-*/bin/node; do
        ln -sf "$node" "$tools/node_modules/.bin/node"
    done
    cp "$here/package-lock.json" "$tools/installed.json"
fi
