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

simulator_cpu_ns() {
    cut -d' ' -f1 "/proc/$simulator/schedstat"
}

# timed NAME COMMAND...: adds a line to NAME.times, of wall time and of CPU time with the simulator's.
timed() {
    local before
    before=$(simulator_cpu_ns)
    { time "${@:2}" >output 2>&1; } 2>took || fail "$1: $(tail -n 3 output)"
    awk -v ns=$(($(simulator_cpu_ns) - before)) '{ print $1, $2 + $3 + ns / 1e9 }' took >>"$1.times"
}

# least NAME COLUMN
least() {
    cut -d' ' -f"$2" "$1.times" | sort -n | head -n 1
}

replay() {
    on host1 "$build/tests/bench/replay" 64 <trace
}

# It exits with 1 if it has found errors. Without --skip-sl it crashes on ibsim.
query_errors() {
    on host1 ibqueryerrors --skip-sl --data || grep -q 'ports checked' output
}

# row TITLE NAME
row() {
    echo "$(least "$2" 1) $(least replay 1) $(least "$2" 2) $(least replay 2)" |
        awk -v title="$1" '{ printf "%-44s %8.2f %8.2f %8.2f %8.2f\n", title, $1, $1 / $2, $3, $3 / $4 }'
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
done

echo "$hosts hosts: $(rows host1 'SELECT min(ports - unread) FROM counter_sweeps') ports read," \
    "with $(($(stat -c %s trace) / 258)) MADs"
printf '%-44s %8s %8s %8s %8s\n' '' 'wall, s' '/ replay' 'CPU, s' '/ replay'
row 'sqlsm-perfd --once' perfd
row '  the first, which asks for ClassPortInfo' first
row '  its MADs replayed' replay
row 'ibqueryerrors --data' errors
