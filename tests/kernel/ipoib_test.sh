#!/bin/bash
# The kernel as the SA's client: ib_sa, its multicast code and IPoIB. A first ping needs a join, a
# tree for ARP, a path query, routes and P_Keys, so it shows them all.
source tests/kernel/guest.sh

clients=(host2 host3 host4 host5)

# The SMs run on host1 and host6. Partition 2 has one full member, and leaves host5 out.
start_clients() {
    local host
    start_fabric 2 2 3 host{1..6}
    mkdir host1 host6
    printf '%s\n' 'Default=0x7fff, ipoib: ALL=full;' 'a=1, ipoib, mtu=5: ALL=full;' \
        "b=2, ipoib: $(guid host2)=full, $(guid host3), $(guid host4);" |
        tee host1/partitions.conf >host6/partitions.conf
    for host in "${clients[@]}"; do
        start_ipoib "$host" 1 2
    done
}

# The full members in the SM's rows are those of the clients' IP stacks, and none is still waiting
# for its first two interfaces.
holds_the_kernels_groups() {
    local host
    {
        for host in "${clients[@]}"; do
            ip -n "$host" -batch - <<<$'link\nmaddress'
        done
        smq "$1" --csv "SELECT 'row', mgid, port_guid FROM mcast_members WHERE join_state & 1"
    } | awk -f "$top/tests/kernel/groups.awk"
}

has_members() {
    rows "$1" "SELECT port_guid FROM mcast_members WHERE mgid = '$2'" | grep -q .
}

has_mtu() {
    ip -n "$1" link show "$2" | grep -q "mtu $3 "
}

test_joins_and_paths_in_three_partitions() {
    start_clients
    expect lacks has_carrier host2 ib0
    bring_up host1
    eventually holds_the_kernels_groups host1
    expect has_mtu host4 ib0 2044
    expect has_mtu host4 ib1 4092
    expect pings host2 10.0.0.4
    expect pings host5 -s 4000 -M 'do' 10.1.0.3
    expect pings host4 10.2.0.2
    expect lacks pings host4 10.2.0.3 # Both are limited members.
    expect lacks has_carrier host5 ib2
    eventually pings host2 -6 "fe80::202:c903:0:$(guid host5 | cut -c 15-)%ib1"

    sed -i "s/^b=2, ipoib:/& $(guid host5),/; s/, $(guid host4);/;/" host1/partitions.conf
    reload host1
    eventually pings host5 10.2.0.2
    eventually lacks has_carrier host4 ib2
    expect lacks pings host2 10.2.0.4

    sed -i 's/^Default=0x7fff, ipoib/&, mtu=3/' host1/partitions.conf
    reload host1
    eventually has_mtu host4 ib0 1020
    eventually pings host3 10.0.0.5
    eventually holds_the_kernels_groups host1

    converge host1 model unlink leaf1 4
    expect pings host3 10.1.0.4
    converge host1 model reboot leaf2
    eventually pings host2 10.1.0.4
    eventually holds_the_kernels_groups host1
    expect model check host1
}

test_a_restart_goes_unnoticed() {
    start_clients
    bring_up host1
    eventually holds_the_kernels_groups host1
    expect pings host2 10.1.0.4
    ip netns exec host2 ping -q -c 50 -i 0.1 10.1.0.4 >stream &
    local stream=$!
    kill_daemon host1
    reset_counts host1
    daemon_preload=$build/tests/ibsim/tap.so bring_up host1
    expect pings host3 10.1.0.5
    expect wait $stream
    expect grep -q ' 0% packet loss' stream
    expect test "$(sent host1 smps)" -gt 0 -a "$(sent host1 port_info_sets)" = 0
    expect holds_the_kernels_groups host1
}

test_groups_survive_a_takeover_and_one_dropped_meanwhile_lapses() {
    local kept=ff12:401b:8001::f01:101 dropped=ff12:401b:8001::f02:202 before
    local mlids='SELECT DISTINCT mgid, mlid FROM mcast_groups JOIN mcast_members USING (mgid)
                 WHERE join_state & 1 ORDER BY 1'
    start_clients
    pair host1 host6
    bring_up host1 -p 5
    start_daemon host6 -p 1 -s 0
    eventually is_in_step host6
    ip -n host4 address add 239.1.1.1/32 dev ib1 autojoin
    ip -n host4 address add 239.2.2.2/32 dev ib1 autojoin
    eventually has_members host6 $dropped
    eventually holds_the_kernels_groups host6
    before=$(rows host6 "$mlids")

    # No SM hears the leave. Linux tries it four times, 3 s apart, and the guest's clock is exact.
    signal host6 STOP
    kill_daemon host1
    ip -n host4 address delete 239.2.2.2/32 dev ib1
    sleep 20
    converge host6 signal host6 CONT
    expect shows host4 sm_lid "$(sysfs host6 lid)"
    eventually pings host3 10.1.0.5
    eventually pings host4 10.2.0.2
    expect has_members host6 $dropped
    expect has_members host6 ff12:401b:8001::16
    expect answers host6 "$mlids" "$before"

    sleep 55 # Saves polling: the lapse takes a minute.
    eventually lacks has_members host6 $dropped
    expect holds_the_kernels_groups host6
    # Nor does Linux rejoin the group to which it only sent, for IGMP.
    expect lacks has_members host6 ff12:401b:8001::16
    expect answers host6 "$mlids" "$(grep -v $dropped <<<"$before")"
    ip netns exec host4 bash -c 'echo 0 >/proc/sys/net/ipv4/icmp_echo_ignore_broadcasts'
    eventually pings host2 -I ib1 239.1.1.1
    expect has_members host6 $kept
    expect model check host6
}

run_tests "$@"
