# shellcheck shell=bash
# Source this from the top of the checkout, to run the real programs on a private ibsim. It moves
# into a temporary directory; at exit, that goes, with every process that was started here.
# A daemon is known by the node that it runs on, and keeps its files in a directory of that name.
set -euo pipefail
export LC_ALL=C

top=$PWD
build=$(realpath "${SQLSM_BUILD:-build}")
umad2sim=$(echo /usr/lib/*/umad2sim/libumad2sim.so)
work=$(mktemp -d -t sqlsm.XXXXXX)
patience=${PATIENCE:-60} # Seconds. Only a failure takes that long.
between_tries=0.05
daemon_preload=     # Libraries to load before the simulator's.
simulator_flags=()
simulator=
fabrics_started=0
declare -A daemons=() # Process ids.
cd "$work"

show_logs() {
    tail -n 15 ./*/log ./*/stderr 2>/dev/null
}

fail() {
    echo "FAILED: $*" >&2
    show_logs >&2 || true
    exit 1
}

end_process() {
    kill -KILL "$1" 2>/dev/null || true
    wait "$1" 2>/dev/null || true
}

stop_fabric() {
    local pid
    for pid in "${daemons[@]}" $simulator; do
        end_process "$pid"
    done
    daemons=() simulator=
    rm -rf "${work:?}"/*
}

trap 'stop_fabric; rm -rf "$work"' EXIT
trap 'exit 130' INT TERM HUP

# eventually COMMAND...: runs it until it succeeds.
eventually() {
    local deadline=$((SECONDS + patience))
    until "$@" >"$work/attempt" 2>&1; do
        ((SECONDS < deadline)) || fail "never happened: $*"$'\n'"$(head -n 20 "$work/attempt")"
        sleep "$between_tries"
    done
}

fat_tree() {
    "$top/scripts/fat-tree.sh" "$@"
}

# [mlids=N] start_fabric < TOPOLOGY: replaces the last one, its daemons and their files.
start_fabric() {
    stop_fabric
    cat >topology
    mkfifo console
    exec 3<>console
    export IBSIM_SOCKNAME=${work##*/}.$((++fabrics_started))
    stdbuf -oL ibsim -s -L 49152 -M "${mlids:-1024}" "${simulator_flags[@]}" topology \
        <console >ibsim.out 2>&1 &
    simulator=$!
    eventually grep -q 'simulator ready' ibsim.out
}

console() {
    printf '%s\n' "$@" >&3
}

# on NODE COMMAND...: runs a client of the fabric there.
on() {
    SIM_HOST=$1 timeout "$patience" env LD_PRELOAD="$umad2sim" "${@:2}"
}

# launch NODE COMMAND...: starts a subnet manager there, in the node's directory.
launch() {
    mkdir -p "$1"
    : >"$1/log"
    (cd "$1" && SIM_HOST=$1 LD_PRELOAD="$daemon_preload $umad2sim" exec "${@:2}") \
        </dev/null >"$1/stderr" 2>&1 &
    daemons[$1]=$!
}

# configure NODE LINE...: adds to its options file.
configure() {
    mkdir -p "$1"
    printf '%s\n' "${@:2}" >>"$1/sqlsm.conf"
}

# prepare_daemon NODE: so that it reads none of this machine's own files.
prepare_daemon() {
    [ -e "$1/drain.conf" ] ||
        configure "$1" 'drain_file drain.conf' 'qos_policy_file (null)' 'guid2lid_file (null)'
    touch "$1/drain.conf"
}

# start_daemon NODE [FLAG...]
start_daemon() {
    prepare_daemon "$1"
    launch "$1" "$build/sqlsmd" --db state.db -f log -F sqlsm.conf -P partitions.conf "${@:2}"
}

# pair NODE NODE: a loopback address made from our process id keeps concurrent runs apart.
pair() {
    local address=127.$((1 + ($$ >> 16))).$(($$ >> 8 & 255)).$(($$ & 255))
    (umask 077 && od -An -N32 -tx1 /dev/urandom | tr -d ' \n' >ha.key)
    configure "$1" "ha_listen $address:17001" "ha_peer $address:17002" "ha_key_file $work/ha.key"
    configure "$2" "ha_listen $address:17002" "ha_peer $address:17001" "ha_key_file $work/ha.key"
}

signal() {
    kill "-$2" "${daemons[$1]}"
}

# kill_daemon NODE: kill -9. ibsim does not notice a death, so it is told, as a kernel would know.
kill_daemon() {
    local pid=${daemons[$1]}
    console Attached
    eventually grep -q "Client [0-9]*: pid $pid " ibsim.out
    end_process "$pid"
    unset "daemons[$1]"
    console "X $(sed -n "s/.*Client \([0-9]*\): pid $pid .*/\1/p" ibsim.out | tail -n 1)"
}

times_up() {
    grep -c 'SUBNET UP' "$1/log" || true
}

has_been_up() {
    (($(times_up "$1") >= $2))
}

await_up() {
    eventually has_been_up "$1" 1
}

# converge NODE COMMAND...: runs the command, and waits for that daemon's next SUBNET UP.
converge() {
    local before
    before=$(times_up "$1")
    "${@:2}"
    eventually has_been_up "$1" $((before + 1))
}

is_in_step() {
    grep -qx 'replication in step' "$1/state.db.status"
}

smq() {
    "$build/smq" --db "$work/$1/state.db" "${@:2}"
}

# rows NODE SQL: comma-separated, with no heading.
rows() {
    smq "$1" --csv "$2" | tail -n +2 | tr -d '\r'
}

# answers NODE SQL ROWS
answers() {
    diff <(echo "$3") <(rows "$1" "$2")
}

# perfd NODE FLAG...: one sweep of the counters, into that node's database.
perfd() {
    on "$1" "$build/sqlsm-perfd" --db "$work/$1/state.db" --once "${@:2}"
}

# plant NODE PORT COUNTER VALUE: sets one of PortCounters, and waits until the simulator has.
plant() {
    local before
    before=$(grep -c 'has been set' ibsim.out || true)
    console "PerformanceSet \"$1\"[$2] PortCounters.$3=$4"
    eventually awk -v before="$before" '/has been set/ { n++ } END { exit n <= before }' ibsim.out
}
