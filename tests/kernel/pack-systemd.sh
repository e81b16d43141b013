#!/bin/bash
# usage: pack-systemd.sh KERNEL_BUILD DEB... >ARCHIVE
# Writes what a guest needs, beyond pack.sh's files, to boot systemd and to install these packages:
# this machine's Debian packages of both, less their manuals, and dpkg's record of them.
set -euo pipefail
root=$(mktemp -d -t sqlsm.XXXXXX)
trap 'rm -rf "$root"' EXIT
kernel=$1
shift

# Those that the packages ask for, without versions or alternatives.
mapfile -t depends < <(for deb; do dpkg-deb -f "$deb" Depends; done |
    tr , '\n' | awk '{ print $1 }' | sort -u)
system=(systemd libsystemd-shared udev dpkg init-system-helpers perl-base dash kmod logrotate)

chmod 755 "$root"
mkdir -p "$root"/{etc,root,usr/{bin,sbin,lib,lib64},var/{tmp,lib/dpkg/{info,updates},lib/logrotate}}
ln -s -t "$root" usr/{bin,sbin,lib,lib64}
# tmp.conf would empty /tmp at boot, and the checkout may be there.
dpkg-query -L "${system[@]}" "${depends[@]}" |
    grep -E '^/(usr/)?(s?bin|lib)/|^/etc/(logrotate.conf|dpkg/dpkg.cfg)$|^/usr/share/dpkg/' |
    grep -vE '/(gconv|unicore|hwdb.d|catalog|boot)/|/tmp.conf$' | while read -r file; do
    [ -d "$file" ] || [ ! -e "$file" ] || echo "${file#/}"
done | tar -c -C / -T - | tar -x -C "$root" --keep-directory-symlink
find "$root" -type f \( -executable -o -name '*.so*' \) -exec ldd {} + 2>/dev/null |
    awk '/^\t/' | grep -o '/[^ ]*' | sort -u | xargs cp -nL --parents -t "$root" || true

dpkg-query -s "${depends[@]}" | awk '/^[^ ]/ { keep = /^(Package|Status|Arch|Multi|Version|Maint|Desc)/ }
    keep && /^[^ ]/ || /^$/' >"$root/var/lib/dpkg/status"
echo 1 >"$root/var/lib/dpkg/info/format"
dpkg-query -W -f "$root/var/lib/dpkg/info/"'${binary:Package}.list\n' "${depends[@]}" | xargs touch

cp -t "$root/etc" /usr/lib/os-release
cp /usr/share/base-passwd/passwd.master "$root/etc/passwd"
cp /usr/share/base-passwd/group.master "$root/etc/group"
mkdir -p "$root/etc/logrotate.d"
echo 0123456789abcdef0123456789abcdef >"$root/etc/machine-id" # Or this is a first boot.

# Nothing loads ib_umad but the units.
release=$(basename "$(realpath "$kernel/headers")")
release=${release#linux-headers-}
install -D -t "$root/lib/modules/$release" "$kernel"/modules/ib_{core,umad}.ko
touch "$root/lib/modules/$release"/modules.{order,builtin,builtin.modinfo}
/sbin/depmod -b "$root" "$release"

cp -t "$root/root" "$@"
cd "$root"
find . | cpio --quiet -o -H newc -R 0:0
