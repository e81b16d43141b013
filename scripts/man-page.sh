#!/bin/sh
# Completes a page from man/ with what the programs say of themselves.
# Usage: man-page.sh BUILD_FOLDER VERSION <man/PAGE
set -eu
build=$1

flags() {
    "$build/$1" --help |
        sed -n 's/-/\\-/g; s/^  *\(\\-.*[^ ]\)   *\([^ ].*\)/.TP\n.B \1\n\\\&\2/p'
}

reports() {
    "$build/smq" --csv --no-header reports | cut -d, -f1 | while read -r name; do
        "$build/smq" "$name" --help | sed 's/-/\\-/g; 1s/^usage: smq /.TP\n.B /; 2s/^/\\\&/'
    done
}

sed "s/@VERSION@/$2/" | while IFS= read -r line; do
    case $line in
    @FLAGS@) flags sqlsmd ;;
    @PERFD_FLAGS@) flags sqlsm-perfd ;;
    @WEB_FLAGS@) flags sqlsm-web ;;
    @SMCTL_FLAGS@) flags smctl ;;
    @REPORTS@) reports ;;
    @OPTIONS@) scripts/option-list.sh man <etc/sqlsm.conf ;;
    *) printf '%s\n' "$line" ;;
    esac
done
