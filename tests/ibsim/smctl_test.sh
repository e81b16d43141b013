#!/bin/bash
# smctl and the real daemon, alone and as a pair.
source tests/ibsim/checks.sh

# says NODE EXIT_CODE PATTERN WORD...: runs smctl there, and leaves what it printed in `said`.
says() {
    local code=0
    "$build/smctl" --db "$work/$1/state.db" "${@:4}" >said 2>&1 || code=$?
    if ((code != $2)) || ! grep -q -- "$3" said; then
        fail "line ${BASH_LINENO[0]}: smctl ${*:4} gave $code: $(cat said)"
    fi
}

change_said() {
    sed -n 's/^change \([0-9]*\):.*/\1/p; s/^{"change": \([0-9]*\).*/\1/p' said
}

# holds MASTER HOST KEYS: read from the port, with no waiting, as smctl has done that.
holds() {
    diff <(echo "$3") <(keys_of "$(lid_of "$1" "$2")")
}

give_partitions() {
    mkdir -p "$1"
    printf '%s\n' 'Default=0x7fff: ALL, SELF=full;' "${@:2}" >"$1/partitions.conf"
}

start_alone() {
    start_fabric < <(fat_tree 2 4)
    give_partitions host1
    bring_up host1
}

start_pair() {
    start_fabric < <(fat_tree 2 4)
    pair host1 host8
    give_partitions host1
    give_partitions host8
    bring_up host1
    start_daemon host8 -s 0
    eventually is_in_step host8
    eventually is_in_step host1
}

test_commands_change_the_fabric_and_say_so() {
    local change
    start_alone
    says host1 0 'keys_gained' --dry-run partition add t1 'host[3-4]'
    says host1 0 '"change": null.*"effects": \[{' --json --dry-run partition add t1 'host[3-4]'
    expect holds host1 host3 7fff
    says host1 0 '"outcome": "done"' --json -m 'ticket 42' partition add t1 --pkey 0x10 'host[3-4]'
    change=$(change_said)
    expect holds host1 host3 '7fff 8010'
    expect grep -q "$(id -un).*ticket 42\|ticket 42.*$(id -un)" \
        <(rows host1 "SELECT * FROM changes WHERE id = $change")
    says host1 0 '^change' revert "$change"
    expect holds host1 host4 7fff
    says host1 1 't1' partition remove t1
    says host1 1 '"outcome": "not_found"' --json partition add t1 host99
    says host1 2 'did you mean drain' drian spine1
    says host1 1 'no other way' --dry-run drain leaf2
    grep 'in force' said && fail 'a dry run claims to have changed something'
    says host1 0 '^change' drain spine1
    expect answers host1 'SELECT name FROM nodes WHERE drained' spine1
    says host1 0 '^change' undrain spine1
    says host1 0 '^change' retire host3
    says host1 0 '^change' undrain host3
    says host1 1 '--force' disable host3 1
    says host1 0 . sweep
    says host1 1 'no partner' handover
    expect is_healthy host1
    kill_daemon host1
    says host1 3 'not running' sweep
    says nowhere 3 '"change": null' --json partition add t1 host3
}

test_a_file_is_applied_whole_or_not_at_all() {
    start_alone
    chmod 604 host1/partitions.conf
    cp host1/partitions.conf first
    printf '%s\n' 'Default=0x7fff: ALL, SELF=full;' 'a=1: ALL=full;' >good
    printf '%s\n' 'Default=0x7fff: ALL, SELF=full;' 'a=1: 0xnonsense;' >bad
    says host1 1 'bad.*2' apply partitions bad
    says host1 0 'keys_gained' --dry-run apply partitions good
    expect cmp first host1/partitions.conf
    says host1 0 '^change' apply partitions good
    expect holds host1 host3 '7fff 8001'
    expect cmp good host1/partitions.conf
    expect cmp first host1/partitions.conf.previous
    expect test "$(stat -c %a host1/partitions.conf)" = 604

    # The file is good, and the daemon refuses it for what only it can know.
    cp host1/sqlsm.conf options
    echo 'control_group no-such-group' | cat options - >groupless
    says host1 1 'is as it was' apply options groupless
    expect cmp options host1/sqlsm.conf

    cp bad host1/partitions.conf
    echo 'switch spine1' >host1/drain.conf
    says host1 1 'partitions.conf' --dry-run reload
    configure host1 'm_key 0x5ec2e7'
    says host1 1 'partitions.conf' reload
    grep -qsi 5ec2e7 host1/state.db.keys && fail 'a refused reload has changed the M_Key'
    expect answers host1 'SELECT count(*) FROM nodes WHERE drained' 0
    says host1 0 '^change' reload drain
    expect answers host1 'SELECT name FROM nodes WHERE drained' spine1
    says host1 0 'wrote .*partitions.conf' pull
    expect cmp good host1/partitions.conf
    expect cmp bad host1/partitions.conf.previous
    configure host1 'lmc 1'
    says host1 0 'options changed.*own options' reload
    expect grep -qi 5ec2e7 host1/state.db.keys
    expect answers host1 'SELECT max(lmc) FROM ports' 1
}

