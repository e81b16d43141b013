#!/bin/bash
# A daemon whose files go missing or cannot be written, and what `smq status` then says.
source tests/ibsim/checks.sh

# has_status EXIT_CODE PATTERN
has_status() {
    local code=0
    smq host1 --csv status >report || code=$?
    cat report
    ((code == $1)) && grep -q "$2" report
}

start_with_joins() {
    start_fabric < <(fat_tree 2 4)
    bring_up host1
    member host3 <<<'join ff12:1ab0:ffff::1 ffff'
    eventually has_status 0 'running as master'
}

test_an_idle_daemon_writes_a_deleted_or_swapped_database_out_again() {
    start_with_joins
    smq host1 backup backup
    rm host1/state.db*
    eventually has_status 0 'running as master'
    member host3 <<<'join ff12:1ab0:ffff::2 ffff'
    mv backup host1/state.db
    eventually has_status 1 'set aside,warning,.*state.db.replaced-'
    member host3 <<<'join ff12:1ab0:ffff::3 ffff'
    kill_daemon host1
    bring_up host1
    expect answers host1 'SELECT count(*) FROM mcast_members' 3
    expect answers host1 "SELECT id FROM changes WHERE cause LIKE 'cold start%'" 1
    rm host1/state.db.replaced-*
    eventually has_status 0 'running as master'
}

test_a_reload_is_refused_once_the_default_options_file_has_gone() {
    local timeout="SELECT text LIKE '%subnet_timeout 19%' FROM policy WHERE kind = 'options'"
    start_fabric < <(fat_tree 2 4)
    bring_up host1 -F /etc/sqlsm/sqlsm.conf
    reload host1
    echo 'subnet_timeout 19' >host1/default.conf
    reload host1
    rm host1/default.conf
    reload host1
    expect answers host1 "$timeout" 1
    eventually has_status 1 'sqlsm.conf is missing; put it back'
    touch host1/default.conf
    reload host1
    expect answers host1 "$timeout" 0
    eventually has_status 0 'running as master'
}

test_either_side_of_a_pair_loses_its_file_and_no_join() {
    local host
    start_fabric < <(fat_tree 2 4)
    pair host1 host8
    bring_up host1 -p 5
    start_daemon host8
    for host in host8 host1; do
        eventually is_in_step host8
        smq "$host" backup "$host/backup"
        member host3 <<<"join ff12:1ab0:ffff::${host#host} ffff"
        rm "$host/state.db"
        eventually holds_every_join "$host"
        cp "$host/backup" "$host/state.db"
        eventually compgen -G "$host/state.db.replaced-*"
        eventually holds_every_join "$host"
        expect test "$host" = host1 -o -z "$(compgen -G 'host*/state.db.diverged-*')"
    done
    member host3 <<<'join ff12:1ab0:ffff::9 ffff'
    eventually holds_every_join host8
    eventually compgen -G 'host8/state.db.diverged-*'
    expect grep -q 'not known.*history begins' <(smq host1 members Default)
}

test_damage_is_a_warning_until_the_renamed_file_is_gone() {
    start_with_joins
    signal host1 TERM
    expect await_exit host1
    truncate -s 9000 host1/state.db
    bring_up host1
    eventually has_status 1 'set aside,warning,.*state.db.damaged-'
    expect grep -qx 'sqlsm_files_set_aside 1' <(smq host1 metrics)
    rm host1/state.db.damaged-*
    eventually has_status 0 'running as master'
}

test_a_status_that_cannot_be_written_or_is_stale_is_critical() {
    start_with_joins
    mkdir -p host1/state.db.status.new/in-the-way
    rm host1/state.db.status
    eventually has_status 2 'status,critical,.*cannot write'
    expect grep -qx 'sqlsm_disk_failing 1' <(smq host1 metrics)
    rm -r host1/state.db.status.new
    eventually has_status 0 'running as master'

    signal host1 STOP
    sed -i 's/^log_held no/log_held yes/' host1/state.db.status
    expect grep -q '^reader,warning' <(smq host1 --csv status)
    eventually has_status 2 'status,critical,.*stale'
    expect grep -qx 'sqlsm_status_current 0' <(smq host1 metrics)
    signal host1 CONT
    rm host1/state.db.status
    eventually has_status 0 'running as master'
}

run_tests "$@"
