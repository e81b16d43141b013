#!/bin/bash
# A fault report's bundle, brought back to life by whoever gets it.
source tests/ibsim/checks.sh

shape() {
    smq "$1" --csv "SELECT lid, port, lanes, speed, peer_port,
        (SELECT max(lid) FROM ports WHERE node_guid = p.peer_guid) AS far,
        (SELECT group_concat(pkey) FROM pkeys WHERE port_guid = p.port_guid) AS keys
        FROM ports p WHERE type = 'ca' ORDER BY lid"
    smq "$1" --csv 'SELECT n.lid, r.lid, r.port FROM routes r JOIN nodes n ON n.guid = r.switch_guid
        ORDER BY 1, 2'
}

test_an_anonymous_bundle_replays_with_the_same_lids_routes_and_keys() {
    local before archive master
    start_fabric < <(fat_tree 2 4)
    bring_up host1
    smq host1 --csv --no-header "SELECT 'lab=0x10: ' || port_guid || '=full' FROM ports
        WHERE name = 'host3'" | sed 's/$/;/' >host1/partitions.conf
    reload host1
    before=$(shape host1)
    archive=$(smq host1 bundle --anonymize - | base64)
    start_fabric < <(base64 -d <<<"$archive" | tar xzO sqlsm-bundle/fabric.topo)
    base64 -d <<<"$archive" | tar xz
    echo quit | IBSIM_SOCKNAME=$IBSIM_SOCKNAME.script timeout "$patience" sqlsm-bundle/ibsim.sh >script.out 2>&1 || true
    expect grep -q 'simulator ready' script.out
    master=$(sed -n 's/^Ca.*"\(H-[0-9a-f]*\)".*/\1/p' topology | head -n 1)
    mkdir "$master"
    cp sqlsm-bundle/policy/partitions.conf "$master"
    bring_up "$master"
    expect grep -q '^partition_1=0x10: 0x02' "$master/partitions.conf"
    expect test "$(shape "$master")" = "$before"
}

run_tests "$@"
