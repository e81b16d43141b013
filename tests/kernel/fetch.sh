#!/bin/bash
# usage: fetch.sh FLAVOUR DIRECTORY
# Unpacks what the guest needs of Debian's current linux-image-FLAVOUR and its headers. Nothing is
# installed, so the way this machine boots stays as it is.
set -euo pipefail
flavour=$1
mkdir -p "$2"
cd "$2"

# needed_by PACKAGE PATTERN: those of its dependencies.
needed_by() {
    apt-cache depends "$1" | awk -v wanted="^$2" '$1 == "Depends:" && $2 ~ wanted { print $2 }'
}

download() {
    image=$(needed_by "linux-image-$flavour" linux-image-) && [ -n "$image" ] || return
    headers=${image/image/headers}
    # shellcheck disable=SC2046
    apt-get download -qq "$image" "$headers" $(needed_by "$headers" 'linux-(headers|kbuild)-')
}

rm -rf ./*.deb root modules
download 2>/dev/null || { # The package lists are missing, or name a kernel that has been replaced.
    $([ "$(id -u)" = 0 ] || echo sudo) apt-get update -qq
    download || { echo "cannot download linux-image-$flavour" >&2 && exit 1; }
}
mkdir root modules
dpkg-deb --fsys-tarfile "$image"_*.deb | tar -x -C root --wildcards '*/vmlinuz-*' \
    '*/infiniband/core/*' '*/ulp/ipoib/*'
rm "$image"_*.deb
for package in ./*.deb; do
    dpkg-deb -x "$package" root
    rm "$package"
done
find root -name '*.ko.xz' -exec unxz {} +
find root -name '*.ko' -exec mv -t modules {} +
sed -i "s| /usr/src/| $PWD/root/usr/src/|" "root/usr/src/$headers/Makefile"
ln -sfn "root/usr/src/$headers" headers
ln -sfn "$(echo root/usr/src/*-common)" common-headers

# QEMU can start the uncompressed kernel, which spares each boot the unpacking.
packed=$(echo root/boot/vmlinuz-*)
read -r sectors < <(od -An -tu1 -j $((0x1f1)) -N 1 "$packed") # The x86 boot protocol's header.
read -r offset length < <(od -An -tu4 -j $((0x248)) -N 8 "$packed")
dd if="$packed" iflag=skip_bytes,count_bytes skip=$(((sectors + 1) * 512 + offset)) \
    count=$((length - 4)) bs=1M status=none | zstdcat >vmlinux # It reads xz too.
