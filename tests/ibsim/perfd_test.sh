#!/bin/bash
# sqlsm-perfd beside sqlsmd on one port, against ibsim's agents and perfquery.
source scripts/ibsim.sh

rises="SELECT name, port, counter, increase FROM port_errors JOIN nodes ON guid = node_guid"
bad="SELECT level, subject FROM problems WHERE kind = 'bad_cable'"

# exits CODE TEXT COMMAND...
exits() {
    local code=0
    "${@:3}" >output 2>&1 || code=$?
    if [ "$code" != "$1" ] || ! grep -qF -- "$2" output; then
        fail "${*:3} exited with $code: $(cat output)"
    fi
}

query() {
    on host1 perfquery "$(rows host1 "SELECT lid FROM nodes WHERE name = '$1'")" "${@:2}"
}

start_fabric < <(fat_tree 2 4)
start_daemon host1
await_up host1

echo 'Bad flags, and no database'
exits 2 "from 1 to 86400, not '0'" perfd host1 --interval 0
exits 2 "not '-5'" perfd host1 --max-mib -5
exits 2 'a program that we may run' perfd host1 --hook topology
exits 1 'cannot read the database' perfd host2
exits 0 'start sqlsm-perfd' smq host1 errors

echo 'Each counter is where perfquery finds it, and what it held at first is no rise'
counters=(SymbolErrorCounter LinkErrorRecoveryCounter LinkDownedCounter PortRcvErrors
    PortRcvRemotePhysicalErrors PortRcvSwitchRelayErrors PortXmitDiscards PortXmitConstraintErrors
    PortRcvConstraintErrors LocalLinkIntegrityErrors ExcessiveBufferOverrunErrors VL15Dropped
    PortXmitWait)
for i in "${!counters[@]}"; do
    plant leaf2 3 "${counters[i]}" $((i + 1))
done
exits 0 'read 44 of 44 ports' perfd host1
for counter in "${counters[@]}"; do
    answers host1 "SELECT $counter FROM port_counters JOIN nodes ON guid = node_guid
                   WHERE name = 'leaf2' AND port = 3" \
        "$(query leaf2 3 | sed -n "s/^$counter:\.*//p")" || fail "$counter differs"
done
answers host1 'SELECT count(*) FROM port_errors' 0 || fail 'a first sight was a rise'

echo 'A failing cable is found, and the hook hears of it once'
printf '#!/bin/sh\ncat >>%s/told\n' "$work" >hook
chmod +x hook
plant leaf2 3 SymbolErrorCounter 5001
perfd host1 --hook ./hook 2>output
perfd host1 --hook ./hook 2>output
answers host1 "$rises" leaf2,3,SymbolErrorCounter,5000 || fail 'wrong rises'
cable=$(rows host1 "SELECT cable FROM cable_verdicts")
[[ $cable == *leaf2/3* && $cable == *spine1/2* ]] || fail "wrong cable: $cable"
answers host1 "$bad" "warning,$cable" || fail 'no bad_cable'
exits 1 'bad cable' smq host1 status
exits 0 "$cable" smq host1 job 'host[1-8]' --since 1
smq host1 job 'host[1-2]' --since 1 >output
! grep -qF "$cable" output || fail 'a cable off the paths of a job was reported'
[ "$(grep -c '"event":"appeared".*"kind":"bad_cable"' told)" = 1 ] || fail "told: $(cat told)"
answers host1 'SELECT min(xmit_bytes) >= 0, max(xmit_bytes) > 0 FROM port_traffic' 1,1 ||
    fail 'no traffic'
[ "$(sqlite3 -readonly host1/state.db.counters 'SELECT sum(increase) FROM port_errors')" = 5000 ] ||
    fail 'the file does not stand alone'

echo 'A saturated counter is cleared only on request, and no other with it'
plant leaf2 3 LinkErrorRecoveryCounter 255
perfd host1 2>output
exits 0 'LinkErrorRecoveryCounter:........255' query leaf2 3
perfd host1 --clear-saturated 2>output
exits 0 'LinkErrorRecoveryCounter:........0' query leaf2 3
exits 0 'SymbolErrorCounter:..............5001' query leaf2 3

echo 'As a service it is alone with its file, sweeps past a hung hook, and stops on SIGTERM'
printf '#!/bin/sh\ncat >>%s/hung\nexec sleep 600\n' "$work" >hook
mkdir service
(cd service && SIM_HOST=host1 LD_PRELOAD=$umad2sim exec "$build/sqlsm-perfd" \
    --db ../host1/state.db --interval 1 --hook "$work/hook") >service/log 2>&1 &
daemons[service]=$!
plant leaf1 3 PortRcvErrors 9000
eventually grep -q leaf1/3 hung
exits 1 'another sqlsm-perfd is using it' perfd host1
plant leaf3 3 PortRcvErrors 9000
eventually grep -q leaf3/3 hung
signal service TERM
wait "${daemons[service]}" || fail 'it did not stop cleanly'
unset 'daemons[service]'

echo 'With a folder counters.d, it writes nothing beside the database'
mkdir own && mv host1/state.db.counters* own && ln -s ../own host1/counters.d
plant leaf3 4 PortRcvErrors 5
perfd host1 2>output
answers host1 "$rises WHERE name = 'leaf3' AND port = 4" leaf3,4,PortRcvErrors,5 || fail 'wrong rises'
[ -z "$(find host1 -name '*.counters*')" ] || fail 'it wrote beside the database'

echo 'It reads beside OpenSM, on that port, and sends nothing but Gets'
kill_daemon host1
OSM_CACHE_DIR=$work/host2 OSM_TMP_DIR=$work/host2 launch host2 opensm -F /dev/null -f log -d2
await_up host2
plant leaf4 3 PortRcvErrors 77
exits 0 'read 44 of 44 ports' env SIM_HOST=host2 LD_PRELOAD="$build/tests/ibsim/tap.so $umad2sim" \
    "$build/sqlsm-perfd" --db host1/state.db --once
answers host1 "$rises WHERE name = 'leaf4'" leaf4,3,PortRcvErrors,77 || fail 'wrong rises'
[ "$(cut -d' ' -f2 tap | sort -u)" = 01 ] || fail "it sent: $(sort -u tap)"
