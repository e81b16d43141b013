#!/bin/bash
# The guest's first process. Its command and environment come from boot.sh, by the kernel's command
# line.
export PATH=/usr/sbin:/usr/bin SYSTEMD_COLORS=0
[ $$ = 1 ] || { echo "$0 loads kernel modules, and is only for the guest" >&2 && exit 1; }

mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs devtmpfs /dev
ln -s /proc/self/fd /dev/fd
exec >/dev/ttyS1 2>&1 </dev/null

run() {
    local module
    cd "$TOP" && ip link set lo up || return
    for module in "${modules[@]}"; do
        insmod "$KERNEL_BUILD/modules/$module.ko" || return
    done
    insmod "$KERNEL_BUILD/module/ib_model.ko" && echo "Linux $(</proc/sys/kernel/osrelease)" && "$@"
}

run_and_end() {
    run "$@"
    echo "the guest's exit status is $?"
    stty -F /dev/ttyS1 drain -echo # Waits until all of that has been sent.
    echo b >/proc/sysrq-trigger
}

# A guest that holds systemd boots it, and the command runs beside it.
if [ -x /lib/systemd/systemd ]; then
    modules=(ib_core)
    { until systemctl -q is-active basic.target 2>/dev/null; do sleep 1; done && run_and_end "$@"; } &
    exec /lib/systemd/systemd --unit=basic.target --show-status=no
fi
modules=(ib_core ib_umad ib_cm ib_ipoib)
run_and_end "$@"
