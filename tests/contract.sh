#!/bin/sh
# Runs the tests of what the bridge relies on against another version of pi.
#
#     tests/contract.sh 1.9.1 [more test filters]
set -eu

cd "$(dirname "$0")/.."
version=${1:?name a version of pi, or a tag such as latest}
shift
prefix=$PWD/target/pi/$version

tests/tools/install.sh
mkdir -p "$prefix"
PATH=$PWD/target/tools/node_modules/.bin:$PATH npm install --prefix "$prefix" --ignore-scripts --no-audit --no-fund \
    --loglevel=error "@earendil-works/pi-coding-agent@$version"

[ $# -gt 0 ] || set -- ask:: cache:: cursor:: day:: directory:: guardrails:: guests:: input:: integrations:: lifecycle:: looping:: moving:: \
    neighbours:: output:: overlay:: patch:: patch_parity:: run_commands:: \
    sandbox:: search:: secrets:: sessions:: skills:: stash:: teams:: tokens::
WISHCRAFT_TEST_PI=$prefix/node_modules/.bin cargo test --test e2e -- "$@"