# What systemd would run, for an instance whose database is not in the usual place.
systemctl_reload() {
    local line
    line=$(sed -n "s|^ExecReload=@BINDIR@|$build|p" "$top/etc/systemd/common.conf")
    ${line//%t\/%N/$work/run} >said 2>&1
}

test_the_units_reload_fails_when_it_is_refused() {
    start_fabric < <(fat_tree 2 4)
    mkdir run
    give_partitions host1
    RUNTIME_DIRECTORY=$work/run NOTIFY_SOCKET=$work/run/nobody bring_up host1
    give_partitions host1 'a=1: ALL=full;'
    expect systemctl_reload
    expect holds host1 host3 '7fff 8001'
    expect answers host1 "SELECT sum(cause LIKE 'SIGHUP%'), count(who) FROM changes" 1,0
    give_partitions host1 'a=1: 0xnonsense;'
    systemctl_reload && fail 'a bad partitions file was reloaded'
    expect grep -q partitions.conf said
    eventually answers host1 'SELECT count(*) FROM policy_loads WHERE NOT accepted' 1
    rm host1/partitions.conf
    systemctl_reload && fail 'a missing partitions file was reloaded'
    give_partitions host1
    configure host1 'lmc nonsense'
    systemctl_reload && fail 'bad options were reloaded'
    expect holds host1 host3 '7fff 8001'
}

test_adopted_routes_are_rebalanced_by_a_reload() {
    start_fabric < <(fat_tree 2 4)
    give_partitions host1
    bring_up_opensm host1
    kill_daemon host1
    configure host1 'adopt_routes TRUE'
    bring_up host1
    expect grep -q 'routing: .*adopted' host1/log
    reset_counts host1
    sed -i 's/adopt_routes TRUE/adopt_routes FALSE/' host1/sqlsm.conf
    says host1 0 '^change' reload
    expect grep -q 'routing: .*ftree' host1/log
    expect test "$(sent host1 lft_sets)" -gt 0
    expect is_healthy host1
}

job() {
    env -i PATH="$build:/usr/bin:/bin" SQLSM_DB="$work/host8/state.db" SLURM_JOB_ID="$2" \
        SLURM_JOB_USER=ann SLURM_JOB_NODELIST="$3" "$top/etc/slurm/$1.sh" >said
}

test_a_pair_takes_commands_on_either_side() {
    local i pids=() sides=(host1 host8)
    start_pair
    expect job prolog 7 'host[3-4]'
    expect job prolog 7 'host[4-5]'
    expect holds host1 host3 7fff
    expect grep -qx '7fff [89a-f]...' <(keys_of "$(lid_of host1 host5)")
    expect job epilog 7 ''
    expect job epilog 7 ''
    expect holds host1 host5 7fff

    for i in {1..50}; do
        "$build/smctl" --db "${sides[i % 2]}/state.db" --json partition add "t$i" \
            "host$((2 + i % 6))" >"client$i" &
        pids+=($!)
    done
    for i in "${pids[@]}"; do
        expect wait "$i"
    done
    expect test "$(grep -h '"on_standby": true' client* | cut -d , -f 1 | sort -u | wc -l)" = 50
    expect answers host8 "SELECT count(DISTINCT pkey) FROM partitions WHERE name GLOB 't*'" 50

    # The standby's own files go in force, and the master then fetches them.
    give_partitions host8 'a=0x7000: ALL=full;'
    configure host8 'packet_life_time 0x13'
    says host8 0 'not master' reload --local
    expect answers host1 "SELECT count(*) FROM partitions WHERE name = 'a'" 0
    says host8 0 '^change' reload
    expect answers host1 "SELECT count(*) FROM partitions WHERE name = 'a'" 1
    eventually grep -q 'policy_differs.*options,partitions' host1/state.db.status
    # New options do not bring the host's older files with them.
    { cat host1/sqlsm.conf && echo 'subnet_timeout 19'; } >options
    says host1 0 'options changed' apply options options
    expect answers host1 "SELECT count(*) FROM partitions WHERE name = 'a'" 1
    configure host8 'transaction_retries 5'
    says host8 0 'own options' reload options
    says host1 0 '2 files' pull
    expect cmp host1/partitions.conf host8/partitions.conf
    eventually awk '/policy_differs.*(options|partitions)/ { exit 1 }' host1/state.db.status

    chmod 644 ha.key
    says host8 1 'ha_key_file' sweep
    chmod 600 ha.key
    says host8 0 '^change' handover
    says host1 0 '^change' partition remove t1
    expect grep -qx 'role master' host8/state.db.status
}

test_a_command_that_the_master_dies_with_is_in_doubt() {
    local client
    start_pair
    # It would take over from a frozen master.
    configure host8 'ha_takeover_ms 600000'
    says host8 0 . reload --local
    signal host1 STOP
    "$build/smctl" --db host8/state.db --json partition add t1 host3 >said 2>&1 &
    client=$!
    eventually grep -q 'passing on' host8/log
    kill_daemon host1
    wait $client && fail 'it claims to be done'
    expect grep -q '"outcome": "in_doubt"' said
    says host8 0 '^change' partition add t1 host3
}

test_a_bad_cable_drains_itself() {
    start_fabric < <(fat_tree 2 4)
    configure host1 'bad_cable_drain_limit 1'
    bring_up host1
    perfd host1 2>said
    plant leaf2 3 SymbolErrorCounter 60000
    perfd host1 2>said
    expect answers host1 "SELECT count(*) FROM changes WHERE who GLOB 'sqlsm-perfd *'" 1
    says host1 0 'undrained leaf2/3' undrain leaf2 3
    perfd host1 2>said
    expect answers host1 'SELECT count(*) FROM cables WHERE drained' 0
}

run_tests "$@"
