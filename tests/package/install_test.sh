#!/bin/bash
# Installs into a scratch folder, tries what was installed, and uninstalls.
# Usage: install_test.sh VERSION
set -euo pipefail
version=$1
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
prefix=$scratch/prefix

expect() {
    [[ $2 == *"$3"* && ($3 || ! $2) ]] && return
    printf '%s: expected "%s", and got:\n%s\n' "$1" "$3" "$2" >&2
    exit 1
}

completions() {
    local COMP_WORDS=("$@") COMP_CWORD=$(($# - 1)) COMPREPLY=()

    "_$1" "$1" "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
    echo "${COMPREPLY[*]}"
}

page() {
    groff -man -ww -Tascii -P-cbou -rLL=200n "$prefix/share/man/man${1##*.}/$1"
}

# The anchors that a page's headings get on the usual hosts of repositories.
anchors() {
    sed -n 's/^#\+ //p' "$1" | tr 'A-Z ' a-z- | tr -cd 'a-z0-9_\n-'
}

broken_links() {
    local file link target
    grep -oHE '\]\([^):]+\)' "$1"/*.md | while IFS=: read -r file link; do
        link=${link:2:-1}
        target=$1/${link%%#*}
        [[ $link != '#'* ]] || target=$file
        [[ -f $target ]] && { [[ $link != *'#'* ]] || grep -qxF "${link#*#}" <(anchors "$target"); } ||
            echo "$file: $link"
    done
}

"${MAKE:-make}" -s install DESTDIR="$scratch/staged root" PREFIX=/usr
expect DESTDIR "$(cat "$scratch/staged root/usr/lib/systemd/system/sqlsmd.service")" =/usr/sbin/sqlsmd
"${MAKE:-make}" -s install PREFIX="$prefix"
expect "broken links" "$(broken_links "$prefix/share/doc/sqlsm")" ""
for page in docs/*.md; do
    [[ $page == */manual.md ]] || expect "the manual's index" "$(cat docs/manual.md)" "(${page#docs/})"
done
expect "the package's version" "$(head -1 debian/changelog)" "($version)"

(
    cd /
    PATH=$prefix/sbin:$prefix/bin:$PATH
    expect sqlsmd "$(sqlsmd --version)" "sqlsmd $version"
    expect smq "$(smq --version)" "smq $version"
    expect sqlsm-perfd "$(sqlsm-perfd --version)" "sqlsm-perfd $version"
    examples=$prefix/share/doc/sqlsm/examples
    sqlsmd --check -F "$examples/sqlsm.conf" -P "$examples/partitions.conf" \
        -Q -Y "$examples/qos-policy.conf" >/dev/null

    for name in sqlsmd.8 smq.1 sqlsm.conf.5 sqlsm-perfd.8 sqlsm-web.8 smctl.1; do
        expect "warnings from $name" "$(page $name 2>&1 >/dev/null)" ""
    done
    # shellcheck source=etc/completion.bash
    . "$prefix/share/bash-completion/completions/smq"
    for name in sqlsmd.8 smq.1; do
        text=$(page $name)
        for flag in $(completions "${name%.*}" --); do
            expect $name "$text" "$flag"
        done
    done
    expect sqlsm-perfd.8 "$(page sqlsm-perfd.8)" "--interval SECONDS"
    expect sqlsm-web.8 "$(page sqlsm-web.8)" "--add-user NAME:ROLE"
    expect smq.1 "$(page smq.1)" "backup FILE"
    expect sqlsm.conf.5 "$(page sqlsm.conf.5)" "sweep_interval 10"
    expect smctl.1 "$(page smctl.1)" "--pkey KEY"
    expect completion "$(completions smctl -m why undr)" undrain
    expect completion "$(completions smctl --json apply par)" partitions
    expect completion "$(completions smctl partition add t --ind)" --index0
    expect prolog "$(find "$prefix/share/sqlsm/slurm" -perm -111 -type f)" prolog.sh
    expect completion "$(completions sqlsmd --pri)" --priority
    expect completion "$(completions smq --db x sta)" status
    expect completion "$(completions smq whatif --cu)" --cut

    units=("$prefix"/lib/systemd/system/{sqlsmd,sqlsmd@0x1,sqlsm-perfd,sqlsm-observe,sqlsm-web{,@0x1}}.service)
    expect units "$(systemd-analyze verify --man=no "${units[@]}" 2>&1 | grep sqlsm)" ""
    systemd-analyze security --offline=yes --threshold=20 "${units[0]}" >/dev/null
    systemd-analyze security --offline=yes --threshold=20 "${units[2]}" >/dev/null
    systemd-analyze security --offline=yes --threshold=20 "${units[4]}" >/dev/null
    expect "the web server's user" "$(cat "${units[4]}")" User=sqlsm-web
    expect "the web server's devices" "$(grep -E '^(DeviceAllow=|User=sqlsm$)' "${units[4]}")" ""
    expect "the collector's user" "$(cat "${units[2]}")" User=sqlsm-perfd
    expect "the collector's rights" "$(grep -E '^(StateDirectory|User)=sqlsm$' "${units[2]}")" ""
    expect observer "$(cat "${units[3]}")" Type=notify
)

"${MAKE:-make}" -s uninstall DESTDIR="$scratch/staged root" PREFIX=/usr
"${MAKE:-make}" -s uninstall PREFIX="$prefix"
expect "files left behind" "$(find "$scratch" -type f)" ""
echo "install: passed"
