#!/bin/bash
# sqlsmd --observe beside a real OpenSM on a simulated fabric, and the switch to managing it.
source scripts/ibsim.sh

step() {
    printf '\n== %s\n' "$*"
}

# show ARGUMENT...: `status` tells the fabric's health by its exit code, which is no failure.
show() {
    printf '\nhost32$ smq %s\n' "$*"
    smq host32 "$@" || [ "$1" = status ]
}

await_line() {
    eventually grep -q "$1" host32/log
    grep "$1" host32/log | tail -n 1
}

step 'OpenSM manages a fat tree of 32 hosts and 12 switches, on a private ibsim, from host1.'
start_fabric < <(fat_tree 2 8)
launch host1 env OSM_CACHE_DIR=. OSM_TMP_DIR=. opensm -F /dev/null -P /dev/null -R ftree -d2 -f log
await_up host1

step 'sqlsmd --observe starts on host32. It only reads.'
configure host32 'observe_interval 1'
start_daemon host32 --observe
await_line 'SUBNET SEEN'
show status
show path host5 host20

step 'A cable is pulled, and OpenSM routes around it.'
converge host1 console 'Unlink "leaf2"[5]'
await_line 'SUBNET SEEN.*LFT blocks rewritten'
show problems

step 'OpenSM dies, and another cable is pulled. A fault counts once it has outlasted a sweep.'
kill_daemon host1
console 'Unlink "leaf3"[6]'
await_line 'unreachable:'
eventually answers host32 "SELECT count(*) FROM notes WHERE kind = 'unreachable'" 1
show problems

step 'sqlsmd starts again without --observe, on the same database, and manages the subnet.'
kill_daemon host32
start_daemon host32
await_line 'SUBNET UP'
show problems

step 'The history goes back to the first pass.'
show 'SELECT id, at, cause FROM changes'
