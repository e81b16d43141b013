#!/bin/bash
# usage: el9_test.sh FOLDER AMALGAMATION VERSION
# Builds the RPM with the gcc 11 and glibc 2.34 of FOLDER/el9, and runs its programs.
# The other libraries are this system's.
set -euo pipefail
folder=$1 work=$1/el9-rpm
compiler=$folder/el9/bin/x86_64-conda-linux-gnu-gcc
system=/usr/lib/x86_64-linux-gnu

fail() {
    echo "FAILED: $*" >&2
    exit 1
}

rm -rf "$work"
mkdir -p "$work/lib"
# Linked one by one, so that the newer glibc beside them is not found.
ln -s -t "$work/lib" "$system"/lib{ibumad,ssl,crypto,systemd,archive,inih,jansson,event*}.so

CC="$compiler -idirafter /usr/include -idirafter ${system/lib/include}" \
    CFLAGS='-O2 -g -D_FORTIFY_SOURCE=2 -fstack-protector-strong -fPIE' \
    LDFLAGS="-pie -L$work/lib -Wl,--allow-shlib-undefined,-z,now" \
    "${MAKE:-make}" rpm BUILD="$work" SQLITE="$2" RPMBUILD_FLAGS="--nodeps --dbpath $work/rpmdb" \
    >"$work/log" 2>&1 || fail "$(tail -n 40 "$work/log")"

package=$(echo "$work"/rpm/RPMS/*/sqlsm-"$3"-*.rpm)
needs=$(rpm --dbpath "$work/rpmdb" -qp --requires "$package")
newest=$(grep -o 'GLIBC_[0-9.]*' <<<"$needs" | sort -V | tail -n 1)
[ "$newest" = GLIBC_2.34 ] || fail "the RPM needs $newest"
! grep sqlite <<<"$needs" || fail "the RPM needs the system's SQLite"
rpm2cpio "$package" | cpio --quiet -id -D "$work/root"
"$work/root/usr/bin/smq" --version | grep 'SQLite 3\.39\.' || fail 'it has another SQLite'

! nm -Du "$work"/root/usr/*bin/* | grep -w 'ini_[a-z_]*' | grep -v ini_parse ||
    fail "only Debian's inih has that"

tests/portability/scriptlets_test.sh "$package"
tests/package/programs_test.sh "$work/root/usr" "$3"
echo 'el9: passed'
