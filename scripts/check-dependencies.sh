#!/bin/sh
# usage: check-dependencies.sh AMALGAMATION 'HEADER:APT:DNF...' COMPILER [FLAG...]
# Says in one message all that the build lacks. An empty AMALGAMATION means the system's SQLite.
set -eu
amalgamation=$1 libraries=$2
shift 2
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
faults='' apt='' dnf='' needs_amalgamation=''
# For HAVING with no GROUP BY.
oldest=3.39.0 oldest_number=3039000

lacks() {
    faults="$faults
  - $1"
    apt="$apt${2:+ $2}" dnf="$dnf${3:+ $3}"
}

# compiles SOURCE COMPILER [FLAG...]
compiles() {
    printf '%b\n' "$1" >"$scratch/probe.c"
    shift
    compiler=$*
    # shellcheck disable=SC2086
    $compiler "$scratch/probe.c" ${link:--E} -o "$scratch/probe" >/dev/null 2>&1
}

check_sqlite() {
    new_enough="#include <sqlite3.h>\n#if SQLITE_VERSION_NUMBER < $oldest_number\n#error\n#endif"
    uses_sessions='#include <sqlite3.h>\nint main(void) { return sqlite3session_create(0, 0, 0); }'

    if [ "$amalgamation" ]; then
        if [ ! -f "$amalgamation" ] || [ ! -f "${amalgamation%.c}.h" ]; then
            lacks "SQLITE must name a folder that holds sqlite3.c and sqlite3.h, and ${amalgamation%/*} does not"
        elif ! compiles "$new_enough" "$@"; then
            lacks "$amalgamation is older than SQLite $oldest"
        else
            return 0
        fi
    elif ! compiles '#include <sqlite3.h>' "$@"; then
        lacks 'sqlite3.h is missing' libsqlite3-dev
    elif ! compiles "$new_enough" "$@"; then
        lacks "the system's SQLite is older than $oldest"
    elif ! (link=-lsqlite3 && compiles "$uses_sessions" "$@"); then
        lacks "the system's SQLite has no session extension"
    else
        return 0
    fi
    needs_amalgamation=yes
}

link=''
compiles '' "$@" || lacks "the compiler ($1) does not run" gcc gcc
for library in $libraries; do
    header=${library%%:*} packages=${library#*:}
    compiles "#include <$header>" "$@" || lacks "$header is missing" "${packages%:*}" "${packages#*:}"
done
check_sqlite "$@"
[ "$faults" ] || exit 0

exec >&2
echo "sqlsm cannot be built yet:$faults"
[ -z "$apt" ] || printf '%s\n' 'On Debian or Ubuntu:' "  sudo apt-get install$apt"
[ -z "$dnf" ] || printf '%s\n' 'On a rebuild of RHEL 9 or 10 (docs/install.md has RHEL itself):' \
    "  sudo dnf install --enablerepo=crb$dnf"
[ -z "$needs_amalgamation" ] || printf '%s\n' \
    "Where the system has no SQLite from $oldest on with the session extension, as on RHEL 9 and 10," \
    'unpack an amalgamation from https://sqlite.org/download.html, and run:' \
    '  make SQLITE=path/to/its/folder'
exit 1
