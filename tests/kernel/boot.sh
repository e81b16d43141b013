#!/bin/bash
# usage: boot.sh COMMAND...
# Runs a command of this checkout in a new guest, which has no disk and no network. It fails if the
# command does, or if the guest's kernel reports a bug.
set -euo pipefail
cd -P .
kernel=$(realpath -s "${KERNEL_BUILD:?}")
logs=$(mktemp -d -t sqlsm.XXXXXX)
trap 'rm -rf "$logs"' EXIT

settings="TOP=$PWD SQLSM_BUILD=$(realpath -s "${SQLSM_BUILD:?}") KERNEL_BUILD=$kernel"
settings+=" MANAGER=${MANAGER:-}"
# With -icount the guest's clock counts instructions, so a busy machine causes no timeout in it,
# and time in which the guest would be idle is skipped.
timeout --foreground 1800 qemu-system-x86_64 -cpu qemu64,+rdrand -icount shift=1,sleep=off -m 768 \
    -nodefaults -display none -no-reboot -serial "file:$logs/kernel" -serial stdio \
    -kernel "$kernel/vmlinux" -initrd "${INITRAMFS:-$kernel/initramfs}" \
    -append "console=ttyS0 loglevel=5 panic=-1 mitigations=off rodata=off cryptomgr.notests
             no_timer_check norandmaps $settings rdinit=$PWD/tests/kernel/init.sh -- $*" </dev/null |
    stdbuf -oL tr -d '\r' | tee "$logs/output"

grep -qx "the guest's exit status is 0" "$logs/output" &&
    ! grep -q 'Call Trace' "$logs/kernel" && exit
echo "The end of the guest kernel's log:"
grep '^\[' "$logs/kernel" | grep -v debugfs: | tail -n 40
exit 1
