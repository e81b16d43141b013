#!/bin/bash
# usage: observe.sh RADIX
# An uncapped observer on a three-level fat tree, against ibnetdiscover and dump_fts.
radix=${1:-}
if ! [[ $radix =~ ^[1-9][0-9]?$ ]] || ((radix < 4 || radix > 56 || radix % 2)); then
    echo "RADIX must be an even number from 4 to 56, not '$radix'" >&2
    exit 2
fi
PATIENCE=${PATIENCE:-1800}
source scripts/ibsim.sh

hosts=$((radix ** 3 / 4)) switches=$((radix ** 2 * 5 / 4))
reader=host$hosts
daemon_preload=$build/tests/bench/meter.so
simulator_flags=(-N $((hosts + switches + 1)) -S $((switches + 1))
    -P $((2 * hosts + (radix + 3) * switches + 1)))

now_us() {
    echo "${EPOCHREALTIME/./}"
}

smps() {
    od -An -td8 -N8 "$reader/meter" | tr -d ' '
}

cpu_us() {
    cat "/proc/${daemons[$reader]}"/task/*/schedstat | awk '{ ns += $1 } END { printf "%.0f", ns / 1000 }'
}

# row TITLE MICROSECONDS SMPS
row() {
    awk -v title="$1" -v us="$2" -v smps="$3" 'BEGIN {
        printf "%-44s %10s %10s\n", title, us == "" ? "-" : sprintf("%.2f", us / 1e6), smps }'
}

time_tool() {
    local began
    began=$(now_us)
    launch "$reader" "$@"
    wait "${daemons[$reader]}" || fail "$1 failed"
    row "$1" $(($(now_us) - began)) "$(smps)"
    rm "$reader/meter"
}

# await_line TEXT [TIMES]: without polling, which would take time from what is being timed.
await_line() {
    local found
    found=$(timeout "$patience" grep -c -m "${2:-1}" "$1" \
        < <(exec tail -n +1 -f --pid "${daemons[$reader]}" "$reader/log" 2>/dev/null 3>&-)) || true
    [ "$found" = "${2:-1}" ] || fail "the observer never logged $1"
}

start_fabric < <(fat_tree 3 "$radix")
configure host1 'scrub_rate 0'
start_daemon host1 -s 0
await_up host1

echo "Reading a three-level tree of radix $radix on ibsim: $hosts hosts, $switches switches"
printf '%-44s %10s %10s\n' '' seconds SMPs
time_tool ibnetdiscover
time_tool dump_fts -n

configure "$reader" 'observe_rate 0' 'observe_interval 5' 'scrub_rate 0' 'log_flags 0x07'
began=$(now_us)
start_daemon "$reader" --observe
await_line 'SUBNET SEEN'
row 'sqlsmd --observe: cables and LFTs stored' $(($(now_us) - began)) ''
row '  its CPU time, and the SMPs of that pass' "$(cpu_us)" \
    "$(sed -n 's/.*full pass: \([0-9]*\) SMPs.*/\1/p' "$reader/log" | head -n 1)"
await_line 'every table has been read'
row '  every table, with the passes in between' $(($(now_us) - began)) "$(smps)"
passes=$(grep -c 'quiet pass' "$reader/log" || true)
await_line 'quiet pass' $((passes + 1))
before=$(smps)
await_line 'quiet pass' $((passes + 2))
row '  a quiet pass' "$(sed -n 's/.*quiet pass: .* in \([0-9]*\) ms/\1000/p' "$reader/log" | tail -n 1)" \
    $(($(smps) - before))
echo "  peak memory: $(awk '$1 == "VmHWM:" { print int($2 / 1024) }' "/proc/${daemons[$reader]}/status") MiB"
