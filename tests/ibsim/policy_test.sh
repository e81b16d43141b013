#!/bin/bash
# Partitions and QoS, read back from the devices.
source tests/ibsim/checks.sh

# partitions NODE RULE...
partitions() {
    mkdir -p "$1"
    printf '%s\n' "${@:2}" >"$1/partitions.conf"
}

# Each end port's LID and keys.
all_keys() {
    local lid
    for lid in $(on "$observer" ibnetdiscover -p | awk '{ print $2 }' | sort -nu); do
        echo "$lid: $(keys_of "$lid")"
    done
}

test_ports_get_the_keys_that_opensm_gives_and_keep_its_indices() {
    local keys
    start_fabric < <(fat_tree 2 4)
    partitions host1 'Default=0x7fff, ipoib : ALL, ALL_SWITCHES=full, SELF=full;' \
        'blue=0x8010, defmember=full : 0x100003,' '  0x100005=limited; # wrapped' \
        'chosen : ALL_CAS;' 'blue=0x10 : 0x100007;' 'wires=0x20 : ALL_SWITCHES=full, SELF;'
    bring_up_opensm host1
    keys=$(all_keys)
    expect grep -q 8010 <<<"$keys"
    kill_daemon host1
    bring_up host1
    expect diff <(echo "$keys") <(all_keys)
}

test_a_key_returns_to_its_index_and_a_slip_changes_nothing() {
    local lid
    start_fabric < <(fat_tree 2 4)
    partitions host1 'a=1: ALL=full;' 'b=2: ALL;'
    bring_up host1
    lid=$(lid_of host1 host3)
    expect test "$(keys_of "$lid")" = '7fff 8001 0002'
    expect test "$(keys_of "$(lid_of host1 leaf2)" 1)" = '7fff 8001 0002'

    partitions host1 'c=3: ALL;'
    reload host1
    partitions host1 'a=1: ALL;' 'c=3, ipoib, mtu=4096: ALL=full;'
    reload host1
    expect grep -q 'partitions.conf:2.*4096' host1/log
    expect answers host1 "SELECT accepted, owner_uid, loaded_by_uid, text LIKE '%c=3%'
                          FROM policy_loads WHERE kind = 'partitions' ORDER BY change" \
        "$(printf "%d,$UID,$UID,%d\n" 1 0 1 1 0 1)"
    kill_daemon host1
    bring_up host1
    expect test "$(keys_of "$lid")" = '7fff 0000 0000 0003'

    partitions host1 'c=3: ALL;' 'a=1: ALL;'
    reload host1
    expect test "$(keys_of "$lid")" = '7fff 0001 0000 0003'
}

test_a_slip_with_nothing_stored_stops_the_start() {
    start_fabric < <(fat_tree 2 4)
    partitions host1 'a=1, ipoib, mtu=4096: ALL;'
    start_daemon host1
    eventually grep -q 'partitions.conf:1' host1/log host1/stderr
    await_exit host1 && fail 'it ended as if all were well'
    expect test "$(sent host1 sets)" = 0
}

test_qos_tables_reach_the_devices_once() {
    start_fabric < <(fat_tree 2 4)
    configure host1 'qos_sl2vl 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15' 'qos_vlarb_low 5:8,6:16' \
        'max_op_vls 3'
    bring_up host1 -Q
    on host2 smpquery sl2vl "$(lid_of host1 leaf2)" 3 | tr -d ' ' >maps
    expect test "$(grep -c ':|0|1|2|3|0|1|2|3|0|1|2|3|0|1|2|15|' maps)" = 7
    expect grep -q 'VL:|0x1|0x2|0x0' <(on host2 smpquery vlarb "$(lid_of host1 host3)" | tr -d ' ')
    reset_counts host1
    reload host1
    kill_daemon host1
    bring_up host1 -Q
    expect test "$(sent host1 sets)" = 0
}

test_congestion_control_gives_up_on_devices_that_never_answer() {
    start_fabric < <(fat_tree 2 4)
    configure host1 'congestion_control TRUE' 'transaction_retries 1'
    start_daemon host1 -s 1
    await_up host1
    eventually answers host1 'SELECT DISTINCT timeouts, unavailable FROM cc_ports' 4,1
    expect test "$(sent host1 cc_sets)" = $((14 * 4 * 2))
    kill_daemon host1
    reset_counts host1
    bring_up host1
    expect test "$(sent host1 sets)" = 0
}

run_tests "$@"
