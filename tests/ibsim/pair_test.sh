#!/bin/bash
# Two daemons as an HA pair, and one beside OpenSM.
source tests/ibsim/checks.sh

is_master() {
    on "$observer" sminfo | grep -q "sm guid $(printf %#x "$(guid_of "$1" "$1")"),.*SMINFO_MASTER"
}

# start_pair MASTER STANDBY OPTION...
start_pair() {
    pair "$1" "$2"
    configure "$1" "${@:3}"
    configure "$2" "${@:3}"
    printf '%s\n' 'Default=0x7fff: ALL, SELF=full;' 'a=1: ALL;' 'b=2: ALL=full;' |
        tee "$1/partitions.conf" >"$2/partitions.conf"
    start_daemon "$1" -p 5
    await_up "$1"
    start_daemon "$2" -p 1
    eventually is_in_step "$2"
    eventually is_in_step "$1"
}

join_groups() {
    member "$1" < <(printf 'join ff12:1ab0:8002::%x 8002\n' $(seq "$2"))
}

test_a_takeover_on_432_hosts_reprograms_nothing() {
    local groups='SELECT mgid, mlid FROM mcast_groups ORDER BY 1' before
    mlids=32 start_fabric < <(fat_tree 3 12)
    start_pair host1 host400
    sed -i '/^a=1/d' host1/partitions.conf
    reload host1
    join_groups host3 50
    join_groups host200 40
    eventually holds_every_join host1
    reload host1 # Its SUBNET UP means that the last trees are committed.
    before=$(rows host1 "$groups")
    reset_counts host400
    converge host400 kill_daemon host1
    join_groups host3 50
    expect is_master host400
    expect test "$(sent host400 table_sets)" = 0
    expect test "$(sent host400 port_info_sets)" -le 612
    expect holds_every_join host400
    expect answers host400 "$groups" "$before"

    expect test "$(keys_of "$(lid_of host400 host3)")" = '7fff 0000 8002'
    reload host400
    expect test "$(keys_of "$(lid_of host400 host3)")" = '7fff 0001 8002'
}

# has_status NODE EXIT_CODE PATTERN
has_status() {
    local code=0
    smq "$1" --csv status >report || code=$?
    cat report
    ((code == $2)) && grep -q "$3" report
}

test_status_follows_the_pair_through_a_takeover() {
    start_fabric < <(fat_tree 2 4)
    start_pair host1 host8
    eventually has_status host1 0 "standby,ok,.in step, lag 0, partner $(guid_of host1 host8)"
    eventually has_status host8 0 '^master,ok,.*(host1)'
    converge host8 kill_daemon host1
    eventually has_status host1 2 'not running; it ended as master'
    eventually has_status host8 1 'standby,warning,.disconnected, lag [1-9]'
    start_daemon host1 -p 0
    eventually has_status host1 0 'running as standby'
    eventually has_status host8 0 '^master,ok,.*(host8)'
}

test_qos_and_congestion_counts_carry_over() {
    local counts='SELECT DISTINCT timeouts, unavailable FROM cc_ports'
    start_fabric < <(fat_tree 2 4)
    start_pair host1 host8 'qos TRUE' 'congestion_control TRUE' 'sweep_interval 1'
    eventually answers host8 "$counts" 4,1
    reset_counts host8
    converge host8 kill_daemon host1
    expect test "$(sent host8 table_sets)" = 0
    expect test "$(sent host8 cc_sets)" = 0
    expect answers host8 "$counts" 4,1
}

test_a_frozen_master_is_replaced_and_returns_once_it_has_caught_up() {
    start_fabric < <(fat_tree 2 4)
    start_pair host1 host8
    converge host8 signal host1 STOP
    join_groups host3 3
    converge host1 signal host1 CONT
    eventually is_master host1
    eventually holds_every_join host1
}

test_pulling_the_masters_cable_loses_no_join() {
    start_fabric < <(fat_tree 2 4)
    start_pair host1 host8
    join_groups host3 3
    join_groups host6 3
    converge host8 console 'Unlink "host1"'
    eventually is_healthy host8
    eventually holds_every_join host8
}

test_sigterm_hands_over() {
    start_fabric < <(fat_tree 2 4)
    start_pair host1 host8
    reload host1
    converge host8 signal host1 TERM
    expect await_exit host1
    expect is_master host8
    expect test "$(sent host8 table_sets)" = 0
}

has_polled() {
    (($(sent "$1" polls) >= $2))
}

test_cutting_only_the_replication_link_causes_no_takeover() {
    start_fabric < <(fat_tree 2 4)
    start_pair host1 host8
    touch host1/cut host8/cut
    eventually grep -qx 'replication disconnected' host8/state.db.status
    reset_counts host8
    join_groups host3 3
    eventually has_polled host8 20
    expect is_master host1
    expect test "$(sent host8 sets)" = 0
    rm host1/cut host8/cut
    eventually holds_every_join host8
}

test_it_stands_by_for_opensm_and_takes_the_subnet_when_it_outranks_it() {
    start_fabric < <(fat_tree 2 4)
    bring_up_opensm host8 -p 3 -s 1
    start_daemon host1 -p 1
    eventually grep -q standby host1/state.db.status
    expect test "$(sent host1 sets)" = 0
    kill_daemon host1
    bring_up host1 -p 9
    expect is_master host1
    expect is_healthy host1
}

run_tests "$@"
