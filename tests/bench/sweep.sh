#!/bin/bash
# usage: sweep.sh RADIX
# Times a sweep of every port's counters on a three-level fat tree: the whole of `sqlsm-perfd --once`,
# its MADs sent again by a program that does nothing else, and ibqueryerrors. Each is the best of 3.
radix=$1
PATIENCE=${PATIENCE:-1800}
source scripts/ibsim.sh

hosts=$((radix ** 3 / 4)) switches=$((radix ** 2 * 5 / 4))
simulator_flags=(-N $((hosts + switches + 1)) -S $((switches + 1))
    -P $((2 * hosts + (radix + 3) * switches + 1)))
TIMEFORMAT='%R %U %S'

# timed NAME COMMAND...
timed() {
    { time "${@:2}" >output 2>&1; } 2>>"$1.times" || fail "$1: $(tail -n 3 output)"
}

replay() {
    on host1 "$build/tests/bench/replay" 64 <trace
}

# It exits with 1 if it has found errors. Without --skip-sl it crashes on ibsim.
query_errors() {
    on host1 ibqueryerrors --skip-sl "$@" || grep -q 'ports checked' output
}

# row TITLE NAME
row() {
    sort -n "$2.times" | awk -v title="$1" -v replay="$(sort -n replay.times | cut -d' ' -f1 | head -n 1)" \
        'NR == 1 { printf "%-44s %8.2f %8.2f %8.2f\n", title, $1, $2 + $3, $1 / replay }'
}

start_fabric < <(fat_tree 3 "$radix")
configure host1 'scrub_rate 0' 'sweep_interval 0'
start_daemon host1
await_up host1
timed first perfd host1
touch trace
SIM_HOST=host1 LD_PRELOAD="$build/tests/bench/meter.so $umad2sim" \
    "$build/sqlsm-perfd" --db host1/state.db --once 2>output
for _ in 1 2 3; do
    timed perfd perfd host1
    timed replay replay
    timed errors query_errors
    timed data query_errors --data
done

echo "$hosts hosts: $(rows host1 'SELECT min(ports - unread) FROM counter_sweeps') ports read," \
    "with $(($(stat -c %s trace) / 258)) MADs"
printf '%-44s %8s %8s %8s\n' '' 'wall, s' 'CPU, s' '/ replay'
row 'sqlsm-perfd --once' perfd
row '  the first, which asks for ClassPortInfo' first
row '  its MADs replayed' replay
row 'ibqueryerrors' errors
row 'ibqueryerrors --data' data
