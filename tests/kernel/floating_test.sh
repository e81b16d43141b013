#!/bin/bash
# floating_sm_lid under the kernel's SA clients, which cache the SA's address. A ping between two
# hosts that have not met needs the SA, so it shows that they find the new master unprompted.
source tests/kernel/guest.sh

start_pair() {
    local host
    start_fabric 2 2 3 host{1..6}
    for host in host1 host6; do
        configure $host 'floating_sm_lid TRUE'
        echo 'Default=0x7fff, ipoib: ALL=full;' >$host/partitions.conf
    done
    for host in host{2..5}; do
        start_ipoib "$host"
    done
    pair host1 host6
    bring_up host1 -p 5
    daemon_preload=$build/tests/ibsim/tap.so start_daemon host6 -p 1 -s 0
    eventually is_in_step host6
    eventually pings host2 10.0.0.4
    sm_lid=$(sysfs host1 lid) other_lid=$(sysfs host6 lid)
}

# Since reset_counts.
joins_answered() {
    grep -cx '03 81 38' "$1/tap" || true
}

has_member_in() {
    rows "$1" "SELECT port_guid FROM mcast_members WHERE mgid = '$2'" | grep -q .
}

test_clients_carry_on_through_a_takeover_and_two_more() {
    start_pair
    sleep 20 # Until the hosts' own joins at start-up are over.
    ip netns exec host2 ping -q -c 50 -i 0.1 10.0.0.4 >stream &
    local stream=$!
    reset_counts host6
    converge host6 kill_daemon host1
    expect shows host6 lid "$sm_lid"
    expect shows host1 lid "$other_lid"
    expect wait $stream
    expect grep -q ' 0% packet loss' stream
    expect test "$(sent host6 port_info_sets)" = 2 -a "$(joins_answered host6)" = 0
    expect pings host3 10.0.0.5
    ip -n host4 address add 239.1.1.1/32 dev ib0 autojoin
    eventually has_member_in host6 ff12:401b:ffff::f01:101
    expect test "$(joins_answered host6)" -gt 0
    expect model check host6

    # The old master is handed the subnet back, and then loses its link.
    bring_up host1 -p 5
    expect shows host1 lid "$sm_lid"
    expect pings host5 10.0.0.2
    eventually is_in_step host6
    converge host6 model unlink host1 1
    expect shows host6 lid "$sm_lid"
    expect pings host4 10.0.0.3
    kill_daemon host1
    converge host6 model link host1 1 leaf1 1
    expect shows host1 lid "$other_lid"
    expect model check host6
}

run_tests "$@"
