#!/bin/bash
# Rehearsing beside a real OpenSM, and taking over from it.
source tests/ibsim/checks.sh

tables() {
    on "$observer" dump_fts -n | grep -E '^0x| of switch ' | sed 's/.* guid //'
}

# rehearse NODE STATUS [FLAG...]: the rows go to the file `rehearsal`.
rehearse() {
    local status=0
    prepare_daemon "$1"
    reset_counts "$1"
    (cd "$1" && SIM_HOST=$1 LD_PRELOAD="$daemon_preload $umad2sim" timeout "$patience" \
        "$build/sqlsmd" --dry-run --db state.db -F sqlsm.conf -P partitions.conf "${@:3}") \
        >rehearsal 2>"$1/stderr" || status=$?
    expect test "$status" = "$2"
    expect test "$(sent "$1" sets)" = 0
}

told() {
    awk -v item="$1" '$1 == item { print $2 }' rehearsal
}

database_files() {
    stat -c '%n %s %y' "$1"/state.db*
    find "$1"/state.db* -type f -exec cksum {} +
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

test_a_dry_run_beside_opensm_tells_what_the_start_sends() {
    local table_sets
    start_fabric < <(fat_tree 3 6)
    console 'Unlink "leaf9"[4]' 'Unlink "middle2"[5]'
    mkdir host1 host3
    echo 'Default=0x7fff, ipoib: ALL=full; a=0x10: ALL_CAS=full;' |
        tee host1/partitions.conf >host3/partitions.conf
    bring_up_opensm host3 -Q
    mv host1/partitions.conf kept
    rehearse host1 1 -Q
    expect grep -q '^start_refused .*partitions.conf is missing' rehearsal
    expect test "$(told keys_lost)" = 54
    mv kept host1/partitions.conf
    rehearse host1 0 -Q
    expect test "$(told routes_adoptable)" = 1
    expect test ! -e host1/state.db
    table_sets=$(awk '$1 ~ /_blocks_to_write$/ { n += $2 } END { print n }' rehearsal)
    kill_daemon host3
    reset_counts host1
    bring_up host1 -Q
    expect test "$(sent host1 lft_sets)" = "$(told lft_blocks_to_write)"
    expect test "$(sent host1 table_sets)" = "$table_sets"
}

test_a_dry_run_leaves_the_database_as_it_is() {
    local stop
    for stop in KILL TERM; do
        if [ "$stop" = KILL ]; then
            kill_daemon host1
        else
            bring_up host1 -Q
            signal host1 TERM
            await_exit host1
        fi
        database_files host1 >before
        rehearse host1 0 -Q
        expect test "$(told lft_blocks_to_write)" = 0
        expect diff before <(database_files host1)
    done
}

test_a_topology_file_stands_in_for_the_fabric() {
    local busiest
    busiest=$(told busiest_link_after)
    on "$observer" ibnetdiscover >saved
    rehearse host1 0 --topology ../saved
    expect test "$(sent host1 smps)" = 0
    expect test "$(told busiest_link_after) $(told lids_changed)" = "$busiest 0"
    rehearse host1 0 --topology ../saved -P mistyped.conf
    expect grep -q '^warning .*mistyped.conf is missing' rehearsal
    rehearse host1 1 --topology ../saved --lmc 1
    rehearse host1 0 --topology ../topology --json
    expect grep -q '"item": *"lids_assigned", *"value": *99' rehearsal
    rehearse host1 2 --topology partitions.conf
    expect grep -q 'partitions.conf:1: ' host1/stderr
}

test_a_new_site_observes_rehearses_switches_and_goes_back() {
    start_fabric < <(fat_tree 2 6)
    bring_up_opensm host3 -R ftree
    tables >before
    configure host1 'adopt_routes TRUE'
    start_daemon host1 --observe
    eventually grep -q 'SUBNET SEEN' host1/log
    rehearse host1 0
    expect test "$(told lft_blocks_to_write)" = 0
    signal host1 TERM
    await_exit host1
    kill_daemon host3
    bring_up host1
    expect test "$(sent host1 lft_sets)" = 0
    expect diff before <(tables)
    smq host1 guid2lid >host3/guid2lid
    signal host1 TERM
    await_exit host1
    bring_up_opensm host3 -R ftree
    expect diff before <(tables)
}

run_tests "$@"
