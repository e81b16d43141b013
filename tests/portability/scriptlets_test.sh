#!/bin/bash
# usage: scriptlets_test.sh PACKAGE
# Installs, upgrades and erases the RPM in a scratch root, into which rpm confines its scriptlets.
# systemd-sysusers and systemd-tmpfiles are real there. systemctl and udevadm only note their calls.
set -euo pipefail
package=$1
umask 022

((EUID == 0)) || { echo "Left out: the RPM's scriptlets, which need root" && exit; }
root=$(mktemp -d -t sqlsm.XXXXXX)
trap 'rm -rf "$root"' EXIT

fail() {
    echo "FAILED: $*" >&2
    exit 1
}

furnish() {
    local programs name
    mapfile -t programs < <(type -P sh find chown setfacl systemd-sysusers systemd-tmpfiles)

    chmod 755 "$root"
    mkdir -p "$root"/{proc,usr/bin,run/{udev,systemd/system},dev/infiniband,var/tmp} \
        "$root/etc/systemd/system/multi-user.target.wants"
    ln -s usr/bin "$root/bin"
    cp -t "$root/usr/bin" "${programs[@]}"
    ldd "${programs[@]}" | grep -o '/[^ ]*\.so[^ ]*' | sort -u | xargs cp --parents -t "$root"
    echo root:x:0:0::/:/bin/sh >"$root/etc/passwd"
    echo root:x:0: >"$root/etc/group"
    for name in systemctl udevadm; do
        printf '#!/bin/sh\necho %s "$@" >>/calls\n' $name >"$root/usr/bin/$name"
        chmod +x "$root/usr/bin/$name"
    done
}

# transact RPM_ARGUMENT...: a scriptlet may hide its status, so any output counts as a failure.
transact() {
    local output
    : >"$root/calls"
    # shellcheck disable=SC2016
    output=$(unshare --mount sh -c 'mount -t proc -o ro proc "$0/proc" && exec rpm --root "$0" "$@"' \
        "$root" --dbpath /rpmdb --nodeps "$@" 2>&1) || fail "rpm $*: $output"
    ! grep -v -e 'use Alien instead' -e 'assuming you know' -e '^Creating ' -e '^$' <<<"$output" ||
        fail "rpm $* complained"
}

# asked_systemd CALL...
asked_systemd() {
    diff <(printf '%s\n' "$@") <(sed -n 's/^systemctl //p' "$root/calls") ||
        fail 'the scriptlets asked other things of systemd'
}

# belongs FILE MODE USER GROUP
belongs() {
    [[ $(chroot "$root" find "$1" -maxdepth 0 -printf '%m %u %g') == "${*:2}" ]] ||
        fail "$1 is not ${*:2}"
}

furnish
transact --install "$package"
asked_systemd daemon-reload 'try-restart sqlsm*.service'
belongs /etc/sqlsm/sqlsm.conf 600 sqlsm root
belongs /etc/sqlsm/web.users 640 root sqlsm-web
belongs /var/lib/sqlsm 2750 sqlsm sqlsm
belongs /var/lib/sqlsm/counters.d/ 2750 sqlsm-perfd sqlsm
grep -q '^sqlsm:.*:sqlsm-perfd,sqlsm-web$' "$root/etc/group" || fail 'a service cannot read the database'
grep -q '^udevadm trigger' "$root/calls" || fail 'the devices stay with root'

enabled=$root/etc/systemd/system/multi-user.target.wants
ln -s /usr/lib/systemd/system/sqlsmd@.service "$enabled/sqlsmd@0x1.service"
ln -s /usr/lib/systemd/system/opensm.service "$enabled"
touch "$root"/{var/lib/sqlsm/sqlsm.db,dev/infiniband/umad0}
chroot "$root" chown sqlsm /dev/infiniband/umad0

# As in an upgrade, the new package's scriptlets run, and then those of the old one.
transact --reinstall "$package"
asked_systemd daemon-reload 'try-restart sqlsm*.service'
[[ -L $enabled/sqlsmd@0x1.service ]] || fail 'an upgrade disabled a unit'
belongs /dev/infiniband/umad0 644 sqlsm root
chroot "$root" setfacl -m user:sqlsm-perfd:rw /dev/infiniband/umad0

transact --erase sqlsm
asked_systemd 'stop sqlsm*.service' daemon-reload
[[ $(ls "$enabled") == opensm.service ]] || fail "these are enabled after erasing: $(ls "$enabled")"
[[ -e $root/var/lib/sqlsm/sqlsm.db ]] || fail 'erasing deleted the database'
belongs /dev/infiniband/umad0 644 root root
echo 'scriptlets: passed'
