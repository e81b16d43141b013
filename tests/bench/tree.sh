# shellcheck shell=bash disable=SC2034
# For a benchmark whose arguments are RADIX [sqlsmd] [opensm]: a three-level fat tree on ibsim, and
# a meter on the subnet manager that `manager` names.
radix=${1:-}
if ! [[ $radix =~ ^[1-9][0-9]?$ ]] || ((radix < 4 || radix > 56 || radix % 2)); then
    echo "RADIX must be an even number from 4 to 56, not '$radix'" >&2
    exit 2
fi
for manager in "${@:2}"; do
    if [[ $manager != sqlsmd && $manager != opensm ]]; then
        echo "MANAGERS may hold sqlsmd and opensm, not '$manager'" >&2
        exit 2
    fi
done
PATIENCE=${PATIENCE:-1800}
source scripts/ibsim.sh

hosts=$((radix ** 3 / 4)) switches=$((radix ** 2 * 5 / 4))
client=host$hosts
tools=$build/tests/bench
daemon_preload=$tools/meter.so
simulator_flags=(-N $((hosts + switches + 1)) -S $((switches + 1))
    -P $((2 * hosts + (radix + 3) * switches + 1)))
declare -A figures=()

now_us() {
    echo "${EPOCHREALTIME/./}"
}

# note FIGURE VALUE
note() {
    figures[$manager $1]=$2
}

step() {
    echo "$manager: $*" >&2
}

read_meter() {
    read -r smps sets last_set_us port_sets blocks < <(od -An -td8 -w40 "$1/meter")
}

# start NODE PRIORITY
start() {
    if [ "$manager" = sqlsmd ]; then
        start_daemon "$1" -p "$2"
    else
        mkdir -p "$1" && touch "$1/opensm.conf"
        OSM_CACHE_DIR=$work/$1 OSM_TMP_DIR=$work/$1 launch "$1" opensm -R ftree -p "$2" \
            -F opensm.conf -f log -d2
    fi
}

# await_line NODE TEXT [TIMES]: without polling, which would take time from what is being timed.
await_line() {
    local found
    found=$(timeout "$patience" grep -c -m "${3:-1}" "$2" \
        < <(exec tail -n +1 -f --pid "${daemons[$1]}" "$1/log" 2>/dev/null 3>&-)) || true
    [ "$found" = "${3:-1}" ] || fail "$manager on $1 never logged $2"
}

new_fabric() {
    start_fabric < <(fat_tree 3 "$radix")
}
