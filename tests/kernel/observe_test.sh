#!/bin/bash
# An observer on OpenSM's own port, where the kernel must give each of them only its own MADs.
source tests/kernel/guest.sh

broadcast=ff12:401b:ffff::ffff:ffff

test_it_shares_a_port_with_opensm() {
    local host
    start_fabric 2 2 3 host{1..6}
    mkdir host1
    echo 'Default=0x7fff, ipoib: ALL=full;' >host1/partitions.conf
    for host in host{2..6}; do
        start_ipoib "$host"
    done
    bring_up_opensm host1
    ln -s host1 sysfs/beside
    configure beside 'observe_interval 1'
    daemon_preload=$build/tests/ibsim/tap.so start_daemon beside --observe
    eventually grep -q 'SUBNET SEEN' beside/log
    expect answers beside 'SELECT guid, state FROM sms' "$(guid host1),master"
    # More members than one MAD holds, so the table comes by RMPP.
    eventually answers beside "SELECT members FROM mcast_groups WHERE mgid = '$broadcast'" 5
    converge host1 model unlink leaf1 4
    eventually grep -q 'SUBNET SEEN.*leaf1/4' beside/log
    eventually is_healthy beside
    eventually pings host2 10.0.0.4
    expect answers beside 'SELECT count(*) FROM notes' 0
    expect lacks grep -vE '^(81 01|03 12) ' beside/tap
}

run_tests "$@"
