#!/bin/bash
# A pair goes from the last release's programs to this build's, and back, as docs/upgrade-the-pair.md says.
source tests/ibsim/checks.sh

current=$build released=$build/released/build
declare -A programs=()
joins=0

if [ ! -x "$released/sqlsmd" ]; then
    echo "[  SKIPPED ] upgrades: this checkout lacks the history of the last release" >&2
    exit 0
fi

# as NODE COMMAND ARGUMENT...: runs COMMAND NODE ARGUMENT... with the programs that it has.
as() {
    build=${programs[$1]} "$2" "$1" "${@:3}"
}

# run NODE PROGRAMS
run() {
    programs[$1]=$2
    as "$1" start_daemon
}

stop() {
    signal "$1" TERM
    expect await_exit "$1"
}

says() {
    grep -qx "$2" "$1/state.db.status"
}

is_up_to_date() {
    says "$1" 'role standby' && says "$1" 'lag 0' &&
        [ "$(cat host1/state.db.seq)" = "$(cat host8/state.db.seq)" ]
}

# Two hosts join a new group, which that master then routes.
join_through() {
    local host
    joins=$((joins + 1))
    for host in host3 host6; do
        member "$host" <<<"join ff12:1ab0:8002::$joins 8002"
    done
    eventually as "$1" holds_every_join
    expect test "$(grep -c '^join [^ ]* [^ ]* 0' answers)" = $((2 * joins))
}

# start_released_pair PRIORITY_OF_HOST1 PRIORITY_OF_HOST8 MASTER STANDBY
start_released_pair() {
    start_fabric < <(fat_tree 2 4)
    joins=0
    pair host1 host8
    configure host1 "sm_priority $1" 'qos TRUE'
    configure host8 "sm_priority $2" 'qos TRUE'
    printf '%s\n' 'Default=0x7fff, ipoib: ALL, SELF=full;' 'a=1: ALL;' 'b=2: ALL=full;' |
        tee host1/partitions.conf >host8/partitions.conf
    run "$3" "$released"
    await_up "$3"
    run "$4" "$released"
    eventually is_in_step "$4"
    join_through "$3"
}

# takes_over NODE COMMAND...: the command makes it master, with no table written and no join lost.
takes_over() {
    local before
    before=$(logged "$1" 'SUBNET UP')
    reset_counts "$1"
    "${@:2}"
    eventually has_been_up "$1" $((before + 1))
    expect says "$1" 'role master'
    expect as "$1" holds_every_join
    expect as "$1" is_healthy
    expect test "$(sent "$1" table_sets)" = 0
}

# restart_as_master NODE PROGRAMS: it has the higher priority, so it is handed the subnet.
restart_as_master() {
    : >"$1/log"
    takes_over "$1" run "$@"
}

ends_in_step_with_all_its_history() {
    local first='SELECT cause FROM changes WHERE id = 1'
    eventually is_in_step host1
    eventually is_in_step host8
    join_through "$1"
    eventually as "$2" holds_every_join
    expect grep -q '^"\?cold start' <(as "$2" rows "$first")
    expect test -z "$(compgen -G 'host*/state.db.d[ai]*')"
}

upgrade_the_standby() {
    stop host8
    join_through host1
    run host8 "$current"
    eventually says host8 'replication schema differs'
    expect grep -q 'older release' <("$current/smctl" --db host8/state.db sweep 2>&1)
    join_through host1
    eventually is_up_to_date host8
    expect test -s host8/state.db.before-v2
}

upgrade_the_master() {
    takes_over host8 stop host1
    join_through host8
    restart_as_master host1 "$current"
}

# put_back NODE
put_back() {
    rm -f "$1"/state.db-{wal,shm}
    mv "$1/state.db.before-v2" "$1/state.db"
}

test_the_standby_is_upgraded_first() {
    start_released_pair 5 1 host1 host8
    upgrade_the_standby
    upgrade_the_master
    ends_in_step_with_all_its_history host1 host8
}

test_the_master_is_upgraded_first() {
    start_released_pair 1 5 host8 host1
    takes_over host1 stop host8
    join_through host1
    restart_as_master host8 "$current"
    join_through host8
    eventually says host1 'replication schema differs'
    stop host1
    run host1 "$current"
    ends_in_step_with_all_its_history host8 host1
    takes_over host1 kill_daemon host8
}

test_a_master_that_stops_straight_after_joins_loses_none() {
    start_released_pair 5 1 host1 host8
    upgrade_the_standby
    expect grep -q 'schema differs, lag 0' <(as host8 smq status)
    member host3 < <(printf 'join ff12:1ab0:8002::1:%x 8002\n' $(seq 60))
    converge host8 stop host1
    eventually as host8 holds_every_join
    expect answers host8 'SELECT count(*) FROM mcast_members' $((60 + 2 * joins))
}

test_an_upgraded_standby_goes_back() {
    start_released_pair 5 1 host1 host8
    upgrade_the_standby
    stop host8
    put_back host8
    run host8 "$released"
    ends_in_step_with_all_its_history host1 host8
    takes_over host8 stop host1
}

keys_and_lids() {
    on "$observer" ibnetdiscover -p | sort
    keys_of "$(as host1 lid_of host3)"
}

test_an_upgraded_pair_goes_back_and_a_revoked_key_stays_revoked() {
    local before host
    start_released_pair 5 1 host1 host8
    upgrade_the_standby
    upgrade_the_master
    ends_in_step_with_all_its_history host1 host8
    sed -i '/^a=1/d' host1/partitions.conf host8/partitions.conf
    reload host1
    before=$(keys_and_lids)
    expect test "${before##*$'\n'}" = '7fff 0000 8002'

    stop host8
    stop host1
    put_back host8
    put_back host1
    : >host1/log
    run host1 "$released"
    await_up host1
    run host8 "$released"
    eventually is_in_step host8
    expect as host1 is_healthy
    expect test "$(keys_and_lids)" = "$before"

    # Linux joins again when told to reregister.
    mv answers earlier
    for host in host3 host6; do
        member "$host" < <(awk '!seen[$2]++ { print "join", $2, 8002 }' earlier)
    done
    ends_in_step_with_all_its_history host1 host8
}

run_tests "$@"
