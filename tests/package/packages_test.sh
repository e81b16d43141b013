#!/bin/bash
# usage: packages_test.sh VERSION HEADER:APT:DNF...
# Builds both packages from the objects that are compiled already. Each must hold all that the tree
# has to install, and the same as the other.
set -euo pipefail
export LC_ALL=C
version=$1
build=$(realpath "${SQLSM_BUILD:-build}")
scratch=$(mktemp -d -t sqlsm.XXXXXX)
trap 'rm -rf "$scratch"' EXIT
deb=$scratch/sqlsm.deb rpm=$scratch/sqlsm.rpm

fail() {
    echo "FAILED: $*" >&2
    exit 1
}

query_rpm() {
    rpm --dbpath "$scratch/rpmdb" -qp "$@" "$rpm"
}

# contents ROOT: each file's mode and path, less what differs by the distributions' own rules.
contents() {
    (cd "$1" && find -L . -type f -printf '%m /%P\n') |
        sed -E -e 's| /lib/| /usr/lib/|; s|\.gz$||; \,/doc/sqlsm/(changelog|copyright)$,d' \
            -e '\,/\.build-id/,d; s|^600 (/etc/sqlsm/sqlsm.conf)|644 \1|' | sort -k2
}

holds() {
    grep -q -- "$1\$" "$scratch/contents" || fail "the packages lack $1"
}

tests/package/deb.sh . "$build" "$deb" &
building_deb=$!
env -u MAKEFLAGS BUILD="$build" rpmbuild -bb --quiet --nodeps --build-in-place \
    --without bundled_sqlite --dbpath "$scratch/rpmdb" --define "_topdir $scratch" \
    --define "_rpmdir $scratch" --define '_rpmfilename sqlsm.rpm' \
    --define '_binary_payload w0.gzdio' rpm/sqlsm.spec >"$scratch/log" 2>&1 ||
    fail "rpmbuild: $(cat "$scratch/log")"
wait $building_deb
dpkg-deb -x "$deb" "$scratch/deb"
dpkg-deb -e "$deb" "$scratch/control"
rpm2cpio "$rpm" | cpio --quiet -id -D "$scratch/rpm"

contents "$scratch/rpm" >"$scratch/contents"
diff <(contents "$scratch/deb") "$scratch/contents" || fail 'the .deb (<) and the RPM (>) differ'
diff <(sort "$scratch/control/conffiles") <(query_rpm --configfiles | sort) ||
    fail 'the packages differ in which files an upgrade leaves alone'
for program in "$build"/*; do
    [[ -f $program && -x $program ]] || continue
    holds "^755 /usr/s\?bin/${program##*/}"
    holds "/man[18]/${program##*/}\.[18]"
    holds "/completions/${program##*/}"
done
while read -r file; do
    holds "/${file##*/}"
done < <(find man etc -name '*.[158]' -o -regex '.*\.\(service\|socket\|timer\|ya?ml\|json\|sh\)')

[[ $(dpkg-deb -f "$deb" Version) == "$version" && $(query_rpm --qf '%{VERSION}') == "$version" ]] ||
    fail "a package's version is not $version"
for library in "${@:2}"; do
    IFS=: read -r _ apt dnf <<<"$library"
    [[ $apt == libc6-dev ]] || grep -qw -- "$apt" debian/control || fail "debian/control lacks $apt"
    grep -qw -- "^BuildRequires:.* $dnf" rpm/sqlsm.spec || fail "rpm/sqlsm.spec lacks $dnf"
done

query_rpm --scripts >"$scratch/scriptlets"
grep -qF -- "$(grep '^u sqlsm ' etc/sqlsm.sysusers)" "$scratch/scriptlets" ||
    fail 'the RPM adds another user than etc/sqlsm.sysusers does'
! grep -E '^[^#]*(systemctl.* (start|restart|enable|preset)\b|\brm )' "$scratch/scriptlets" ||
    fail 'a scriptlet of the RPM starts a service, or removes files'
! query_rpm --list | grep ^/var || fail 'removing the RPM would take state along'
[[ $(query_rpm --qf '[%{FILEMODES:perms} %{FILEUSERNAME} %{FILENAMES}\n]' | grep -v ' root ') == \
    '-rw------- sqlsm /etc/sqlsm/sqlsm.conf' ]] || fail "the RPM's options file is not sqlsm's alone"

tests/package/programs_test.sh "$scratch/rpm/usr" "$version"
tests/package/programs_test.sh "$scratch/deb/usr" "$version"
echo 'packages: passed'
