#!/bin/bash
# usage: takeover.sh RADIX [sqlsmd] [opensm]
# Kills the master of a pair, and stops one, on a three-level fat tree. The fabric is brought up once
# for each manager: the SM that failed comes back, with a lower priority, as the next standby.
source tests/bench/tree.sh

joins=40
results=()

lid_of() {
    on "$1" smpquery -D portinfo 0 | sed -n 's/^Lid:\.*//p'
}

# ask VERB KIND: joins or leaves as many groups as `joins`, and prints how often that worked.
ask() {
    local group
    for ((group = 1; group <= joins; group++)); do
        printf '%s ff12:1ab0:ffff::%x:%x:%x ffff\n' "$1" "$priority" "$2" "$group"
    done | on "$client" "$build/tests/ibsim/member" | awk '$4 == 0 { n++ } END { print n + 0 }'
}

sends_no_set() {
    local before
    read_meter "$1"
    before=$sets
    sleep 1
    read_meter "$1"
    [ "$sets" = "$before" ]
}

# join_all KIND: and waits for the master to have written the groups' routes.
join_all() {
    [ "$(ask join "$1")" = $joins ] || fail "$manager refused a join"
    eventually sends_no_set "$master"
}

# As an OpenSM pair would have it on a shared file system.
tune_opensm() {
    mkdir -p "$1" dumps
    printf '%s\n' 'sminfo_polling_timeout 200' 'polling_retry_number 4' 'no_clients_rereg TRUE' \
        'sa_db_dump TRUE' "dump_files_dir $work/dumps" "sa_db_file $work/dumps/opensm-sa.dump" \
        >"$1/opensm.conf"
}

bring_up_master() {
    step cold start
    master=host1 standby=host$((hosts / 2)) priority=15
    new_fabric
    if [ "$manager" = sqlsmd ]; then
        pair "$master" "$standby"
    else
        tune_opensm "$master"
        tune_opensm "$standby"
    fi
    start "$master" $priority
    await_line "$master" 'SUBNET UP'
}

start_standby() {
    start "$standby" $((--priority))
    if [ "$manager" = opensm ]; then
        await_line "$standby" 'Entering STANDBY'
    else
        await_line "$standby" 'in step with master'
    fi
    join_all 1
    if [ "$manager" = opensm ]; then # It dumps its SA's records at each sweep.
        eventually grep -q "$(printf ':0x0000%04x0001%04x' $priority $joins)" dumps/opensm-sa.dump
    else
        eventually is_in_step "$standby"
    fi
}

# measure SET_UP SIGNAL
measure() {
    local lid attachment began up at_its_lid for_a_host failed=$master
    step "$1, SIG$2"
    start_standby
    lid=$(lid_of "$standby")
    [[ $1 != *floating* ]] || lid=$(lid_of "$master")
    join_all 2
    console Attached
    eventually grep -q "pid ${daemons[$master]} " ibsim.out
    attachment=$(sed -n "s/.*Client \([0-9]*\): pid ${daemons[$master]} .*/\1/p" ibsim.out | tail -n 1)
    disown "${daemons[$master]}"
    began=$(now_us)
    # ibsim would block on a stopped process's full socket. Nor does it time out a poll that a
    # process has taken with it, for which OpenSM would wait for ever.
    [[ $2 == KILL && $manager == sqlsmd ]] || console "X $attachment"
    signal "$master" "$2"
    exec 4< <(on "host$((hosts - 1))" "$tools/ask_paths" first "$lid")
    exec 5< <(on "$client" "$tools/ask_paths" first)
    await_line "$standby" 'SUBNET UP'
    up=$(now_us)
    { read -r -u 4 at_its_lid && read -r -u 5 for_a_host; } || fail "the standby never answered"
    read_meter "$standby"
    end_process "${daemons[$master]}"
    unset "daemons[$master]"
    master=$standby standby=$failed
    results+=("$1|SIG$2|$((at_its_lid - began))|$((for_a_host - began))|$((up - began))|$port_sets|$blocks|$(ask leave 1)|$(ask leave 2)")
}

measure_sqlsmd() {
    measure sqlsmd KILL
    measure sqlsmd STOP
    configure "$master" 'floating_sm_lid TRUE'
    configure "$standby" 'floating_sm_lid TRUE'
    converge "$master" signal "$master" HUP
    measure 'sqlsmd, floating LID' KILL
    measure 'sqlsmd, floating LID' STOP
}

measure_opensm() {
    measure 'OpenSM, tuned' KILL
    measure 'OpenSM, tuned' STOP
    : >"$standby/opensm.conf"
    measure 'OpenSM, defaults' KILL
}

report() {
    local columns='%-24s %-8s %11s %11s %10s %9s %10s %6s %6s\n'
    echo "Takeover on ibsim: $hosts hosts, $switches switches. Seconds from the master's failure."
    # shellcheck disable=SC2059
    printf "$columns" '' '' 'SA answers' '' '' PortInfo 'LFT and' 'Joins' "of $joins" \
        '' Failure 'at its LID' 'a host' 'SUBNET UP' Sets 'MFT blocks' older fresh
    printf '%s\n' "${results[@]}" | awk -F '|' -v columns="$columns" '
        function seconds(us) { return sprintf("%.2f", us / 1e6) }
        { printf columns, $1, $2, seconds($3), seconds($4), seconds($5), $6, $7, $8, $9 }'
}

for manager in "${@:2}"; do
    bring_up_master
    "measure_$manager"
done
report
