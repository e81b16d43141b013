# shellcheck shell=bash
# What the tests here share. They judge from the wire, with the stock diagnostic tools.
source scripts/ibsim.sh

daemon_preload=$build/tests/ibsim/tap.so
observer=host2 # The node on which the tools run.

# Runs the functions named test_... in the order of the file, or those named as arguments.
run_tests() {
    local name names=("$@")
    (($#)) || mapfile -t names < <(sed -n 's/^\(test_.*\)() {$/\1/p' "$top/$0")
    for name in "${names[@]}"; do
        echo "[ RUN      ] $name"
        "$name"
        echo "[       OK ] $name"
    done
}

expect() {
    "$@" || fail "line ${BASH_LINENO[0]}: $*"
}

# bring_up NODE [FLAG...]: without sweeps, so that every MAD has a cause in the test.
bring_up() {
    start_daemon "$1" -s 0 "${@:2}"
    await_up "$1"
}

# bring_up_opensm NODE [FLAG...]: -d2 makes it flush its log.
bring_up_opensm() {
    launch "$1" env OSM_CACHE_DIR=. OSM_TMP_DIR=. opensm -F /dev/null -d2 -f log \
        -P partitions.conf "${@:2}"
    await_up "$1"
}

reload() {
    converge "$1" signal "$1" HUP
}

has_ended() {
    ! kill -0 "$1"
}

# Returns the daemon's exit status.
await_exit() {
    local pid=${daemons[$1]}
    eventually has_ended "$pid"
    unset "daemons[$1]"
    wait "$pid"
}

reset_counts() {
    : >"$1/tap"
}

# sent NODE KIND: how many MADs of that kind the daemon has sent since reset_counts.
sent() {
    local -A patterns=(
        [smps]='[08]1 0[12] 1.' [sets]='([08]1|21) 02 1.' [port_info_sets]='[08]1 02 15'
        [table_sets]='[08]1 02 1[6789b]' [lft_sets]='[08]1 02 19'
        [cc_sets]='21 02 1.' [polls]='[08]1 01 20' [descriptions]='[08]1 01 10'
    )
    grep -cxE "${patterns[$2]}" "$1/tap" || true
}

logged() {
    grep -c "$2" "$1/log" || true
}

lid_of() {
    rows "$1" "SELECT lid FROM ports WHERE description = '$2' AND port_guid IS NOT NULL"
}

guid_of() {
    rows "$1" "SELECT port_guid FROM ports WHERE description = '$2' AND port_guid IS NOT NULL"
}

ports_are_active() {
    on "$observer" iblinkinfo -l >link_states &&
        grep -q Active link_states && ! grep -E 'Init|Armed' link_states
}

# walk SCRIPT FILE...
walk() {
    on "$observer" ibnetdiscover -p >cables &&
        awk -f "$top/tests/ibsim/wire.awk" -f "$top/tests/ibsim/$1.awk" cables "${@:2}"
}

# Every port is Active and every LID reachable, with no stale entry and no credit loop, and the
# daemon's `routes` view is what the switches hold.
is_healthy() {
    ports_are_active && on "$observer" dump_fts -n >tables && walk unicast tables >waits &&
        tsort waits >/dev/null &&
        diff <(sort entries) <(rows "$1" 'SELECT switch_guid, lid, port FROM routes' | sort)
}

# member NODE < REQUESTS: see member.c. The answers are added to the file `answers`.
member() {
    on "$1" "$build/tests/ibsim/member" >>answers || fail "the SA did not answer $1"
}

# The daemon's rows hold just the joins that were acknowledged, and the switches deliver to them.
holds_every_join() {
    diff <(awk '$4 == 0 { joined[$2 "," $3] = $1 == "join" }
                END { for (key in joined) if (joined[key]) print key }' answers | sort) \
        <(rows "$1" 'SELECT mgid, port_guid FROM mcast_members' | sort) &&
        rows "$1" "SELECT DISTINCT 'member', mlid, port_guid
                   FROM mcast_members JOIN mcast_groups USING (mgid)" | tr , ' ' >members &&
        on "$observer" dump_fts -M -n >tables && walk multicast tables members
}

# keys_of LID [SWITCH_PORT]: the first eight slots, as "ffff 8001".
keys_of() {
    on "$observer" smpquery pkeys "$@" | sed -n 's/0x//g; s/\( 0000\)*$//; s/^ *0: //p'
}
