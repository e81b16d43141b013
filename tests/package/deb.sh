#!/bin/bash
# usage: deb.sh TREE BUILD_DIRECTORY PACKAGE
# Builds the Debian package of a source tree in a copy of it. It takes over the objects that are
# compiled already, so the package differs from a user's in the compiler's flags alone.
set -euo pipefail
shopt -s extglob
scratch=$(mktemp -d -t sqlsm.XXXXXX)
trap 'rm -rf "$scratch"' EXIT
copy=$scratch/sqlsm

mkdir -p "$copy/build/debian"
tar -c -C "$1" --exclude=./build --exclude=./.git --exclude=node_modules . | tar -x -C "$copy"
cp -a -t "$copy/build/debian" "$2"/@(obj|gen|configured)
(cd "$copy" && env -u MAKEFLAGS -u MAKELEVEL DPKG_DEB_COMPRESSOR_TYPE=none \
    DEB_BUILD_OPTIONS='noautodbgsym nodwz' dpkg-buildpackage -b -nc --no-sign) >"$scratch/log" 2>&1 ||
    { cat "$scratch/log" && exit 1; }
mv "$scratch"/sqlsm_*.deb "$3"
