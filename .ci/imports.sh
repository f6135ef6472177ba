#!/bin/sh
# Imports point down the list of layers, and no feature imports another.
set -eu
cd "$(dirname "$0")/../src"

offenders() {
    above=app
    for layer in features api ui services pi term config base sys; do
        grep -rnE "crate::($above)\b" "$layer" || true
        above="$above|$layer"
    done
    for folder in features/*/*/; do
        grep -rnoE 'crate::features::[a-z_{]+(::[a-z_{]+)?' "$folder" | grep -v "::$(basename "$folder")\$" || true
        grep -n '^use super::[a-z]' "$folder/mod.rs" /dev/null || true
    done
}

! offenders | grep .
