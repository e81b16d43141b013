#!/bin/bash
# usage: compare.sh RADIX [sqlsmd] [opensm]
# Puts each subnet manager through the same day on a three-level fat tree, and prints what it cost.
source tests/bench/tree.sh

master=host1
scrub_delay=62 idle_seconds=20

# field FILE NAME: from the master's directory in /proc.
field() {
    awk -v name="$2:" '$1 == name { print $2 }' "/proc/${daemons[$master]}/$1"
}

cpu_us() {
    cat "/proc/$1"/task/*/schedstat | awk '{ ns += $1 } END { printf "%.0f", ns / 1000 }'
}

user_cpu_us() {
    awk -v hz="$(getconf CLK_TCK)" '{ printf "%.0f", $14 * 1e6 / hz }' "/proc/$1/stat"
}

# time_start FIGURE
time_start() {
    local began
    began=$(now_us)
    start "$master" 5
    await_line "$master" 'SUBNET UP'
    note "$1" $(($(now_us) - began))
    read_meter "$master"
    note "$1_smps" "$smps"
    note "$1_sets" "$sets"
}

measure_cold_start() {
    step cold start
    new_fabric
    time_start cold
    note cold_user "$(user_cpu_us "${daemons[$master]}")"
    note cold_cpu "$(cpu_us "${daemons[$master]}")"
    note cold_memory "$(field status VmHWM)"
}

measure_paths() {
    local rate
    step PathRecords
    rate=$(on "$client" "$tools/ask_paths" rate 50000 "$hosts")
    note paths "$rate"
}

# time_change FIGURE CONSOLE_LINE
time_change() {
    local began ups smps_before sets_before
    ups=$(times_up "$master")
    read_meter "$master"
    smps_before=$smps sets_before=$sets began=$(now_us)
    console "$2"
    await_line "$master" 'SUBNET UP' $((ups + 1))
    read_meter "$master"
    note "$1" $((last_set_us - began))
    note "$1_smps" $((smps - smps_before))
    note "$1_sets" $((sets - sets_before))
}

measure_changes() {
    step cable cut
    time_change cut "Unlink \"leaf$radix\"[$radix]"
    step host down
    sleep 2
    time_change down 'Unlink "host2"'
    note memory "$(field status VmHWM)"
}

measure_restart() {
    local times=()
    step restart
    kill_daemon "$master"
    time_start restart
    [ "$manager" = sqlsmd ] || return 0
    note database "$(stat -c %s "$master/state.db")"
    note restart_first "${figures[$manager restart]}"
    # It is short, and so varies most.
    while times+=("${figures[$manager restart]}") && ((${#times[@]} < 5)); do
        kill_daemon "$master"
        time_start restart
    done
    note restart "$(printf '%s\n' "${times[@]}" | sort -n | sed -n 3p)"
}

measure_idle() {
    local cpu written smps_before
    step idle
    [ "$manager" = opensm ] || sleep "$scrub_delay"
    read_meter "$master"
    cpu=$(cpu_us "${daemons[$master]}") written=$(field io write_bytes) smps_before=$smps
    sleep "$idle_seconds"
    read_meter "$master"
    note idle_cpu $((($(cpu_us "${daemons[$master]}") - cpu) / idle_seconds))
    note idle_written $(($(field io write_bytes) - written))
    note idle_smps $(((smps - smps_before) / idle_seconds))
}

# The SMPs of a cold start, sent again to a new fabric by a program that does nothing else.
measure_simulator() {
    local began cold=${figures[$manager cold]} took
    step the same SMPs, replayed
    new_fabric
    mkdir "$master"
    touch "$master/trace"
    start "$master" 5
    await_line "$master" 'SUBNET UP'
    mv "$master/trace" .trace
    new_fabric
    began=$(now_us)
    on "$master" "$tools/replay" 64 <.trace
    took=$(($(now_us) - began))
    note replay "$took"
    note over_replay $((1000 * cold / took))
}

# row TITLE FIGURE UNIT DECIMALS [more]: the ratio is above 1 where sqlsmd does better.
row() {
    awk -v title="$1" -v ours="${figures[sqlsmd $2]:-}" -v theirs="${figures[opensm $2]:-}" \
        -v unit="$3" -v decimals="$4" -v more="${5:-}" '
        function shown(value) { return value == "" ? "-" : sprintf("%." decimals "f", value / unit) }
        BEGIN {
            ratio = ours * theirs ? sprintf("%.1f", more ? ours / theirs : theirs / ours) : "-"
            printf "%-44s %10s %10s %8s\n", title, shown(ours), shown(theirs), ratio
        }'
}

report() {
    echo "Three-level tree of radix $radix on ibsim: $hosts hosts, $switches switches"
    printf '%-44s %10s %10s %8s\n' '' sqlsmd opensm ratio
    row 'Cold start, s' cold 1e6 2
    row '  its SMPs replayed on ibsim, s' replay 1e6 2
    row '  cold start / replay' over_replay 1e3 2
    row '  SMPs' cold_smps 1 0
    row '  user CPU, s' cold_user 1e6 2
    row '  user and system CPU, s' cold_cpu 1e6 2
    row '  peak memory, MiB' cold_memory 1024 0
    row 'PathRecords a second' paths 1 0 more
    row 'Cable cut to last Set, s' cut 1e6 3
    row '  SMPs' cut_smps 1 0
    row '  Sets' cut_sets 1 0
    row 'Host down to last Set, s' down 1e6 3
    row '  SMPs' down_smps 1 0
    row '  peak memory by now, MiB' memory 1024 0
    row 'Restart to SUBNET UP, s' restart 1e6 2
    row '  a median of five; the first of them, s' restart_first 1e6 2
    row '  SMPs' restart_smps 1 0
    row '  Sets' restart_sets 1 0
    row 'Idle, % of a core' idle_cpu 1e4 2
    row '  SMPs a second' idle_smps 1 0
    row '  bytes written to disk' idle_written 1 0
    row 'Database, MiB' database 1048576 1
}

for manager in "${@:2}"; do
    measure_cold_start
    measure_paths
    measure_changes
    measure_restart
    measure_idle
    [ "$manager" = opensm ] || measure_simulator
done
report
