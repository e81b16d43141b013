#!/bin/bash
# OpenSM's own test of an SA. MANAGER=opensm runs the same flows against OpenSM.
source tests/kernel/guest.sh

# start_subnet [FLAG...]
start_subnet() {
    start_fabric 2 2 3 host1 host2
    "bring_up${MANAGER:+_$MANAGER}" host1 "$@"
    passes -f c
}

passes() {
    rm -f osmtest.log
    on host2 osmtest -i inventory -l osmtest.log "$@" >verdict 2>&1 || true
    grep -q 'TEST .* PASS' verdict || fail "osmtest $*: $(tail -n 20 verdict osmtest.log)"
}

# Flow a takes in v and s, and a wrong SA_Key; it ends before m. Debian's e and t do nothing more
# than read ClassPortInfo.
test_every_flow() {
    local flow
    start_subnet
    for flow in a q e t 'm -M1' 'm -M2' 'v -G' 'm -G' 'c -d4' 'v -d4'; do
        # shellcheck disable=SC2086
        passes -f $flow
    done
    expect model check host1
}

test_with_several_lids_a_port_and_qos() {
    start_subnet -l 1 -Q
    passes -f m # While the ports that were told to reregister still may.
    passes -f q
    passes -f c -d4 # Without -d4 the inventory lacks paths, and v fails with OpenSM too.
    passes -f v -d4
}

# These take minutes of processor time, and run only by name.
slow_floods() {
    local level patience=3600
    start_subnet
    for level in 1 2 3 4; do
        passes -f f -s$level
        echo "-s$level passes"
    done
}

slow_multicast() {
    local mode patience=3600
    start_subnet
    for mode in 3 4; do
        passes -f m -M$mode
        echo "-M$mode passes"
    done
}

run_tests "$@"
