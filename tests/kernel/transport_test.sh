#!/bin/bash
# The daemon on the kernel's ib_umad and ib_mad.
source tests/kernel/guest.sh

ends_in_failure() {
    ! await_exit "$1"
}

# is_refused NODE PATTERN [FLAG...]: a daemon with files of its own does not start there.
is_refused() {
    ! on "$1" "$build/sqlsmd" --db refused.db -f refused.log -F /dev/null "${@:3}" >refusal 2>&1 &&
        grep -q "$2" refusal
}

test_bring_up_shows_in_sysfs() {
    local host
    start_fabric 2 2 3 host1 host2 host4
    expect shows host4 state '2: INIT'
    mkdir host1
    echo 'Default=0x7fff: ALL, SELF=full; a=1: ALL=full;' >host1/partitions.conf
    bring_up host1
    expect model check host1
    eventually is_healthy host1
    for host in host1 host2 host4; do
        expect shows "$host" state '4: ACTIVE'
        expect shows "$host" lid "$(printf %#x "$(lid_of host1 "$host")")"
        expect shows "$host" sm_lid "$(sysfs host1 lid)"
        expect shows "$host" pkeys/1 0x8001
    done
    expect shows host4 pkeys/0 0x7fff
    expect grep -q SMINFO_MASTER <(on host4 sminfo)
    expect grep -q SMINFO_MASTER <(on host2 sminfo -D 0,1,1)
    expect grep -q SMINFO_MASTER <(on host1 sminfo -D 0)
}

test_issm_admits_one_manager_and_ends_with_it() {
    start_fabric 1 0 2 host1
    expect lacks has_is_sm host1
    bring_up host1
    expect has_is_sm host1
    expect is_refused host1 'stop the subnet manager that runs on this port'
    kill_daemon host1
    eventually lacks has_is_sm host1
}

test_traps_arrive_and_the_daemons_own_link_may_drop() {
    start_fabric 2 2 3 host1 host2
    bring_up host1
    converge host1 model unlink leaf2 4
    expect model check host1
    converge host1 model reboot leaf2
    eventually model check host1
    signal host1 TERM
    expect await_exit host1

    start_daemon host1
    await_up host1
    model unlink host1 1
    expect shows host1 state '1: DOWN'
    model link host1 1 leaf2 6
    eventually model check host1
}

test_the_second_port_of_an_adapter_with_an_m_key() {
    start_fabric 1 0 2 host2
    model host twin 2
    model link twin 2 leaf1 3
    plug twin
    configure twin 'm_key 0x1234' 'm_key_protection_level 2'
    bring_up twin
    expect grep -q 'using twin port 2' twin/log
    kill_daemon twin
    bring_up twin
    expect shows host2 state '4: ACTIVE'
    expect lacks on host2 smpquery -D nodeinfo 0,1
    expect grep -q Switch <(on host2 smpquery -y 0x1234 -D nodeinfo 0,1)
    expect model check
}

# 140 NodeRecords take 79 segments, more than RMPP's window of 64.
each_table() {
    local table
    for table in NR LR SWIR 'PR --slid 2'; do
        # shellcheck disable=SC2086
        on host2 saquery -t 60000 $table
    done
}

test_tables_of_many_segments_reach_saquery_whole() {
    start_fabric 8 4 16 host1 host2
    bring_up host1
    each_table >whole
    expect test "$(grep -c 'NodeRecord dump' whole)" = 140
    expect test "$(grep -c 'LinkRecord dump' whole)" = $((2 * (128 + 8 * 4)))
    expect test "$(grep -c 'SwitchInfoRecord dump' whole)" = 12
    expect test "$(grep -c 'PathRecord dump' whole)" = 140
    expect diff <(sed -n 's/.*port_guid\.*//p' whole | sort) \
        <(rows host1 'SELECT port_guid FROM ports WHERE port_guid IS NOT NULL ORDER BY 1')
    model lose_segment 70
    expect diff whole <(each_table)
    expect model check
}

test_the_daemon_ends_when_its_adapter_is_removed() {
    start_fabric 1 0 2 host1
    bring_up host1
    model unplug host1
    expect ends_in_failure host1
    expect grep -q 'was the adapter reset or removed' host1/log
}

test_separate_smi_and_gsi_devices_make_one_port() {
    start_fabric 2 2 3 host2
    plug host1 1
    configure host1 'congestion_control TRUE'
    bring_up host1
    expect grep -q 'using host1_smi port 1 .* for SMPs, and host1 port 1 for the SA$' host1/log
    expect has_is_sm host1_smi
    expect grep -q SMINFO_MASTER <(on host2 sminfo)
    expect test "$(on host2 saquery NR | grep -c 'NodeRecord dump')" = 10
    eventually answers host1 'SELECT count(*), max(timeouts), max(unavailable) FROM cc_ports' 10,0,0
    start_ipoib host1
    start_ipoib host2
    eventually pings host1 10.0.0.2
    converge host1 model unlink leaf2 4
    expect model check host1
    ip -n host1 link set ib0 down # Or the removal waits for leaves that nobody answers.
    eventually answers host1 "SELECT count(*) FROM mcast_members WHERE port_guid = '$(guid host1)'" 0
    model unplug host1
    expect ends_in_failure host1
}

test_a_multi_plane_port_is_refused() {
    start_fabric 1 0 2
    plug host1 4
    expect is_refused host1 'host1_smi port 1 .*: it is a multi-plane port'
    expect is_refused host1 'it is a multi-plane port' -g "$(guid host1)"
    rm sysfs/host1/host1_smi
    expect is_refused host1 'rdma dev add NAME type SMI'
    expect shows host1 state '2: INIT'
}

test_the_device_model_has_the_kernels_mad_layer() {
    local lids
    start_fabric 1 0 3 host1 host2 host3
    bring_up host1
    kill_daemon host1
    lids=("$(sysfs host1 lid)" "$(sysfs host2 lid)" "$(sysfs host3 lid)")
    "$build/tests/kernel/mad_probe" kernel "${lids[@]}" >real
    "$build/tests/kernel/mad_probe" model "${lids[@]}" >modelled
    expect diff -U 5 real modelled
}

run_tests "$@"
