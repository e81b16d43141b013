#!/bin/bash
# usage: demo.sh [COMMAND...]
# A tour of sqlsm on a simulated fabric: bring-up, a pulled cable, a crash, a takeover, and a
# failing cable. Then it serves the pages: on a terminal until Enter is pressed, or while COMMAND
# runs with their address and password as its last arguments.
source scripts/web.sh

step() {
    printf '\n== %s\n' "$*"
}

# show NODE ARGUMENT...: `status` tells the fabric's health by its exit code, which is no failure.
show() {
    local words=${*:2}
    [[ $2 != *' '* ]] || words="\"$2\""
    printf '\n%s$ smq %s\n' "$1" "$words"
    smq "$@" || [ "$2" = status ]
}

show_cost() {
    grep 'SUBNET UP' "$1/log" | tail -n 1
}

symbol_errors=4800

# A job runs on the first three leaves, and the failing cable gets worse.
let_time_pass() {
    local leaf port loads=()
    for leaf in 1 2 3 4 5 6 7 8; do
        for port in 1 2 3 4 5 6 7 8; do
            loads+=("leaf$leaf/$port:$((leaf <= 3 ? 35 + RANDOM % 45 : RANDOM % 8))")
        done
    done
    carry_traffic "${loads[@]}"
    ((symbol_errors > 60000)) || plant leaf3 6 SymbolErrorCounter $((symbol_errors += RANDOM % 40))
    perfd host32 2>/dev/null
}

step 'A fat tree of 32 hosts and 12 switches, on a private ibsim. sqlsmd starts on host1.'
start_fabric < <(fat_tree 2 8)
for host in host1 host32; do
    mkdir "$host"
    printf '%s\n' 'Default=0x7fff, ipoib : ALL=full ;' 'storage=0x10, ipoib : ALL_CAS=limited, SELF=full ;' \
        >"$host/partitions.conf"
done
pair host1 host32
start_daemon host1 -p 5
await_up host1
show_cost host1
show host1 'SELECT type, count(*) AS nodes FROM nodes GROUP BY type'
show host1 path host5 host20

step 'A cable on that path is pulled. Only the routes that crossed it move.'
uplink=$(rows host1 "SELECT routes.port FROM routes
                     JOIN nodes ON guid = switch_guid AND nodes.description = 'leaf2'
                     JOIN ports ON ports.lid = routes.lid AND ports.description = 'host20'")
converge host1 console "Unlink \"leaf2\"[$uplink]"
show_cost host1
show host1 path host5 host20
show host1 problems

step 'The cable is plugged in again, and the old routes are back.'
converge host1 console "ReLink \"leaf2\"[$uplink]"
show_cost host1
show host1 path host5 host20

step 'kill -9, and a restart. The database remembers the fabric, so nothing is rewritten.'
kill_daemon host1
start_daemon host1 -p 5
await_up host1
show_cost host1

step 'A standby starts on host32, and gets its own copy of the database.'
start_daemon host32 -p 1
eventually is_in_step host32
eventually is_in_step host1
show host1 status

step 'kill -9 on the master. The standby takes over, and reprograms no table.'
converge host32 kill_daemon host1
show_cost host32
show host32 status

step 'The history came along.'
show host32 'SELECT id, at, sm_guid, cause FROM changes'

step 'sqlsm-perfd reads the counters, and again after one cable has begun to fail.'
perfd host32
plant leaf3 6 SymbolErrorCounter $symbol_errors
plant leaf3 6 PortRcvErrors 310
plant leaf5 1 SymbolErrorCounter 2
perfd host32
show host32 errors
show host32 problems

step 'host1 returns as the standby, another cable is pulled, and sqlsm-web starts.'
start_daemon host1 -p 0
eventually is_in_step host32
converge host32 console 'Unlink "leaf7"[8]'
for _ in 1 2 3 4; do
    let_time_pass
    sleep 0.3
done
serve_pages host32
printf '\nThe fabric is live at %s/\nLog in as admin or viewer, with the password %s\n' "$address" "$password"

if (($#)); then
    (cd "$top" && "$@" "$address" "$password")
elif [ -t 0 ] && [ -t 1 ]; then
    echo 'To try smq and smctl on it, as in docs/find-a-bad-cable.md, in another terminal:'
    printf '    export SQLSM_DB=%q PATH=%q:%s\n' "$work/host32/state.db" "$build" "\$PATH"
    echo 'Press Enter to end it.'
    until read -rt 3 || (($? < 128)); do
        let_time_pass
    done
else
    echo 'It ends now, as this is no terminal.'
fi
