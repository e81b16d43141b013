#!/bin/bash
# Fabrics as people really cable them.
source tests/ibsim/checks.sh

active_end_ports="SELECT count(*) FROM ports WHERE state = 'active' AND port > 0 AND lid > 0
                  AND port_guid IS NOT NULL"

test_two_hosts_on_one_cable() {
    start_fabric <<-END
	Hca 1 "host1"
	[1] "host2"[1]

	Hca 1 "host2"
	[1] "host1"[1]
	END
    bring_up host1
    expect ports_are_active
    expect answers host1 "$active_end_ports" 2
    expect grep -q PathRecord <(on host2 saquery -p --src-to-dst 1:2)
}

test_a_loopback_cable_and_two_ports_of_a_host_on_one_switch() {
    start_fabric < <(fat_tree 2 4 && echo 'Hca 2 "dual"')
    console 'Link "leaf2"[5] "leaf2"[6]' 'Link "dual"[1] "leaf3"[5]' 'Link "dual"[2] "leaf3"[6]'
    bring_up host1
    expect is_healthy host1
    expect answers host1 "$active_end_ports" 10
}

test_a_second_rail_is_left_alone() {
    start_fabric < <(fat_tree 2 4 && printf '%s\n\n' 'Hca 2 "dual"' 'Switch 4 "rail"' 'Hca 1 "far"')
    console 'Link "dual"[1] "leaf3"[5]' 'Link "dual"[2] "rail"[1]' 'Link "far"[1] "rail"[2]'
    bring_up host1
    expect is_healthy host1
    expect answers host1 "$active_end_ports" 9
    expect grep -q 'LinkState:\.*Init' <(on far smpquery -D portinfo 0 1)
}

test_the_sm_on_a_switch() {
    start_fabric < <(fat_tree 2 4)
    bring_up spine1
    expect is_healthy spine1
    converge spine1 console 'Unlink "spine1"[3]'
    eventually is_healthy spine1
}

test_lids_that_hosts_already_have_are_kept_unless_they_clash() {
    start_fabric < <(fat_tree 2 4)
    console 'Baselid "host3"[1] 700' 'Baselid "host4"[1] 90' 'Baselid "host5"[1] 90'
    bring_up host1
    expect is_healthy host1
    expect test "$(lid_of host1 host3)" = 700
    expect answers host1 'SELECT count(*) FROM ports WHERE lid = 90' 1
}

test_the_sms_own_cable_pulled_and_returned() {
    local changes
    start_fabric < <(fat_tree 2 4)
    start_daemon host1 -s 1
    await_up host1
    changes=$(rows host1 'SELECT max(id) FROM changes')
    console 'Unlink "host1"'
    eventually grep -qx 'own_link_down yes' host1/state.db.status
    expect answers host1 'SELECT max(id) FROM changes' "$changes"
    converge host1 console 'ReLink "host1"'
    eventually is_healthy host1
}

test_a_twin_and_a_silent_node_are_set_aside_and_named_once() {
    start_fabric < <(fat_tree 2 4)
    console 'Guid "host3" 0xabc0' 'Guid "host3"[1] 0xabc1' 'Guid "host7" 0xabc0' \
        'Guid "host7"[1] 0xabc1' 'Error "host5"[1] 100'
    bring_up host1
    reload host1
    expect answers host1 "$active_end_ports" 6
    expect test "$(logged host1 'route 0,1,.*abc0.*duplicate.* 0,1,')" = 1
    expect test "$(logged host1 'leaf3/1.*route 0,1,.*does not answer')" = 1
}

test_a_second_daemon_on_one_database_is_refused() {
    start_fabric < <(fat_tree 2 4)
    bring_up host1
    on host3 "$build/sqlsmd" --db host1/state.db -f second.log 2>refusal && fail 'it ran'
    expect grep -q host1/state.db refusal second.log
    expect is_healthy host1
}

run_tests "$@"
