#!/bin/bash
# usage: pack.sh FILE_OR_PROGRAM... >ARCHIVE
# Writes an initramfs with these files and the libraries that they load, at the paths that they
# have here. A word with no slash is looked for in PATH.
set -euo pipefail
PATH=$PATH:/usr/sbin:/sbin
root=$(mktemp -d -t sqlsm.XXXXXX)
trap 'rm -rf "$root"' EXIT

files=()
for word; do
    [[ $word == */* ]] || word=$(type -P "$word" || echo "/usr/bin/$word")
    files+=("$(realpath -s "$word")")
done
mapfile -t libraries < <(ldd "${files[@]}" 2>/dev/null | awk '/^\t/' | grep -o '/[^ ]*' | sort -u)
mkdir -p "$root"/{dev,proc,sys,tmp,run,var/log,usr/{bin,sbin,lib,lib64}}
ln -s -t "$root" usr/{bin,sbin,lib,lib64}
ln -s ../run "$root/var/run"
cp -L --parents -t "$root" "${files[@]}" "${libraries[@]}"
cd "$root"
find . | cpio --quiet -o -H newc -R 0:0
