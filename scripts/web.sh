# shellcheck shell=bash
# Source this in place of ibsim.sh, to serve a simulated fabric's pages on loopback.
source scripts/ibsim.sh

password=$(od -An -N8 -tx1 /dev/urandom | tr -d ' \n')
address=

# serve_pages NODE: that node's database, at $address, to `admin` and `viewer` with $password.
serve_pages() {
    local role
    if [ ! -e web/users ]; then
        mkdir -p web
        for role in admin viewer; do
            "$build/sqlsm-web" --users web/users --add-user "$role:$role" <<<"$password" 2>/dev/null
        done
    fi
    : >web/stderr
    local listen=${address#http://}
    "$build/sqlsm-web" --db "$work/$1/state.db" --users web/users --listen "${listen:-127.0.0.1:0}" \
        </dev/null >web/stderr 2>&1 &
    daemons[web]=$!
    eventually grep -q 'listening on' web/stderr
    address=$(grep -om 1 'http://[0-9.:]*' web/stderr)
}

declare -A words_sent=()
traffic_at_ms=

# carry_traffic NODE/PORT:PERCENT...: ibsim carries no data, so its counters are set as if each of
# these ports had been so busy since the last call.
carry_traffic() {
    local now_ms=$((${EPOCHREALTIME/./} / 1000)) load port counter words_per_ms_and_percent=3125
    for load; do
        port=${load%:*}
        words_sent[$port]=$((${words_sent[$port]:-0} + ${load#*:} * words_per_ms_and_percent * (
            now_ms - ${traffic_at_ms:-$now_ms})))
        for counter in "PortXmitData=${words_sent[$port]}" "PortRcvData=$((words_sent[$port] * 3 / 4))"; do
            console "PerformanceSet \"${port%/*}\"[${port#*/}] PortCountersExtended.$counter"
        done
    done
    traffic_at_ms=$now_ms
    await_console
}

# Waits until the simulator has read all that it was told.
await_console() {
    local before
    before=$(grep -c 'verbose level is' ibsim.out || true)
    console Verbose
    eventually awk -v before="$before" '/verbose level is/ { n++ } END { exit n <= before }' ibsim.out
}
