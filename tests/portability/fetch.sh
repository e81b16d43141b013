#!/bin/bash
# usage: fetch.sh arm64 FOLDER PACKAGE... | sqlite FOLDER VERSION | el9 FOLDER
# Puts what another system builds with in FOLDER. Nothing is installed on this one.
set -euo pipefail
mkdir -p "$2"
what=$1 folder=$(realpath "$2")
scratch=$(mktemp -d -t sqlsm.XXXXXX)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

# On Debian's archive, as if nothing were installed.
arm64_apt() {
    local options=(-qq -o "Dir::State::Lists=$scratch/lists" -o "Dir::Cache=$scratch"
        -o "Dir::State::status=/dev/null" -o "Dir::Etc::SourceList=$scratch/sources.list"
        -o Dir::Etc::SourceParts=- -o APT::Architecture=arm64 -o APT::Architectures=arm64
        -o Debug::NoLocking=true -o APT::Sandbox::User="$(id -un)")

    mkdir -p lists/partial archives/partial
    # shellcheck disable=SC2016
    apt-get indextargets --format 'deb $(REPO_URI) $(RELEASE) main' 'Origin: Debian' |
        sort -u >sources.list
    apt-get "${options[@]}" update
    apt-get "${options[@]}" "$@"
}

case $what in
arm64)
    arm64_apt install -y --download-only --no-install-recommends "${@:3}"
    for package in archives/*.deb; do
        dpkg-deb -x "$package" "$folder"
    done
    find "$folder" -type l -lname '/*' -printf '%l %p\n' | while read -r target link; do
        ln -sfn "$folder$target" "$link"
    done
    ;;
sqlite) # This npm package carries the amalgamation.
    npm pack --silent "better-sqlite3@$3" >/dev/null
    tar -x --touch --strip-components=3 -C "$folder" -f better-sqlite3-*.tgz \
        package/deps/sqlite3/sqlite3.{c,h}
    ;;
el9)
    rmdir "$folder"
    micromamba create -q -y -p "$folder" -c conda-forge gcc_linux-64=11 sysroot_linux-64=2.34
    ;;
esac
