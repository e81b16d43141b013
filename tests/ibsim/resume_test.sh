#!/bin/bash
# One daemon's day on 432 hosts and 180 switches. Each test carries on from the one before.
source tests/ibsim/checks.sh

test_a_cold_start_routes_everything() {
    start_fabric < <(fat_tree 3 12)
    bring_up host1
    expect is_healthy host1
    expect answers host1 'SELECT count(*) FROM nodes' 612
    expect test "$(sent host1 lft_sets)" -ge 180
}

test_sighup_sends_no_set() {
    reset_counts host1
    reload host1
    expect test "$(sent host1 sets)" = 0
}

has_read_every_description() {
    test "$(sent host1 descriptions)" -gt 612 # Its own is read twice.
}

test_a_restart_sends_no_set_and_reads_little() {
    kill_daemon host1
    reset_counts host1
    bring_up host1
    eventually has_read_every_description
    expect test "$(sent host1 sets)" = 0
    expect test "$(sent host1 smps)" -le $((12 * 180))
}

test_a_host_that_leaves_and_returns_costs_a_block_per_switch() {
    rows host1 'SELECT switch_guid, lid, port FROM routes' | sort >before
    reset_counts host1
    converge host1 console 'Unlink "host40"'
    expect test "$(sent host1 lft_sets)" -le 180
    expect test "$(sent host1 smps)" -le $((3 * 180))
    expect answers host1 'SELECT count(*) FROM nodes' 611
    converge host1 console 'ReLink "host40"'
    expect diff before <(rows host1 'SELECT switch_guid, lid, port FROM routes' | sort)
}

test_a_pulled_cable_is_routed_around() {
    converge host1 console 'Unlink "leaf9"[7]'
    eventually is_healthy host1
}

test_cables_moved_while_it_was_down_are_put_right() {
    local lids='SELECT port_guid, lid FROM ports WHERE port_guid IS NOT NULL ORDER BY 1' before
    before=$(rows host1 "$lids")
    kill_daemon host1
    console 'ReLink "leaf9"[7]' 'Unlink "host50"' 'Link "host50"[1] "spine3"[13]' \
        'Unlink "leaf20"[8]' 'Link "leaf20"[13] "middle30"[14]'
    bring_up host1
    expect is_healthy host1
    expect answers host1 "$lids" "$before"
}

run_tests "$@"
