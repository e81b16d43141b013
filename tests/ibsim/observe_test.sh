#!/bin/bash
# An observer beside OpenSM, on 128 hosts and 80 switches. Each test carries on from the one before.
source tests/ibsim/checks.sh

start_observer() {
    start_daemon "$1" --observe
    eventually grep -q 'SUBNET SEEN' "$1/log"
}

has_only_read() {
    test -s "$1/tap" && ! grep -vE '^(81 01|03 12) ' "$1/tap"
}

shows_the_routes() {
    on "$observer" dump_fts -n >tables && { walk unicast tables >/dev/null 2>&1 || true; } &&
        diff <(sort entries) <(rows "$1" 'SELECT switch_guid, lid, port FROM routes' | sort)
}

has_note() {
    rows "$1" 'SELECT kind FROM notes' | grep -qx "$2"
}

test_it_shows_what_opensm_has_made() {
    start_fabric < <(fat_tree 3 8)
    mkdir host1 host9
    echo 'Default=0x7fff, ipoib: ALL=full; blue=0x12: ALL_CAS=limited;' |
        tee host1/partitions.conf >host9/partitions.conf
    bring_up_opensm host1 -R updn -Q
    configure host9 'observe_interval 1' 'observe_rate 0'
    start_observer host9
    expect shows_the_routes host9
    expect answers host9 'SELECT count(*) FROM links' 384
    expect answers host9 'SELECT guid, state FROM sms' "$(guid_of host9 host1),master"
    expect answers host9 'SELECT mgid FROM mcast_groups' ff12:401b:ffff::ffff:ffff
    eventually answers host9 "SELECT count(*) FROM partition_members WHERE pkey = 0x12" 128
    eventually answers host9 'SELECT count(DISTINCT node_guid) FROM sl2vl' 208
    expect answers host9 'SELECT count(*) FROM problems' 0
    expect smq host9 status
    expect test "$(on "$observer" saquery -s | grep -c EndPortLid)" = 1
}

test_it_follows_a_pulled_cable() {
    converge host1 console 'Unlink "leaf9"[7]'
    eventually shows_the_routes host9
    expect answers host9 'SELECT count(*) FROM links' 383
    expect grep -q 'SUBNET SEEN.*LFT blocks rewritten by the SM at host1/1' host9/log
    expect test "$(logged host9 unreachable)" = 0
}

test_it_reports_what_a_dead_opensm_leaves_broken() {
    kill_daemon host1
    console 'Unlink "leaf5"[5]'
    eventually has_note host9 unreachable
    expect has_note host9 masters
    expect shows_the_routes host9
    expect has_only_read host9
}

test_it_goes_on_to_manage_with_its_history() {
    local lids='SELECT port_guid, lid FROM ports WHERE port_guid IS NOT NULL ORDER BY 1' before
    before=$(rows host9 "$lids")
    signal host9 TERM
    expect await_exit host9
    bring_up host9
    expect is_healthy host9
    expect answers host9 "$lids" "$before"
    expect answers host9 'SELECT count(*) FROM notes' 0
    expect test "$(smq host9 --at 1 --csv 'SELECT * FROM links' | wc -l)" = 385
}

run_tests "$@"
