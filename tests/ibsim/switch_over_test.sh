#!/bin/bash
# Rehearsing beside a real OpenSM, and taking over from it.
source tests/ibsim/checks.sh

tables() {
    on "$observer" dump_fts -n | grep -E '^0x| of switch ' | sed 's/.* guid //'
}

# switch_over OPENSM_FLAG...
switch_over() {
    bring_up_opensm host3 "$@"
    tables >before
    kill_daemon host3
    configure host1 'adopt_routes TRUE'
    bring_up host1
    expect answers host1 'SELECT routing_engine FROM subnet' adopted
    expect test "$(sent host1 lft_sets)" = 0
    expect diff before <(tables)
}

test_each_engine_of_opensm_is_adopted_with_no_write() {
    local engine
    for engine in minhop updn ftree; do
        start_fabric < <(fat_tree 3 6)
        switch_over -R "$engine"
    done
}

test_a_repair_leaves_no_credit_loop_and_is_undone() {
    start_fabric < <(fat_tree 3 6)
    switch_over
    converge host1 console 'Unlink "leaf9"[4]'
    eventually is_healthy host1
    expect answers host1 'SELECT routing_engine FROM subnet' adopted
    converge host1 console 'ReLink "leaf9"[4]'
    expect diff before <(tables)
}

test_several_lids_for_each_port_are_adopted() {
    start_fabric < <(fat_tree 2 6)
    switch_over -l 2
}

run_tests "$@"
