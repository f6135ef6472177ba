#!/usr/bin/env bash
# zig as a C compiler for macOS, without the options that only Apple's clang takes.
options=()
while [ $# -gt 0 ]; do
    case $1 in
        -arch | -isysroot) shift ;;
        --target=* | -gfull | -mmacosx-version-min=*) ;;
        *) options+=("$1") ;;
    esac
    shift
done
exec "$ZIG" cc -target aarch64-macos "${options[@]}"
