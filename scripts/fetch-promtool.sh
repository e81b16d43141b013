#!/bin/sh
# usage: fetch-promtool.sh FILE
# Takes promtool out of Debian's prometheus package, since installing that would start a server.
set -eu
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT

(
    cd "$folder"
    apt-get download -qq prometheus 2>/dev/null || { # The package lists are missing, or old.
        $([ "$(id -u)" = 0 ] || echo sudo) apt-get update -qq
        apt-get download -qq prometheus
    }
)
dpkg-deb --fsys-tarfile "$folder"/prometheus_*.deb | tar -xO --occurrence ./usr/bin/promtool >"$1"
chmod +x "$1"
