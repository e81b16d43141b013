#!/bin/bash
# usage: tenants.sh RADIX
# Tenants made by smctl on a three-level fat tree that has 1,000 of them, of 64 hosts each.
source tests/bench/tree.sh

manager=sqlsmd master=host1
tenants=${TENANTS:-1000} clients=50 samples=21
size=$((hosts > 64 ? 64 : hosts - 1))

smctl() {
    "$build/smctl" --db "$work/$master/state.db" "$@"
}

# Each tenant starts where the last one ended, so every host is soon in several.
hosts_of() {
    local first=$((2 + $1 * size % (hosts - size)))
    echo "host[$first-$((first + size - 1))]"
}

cpu_us() {
    cat "/proc/${daemons[$master]}"/task/*/schedstat | awk '{ ns += $1 } END { printf "%.0f", ns / 1000 }'
}

children_cpu_us() {
    awk -v hz="$(getconf CLK_TCK)" '{ printf "%.0f", ($16 + $17) * 1e6 / hz }' "/proc/$$/stat"
}

# measure TITLE COMMAND...: runs it with each sample's number as its last word.
measure() {
    local sample began cpu own_cpu smps_before sets_before times=()
    read_meter "$master"
    cpu=$(cpu_us) own_cpu=$(children_cpu_us) smps_before=$smps sets_before=$sets
    for ((sample = 0; sample < samples; sample++)); do
        began=$(now_us)
        "${@:2}" "$sample" >/dev/null || fail "$1 failed"
        times+=($(($(now_us) - began)))
    done
    read_meter "$master"
    printf '%s\n' "${times[@]}" | sort -n | awk -v title="$1" -v cpu=$(($(cpu_us) - cpu)) \
        -v own=$(($(children_cpu_us) - own_cpu)) -v smps=$((smps - smps_before)) -v sets=$((sets - sets_before)) '
        { us[NR] = $1 }
        END { printf "%-32s %9.1f %9.1f %11.1f %13.1f %6.0f %6.0f\n", title, us[(NR + 1) / 2] / 1000,
                  us[NR] / 1000, cpu / NR / 1000, own / NR / 1000, smps / NR, sets / NR }'
    (((sets - sets_before) <= samples * 2 * size)) || fail "$1 sent more than two Sets for each host"
}

add_by_name() {
    smctl partition add "named$1" --ipoib "$(hosts_of $((tenants + $1)))"
}

add_by_guid() {
    # shellcheck disable=SC2086
    smctl partition add "listed$1" ${guids[$1]}
}

remove() {
    smctl --force partition remove "named$1"
}

mlids=2048 new_fabric # Each tenant has a broadcast group.
configure "$master" 'scrub_rate 0'
echo 'Default=0x7fff, ipoib: ALL=limited, SELF=full;' >"$master/partitions.conf"
start_daemon "$master" -s 0
await_line "$master" 'SUBNET UP'

step "$tenants tenants, from $clients clients at once"
began=$(now_us)
for ((tenant = 0; tenant < tenants; tenant++)); do
    printf 'tenant%d ' "$tenant"
    hosts_of "$tenant"
done | xargs -L 1 -P "$clients" "$build/smctl" --db "$master/state.db" partition add --ipoib >/dev/null ||
    fail 'a client failed'
took=$(($(now_us) - began))
answers "$master" "SELECT count(DISTINCT pkey), count(*) FROM pkeys WHERE pkey & 0x7fff <> 0x7fff" \
    "$tenants,$((tenants * size))" || fail 'the ports do not hold every key'

guids=()
for ((sample = 0; sample < samples; sample++)); do
    guids+=("$(rows "$master" "SELECT port_guid FROM member_edits WHERE pkey =
        (SELECT pkey FROM partitions WHERE name = 'tenant$((sample % tenants))')")")
done

echo "Tenants of $size hosts on ibsim: $hosts hosts, $switches switches, $tenants partitions"
printf '%-32s %9s %9s %11s %13s %6s %6s\n' 'smctl, from start to exit' 'median ms' 'worst ms' 'SM CPU ms' \
    'smctl CPU ms' SMPs Sets
measure 'Add, by port GUID' add_by_guid
measure 'Add with IPoIB, by host list' add_by_name
measure 'Remove' remove
echo "$clients clients at once: $tenants tenants in $((took / 1000)) ms, none lost"
