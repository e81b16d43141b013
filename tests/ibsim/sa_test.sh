#!/bin/bash
# The Subnet Administrator, as OpenSM's own tools and real clients see it.
source tests/ibsim/checks.sh

# ibsim has no RMPP, so each query is narrow enough for its answer to fit one MAD.
ask_everything() {
    local query
    for query in 'NR 1' 'NR 2' 'NR 5' 'NR 999' 'LR 2/1' 'LR 2/3' 'PKTR 5/1/0' 'PKTR 2/0/0' \
        'PKTR 2/2/0' 'GIR 5/0' 'SR' 'IIR' 'MCMR' '-p --src-to-dst 1:5' '-p --src-to-dst 5:5' \
        '-p --src-to-dst 14:3' '-p --src-to-dst 1:999' 'PR --slid 1 --dlid 14 --pkey 0x8001' \
        'PR --sgid fe80::10:1 --dgid fe80::10:3' 'PIR 5/1' 'PIR 2/0' 'PIR 2/3' \
        'SL2VL 5' 'SL2VL 5/0/1' 'PKTR 5/0/0' 'VLAR 5/0/1' 'SL2VL 2/1/3' 'VLAR 2/3/3'; do
        echo "saquery $query"
        # shellcheck disable=SC2086
        on "$observer" saquery --smkey 1 $query 2>&1 || true
    done
    on "$observer" saquery MCMR # Only to the untrusted is a group with no members shown.
}

test_saquery_gets_the_answers_that_opensm_gives() {
    start_fabric < <(fat_tree 2 4)
    bring_up_opensm host1
    ask_everything >expected
    expect test "$(grep -c 'Record dump' expected)" -ge 15
    kill_daemon host1
    bring_up host1
    expect diff -U 3 -F ^saquery expected <(ask_everything)
}

test_osmtest_passes() {
    local flow patience=300 # The flood is 100,000 queries.
    start_fabric < <(fat_tree 2 4)
    bring_up host1
    for flow in c e q f; do
        on host2 osmtest -f "$flow" -i inventory -l osmtest.log >verdict 2>&1 || true
        grep -q 'PASS' verdict || fail "osmtest -f $flow: $(tail -n 20 verdict osmtest.log)"
    done
}

# requests SEED COUNT JOINS_IN_TEN: among 3,000 groups in three partitions.
requests() {
    awk -v seed="$1" -v count="$2" -v joins="$3" 'BEGIN {
        for (srand(seed); count-- > 0; ) {
            group = int(rand() * 3000) + 1
            if (asked[group]++)
                continue
            pkey = sprintf("%x", 32769 + group % 3)
            printf "%s ff12:1ab0:%s::%x %s\n", rand() * 10 < joins ? "join" : "leave", pkey, group,
                pkey
        }
    }'
}

test_thousands_of_groups_share_32_mlids() {
    local step host
    mlids=32 start_fabric < <(fat_tree 2 6)
    configure host1 'mlid_reserve 2'
    printf '%s\n' 'a=1: ALL=full;' 'b=2: ALL=full;' 'c=3: ALL=full;' >host1/partitions.conf
    bring_up host1
    for step in 1 2 3 4 5 6 7 8 9 10; do
        member "host$((3 + step * 7 % 8))" < <(requests "$step" 350 8)
        eventually holds_every_join host1
    done
    expect test "$(awk '$1 == "join" && $4 != 0' answers | wc -l)" = 0
    expect answers host1 'SELECT count(*) > 1500, count(DISTINCT mlid) <= 32,
        count(DISTINCT mlid) = count(DISTINCT mlid * 65536 + pkey) FROM mcast_groups' 1,1,1

    kill_daemon host1
    reset_counts host1
    bring_up host1
    expect test "$(sent host1 sets)" = 0
    expect holds_every_join host1

    for host in host{3..10}; do
        rows host1 "SELECT 'leave', mgid, 0 FROM mcast_members
                    WHERE port_guid = '$(guid_of host1 "$host")'" | tr , ' ' >leaves
        member "$host" <leaves
    done
    eventually holds_every_join host1
    expect answers host1 'SELECT count(*) FROM mcast_groups' 0
}

run_tests "$@"
