#!/bin/bash
# A tour of sqlsm on a simulated fabric: bring-up, a pulled cable, a crash, a takeover, and a
# failing cable.
source scripts/ibsim.sh

step() {
    printf '\n== %s\n' "$*"
}

# show NODE ARGUMENT...: `status` tells the fabric's health by its exit code, which is no failure.
show() {
    printf '\n%s$ smq %s\n' "$1" "${*:2}"
    smq "$@" || [ "$2" = status ]
}

show_cost() {
    grep 'SUBNET UP' "$1/log" | tail -n 1
}

step 'A fat tree of 32 hosts and 12 switches, on a private ibsim. sqlsmd starts on host1.'
start_fabric < <(fat_tree 2 8)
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
plant leaf3 6 SymbolErrorCounter 4800
plant leaf3 6 PortRcvErrors 310
plant leaf5 1 SymbolErrorCounter 2
perfd host32
show host32 errors
show host32 problems
