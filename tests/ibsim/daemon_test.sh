#!/bin/bash
# The daemon as a process: what it refuses, where it writes, and what init scripts rely on.
source tests/ibsim/checks.sh

# is_refused NODE WORDS FLAG...: it fails, and says why both on standard error and in its log.
is_refused() {
    start_daemon "$1" "${@:3}"
    ! await_exit "$1" && (($(logged "$1" "error: .*$2") == 1)) &&
        grep -q "^sqlsmd: .*$2" "$1/stderr" && test ! -s "$1/tap"
}

test_a_refused_database_or_port_is_named_and_the_fabric_left_alone() {
    start_fabric < <(fat_tree 2 4)
    bring_up host1
    expect is_refused host3 host1/state.db --db ../host1/state.db
    expect is_refused host4 host1/state.db --db ../host1/state.db -B
    echo 'not a database' >notes
    expect is_refused host5 notes --db ../notes
    expect grep -qx 'not a database' notes
    expect is_refused host6 'passed over .* not the one asked for' -g 1234
}

test_only_a_daemon_that_starts_empties_the_log() {
    start_fabric < <(fat_tree 2 4)
    bring_up host1
    start_daemon host3 --db ../host1/state.db -f ../host1/log -e
    await_exit host3 && fail 'a second daemon ran on the database'
    expect test "$(times_up host1)" = 1
    expect test "$(logged host1 'error: .*host1/state.db')" = 1

    echo stale >other.log
    kill_daemon host1
    start_daemon host1 --once -f ../other.log -e
    expect await_exit host1
    expect grep -q 'starting on' <(head -n 1 other.log)
}

test_once_leaves_the_subnet_up_and_only_its_own_files() {
    start_fabric < <(fat_tree 2 4)
    start_daemon host1 --once -J pid
    expect await_exit host1
    expect is_healthy host1
    rm host1/{log,state.db*,drain.conf,sqlsm.conf,stderr,tap}
    expect rmdir host1
}

test_a_start_on_a_full_disk_manages_the_subnet_and_catches_up_later() {
    start_fabric < <(fat_tree 2 4)
    bring_up host1
    kill_daemon host1
    launch host1 prlimit --fsize=16000: "$build/sqlsmd" --db state.db -f log -F sqlsm.conf
    await_up host1
    expect test "$(logged host1 'cannot make .*-shm')" = 1
    expect test "$(logged host1 'check the disk')" = 1
    prlimit --pid "${daemons[host1]}" --fsize=unlimited:
    eventually grep -q 'has caught up' host1/log
    eventually is_healthy host1
}

test_in_the_background_it_has_a_pid_file_and_obeys_signals() {
    start_fabric < <(fat_tree 2 4)
    start_daemon host1 -B -J pid
    expect await_exit host1
    daemons[host1]=$(<host1/pid)
    await_up host1

    mv host1/log rotated
    signal host1 USR1
    eventually test -e host1/log
    configure host1 'm_key 0x5ec2e7'
    reload host1
    expect test "$(logged host1 "SIGHUP from uid $UID")" = 1
    expect test "$(stat -c %a host1/state.db.keys)" = 600
    expect test "$(logged host1 5ec2e7)" = 0

    signal host1 TERM
    eventually test ! -e host1/pid
    expect grep -qx 'role stopped' host1/state.db.status
}

test_as_a_systemd_service_it_stays_in_the_foreground() {
    start_fabric < <(fat_tree 2 4)
    NOTIFY_SOCKET=$work/notify bring_up host1 -B -J pid
    expect test "$(<host1/pid)" = "${daemons[host1]}"
    expect test "$(logged host1 'has no effect in a systemd service')" = 1
}

run_tests "$@"
